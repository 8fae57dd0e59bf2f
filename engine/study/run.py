"""Running a study of any analysis."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.result import Result
from obverse.engine.study.result import StudyResult
from obverse.engine.study.study import Study
from obverse.engine.study.subgroups import subgroups, with_subgroups
from obverse.engine.study.work import WorkFolder, pack_json

REVISED = "revision-2"
"""Marks a work folder whose study has been run since the corrections to format 1."""
MOST_TRIES = 16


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
    result = result_of(study, study.analysis.steps.prepare(study, task), work, task)
    if work.path is not None and not work.has(REVISED):
        work.save(REVISED, pack_json(True))
    return result


def result_of(study: Study, prepared: Any, work: WorkFolder, task: Task) -> StudyResult:
    """Fit and summarise a study that has been prepared. The result knows where its releases are recorded."""
    steps = study.analysis.steps

    def analysed(own: Any) -> Result:
        return steps.summarise(own, steps.fit(own, work, task), task)

    column, studies = study.settings.each or "", subgroups(study, task)  # before the fit, since it may refuse
    result = StudyResult.of(
        with_subgroups(analysed(prepared), column, studies, lambda own: analysed(steps.prepare(own, task)), task)
    )
    paths = tuple(path.resolve() for path in study.input_files())
    return replace(result, provenance=replace(result.provenance, folder=study.folder.resolve(), paths=paths))


def reopen_study(study: Study, work: WorkFolder, task: Task) -> StudyResult | None:
    """The study's result, if its fit is already stored.

    A study that an earlier release ran by another method, or without a question that is now asked, opens as that
    release took it. Its result, like one that is now read otherwise, says in `outdated` why to run it again.
    """
    steps, earlier = study.analysis.steps, was_run_earlier(work)
    for prepared, reasons in islice(as_it_was_run(study, task, earlier), MOST_TRIES):
        if steps.is_fitted(prepared, work):
            result = result_of(study, prepared, work, task)
            if earlier and result.provenance.corrections:
                reasons += [
                    "The numbers have changed since the study was run:",
                    *dict.fromkeys(result.provenance.corrections),
                ]
            return replace(result, outdated=" ".join(reasons))
    return None


def was_run_earlier(work: WorkFolder) -> bool:
    """Whether its fits come from a release of format 1, and the study has not been run since."""
    return work.path is not None and any(work.path.glob("*.nc")) and not work.has(REVISED)


def as_it_was_run(study: Study, task: Task, earlier: bool) -> Iterator[tuple[Any, list[str]]]:
    """The study as prepared in each way that an earlier release may have taken it, with what outdates that way."""
    analysis = study.analysis
    try:
        prepared = analysis.steps.prepare(study, task)
    except InputError as problem:
        assumed = [answer for answer in problem.answers if answer.assumed_before]
        if earlier and not assumed and analysis.format_1_method:
            yield analysis.steps.prepare(study.changed(analysis.format_1_method), task), [analysis.format_1_fault]
            return
        if not (earlier and assumed):
            raise
        for answer in assumed:
            for prepared, reasons in as_it_was_run(study.changed(answer.changes), task, earlier):
                yield prepared, [f"The study was run without this question: {problem.message}", *reasons]
        return
    yield prepared, []
    if earlier and analysis.format_1_method:
        yield analysis.steps.prepare(study.changed(analysis.format_1_method), task), [analysis.format_1_fault]
