"""Patients' times to recurrence and death, read from a table or reconstructed from a published curve."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.surveillance.cohort_settings import MONTHS_IN, Curve, Patients
from obverse.engine.analyses.surveillance.inputs.times import TIME_ROLES, read_times, require_curve_unit
from obverse.engine.analyses.surveillance.inputs.undated import (
    HALFWAY,
    LEFT_OUT,
    undated_recurrences,
    unknown_recurrences,
)
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.stats.survival.guyot import Inconsistent, reconstruct
from obverse.engine.tables.checking.losses import blank_in, lacking, review_losses
from obverse.engine.tables.checking.people import one_row_each, require_single_people
from obverse.engine.tables.checking.units import unit_of
from obverse.engine.tables.column import BLANK
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.answers import yes_or_no
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.guessing.spellings import with_match
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records, load_table
from obverse.engine.tables.preparing.steps import keep_rows

LOCOREGIONAL, DISTANT, UNTYPED, NONE = range(4)
NO_FOLLOW_UP = "No follow-up time or outcome"
SOON_MONTHS = 6
FEWEST_TO_TELL = 10
MOST_WHO_RECUR = 0.8
"""In one way. A column with times for more than this share is taken to have them for the censored too."""
_OF_RECURRENCES = ("first_event", "had_locoregional", "had_distant")
_OTHER_TIME = r".*(follow|contact|last|fu|censor|death|died).*"
_DEATH = r"death|died|dead"
_DATE_OF_DEATH = rf"(.* )?({_DEATH}|deceased|dod|dth|death ?d(ate|t)|dthdt)( .*)?"
_TIME_TO_DEATH = r"(time|days|weeks|months|years) (to|until) death( .*)?|death (time|days|weeks|months|years)"
_EVENTS = {
    LOCOREGIONAL: r"(loco.?regional|local|regional|lrr?)( (recurrence|failure|relapse))?",
    DISTANT: r"distant( (recurrence|failure|relapse|metastas[ie]s))?|metastas[ie]s|dm",
    UNTYPED: r"recurrence|relapse|failure",
    NONE: rf"{_DEATH}|censored|alive|none|no event",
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
    """

    time: Floats
    died: NDArray[np.bool_]
    restricted: bool
    kind: NDArray[np.int64] | None = None
    free_time: Floats | None = None
    data: Dataset | None = None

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
    data = load_records(source, folder, task, key)
    roles = {role: getattr(source, role) for role in ("died", "start", *TIME_ROLES, *_OF_RECURRENCES)}
    require_single_people(data, roles.values())
    filtered, months = read_times(one_row_each(data, source, roles.values()), source)
    vital = yes_or_no(filtered, source.died, "died")
    _require_time_of_death(filtered, source, vital == 1)
    known, undated_losses = ~np.isnan(months["time"] + vital), []
    for role in ("locoregional_time", "distant_time"):
        if loss := undated_recurrences(filtered, source, role):
            undated_losses.append(loss)
            if loss.fate == HALFWAY:
                months[role] = np.where(loss.rows, months["time"] / 2, months[role])
            elif loss.fate == LEFT_OUT:
                known &= ~loss.rows
    if not known.any():
        raise InputError(f"No patient in {data.name} has both '{source.time}' and '{source.died}'.", f"{key}.time")
    losses = [
        blank_in(filtered, source.time, "time", np.isnan(months["time"]), remedies=_other_times(filtered, source)),
        _blank_status(filtered, source, vital),
        *undated_losses,
        *unknown_recurrences(filtered, source),
        *lacking(filtered, {role: [roles[role]] for role in (*TIME_ROLES[1:], *_OF_RECURRENCES)}),
    ]
    data = keep_rows(review_losses(filtered, losses, source.died), np.flatnonzero(known), NO_FOLLOW_UP)
    months = {role: times[known] for role, times in months.items()}
    time, died = months["time"], vital[known] == 1
    _require_deaths(data, source, died)
    if not source.has_recurrences:
        return FollowUp(time, died, source.restricted, data=data)
    if source.first_event:
        role, kind = "first_event_time", _first_events(data, source.first_event)
        seen_free = months[role]
        if (unnamed := data.labels(source.first_event).isna() & (seen_free < time - 1e-9)).any():
            problem = "an event before the end of follow-up has no kind. Name it, or leave these patients out."
            raise data.error(source.first_event, unnamed, problem, "first_event")
        onset = np.where(kind == NONE, np.nan, seen_free)
        if (undated := (kind != NONE) & np.isnan(onset)).any():
            raise data.error(source.first_event_time or "", undated, "a recurrence has no time.", role)
    else:
        times = {kind: months[f"{kind}_time"] for kind in ("locoregional", "distant")}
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
    return FollowUp(time, died, source.restricted, kind, free_time, data)


def _other_times(data: Dataset, source: Patients) -> list[Answer]:
    """Many exports have one column of times for the dead, and another for the living."""
    found, stated = data.column(source.time), source.stated("derive") or {}
    blank, answers = found.blank_cells[found.codes], []
    for name, other in data.by_name.items() if blank.any() else ():
        alike = (other.is_date, other.is_number) == (found.is_date, found.is_number) and is_named(_OTHER_TIME, name)
        if alike and name != data.find(source.died) and np.mean(~other.blank_cells[other.codes][blank]) > 0.8:
            merged = f"{source.time} or {name}"
            changes = {"derive": {**stated, merged: {"first_of": [source.time, name]}}, "time": merged}
            answers.append(data.answer(f"Where it is blank, use {name}", changes))
    return answers[:3]


def _blank_status(data: Dataset, source: Patients, vital: Floats) -> Loss:
    """Many files mark only the dead."""
    loss = blank_in(data, source.died, "died", np.isnan(vital))
    if (vital == 0).any() or not data.matches(source.died, [BLANK]).any():
        return loss
    recode = source.stated("recode") or {}
    groups = with_match(recode.get(source.died, {}), BLANK, "No")
    return replace(
        loss,
        remedies=[data.answer("Blank means alive", {"recode": {**recode, source.died: groups}})],
        acceptance=data.answer("Leave them out", {"accept": [*data.accepted, loss.name]}, assumed_before=True),
        doubt="Everyone who is left has died",
    )


def _require_time_of_death(data: Dataset, source: Patients, died: Mask) -> None:
    """A last contact is often the last visit, with the death in a column of its own."""
    made = next(
        (name for name, how in source.derive.items() if how.between and level_key(name) == level_key(source.time)), None
    )
    last = source.derive[made].between[1] if made else source.time
    end = data.column(last)
    unit = unit_of(data, source.time).time or source.unit
    for name, other in data.by_name.items():
        if end.is_date and is_named(_DATE_OF_DEATH, name) and other.is_date:
            later = (other.days[other.codes] - end.days[end.codes]) / np.timedelta64(1, "D") * MONTHS_IN["days"]
        elif end.is_number and is_named(_TIME_TO_DEATH, name) and (unit_of(data, name).time or unit) == unit:
            later = (other.cells.number[other.codes] - end.cells.number[end.codes]) * MONTHS_IN[unit]
        else:
            continue
        # Within a month, the two may only be rounded differently.
        if (cut_short := died & (later > 1)).any():
            remedy = data.answer(f"Follow the dead to {name}", _ending_at(source, name, last, made))
            problem = f"these patients would be taken to have died then, but their '{name}' is later."
            error = data.error(last, cut_short, problem, "time")
            data.confirm(f"later {name}", error, f"{last} is right as it is", [remedy])


def _ending_at(source: Patients, death: str, last: str, made: str | None) -> dict[str, Any]:
    """The keys that prefer `death` to `last`, which is the follow-up itself or the end of the new column `made`."""
    merged, stated = f"{death} or {last}", source.stated("derive") or {}
    either = {merged: {"first_of": [death, last]}}
    if made is None:
        return {"derive": stated | either, "time": merged}
    derived: dict[str, Any] = {}
    for name, how in stated.items():
        derived |= either | {name: how | {"between": [how["between"][0], merged]}} if name == made else {name: how}
    return {"derive": derived}


def _require_deaths(data: Dataset, source: Patients, died: Mask) -> None:
    """Registries code vital status either way round, which its heading or the first events can show."""
    labels, recode = data.labels(source.died), source.stated("recode") or {}
    swapped = {"alive": list(labels[died].unique()), "dead": list(labels[~died].unique())}
    remedies = []
    if not data.is_recoded(source.died):
        remedies.append(data.answer("It is the other way round", {"recode": {**recode, source.died: swapped}}))
    in_words = any(re.search(f"{_DEATH}|deceased|alive|living", level_key(label)) for label in labels.categories)
    contradicted, problem = np.zeros(len(data), bool), ""
    if source.first_event:
        events = data.labels(source.first_event, "first_event")
        contradicted = ~died & events.isin([one for one in events.categories if re.fullmatch(_DEATH, level_key(one))])
        problem = f"these patients are alive here, but their '{source.first_event}' is death."
    if not (contradicted.any() or in_words) and is_named(r"(is )?(alive|living|survived|censor\w*|cnsr)", source.died):
        contradicted, problem = died, "these patients count as dead, though the heading suggests that they are alive."
    if contradicted.any():
        error = data.error(source.died, contradicted, problem, "died")
        data.confirm(f"deaths in {source.died}", error, f"{source.died} is right as it is", remedies)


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
        data = review_losses(data, ())
        require_curve_unit(data, curve, table.time, key)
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
