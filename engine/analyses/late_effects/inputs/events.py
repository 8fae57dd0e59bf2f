"""Dated diagnoses and visits."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs import codes as code_lists
from obverse.engine.analyses.late_effects.inputs.persons import FEMALE, MALE, UNKNOWN, People
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, RowFlow, day_of, read_days
from obverse.engine.analyses.late_effects.settings import Coverage, LateEffectsStudy
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

MOST_CODES, MOST_REGISTERS = 50_000, 12
NOT_STATED = "Not stated"
LONGEST_GAP = 31
NO_CODE, EXCLUDED, RELAPSE = "No code", "An excluded code", "The person's own first cancer"
ONLY_FOR = {sex: f"A code for {sex.lower()}s only" for sex in (FEMALE, MALE)}
STILL_VISITS = {NO_CODE, EXCLUDED, RELAPSE, *ONLY_FOR.values()}


@dataclass(frozen=True)
class Registers:
    """Each covers the time after its start, up to and including its end."""

    names: tuple[str, ...]
    of_row: Ints
    start: Floats
    end: Floats
    outpatient: Mask

    @property
    def covered(self) -> tuple[float, float]:
        return self.start.min(), self.end.max()


@dataclass(frozen=True)
class Records:
    """One for each code of each usable row, from before entry too, in order of code, person and day."""

    codes: tuple[str, ...]
    only_in: tuple[str, ...]
    """For each code, the sex that can have it, if only one can."""
    had_first: dict[int, Ints]
    """For a code that was somebody's first cancer, those people."""
    first: Ints
    """Where each code's records begin, and where the last one's end."""
    person: Ints
    day: Floats
    outpatient: Mask
    visits: Ints
    """Person by register: the days of follow-up with a record."""
    sex_unread: bool
    """Whether some codes are of one sex, but the persons' file does not say which of its values that is."""
    row_flow: RowFlow

    def of(self, code: int) -> slice:
        return slice(self.first[code], self.first[code + 1])


def read_registers(data: Dataset, settings: LateEffectsStudy) -> Registers:
    source, names, of_row = settings.events, ["All records"], np.zeros(len(data), np.int64)
    if source.source:
        labels = data.labels(source.source, "source")
        if len(labels.categories) > MOST_REGISTERS:
            problem = f"'{source.source}' names over {MOST_REGISTERS} registers. Gather them by recoding."
            raise InputError(problem, "events.source")
        categories = list(labels.categories)
        if labels.isna().any():
            categories.append(NOT_STATED)
        found, places = np.unique(categories, return_inverse=True)
        names, of_row = found.tolist(), places[labels.codes]
    keys = [level_key(name) for name in names]
    for name in settings.coverage:
        if level_key(name) not in keys:
            hint = suggestion(name, names) if source.source else "Choose the events' column of registers."
            raise InputError(f"No event is from the register '{name}'. {hint}", "coverage")
    stated = {level_key(name): own for name, own in settings.coverage.items()}
    periods = [stated.get(key, Coverage()) for key in keys]
    start = np.maximum([day_of(own.start, -np.inf) for own in periods], day_of(settings.study_start, -np.inf)) - 1
    end = np.minimum([day_of(own.end, np.inf) for own in periods], day_of(settings.study_end, np.inf))
    named = np.ones(len(names), bool)
    if NOT_STATED in names and level_key(NOT_STATED) not in stated and len(names) > 1:
        # It must have come from one of the others, and so lengthens nobody's follow-up.
        named[names.index(NOT_STATED)] = False
        start[~named], end[~named] = start[named].min(), end[named].max()
    _require_no_gap(start[named], end[named])
    wanted = {re.sub(r"\W", "", level_key(name)) for name in source.outpatient}
    outpatient = np.array([re.sub(r"\W", "", key) in wanted for key in keys])
    if "outpatient" in source.model_fields_set and wanted and not outpatient.any():
        raise InputError(f"No event is from {quoted(source.outpatient, last='or')}.", "events.outpatient")
    return Registers(tuple(names), of_row, start, end, outpatient)


def _require_no_gap(start: Floats, end: Floats) -> None:
    """Time in which no event could be recorded would count as time without events."""
    order = np.argsort(start[start < end])
    opens, closed = start[start < end][order][1:], np.maximum.accumulate(end[start < end][order])[:-1]
    if (gaps := opens - closed > LONGEST_GAP).any():
        first, last = (np.datetime64(int(day), "D") for day in (closed[gaps][0] + 1, opens[gaps][0]))
        problem = (
            f"No register covers {first} to {last}. Study one side of that gap, with 'study_start' or 'study_end'."
        )
        raise InputError(problem, "coverage")


def read_events(data: Dataset, settings: LateEffectsStudy, people: People, registers: Registers) -> Records:
    source, row_flow, register = settings.events, RowFlow(data, settings.events.restricted), registers.of_row
    person, (day, unreadable) = people.of_rows(source.id, row_flow), read_days(data, source.date, "date")
    row_flow.set_aside(unreadable, "Unreadable date", column=source.date)
    row_flow.set_aside(np.isnan(day), "No date", column=source.date)
    slack = YEAR / 2 if people.row_flow.data.is_number(settings.persons.birth) else 0.0
    row_flow.set_aside(day < people.birth[person] - slack, "Dated before birth", column=source.date)
    row_flow.set_aside(day > people.exit[person], "Dated after exit")
    early = day <= people.entry[person]
    uncovered = (day <= registers.start[register]) | (day > registers.end[register])
    row_flow.set_aside(uncovered & ~early, "Outside its register's coverage", fault=False)
    seen = pd.DataFrame({"cell": person * len(registers.names) + register, "day": day})[row_flow.used & ~early]
    visits = np.bincount(seen.drop_duplicates()["cell"], minlength=len(people) * len(registers.names))

    codes, row, code = _coded(data, settings)

    def keep(wanted: Mask, reason: str, fault: bool) -> None:
        """A row is set aside once it has no code left."""
        nonlocal row, code
        row, code = row[wanted], code[wanted]
        row_flow.set_aside(np.bincount(row, minlength=len(data)) == 0, reason, fault)

    icd10, lists = source.code_system == "icd10", settings.codes
    keep(row_flow.used[row], NO_CODE, fault=False)
    keep(~code_lists.among(codes, lists.excluded, icd10, "codes.excluded")[code], EXCLUDED, fault=False)
    had_first: dict[int, Ints] = {}
    if settings.persons.primary:
        own = pd.Index([level_key(name) for name in codes]).get_indexer(pd.Index(people.primary))
        keep(own[person[row]] != code, RELAPSE, fault=False)
        had_first = {int(first): np.flatnonzero(own == first) for first in np.unique(own[own >= 0])}
    only_in, sex_unread = np.full(len(codes), "", object), False
    known = set(people.sex.categories)
    for sex, other, stated, usual in (
        (FEMALE, MALE, lists.female, code_lists.FEMALE),
        (MALE, FEMALE, lists.male, code_lists.MALE),
    ):
        default = usual if icd10 else ()
        chosen = code_lists.among(codes, default if stated is None else stated, icd10, f"codes.{sex.lower()}")
        if sex in known or known - {UNKNOWN} == {other}:
            only_in[chosen] = sex
            keep(~chosen[code] | np.asarray(people.sex == sex)[person[row]], ONLY_FOR[sex], True)
        else:
            sex_unread |= bool(chosen.any())
    row_flow.set_aside(early, "Before entry, so used only in the validation checks", fault=False)
    row_flow.require_some("a diagnosis during anyone's follow-up")
    order = np.argsort((code * len(people) + person[row]) * 2**18 + (day[row] - day[row].min()).astype(np.int64))
    row = row[order]
    return Records(
        codes,
        tuple(only_in),
        had_first,
        np.searchsorted(code[order], np.arange(len(codes) + 1)),
        person[row],
        day[row],
        registers.outpatient[register[row]],
        visits.reshape(len(people), -1),
        sex_unread,
        row_flow,
    )


def _coded(data: Dataset, settings: LateEffectsStudy) -> tuple[tuple[str, ...], Ints, Ints]:
    """The codes in alphabetical order, and the row and code of each mention."""
    source = settings.events
    columns = [code_lists.codes_in(data, name, "code", source.code_system == "icd10") for name in source.code]
    spelt = {level_key(code): code for _, cells in columns for cell in cells for code in cell}
    if len(spelt) > MOST_CODES:
        raise InputError(f"The events have {len(spelt):,} different codes; the limit is {MOST_CODES:,}.", "events.code")
    place = {key: number for number, key in enumerate(sorted(spelt))}
    rows, codes = [], []
    for cell_of_row, cells in columns:
        sizes = np.array([len(cell) for cell in cells])
        listed = np.array([place[level_key(code)] for cell in cells for code in cell], np.int64)
        mentions = sizes[cell_of_row]
        row = np.repeat(np.arange(len(data)), mentions)
        rows.append(row)
        codes.append(listed[(np.cumsum(sizes)[cell_of_row] - np.cumsum(mentions))[row] + np.arange(len(row))])
    return tuple(spelt[key] for key in place), np.concatenate(rows), np.concatenate(codes)
