"""Columns of times, in months: from their unit, or from dates."""

from collections.abc import Mapping

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import MONTHS_IN, Curve, Patients
from obverse.engine.analyses.surveillance.inputs.roles import START
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.checking.units import require_no_codes, unit_of
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.names import is_named

TIME_ROLES = ("time", "first_event_time", "locoregional_time", "distant_time")
LONGEST_MONTHS = 1200
USUAL_LONGEST = (15, 480)
"""A cohort's longest follow-up, in months. Outside this, a column of unstated unit is likely in another."""
FEWEST_TO_TELL, FEWEST_RECURRENCES = 20, 10
FAR_LONGER = 12


def read_times(data: Dataset, source: Patients) -> tuple[Dataset, dict[str, Floats]]:
    """The table with remarks on how it was read, and each role's times; NaN where there is none."""
    columns = {role: column for role in TIME_ROLES if (column := getattr(source, role))}
    dated = {role: column for role, column in columns.items() if _holds_dates(data, column, role)}
    timed = {role: column for role, column in columns.items() if role not in dated}
    months = dict.fromkeys(TIME_ROLES, np.full(len(data), np.nan))
    if dated:
        start = source.start or _start_column(data, dated)
        months |= {role: _between(data, start, column, role) for role, column in dated.items()}
        data = data.with_remark(Remark(f"In {data.name}, times run from '{start}'.", caution=source.start is None))
    require_no_codes(data, source, timed.items())
    for role, column in timed.items():
        unit = _unit(data, source, timed, role)
        times = data.numbers(column, role)
        if (negative := times < 0).any():
            raise data.error(column, negative, f"the time {times[negative][0]:g} is negative.", role)
        months[role] = times * MONTHS_IN[unit]
        _require_plausible(data, source, column, times, unit, role)
        if role != "time" and unit_of(data, column).time is None:
            _require_same_unit(data, source, role, months[role], months["time"])
        if unit != source.unit:
            text = f"'{column}' of {data.name} was read in {unit}, as its heading says."
            data = data.with_remark(Remark(text, corrects=True))
    return data, months


def require_curve_unit(data: Dataset, curve: Curve, column: str, key: str) -> None:
    """The numbers at risk share the curve's unit, so a heading that names another is a question."""
    if (named := unit_of(data, data.find(column, "time")).time) not in (None, curve.unit):
        problem = f"'{column}' of {data.name} seems to be in {named}, but the curve is taken to be in {curve.unit}."
        remedy = Answer(f"It is in {named}", {f"{key}.unit": named})
        data.confirm(f"unit of {column}", InputError(problem, f"{key}.unit"), f"It is in {curve.unit}", [remedy])


def _unit(data: Dataset, source: Patients, columns: Mapping[str, str], role: str) -> str:
    """A column's own heading holds, unless the study says otherwise or another column is left in doubt."""
    named = {own: unit_of(data, column).time for own, column in columns.items()}
    unit, column = named[role], columns[role]
    if unit is None or unit == source.unit or data.accepts(f"unit of {column}"):
        return source.unit
    stated = "unit" in source.model_fields_set
    if (stated and role == "time") or (not stated and None in named.values()):
        problem = f"'{column}' seems to be in {unit}, but times are taken to be in {source.unit}."
        remedy = data.answer(f"Times are in {unit}", {"unit": unit})
        error = InputError(problem, data.field("unit"))
        data.confirm(f"unit of {column}", error, f"{column} is in {source.unit}", [remedy])
    return unit


def _require_plausible(data: Dataset, source: Patients, column: str, times: Floats, unit: str, role: str) -> None:
    def units_within(low: float, high: float) -> list[Answer]:
        fitting = [other for other, months in MONTHS_IN.items() if low <= longest * months <= high and other != unit]
        return [data.answer(f"Times are in {other}", {"unit": other}) for other in fitting]

    longest = float(np.nanmax(times, initial=0))
    if (times >= 1900).sum() == np.isfinite(times).sum() > 0 and longest < 2100 and not (times % 1 > 0).any():
        raise data.error(
            column, times >= 1900, "these are calendar years, not times. Choose or derive a duration.", role
        )
    if (endless := times * MONTHS_IN[unit] > LONGEST_MONTHS).any():
        problem = f"{times[endless][0]:g} {unit} is over 100 years. Check the unit, and blank any code for none."
        raise data.error(column, endless, problem, "unit", units_within(0, LONGEST_MONTHS))
    assumed = "unit" not in source.model_fields_set and unit_of(data, column).time is None
    if (
        assumed
        and role == "time"
        and len(times) >= FEWEST_TO_TELL
        and not USUAL_LONGEST[0] < longest < USUAL_LONGEST[1]
    ):
        problem = f"'{column}' of {data.name} names no unit, and its longest time, {longest:g}, is unusual for months."
        months = data.answer("Times are in months", {"unit": "months"}, assumed_before=True)
        raise InputError(problem, data.field("unit"), answers=[*units_within(*USUAL_LONGEST), months])


def _require_same_unit(data: Dataset, source: Patients, role: str, months: Floats, follow_up: Floats) -> None:
    """Some recur late in their follow-up, so times that would nearly all fit it in a far longer unit are suspect."""
    column, both = getattr(source, role), (months > 0) & (follow_up > 0)
    if both.sum() < FEWEST_RECURRENCES:
        return
    # With a little room, since years are often rounded.
    room = 1.1 / np.quantile(months[both] / follow_up[both], 0.95)
    fitting = [unit for unit, worth in MONTHS_IN.items() if FAR_LONGER <= worth / MONTHS_IN[source.unit] <= room]
    if not fitting:
        return
    # Left unstated, the follow-up's unit would be asked about next.
    kept = {} if unit_of(data, source.time).time else {"unit": source.unit}
    remedies = []
    for unit in sorted(fitting, key=MONTHS_IN.__getitem__, reverse=True):
        named = f"{column} in {unit}"
        derived = {**(source.stated("derive") or {}), named: {"first_of": [column]}}
        remedies.append(data.answer(f"It is in {unit}", {"derive": derived, role: named, **kept}))
    problem = (
        f"its heading names no unit, and in {source.unit} nearly all its times fall in the first tenth of the "
        f"patient's follow-up, '{source.time}'. Is it in another unit?"
    )
    data.confirm(f"unit of {column}", data.error(column, both, problem, role), f"It is in {source.unit}", remedies)


def _holds_dates(data: Dataset, column: str, role: str) -> bool:
    found = data.column(column, role)
    return bool(2 * np.count_nonzero(~np.isnat(found.days)) > np.count_nonzero(~found.blank_cells))


def _start_column(data: Dataset, dated: Mapping[str, str]) -> str:
    """Only one that is named for the end of treatment is taken without asking."""
    taken = set(map(data.find, dated.values()))
    others = [name for name in data.columns if name not in taken and _holds_dates(data, name, "start")]
    if len(named := [name for name in others if is_named(START, name)]) == 1:
        return named[0]
    problem = f"In {data.name}, {quoted(taken)} holds dates. From which date do the times run?"
    answers = [data.answer(f"From {name}", {"start": name}) for name in others[:5]]
    raise InputError(problem, data.field("start"), answers=answers)


def _between(data: Dataset, start: str, end: str, role: str) -> Floats:
    days = {}
    for own, column in (("start", start), (role, end)):
        days[own], unreadable = data.dates(column, own)
        if unreadable.any():
            raise data.error(column, unreadable, "this is not a date, as the column's other cells are.", own)
    months = (days[role] - days["start"]) / np.timedelta64(1, "D") * MONTHS_IN["days"]
    if (early := months < 0).any():
        raise data.error(end, early, f"this date is before '{start}'.", role)
    return np.asarray(months)
