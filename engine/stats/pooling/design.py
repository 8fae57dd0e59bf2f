"""A complex survey's errors in the form that pooling takes: those of each domain alone, and those that they share."""

import numpy as np

from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.stats.survey import DomainEstimates

PRIOR_DF = 20
"""The design effect that all domains suggest for one counts as this many degrees of freedom beside its own."""


def split_errors(design: DomainEstimates, tested: Floats, factors: Codes) -> tuple[Floats, Floats]:
    """Split the domains' sampling errors into independent and shared parts.

    A domain's own variance is too noisy to weight it by, and the covariance matrix has no more degrees of freedom than
    the survey has clusters. So design effects are shrunk towards 1 + ρ (m − 1), for m respondents in a cluster, and
    the covariance on the logit scale is fitted as one error common to all and one for each level of each factor.

    Parameters
    ----------
    design : DomainEstimates
        The direct estimates, with their covariance.
    tested : ndarray, shape (domains,)
        Respondents.
    factors : ndarray of int, shape (domains, factors)
        Each domain's level of each.

    Returns
    -------
    size : ndarray, shape (domains,)
        The size of a simple random sample that has the independent error; NaN for an empty domain.
    shared : ndarray, shape (domains, errors)
        Each shared error's standard deviation in each domain, on the logit scale.
    """
    from scipy.optimize import nnls
    from scipy.special import ndtri, stdtrit

    seen = tested > 0
    share, kish, people = design.proportion[seen], design.kish[seen], tested[seen]
    binomial = share * (1 - share)
    df = np.minimum(design.df[seen], people * binomial)
    own = np.divide(design.se[seen] ** 2 * kish, binomial, np.zeros(len(kish)), where=df > 0)
    overall, beyond_one = (1 + df @ own) / (1 + df.sum()), design.cluster_size[seen] - 1
    typical = df @ beyond_one / max(df.sum(), 1e-9)
    usual = 1 + (overall - 1) * beyond_one / typical if overall > 1 and typical > 0 else overall
    effect = (df * own + PRIOR_DF * usual) / (df + PRIOR_DF)
    size, shared = np.full(len(tested), np.nan), [np.zeros((len(tested), 0))]
    common = 0.0
    # Two exposed and two unexposed people more keep a domain with none from seeming exact.
    mean = np.clip(share @ kish / kish.sum(), 1e-6, 1 - 1e-6)
    added = 2 / min(mean, 1 - mean)
    steadied = (share * kish + added * mean) / (kish + added)
    steadied *= 1 - steadied
    if design.covariance is not None and seen.sum() > 1:
        spread = np.sqrt(effect * steadied / kish)
        pairs = np.triu_indices(len(kish), 1)
        correlation = (design.covariance[np.ix_(seen, seen)] / np.outer(spread, spread))[pairs]
        reach = np.outer(binomial / spread, binomial / spread)[pairs]
        levels = [np.zeros(len(tested), np.int64), *factors.T]
        alike = np.column_stack([own[seen][pairs[0]] == own[seen][pairs[1]] for own in levels])
        variances = nnls(alike * reach[:, None], correlation)[0]
        common = variances.sum()
        widening = stdtrit(max(int(design.df[seen].max()), 4), 0.975) / ndtri(0.975)
        for codes, variance in zip(levels, variances, strict=True):
            if variance > 0:
                shared.append(widening * np.sqrt(variance) * (codes[:, None] == np.unique(codes)))
    alone = np.maximum(effect - common * steadied * kish, np.minimum(effect, 1))
    size[seen] = np.minimum(kish / alone, people)
    return size, np.hstack(shared)
