"""Running a study of any analysis."""

from pathlib import Path

from obverse.engine.base.task import Task
from obverse.engine.study.result import StudyResult
from obverse.engine.study.study import Study
from obverse.engine.study.work import WorkFolder


def run_study(study: Study, work: WorkFolder | str | Path | None = None, task: Task | None = None) -> StudyResult:
    """Read and check a study's inputs, fit its model, and summarise the fit.

    Parameters
    ----------
    study : Study
        From `load_study` or `build_study`.
    work : WorkFolder, str or Path, optional
        Where fits are kept and used again. A folder is as restricted as the inputs. Without it, nothing is written.
    task : Task, optional
        To watch progress, or cancel.

    Returns
    -------
    StudyResult
        A mapping of the tables, with the finding, the checks and the figures. Nothing in it is withheld.

    Raises
    ------
    InputError
        If an input or a setting stops the work, or raises a question that the study must answer.
    Cancelled
        If the task was cancelled.
    """
    task = task or Task()
    work = work if isinstance(work, WorkFolder) else WorkFolder(work)
    steps = study.analysis.steps
    prepared = steps.prepare(study, task)
    return StudyResult.of(steps.summarise(prepared, steps.fit(prepared, work, task), task))


def reopen_study(study: Study, work: WorkFolder, task: Task) -> StudyResult | None:
    """The study's result, if its fit is already stored."""
    steps = study.analysis.steps
    prepared = steps.prepare(study, task)
    if not steps.is_fitted(prepared, work):
        return None
    return StudyResult.of(steps.summarise(prepared, steps.fit(prepared, work, task), task))
