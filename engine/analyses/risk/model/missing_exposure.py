"""Exposure missing not at random: untested cases may differ from tested ones with the same covariates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.covariates import distinct_rows
from obverse.engine.analyses.risk.inputs.exposure import UNKNOWN
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.fit import Trees
from obverse.engine.analyses.risk.model.inversion import SHARE
from obverse.engine.base.arrays import Floats
from obverse.engine.stats.bart.problem import Targets


def shift_odds(share: Floats, factor: Floats | float) -> Floats:
    return share * factor / (1 + share * (factor - 1))


@dataclass(frozen=True)
class MissingExposure:
    fraction: Floats
    """Of each stratum's cases."""
    share: Floats
    """The fit's exposed share among them, by stratum and draw."""

    def shifted(self, sources: SourceDraws, factor: Floats | float, rows: NDArray[np.intp] | slice) -> SourceDraws:
        """`sources` holds these rows of the strata."""
        change = self.fraction[rows, None] * (shift_odds(self.share[rows], factor) - self.share[rows])
        return sources.with_values(SHARE, np.clip(sources.values[SHARE] + change, 0, 1))


def impute_missing_exposure(prepared: Prepared, trees: Trees | None) -> MissingExposure | None:
    cases, strata = prepared.cases, len(prepared.strata)
    chosen = (cases.status == UNKNOWN) & (cases.group < strata)
    if trees is None or not chosen.any():
        return None
    pairs, pair = distinct_rows([cases.group[chosen], cases.table.pattern[chosen]])
    patterns = cases.table.patterns.copy()
    patterns[:, list(prepared.fixed)] = list(prepared.fixed.values())
    rows, row = distinct_rows(list(patterns[pairs[:, 1]].T))
    unknown = cases.by_group[:strata, UNKNOWN]
    weight = np.bincount(pair) / unknown[pairs[:, 0]]
    share = trees.shares(Targets(cases.table.bins(rows), row, pairs[:, 0].copy(), weight, strata), keep=True)
    return MissingExposure(unknown / np.maximum(cases.by_group[:strata].sum(axis=1), 1), share)
