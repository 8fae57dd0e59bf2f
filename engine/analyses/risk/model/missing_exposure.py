"""Exposure missing not at random: untested cases may differ from tested ones with the same covariates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.covariates import distinct_rows
from obverse.engine.analyses.risk.inputs.exposure import UNKNOWN
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.fit import Trees
from obverse.engine.analyses.risk.model.inversion import SHARE
from obverse.engine.base.arrays import Floats


def shift_odds(share: Floats, factor: Floats | float) -> Floats:
    """Multiply the odds of a proportion.

    Parameters
    ----------
    share : ndarray
        Proportions.
    factor : ndarray or float
        The odds ratio, which is broadcast against `share`.

    Returns
    -------
    ndarray
        The proportions with those odds.
    """
    return share * factor / (1 + share * (factor - 1))


@dataclass(frozen=True)
class MissingExposure:
    """The cases of unknown exposure, for a pattern-mixture sensitivity analysis.

    Attributes
    ----------
    fraction : ndarray, shape (strata,)
        Their share of each stratum's cases.
    share : ndarray, shape (strata, draws)
        The fit's exposed share among them, if exposure is missing at random. 0 where there are none.
    """

    fraction: Floats
    share: Floats

    def shifted(self, sources: SourceDraws, factor: Floats | float, rows: NDArray[np.intp] | slice) -> SourceDraws:
        """The sources as they would be if the untested cases had other odds of exposure.

        Parameters
        ----------
        sources : SourceDraws
            Of shape (chosen, draws).
        factor : ndarray, shape (chosen, 1), or float
            The odds of exposure in untested cases, over what the fit predicts for them.
        rows : ndarray of int, shape (chosen,), or slice
            The strata that `sources` holds.

        Returns
        -------
        SourceDraws
            With the exposed share of cases moved by the untested cases' part in it.
        """
        change = self.fraction[rows, None] * (shift_odds(self.share[rows], factor) - self.share[rows])
        return sources.with_values(SHARE, np.clip(sources.values[SHARE] + change, 0, 1))


def impute_missing_exposure(prepared: Prepared, trees: Trees | None) -> MissingExposure | None:
    """Predict the exposed share of each stratum's untested cases from their covariates.

    Parameters
    ----------
    prepared : Prepared
        The cases, and any covariates that the profile holds fixed.
    trees : Trees or None
        The fitted trees, if the sampler keeps them.

    Returns
    -------
    MissingExposure or None
        None without trees, with named levels, or if no stratum has an untested case.
    """
    cases, strata = prepared.cases, len(prepared.strata)
    chosen = (cases.status == UNKNOWN) & (cases.group < strata)
    if trees is None or prepared.exposure.named or not chosen.any():
        return None
    pairs, pair = distinct_rows([cases.group[chosen], cases.table.pattern[chosen]])
    patterns = np.column_stack([cases.table.patterns, cases.pattern_effect])
    patterns[:, list(prepared.fixed)] = list(prepared.fixed.values())
    rows, row = distinct_rows(list(patterns[pairs[:, 1]].T))
    unknown = cases.by_group[:strata, UNKNOWN]
    weight = np.bincount(pair) / np.bincount(cases.group[chosen])[pairs[:, 0]]
    share = trees.shares(cases.targets(rows, row, pairs[:, 0].copy(), weight, strata), True, strata=prepared.rows)
    fraction, own = unknown / np.maximum(cases.by_group[:strata].sum(axis=1), 1), prepared.source_row["cases"]
    return MissingExposure(fraction[own], share[own])
