"""First guesses at the columns of a table of patients, or of digitised points."""

from typing import Any

import numpy as np

from obverse.engine.base.errors import InputError
from obverse.engine.tables.checking.units import unit_of
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.identifiers import guess_person
from obverse.engine.tables.guessing.names import is_named, named_roles

_TIME = r"(months?|days?|weeks?|years?|yrs|time)"
START = (
    r"(date of )?(surgery|operation|op|resection|(treatment|tx|rt|radiotherapy) (end|completion)|end of treatment)"
    r"( date)?"
)
_LAST_SEEN = r"(date of )?last (contact|follow ?up|fu|seen|visit)( date)?"
_ROLES = {
    "time": rf"((survival|follow ?up|fu|os) )?{_TIME}|futime|{_TIME} (to death|of follow ?up)",
    "died": r"died|dead|death|(vital|survival|os) status( recode.*)?|status",
    "first_event": r"first event( type)?|event type",
    "first_event_time": rf"(first )?event {_TIME}|{_TIME} to (first )?event",
    "locoregional_time": rf"(loco ?regional|local) ((recurrence|failure) )?{_TIME}",
    "distant_time": rf"distant ((recurrence|failure) )?{_TIME}",
    "had_locoregional": r"(had )?(loco ?regional|local)( (recurrence|failure))?( (event|status))?",
    "had_distant": r"(had )?distant( (recurrence|failure))?( (event|status))?",
}


def guess_patients(data: Dataset) -> dict[str, Any]:
    columns = [name for name in data.columns if not _is_calendar_year(data, name)]
    roles = named_roles(columns, _ROLES)
    dated = named_roles(columns, {"time": _LAST_SEEN, "start": START})
    if "time" not in roles and "time" in dated and data.column(dated["time"]).is_date:
        roles |= dated
    first_event = {"first_event", "first_event_time"}
    unwanted = {"locoregional_time", "distant_time"} if first_event <= roles.keys() else first_event
    kept = {role: name for role, name in roles.items() if role not in unwanted}
    kept = {role: name for role, name in kept.items() if not role.startswith("had_") or f"{role[4:]}_time" in kept}
    unit = unit_of(data, roles["time"]).time if "time" in roles else None
    return kept | guess_person(data) | ({"unit": unit} if unit not in (None, "months") else {})


def _is_calendar_year(data: Dataset, name: str) -> bool:
    smallest = float(np.nanmin(data.column(name).cells.number, initial=np.inf))
    return is_named(r".*\b(years?|yrs)\b.*", name) and smallest >= 1900


def curve_arms(data: Dataset) -> dict[str, list[list[float]]]:
    """The points of each curve in a file: two columns of numbers, time first, and perhaps one that names the arm."""
    numbers = [name for name in data.columns if data.is_number(name)]
    arm = next(
        (name for name in data.columns if name not in numbers or is_named("arm|group|curve|treatment", name)), None
    )
    numbers = [name for name in numbers if name != arm]
    if len(numbers) != 2:
        raise InputError(f"{data.name} should have two columns of numbers, time and survival, but has {len(numbers)}.")
    numbers.sort(key=lambda name: not is_named(f"(.* )?({_TIME}|x)( .*)?", name))
    points = np.column_stack([data.numbers(name) for name in numbers])
    known = np.isfinite(points).all(axis=1)
    if arm is None:
        return {"": points[known].tolist()}
    return {name: points[known & (data.labels(arm) == name)].tolist() for name in data.labels(arm).categories}
