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
from obverse.engine.analyses.risk.stratification.grouped import read_groups
from obverse.engine.analyses.risk.stratification.strata import Pooling, Strata, find_strata, pool_rows
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier, is_banded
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
    table = read_covariates(data["cases"], settings.cases.covariates, names, banded)
    fixed, held = _held_covariates(settings, table)
    strata = _strata_of_profile(strata, settings)

    poolings = {"incidence": pool_rows(incidence_table, strata, whole_bands=True)}
    incidence = read_incidence(settings.incidence, poolings["incidence"], strata)
    if prevalence_table is None:
        prevalence = prevalence_from_records(settings.prevalence, data["prevalence"], strata)
    else:
        poolings["prevalence"] = pool_rows(prevalence_table, strata, whole_bands=False)
        prevalence = prevalence_from_table(settings.prevalence, poolings["prevalence"], strata)
    if settings.method == "published":
        incidence, prevalence = _as_published(incidence, prevalence)
    if not np.isfinite(incidence.estimate + prevalence.evidence.estimate).any():
        raise InputError(
            f"No stratum has both an incidence in {data['incidence'].name} and a prevalence in "
            f"{data['prevalence'].name}: they are withheld, zero or absent. Use wider strata.",
            "strata",
        )

    task.check()
    cases = group_cases(data["cases"], status, table, strata)
    shares = stratum_targets(cases, strata, fixed, midpoints=settings.method == "published")
    losses = {key: _table_losses(pooling) for key, pooling in poolings.items()}
    return Prepared(settings, data, strata, cases, shares, held, fixed, incidence, prevalence, losses)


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


def _strata_of_profile(strata: Strata, settings: RiskStudy) -> Strata:
    """A profile that fixes a stratifier, such as 'aged 60', belongs only to the strata that hold that value."""
    profile = {level_key(name): value for name, value in settings.profile.items()}
    for index, one in enumerate(strata.by):
        value = profile.get(level_key(one.name))
        if value is None:
            continue
        if one.bands is None:
            holds = [level_key(level) == level_key(value) for level in one.levels]
        else:
            holds = [band.lower <= (as_number(value) or 0) < band.upper for band in one.bands]
        strata = replace(strata, codes=strata.codes[np.array(holds)[strata.codes[:, index]]])
        if not len(strata):
            raise InputError(f"No stratum holds the profile's {one.name}, '{value}'.", "profile")
    return strata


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
