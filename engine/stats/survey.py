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
        Its standard error, by Taylor linearisation or from replicate weights.
    df : ndarray of int, shape (domains,)
        Degrees of freedom: the clusters that hold members, less the design strata that do. With replicates, the
        rank of the members' replicate weights, less one.
    effective_size : ndarray, shape (domains,)
        The size of a simple random sample that would be as informative, at most the number tested.
    lone_clusters : int
        Design strata with a single cluster.
    covariance : ndarray, shape (domains, domains), or None
        Of the proportions, which are correlated where domains share clusters; 0 for an empty domain. None where there
        are neither clusters nor replicates.
    kish : ndarray, shape (domains,)
        Kish's effective size, which allows for unequal weights alone. NaN for an empty domain.
    cluster_size : ndarray, shape (domains,)
        The mean, over the members, of the number of members in their cluster. With replicates, the members for each
        replicate. At least 1.
    """

    proportion: Floats
    se: Floats
    df: Codes
    effective_size: Floats
    lone_clusters: int
    covariance: Floats | None
    kish: Floats
    cluster_size: Floats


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
    _, first_row, unit = np.unique(stratum * (cluster.max() + 1) + cluster, return_index=True, return_inverse=True)
    unit_stratum = stratum[first_row]
    clusters = np.bincount(unit_stratum)
    clustered = len(first_row) < len(unit)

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
        kish = total**2 / by_domain(weight**2)

    covariance = None
    if clustered:
        factor = clusters / np.maximum(clusters - 1, 1)
        centring = np.where(size > 1, 1 / np.maximum(size - 1, 1), 0)
        covariance = _cross_products(
            cluster_sum * np.sqrt(factor[unit_stratum[pair_unit]]), pair_unit, pair_domain, domains
        )
        covariance -= _cross_products(sums * np.sqrt(centring), block_stratum, block_domain, domains)
        np.fill_diagonal(covariance, variance)
    return DomainEstimates(
        proportion,
        np.where(tested > 0, np.sqrt(variance), np.nan),
        df,
        _effective_size(proportion, variance, df, tested, kish),
        int(np.sum(clusters == 1)),
        covariance,
        kish,
        np.maximum(by_domain(np.bincount(pair).astype(float) ** 2, pair_domain) / np.maximum(tested, 1), 1),
    )


def replicate_domains(
    domain: Codes,
    domains: int,
    positive: NDArray[np.bool_],
    weight: Floats,
    replicates: Floats,
    scale: float,
    about_estimate: bool,
) -> DomainEstimates:
    """Weighted proportions with errors from replicate weights.

    The covariance is `scale` times the sum, over the replicates, of the products of their deviations. A replicate that
    gives a domain no weight adds nothing to that domain's error. The effective size is as in `estimate_domains`.

    Parameters
    ----------
    domain : ndarray of int, shape (respondents,)
        Each respondent's domain. A negative one is none.
    domains : int
        The number of domains.
    positive : ndarray of bool, shape (respondents,)
        Who is exposed.
    weight : ndarray, shape (respondents,)
        The full sample's weights.
    replicates : ndarray, shape (respondents, replicates)
        Whole weights, not factors of `weight`.
    scale : float
        The multiplier that the way of making the replicates calls for.
    about_estimate : bool
        Whether deviations are from the full sample's estimate, rather than from the replicates' mean.

    Returns
    -------
    DomainEstimates
        One value for each domain.

    References
    ----------
    Rust and Rao 1996, Stat Methods Med Res 5:283-310.
    """
    number = replicates.shape[1]
    tested = np.bincount(domain[domain >= 0], minlength=domains).astype(float)
    proportion, kish = np.full(domains, np.nan), np.full(domains, np.nan)
    deviations, df = np.zeros((domains, number)), np.zeros(domains, np.int64)
    order = np.argsort(domain, kind="stable")
    starts = np.searchsorted(domain[order], np.arange(domains + 1))
    for one in np.flatnonzero(tested):
        rows = order[starts[one] : starts[one + 1]]
        full, own, exposed = weight[rows], replicates[rows], positive[rows]
        proportion[one], kish[one] = full[exposed].sum() / full.sum(), full.sum() ** 2 / np.sum(full**2)
        totals = own.sum(axis=0)
        if (held := totals > 0).any():
            repeated = own[exposed].sum(axis=0)[held] / totals[held]
            deviations[one, held] = repeated - (proportion[one] if about_estimate else repeated.mean())
            df[one] = _rank(own) - 1
    covariance = scale * deviations @ deviations.T
    variance = np.diag(covariance)
    return DomainEstimates(
        proportion,
        np.where(tested > 0, np.sqrt(variance), np.nan),
        df,
        _effective_size(proportion, variance, df, tested, kish),
        0,
        covariance,
        kish,
        np.maximum(tested / number, 1),
    )


def _rank(weights: Floats) -> int:
    """Files round their weights, so directions that are ten thousand times weaker than the first do not count."""
    squares = np.linalg.eigvalsh(weights.T @ weights if len(weights) > weights.shape[1] else weights @ weights.T)
    return int(np.sum(squares > 1e-8 * squares[-1]))


def _cross_products(values: Floats, row: Codes, column: Codes, columns: int) -> Floats:
    """AᵀA for a matrix given by its cells, of which few are filled where clusters are many."""
    from scipy.sparse import csr_array

    matrix = csr_array((values, (row, column)), shape=(row.max(initial=0) + 1, columns))
    return np.asarray((matrix.T @ matrix).toarray(), float)


def _effective_size(proportion: Floats, variance: Floats, df: Codes, tested: Floats, kish: Floats) -> Floats:
    from scipy.special import stdtrit

    with np.errstate(divide="ignore", invalid="ignore"):
        binomial = proportion * (1 - proportion)
        by_design = binomial / variance * (stdtrit(tested - 1, 0.975) / stdtrit(df, 0.975)) ** 2
        # A variance that is zero but for rounding says nothing about the design.
        usable = (df > 0) & (binomial > 0) & (variance > 1e-12 * binomial / tested)
    return np.minimum(tested, np.where(usable, by_design, kish))
