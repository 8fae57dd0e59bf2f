"""Every quantity's draws, median and interval for some rows, with what is thin said beside it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, Exposure, Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import (
    AGAINST_REFERENCE,
    INCIDENCE,
    NEEDS,
    PREVALENCE,
    SHARE,
    SOURCES,
    TITLES,
    Inversion,
    by_level,
)
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.stratification.strata import Strata
from obverse.engine.base.arrays import Floats
from obverse.engine.results.ledger import PUBLIC, Counts
from obverse.engine.results.result import Column, Draws, Kind, Table
from obverse.engine.results.summaries import LOWER, UPPER, central_interval, interval_columns, together

CONSTRAINED_ABOVE = 0.05
DISAGREE_ABOVE = 0.9
"""A true risk near 1 can make well over half of the draws impossible, and those left still hold it."""
RISKS = ("risk_exposed", "risk_unexposed")
LEVEL = "exposure_level"
# Where the data cannot rule out that nobody has a level, or the reference, the prior alone would set the other end.
ONLY_BOUND = {
    PREVALENCE: {"risk": LOWER, "relative_risk": LOWER, "risk_difference": LOWER},
    SHARE: {"risk": UPPER, "relative_risk": UPPER},
}
ONLY_BOUND_BY_REFERENCE = {PREVALENCE: dict.fromkeys(AGAINST_REFERENCE, UPPER), SHARE: {"relative_risk": LOWER}}


@dataclass
class Estimate:
    """One quantity, for each row.

    Attributes
    ----------
    draws : ndarray, shape (rows, draws)
        NaN where a draw is impossible, or the row has no estimate or only a bound.
    limits : ndarray, shape (rows, 3)
        Median, lower and upper.
    counts : list of Counts
        For each row, the ledger entries that it could give away.
    marks : list of list of Mark
        For each row, why it is thin, partial or missing.
    """

    draws: Floats
    limits: Floats
    counts: list[Counts] = field(default_factory=list)
    marks: list[list[Mark]] = field(default_factory=list)

    @property
    def marked(self) -> NDArray[np.bool_]:
        return np.array([bool(own) for own in self.marks], bool)

    @cached_property
    def thin(self) -> NDArray[np.bool_]:
        return np.array([any(mark.thin for mark in own) for own in self.marks], bool)

    @property
    def notes(self) -> list[str]:
        return ["; ".join(dict.fromkeys(mark.text for mark in own if mark.text)) for own in self.marks]


@dataclass(frozen=True)
class Estimates:
    quantities: dict[Key, Estimate]
    dropped: Floats
    """Each row's share of impossible draws."""
    inversion: Inversion | None = None
    """The draws that they come from, where they are not sums."""

    def __getitem__(self, quantity: Key) -> Estimate:
        return self.quantities[quantity]

    def row(self, stratum: int, quantity: Key) -> int:
        """In their table."""
        return stratum * len(self.quantities) + list(self.quantities).index(quantity)

    def only(self, quantities: Iterable[Key]) -> "Estimates":
        return Estimates({key: self[key] for key in quantities}, self.dropped)


def quantities_of(exposure: Exposure, names: Sequence[str] = tuple(NEEDS)) -> dict[Key, tuple[str, int]]:
    """The incidence belongs to no level."""
    if not exposure.named:
        return exposure.keys(*names)
    overall = {exposure.overall(INCIDENCE): (INCIDENCE, 0)} if INCIDENCE in names else {}
    return exposure.keys(*(name for name in names if name != INCIDENCE)) | overall


def reported(exposure: Exposure, estimates: Estimates) -> Estimates:
    """As the table `risk` has them."""
    return estimates.only(key for key in estimates.quantities if not (exposure.named and key[1] == INCIDENCE))


def label_columns(strata: Strata) -> tuple[Column, ...]:
    return tuple(Column(one.name, one.name, Kind.LABEL) for one in strata.by)


def estimate(prepared: Prepared, steps: Sequence[SourceDraws], wanted: Sequence[str] = tuple(NEEDS)) -> Estimates:
    """Invert the sources' draws, and summarise each quantity by its median and central credible interval.

    Where risks are proportions, draws in which one exceeds 1 are dropped, never clipped. If that is over half of a
    row's draws, only its sources are reported. Where a share may be exactly 0 or 1, ONLY_BOUND says which limit stays.

    Parameters
    ----------
    prepared : Prepared
        Gives the interval's level, and whether the incidence is yearly.
    steps : sequence of SourceDraws
        Of each binary model, with the shape (rows, draws), after any corrections.
    wanted : sequence of str, optional
        Names among NEEDS. All of them by default.

    Returns
    -------
    Estimates
        An `Estimate` for each quantity and level.
    """
    exposure, number = prepared.exposure, min(one.values[SHARE].shape[1] for one in steps)
    shares, prevalences = (
        by_level([_thinned(one.values[source], number) for one in steps], exposure.order)
        for source in (SHARE, PREVALENCE)
    )
    inversion = Inversion(shares, _thinned(steps[0].values[INCIDENCE], number), prevalences)
    wrong = np.zeros(shares[0].shape, bool) if prepared.incidence.yearly else inversion.impossible()
    dropped, quantities = wrong.mean(axis=1), {}
    disagree = dropped > DISAGREE_ABOVE
    rows = range(len(dropped))
    behind = {source: [together(one.counts[source][row] for one in steps) for row in rows] for source in SOURCES}
    for key, (name, level) in quantities_of(exposure, wanted).items():
        # Where the sources disagree they are still shown, whole, so that the user can see how.
        drop = wrong & ~disagree[:, None] if len(NEEDS[name]) == 1 else wrong | disagree[:, None]
        kept = np.where(drop, np.nan, inversion(name, level))
        found = quantities[key] = Estimate(kept, central_interval(kept, prepared.settings.level))
        levels = (level, 0) if name in AGAINST_REFERENCE else (level,) if exposure.named else (0, 1)
        sides = [{None, *_sides(exposure, step, levels)} for step in range(len(steps))]
        if name in AGAINST_REFERENCE and not level:
            found.counts, found.marks = [PUBLIC for _ in rows], [[] for _ in rows]
            continue
        for row in rows:
            own = [
                mark
                for one, concerned in zip(steps, sides, strict=True)
                for mark in one.marks[row]
                if mark.source in NEEDS[name] and mark.side in concerned and len(concerned) > 1
            ]
            if dropped[row] > CONSTRAINED_ABOVE:
                text = f"constrained: {dropped[row]:.0%} of the draws were impossible"
                own.append(Mark(SHARE, "sources disagree" if disagree[row] else text))
            if any(one.ends[row] for one in steps) and (ends := _bounds(exposure, steps, row, name, level)):
                found.limits[row, [{place} != ends for place in range(3)]] = kept[row] = np.nan
                if np.isfinite(found.limits[row]).any():
                    own.append(Mark(PREVALENCE, f"{'lower' if LOWER in ends else 'upper'} bound only"))
            # Dropping draws lets every source show through in every quantity.
            found.counts.append(sum((behind[source][row] for source in (SOURCES if dropped[row] else NEEDS[name])), ()))
            found.marks.append(own)
    return Estimates(quantities, dropped, inversion)


def _thinned(draws: Floats, number: int) -> Floats:
    """Models converge after different numbers of draws. Each chain keeps as many as the others."""
    return draws if draws.shape[1] == number else draws[:, np.arange(number) * draws.shape[1] // number]


def _sides(exposure: Exposure, step: int, levels: Iterable[int]) -> set[int]:
    """Those that some levels are on in one model."""
    places = map(exposure.order.index, levels)
    return {EXPOSED if place == step else UNEXPOSED for place in places if place >= step}


def _bounds(exposure: Exposure, steps: Sequence[SourceDraws], row: int, name: str, level: int) -> set[int]:
    """A share of 0 leaves nobody on a model's exposed side, and one of 1 nobody on the other."""
    return {
        bounds[source][name]
        for step, one in enumerate(steps)
        for source, end in one.ends[row]
        for own, bounds in ((level, ONLY_BOUND), (0, ONLY_BOUND_BY_REFERENCE))
        if name in bounds[source] and (UNEXPOSED if end else EXPOSED) in _sides(exposure, step, [own])
    }


def key_labels(keys: Sequence[Key]) -> tuple[dict[str, Any], tuple[Column, ...]]:
    """The label columns of rows that have these keys."""
    values = {"quantity": [key if isinstance(key, str) else key[1] for key in keys]}
    columns = [Column("quantity", "Quantity", Kind.LABEL, words=TITLES)]
    if keys and not isinstance(keys[0], str):
        values = {LEVEL: [key[0] for key in keys]} | values
        columns.insert(0, Column(LEVEL, "Exposure", Kind.LABEL))
    return {name: pd.Categorical(own, list(dict.fromkeys(own))) for name, own in values.items()}, tuple(columns)


def estimates_table(name: str, title: str, labels: pd.DataFrame, estimates: Estimates, level: float) -> Table:
    """A row for each quantity, under each row of `labels`."""
    names, each = list(estimates.quantities), list(estimates.quantities.values())
    places = [(row, one) for row in range(len(labels)) for one in each]
    frame = labels.iloc[np.repeat(np.arange(len(labels)), len(names))].reset_index(drop=True)
    keys, key_columns = key_labels(names * len(labels))
    frame = frame.assign(**keys)
    frame[["median", "lower", "upper"]] = np.stack([one.limits for one in each], axis=1).reshape(-1, 3)
    frame["note"] = [note for notes in zip(*(one.notes for one in each), strict=True) for note in notes]
    frame["marked"] = [bool(one.marks[row]) for row, one in places]
    derived, marks = [one.counts[row] for row, one in places], [one.marks[row] for row, one in places]
    quoted = [tuple(entry for mark in own for entry in mark.counts) or PUBLIC for own in marks]
    harmless = [
        "; ".join(filter(None, dict.fromkeys(mark.harmless if mark.counts else mark.text for mark in own)))
        for own in marks
    ]
    columns = (
        *(Column(str(label), str(label).replace("_", " "), Kind.LABEL) for label in labels),
        *key_columns,
        *interval_columns(level, derived),
        Column("note", "Note", Kind.RATIO, quoted, instead=harmless),
        Column("marked", "Marked", Kind.POOLED, derived),
    )
    return Table(name, title, frame, columns)


def for_the_report(table: Table, caption: str, rows: Mapping[str, Sequence[object]] | None = None) -> Table:
    more = f" The file {table.name}.csv has every row." if rows else ""
    return replace(table, in_report=True, caption=caption + more, printed_rows=rows or {})


def per_person(prepared: Prepared) -> str:
    return f"Risks are per person{' per year' if prepared.incidence.yearly else ''}, and fractions are proportions."


def risk_table(prepared: Prepared, estimates: Estimates, counts: RiskCounts) -> Table:
    table = estimates_table(
        "risk", "All estimates, per person", prepared.strata.frame, estimates, prepared.settings.level
    )
    exposure, groups = prepared.exposure, [counts.groups[row] for row in prepared.source_row["cases"]]
    levels = [exposure.levels.index(key[0]) if exposure.named else 1 for key in estimates.quantities]
    # The tested cases go with those at each level, since a share of them is a count.
    tested = [(own.tested.both, *own.levels) for own in groups]
    name, title = ("level_cases", "Cases at this level") if exposure.named else ("exposed_cases", "Exposed cases")
    columns = (
        Column("tested_cases", "Tested cases", Kind.COUNT, [own for own in tested for _ in levels]),
        Column(name, title, Kind.COUNT, [(own.levels[level], *own.levels) for own in groups for level in levels]),
    )
    frame = table.frame.assign(
        **{one.name: [counts.ledger.values[row[0]] for row in one.counts or ()] for one in columns}
    )
    return Table(table.name, table.title, frame, table.columns + columns)


def stored_draws(prepared: Prepared, estimates: Estimates, first: SourceDraws, chains: int) -> tuple[Draws, ...]:
    """Named levels follow one another within each stratum, as in the table."""
    exposure, labels = prepared.exposure, prepared.strata.labels
    kept = {key: (one.draws, one.counts) for key, one in estimates.quantities.items()}
    if exposure.named:
        labels = tuple(f"{stratum}, {level}" for stratum in labels for level in exposure.levels)
        by_name = {name: [estimates[level, name] for level in exposure.levels] for name in NEEDS if name != INCIDENCE}
        kept = {
            name: (
                np.stack([one.draws for one in each], axis=1).reshape(len(labels), -1),
                [own for row in zip(*(one.counts for one in each), strict=True) for own in row],
            )
            for name, each in by_name.items()
        }
    else:  # the share's own draws stay whole, since convergence is judged on them
        kept[SHARE] = first.values[SHARE], first.counts[SHARE]
    return tuple(
        Draws(str(name), values.T.reshape(chains, -1, len(values)), labels, counts)
        for name, (values, counts) in kept.items()
    )
