"""A result as Python users get it."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.export.settings import export_settings
from obverse.engine.results.presentation import presented
from obverse.engine.results.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult(Result):
    """A `Result` that can also draw its figures, as `run_study` returns it."""

    outdated: str = ""
    """Where it was reopened from an earlier release's work, why it should be run again."""

    @classmethod
    def of(cls, result: Result) -> "StudyResult":
        return cls(**{field.name: getattr(result, field.name) for field in fields(result)})

    def plot(self, name: str | None = None) -> "Figure":
        """Draw a figure with matplotlib, as an export would but with nothing withheld.

        Parameters
        ----------
        name : str, optional
            One of `figure_names`. Without it, the main figure.

        Returns
        -------
        matplotlib.figure.Figure
            With an Axes for each panel, in the units that its labels state, and of the size that the study's
            ``[export]`` section gives. It has not passed the disclosure rules.

        Raises
        ------
        InputError
            If the result has no such figure.
        """
        from obverse.engine.figures.printed import plot

        if not self.charts:
            raise InputError("This result has no figures.")
        if name is not None and name not in self.figure_names:
            raise InputError(f"There is no figure named '{name}'. {suggestion(name, self.figure_names)}")
        settings = export_settings(self.provenance.settings)
        chart = presented(self).chart(self.charts[0].name if name is None else name)
        return plot(chart.with_log_axis(settings.log_axis or chart.y.log), self, settings.width_mm, settings.height_mm)
