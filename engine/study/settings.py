"""The keys that every study has, whatever its analysis."""

from pydantic import Field

from obverse.engine.base.settings import STUDY_FORMAT
from obverse.engine.export.settings import ExportSettings
from obverse.engine.results.figure_settings import Presentation


class StudySettings(Presentation):
    """What every study file holds."""

    format: int = Field(
        STUDY_FORMAT, ge=1, le=STUDY_FORMAT, title="Format", description="The version of the study file's layout."
    )
    analysis: str = Field(title="Analysis", description="Which analysis this study is.")
    title: str = Field("", title="Title", description="Shown above the results.")
    level: float = Field(0.95, ge=0.5, le=0.999, title="Interval level", description="The probability inside a band.")
    seed: int = Field(
        1, ge=0, le=2**31 - 1, title="Random seed", description="The same study and seed give the same numbers."
    )
    each: str | None = Field(
        None,
        title="Also for each",
        description="A column, such as a site or a registry. The study is also run for each of its levels alone.",
    )
    export: ExportSettings = Field(ExportSettings(), title="Export", description="The files to write, and their size.")
    unconfirmed: tuple[str, ...] = Field(
        (),
        exclude=True,
        repr=False,
        title="Unconfirmed guesses",
        description="Keys that the window guessed and still asks you to check. They change no result.",
    )
