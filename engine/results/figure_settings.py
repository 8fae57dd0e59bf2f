"""The keys that say how figures are drawn and labels named. None changes a number, or needs a run."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from obverse.engine.base.settings import Settings

KEYS = ("figure", "names")


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] >= limits[1]:
        raise ValueError("the first limit must be below the second.")
    return limits


def _colour(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(f"'{text}' is not a colour such as #0072b2.")
    return text


Limits = Annotated[tuple[float, float], AfterValidator(_rising)]
Label = Annotated[str, Field(coerce_numbers_to_str=True)]


class FigureEdits(Settings):
    title: str | None = Field(None, title="Title", description='In place of its own; "" for none.')
    caption: bool = Field(True, title="Caption", description="Whether the note on its marks is drawn beneath it.")
    x_label: str | None = Field(None, title="X label", description="The title of the axis of groups, ages or times.")
    y_label: str | None = Field(None, title="Y label", description="The title of the axis of values.")
    x_limits: Limits | None = Field(None, title="X limits", description="Two numbers, for an axis of numbers.")
    y_limits: Limits | None = Field(None, title="Y limits", description="Two numbers, in the axis's unit.")
    per: int | None = Field(
        None, ge=1, title="Per", description="What a rate or percentage is shown per, such as 100000."
    )
    log: bool | None = Field(None, title="Logarithmic axis", description="Where one makes sense.")
    series: str | None = Field(None, title="Series by", description="A column of its panels, to swap with its series.")
    hide: tuple[Label, ...] = Field((), title="Hide", description="Series to leave out, as its table names them.")
    order: tuple[Label, ...] = Field((), title="Order", description="Series to put first.")
    colours: dict[str, Annotated[str, AfterValidator(_colour)]] = Field(
        {}, title="Colours", description="By series, such as #0072b2."
    )
    greyscale: bool = Field(False, title="Greyscale", description="In place of the series' colours.")
    letters: bool = Field(False, title="Panel letters", description="A, B, C before the panels' titles.")
    beneath: tuple[str, ...] = Field(
        (), max_length=5, title="Beneath", description="Other figures to export under it, as one lettered figure."
    )
    font: str | None = Field(None, title="Font", description="One that this computer has, such as Arial.")
    font_size: float | None = Field(
        None, ge=4, le=24, title="Font size", description="In points. Left out, it follows the size."
    )
    width_mm: float | None = Field(None, ge=40, le=600, title="Width (mm)", description="In place of the export's.")
    height_mm: float | None = Field(None, ge=40, le=600, title="Height (mm)", description="In place of the export's.")


class Presentation(Settings):
    figure: dict[str, FigureEdits] = Field({}, title="Figures", description="Changes to each figure, by its name.")
    names: dict[str, str] = Field(
        {},
        title="Names",
        description="What to print for a level or a column, in figures, findings and the report's tables.",
    )
