"""The fits of a risk study, and the sources' draws on their way from them to the inversion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from obverse.engine.analyses.risk.inputs.prepare import match
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model import fit as bart
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.draws import SourceDraws, draw_sources
from obverse.engine.analyses.risk.model.inversion import SHARE
from obverse.engine.analyses.risk.model.leaning import Leaning
from obverse.engine.analyses.risk.model.marks import stratum_marks
from obverse.engine.analyses.risk.model.misclassification import correct_misclassification
from obverse.engine.analyses.risk.model.missing_exposure import MissingExposure, impute_missing_exposure
from obverse.engine.analyses.risk.model.pooled_draws import pooled_prevalence, with_smoothing
from obverse.engine.analyses.risk.model.smoothed import Smoothed, fit_smooth, is_smoothed
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.stats.bart.problem import Cells, Posterior
from obverse.engine.study.work import WorkFolder
from obverse.engine.tables.ages import band_of


@dataclass(frozen=True)
class Fits:
    """The slow part of the analysis, for one binary model. A study's own is the first, and holds any others."""

    main: bart.Fit
    smoothed: Smoothed
    leaning: Leaning | None
    """Where the case model has a term for each stratum."""
    others: dict[str, Posterior]
    """By the names that `compare` gives them."""
    later: "tuple[Fits, ...]" = ()
    lagged: "dict[int, Fits]" = field(default_factory=dict)


def leaning_of(prepared: Prepared, smoothed: Smoothed) -> Leaning | None:
    everyone = prepared.everyone
    return Leaning.on(everyone, pooled_prevalence(everyone, smoothed)) if prepared.settings.pooled else None


def _leaning(prepared: Prepared, smoothed: Smoothed) -> tuple[Leaning | None, Cells]:
    leaning = leaning_of(prepared, smoothed)
    return leaning, leaning.cells() if leaning and prepared.settings.model.sampler == "gibbs" else prepared.cases.cells


def compared(prepared: Prepared, task: Task) -> dict[str, Prepared]:
    """The same data as each analysis in `compare` takes them. These fit trees alone."""
    settings, others = prepared.settings, {}
    if "published" in settings.compare:
        others["published"] = match(settings.model_copy(update={"method": "published"}), prepared.data, task)
    if "pymc-bart" in settings.compare:
        model = settings.model.model_copy(update={"sampler": "pymc-bart"})
        others["pymc-bart"] = replace(prepared, settings=settings.model_copy(update={"model": model}))
    return others


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    return all(_is_fitted(step, work) for own in (prepared, *prepared.lagged.values()) for step in own.steps)


def _is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    if not is_smoothed(prepared.everyone, work):
        return False
    cells = _leaning(prepared, fit_smooth(prepared.everyone, work, Task()))[1]
    others = compared(prepared, Task()).values()
    return bart.is_fitted(prepared, cells, work) and all(bart.is_fitted(one, one.cases.cells, work) for one in others)


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> Fits:
    """Pool the prevalence, fit probit BART to the cases' exposure beside it, and fit whatever they are compared with.

    An exposure of K levels has K − 1 such models, and each further lag has its own.

    Parameters
    ----------
    prepared : Prepared
        From `prepare`.
    work : WorkFolder
        Fits that it holds are reused or continued, and new ones are saved to it.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Fits
        The posteriors, converged or not.

    References
    ----------
    Chipman, George and McCulloch 2010, Ann Appl Stat 4:266-298, doi:10.1214/09-AOAS285.
    """
    lagged = {lag: _fit_steps(own, work, task, checked=False) for lag, own in prepared.lagged.items()}
    return replace(_fit_steps(prepared, work, task, checked=True), lagged=lagged)


def _fit_steps(prepared: Prepared, work: WorkFolder, task: Task, checked: bool) -> Fits:
    fits: list[Fits] = []
    for step in prepared.steps:
        fits.append(fit_step(among_later_levels(step, fits), work, task, checked))
    return replace(fits[0], later=tuple(fits[1:]))


def among_later_levels(prepared: Prepared, earlier: Sequence[Fits]) -> Prepared:
    """With its shares averaged over the cases as far as the earlier models leave each of them to it."""
    if not earlier:
        return prepared
    chance = np.prod([1 - one.main.posterior.row_means for one in earlier], axis=0).clip(1e-12)
    # A profile's rows follow everyone's.
    everyone = prepared.without_profile and replace(prepared.everyone, shares=prepared.everyone.shares.among(chance))
    own = chance[-len(prepared.shares.targets.bins) :]
    return replace(prepared, shares=prepared.shares.among(own), without_profile=everyone)


def fit_step(prepared: Prepared, work: WorkFolder, task: Task, checked: bool) -> Fits:
    """Only a fit that is `checked` is repeated without some cases."""
    smoothed = fit_smooth(prepared.everyone, work, task)
    leaning, cells = _leaning(prepared, smoothed)
    main = bart.fit(prepared, cells, work, task, checked)
    others = {name: bart.sample(one, one.cases.cells, work, task) for name, one in compared(prepared, task).items()}
    return Fits(main, smoothed, leaning, others)


@dataclass(frozen=True)
class Stages:
    """The sources' draws for some strata: as each has them alone, and pooled."""

    prepared: Prepared
    counts: RiskCounts
    raw: SourceDraws
    by_band: SourceDraws
    """Pooled, for whole bands of age."""
    pooled: SourceDraws
    """The same, or smoothed to the year of age that a profile holds."""
    missing_exposure: MissingExposure | None

    def adjusted(self, sources: SourceDraws) -> SourceDraws:
        """Shifted for missing exposure, and corrected for misclassification."""
        settings = self.prepared.settings
        if self.missing_exposure is not None and settings.unknown_odds != 1:
            sources = self.missing_exposure.shifted(sources, settings.unknown_odds, slice(None))
        return correct_misclassification(sources, settings)

    @cached_property
    def final(self) -> SourceDraws:
        return self.adjusted(self.pooled)


def shares_of(prepared: Prepared, posterior: Posterior) -> Floats:
    """Stratum by draw. A profile's targets are the last, and everyone's the first."""
    draws, count = posterior.shares.reshape(-1, posterior.shares.shape[2]).T, len(prepared.shares.stratum)
    share = np.full((len(prepared.strata), draws.shape[1]), np.nan)
    share[prepared.shares.stratum] = draws[:count] if prepared.without_profile is None else draws[-count:]
    return share


def stages_of(prepared: Prepared, fits: Fits, counts: RiskCounts) -> tuple[Stages, Stages]:
    """For everyone, and for the study's profile; the same where it has none."""
    everyone, trees, leaning = prepared.everyone, fits.main.trees, fits.leaning
    marks = stratum_marks(everyone, counts, leaning.expected_prevalence if leaning else None)
    raw = draw_sources(everyone, shares_of(everyone, fits.main.posterior), counts, marks)
    prevalence = pooled_prevalence(everyone, fits.smoothed, raw.values[SHARE].shape[1])
    if leaning is not None and trees is not None and not prepared.settings.lacking("cases"):
        prevalence = leaning.prevalence_given(trees.thinned, prevalence)
        prevalence = prevalence if trees.blur is None else trees.blur(prevalence, every=trees.every)
    pooled = with_smoothing(everyone, raw, fits.smoothed, prevalence)
    whole = Stages(everyone, counts, raw, pooled, pooled, impute_missing_exposure(everyone, trees))
    if prepared.without_profile is None:
        return whole, whole
    share = shares_of(prepared, fits.main.posterior)
    raw, pooled = (sources.take(prepared.rows).with_values(SHARE, share) for sources in (raw, pooled))
    held = band_of(str(prepared.held.get(prepared.age.name, ""))) if prepared.age else None
    age = int(held.lower) if held and held.upper - held.lower == 1 else None
    at_age = fits.smoothed.at_ages(pooled, prepared.rows, [age] * len(prepared.rows))
    missing = impute_missing_exposure(prepared, trees)
    return whole, Stages(prepared, counts.of_strata(prepared), raw, pooled, at_age, missing)
