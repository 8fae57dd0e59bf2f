"""Running a study of any analysis."""

from pathlib import Path

from obverse.engine.base.task import Task
from obverse.engine.results.result import Result
from obverse.engine.study.study import Study
from obverse.engine.study.work import WorkFolder


def run_study(study: Study, work: WorkFolder | str | Path | None = None, task: Task | None = None) -> Result:
    """Fit and summarise. With `work`, fits are kept there and used again; without, nothing is written."""
    task = task or Task()
    work = work if isinstance(work, WorkFolder) else WorkFolder(work)
    steps = study.analysis.steps
    prepared = steps.prepare(study, task)
    return steps.summarise(prepared, steps.fit(prepared, work, task), task)


def reopen_study(study: Study, work: WorkFolder, task: Task) -> Result | None:
    """The study's result, if its fit is already stored."""
    steps = study.analysis.steps
    prepared = steps.prepare(study, task)
    if not steps.is_fitted(prepared, work):
        return None
    return steps.summarise(prepared, steps.fit(prepared, work, task), task)
