"""Prevalence in the domains of a complex survey, on bare arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Codes, Floats


@dataclass(frozen=True)
class DomainEstimates:
    """Design-based estimates for each domain.

    Attributes
    ----------
    proportion : ndarray, shape (domains,)
        The weighted share who are positive. NaN for an empty domain.
    se : ndarray, shape (domains,)
        Its Taylor-linearised standard error.
    df : ndarray of int, shape (domains,)
        Degrees of freedom: the clusters that hold members, less the design strata that do.
    effective_size : ndarray, shape (domains,)
        The size of a simple random sample that would be as informative, at most the number tested.
    lone_clusters : int
        Design strata with a single cluster.
    """

    proportion: Floats
    se: Floats
    df: Codes
    effective_size: Floats
    lone_clusters: int


def estimate_domains(
    domain: Codes, domains: int, positive: NDArray[np.bool_], weight: Floats, stratum: Codes, cluster: Codes
) -> DomainEstimates:
    """Weighted proportions with Taylor-linearised errors, for clusters sampled with replacement within strata.

    The effective sample size is Korn and Graubard's, p(1 − p) / se² · (t(n − 1) / t(df))², or Kish's where the error or
    the degrees of freedom are 0. Either is capped at n, the number tested.

    Parameters
    ----------
    domain : ndarray of int, shape (respondents,)
        Each respondent's domain. A negative one is none, but that respondent's cluster still counts in the design.
    domains : int
        The number of domains.
    positive : ndarray of bool, shape (respondents,)
        Who is exposed.
    weight : ndarray, shape (respondents,)
        Sampling weights, on any scale.
    stratum : ndarray of int, shape (respondents,)
        Codes of the design strata, from 0.
    cluster : ndarray of int, shape (respondents,)
        Codes of the primary sampling units, from 0. They need only be distinct within a stratum.

    Returns
    -------
    DomainEstimates
        One value for each domain.

    References
    ----------
    Korn and Graubard 1998, Surv Methodol 24:193-201.
    """
    from scipy.special import stdtrit

    _, first_row, unit = np.unique(stratum * (cluster.max() + 1) + cluster, return_index=True, return_inverse=True)
    unit_stratum = stratum[first_row]
    clusters = np.bincount(unit_stratum)

    member = domain >= 0
    domain, positive, weight, unit = domain[member], positive[member], weight[member], unit[member]

    def by_domain(values: Floats | None, index: Codes = domain) -> Floats:
        return np.bincount(index, values, domains).astype(float)

    tested, total = by_domain(None), by_domain(weight)
    with np.errstate(divide="ignore", invalid="ignore"):
        proportion = by_domain(weight * positive) / total
        influence = weight * (positive - proportion[domain]) / total[domain]

        # Only the clusters and strata that hold members are visited; the others add zeros.
        pairs, pair = np.unique(domain * len(first_row) + unit, return_inverse=True)
        pair_domain, pair_unit = np.divmod(pairs, len(first_row))
        cluster_sum = np.bincount(pair, influence)
        blocks, block = np.unique(pair_domain * len(clusters) + unit_stratum[pair_unit], return_inverse=True)
        block_domain, block_stratum = np.divmod(blocks, len(clusters))
        squares, sums, size = (
            np.bincount(block, cluster_sum**2),
            np.bincount(block, cluster_sum),
            clusters[block_stratum],
        )
        # A stratum's only cluster is compared with the overall mean, which errs towards wider intervals.
        spread = np.where(size > 1, size / (size - 1) * (squares - sums**2 / size), squares)
        variance = np.maximum(by_domain(spread, block_domain), 0)
        df = (by_domain(None, pair_domain) - by_domain(None, block_domain)).astype(np.int64)

        binomial = proportion * (1 - proportion)
        by_design = binomial / variance * (stdtrit(tested - 1, 0.975) / stdtrit(df, 0.975)) ** 2
        kish = total**2 / by_domain(weight**2)
        # A variance that is zero but for rounding says nothing about the design.
        usable = (df > 0) & (binomial > 0) & (variance > 1e-12 * binomial / tested)
        effective_size = np.minimum(tested, np.where(usable, by_design, kish))
    se = np.where(tested > 0, np.sqrt(variance), np.nan)
    return DomainEstimates(proportion, se, df, effective_size, int(np.sum(clusters == 1)))
