"""Dated diagnoses and visits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.codes import icd10
from obverse.engine.analyses.late_effects.inputs.codes.lists import among, outcomes_of
from obverse.engine.analyses.late_effects.inputs.codes.strays import STRAY
from obverse.engine.analyses.late_effects.inputs.codes.systems import Reader, expanded, read_codes
from obverse.engine.analyses.late_effects.inputs.persons import FEMALE, MALE, UNKNOWN, People
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, RowFlow, day_of, read_days
from obverse.engine.analyses.late_effects.inputs.span import Unrecorded, unrecorded
from obverse.engine.analyses.late_effects.settings import Coverage, LateEffectsStudy
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.tables.checking.losses import review_losses
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

MOST_REGISTERS = 12
NOT_STATED = "Not stated"
LONGEST_GAP = 31
NO_CODE, EXCLUDED, RELAPSE = "No code", "An excluded code", "The person's own first cancer"
ONLY_FOR = {sex: f"A code for {sex.lower()}s only" for sex in (FEMALE, MALE)}
STILL_VISITS = {NO_CODE, STRAY, EXCLUDED, RELAPSE, *ONLY_FOR.values()}


@dataclass(frozen=True)
class Registers:
    """Each covers the time after its start, up to and including its end."""

    names: tuple[str, ...]
    of_row: Ints
    start: Floats
    end: Floats
    outpatient: Mask
    recoded: Floats
    """The days after which the code system changes."""

    @property
    def covered(self) -> tuple[float, float]:
        return self.start.min(), self.end.max()


@dataclass(frozen=True)
class Records:
    """One for each outcome of each usable row, from before entry too, in order of outcome, person and day."""

    codes: tuple[str, ...]
    """The outcomes: codes, or groups of them."""
    systems: frozenset[str]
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
    unrecorded: Unrecorded | None
    row_flow: RowFlow

    def of(self, code: int) -> slice:
        return slice(self.first[code], self.first[code + 1])

    def first_after(self, entry: Floats) -> tuple[Ints, Floats]:
        """The person and day of each first record of an outcome during follow-up."""
        later = np.flatnonzero(self.day > entry[self.person])
        pairs = np.searchsorted(self.first, later, "right") * len(entry) + self.person[later]
        first = later[np.diff(pairs, prepend=-1) != 0]
        return self.person[first], self.day[first]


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
    recoded = [day for rule in source.systems for day in (day_of(rule.start, -np.inf) - 1, day_of(rule.end, np.inf))]
    return Registers(tuple(names), of_row, start, end, outpatient, np.array(recoded))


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


def read_events(
    data: Dataset, settings: LateEffectsStudy, people: People, registers: Registers, reader: Reader
) -> Records:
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

    mentions = read_codes(data, source, day, row_flow.used, reader)
    codes, row, code, systems = mentions.codes, mentions.row, mentions.code, mentions.systems
    row_flow.losses += mentions.strays.losses(data, source, day, row_flow.used.copy())
    row_flow.set_aside(mentions.strays.rows & (np.bincount(row, minlength=len(data)) == 0), STRAY)

    def keep(wanted: Mask, reason: str, fault: bool) -> None:
        """A row is set aside once it has no code left."""
        nonlocal row, code
        row, code = row[wanted], code[wanted]
        row_flow.set_aside(np.bincount(row, minlength=len(data)) == 0, reason, fault)

    keep(row_flow.used[row], NO_CODE, fault=False)
    keep(~among(codes, settings.codes.excluded, systems, "codes.excluded")[code], EXCLUDED, fault=False)
    keep(_places(people.primary, codes)[person[row]] != code, RELAPSE, fault=False)
    only_in, sex_unread = _sexes_of(codes, systems, settings, people)
    for sex, reason in ONLY_FOR.items():
        keep((only_in != sex)[code] | np.asarray(people.sex == sex)[person[row]], reason, fault=True)
    row_flow.set_aside(early, "Before entry, so used only in the validation checks", fault=False)
    if not row_flow.used.any():
        review_losses(data, row_flow.losses)  # a question says more than the error would
    row_flow.require_some("a diagnosis during anyone's follow-up")

    gathered = outcomes_of(codes, settings.codes, systems)
    outcomes = tuple(sorted({name for own in gathered for name in own}, key=level_key))
    place = {name: number for number, name in enumerate(outcomes)}
    mention, code = expanded(code, [[place[name] for name in own] for own in gathered])
    row, sexes = row[mention], dict[str, set[str]]()
    for own, sex in zip(gathered, only_in, strict=True):
        for name in own:
            sexes.setdefault(name, set()).add(sex)
    order = np.argsort((code * len(people) + person[row]) * 2**18 + (day[row] - day[row].min()).astype(np.int64))
    row, first = row[order], _places(people.primary, outcomes)
    return Records(
        outcomes,
        systems,
        tuple(min(sexes[name]) if len(sexes[name]) == 1 else "" for name in outcomes),
        {int(own): np.flatnonzero(first == own) for own in np.unique(first[first >= 0])},
        np.searchsorted(code[order], np.arange(len(outcomes) + 1)),
        person[row],
        day[row],
        registers.outpatient[register[row]],
        visits.reshape(len(people), -1),
        sex_unread,
        unrecorded(day, people, settings),
        row_flow,
    )


def _places(cancers: pd.Categorical, codes: Sequence[str]) -> Ints:
    """Of each person's first cancer among some codes, or -1."""
    place = {level_key(code): number for number, code in enumerate(codes)}
    return np.take([*(place.get(level_key(name), -1) for name in cancers.categories), -1], cancers.codes)


def _sexes_of(
    codes: Sequence[str], systems: frozenset[str], settings: LateEffectsStudy, people: People
) -> tuple[np.ndarray, bool]:
    """The one sex that can have each code, if any; and whether the persons' file hides which of its values that is."""
    only_in, unread, known = np.full(len(codes), "", object), False, set(people.sex.categories)
    for sex, other, stated, usual in (
        (FEMALE, MALE, settings.codes.female, icd10.FEMALE),
        (MALE, FEMALE, settings.codes.male, icd10.MALE),
    ):
        default = () if systems == {"other"} else usual
        chosen = among(codes, default if stated is None else stated, systems, f"codes.{sex.lower()}")
        if settings.revision == 1 and stated is None:
            chosen &= ~np.isin(codes, icd10.ADDED_IN_REVISION_2)
        if sex in known or known - {UNKNOWN} == {other}:
            only_in[chosen] = sex
        else:
            unread |= bool(chosen.any())
    return only_in, unread
