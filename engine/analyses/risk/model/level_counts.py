"""The cases at each level of each covariate."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from obverse.engine.analyses.risk.inputs.covariates import Covariate
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import CaseCounts, RiskCounts
from obverse.engine.analyses.risk.model.marks import FEW_CASES
from obverse.engine.analyses.risk.stratification.stratifier import MISSING
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.tables.levels import level_key

OVERALL = "Overall"
NUMBER_GROUPS = 5


@dataclass(frozen=True)
class CaseLevel:
    covariate: str
    label: str
    code: int
    of_case: Codes
    """The code of each case's level of this covariate."""
    counts: CaseCounts


def case_levels(prepared: Prepared, counts: RiskCounts) -> list[CaseLevel]:
    """All the cases come first."""
    levels = [CaseLevel(OVERALL, "All cases", 0, np.zeros(len(prepared.cases.status), np.int64), counts.everyone)]
    own = [one for one in prepared.covariates if one.name not in prepared.settings.lacking("cases")]
    return levels + [level for covariate in own for level in _levels(prepared, counts, covariate)]


def _levels(prepared: Prepared, counts: RiskCounts, covariate: Covariate) -> Iterator[CaseLevel]:
    cases = prepared.cases
    stratifier = next((name for name in cases.groups if level_key(name) == level_key(covariate.name)), None)
    if stratifier is not None:
        of_group = cases.groups[stratifier].cat.remove_unused_categories().cat
        labels, codes = list(of_group.categories), np.asarray(of_group.codes, np.int64)
        level = codes[cases.group]
        own = [
            counts.total([counts.groups[row] for row in np.flatnonzero(codes == code)]) for code in range(len(labels))
        ]
    else:
        level = cases.table.patterns[cases.table.pattern, cases.table.index(covariate.name)]
        if covariate.levels:
            labels = list(covariate.levels)
        elif covariate.bands:
            labels, level = [*covariate.bands, MISSING], np.where(level < 0, len(covariate.bands), level)
        else:
            labels, level = _ranges(cases.table.numbers[covariate.name])
        own = counts.tally(level, int(level.max()) + 1)
        counts.total(own)  # so that an empty count, which has no rows to tie it, is tied to the others too
    for code, (label, entries) in enumerate(zip(labels, own, strict=False)):
        yield CaseLevel(covariate.name, label, code, level, entries)


def _ranges(values: Floats) -> tuple[list[str], Codes]:
    """A number in about fifths. The cut points are round, and what they come from is far from either end."""
    known = np.sort(values[~np.isnan(values)])
    inner = known[FEW_CASES - 1 : len(known) - FEW_CASES + 1]
    cuts = np.zeros(0)
    if len(inner) and inner[0] < inner[-1]:
        fifths = np.quantile(known, np.arange(1, NUMBER_GROUPS) / NUMBER_GROUPS, method="higher").clip(
            inner[0], inner[-1]
        )
        step = 10.0 ** np.floor(np.log10((np.ptp(fifths) or np.ptp(inner)) / 2))
        step = max(step, 1) if not (inner % 1).any() else step
        cuts = np.unique((np.round(fifths / step) * step).round(12))
        cuts = np.unique(np.where(cuts <= inner[0], (np.floor(inner[0] / step) + 1) * step, cuts).round(12))
        cuts = cuts[cuts <= inner[-1]]
    names = [f"{cut:.12g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(names)]
    labels = [f"below {names[0]}", *between, f"{names[-1]} or more"] if names else ["any value"]
    return [*labels, MISSING], np.where(np.isnan(values), len(labels), np.searchsorted(cuts, values, "right"))
