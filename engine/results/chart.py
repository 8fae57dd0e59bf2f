"""A figure described as data. It holds no values: it names the columns of a result table that it shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

WITHHELD = "Withheld"


@dataclass(frozen=True)
class Axis:
    column: str
    title: str
    """With its unit."""
    scale: float = 1.0
    """Values are multiplied by this for display: 10,000 for 'per 10,000', 100 for percent."""
    log: bool = False
    limits: tuple[float, float] | None = None
    """After scaling. Otherwise they follow the data."""
    from_zero: bool = True
    """Whether a linear y axis reaches down to zero."""
    lanes: bool = False
    """Places below zero are only rows of points, and have no ticks."""
    positions: Mapping[str, float] | None = None
    """Where each label of a text column stands, such as an age band's middle. Otherwise they are evenly spaced."""


@dataclass(frozen=True)
class Scores:
    """A number to write in each panel for each series, from a table that has their columns too."""

    table: str
    column: str
    title: str
    where: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Look:
    """What the user has chosen for a figure. Series go by their labels in its table."""

    title: str | None = None
    caption: bool = True
    hide: tuple[str, ...] = ()
    order: tuple[str, ...] = ()
    colours: Mapping[str, str] = field(default_factory=dict)
    greyscale: bool = False
    letters: bool = False
    beneath: tuple[str, ...] = ()
    font: str | None = None
    font_size: float | None = None
    width_mm: float | None = None
    height_mm: float | None = None


@dataclass(frozen=True)
class Chart:
    """Labels keep the order of their categorical column. A missing value leaves a gap.

    A row with only `lower` or only `upper` is a bound, drawn as an arrow that points to the open side.
    """

    name: str
    """Our own word, safe in a file name."""
    title: str
    table: str
    x: Axis
    y: Axis
    mark: Literal["band", "interval", "line", "step", "bar", "tile", "diagram"]
    """A line through points inside a shaded band; points with whiskers, side by side; a bare line; one that holds each
    value until the next; stacked bars; a heat map; or a drawing."""
    group: Literal["Estimates", "Sensitivity", "The fit", "Checks"] = "Estimates"
    lower: str | None = None
    upper: str | None = None
    where: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Only rows with these labels."""
    series: str | None = None
    panels: tuple[str, ...] = ()
    """One panel for each combination of these columns."""
    panel_rows: str | None = None
    """One row of panels for each label, with a y range of its own."""
    own_axes: bool = False
    """Each panel has its own x labels and y range, as when panels show different covariates."""
    banded_panels: frozenset[str] = frozenset()
    """Among panels with their own axes, those whose labels are numbers in order, which get a band."""
    horizontal: bool = False
    """The x axis runs down the side, which suits long labels."""
    words: Mapping[str, str] = field(default_factory=dict)
    """How to print labels that are keys: `risk_exposed` as 'Exposed'."""
    marked: str | None = None
    """A column that is true where the evidence is thin. Such points are drawn hollow, and the legend says why."""
    marked_as: str = "Thin evidence"
    missing: str = "No estimate"
    """Written in a panel, or a row, that has nothing to draw."""
    withheld: frozenset[int] = frozenset()
    """The rows of its table that a release left empty. Where one of them would be drawn, it says so instead."""
    details: tuple[str, ...] = ()
    """More columns to read out on hovering."""
    reference: float | Literal["diagonal"] | None = None
    can_log: bool = False
    """Whether a logarithmic y axis makes sense."""
    caption: str = ""
    """What the marks mean, without any value from the data."""
    key: str = ""
    """Its name in the legend, where it has no series."""
    in_report: bool = True
    """False where it only shows part of another figure."""
    overlays: tuple["Chart", ...] = ()
    """Drawn over it, on its axes and in its panels."""
    look: Look = Look()
    scores: "Scores | None" = None

    @property
    def layers(self) -> tuple["Chart", ...]:
        return (self, *(replace(one, y=replace(self.y, column=one.y.column)) for one in self.overlays))

    def shows(self, frame: "pd.DataFrame") -> NDArray[np.bool_]:
        """Which rows of its table."""
        shown = np.ones(len(frame), bool)
        for name, labels in self.where.items():
            shown &= frame[name].isin(labels).to_numpy()
        return shown

    def with_log_axis(self, log: bool) -> "Chart":
        return replace(self, y=replace(self.y, log=log)) if self.can_log else self

    def word(self, column: str, label: object) -> str:
        """A label as it is printed. A code such as 2 says nothing without its column's name."""
        text = str(label)
        bare = not any(map(str.isalpha, text)) or text.casefold() in (
            "yes",
            "no",
            "true",
            "false",
            "i",
            "ii",
            "iii",
            "iv",
        )
        heading = self.words.get(column) or column.replace("_", " ").capitalize()
        return self.words.get(text) or (f"{heading} {text}" if bare else text)
