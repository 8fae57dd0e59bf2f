"""The keys of the steps that make new columns, and that turn a long table wide."""

from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from obverse.engine.base.settings import Settings, choices
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.formula import parse_formula
from obverse.engine.tables.reading import Level, Levels, Names

WAYS = ("rules", "first_of", "between", "formula")
"""A new column states exactly one of these keys."""


class Rule(Settings):
    when: dict[str, Levels] = Field(
        title="When",
        description="For each column, the levels or ranges that it must hold. (blank) names missing cells.",
    )
    value: Level = Field(title="Value", description="What the new column holds in the rows that match.")

    @field_validator("when")
    @classmethod
    def _has_conditions(cls, when: dict[str, Levels]) -> dict[str, Levels]:
        if not when or not all(when.values()):
            raise ValueError("a rule needs one or more columns, each with the values that it must hold.")
        return when


class Derived(Settings):
    rules: tuple[Rule, ...] = Field((), title="Rules", description="Each row takes the first rule that it matches.")
    otherwise: Level | None = Field(
        None, title="Otherwise", description="The value of rows that match no rule. Left out, they are blank."
    )
    first_of: Names = Field((), title="First of", description="Columns, of which the first that is not blank is taken.")
    between: Names = Field((), title="Time between", description="Two columns of dates: from, and to.")
    unit: Literal["days", "weeks", "months", "years"] | None = Field(
        None,
        title="Unit",
        description="Of the time between two dates. A month is 30.4375 days, and a year 365.25.",
        json_schema_extra=choices({unit: (unit.capitalize(), "") for unit in ("days", "weeks", "months", "years")}),
    )
    formula: str | None = Field(
        None,
        title="Formula",
        description="Arithmetic on columns and numbers, with + - * / ^ and brackets: weight / (height / 100) ^ 2.",
    )

    @field_validator("formula")
    @classmethod
    def _is_arithmetic(cls, formula: str | None) -> str | None:
        if formula is not None:
            parse_formula(formula)
        return formula

    @model_validator(mode="after")
    def _states_one_way(self) -> Self:
        if sum(bool(getattr(self, way)) for way in WAYS) != 1:
            raise ValueError("a new column needs exactly one of 'rules', 'first_of', 'between' and 'formula'.")
        if self.otherwise is not None and not self.rules:
            raise ValueError("'otherwise' goes only with 'rules'.")
        if self.unit is not None and not self.between:
            raise ValueError("'unit' goes only with 'between'. Put any other column's unit in its name.")
        if self.between and len(self.between) != 2:
            raise ValueError("'between' needs two columns of dates: from, and to.")
        if self.between and self.unit is None:
            raise ValueError("'between' needs a 'unit': days, weeks, months or years.")
        return self


class Widening(Settings):
    id: Names = Field(min_length=1, title="Person", description="The column that says whose row it is.")
    by: str = Field(title="Spread by", description="The column whose levels tell one person's rows apart.")
    columns: Names = Field(
        (),
        title="Columns to spread",
        description="Those that get a column for each level. Left out, all that differ between one person's rows.",
    )

    @model_validator(mode="after")
    def _gives_each_column_one_part(self) -> Self:
        names = [level_key(name) for name in (*self.id, self.by, *self.columns)]
        if len(set(names)) < len(names):
            raise ValueError("the person, the column to spread by and the columns to spread must all differ.")
        return self
