"""Two exposures together, beside what each does alone."""

import itertools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL, Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table, for_the_report
from obverse.engine.analyses.risk.model.questions.sums import Sum, derived, left_out, summarised, weighted_sum
from obverse.engine.analyses.risk.outputs.population.standardisation import Standard, estimated
from obverse.engine.base.arrays import Floats
from obverse.engine.base.wording import figure
from obverse.engine.results.phrases import Label
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part

FORMULAS: dict[str, Callable[..., Floats]] = {
    "additive_interaction": lambda both, first, second, neither: (both - first - second + neither) / neither,
    "ratio_interaction": lambda both, first, second, neither: both * neither / (first * second),
}


def interaction_part(prepared: Prepared, estimates: Estimates) -> Part:
    """The relative excess risk due to interaction (RERI), and the ratio of relative risks.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    estimates : Estimates
        Each stratum's risks.

    Returns
    -------
    Part
        The `interaction` table, standardised and then by stratum, and a finding. Empty with one exposure.
    """
    exposure, level = prepared.exposure, prepared.settings.level
    if len(exposure.factors) < 2:
        return Part()
    risks, width = [estimates[key] for key in exposure.keys("risk")], len(exposure.factors[1])

    def measures(each: list[Sum]) -> dict[Key, Sum]:
        return {
            exposure.key(name, one + other): derived(formula, each[one + other], each[one], each[other], each[0])
            for one, other in itertools.product(range(width, len(each), width), range(1, width))
            for name, formula in FORMULAS.items()
        }

    known, size = estimated(prepared, estimates)
    rows, omitted = np.flatnonzero(known), left_out(prepared, np.flatnonzero(~known))
    overall = [weighted_sum(prepared, risk, rows, Standard.of(prepared, size).weights(rows)) for risk in risks]
    by_stratum = [
        [Sum(risk.draws[row], risk.counts[row], risk.marks[row]) for risk in risks] for row in range(len(known))
    ]
    found = summarised(
        list(map(measures, [[replace(one, marks=one.marks + omitted) for one in overall], *by_stratum])), level
    )
    frame = prepared.strata.frame.astype(str)
    labels = pd.concat([pd.DataFrame([dict.fromkeys(frame, ALL)]), frame])
    table = estimates_table("interaction", "Interaction of the two exposures", labels, found, level)
    additive, ratio = (
        Cell("interaction", found.row(0, exposure.key(name, len(risks) - 1)), LIMITS, _in_words) for name in FORMULAS
    )
    statement = Statement.of(
        "For {both}, the relative excess risk due to interaction is {additive}, where 0 means that the two effects "
        "add, and the ratio of relative risks is {ratio}, where 1 means that they multiply.",
        both=Label(exposure.levels[-1]),
        additive=additive,
        ratio=ratio,
    )
    table = for_the_report(table, "From the standardised risks.", dict.fromkeys(map(str, frame), (ALL,)))
    return Part([table], findings=[statement] if known.any() else [])


def _in_words(*limits: float) -> str:
    return "{} ({} to {})".format(*(figure(value, 2) for value in limits))
