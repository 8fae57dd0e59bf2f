"""Sentences as templates over the cells of a result's tables, so that each says only what its cells may."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from obverse.engine.results.phrases import renamed


@dataclass(frozen=True)
class Cell:
    table: str
    row: int
    column: str | tuple[str, ...]
    form: Callable[..., str] = "{:,}".format
    """Turns its value, or those of its columns, into words."""

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.column,) if isinstance(self.column, str) else self.column


@dataclass(frozen=True)
class Statement:
    """A sentence. Made from its text alone it is undeclared, and never leaves where any input is restricted."""

    text: str
    instead: "Statement | None" = None
    """What to try if it cannot leave."""
    template: str | None = None
    fields: Mapping[str, Cell | str] = field(default_factory=dict)
    rests_on: tuple[Cell, ...] = ()
    """Cells that it does not quote, but would give away."""

    @classmethod
    def public(cls, text: str) -> "Statement":
        """One that tells no count of people, and no value from their rows: a method, a setting or a model's verdict."""
        return cls(text, template="{text}", fields={"text": text})

    @classmethod
    def of(
        cls, template: str, /, rests_on: Sequence[Cell] = (), instead: "Statement | None" = None, **fields: Cell | str
    ) -> "Statement":
        """One with named fields, each a cell or public words. It gets its text from `filled`."""
        if not all(isinstance(value, Cell | str) for value in fields.values()):
            raise AssertionError("a number in a sentence must come from a cell")
        return cls("", instead, template, fields, tuple(rests_on))

    @property
    def cells(self) -> Iterator[Cell]:
        yield from self.rests_on
        yield from (value for value in self.fields.values() if isinstance(value, Cell))

    def with_names(self, names: Mapping[str, str]) -> "Statement":
        """With these for the labels in its fields. It gets its new text from `filled`."""

        def named(own: Cell | str) -> Cell | str:
            if isinstance(own, Cell):
                return replace(own, form=lambda *values: renamed(own.form(*values), names))
            return renamed(own, names)

        return replace(self, fields={key: named(own) for key, own in self.fields.items()})

    def filled(self, value_of: Callable[[Cell, str], Any]) -> "Statement":
        """With its text, from a function that gives the value in one of a cell's columns."""
        if self.template is None:
            return self
        words = {
            name: own.form(*(value_of(own, column) for column in own.columns)) if isinstance(own, Cell) else own
            for name, own in self.fields.items()
        }
        return replace(self, text=self.template.format_map(words))

    def filled_from(self, frames: Mapping[str, pd.DataFrame]) -> "Statement":
        return self.filled(lambda cell, column: frames[cell.table][column].iloc[cell.row])
