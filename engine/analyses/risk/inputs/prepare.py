"""From a study's files to everything that the fit and the inversion need, with every input checked."""

from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.cases import group_cases, stratum_targets
from obverse.engine.analyses.risk.inputs.covariates import CovariateTable, as_number, read_covariates
from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import (
    EXPOSED,
    UNEXPOSED,
    UNKNOWN,
    exposure_levels,
    exposure_of,
)
from obverse.engine.analyses.risk.inputs.incidence import NO_CASES, read_incidence
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.prevalence import (
    PrevalenceEstimates,
    prevalence_from_records,
    prevalence_from_table,
)
from obverse.engine.analyses.risk.inputs.sources import SECTIONS, read_tables
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.grouped import read_groups
from obverse.engine.analyses.risk.stratification.periods import calendar_periods
from obverse.engine.analyses.risk.stratification.strata import Pooling, Strata, find_strata, pool_rows
from obverse.engine.analyses.risk.stratification.stratifier import is_banded
from obverse.engine.base.arrays import Codes
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.study.study import Study
from obverse.engine.tables.dataset import Dataset, FlowStep
from obverse.engine.tables.levels import level_key

SEEDS_APART = 1_000_003
"""The models of an exposure's levels must not share their random numbers."""


def read_sources(study: Study, task: Task) -> Prepared:
    settings = cast(RiskStudy, study.settings)
    prepared = match(settings, read_tables(settings, study.folder, task), task)
    return replace(prepared, lagged=_at_other_lags(settings, study.folder, task))


def _at_other_lags(settings: RiskStudy, folder: Path, task: Task) -> dict[int, Prepared]:
    """Of the lags that nobody asked for, those that the data cannot give are left out."""
    step, lagged = max(5 * round(settings.lag / 10), 5) if settings.lag >= 5 else settings.lag, {}
    usual = (0, settings.lag - step, settings.lag + step, 2 * settings.lag)
    for lag in sorted({*(usual if settings.lags is None else settings.lags)} - {settings.lag}):
        own = settings.model_copy(
            update={"lag": lag, "profile": {}, "compare": (), "profiles": None, "projection": None}
        )
        try:
            lagged[lag] = replace(match(own, read_tables(own, folder, task), task), direct=())
        except InputError as problem:
            if settings.lags is not None:
                raise InputError(
                    problem.message, "lags" if problem.field == "lag" else problem.field, answers=problem.answers
                ) from None
    return lagged


def match(settings: RiskStudy, data: dict[str, Dataset], task: Task) -> Prepared:
    records, main = settings.prevalence.exposure is not None, [data[key] for key in SECTIONS]
    task.report("Matching the strata")
    names, exposure = settings.strata, exposure_of(settings)
    level = exposure_levels(data["cases"], settings.cases, exposure)
    respondents = exposure_levels(data["prevalence"], settings.prevalence, exposure) if records else None
    exposure = exposure if respondents is None else exposure.in_order_of(respondents)
    banded = [name for name in names if is_banded(name, [dataset.labels(name) for dataset in main])]

    rates = read_groups(data["incidence"], names, banded, settings.incidence.pool)
    survey = None if records else read_groups(data["prevalence"], names, banded, settings.prevalence.pool)
    strata = find_strata(names, rates, survey or data["prevalence"], data["cases"], settings.lacking("incidence"))
    task.check()
    edges = {one.name: [end for band in one.bands or () for end in (band.lower, band.upper)] for one in strata.banded}
    periods = [one.name for one in strata.by if calendar_periods(one.name, one.levels)]
    edges, periods = (edges, periods) if settings.pooled else ({}, [])
    table = read_covariates(data["cases"], settings.cases.covariates, names, banded, edges, periods)
    fixed, held = _held_covariates(settings, table)
    rows = _strata_of_profile(strata, settings)

    def placed(own: Strata, population: Prepared | None, profiled: bool) -> Prepared:
        source_row = {key: _source_rows(own, data[key], settings.lacking(key)) for key in SECTIONS}
        poolings = {"incidence": pool_rows(rates, own, whole_bands=True)}
        incidence = read_incidence(settings.incidence, poolings["incidence"], own).take(source_row["incidence"])
        if respondents is not None:
            prevalence = _surveyed(settings, data, own, exposure.status(respondents, 0))
        else:
            assert survey is not None
            poolings["prevalence"] = pool_rows(survey, own, whole_bands=False)
            prevalence = _for_all_levels(
                prevalence_from_table(settings.prevalence, poolings["prevalence"], own), settings, data, own
            )
        if settings.method == "published":
            incidence, prevalence = _as_published(incidence, prevalence)
        _require_a_stratum(data, incidence, prevalence)
        task.check()
        cases = group_cases(data["cases"], level, exposure.status(level, 0), table, own)
        if population is not None:
            cases = replace(cases, effect=population.cases.effect[rows], pattern_effect=population.cases.pattern_effect)
        holding = (held, fixed) if profiled else ({}, {})
        shares = stratum_targets(cases, own, holding[1], settings.method == "published", source_row["cases"])
        own_rows = np.arange(len(own)) if population is None else rows
        losses = {key: _table_losses(pooling) for key, pooling in poolings.items()}
        placing = {key: pooling.stratum for key, pooling in poolings.items()}
        first = Prepared(
            settings, data, own, cases, shares, *holding, incidence, prevalence, losses, placing, population, own_rows,
            exposure, source_row, respondents,
        )  # fmt: skip
        return _with_later_steps(first) if exposure.named else first

    everyone = placed(strata, None, False) if settings.profile and settings.method != "published" else None
    return placed(replace(strata, codes=strata.codes[rows]), everyone, True)


def _with_later_steps(first: Prepared) -> Prepared:
    settings, exposure, respondents, later = first.settings, first.exposure, first.respondents, []
    assert respondents is not None
    for step in range(1, len(exposure.order) - 1):
        cases = replace(first.cases, status=exposure.status(first.cases.level, step))
        cell_row = first.shares.cell_row[np.isin(first.cases.fitted_patterns, cases.fitted_patterns)]
        later.append(
            replace(
                first,
                settings=settings.model_copy(update={"seed": (settings.seed + step * SEEDS_APART) % 2**31}),
                cases=cases,
                shares=replace(first.shares, cell_row=cell_row),
                prevalence=replace(
                    _surveyed(settings, first.data, first.strata, exposure.status(respondents, step)),
                    fate=first.prevalence.fate,
                    covered=first.prevalence.covered,
                ),
                without_profile=first.without_profile and first.without_profile.steps[step],
                step=step,
            )
        )
    statuses = (
        np.select([respondents == level, respondents >= 0], [EXPOSED, UNEXPOSED], UNKNOWN)
        for level in range(len(exposure.order))
    )
    direct = tuple(_surveyed(settings, first.data, first.strata, status) for status in statuses)
    return replace(first, later=tuple(later), direct=direct)


def _source_rows(strata: Strata, data: Dataset, lacked: tuple[str, ...]) -> Codes:
    return strata.at_level({one.name: str(one.place(data)[0]) for one in strata.by if one.name in lacked})


def _surveyed(
    settings: RiskStudy, data: dict[str, Dataset], strata: Strata, status: NDArray[np.int8]
) -> PrevalenceEstimates:
    found = prevalence_from_records(settings.prevalence, data["prevalence"], strata, status)
    return _for_all_levels(found, settings, data, strata)


def _for_all_levels(
    found: PrevalenceEstimates, settings: RiskStudy, data: dict[str, Dataset], strata: Strata
) -> PrevalenceEstimates:
    lacked = settings.lacking("prevalence")
    whole = {one.name: [[band] for band in strata.bands(one)] for one in strata.banded if one.name in lacked}
    return replace(found.take(_source_rows(strata, data["prevalence"], lacked)), covered=found.covered | whole)


def _require_a_stratum(data: dict[str, Dataset], incidence: Evidence, prevalence: PrevalenceEstimates) -> None:
    if not np.isfinite(incidence.estimate + prevalence.evidence.estimate).any():
        raise InputError(
            f"No stratum has both an incidence in {data['incidence'].name} and a prevalence in "
            f"{data['prevalence'].name}: they are withheld, zero or absent. Use wider strata.",
            "strata",
        )


def _held_covariates(settings: RiskStudy, table: CovariateTable) -> tuple[dict[int, int], dict[str, str]]:
    fixed, held = {}, {}
    if settings.method == "published":
        # The paper predicts for one person, so whatever the profile leaves open takes its usual value.
        stratifiers = [table.index(name) for name in settings.strata]
        for index, covariate in enumerate(table.covariates):
            if index not in stratifiers:
                fixed[index] = covariate.typical
                held[covariate.name] = covariate.levels[covariate.typical] if covariate.levels else "its median"
    for name, value in settings.profile.items():
        index = table.index(name, "profile")
        fixed[index] = table.covariates[index].code(value, "profile")
        held[table.covariates[index].name] = str(value)
    return fixed, held


def _strata_of_profile(strata: Strata, settings: RiskStudy) -> Codes:
    """A profile that fixes a stratifier, such as 'aged 60', belongs only to the strata that hold that value."""
    profile = {level_key(name): value for name, value in settings.profile.items()}
    kept = np.ones(len(strata), bool)
    for index, one in enumerate(strata.by):
        value = profile.get(level_key(one.name))
        if value is None:
            continue
        if one.bands is None:
            holds = [level_key(level) == level_key(value) for level in one.levels]
        else:
            holds = [band.lower <= (as_number(value) or 0) < band.upper for band in one.bands]
        kept &= np.array(holds)[strata.codes[:, index]]
        if not kept.any():
            raise InputError(f"No stratum holds the profile's {one.name}, '{value}'.", "profile")
    return np.flatnonzero(kept)


def _as_published(incidence: Evidence, prevalence: PrevalenceEstimates) -> tuple[Evidence, PrevalenceEstimates]:
    known = np.full(len(incidence.estimate), np.nan)
    zero = incidence.estimate == 0
    gap = tuple(NO_CASES if is_zero else own for is_zero, own in zip(zero, incidence.gap, strict=True))
    incidence = replace(incidence, estimate=np.where(zero, np.nan, incidence.estimate), effective_size=known, gap=gap)
    survey = prevalence.evidence
    with np.errstate(invalid="ignore"):
        unweighted = np.where(np.isnan(survey.count), survey.estimate, survey.count / survey.size)
    return incidence, replace(prevalence, evidence=replace(survey, estimate=unweighted, effective_size=known), se=known)


def _table_losses(pooling: Pooling) -> tuple[FlowStep, ...]:
    totals = pooling.table.totals
    return (
        FlowStep("Totals of other rows", int(totals.sum())),
        FlowStep("Outside every stratum", int(np.sum(~totals & (pooling.stratum < 0)))),
    )
