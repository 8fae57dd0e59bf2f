"""What a study needs of its analysis."""

import importlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, cast

if TYPE_CHECKING:
    from obverse.engine.base.task import Task
    from obverse.engine.results.result import Result
    from obverse.engine.study.settings import StudySettings
    from obverse.engine.study.study import Study
    from obverse.engine.study.work import WorkFolder


class Steps(Protocol):
    """The functions of an `analysis.py`."""

    def prepare(self, study: "Study", task: "Task") -> Any:
        """Read and check the inputs. Quick enough to repeat after each edit."""

    def is_fitted(self, prepared: Any, work: "WorkFolder") -> bool:
        """Whether the work folder holds a fit for these inputs and settings."""

    def fit(self, prepared: Any, work: "WorkFolder", task: "Task") -> Any: ...

    def summarise(self, prepared: Any, fit: Any, task: "Task") -> "Result": ...


class ReviewSteps(Steps, Protocol):
    """The functions of an analysis that has a `review_key`."""

    def annotate(self, result: "Result", settings: Any) -> "Result":
        """The same result, under the study's present grades and notes."""


@dataclass(frozen=True)
class Analysis:
    package: str
    """It holds `settings.py`, which defines `STUDY`, and `analysis.py`. Each is imported when first needed."""
    title: str
    question: str
    rehearsal: Mapping[str, Any] = field(default_factory=dict)
    """Changes that cut its example short, for the window to run behind the scenes."""
    review_key: str | None = None
    """The top-level key of grades and notes. Editing it annotates the result, which does not become outdated."""
    keys_without_undo: tuple[str, ...] = ()
    """Top-level keys that the window's Undo and Redo leave alone."""
    further_manual_pages: Mapping[str, str] = field(default_factory=dict)
    """Titles by file name in `docs`, without ".md". They follow its main page, which is named like its example."""
    divided_together: tuple[str, ...] = ()
    """Sources that must have any column by whose levels a study is repeated."""
    shared_by_same_people: tuple[str, ...] = ()
    """Sources that may lack that column only where its levels are of the same people, as sites of cancer are."""
    further_examples: Mapping[str, str] = field(default_factory=dict)
    """Titles by folder in `resources/examples`."""
    steps_in_window_manual: tuple[str, ...] = ()
    """Titles of its steps that `docs/window.md` describes, in place of its main page."""
    format_1_method: Mapping[str, Any] = field(default_factory=dict)
    """Changes under which the fits of format 1 are found, where the default method has been corrected since."""
    format_1_fault: str = ""
    """Why those fits are outdated."""

    @property
    def name(self) -> str:
        """As a study file's `analysis` key gives it."""
        return self.package.rpartition(".")[2]

    @property
    def example(self) -> str:
        """Its folder in `resources/examples`, and its name on the command line."""
        return self.name.replace("_", "-")

    @property
    def examples(self) -> dict[str, str]:
        """Titles by folder, with its main example first."""
        return {self.example: self.title, **self.further_examples}

    @property
    def manual_pages(self) -> dict[str, str]:
        """Titles by file name, with its main page first."""
        return {self.example: self.title, **self.further_manual_pages}

    @property
    def settings(self) -> "type[StudySettings]":
        return cast("type[StudySettings]", importlib.import_module(f"{self.package}.settings").STUDY)

    @property
    def steps(self) -> Steps:
        return cast(Steps, importlib.import_module(f"{self.package}.analysis"))
