"""What a study says about a table: how to prepare its rows, and what a row is."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from obverse.engine.base.settings import choices
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.settings import Derived, Widening
from obverse.engine.tables.ranges import parse_ranges
from obverse.engine.tables.reading import Levels, Names, Reading, several

BY_COLUMN = ("recode", "bands", "keep", "drop", "ranges", "multiply")
"""The steps that are stated for each column, under its new name."""

Credit = Annotated[str, Field(title="Source", description="Where the data come from; printed with the results.")]


class Shaping(Reading):
    """The steps that make a file's rows fit to be joined."""

    fill_down: Names = Field(
        (), title="Fill down", description="Columns in which a blank repeats the nearest value above it."
    )
    widen: Widening | None = Field(
        None, title="Long to wide", description="Gathers each person's several rows into one."
    )


class Join(Shaping):
    """A second table that adds columns to the rows of the first."""

    on: Names = Field(title="Join on", description="The column or columns that identify a row in both tables.")
    to: str | None = Field(
        None, title="Its name there", description="Where the joined table calls the column otherwise."
    )
    unmatched: Literal["leave out", "keep"] | None = Field(
        None,
        title="Without a partner",
        description="What becomes of rows that the joined table lacks. Left out, they go, and many are a question.",
        json_schema_extra=choices({"leave out": ("Leave the row out", ""), "keep": ("Keep it, with blanks", "")}),
    )

    @field_validator("on")
    @classmethod
    def _names_a_column(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if not columns:
            raise ValueError("choose the column that identifies a row in both tables.")
        return columns


def _one_or_several_joins(value: object) -> Join | tuple[Join, ...] | None:
    if isinstance(value, list | tuple):
        return TypeAdapter(tuple[Join, ...]).validate_python(value)
    return None if value is None else Join.model_validate(value)


class Source(Shaping):
    """One input of an analysis. `load_table` gives the order of its steps."""

    join: Annotated[Join | tuple[Join, ...] | None, BeforeValidator(_one_or_several_joins)] = Field(
        None, title="Join", description="Another table whose columns are added, or a list of them."
    )
    restricted: bool = Field(
        True, title="Restricted data", description="Small counts from this table are withheld from exported files."
    )
    simulated: bool = Field(
        False, title="Simulated data", description="Results from this table are labelled as simulated."
    )
    columns: dict[str, str] = Field(
        default_factory=dict, title="Rename columns", description="Each new name, with the file's column that it names."
    )
    derive: dict[str, Derived] = Field(
        default_factory=dict, title="New columns", description="Each new column, with how it follows from others."
    )
    recode: dict[str, dict[str, Levels]] = Field(
        default_factory=dict,
        title="Recode",
        description="For a column, each new level with the values or ranges that it gathers. Other values stay.",
    )
    bands: dict[str, Annotated[tuple[float, ...], BeforeValidator(several)]] = Field(
        default_factory=dict,
        title="Cut into bands",
        description="For a column of numbers or ages, where each band starts: 15, 35, 65 gives 15-34, 35-64 and 65+.",
    )
    keep: dict[str, Levels] = Field(
        default_factory=dict,
        title="Keep rows",
        description="For a column, the levels whose rows are kept, after renaming, recoding and cutting.",
    )
    drop: dict[str, Levels] = Field(
        default_factory=dict, title="Leave out rows", description="For a column, the levels whose rows are left out."
    )
    ranges: dict[str, Levels] = Field(
        default_factory=dict,
        title="Keep ranges",
        description="For a column, the ranges whose rows are kept, such as 2010-2016, 18+ or C09.0-C09.9.",
    )
    multiply: dict[str, Annotated[float, Field(gt=0)]] = Field(
        default_factory=dict,
        title="Multiply",
        description="For a column of counts or populations, what its unit is worth, such as 1000. Left out, its "
        "heading says.",
    )
    accept: Names = Field(
        (), title="Accepted", description="The questions about this table that were answered by going on as it is."
    )

    def dropping(self, column: str, levels: Iterable[object]) -> dict[str, Any]:
        """The change that leaves these levels out too."""
        drop = self.stated("drop") or {}
        return {"drop": {**drop, column: [*drop.get(column, []), *levels]}}

    @property
    def joins(self) -> dict[str, Join]:
        """By their keys within this section."""
        if isinstance(self.join, tuple):
            return {f"join.{place}": join for place, join in enumerate(self.join)}
        return {} if self.join is None else {"join": self.join}

    @field_validator("bands")
    @classmethod
    def _starts_rise(cls, bands: dict[str, tuple[float, ...]]) -> dict[str, tuple[float, ...]]:
        for column, starts in bands.items():
            if not starts or list(starts) != sorted(set(starts)):
                raise ValueError(f"list where the bands of '{column}' start, from low to high, such as 15, 35, 65.")
        return bands

    @field_validator("ranges")
    @classmethod
    def _are_ranges(cls, ranges: dict[str, Levels]) -> dict[str, Levels]:
        for texts in ranges.values():
            parse_ranges(texts)
        return ranges

    @field_validator("recode")
    @classmethod
    def _lists_each_value_once(cls, recode: dict[str, dict[str, Levels]]) -> dict[str, dict[str, Levels]]:
        for column, groups in recode.items():
            homes: dict[str, str] = {}
            for level, values in groups.items():
                for value in values:
                    if (key := level_key(value)) in homes:
                        raise ValueError(
                            f"the value '{value}' of '{column}' is listed twice, under '{homes[key]}' and '{level}'. "
                            "List it once."
                        )
                    homes[key] = level
        return recode


class People(Source):
    """A table that should have one row for each person."""

    id: str | None = Field(None, title="Person", description="The column of identifiers, so that nobody counts twice.")
    which_row: Literal["first", "last", "none", "distinct", "each"] | None = Field(
        None,
        title="Which row counts",
        description="Where an identifier has several rows. Left out, that is a question.",
        json_schema_extra=choices(
            {
                "first": ("The first", ""),
                "last": ("The last", ""),
                "none": ("None, if they differ", ""),
                "distinct": ("Each, but for exact copies", ""),
                "each": ("Each: they are different people", ""),
            }
        ),
    )
    order_by: str | None = Field(
        None, title="In order of", description="A column of dates or numbers that says which row is first."
    )

    @model_validator(mode="after")
    def _names_the_person(self) -> Self:
        if self.id is None and self.which_row not in (None, "each"):
            raise ValueError("'which_row' needs 'id', the column of identifiers.")
        return self
