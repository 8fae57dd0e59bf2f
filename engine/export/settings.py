"""The `[export]` section of a study."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from obverse.engine.base.settings import Settings, choices, validate

if TYPE_CHECKING:
    from obverse.engine.results.chart import Chart

MM_PER_INCH = 25.4
MOST_PIXELS = 60_000_000


class ExportSettings(Settings):
    """Which files an export writes, and the size of its figures. Its arguments are the keys of ``[export]``."""

    figures: tuple[Literal["png", "pdf", "svg", "tiff"], ...] = Field(
        ("png", "pdf"),
        title="Figure formats",
        description="Each figure is saved in each of these.",
        json_schema_extra=choices(
            {
                "png": ("PNG", "An image for slides and documents; the easiest for an output checker."),
                "pdf": ("PDF", "Sharp at any size, for journals."),
                "svg": ("SVG", "Sharp at any size, and editable. Some enclaves do not release it."),
                "tiff": ("TIFF", "An image for journals that ask for one."),
            }
        ),
    )
    tables: tuple[Literal["csv", "xlsx"], ...] = Field(
        ("csv", "xlsx"),
        title="Table formats",
        description="The tables are saved in each of these.",
        json_schema_extra=choices(
            {
                "csv": ("CSV", "One file for each table, at full precision."),
                "xlsx": ("Excel", "One workbook, with a sheet for each table."),
            }
        ),
    )
    report: tuple[Literal["html", "pdf", "docx"], ...] = Field(
        ("html", "pdf"),
        title="Report formats",
        description="The findings, figures, checks and methods are saved as a report in each of these.",
        json_schema_extra=choices(
            {
                "html": ("HTML", "One file that opens in any browser."),
                "pdf": ("PDF", "For printing and filing."),
                "docx": ("Word", "To edit, with real tables."),
            }
        ),
    )
    main_only: bool = Field(
        False, title="Main results only", description="Leave out the files of diagnostics and further analyses."
    )
    width_mm: float = Field(
        180, ge=40, le=600, title="Width (mm)", description="A journal's page is about 180 mm wide, and a column 85."
    )
    height_mm: float = Field(120, ge=40, le=600, title="Height (mm)", description="The height of each figure.")
    dpi: int = Field(
        300, ge=72, le=1200, title="Resolution (DPI)", description="For PNG and TIFF. Journals ask for 300 or 600."
    )
    log_axis: bool = Field(
        False, title="Logarithmic axis", description="Use a logarithmic y axis in the figures where one makes sense."
    )
    charts: tuple[str, ...] | None = Field(
        None, title="Figures", description="The names of the figures to save. Without it, all are saved."
    )

    disclosure: str | None = Field(
        None,
        title="Disclosure",
        description="The profile of rules: cms, uscs, uk or the site's own. Left out, the site's default.",
    )

    def wants(self, chart: "Chart") -> bool:
        if self.charts is not None:
            return chart.name in self.charts
        return not self.main_only or (chart.group == "Estimates" and chart.in_report)

    @model_validator(mode="after")
    def _drawable(self) -> Self:
        width, height = (round(mm / MM_PER_INCH * self.dpi) for mm in (self.width_mm, self.height_mm))
        if width * height > MOST_PIXELS and {"png", "tiff"} & set(self.figures):
            raise ValueError(
                f"an image of {width:,} × {height:,} pixels is too large (the most is {MOST_PIXELS // 10**6} million "
                "pixels). Lower the size or the DPI, or choose PDF or SVG."
            )
        return self


def export_settings(study: Mapping[str, Any], instead: ExportSettings | None = None) -> ExportSettings:
    """A study's `[export]` section, but for the keys that `instead` states."""
    stated = instead.model_dump(exclude_unset=True) if instead else {}
    return validate(ExportSettings, {**study.get("export", {}), **stated}, "export")
