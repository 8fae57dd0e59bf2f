"""The steps of the risk analysis: prepare, fit, summarise."""

from functools import partial

import numpy as np

from obverse.engine.analyses.risk.checks.agreement import check_agreement
from obverse.engine.analyses.risk.checks.by_level import of_all_models
from obverse.engine.analyses.risk.checks.convergence import check_convergence
from obverse.engine.analyses.risk.checks.discrimination import check_discrimination
from obverse.engine.analyses.risk.checks.pooling import check_smoothing
from obverse.engine.analyses.risk.inputs.prepare import read_sources
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.scenarios import read_projection, read_scenarios
from obverse.engine.analyses.risk.model.draws import draw_sources
from obverse.engine.analyses.risk.model.estimates import Estimates, estimate, reported, risk_table, stored_draws
from obverse.engine.analyses.risk.model.inversion import SHARE
from obverse.engine.analyses.risk.model.marks import stratum_marks
from obverse.engine.analyses.risk.model.questions.calculator import ANSWERED, Calculator
from obverse.engine.analyses.risk.model.questions.scenarios import Scenarios
from obverse.engine.analyses.risk.model.smoothed import set_up_smoothing
from obverse.engine.analyses.risk.model.stages import Fits, Stages, compared, fit, is_fitted, shares_of
from obverse.engine.analyses.risk.model.stand_ins import sources_standing_in
from obverse.engine.analyses.risk.model.steps import Step, steps_of
from obverse.engine.analyses.risk.options import MOST_SWEEPS
from obverse.engine.analyses.risk.outputs import sentences
from obverse.engine.analyses.risk.outputs.charts import risk_charts
from obverse.engine.analyses.risk.outputs.comparison import comparison_part
from obverse.engine.analyses.risk.outputs.contrasts import contrasts_part, reference_levels
from obverse.engine.analyses.risk.outputs.merges import merges
from obverse.engine.analyses.risk.outputs.methods import methods
from obverse.engine.analyses.risk.outputs.partial_dependence import partial_dependence_part
from obverse.engine.analyses.risk.outputs.population.cumulative import cumulative_ages, cumulative_part
from obverse.engine.analyses.risk.outputs.population.interaction import interaction_part
from obverse.engine.analyses.risk.outputs.population.lags import Analysed, lags_part
from obverse.engine.analyses.risk.outputs.population.scenarios import scenarios_part
from obverse.engine.analyses.risk.outputs.population.screening import detected_levels
from obverse.engine.analyses.risk.outputs.population.standardisation import standard_population, standardisation_part
from obverse.engine.analyses.risk.outputs.population.trends import trends_part
from obverse.engine.analyses.risk.outputs.printed_tables import findings_table, sample_table, sources_table
from obverse.engine.analyses.risk.outputs.scoring import score_profiles
from obverse.engine.analyses.risk.outputs.source_tables import source_tables
from obverse.engine.analyses.risk.outputs.summary import summary_table
from obverse.engine.analyses.risk.outputs.tipping_points import tipping_points
from obverse.engine.analyses.risk.outputs.uncertainty import uncertainty_part
from obverse.engine.analyses.risk.outputs.yearly import BY_YEAR, smoothed_part
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.flow import flow_table, inputs_check
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Offer, Result
from obverse.engine.results.summaries import Part, together
from obverse.engine.study.study import Study

__all__ = ["fit", "is_fitted", "prepare", "summarise"]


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
    read_scenarios(prepared.everyone)
    read_projection(prepared.everyone)
    detected_levels(prepared)
    for own in (prepared, *prepared.lagged.values()):
        for step in own.steps:
            set_up_smoothing(step.everyone)
    if settings.profiles is not None:
        if settings.model.sampler != "gibbs":
            raise InputError("New profiles need the Gibbs sampler, whose trees are kept.", "model.sampler")
        for name in set(settings.strata) - set(prepared.held):
            prepared.data["profiles"].find(name, "file")
    return prepared


def summarise(prepared: Prepared, fits: Fits, task: Task) -> Result:
    """Invert the three sources into risks, draw by draw, and derive every table, figure and check.

    The draws are pooled, shifted for missing exposure and corrected for misclassification, in that order and as far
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
    return _summarised(prepared, fits, Ledger(), task)


def _summarised(original: Prepared, fitted: Fits, ledger: Ledger, task: Task) -> Result:
    steps = steps_of(original, fitted, ledger, task)
    first, fits = steps[0], steps[0].fits
    stages, counts, prepared, everyone = first.own, first.counts, first.own.prepared, first.everyone.prepared
    settings, trees, exposure = prepared.settings, fits.main.trees, prepared.exposure
    every = totalled = estimate(prepared, [step.own.final for step in steps])
    if everyone is not prepared:
        totalled = estimate(everyone, [step.everyone.final for step in steps])
    estimates, scenarios = reported(exposure, every), Scenarios(everyone, totalled)
    calculator = Calculator(steps, scenarios) if trees else None
    task.check()
    main = [
        risk_table(prepared, estimates, stages.counts),
        *sources_table(everyone, counts),
        findings_table(prepared, estimates),
    ]
    parts = [Part(main, risk_charts(prepared))]
    if settings.smooth:
        unsmoothed = estimate(prepared, [step.own.adjusted(step.own.raw) for step in steps], BY_YEAR)
        parts.append(smoothed_part(prepared, calculator, unsmoothed, counts))
    lagged = {lag: _at_lag(own, fitted.lagged[lag], ledger, task) for lag, own in original.lagged.items()}
    parts += [
        cumulative_part(prepared, every, ledger),
        standardisation_part(everyone, totalled),
        interaction_part(everyone, totalled),
        trends_part(everyone, totalled),
        scenarios_part(scenarios),
        contrasts_part(prepared, estimates),
        lags_part((everyone, totalled), lagged),
    ]
    if calculator is not None and settings.profiles is not None:
        parts.append(score_profiles(calculator, task))
    task.check()
    parts.append(uncertainty_part(prepared, every))
    if stages.missing_exposure is not None:
        parts.append(tipping_points(prepared, stages.missing_exposure, stages.pooled, estimates, stages.counts))
    parts.append(comparison_part(prepared, estimates, _other_analyses(stages, fits, task)))
    if trees is not None:
        parts.append(of_all_models([_dependence(step) for step in steps], exposure))
    task.check()
    checked, held_out = zip(*map(_checked, steps), strict=True)
    sample = sample_table(first.levels, ledger.values, exposure)
    whole = Part.join(
        [
            *parts,
            Part([sample, *source_tables(everyone, counts), flow_table(counts.flow)]),
            of_all_models(checked, exposure),
            Part([summary_table(everyone, [step.fits.main for step in steps], counts, together(held_out))]),
            Part(checks=[sentences.evidence_check(prepared, estimates), sentences.sources_check(everyone)]),
            Part(checks=[inputs_check(prepared.data.values())]),
        ]
    )
    posterior = min((step.fits.main.posterior for step in steps), key=lambda one: (one.converged, -one.sweeps))
    can_continue = trees is not None and not posterior.converged and settings.model.max_sweeps < MOST_SWEEPS
    used_pymc_bart = trees is None or "pymc-bart" in fits.others
    libraries = ["arviz-stats", "scikit-learn", "numba"]
    if settings.model.smoother == "pymc" or used_pymc_bart:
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
        draws=stored_draws(prepared, estimates, stages.final, len(posterior.shares)),
        ledger=counts.ledger,
        provenance=describe(settings, prepared.data.values(), libraries),
        simulated=sentences.simulated_label(prepared),
        continuation={"model.max_sweeps": min(4 * settings.model.max_sweeps, MOST_SWEEPS)} if can_continue else {},
        offers=(compare,) if trees is not None and not exposure.named and len(set(settings.compare)) < 2 else (),
        calculator=calculator,
        people=(counts.everyone.tested.both, *counts.surveyed),
        again=partial(_summarised, original, fitted),
        merges=tuple(merges(everyone, counts)) if any(ledger.restricted) and not ledger.stand_ins else (),
    )


def _at_lag(prepared: Prepared, fitted: Fits, ledger: Ledger, task: Task) -> Analysed:
    steps = steps_of(prepared, fitted, ledger, task)
    return steps[0].own.prepared, estimate(steps[0].own.prepared, [step.own.final for step in steps])


def _dependence(step: Step) -> Part:
    assert step.fits.main.trees is not None
    return partial_dependence_part(step.everyone.prepared, step.fits.main.trees, step.counts, step.levels)


def _checked(step: Step) -> tuple[Part, Counts]:
    """With what its held-out scores rest on."""
    prepared, fit, counts = step.everyone.prepared, step.fits.main, step.counts
    held_out, convergence = (
        check_discrimination(prepared, fit.holdout, counts),
        check_convergence(prepared, fit.posterior, counts),
    )
    parts = [
        check_agreement(prepared, fit.posterior, step.as_fitted.main.posterior, counts, step.levels),
        Part(checks=[*convergence.checks, *check_smoothing(prepared, step.fits.smoothed)]),
        Part(held_out.tables, held_out.charts, checks=[held_out.check]),
        Part(convergence.tables, convergence.charts),
    ]
    return Part.join(parts), held_out.counts


def _other_analyses(stages: Stages, fits: Fits, task: Task) -> dict[str, Estimates]:
    prepared, settings, others = stages.prepared, stages.prepared.settings, {}
    if settings.unknown_odds != 1 or not (settings.case_test.perfect and settings.survey_test.perfect):
        others["Uncorrected"] = stages.pooled
    for name, other in compared(prepared, task).items():
        share = shares_of(other, fits.others[name])
        if name == "published":
            other = sources_standing_in(other, stages.counts)
            marks = stratum_marks(other, stages.counts)
            others["As published (bands too narrow)"] = draw_sources(other, share, stages.counts, marks)
        else:
            draws = np.linspace(0, share.shape[1] - 1, stages.raw.values[SHARE].shape[1]).astype(int)
            others[name] = stages.adjusted(stages.pooled.with_values(SHARE, share[:, draws]))
    return {name: estimate(prepared, [sources], ANSWERED) for name, sources in others.items()}
