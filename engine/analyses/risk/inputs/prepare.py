"""From a study's files to everything that the fit and the inversion need, with every input checked."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from obverse.engine.analyses.risk.inputs.cases import CaseFile, StratumTargets, group_cases, stratum_targets
from obverse.engine.analyses.risk.inputs.covariates import Covariate, CovariateTable, as_number, read_covariates
from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import exposure_status
from obverse.engine.analyses.risk.inputs.incidence import NO_CASES, read_incidence
from obverse.engine.analyses.risk.inputs.prevalence import (
    PrevalenceEstimates,
    prevalence_from_records,
    prevalence_from_table,
)
from obverse.engine.analyses.risk.inputs.sources import SECTIONS, read_tables
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.grouped import GroupedTable, read_groups
from obverse.engine.analyses.risk.stratification.strata import Pooling, Strata, find_strata, pool_rows
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier, is_banded
from obverse.engine.base.arrays import Codes
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.study.study import Study
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.dataset import Dataset, FlowStep
from obverse.engine.tables.levels import level_key


@dataclass(frozen=True)
class Prepared:
    settings: RiskStudy
    data: dict[str, Dataset]
    """By section of the study."""
    strata: Strata
    cases: CaseFile
    shares: StratumTargets
    held: dict[str, str]
    """The covariates that are held at one value, and that value in words."""
    fixed: dict[int, int]
    """The same, by position and code."""
    incidence: Evidence
    prevalence: PrevalenceEstimates
    table_losses: dict[str, tuple[FlowStep, ...]]
    """For each source that is a table of groups, the rows that are in no stratum."""
    table_rows: dict[str, Codes]
    """And the stratum of each of its rows, or -1."""
    without_profile: "Prepared | None"
    rows: Codes
    """Its strata's places among those of `everyone`."""

    @property
    def everyone(self) -> "Prepared":
        """What is fitted, checked and totalled: all the strata, and no covariate held by a profile."""
        return self.without_profile or self

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        return self.cases.table.covariates

    @property
    def age(self) -> Stratifier | None:
        return next((one for one in self.strata.banded if is_age(one.name)), None)


def read_sources(study: Study, task: Task) -> Prepared:
    settings = cast(RiskStudy, study.settings)
    return match(settings, read_tables(settings, study.folder, task), task)


def match(settings: RiskStudy, data: dict[str, Dataset], task: Task) -> Prepared:
    records, main = settings.prevalence.exposure is not None, [data[key] for key in SECTIONS]
    task.report("Matching the strata")
    names = settings.strata
    status = exposure_status(data["cases"], settings.cases)
    banded = [name for name in names if is_banded(name, [dataset.labels(name) for dataset in main])]

    incidence_table = read_groups(data["incidence"], names, banded, settings.incidence.pool)
    prevalence_table = None if records else read_groups(data["prevalence"], names, banded, settings.prevalence.pool)
    strata = find_strata(names, incidence_table, prevalence_table or data["prevalence"], data["cases"])
    task.check()
    edges = {one.name: [end for band in one.bands or () for end in (band.lower, band.upper)] for one in strata.banded}
    table = read_covariates(data["cases"], settings.cases.covariates, names, banded, edges if settings.pooled else {})
    fixed, held = _held_covariates(settings, table)
    rows = _strata_of_profile(strata, settings)

    def placed(own: Strata, population: Prepared | None, profiled: bool) -> Prepared:
        incidence, prevalence, poolings = _evidence(settings, data, own, incidence_table, prevalence_table)
        task.check()
        cases = group_cases(data["cases"], status, table, own)
        if population is not None:
            cases = replace(cases, effect=population.cases.effect[rows], pattern_effect=population.cases.pattern_effect)
        holding = (held, fixed) if profiled else ({}, {})
        shares = stratum_targets(cases, own, holding[1], midpoints=settings.method == "published")
        own_rows = np.arange(len(own)) if population is None else rows
        losses = {key: _table_losses(pooling) for key, pooling in poolings.items()}
        placing = {key: pooling.stratum for key, pooling in poolings.items()}
        return Prepared(
            settings, data, own, cases, shares, *holding, incidence, prevalence, losses, placing, population, own_rows
        )

    everyone = placed(strata, None, False) if settings.profile and settings.method != "published" else None
    return placed(replace(strata, codes=strata.codes[rows]), everyone, True)


def _evidence(
    settings: RiskStudy, data: dict[str, Dataset], strata: Strata, rates: GroupedTable, survey: GroupedTable | None
) -> tuple[Evidence, PrevalenceEstimates, dict[str, Pooling]]:
    poolings = {"incidence": pool_rows(rates, strata, whole_bands=True)}
    incidence = read_incidence(settings.incidence, poolings["incidence"], strata)
    if survey is None:
        prevalence = prevalence_from_records(settings.prevalence, data["prevalence"], strata)
    else:
        poolings["prevalence"] = pool_rows(survey, strata, whole_bands=False)
        prevalence = prevalence_from_table(settings.prevalence, poolings["prevalence"], strata)
    if settings.method == "published":
        incidence, prevalence = _as_published(incidence, prevalence)
    if not np.isfinite(incidence.estimate + prevalence.evidence.estimate).any():
        raise InputError(
            f"No stratum has both an incidence in {data['incidence'].name} and a prevalence in "
            f"{data['prevalence'].name}: they are withheld, zero or absent. Use wider strata.",
            "strata",
        )
    return incidence, prevalence, poolings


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
