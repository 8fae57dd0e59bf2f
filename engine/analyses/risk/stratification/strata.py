"""The strata: the finest grouping that the sources share, and each source's rows placed in them."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.stratification.grouped import GroupedTable
from obverse.engine.analyses.risk.stratification.overlaps import refuse_overlaps
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier, common_bands, read_bands, years_in
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import Band
from obverse.engine.tables.dataset import Dataset

MOST_STRATA = 2_000


@dataclass(frozen=True)
class Strata:
    by: tuple[Stratifier, ...]
    codes: Codes
    """Stratum by stratifier: the position of its level."""

    def __len__(self) -> int:
        return len(self.codes)

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                one.name: pd.Categorical.from_codes(self.codes[:, index], categories=pd.Index(one.levels))
                for index, one in enumerate(self.by)
            }
        )

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple(", ".join(row) for row in self.frame.itertuples(index=False))

    @property
    def banded(self) -> list[Stratifier]:
        return [one for one in self.by if one.bands is not None]

    def bands(self, stratifier: Stratifier) -> list[Band]:
        """Each stratum's band."""
        assert stratifier.bands is not None
        return [stratifier.bands[code] for code in self.codes[:, self.by.index(stratifier)]]

    def groups(self, apart_from: Stratifier | None) -> tuple[Codes, Codes]:
        """The distinct combinations of the other stratifiers' levels, and each stratum's."""
        others = [index for index, one in enumerate(self.by) if one is not apart_from]
        groups, group = np.unique(self.codes[:, others], axis=0, return_inverse=True)
        return groups, group.ravel()

    def at_level(self, levels: Mapping[str, str]) -> Codes:
        """For each stratum, the one that differs from it only in having these levels; itself, if there is none."""
        moved = self.frame.assign(
            **{
                name: pd.Categorical([level] * len(self), self.frame[name].cat.categories)
                for name, level in levels.items()
            }
        )
        found = self.locate(moved)
        return np.where(found < 0, np.arange(len(self)), found)

    def locate(self, placed: pd.DataFrame) -> Codes:
        """The stratum of each row that `place` has given its levels, or -1."""
        sizes = [len(placed[one.name].cat.categories) for one in self.by]
        own = np.ravel_multi_index(tuple(self.codes.T), sizes)
        rows = np.ravel_multi_index(tuple(placed[one.name].cat.codes for one in self.by), sizes)
        return np.asarray(pd.Index(own).get_indexer(pd.Index(rows)), np.int64)


def place(by: Sequence[Stratifier], data: Dataset) -> pd.DataFrame:
    return pd.DataFrame({one.name: one.place(data) for one in by})


def find_strata(
    names: Sequence[str],
    incidence: GroupedTable,
    prevalence: GroupedTable | Dataset,
    cases: Dataset,
    lacked: Collection[str],
) -> Strata:
    """The cases name the levels of the stratifiers that the incidence has `lacked`."""
    by = tuple(
        Stratifier(name, cases.stated_levels(name))
        if name in lacked
        else _stratifier(name, incidence, [prevalence, cases])
        for name in names
    )
    sizes = [len(one.levels) for one in by]
    matched = []
    for source in (incidence, prevalence, cases):
        data = source.data if isinstance(source, GroupedTable) else source
        codes = np.column_stack([one.place(data).codes for one in by])
        inside = codes < sizes
        if isinstance(source, GroupedTable):
            inside[source.totals] = False
        for one, found in zip(by, inside.any(axis=0), strict=True):
            if not found:
                values = quoted(data.labels(one.name).categories)
                raise InputError(
                    f"{data.name}, column '{one.name}': none of its values ({values}) "
                    f"matches {incidence.data.name} ({quoted(one.levels)}). Recode them so that they agree.",
                    "strata",
                )
        matched.append(np.unique(np.ravel_multi_index(tuple(codes[inside.all(axis=1)].T), sizes)))
        for index in map(names.index, lacked if source is incidence else ()):
            found_at = np.repeat(np.unravel_index(matched[0], sizes), sizes[index], axis=1)
            found_at[index] = np.resize(np.arange(sizes[index]), found_at.shape[1])
            matched[0] = np.ravel_multi_index(tuple(found_at), sizes)
        if not np.isin(matched[-1], matched[0]).any():
            raise InputError(
                f"{data.name} and {incidence.data.name} have no combination of {quoted(names)} in common, "
                "so the strata match nothing.",
                "strata",
            )
    # A group that the incidence table leaves out stays in view: an absent row is often a withheld one.
    combinations = np.union1d(matched[0], matched[1])
    if len(combinations) > MOST_STRATA:
        raise InputError(
            f"{quoted(names)} make {len(combinations):,} strata, and the limit is {MOST_STRATA:,}. "
            "Use fewer columns or wider bands.",
            "strata",
        )
    return Strata(by, np.column_stack(np.unravel_index(combinations, sizes)).astype(np.int64))


def _stratifier(name: str, incidence: GroupedTable, others: Sequence[GroupedTable | Dataset]) -> Stratifier:
    if name not in incidence.bands:
        levels = incidence.data.labels(name)[~incidence.totals].dropna().unique()
        in_order = sorted(levels, key=float) if incidence.data.is_number(name) else levels
        return Stratifier(name, tuple(in_order))
    straddling: set[Band] = set()
    for source in others:
        found = source.distinct_bands(name) if isinstance(source, GroupedTable) else read_bands(source, name)
        straddling.update(filter(None, found))
    bands = common_bands(incidence.distinct_bands(name), straddling)
    return Stratifier(name, tuple(band.label for band in bands), bands)


@dataclass(frozen=True)
class Pooling:
    """How a table's rows add up to strata."""

    table: GroupedTable
    stratum: Codes
    """Of each row; -1 for totals and for rows outside every stratum."""
    complete: NDArray[np.bool_]
    """Whether each stratum has all its rows. Part of a stratum cannot stand for the whole."""
    covered: dict[str, list[list[Band]]]
    """For each banded stratifier and each stratum, the table's own bands that it pools."""

    def add(self, values: Floats) -> Floats:
        """NaN where a stratum lacks a row or a value."""
        inside = self.stratum >= 0
        return np.where(self.complete, np.bincount(self.stratum[inside], values[inside], len(self.complete)), np.nan)

    def censored(self, column: str, count: Floats, size: Floats, below: int) -> Floats | None:
        """The fewest and most events, and the size, of each stratum with a withheld count; NaN for the others."""
        cells = self.table.data.column(column)
        withheld = self.table.data.withheld(column)
        if not withheld[self.stratum >= 0].any():
            return None
        stated = [re.fullmatch(r"(<=|≤|<) ?(\d+)", text) for text in cells.cells.text.to_pylist()]
        most = np.array([_most_withheld(found, below) for found in stated])[cells.codes]
        fewest = int((count == 0).any())  # a table that shows zeros does not withhold them
        ends = [self.add(np.where(withheld, end, count)) for end in (fewest, most)]
        return np.where(self.add(withheld.astype(float)) > 0, [*ends, size], np.nan)

    def require_single_rows(self, strata: Strata, column: str, role: str, needed: str) -> None:
        crowded = np.bincount(self.stratum[self.stratum >= 0], minlength=len(strata)) > 1
        if crowded.any():
            first = int(crowded.argmax())
            problem = (
                f"these rows must be pooled into the stratum '{strata.labels[first]}', which cannot be done from "
                f"{role}s alone. Give {needed}, or use the same groups in every source."
            )
            raise self.table.data.error(column, self.stratum == first, problem, role)


def _most_withheld(stated: re.Match[str] | None, below: int) -> int:
    """The highest count that a cell can hide: by its own words, such as '<11', or else by the source's rule."""
    if stated is None:
        return below - 1
    return int(stated[2]) - 1 if stated[1] == "<" else int(stated[2])


def pool_rows(table: GroupedTable, strata: Strata, whole_bands: bool) -> Pooling:
    """With `whole_bands`, a stratum's rows must fill its band; otherwise only the part that the table ever has."""
    stratum = np.where(table.totals, -1, strata.locate(place(strata.by, table.data)))
    refuse_overlaps(table, stratum)
    rows = np.flatnonzero(stratum >= 0)
    # A row fills some share of its stratum's bands. A whole stratum has one full set of rows for each of the
    # file's own levels, years and so on that are pooled into it.
    share = np.ones(len(rows))
    covered = {}
    for one in strata.banded:
        bands = [band for row in rows if (band := table.spans[one.name][row])]
        level = strata.codes[stratum[rows], strata.by.index(one)]
        pieces = [
            list(common_bands({bands[row] for row in np.flatnonzero(level == code)}, ())) if code in level else []
            for code in range(len(one.levels))
        ]
        spans = [[band] for band in one.bands or ()] if whole_bands else pieces
        share *= np.array([years_in(band) for band in bands]) / np.array([sum(map(years_in, s)) for s in spans])[level]
        covered[one.name] = [pieces[code] for code in strata.codes[:, strata.by.index(one)]]
    for name in table.spans.keys() & table.pooled:
        own = [table.spans[name][row] for row in rows]
        whole = sum(map(years_in, common_bands(filter(None, own), ())))
        share *= np.array([years_in(span) / whole if span else 0 for span in own])
    sets = np.bincount(stratum[rows], share, len(strata)).round(6)
    return Pooling(table, stratum, (sets > 0) & (sets >= _sets_expected(table, strata, stratum)), covered)


def _sets_expected(table: GroupedTable, strata: Strata, stratum: Codes) -> Codes:
    """For each stratum, the combinations of pooled and gathered levels that any stratum like it has."""
    gathered = [
        index
        for index, one in enumerate(strata.by)
        if table.data.is_recoded(one.name) and (one.bands is None or table.spans[one.name] is table.bands[one.name])
    ]
    names = [
        *(strata.by[index].name for index in gathered),
        *(name for name in table.pooled if name not in table.spans),
    ]
    kind = np.unique(strata.codes[:, gathered], axis=0, return_inverse=True)[1].ravel()
    combinations = np.column_stack([kind[stratum[stratum >= 0]], table.parts[names].to_numpy(np.int64)[stratum >= 0]])
    return np.bincount(np.unique(combinations, axis=0)[:, 0], minlength=len(kind))[kind]
