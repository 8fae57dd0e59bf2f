"""Exposure misclassification: from the apparent share, who test positive, to the share who are exposed."""

from dataclasses import replace

import numpy as np

from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import PREVALENCE, SHARE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.options import Accuracy
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.base.arrays import Floats

_EDGE = 1e-9
_CONTRADICTED = 1e-6
"""Where the data leave the test's whole range less chance than this, they contradict its stated accuracy."""


def correct_misclassification(sources: SourceDraws, settings: RiskStudy) -> SourceDraws:
    """Correct the exposed share of cases and the prevalence for their tests' sensitivity and specificity.

    An accuracy that was measured on a stated number of people is drawn from its Jeffreys Beta posterior. A row is
    marked where test errors could explain all its positives or all its negatives, and its `ends` record which.

    Parameters
    ----------
    sources : SourceDraws
        With the apparent shares, of shape (rows, draws).
    settings : RiskStudy
        Gives `case_test`, `survey_test`, the seed and the interval's level.

    Returns
    -------
    SourceDraws
        With the true shares. A source whose test is perfect is unchanged.
    """
    tests = ((SHARE, settings.case_test, "cases"), (PREVALENCE, settings.survey_test, "respondents"))
    for stream, (source, test, people) in enumerate(tests):
        if test.perfect:
            continue
        apparent = sources.values[source]
        random = np.random.default_rng([settings.seed, 11, stream])
        false_positive_rate, sensitivity = draw_test_rates(test, apparent.shape[1], random)
        exposed = correct_apparent_share(apparent, false_positive_rate, sensitivity)
        ends, marks = list(sources.ends), list(sources.marks)
        for end, beyond in enumerate((apparent <= false_positive_rate, apparent >= sensitivity)):
            for row in np.flatnonzero(beyond.mean(axis=1) > (1 - settings.level) / 2):
                found = f"{('positive', 'negative')[end]} {people}"
                text = (
                    f"there are fewer {found} than a test with these errors could give"
                    if np.isnan(exposed[row, 0])
                    else f"the test's errors could explain all the {found}"
                )
                ends[row] |= {(source, end)}
                marks[row] = [*marks[row], Mark(source, text)]
        sources = replace(sources.with_values(source, exposed), ends=ends, marks=marks)
    return sources


def draw_test_rates(test: Accuracy, number: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Draws of the false positive rate and the sensitivity, of a test better than chance. All rows share them."""
    sensitivity, specificity = (
        np.full(2 * number, share)
        if people is None
        else random.beta(share * people + 0.5, (1 - share) * people + 0.5, 2 * number)
        for share, people in ((test.sensitivity, test.known_exposed), (test.specificity, test.known_unexposed))
    )
    informative = np.resize(np.flatnonzero(sensitivity + specificity > 1), number)
    return 1 - specificity[informative], sensitivity[informative]


def correct_apparent_share(apparent: Floats, false_positive_rate: Floats, sensitivity: Floats) -> Floats:
    """The share who are exposed, from the share who test positive.

    Rogan and Gladen's correction, (apparent − false positive rate) / (sensitivity − false positive rate), would go
    below zero where few are exposed. So a row with any draw outside the range that the test can give is first redrawn
    from a Beta distribution of the same mean and variance, truncated to that range.

    Parameters
    ----------
    apparent : ndarray, shape (rows, draws)
        The share who test positive.
    false_positive_rate : ndarray, shape (draws,)
        1 − specificity: the apparent share if nobody is exposed.
    sensitivity : ndarray, shape (draws,)
        The apparent share if everybody is.

    Returns
    -------
    ndarray, shape (rows, draws)
        Within (0, 1). NaN for a row whose data contradict the test's accuracy.

    References
    ----------
    Rogan and Gladen 1978, Am J Epidemiol 107:71-76, doi:10.1093/oxfordjournals.aje.a112510.
    """
    from scipy.special import betainc, betaincinv

    truncated = apparent.copy()
    for row in np.flatnonzero(((apparent < false_positive_rate) | (apparent > sensitivity)).any(axis=1)):
        mean, variance = apparent[row].mean(), apparent[row].var()
        if variance > _EDGE**2:
            size = max(mean * (1 - mean) / variance - 1, _EDGE)
            shape = mean * size, (1 - mean) * size
            low, high = betainc(*shape, false_positive_rate), betainc(*shape, sensitivity)
            # Each draw keeps its rank, and so its ties to the other rows.
            rank = (apparent[row].argsort().argsort() + 0.5) / apparent.shape[1]
            truncated[row] = np.where(high - low > _EDGE, betaincinv(*shape, low + rank * (high - low)), mean)
            credible = np.mean(high - low) > _CONTRADICTED
        else:
            credible = bool(((false_positive_rate <= mean) & (mean <= sensitivity)).any())
        if not credible:
            truncated[row] = np.nan
    corrected = (truncated - false_positive_rate) / (sensitivity - false_positive_rate)
    return np.asarray(np.clip(corrected, _EDGE, 1 - _EDGE))
