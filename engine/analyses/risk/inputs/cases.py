"""The case file as the model needs it: cells to fit, groups to count, and the shares to report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.covariates import CovariateTable, distinct_rows, systematic_sample
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED
from obverse.engine.analyses.risk.stratification.strata import Strata, place
from obverse.engine.analyses.risk.stratification.stratifier import middle
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.stats.bart.problem import Cells, Targets
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

MOST_BACKGROUNDS = 1024
"""Combinations of the other covariates that stand for all cases, in a stratum without its own."""


def tally(group: Codes, groups: int, status: NDArray[np.int8]) -> Codes:
    """Group by exposure status: how many cases."""
    return np.bincount(group * 3 + status, minlength=groups * 3).reshape(groups, 3)


@dataclass(frozen=True)
class CaseFile:
    data: Dataset
    level: NDArray[np.int8]
    """Each case's level of the exposure, or -1."""
    status: NDArray[np.int8]
    """What that makes it to this model."""
    table: CovariateTable
    groups: pd.DataFrame
    """The strata, in order, and after them the groups of cases outside every stratum."""
    group: Codes
    """Each case's row of `groups`."""
    effect: Codes
    """Each group's place among the fit's effects, which no order of rows in a file changes."""
    pattern_effect: Codes
    """The same, for each combination of covariates."""
    stand_ins: Codes | None = None
    """For a release, what takes the place of `by_group`."""

    def targets(self, rows: Codes, row: Codes, target: Codes, weight: Floats, count: int) -> Targets:
        """`rows` are combinations of the covariates' codes, each followed by its effect."""
        return Targets(self.table.bins(rows[:, :-1]), row, target, weight, count, rows[:, -1].copy())

    def effects_at(self, patterns: Codes) -> Codes:
        """For combinations of covariates that no case need have; -1 where they are in no group."""
        group_of = np.argsort(self.effect)[self.pattern_effect]
        own, asked = [], []
        for name in self.groups:
            column, levels = self.table.index(str(name)), np.asarray(self.groups[name].cat.codes, np.int64)
            level_of_code = np.full(max(self.table.patterns[:, column].max(), patterns[:, column].max()) + 2, -1)
            level_of_code[self.table.patterns[:, column]] = levels[group_of]
            own.append(levels)
            asked.append(level_of_code[patterns[:, column]])
        kinds, kind = distinct_rows([np.append(*pair) for pair in zip(own, asked, strict=True)])
        effect = np.full(len(kinds), -1)
        effect[kind[: len(self.groups)]] = self.effect
        return effect[kind[len(self.groups) :]]

    @cached_property
    def by_group(self) -> Codes:
        return tally(self.group, len(self.groups), self.status) if self.stand_ins is None else self.stand_ins

    @cached_property
    def by_pattern(self) -> Codes:
        return tally(self.table.pattern, len(self.table.patterns), self.status)

    @cached_property
    def fitted_patterns(self) -> Codes:
        """The combinations of covariates that have a tested case: one for each cell."""
        return np.flatnonzero(self.by_pattern[:, [EXPOSED, UNEXPOSED]].any(axis=1))

    @cached_property
    def cells(self) -> Cells:
        counts = self.by_pattern[self.fitted_patterns]
        bins = self.table.bins(self.table.patterns[self.fitted_patterns])
        tested = counts[:, EXPOSED] + counts[:, UNEXPOSED]
        return Cells(bins, self.table.cuts, tested, counts[:, EXPOSED].copy(), self.table.weights)


def group_cases(
    data: Dataset, level: NDArray[np.int8], status: NDArray[np.int8], table: CovariateTable, strata: Strata
) -> CaseFile:
    placed = place(strata.by, data)
    group = strata.locate(placed)
    outside = group < 0
    others, position = distinct_rows([np.asarray(placed[name].cat.codes, np.int64)[outside] for name in placed])
    group[outside] = len(strata) + position
    codes = np.vstack([strata.codes, others])
    groups = {
        name: pd.Categorical.from_codes(codes[:, index], placed[name].cat.categories)
        for index, name in enumerate(placed)
    }
    frame = pd.DataFrame(groups)
    keys = [
        sorted(zip(map(level_key, frame), map(level_key, row), strict=True)) for row in frame.itertuples(index=False)
    ]
    effect = np.argsort(sorted(range(len(keys)), key=keys.__getitem__))
    pattern_effect = np.zeros(len(table.patterns), np.int64)
    pattern_effect[table.pattern] = effect[group]
    return CaseFile(data, level, status, table, frame, group, effect, pattern_effect)


@dataclass(frozen=True)
class StratumTargets:
    targets: Targets
    stratum: Codes
    """The stratum of each target. A stratum with a level that no case has gets none."""
    cell_row: Codes
    """Each cell's row in `targets.bins`, so that the fit can be compared with the data."""

    def among(self, chance: Floats) -> "StratumTargets":
        """The same means, among those at a later level of the exposure. Each row has its `chance` of being one."""
        targets = self.targets
        weight = targets.weight * chance[targets.row]
        weight /= np.bincount(targets.target, weight)[targets.target]
        return replace(self, targets=replace(targets, weight=weight))


def stratum_targets(
    cases: CaseFile, strata: Strata, fixed: Mapping[int, int], midpoints: bool, source: Codes
) -> StratumTargets:
    """Define each stratum's exposed share as a mean of BART's predictions over its cases, tested or not.

    A stratum without cases takes its own levels and its bands' middles, and the other covariates as they occur among
    all cases.

    Parameters
    ----------
    cases : CaseFile
        The cases, placed in strata.
    strata : Strata
        The strata.
    fixed : mapping of int to int
        Covariates, by position, to hold at a code.
    midpoints : bool
        Treat every stratum as one without cases, as the published method does.
    source : ndarray of int, shape (strata,)
        The stratum whose cases stand for each: itself, unless the cases lack a stratifier.

    Returns
    -------
    StratumTargets
        The rows to predict at, and their weights.
    """
    table = cases.table
    columns = [table.index(one.name) for one in strata.by]
    own_levels = _stratum_codes(table, strata)
    whole = np.column_stack([table.patterns, cases.pattern_effect])
    patterns = whole.copy()
    patterns[:, list(fixed)] = list(fixed.values())
    described = (own_levels >= 0).all(axis=1) & (source == np.arange(len(strata)))
    has_cases = (cases.by_group[: len(strata)].sum(axis=1) > 0) & (not midpoints)

    averaged = np.append(has_cases, np.zeros(len(cases.groups) - len(strata), bool))[cases.group]
    pairs, pair = distinct_rows([cases.group[averaged], table.pattern[averaged]])
    rows, stratum, weight = [patterns[pairs[:, 1]]], [pairs[:, 0]], [np.bincount(pair).astype(float)]

    open_columns = [column for column in columns if column not in fixed]
    patterns[:, [*open_columns, -1]] = 0
    background, position = distinct_rows(list(patterns.T))
    frequency = np.bincount(position, cases.by_pattern.sum(axis=1))
    if len(background) > MOST_BACKGROUNDS:
        kept, frequency = systematic_sample(frequency, MOST_BACKGROUNDS)
        background = background[kept]
    for index in np.flatnonzero(described & ~has_cases):
        rows.append(background.copy())
        rows[-1][:, open_columns] = own_levels[index, [columns.index(column) for column in open_columns]]
        rows[-1][:, -1] = cases.effect[index]
        stratum.append(np.full(len(background), index))
        weight.append(frequency)

    own_rows, own_stratum, own_weight = map(np.concatenate, (rows, stratum, weight))
    for index in np.flatnonzero(source != np.arange(len(strata))):
        chosen = own_stratum == source[index]
        rows.append(own_rows[chosen])
        stratum.append(np.full(chosen.sum(), index))
        weight.append(own_weight[chosen])

    distinct, row = distinct_rows(list(np.vstack([whole[cases.fitted_patterns], *rows]).T))
    reported, target = np.unique(np.concatenate(stratum), return_inverse=True)
    weights = np.concatenate(weight).astype(float)
    weights /= np.bincount(target, weights)[target]
    cells = len(cases.fitted_patterns)
    targets = cases.targets(distinct, row[cells:], target.astype(np.int64), weights, len(reported))
    return StratumTargets(targets, reported, row[:cells])


def _stratum_codes(table: CovariateTable, strata: Strata) -> Codes:
    """Stratum by stratifier: the covariate's code for it, or -1 for a level that no case has."""
    columns = []
    for index, one in enumerate(strata.by):
        covariate = table.covariates[table.index(one.name)]
        if one.bands is None:
            by_level = np.array([-1 if (found := covariate.find(level)) is None else found for level in one.levels])
        else:
            by_level = covariate.bin(np.array([middle(band) for band in one.bands], float))
        columns.append(by_level[strata.codes[:, index]])
    return np.column_stack(columns)
