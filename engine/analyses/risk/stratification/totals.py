"""Totals that stand among the levels of a pooled column, where adding them would count cases twice."""

import re
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.stratification.grouped import GroupedTable
from obverse.engine.analyses.risk.stratification.overlaps import group_numbers
from obverse.engine.base.arrays import Codes, Floats, Mask
from obverse.engine.base.wording import quoted
from obverse.engine.tables.column import BLANK
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.settings import Source

_NEAR = (0.97, 1.15)
"""A total, over the sum of its parts: small regions are often left out of the parts, and everything is rounded."""
_ROUNDING, _MOST_COMBINED, _MOST_LEVELS = 5, 12, 4000
_EXCLUDING = r"\b(excl\w*|except|but|not|non|without|other)\b"
_FEWEST_TO_TELL = 30
"""With fewer cases, a level could equal the sum of the others by chance."""


def refuse_excess(table: GroupedTable, stratum: Codes, count: Floats, column: str) -> None:
    """Levels that add up to more than the table's own total must overlap."""
    for name in table.pooled:
        labels = table.data.as_written(name).labels()
        total = labels.isin([label for label in labels.categories if is_total(label)])
        if not total.any():
            continue
        group = table.parts.drop(columns=name).pipe(group_numbers)
        added = np.bincount(group, np.where(stratum >= 0, np.nan_to_num(count), 0))
        stated = pd.Series(np.where(total, count, np.nan)).groupby(group).max().to_numpy()
        # A total may leave some cases out, as 'all sites but skin' does, but not this many.
        excess = added > 1.25 * stated + 1
        if excess.sum() > np.count_nonzero(added * stated > 0) / 2:
            first = int(excess.argmax())
            problem = (
                f"pooled over '{name}', these rows add up to {added[first]:,.0f}, but their total is "
                f"{stated[first]:,.0f}. Some levels of '{name}' include others: keep the total, or levels that do not."
            )
            raise table.data.error(column, (group == first) & (stratum >= 0), problem, "keep")


def confirm_totals(table: GroupedTable, stratum: Codes, source: Source, count: Floats, size: Floats) -> None:
    """Ask about a level of any name that is, or nearly is, the sum of others with which it would be added."""
    data = table.data
    for name in table.parts.columns.difference(list(table.spans)):
        labels = data.as_written(name).labels()
        rows = (stratum >= 0) & (labels.codes >= 0)
        used, level = np.unique(labels.codes[rows], return_inverse=True)
        if not 1 < len(used) <= _MOST_LEVELS:
            continue
        if not (name in table.pooled or data.is_recoded(name)):  # strata side by side, which the totals add up
            confirm_sums(
                data,
                source,
                name,
                np.flatnonzero(rows),
                group_numbers(table.parts[rows].drop(columns=name)),
                np.nan_to_num(count[rows]),
            )
            continue
        group = group_numbers(table.parts[rows].drop(columns=name).assign(**{" ": stratum[rows]}))
        counts, sizes = np.zeros((2, len(used), group.max() + 1))
        np.add.at(counts, (level, group), np.nan_to_num(count[rows]))
        np.add.at(sizes, (level, group), np.nan_to_num(size[rows]))
        for label, others, finding in _overlaps(list(labels.categories[used]), counts, sizes):
            _ask(data, source, name, rows & (labels == label), label, others, finding)


def confirm_sums(data: Dataset, source: Source, name: str, rows: Codes, group: Codes, count: Floats) -> None:
    """Ask about a level, or the blanks, whose count in every group is the sum of others'. All three are by row."""
    labels = data.as_written(name).labels()
    used, level = np.unique(labels.codes[rows], return_inverse=True)
    if not 2 < len(used) <= _MOST_LEVELS or group.max() < 3:
        return
    counts, names = np.zeros((len(used), group.max() + 1)), [[*labels.categories, BLANK][code] for code in used]
    np.add.at(counts, (level, group), count)
    for whole, parts in _totals(counts, counts):
        if np.allclose(parts @ counts, counts[whole], 0.005, 1):
            others = list(compress(names, parts))
            _ask(data, source, name, rows[level == whole], names[whole], others, f"is the sum of {quoted(others)}")


def _ask(
    data: Dataset, source: Source, name: str, rows: Mask | Codes, label: str, others: list[str], finding: str
) -> None:
    remedies = [
        data.answer(title, source.dropping(name, levels))
        for title, levels in (("Leave out its parts", others), (f"Leave out {label}", [label]))
    ]
    error = data.error(name, rows, f"'{label}' {finding}, so adding them may count cases twice.", "keep")
    data.confirm(f"no total in {name}", error, "It is no total: add them all", remedies)


def _overlaps(levels: Sequence[str], counts: Floats, sizes: Floats) -> Iterator[tuple[str, list[str], str]]:
    """Each level that seems to hold others, with those and the reason."""
    for whole, parts in _totals(counts, sizes) if len(levels) > 2 else ():
        others = [level for level, is_part in zip(levels, parts, strict=True) if is_part]
        own, together = counts[whole].sum(), counts[parts].sum()
        if not _NEAR[0] * together <= own <= _NEAR[1] * together:
            yield levels[whole], others, f"has about as many people as {quoted(others)} together"
            continue
        verb = "is" if own == together else "is about"
        yield levels[whole], others, f"{verb} the sum of {quoted(others)} ({own:,.0f} against {together:,.0f})"
    places = {level_key(level): place for place, level in enumerate(levels)}
    for whole, level in enumerate(levels):
        others = []
        for part in (places[key] for key in _named_parts(level) if key in places):
            shared = (counts[whole] > 0) & (counts[part] > 0)
            if shared.any() and counts[whole, shared].sum() >= counts[part, shared].sum():
                others.append(levels[part])
        if others:
            yield level, others, f"seems by its name to include {quoted(others)}"


def _named_parts(level: str) -> list[str]:
    """The keys of what a name such as 'Lip, oral cavity and pharynx' lists."""
    if not re.search(r"\band\b|[&/]", level, re.IGNORECASE) or re.search(_EXCLUDING, level, re.IGNORECASE):
        return []
    return [level_key(part) for part in re.split(r"\band\b|[&/,]", level, flags=re.IGNORECASE)]


def _totals(counts: Floats, sizes: Floats) -> Iterator[tuple[int, Mask]]:
    """Each level that looks like a total, with its parts. Both arrays are level by group."""
    same_people = ((sizes == 0) | (sizes >= 0.95 * sizes.max(axis=0))).all()
    amounts = counts if same_people else sizes
    whole = int(amounts.sum(axis=1).argmax())
    shared = (sizes[whole] > 0) & (np.count_nonzero(sizes, axis=0) > 2)
    parts = (np.arange(len(counts)) != whole) & sizes[:, shared].any(axis=1)
    own, together = amounts[whole, shared].sum(), amounts[parts][:, shared].sum()
    if own >= _FEWEST_TO_TELL and _NEAR[0] * together <= own <= _NEAR[1] * together:
        yield whole, parts
    if len(counts) > _MOST_COMBINED or counts.shape[1] < 4:
        return
    # Among so many sums some are near by chance, so the sum of only some levels must hold in every group.
    chosen = (np.arange(2 ** len(counts))[:, None] >> np.arange(len(counts)) & 1).astype(bool)
    chosen, sums = chosen[chosen.sum(axis=1) > 1], counts.sum(axis=1)
    slack = 0 if same_people else _ROUNDING * counts.shape[1]
    hopeful = (np.abs((chosen @ sums)[:, None] - sums) <= slack + 0.02 * sums) & ~chosen & (sums >= _FEWEST_TO_TELL)
    for subset, whole in np.argwhere(hopeful):
        parts = chosen[subset]
        exact = np.allclose(parts @ counts, counts[whole], rtol=1e-9)
        near = np.allclose(parts @ counts, counts[whole], 0.02, _ROUNDING * parts.sum())
        if exact or (near and np.allclose(parts @ sizes, sizes[whole], 0.005)):
            yield int(whole), parts
