"""The risk table: every quantity's median and interval in every stratum, with what is thin said beside it."""

import zlib
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.bart.problem import Posterior
from obverse.engine.result import Column, Counts, Draws, Kind, Table
from obverse.engine.risk.counts import RiskCounts
from obverse.engine.risk.inversion import (
    INCIDENCE,
    PREVALENCE,
    QUANTITIES,
    SHARE,
    SOURCES,
    central_interval,
    impossible,
    invert,
)
from obverse.engine.risk.marks import Mark, stratum_marks
from obverse.engine.risk.prepare import Prepared
from obverse.engine.risk.strata import Strata
from obverse.engine.tables.levels import level_key

type Floats = NDArray[np.float64]

CONSTRAINED_ABOVE = 0.05
DISAGREE_ABOVE = 0.5
MEDIAN, LOWER, UPPER = 0, 1, 2
# Where a survey found nobody exposed (prevalence 0) or unexposed (1), the prior alone would set one end of these.
ONLY_BOUND = {
    0: {"risk_exposed": LOWER, "relative_risk": LOWER, "risk_difference": LOWER},
    1: {"risk_unexposed": LOWER, "relative_risk": UPPER, "risk_difference": UPPER, "attributable_fraction": UPPER},
}


@dataclass(frozen=True)
class Estimates:
    table: Table
    draws: tuple[Draws, ...]
    dropped: Floats
    """Each stratum's share of impossible draws."""

    def row(self, stratum: int, quantity: str) -> int:
        return stratum * len(QUANTITIES) + [one.name for one in QUANTITIES].index(quantity)


def label_columns(strata: Strata) -> tuple[Column, ...]:
    return tuple(Column(one.name, one.name, Kind.LABEL) for one in strata.by)


def source_draws(prepared: Prepared, posterior: Posterior) -> tuple[Floats, Floats, Floats]:
    """Exposed share, incidence and prevalence: stratum by draw."""
    number = posterior.shares.shape[0] * posterior.shares.shape[1]
    share, incidence, prevalence = np.full((3, len(prepared.strata), number), np.nan)
    share[prepared.shares.stratum] = posterior.shares.reshape(number, -1).T
    for stratum, levels in enumerate(prepared.strata.frame.itertuples(index=False)):
        # Each stratum has its own stream, so that the order of a table's rows changes no number.
        name = zlib.crc32("|".join(sorted(map(level_key, levels))).encode())
        random = np.random.default_rng([prepared.settings.seed, name])
        incidence[stratum] = prepared.incidence.draw(stratum, number, random)
        prevalence[stratum] = prepared.prevalence.evidence.draw(stratum, number, random)
    return share, incidence, prevalence


def estimate(prepared: Prepared, posterior: Posterior, counts: RiskCounts) -> Estimates:
    strata = prepared.strata
    draws = invert(*source_draws(prepared, posterior))
    wrong = impossible(draws) & (not prepared.incidence.yearly)
    dropped = wrong.mean(axis=1)
    disagree = dropped > DISAGREE_ABOVE
    marks = stratum_marks(prepared, counts)

    limits = np.empty((len(strata), len(QUANTITIES), 3))
    stored, notes, harmless, derived, quoted = [], [], [], [], []
    for index, quantity in enumerate(QUANTITIES):
        # Where the sources disagree they are still shown, whole, so that the user can see how.
        drop = wrong & ~disagree[:, None] if quantity.name in SOURCES else wrong | disagree[:, None]
        kept = np.where(drop, np.nan, draws[quantity.name])
        limits[:, index] = central_interval(kept, prepared.settings.level).T
        own_counts = []
        for stratum in range(len(strata)):
            own = [mark for mark in marks[stratum] if mark.source in quantity.needs]
            by_source = {
                SHARE: counts.share(stratum),
                INCIDENCE: counts.incidence[stratum],
                PREVALENCE: counts.prevalence[stratum],
            }
            # Dropping draws lets every source show through in every quantity.
            needs = SOURCES if dropped[stratum] else quantity.needs
            own_counts.append(tuple(entry for source in needs for entry in by_source[source]))
            if dropped[stratum] > CONSTRAINED_ABOVE:
                text = f"constrained: {dropped[stratum]:.0%} of the draws were impossible"
                own.append(Mark(SHARE, "sources disagree" if disagree[stratum] else text, own_counts[-1]))
            end = ONLY_BOUND.get(prepared.prevalence.evidence.estimate[stratum], {}).get(quantity.name)
            if end is not None:
                limits[stratum, index, np.arange(3) != end] = np.nan
                kept[stratum] = np.nan
                if np.isfinite(limits[stratum, index, end]):
                    own.append(Mark(PREVALENCE, f"{'lower' if end == LOWER else 'upper'} bound only", own_counts[-1]))
            notes.append("; ".join(mark.text for mark in own))
            harmless.append("; ".join(filter(None, (mark.harmless if mark.counts else mark.text for mark in own))))
            quoted.append(tuple(entry for mark in own for entry in mark.counts))
        derived += own_counts
        # The share's own draws stay whole, since convergence is judged on them.
        values, behind = (
            (draws[SHARE], [counts.share(stratum) for stratum in range(len(strata))])
            if quantity.name == SHARE
            else (kept, own_counts)
        )
        stored.append(Draws(quantity.name, values.T.reshape(*posterior.shares.shape[:2], -1), strata.labels, behind))

    def by_stratum[T](by_quantity: list[T]) -> list[T]:
        return [value for stratum in range(len(strata)) for value in by_quantity[stratum :: len(strata)]]

    table = _table(
        prepared, counts, limits, by_stratum(notes), by_stratum(harmless), by_stratum(derived), by_stratum(quoted)
    )
    return Estimates(table, tuple(stored), dropped)


def _table(
    prepared: Prepared,
    counts: RiskCounts,
    limits: Floats,
    notes: list[str],
    harmless: list[str],
    derived: list[Counts],
    quoted: list[Counts],
) -> Table:
    stratum = np.repeat(np.arange(len(prepared.strata)), len(QUANTITIES))
    names = [quantity.name for quantity in QUANTITIES]
    tested = [counts.tested[index] for index in stratum]
    frame = prepared.strata.frame.iloc[stratum].reset_index(drop=True)
    frame["quantity"] = pd.Categorical(names * len(prepared.strata), names)
    frame[["median", "lower", "upper"]] = limits.reshape(-1, 3)
    frame["note"] = notes
    frame["marked"] = [bool(note) for note in notes]
    frame["tested_cases"] = [counts.ledger.values[split.both] for split in tested]
    frame["exposed_cases"] = [counts.ledger.values[split.yes] for split in tested]
    level = f"{prepared.settings.level * 100:g}%"
    columns = (
        *label_columns(prepared.strata),
        Column("quantity", "Quantity", Kind.LABEL),
        Column("median", "Median", Kind.DERIVED, derived),
        Column("lower", f"Lower {level}", Kind.DERIVED, derived),
        Column("upper", f"Upper {level}", Kind.DERIVED, derived),
        Column("note", "Note", Kind.DERIVED, quoted, instead=harmless),
        Column("marked", "Marked", Kind.DERIVED, derived),
        Column("tested_cases", "Tested cases", Kind.COUNT, [(split.both,) for split in tested]),
        Column("exposed_cases", "Exposed cases", Kind.COUNT, [(split.yes,) for split in tested]),
    )
    return Table("risk", "Estimates", frame, columns)
