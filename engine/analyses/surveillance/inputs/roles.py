"""First guesses at the columns of a table of patients, or of digitised points."""

from typing import Any

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import MONTHS_IN
from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named, only_named

_TIME = r"(months?|days?|weeks?|years?|time)"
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


def named_unit(column: str) -> str | None:
    """The one unit of time that a heading names. In 'os_5_year', that is only how far it runs."""
    units = [unit for unit in MONTHS_IN if is_named(rf"(.*\D )?({unit}( .*)?|{unit}?)", column)]
    return units[0] if len(units) == 1 else None


def guess_patients(data: Dataset) -> dict[str, Any]:
    roles = {role: name for role, pattern in _ROLES.items() if (name := only_named(data.columns, pattern))}
    first_event = {"first_event", "first_event_time"}
    unwanted = {"locoregional_time", "distant_time"} if first_event <= roles.keys() else first_event
    kept = {role: name for role, name in roles.items() if role not in unwanted}
    kept = {role: name for role, name in kept.items() if not role.startswith("had_") or f"{role[4:]}_time" in kept}
    unit = named_unit(roles.get("time", ""))
    return kept | ({"unit": unit} if unit not in (None, "months") else {})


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
