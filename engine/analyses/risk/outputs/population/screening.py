"""The yield of a test for the exposure, given once at the age from which risks accumulate."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table, for_the_report
from obverse.engine.analyses.risk.model.inversion import PREVALENCE
from obverse.engine.analyses.risk.model.misclassification import draw_test_rates
from obverse.engine.analyses.risk.model.questions.sums import Sum, summarised
from obverse.engine.base.arrays import Codes
from obverse.engine.base.errors import InputError
from obverse.engine.results.summaries import Part, together


def detected_levels(prepared: Prepared) -> set[int]:
    exposure, test = prepared.exposure, prepared.settings.screening
    levels = {exposure.find(level, "screening.detects") for level in (test.detects if test else ())}
    if len(levels) == len(exposure.levels):
        raise InputError("A test cannot be for every level of the exposure.", "screening.detects")
    return levels or set(range(1, len(exposure.levels)))


def screening_part(
    prepared: Prepared, estimates: Estimates, cumulative: Estimates, labels: pd.DataFrame, first: Codes
) -> Part:
    """Who tests positive, and how many of them will get the disease if their exposure never changes.

    Parameters
    ----------
    prepared : Prepared
        Gives the test.
    estimates : Estimates
        Of the strata.
    cumulative : Estimates
        The risks, with each group's draws over the whole span of ages.
    labels : DataFrame
        Of the groups, indexed by their rows in `cumulative`.
    first : ndarray of int, shape (groups,)
        The stratum in which each is tested, or -1.

    Returns
    -------
    Part
        The `screening` table.
    """
    test, inversion, detected = prepared.settings.screening, estimates.inversion, detected_levels(prepared)
    assert test is not None and inversion is not None
    random = np.random.default_rng([prepared.settings.seed, 17])
    false_positive_rate, sensitivity = draw_test_rates(test, inversion.incidence.shape[1], random)
    risks = {level: cumulative[key] for key, (_, level) in prepared.exposure.keys("risk").items()}
    rows: list[dict[Key, Sum]] = []
    for group, (row, stratum) in enumerate(zip(labels.index, first, strict=True)):
        people = np.array([inversion(PREVALENCE, level)[stratum] for level in risks]) * (np.nan if stratum < 0 else 1)
        positive = np.array([sensitivity if level in detected else false_positive_rate for level in risks])
        cases = people * [risk.draws[group] for risk in risks.values()]
        found, testing_positive = (cases * positive).sum(axis=0), (people * positive).sum(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            quantities = {
                "testing_positive": testing_positive,
                "risk_if_positive": found / testing_positive,
                "risk_if_negative": (cases.sum(axis=0) - found) / (1 - testing_positive),
                "future_cases_positive": found / cases.sum(axis=0),
                "number_to_screen": 1 / found,
            }
        counts = together(risk.counts[row] for risk in risks.values())
        marks = list(dict.fromkeys(mark for risk in risks.values() for mark in risk.marks[row]))
        rows.append({name: Sum(draws, counts, marks) for name, draws in quantities.items()})
    level = prepared.settings.level
    table = estimates_table("screening", "Screening yield", labels, summarised(rows, level), level)
    return Part([for_the_report(table, "Shares and risks are proportions.")])
