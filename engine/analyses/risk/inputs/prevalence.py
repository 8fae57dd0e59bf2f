"""Each stratum's prevalence, from survey records or from a table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.replicates import replicate_weights
from obverse.engine.analyses.risk.source_settings import Design, Prevalence
from obverse.engine.analyses.risk.stratification.grouped import amounts, error_from_limits, require_at_most
from obverse.engine.analyses.risk.stratification.strata import Pooling, Strata, place
from obverse.engine.analyses.risk.stratification.stratifier import common_bands, overlap, read_bands
from obverse.engine.analyses.risk.stratification.totals import confirm_totals, refuse_excess
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import counted, figure
from obverse.engine.stats.survey import DomainEstimates, estimate_domains, replicate_domains
from obverse.engine.tables.ages import Band
from obverse.engine.tables.checking.units import checked_per
from obverse.engine.tables.dataset import Dataset

ABSENT = "no prevalence for this group"
LOSSES = ("Exposure unknown", "No survey weight", "Outside every stratum")


@dataclass(frozen=True)
class PrevalenceEstimates:
    evidence: Evidence
    se: Floats
    covered: dict[str, list[list[Band]]]
    """For each banded stratifier and each stratum, the ages that the survey has."""
    fate: Codes | None = None
    """For each survey record, its stratum. The codes of LOSSES come after those."""
    notes: tuple[str, ...] = ()
    design: DomainEstimates | None = None
    """The design-based estimates with their covariance, wherever a survey design is used."""

    def take(self, rows: Codes) -> "PrevalenceEstimates":
        """With each stratum's estimate taken from one of these."""
        return replace(self, evidence=self.evidence.take(rows), se=self.se[rows])


def prevalence_from_records(
    source: Prevalence, data: Dataset, strata: Strata, status: NDArray[np.int8]
) -> PrevalenceEstimates:
    """Each stratum's prevalence as a survey domain: by the design if there is one, and otherwise unweighted.

    Parameters
    ----------
    source : Prevalence
        The survey's design.
    data : Dataset
        One row for each respondent.
    strata : Strata
        The strata.
    status : ndarray, shape (respondents,)
        EXPOSED, UNEXPOSED or UNKNOWN.

    Returns
    -------
    PrevalenceEstimates
        Proportions with their effective sample sizes, and the records that were left out.

    References
    ----------
    Korn and Graubard 1998, Surv Methodol 24:193-201.
    """
    design = source.design or Design()
    weight = amounts(data, design.weight, "design.weight") if design.weight else np.ones(len(data))
    known = status != UNKNOWN
    usable = known & (weight > 0)
    domain = np.where(usable, strata.locate(place(strata.by, data)), -1)
    tested = np.bincount(domain[domain >= 0], minlength=len(strata)).astype(float)
    positive = np.bincount(domain[(domain >= 0) & (status == EXPOSED)], minlength=len(strata)).astype(float)
    gap = tuple("" if number else ABSENT for number in tested)

    notes: tuple[str, ...] = ()
    found = None
    if design.replicates:
        inside = domain >= 0
        found = replicate_domains(
            domain[inside],
            len(strata),
            status[inside] == EXPOSED,
            weight[inside],
            replicate_weights(data, design, weight, inside),
            design.variance_scale,
            design.mse,
        )
        evidence, se = Evidence(found.proportion, found.effective_size, positive, tested, gap), found.se
    elif design:
        # People who were filtered out stay in the design, or their clusters would be missing from every error.
        everyone, kept = data.unfiltered or (data, np.arange(len(data)))

        def spread(values: NDArray[Any], others: object) -> NDArray[Any]:
            whole = np.full(len(everyone), others, values.dtype)
            whole[kept] = values
            return whole

        needed, rank = spread(usable, False), np.arange(len(everyone))
        stratum = _design_codes(everyone, design.stratum, "design.stratum", needed, np.zeros_like(rank))
        cluster = _design_codes(everyone, design.cluster, "design.cluster", needed, rank)
        weight = everyone.numbers(design.weight, "design.weight") if design.weight else np.ones(len(everyone))
        rows = (stratum >= 0) & (cluster >= 0) & ~np.isnan(weight)
        found = estimate_domains(
            spread(domain, -1)[rows],
            len(strata),
            spread(status == EXPOSED, False)[rows],
            weight[rows],
            stratum[rows],
            cluster[rows],
        )
        evidence, se = Evidence(found.proportion, found.effective_size, positive, tested, gap), found.se
        if found.lone_clusters:
            lone = counted(found.lone_clusters, "design stratum has", "design strata have")
            notes = (f"{lone} a single cluster, which is compared with the overall mean; this widens the errors.",)
    else:
        size = np.where(tested > 0, tested, np.nan)
        evidence = Evidence(positive / size, size, positive, tested, gap)
        se = evidence.se

    covered = {}
    for one in strata.banded:
        by_label = read_bands(data, one.name)
        ages = [
            band for code in np.unique(data.labels(one.name).codes[usable]) if code >= 0 and (band := by_label[code])
        ]
        span = [Band(min(band.lower for band in ages), max(band.upper for band in ages))] if ages else []
        if sum(band.upper - band.lower > 1 for band in ages) > len(ages) / 2:  # among single years, a gap is chance
            span = list(common_bands(ages, ()))
        covered[one.name] = [[part for part in span if overlap(part, band)] for band in strata.bands(one)]
    fate = np.select([~known, ~usable, domain < 0], list(len(strata) + np.arange(3)), domain)
    return PrevalenceEstimates(evidence, se, covered, fate, notes, found)


def _design_codes(
    data: Dataset, column: str | None, role: str, usable: NDArray[np.bool_], otherwise: NDArray[np.int64]
) -> NDArray[np.int64]:
    if column is None:
        return otherwise
    codes = data.labels(column, role).codes.astype(np.int64)
    if np.any(usable & (codes < 0)):
        raise data.error(column, usable & (codes < 0), "it is empty, but every respondent needs a value here.", role)
    return codes


def prevalence_from_table(source: Prevalence, pooling: Pooling, strata: Strata) -> PrevalenceEstimates:
    """Each stratum's prevalence, from pooled counts or from a stated proportion.

    A proportion with a standard error or 95% limits gets the size that would give that error, p(1 − p) / se², but no
    more than the number tested.

    Parameters
    ----------
    source : Prevalence
        The roles of the table's columns.
    pooling : Pooling
        How its rows add up to strata.
    strata : Strata
        The strata.

    Returns
    -------
    PrevalenceEstimates
        Proportions with their effective sample sizes.
    """
    data = pooling.table.data
    positive = tested = np.full(len(data), np.nan)
    if source.positive and source.tested:
        positive, tested = amounts(data, source.positive, "positive"), amounts(data, source.tested, "tested")
        problem = f"more people are positive than '{source.tested}', which makes a prevalence above 1."
        require_at_most(data, source.positive, "positive", positive, tested, problem)
        refuse_excess(pooling.table, pooling.stratum, positive, source.positive)
        confirm_totals(pooling.table, pooling.stratum, source, positive, tested)
    pooled_positive, pooled_tested = pooling.add(positive), pooling.add(tested)
    stated_se = None
    if source.proportion:
        pooling.require_single_rows(strata, source.proportion, "proportion", "only the positive and tested counts")
        estimate, size, stated_se = map(pooling.add, _proportions(source, source.proportion, data, tested))
        _require_like_counts(source, data, estimate * pooled_tested, pooled_positive)
    else:
        size = np.where(pooled_tested > 0, pooled_tested, np.nan)
        estimate = pooled_positive / size
    gap = tuple(ABSENT if np.isnan(value) else "" for value in estimate)
    from_counts = source.positive and not source.proportion
    censored = pooling.censored(source.positive or "", positive, size, source.withheld_below) if from_counts else None
    evidence = Evidence(estimate, size, pooled_positive, pooled_tested, gap, censored=censored)
    se = evidence.se if stated_se is None else np.where(np.isnan(stated_se), evidence.se, stated_se)
    return PrevalenceEstimates(evidence, se, pooling.covered)


def _require_like_counts(source: Prevalence, data: Dataset, implied: Floats, positive: Floats) -> None:
    """Survey weights move a proportion away from its counts, but not tenfold."""
    both = np.isfinite(implied + positive)
    if positive[both].sum() >= 5 and not 0.1 < (ratio := implied[both].sum() / positive[both].sum()) < 10:
        raise InputError(
            f"In {data.name}, '{source.proportion}' at per = {source.per:g} is {figure(ratio, 2)} times what "
            f"'{source.positive}' and '{source.tested}' give. Set per to 100 for percentages, and to 1 for "
            "proportions.",
            "prevalence.per",
        )


def _proportions(source: Prevalence, column: str, data: Dataset, tested: Floats) -> tuple[Floats, Floats, Floats]:
    """Each row's proportion, effective size and standard error."""

    def per(name: str) -> float:
        # A cell with a percent sign has been read as a proportion already; a bare error beside it is in points.
        if data.is_percent(name):
            return 1
        return 100 if data.is_percent(column) else source.per

    proportion = amounts(data, column, "proportion") / checked_per(data, column, source.per)
    advice = " If the column holds percentages, set per = 100." if per(column) == 1 else ""
    require_at_most(data, column, "proportion", proportion, 1, f"the prevalence is above 1.{advice}")
    se = upper = np.full(len(data), np.nan)
    if source.se:
        se = amounts(data, source.se, "se") / per(source.se)
    elif source.lower and source.upper:
        se, upper = error_from_limits(data, proportion, source.lower, source.upper, per(source.upper))
    with np.errstate(divide="ignore", invalid="ignore"):
        size = proportion * (1 - proportion) / se**2
        # At 0 or 1 only the width of the exact interval, 1 - 0.025^(1/n), tells the size.
        width = np.where(np.isnan(upper), np.nan, se * 2 * 1.959964)
        size = np.where(proportion % 1 == 0, np.log(0.025) / np.log1p(-width), size)
    size = np.where(np.isfinite(size) & (size > 0), size, np.nan)
    return proportion, np.fmin(size, np.where(tested > 0, tested, np.nan)), se
