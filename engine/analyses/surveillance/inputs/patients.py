"""Patients' times to recurrence and death, read from a table or reconstructed from a published curve."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.surveillance.cohort_settings import MONTHS_IN, Curve, Patients
from obverse.engine.analyses.surveillance.inputs.roles import named_unit
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.stats.survival.guyot import Inconsistent, reconstruct
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.answers import yes_or_no
from obverse.engine.tables.guessing.repeats import without_repeats
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records, load_table
from obverse.engine.tables.preparing.steps import keep_rows

LOCOREGIONAL, DISTANT, UNTYPED, NONE = range(4)
NO_FOLLOW_UP = "No follow-up time or outcome"
LONGEST_MONTHS, SOON_MONTHS = 1200, 6
FEWEST_TO_TELL = 10
MOST_WHO_RECUR = 0.8
"""In one way. A column with times for more than this share is taken to have them for the censored too."""
_EVENTS = {
    LOCOREGIONAL: r"(loco.?regional|local|regional|lrr?)( (recurrence|failure|relapse))?",
    DISTANT: r"distant( (recurrence|failure|relapse|metastas[ie]s))?|metastas[ie]s|dm",
    UNTYPED: r"recurrence|relapse|failure",
    NONE: r"death|died|dead|censored|alive|none|no event",
}


@dataclass(frozen=True)
class FollowUp:
    """Patients' times to death and to first recurrence, in months from the end of treatment.

    Attributes
    ----------
    time : ndarray, shape (patients,)
        To death or last follow-up.
    died : ndarray of bool, shape (patients,)
        Whether follow-up ended in death or, for a reconstructed curve, in its event.
    restricted : bool
        Whether disclosure rules apply to these patients.
    kind : ndarray of int, shape (patients,), optional
        Of the first recurrence, where recurrences are recorded: `LOCOREGIONAL`, `DISTANT`, `UNTYPED` or `NONE`.
    free_time : ndarray, shape (patients,), optional
        Until that recurrence, or else until the patient was last known to be free of one.
    data : Dataset, optional
        The table that they came from.
    filtered : Dataset, optional
        That table with those who have no follow-up still in it.
    """

    time: Floats
    died: NDArray[np.bool_]
    restricted: bool
    kind: NDArray[np.int64] | None = None
    free_time: Floats | None = None
    data: Dataset | None = None
    filtered: Dataset | None = None

    @property
    def died_free(self) -> NDArray[np.bool_]:
        """Who died while known to have no recurrence."""
        assert self.kind is not None and self.free_time is not None
        return np.asarray(self.died & (self.kind == NONE) & (self.free_time >= self.time))

    def until(self, horizon: float) -> "FollowUp":
        """Censor everyone at a horizon.

        Parameters
        ----------
        horizon : float
            In months. An event at exactly that time still counts.

        Returns
        -------
        FollowUp
            The same patients, without later deaths and recurrences.
        """
        cut = replace(self, time=np.minimum(self.time, horizon), died=self.died & (self.time <= horizon))
        if self.kind is None or self.free_time is None:
            return cut
        return replace(
            cut,
            kind=np.where(self.free_time <= horizon, self.kind, NONE),
            free_time=np.minimum(self.free_time, horizon),
        )


def read_patients(source: Patients, folder: Path, key: str, task: Task) -> FollowUp:
    data = filtered = without_repeats(load_records(source, folder, task, key))
    known = ~np.isnan(_months(data, source, "time") + yes_or_no(data, source.died, "died"))
    if not known.any():
        raise InputError(f"No patient in {data.name} has both '{source.time}' and '{source.died}'.", f"{key}.time")
    data = keep_rows(data, np.flatnonzero(known), NO_FOLLOW_UP)
    time, died = _months(data, source, "time"), yes_or_no(data, source.died, "died") == 1
    if not source.has_recurrences:
        return FollowUp(time, died, source.restricted, data=data, filtered=filtered)
    if source.first_event:
        role, kind = "first_event_time", _first_events(data, source.first_event)
        seen_free = _months(data, source, role)
        if (unnamed := data.labels(source.first_event).isna() & (seen_free < time - 1e-9)).any():
            problem = "an event before the end of follow-up has no kind. Name it, or leave these patients out."
            raise data.error(source.first_event, unnamed, problem, "first_event")
        onset = np.where(kind == NONE, np.nan, seen_free)
        if (undated := (kind != NONE) & np.isnan(onset)).any():
            raise data.error(source.first_event_time or "", undated, "a recurrence has no time.", role)
    else:
        times = {kind: _months(data, source, f"{kind}_time") for kind in ("locoregional", "distant")}
        local, distant = (_onsets(data, source, *own) for own in times.items())
        seen_free = np.fmin(times["locoregional"], times["distant"])
        onset = np.fmin(local, distant)
        # When both are found at once, the distant one decides what follows.
        kind = np.select([distant == onset, local == onset], [DISTANT, LOCOREGIONAL], NONE)
        role = "distant_time" if (distant > time).any() else "locoregional_time"
    if (late := onset > time + 1e-9).any():
        raise data.error(
            getattr(source, role), late, f"a recurrence comes after the end of follow-up, '{source.time}'.", role
        )
    # Vital status is often known for years after the last scan. Someone who dies soon after one is taken to be free.
    # A 0 is only a filler.
    seen_free = np.where((seen_free == 0) | (died & (time - seen_free <= SOON_MONTHS)), time, seen_free)
    free_time = np.fmin(np.where(kind == NONE, seen_free, onset), time)
    return FollowUp(time, died, source.restricted, kind, free_time, data, filtered)


def _months(data: Dataset, source: Patients, role: str) -> Floats:
    if (column := getattr(source, role)) is None:
        return np.full(len(data), np.nan)
    times = data.numbers(column, role)
    if (negative := times < 0).any():
        raise data.error(column, negative, f"the time {times[negative][0]:g} is negative.", role)
    if (named := named_unit(column)) not in (None, source.unit):
        problem = f"'{column}' seems to be in {named}, but times are taken to be in {source.unit}."
        raise InputError(f"{problem} Set the unit, or rename the column.", data.field("unit"))
    if (endless := times * MONTHS_IN[source.unit] > LONGEST_MONTHS).any():
        problem = f"{times[endless][0]:g} {source.unit} is over 100 years. Check the unit, and blank any code for none."
        raise data.error(column, endless, problem, "unit")
    return times * MONTHS_IN[source.unit]


def _onsets(data: Dataset, source: Patients, kind: str, times: Floats) -> Floats:
    """NaN for those who did not recur."""
    role, flag = f"{kind}_time", f"had_{kind}"
    if column := getattr(source, flag):
        had = yes_or_no(data, column, flag)
        if (unclear := np.where(np.isnan(times), had == 1, np.isnan(had))).any():
            raise data.error(column, unclear, "a recurrence needs both a yes and a time.", flag)
        return np.where(had == 1, times, np.nan)
    given = np.count_nonzero(~np.isnan(times))
    if given >= FEWEST_TO_TELL and (given > MOST_WHO_RECUR * len(times) or 2 * np.sum(times == 0) > given):
        raise InputError(
            f"In {data.name}, '{getattr(source, role)}' seems to have times for patients who did not recur. Choose the "
            f"column that says who did ('{flag}'), or leave their times blank.",
            data.field(flag),
        )
    return times


def _first_events(data: Dataset, column: str) -> NDArray[np.int64]:
    labels = data.labels(column, "first_event")
    kinds = [
        next((kind for kind, words in _EVENTS.items() if re.fullmatch(words, level_key(label))), -1)
        for label in labels.categories
    ]
    if unknown := [label for label, kind in zip(labels.categories, kinds, strict=True) if kind < 0]:
        problem = f"recode {quoted(unknown)} as locoregional, distant, recurrence, death or censored."
        raise data.error(column, labels.isin(unknown), problem, "first_event")
    return np.asarray(np.array([*kinds, NONE])[labels.codes])


@dataclass(frozen=True)
class ReconstructedCurve:
    points: Floats
    """As digitised: months and proportions."""
    patients: FollowUp
    repairs: tuple[str, ...]


def rebuild(curve: Curve, folder: Path, key: str, task: Task) -> ReconstructedCurve:
    """Check a published Kaplan-Meier curve, and reconstruct its patients (Guyot et al. 2012).

    Parameters
    ----------
    curve : Curve
        Its points, as proportions or percentages, and its numbers at risk.
    folder : Path
        Where a table of points is looked for.
    key : str
        The curve's dotted study key, for errors.
    task : Task
        For progress and cancellation.

    Returns
    -------
    ReconstructedCurve
        The points and the patients, in months, with any repairs.
    """
    points, data = np.array(curve.points, float), None
    if (table := curve.table) is not None:
        data = load_table(table, folder, task, f"{key}.table")
        points = np.column_stack([data.numbers(table.time, "time"), data.numbers(table.survival, "survival")])
        points = points[np.isfinite(points).all(axis=1)]
    points = points * [MONTHS_IN[curve.unit], 0.01 if points[:, 1].max(initial=0) > 1.5 else 1]
    if not len(points) or points[:, 1].min() < -0.02 or points[:, 1].max() > 1.05:
        raise InputError("The curve's points must lie between 0 and 1, or between 0 and 100 percent.", key)
    order = points[np.argsort(points[:, 0], kind="stable"), 1]
    if order[-1] > order[0] + 0.05:
        raise InputError("The curve rises. Give the share still free of the event, and one arm only.", key)
    if (order - np.minimum.accumulate(order)).max() > 0.05:
        raise InputError("The curve goes back up by over 5 points. Keep one arm only, and remove stray points.", key)
    starts = np.array(curve.at_risk_times) * MONTHS_IN[curve.unit]
    try:
        found = reconstruct(points[:, 0], points[:, 1].clip(0), starts, np.array(curve.at_risk), curve.events)
    except Inconsistent as problem:
        raise InputError(f"{problem} Check the numbers at risk and the axes.", f"{key}.at_risk") from None
    repairs = found.repairs
    if curve.events is not None and abs(found.event.sum() - curve.events) > max(2, 0.02 * curve.events):
        repairs += (f"The curve allows {found.event.sum():,} events, where {curve.events:,} are reported.",)
    return ReconstructedCurve(points, FollowUp(found.time, found.event, restricted=False, data=data), repairs)
