"""The steps of the risk analysis: prepare, fit, summarise."""

from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.risk.checks.agreement import check_agreement
from obverse.engine.analyses.risk.checks.convergence import check_convergence
from obverse.engine.analyses.risk.checks.discrimination import check_discrimination
from obverse.engine.analyses.risk.inputs.prepare import Prepared, match, read_sources
from obverse.engine.analyses.risk.model import fit as bart
from obverse.engine.analyses.risk.model.calculator import ANSWERED, Calculator
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.draws import SourceDraws, draw_sources
from obverse.engine.analyses.risk.model.estimates import Estimates, estimate, risk_table, stored_draws
from obverse.engine.analyses.risk.model.inversion import PREVALENCE, SHARE
from obverse.engine.analyses.risk.model.level_counts import case_levels
from obverse.engine.analyses.risk.model.marks import BORROWED, borrowed_effects, stratum_marks
from obverse.engine.analyses.risk.model.misclassification import correct_misclassification
from obverse.engine.analyses.risk.model.missing_exposure import MissingExposure, impute_missing_exposure
from obverse.engine.analyses.risk.model.smoothed import (
    Smoothed,
    check_smoothing,
    fit_smooth,
    is_smoothed,
    set_up_smoothing,
    with_smoothing,
)
from obverse.engine.analyses.risk.options import MOST_SWEEPS
from obverse.engine.analyses.risk.outputs import sentences
from obverse.engine.analyses.risk.outputs.charts import risk_charts
from obverse.engine.analyses.risk.outputs.comparison import comparison_part
from obverse.engine.analyses.risk.outputs.contrasts import contrasts_part, reference_levels
from obverse.engine.analyses.risk.outputs.cumulative import cumulative_ages, cumulative_part
from obverse.engine.analyses.risk.outputs.methods import methods
from obverse.engine.analyses.risk.outputs.partial_dependence import partial_dependence_part
from obverse.engine.analyses.risk.outputs.printed_tables import findings_table, sample_table
from obverse.engine.analyses.risk.outputs.scoring import score_profiles
from obverse.engine.analyses.risk.outputs.source_tables import source_tables
from obverse.engine.analyses.risk.outputs.standardisation import standard_population, standardisation_part
from obverse.engine.analyses.risk.outputs.summary import summary_table
from obverse.engine.analyses.risk.outputs.tipping_points import tipping_points
from obverse.engine.analyses.risk.outputs.uncertainty import uncertainty_part
from obverse.engine.analyses.risk.outputs.yearly import BY_YEAR, smoothed_part
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.flow import flow_table, inputs_check
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Offer, Result
from obverse.engine.results.summaries import Part
from obverse.engine.stats.bart.problem import Posterior
from obverse.engine.study.study import Study
from obverse.engine.study.work import WorkFolder


@dataclass(frozen=True)
class Fits:
    """The slow part of the analysis: BART, and the smoothing and second opinion where the study asks for them."""

    main: bart.Fit
    smoothed: Smoothed | None
    second: Posterior | None
    """pymc-bart's, for comparison."""


def prepare(study: Study, task: Task) -> Prepared:
    """Read the cases, incidence and prevalence, match them into strata, and check every input.

    Parameters
    ----------
    study : Study
        A risk study.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Prepared
        The cells to fit, and each stratum's incidence and prevalence.

    Raises
    ------
    InputError
        If a file or a setting cannot be used, by the fit or by any further analysis.
    """
    prepared = read_sources(study, task)
    settings = prepared.settings
    # Whatever the further analyses would refuse is refused before the fit.
    cumulative_ages(prepared)
    reference_levels(prepared)
    standard_population(prepared)
    if settings.smooth:
        set_up_smoothing(prepared)
    if settings.profiles is not None:
        if settings.model.sampler != "gibbs":
            raise InputError("New profiles need the Gibbs sampler, whose trees are kept.", "model.sampler")
        for name in set(settings.strata) - set(prepared.held):
            prepared.data["profiles"].find(name, "file")
    return prepared


def _by_pymc_bart(prepared: Prepared) -> Prepared:
    model = prepared.settings.model.model_copy(update={"sampler": "pymc-bart"})
    return replace(prepared, settings=prepared.settings.model_copy(update={"model": model}))


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    return (
        bart.is_fitted(prepared, work)
        and (not prepared.settings.smooth or is_smoothed(prepared, work))
        and ("pymc-bart" not in prepared.settings.compare or bart.is_fitted(_by_pymc_bart(prepared), work))
    )


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> Fits:
    """Fit probit BART to the cases' exposure, with the smoothing and pymc-bart fits that the study asks for.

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
    return Fits(
        bart.fit(prepared, work, task),
        fit_smooth(prepared, work, task) if prepared.settings.smooth else None,
        bart.sample(_by_pymc_bart(prepared), work, task) if "pymc-bart" in prepared.settings.compare else None,
    )


@dataclass(frozen=True)
class _Stages:
    """The sources' draws on their way to the inversion."""

    prepared: Prepared
    raw: SourceDraws
    smoothed: SourceDraws
    missing_exposure: MissingExposure | None

    def adjusted(self, sources: SourceDraws) -> SourceDraws:
        settings = self.prepared.settings
        if self.missing_exposure is not None and settings.unknown_odds != 1:
            sources = self.missing_exposure.shifted(sources, settings.unknown_odds, slice(None))
        return correct_misclassification(sources, settings)


def _by_target(posterior: Posterior) -> Floats:
    return posterior.shares.reshape(-1, posterior.shares.shape[2]).T


def _stages(prepared: Prepared, fits: Fits, counts: RiskCounts) -> _Stages:
    marks = stratum_marks(prepared, counts)
    raw = draw_sources(prepared, _by_target(fits.main.posterior), counts, marks)
    smoothed = raw if fits.smoothed is None else with_smoothing(prepared, raw, fits.smoothed)
    for sources in [raw] if smoothed is raw else [raw, smoothed]:
        for stratum in np.flatnonzero(borrowed_effects(prepared, sources.values[SHARE], sources.values[PREVALENCE])):
            if all(mark.source != SHARE for mark in sources.marks[stratum]):
                sources.marks[stratum].insert(0, BORROWED)
    return _Stages(prepared, raw, smoothed, impute_missing_exposure(prepared, fits.main.trees))


def summarise(prepared: Prepared, fits: Fits, task: Task) -> Result:
    """Invert the three sources into risks, draw by draw, and derive every table, figure and check.

    The draws are smoothed, shifted for missing exposure and corrected for misclassification, in that order and as far
    as the study asks, before they are inverted.

    Parameters
    ----------
    prepared : Prepared
        From `prepare`.
    fits : Fits
        From `fit`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Result
        Whole: nothing is withheld yet. Risks are per person, and per year where the incidence is yearly.

    References
    ----------
    Tewari et al. 2021, PLoS Comput Biol 17:e1009289, doi:10.1371/journal.pcbi.1009289.
    """
    task.report("Inverting")
    settings, posterior, trees = prepared.settings, fits.main.posterior, fits.main.trees
    counts = RiskCounts(prepared)
    stages, levels = _stages(prepared, fits, counts), case_levels(prepared, counts)
    sources = stages.adjusted(stages.smoothed)
    estimates = estimate(prepared, sources)
    calculator = Calculator(prepared, trees, stages.smoothed, fits.smoothed, stages.missing_exposure) if trees else None
    task.check()
    parts = [
        Part([risk_table(prepared, estimates, counts), findings_table(prepared, estimates)], risk_charts(prepared))
    ]
    if fits.smoothed is not None:
        parts.append(smoothed_part(prepared, calculator, estimate(prepared, stages.adjusted(stages.raw), BY_YEAR)))
    parts += [part(prepared, estimates) for part in (cumulative_part, standardisation_part, contrasts_part)]
    if calculator is not None and settings.profiles is not None:
        parts.append(score_profiles(calculator, task))
    task.check()
    parts.append(uncertainty_part(prepared, sources, estimates))
    if stages.missing_exposure is not None:
        parts.append(tipping_points(prepared, stages.missing_exposure, stages.smoothed, estimates, counts))
    parts.append(comparison_part(prepared, estimates, _other_analyses(stages, fits, counts, task)))
    if trees is not None:
        parts.append(partial_dependence_part(prepared, trees, counts))
    task.check()
    held_out = check_discrimination(prepared, fits.main.holdout, counts)
    convergence_tables, trace, convergence = check_convergence(prepared, posterior, counts)
    sample = sample_table(levels, counts.ledger.values)
    whole = Part.join(
        [
            *parts,
            Part([sample, *source_tables(prepared, counts), flow_table(counts.flow)]),
            check_agreement(prepared, posterior, counts, levels),
            Part(checks=[convergence, *([check_smoothing(fits.smoothed)] if fits.smoothed else [])]),
            Part(held_out.tables, held_out.charts, checks=[held_out.check]),
            Part([*convergence_tables, summary_table(prepared, fits.main, counts, held_out.counts)], [trace]),
            Part(checks=[sentences.evidence_check(estimates), sentences.sources_check(prepared)]),
            Part(checks=[inputs_check(prepared.data.values())]),
        ]
    )
    can_continue = trees is not None and not posterior.converged and settings.model.max_sweeps < MOST_SWEEPS
    used_pymc_bart = trees is None or fits.second is not None
    libraries = ["arviz-stats", "scikit-learn", "numba"]
    if settings.smooth or used_pymc_bart:
        libraries.append("pymc")
    if used_pymc_bart:
        libraries.append("pymc-bart")
    compare = Offer(
        "Compare with the published method and pymc-bart", {"compare": ["published", "pymc-bart"]}, "comparison"
    )
    return whole.as_result(
        title=settings.title or f"Risk of {settings.disease} given {settings.exposure}",
        headline=sentences.headline(prepared, estimates, posterior.converged),
        notes=(*sentences.notes(prepared), *methods(prepared, posterior, {table.name for table in whole.tables})),
        draws=stored_draws(prepared, sources, estimates, len(posterior.shares)),
        ledger=counts.ledger,
        provenance=describe(settings, prepared.data.values(), libraries),
        simulated=sentences.simulated_label(prepared),
        continuation={"model.max_sweeps": min(4 * settings.model.max_sweeps, MOST_SWEEPS)} if can_continue else {},
        offers=(compare,) if trees is not None and len(set(settings.compare)) < 2 else (),
        calculator=calculator,
    )


def _other_analyses(stages: _Stages, fits: Fits, counts: RiskCounts, task: Task) -> dict[str, Estimates]:
    prepared, settings, others = stages.prepared, stages.prepared.settings, {}
    if settings.unknown_odds != 1 or not (settings.case_test.perfect and settings.survey_test.perfect):
        others["Uncorrected"] = stages.smoothed
    if "published" in settings.compare and fits.main.trees is not None:
        published = match(settings.model_copy(update={"method": "published"}), prepared.data, task)
        shares = fits.main.trees.shares(published.shares.targets, keep=True)
        others["As published (bands too narrow)"] = draw_sources(published, shares, counts, stages.raw.marks)
    if fits.second is not None:
        share = np.full_like(stages.raw.values[SHARE], np.nan)
        second = _by_target(fits.second)
        share[prepared.shares.stratum] = second[:, np.linspace(0, second.shape[1] - 1, share.shape[1]).astype(int)]
        others["pymc-bart"] = stages.adjusted(stages.smoothed.with_values(SHARE, share))
    return {name: estimate(prepared, sources, ANSWERED) for name, sources in others.items()}
