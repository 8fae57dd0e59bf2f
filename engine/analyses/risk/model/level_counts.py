"""The cases at each level of each covariate, entered in the ledger with the sums that tie them to the strata."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, compress

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from obverse.engine.analyses.risk.inputs.cases import tally
from obverse.engine.analyses.risk.inputs.covariates import Covariate
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts, Split, add_splits, enter_split, equate_splits
from obverse.engine.analyses.risk.stratification.stratifier import MISSING
from obverse.engine.base.arrays import Codes
from obverse.engine.results.result import Ledger
from obverse.engine.tables.levels import level_key

OVERALL = "Overall"
NUMBER_GROUPS = 5
SAMPLE = 2000


@dataclass(frozen=True)
class CaseLevel:
    covariate: str
    label: str
    code: int
    of_case: Codes
    """The code of each case's level of this covariate."""
    tested: Split
    unknown: int
    cases: int


def case_levels(prepared: Prepared, counts: RiskCounts) -> list[CaseLevel]:
    """All the cases come first."""
    everyone = np.zeros(len(prepared.cases.status), np.int64)
    levels = [CaseLevel(OVERALL, "All cases", 0, everyone, counts.all_tested, counts.all_unknown, counts.all_cases)]
    groups = [list(_levels(prepared, counts, covariate)) for covariate in prepared.covariates]
    for own in groups:
        equate_splits(counts.ledger, counts.all_tested, [one.tested for one in own])
        for total, parts in (
            (counts.all_unknown, [one.unknown for one in own]),
            (counts.all_cases, [one.cases for one in own]),
        ):
            if parts != [total]:
                counts.ledger.equate(total, parts)
        levels += own
    if prepared.settings.cases.restricted:
        _tie_nested(counts.ledger, groups)
    return levels


def _tie_nested(ledger: Ledger, groups: list[list[CaseLevel]]) -> None:
    """Where some levels of one covariate hold just the cases of some of another's, as 'Early' does stages I and II."""
    firsts = [pd.Series(own[0].of_case).drop_duplicates().index.to_numpy() for own in groups]
    # Levels that are all linked in a sample are so in the whole, which spares most pairs a pass over every case.
    sample = np.unique(np.concatenate([*firsts, np.linspace(0, len(groups[0][0].of_case) - 1, SAMPLE, dtype=np.int64)]))
    for one, other in combinations(groups, 2):
        if _blocks(one, other, sample):
            for block in _blocks(one, other, slice(None)):
                ours, theirs = ([(*own.tested.entries, own.unknown, own.cases) for own in side] for side in block)
                for whole, parts in zip(zip(*ours, strict=True), zip(*theirs, strict=True), strict=True):
                    ledger.equate(ledger.total(whole), parts)


def _blocks(
    one: list[CaseLevel], other: list[CaseLevel], cases: Codes | slice
) -> list[tuple[list[CaseLevel], list[CaseLevel]]]:
    """The sets of levels that share cases with one another alone, if there are several."""
    cells = one[0].of_case[cases] * len(other) + other[0].of_case[cases]
    shared = np.bincount(cells, minlength=len(one) * len(other)).reshape(len(one), -1) > 0
    if shared[:, shared.any(axis=0)].all(axis=1).any():
        return []
    block = connected_components(
        sparse.block_array([[None, sparse.csr_array(shared)], [sparse.csr_array(shared.T), None]])
    )[1]
    found = [
        (list(compress(one, block[: len(one)] == own)), list(compress(other, block[len(one) :] == own)))
        for own in np.unique(block[: len(one)][shared.any(axis=1)])
    ]
    return found if len(found) > 1 else []


def _levels(prepared: Prepared, counts: RiskCounts, covariate: Covariate) -> Iterator[CaseLevel]:
    cases, ledger = prepared.cases, counts.ledger
    stratifier = next((name for name in cases.groups if level_key(name) == level_key(covariate.name)), None)
    if stratifier is not None:
        # These are sums of the strata's own counts, and the ledger has to know it.
        of_group = cases.groups[stratifier].cat.remove_unused_categories().cat
        codes = np.asarray(of_group.codes, np.int64)
        level = codes[cases.group]
        for code, label in enumerate(of_group.categories):
            groups = np.flatnonzero(codes == code)
            tested = add_splits(ledger, [counts.tested[group] for group in groups])
            unknown, total = (ledger.total([own[group] for group in groups]) for own in (counts.unknown, counts.cases))
            if len(groups) > 1:
                ledger.equate(total, (tested.both, unknown))
            yield CaseLevel(covariate.name, label, code, level, tested, unknown, total)
        return
    level = cases.table.patterns[cases.table.pattern, cases.table.index(covariate.name)]
    if covariate.levels:
        labels = list(covariate.levels)
    elif covariate.bands:
        labels, level = [*covariate.bands, MISSING], np.where(level < 0, len(covariate.bands), level)
    else:
        labels, level = _ranges(covariate, level, cases.table.numbers[covariate.name])
    restricted = prepared.settings.cases.restricted
    for code, row in enumerate(tally(level, len(labels), cases.status)):
        tested, unknown = (
            enter_split(ledger, row[EXPOSED], row[UNEXPOSED], restricted),
            ledger.enter(row[UNKNOWN], restricted),
        )
        yield CaseLevel(
            covariate.name, labels[code], code, level, tested, unknown, ledger.total((tested.both, unknown))
        )


def _ranges(covariate: Covariate, bins: Codes, values: NDArray[np.float64]) -> tuple[list[str], Codes]:
    """A number in fifths, named by cut points: these lie between cases, so none is one person's value."""
    quantiles = np.quantile(bins[bins >= 0], np.arange(1, NUMBER_GROUPS) / NUMBER_GROUPS, method="lower")
    last_bins = np.unique(quantiles[quantiles < len(covariate.cut_points)])
    cuts = [_in_few_digits(covariate.cut_points[index], values) for index in last_bins]
    between = [f"{low} to {high}" for low, high in zip(cuts, cuts[1:], strict=False)]  # noqa: RUF007
    labels = [f"below {cuts[0]}", *between, f"above {cuts[-1]}"] if cuts else ["any value"]
    return [*labels, MISSING], np.where(bins < 0, len(labels), np.searchsorted(last_bins, bins))


def _in_few_digits(cut: float, values: NDArray[np.float64]) -> str:
    """Rounded only so far that it still lies between the same two cases."""
    below, above = values[values < cut].max(initial=-np.inf), values[values > cut].min(initial=np.inf)
    rounded = (float(f"{cut:.{digits}g}") for digits in range(4, 16))
    return f"{next((one for one in rounded if below < one < above), cut):.15g}"
