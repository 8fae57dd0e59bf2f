"""A figure as plain shapes. The screen and the exports draw the same scene, and decide nothing about it."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats
from obverse.engine.figures.scales import Scale

type Symbol = Literal["circle", "square", "diamond", "triangle", "star", "hexagon", "up", "down", "left", "right"]

# After Okabe and Ito, whose colours stay apart for colour-blind readers: (on white, on a dark screen).
COLOURS = (
    ("#0072b2", "#5cb8f0"),
    ("#d55e00", "#ff9147"),
    ("#009e73", "#35d0a2"),
    ("#b5588e", "#eba0c8"),
    ("#b98000", "#f2ca4c"),
    ("#5b4bb0", "#b0a4ff"),
    ("#3a97c9", "#a5dcf7"),
)
GREYS = (("#000000", "#ffffff"), ("#595959", "#c8c8c8"), ("#8c8c8c", "#969696"))
INK = ("#1a2230", "#e7ebf1")
NEUTRAL = ("#596577", "#9ea9b9")
DASHES: tuple[tuple[float, ...], ...] = ((), (4, 2), (1, 1.5), (5, 1.5, 1, 1.5), (8, 2))
SYMBOLS: tuple[Symbol, ...] = ("circle", "square", "diamond", "triangle", "star", "hexagon")


@dataclass(frozen=True)
class Style:
    colours: tuple[str, str] = NEUTRAL
    dash: tuple[float, ...] = ()
    symbol: Symbol = "circle"

    @classmethod
    def of_series(cls, place: int) -> "Style":
        return cls(COLOURS[place % len(COLOURS)], DASHES[place % len(DASHES)], SYMBOLS[place % len(SYMBOLS)])

    @property
    def for_steps(self) -> "Style":
        """Dashes break up a jagged line, so it has them only where it has no colour."""
        return self if self.colours in GREYS else replace(self, dash=())


@dataclass(frozen=True)
class Line:
    """NaN lifts the pen."""

    x: Floats
    y: Floats
    style: Style
    weight: float = 1.0


@dataclass(frozen=True)
class Area:
    """Polygons, with NaN between them."""

    x: Floats
    y: Floats
    style: Style
    opacity: float = 0.17


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    style: Style
    hollow: bool = False


@dataclass(frozen=True)
class Words:
    x: Floats
    y: Floats
    texts: tuple[str, ...]
    style: Style
    side: Literal["left", "centre", "right"] = "centre"
    """The side of the point on which the text stands."""
    size: float = 1.0


type Shape = Line | Area | Points | Words


@dataclass(frozen=True)
class Probes:
    """The places at which hovering reads out rows of a layer's table."""

    x: Floats
    y: Floats
    layer: int
    rows: NDArray[np.intp]


@dataclass
class Panel:
    title: str
    row: int
    column: int
    x: Scale
    y: Scale
    shapes: list[Shape] = field(default_factory=list)
    probes: list[Probes] = field(default_factory=list)


@dataclass(frozen=True)
class Key:
    """An entry of the legend."""

    label: str
    style: Style
    line: bool = False
    area: float = 0.0
    point: bool = False
    hollow: bool = False
    series: str | None = None
    """The series that a click on it hides."""


@dataclass(frozen=True)
class Scene:
    title: str
    caption: str
    panels: tuple[Panel, ...]
    keys: tuple[Key, ...]
    x_title: str
    y_title: str

    @property
    def grid(self) -> tuple[int, int]:
        return (
            1 + max((panel.row for panel in self.panels), default=0),
            1 + max((panel.column for panel in self.panels), default=0),
        )
