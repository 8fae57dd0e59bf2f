"""First guesses at the columns of a table of patients, or of digitised points."""

from typing import Any

import numpy as np

from obverse.engine.errors import InputError
from obverse.engine.surveillance.cohort_settings import MONTHS_IN
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.names import is_named, only_named

_TIME = r"(months?|days?|weeks?|years?|time)"
_ROLES = {
    "time": rf"((survival|follow ?up|fu|os) )?{_TIME}|futime|{_TIME} (to death|of follow ?up)",
    "died": r"died|dead|death|(vital|survival|os) status( recode.*)?|status",
    "first_event": r"first event( type)?|event type",
    "first_event_time": rf"(first )?event {_TIME}|{_TIME} to (first )?event",
    "locoregional_time": rf"(loco ?regional|local) ((recurrence|failure) )?{_TIME}",
    "distant_time": rf"distant ((recurrence|failure) )?{_TIME}",
}


def guess_patients(data: Dataset) -> dict[str, Any]:
    roles = {role: name for role, pattern in _ROLES.items() if (name := only_named(data.columns, pattern))}
    first_event = {"first_event", "first_event_time"}
    unwanted = {"locoregional_time", "distant_time"} if first_event <= roles.keys() else first_event
    units = [unit for unit in MONTHS_IN if unit != "months" and is_named(f"(.* )?{unit}?( .*)?", roles.get("time", ""))]
    return {role: name for role, name in roles.items() if role not in unwanted} | ({"unit": units[0]} if units else {})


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
