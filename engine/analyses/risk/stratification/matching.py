"""The sources' levels side by side, with matches to suggest. A suggestion is used only once the user confirms it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.stratification.nhanes import meaning
from obverse.engine.analyses.risk.stratification.stratifier import (
    MISSING,
    Stratifier,
    common_bands,
    is_banded,
    read_bands,
    without_subtotals,
)
from obverse.engine.base.wording import listed
from obverse.engine.tables.ages import Band, band_of
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.spellings import suggest
from obverse.engine.tables.levels import is_total


@dataclass(frozen=True)
class Found:
    """What one source has for one level."""

    text: str
    rows: int


@dataclass(frozen=True)
class LevelRow:
    level: str
    sources: Mapping[str, Found]


@dataclass(frozen=True)
class UnmatchedLevel:
    """Rows of one source that match nothing."""

    source: str
    found: Found
    reason: str
    choices: tuple[str, ...] = ()
    """The levels that it could be recoded to."""
    suggestion: str | None = None
    meaning: str = ""
    """What a survey's code stands for, where that is known; otherwise the label."""


@dataclass(frozen=True)
class Comparison:
    name: str
    rows: tuple[LevelRow, ...]
    strays: tuple[UnmatchedLevel, ...]


def compare_levels(name: str, data: Mapping[str, Dataset], known: Stratifier | None = None) -> Comparison:
    """`data` holds the cases, incidence and prevalence. `known` is the stratifier, where the study is complete."""
    stratifier = known or _provisional(name, data)
    by_level: dict[str, dict[str, Found]] = {level: {} for level in stratifier.levels}
    strays = []
    for source, dataset in data.items():
        members = _members(dataset.labels(name), stratifier.place(dataset))
        for (level, total), own in members.items():
            found = Found(_spelt([label for label, _ in own], stratifier), sum(n for _, n in own))
            if level in by_level and not total:
                by_level[level][source] = found
            elif total:
                strays.append(UnmatchedLevel(source, found, "A total"))
            elif level == MISSING:
                strays.append(UnmatchedLevel(source, found, "No value"))
            elif stratifier.bands:
                strays.append(UnmatchedLevel(source, found, "Outside the bands"))
            else:
                meant = meaning(dataset.column(name).heading, level)
                strays.append(
                    UnmatchedLevel(
                        source, found, "No match", stratifier.levels, suggest(meant, stratifier.levels), meant
                    )
                )
    return Comparison(name, tuple(LevelRow(*item) for item in by_level.items()), tuple(strays))


def _provisional(name: str, data: Mapping[str, Dataset]) -> Stratifier:
    if is_banded(name, [dataset.labels(name) for dataset in data.values()]):
        bands = {key: without_subtotals(list(filter(None, read_bands(one, name)))) for key, one in data.items()}
        common = common_bands(bands["incidence"], set().union(*bands.values()))
        return Stratifier(name, tuple(band.label for band in common), common)
    return Stratifier(name, tuple(level for level in data["incidence"].labels(name).categories if not is_total(level)))


def _members(labels: pd.Categorical, placed: pd.Categorical) -> dict[tuple[str, bool], list[tuple[str, int]]]:
    """The file's labels, with their rows, under each level and whether they are totals."""
    codes, first, rows = np.unique(labels.codes, return_index=True, return_counts=True)
    members: dict[tuple[str, bool], list[tuple[str, int]]] = {}
    for index in np.argsort(placed.codes[first], kind="stable"):
        label = labels.categories[codes[index]] if codes[index] >= 0 else MISSING
        members.setdefault((placed[first[index]], is_total(label)), []).append((label, int(rows[index])))
    return members


def _spelt(labels: list[str], stratifier: Stratifier) -> str:
    bands = [band_of(label) for label in labels] if stratifier.bands else []
    if len(labels) > 3 and all(bands):
        ends = [band for band in bands if band]
        return Band(min(ends).lower, max(band.upper for band in ends)).label
    return listed(labels, 4)
