"""Every quantity's draws, median and interval for some rows, with what is thin said beside it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import (
    PREVALENCE,
    QUANTITIES,
    SHARE,
    SOURCES,
    impossible_draws,
    invert,
)
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.stratification.strata import Strata
from obverse.engine.base.arrays import Floats
from obverse.engine.results.ledger import PUBLIC, Counts
from obverse.engine.results.result import Column, Draws, Kind, Table
from obverse.engine.results.summaries import LOWER, UPPER, central_interval, interval_columns

CONSTRAINED_ABOVE = 0.05
DISAGREE_ABOVE = 0.9
"""A true risk near 1 can make well over half of the draws impossible, and those left still hold it."""
RISKS = ("risk_exposed", "risk_unexposed")
# Where the data cannot rule out that nobody (0) or everybody (1) is exposed, the prior alone would set the other end.
ONLY_BOUND = {
    (PREVALENCE, 0): {"risk_exposed": LOWER, "relative_risk": LOWER, "risk_difference": LOWER},
    (PREVALENCE, 1): {
        "risk_unexposed": LOWER,
        "relative_risk": UPPER,
        "risk_difference": UPPER,
        "attributable_fraction": UPPER,
    },
    (SHARE, 0): {"risk_exposed": UPPER, "relative_risk": UPPER},
    (SHARE, 1): {"risk_unexposed": UPPER, "relative_risk": LOWER},
}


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
    quantities: dict[str, Estimate]
    dropped: Floats
    """Each row's share of impossible draws."""

    def __getitem__(self, quantity: str) -> Estimate:
        return self.quantities[quantity]

    def row(self, stratum: int, quantity: str) -> int:
        """In their table."""
        return stratum * len(self.quantities) + list(self.quantities).index(quantity)


def label_columns(strata: Strata) -> tuple[Column, ...]:
    return tuple(Column(one.name, one.name, Kind.LABEL) for one in strata.by)


def estimate(prepared: Prepared, sources: SourceDraws, wanted: tuple[str, ...] | None = None) -> Estimates:
    """Invert the sources' draws, and summarise each quantity by its median and central credible interval.

    Where risks are proportions, draws in which one exceeds 1 are dropped, never clipped. If that is over half of a
    row's draws, only its sources are reported. Where a share may be exactly 0 or 1, ONLY_BOUND says which limit stays.

    Parameters
    ----------
    prepared : Prepared
        Gives the interval's level, and whether the incidence is yearly.
    sources : SourceDraws
        Of shape (rows, draws), after any corrections.
    wanted : tuple of str, optional
        Names among QUANTITIES. All of them by default.

    Returns
    -------
    Estimates
        An `Estimate` for each quantity.
    """
    draws = invert(*(sources.values[source] for source in SOURCES))
    wrong = np.zeros(draws[SHARE].shape, bool) if prepared.incidence.yearly else impossible_draws(draws)
    dropped = wrong.mean(axis=1)
    disagree = dropped > DISAGREE_ABOVE
    quantities = {}
    for quantity in (one for one in QUANTITIES if wanted is None or one.name in wanted):
        # Where the sources disagree they are still shown, whole, so that the user can see how.
        drop = wrong & ~disagree[:, None] if quantity.name in SOURCES else wrong | disagree[:, None]
        kept = np.where(drop, np.nan, draws[quantity.name])
        found = quantities[quantity.name] = Estimate(kept, central_interval(kept, prepared.settings.level))
        for row, marks in enumerate(sources.marks):
            own = [mark for mark in marks if mark.source in quantity.needs]
            # Dropping draws lets every source show through in every quantity.
            needs = SOURCES if dropped[row] else quantity.needs
            counts = sum((sources.counts[source][row] for source in needs), ())
            if dropped[row] > CONSTRAINED_ABOVE:
                text = f"constrained: {dropped[row]:.0%} of the draws were impossible"
                own.append(Mark(SHARE, "sources disagree" if disagree[row] else text))
            if ends := {ONLY_BOUND[end].get(quantity.name) for end in sources.ends[row]} - {None}:
                found.limits[row, [{place} != ends for place in range(3)]] = kept[row] = np.nan
                if np.isfinite(found.limits[row]).any():
                    own.append(Mark(PREVALENCE, f"{'lower' if LOWER in ends else 'upper'} bound only"))
            found.counts.append(counts)
            found.marks.append(own)
    return Estimates(quantities, dropped)


def estimates_table(name: str, title: str, labels: pd.DataFrame, estimates: Estimates, level: float) -> Table:
    """A row for each quantity, under each row of `labels`."""
    names, each = list(estimates.quantities), list(estimates.quantities.values())
    places = [(row, one) for row in range(len(labels)) for one in each]
    frame = labels.iloc[np.repeat(np.arange(len(labels)), len(names))].reset_index(drop=True)
    frame["quantity"] = pd.Categorical(names * len(labels), names)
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
        Column("quantity", "Quantity", Kind.LABEL, words={one.name: one.title for one in QUANTITIES}),
        *interval_columns(level, derived),
        Column("note", "Note", Kind.RATIO, quoted, instead=harmless),
        Column("marked", "Marked", Kind.POOLED, derived),
    )
    return Table(name, title, frame, columns)


def risk_table(prepared: Prepared, estimates: Estimates, counts: RiskCounts) -> Table:
    table = estimates_table(
        "risk", "All estimates, per person", prepared.strata.frame, estimates, prepared.settings.level
    )
    tested = [own.tested for own in counts.groups[: len(prepared.strata)] for _ in QUANTITIES]
    frame = table.frame.assign(
        tested_cases=[counts.ledger.values[split.both] for split in tested],
        exposed_cases=[counts.ledger.values[split.yes] for split in tested],
    )
    # The tested cases go with the exposed, since a share of them is a count.
    columns = (
        Column("tested_cases", "Tested cases", Kind.COUNT, [split.entries for split in tested]),
        Column("exposed_cases", "Exposed cases", Kind.COUNT, [(split.yes,) for split in tested]),
    )
    return Table(table.name, table.title, frame, table.columns + columns)


def stored_draws(prepared: Prepared, sources: SourceDraws, estimates: Estimates, chains: int) -> tuple[Draws, ...]:
    """The share's own draws stay whole, since convergence is judged on them."""
    whole = {SHARE: (sources.values[SHARE], sources.counts[SHARE])}
    kept = {name: (one.draws, one.counts) for name, one in estimates.quantities.items()} | whole
    return tuple(
        Draws(name, values.T.reshape(chains, -1, len(values)), prepared.strata.labels, counts)
        for name, (values, counts) in kept.items()
    )
