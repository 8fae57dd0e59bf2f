"""Each binary model of a study with its counts and draws, as the screen or a release takes them."""

from dataclasses import dataclass

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.level_counts import CaseLevel, case_levels
from obverse.engine.analyses.risk.model.stages import Fits, Stages, among_later_levels, stages_of
from obverse.engine.analyses.risk.model.stand_ins import fits_standing_in, sources_standing_in
from obverse.engine.base.task import Task
from obverse.engine.results.ledger import Ledger


@dataclass(frozen=True)
class Step:
    counts: RiskCounts
    levels: list[CaseLevel]
    fits: Fits
    as_fitted: Fits
    """Not blurred."""
    everyone: Stages
    own: Stages
    """For the study's profile, if it has one."""


def steps_of(prepared: Prepared, fitted: Fits, ledger: Ledger, task: Task) -> list[Step]:
    steps, each = [], (fitted, *fitted.later)
    for original, as_fitted in zip(prepared.steps, each, strict=True):
        original = among_later_levels(original, each[: original.step])
        counts = RiskCounts(original.everyone, ledger)
        own, levels = sources_standing_in(original, counts), case_levels(original.everyone, counts)
        fits = fits_standing_in(own, original, as_fitted, counts, levels, task) if ledger.stand_ins else as_fitted
        steps.append(Step(counts, levels, fits, as_fitted, *stages_of(own, fits, counts)))
        task.check()
    return steps
