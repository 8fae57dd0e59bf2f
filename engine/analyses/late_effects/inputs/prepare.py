"""Reading and checking a late-effects study."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.late_effects.inputs.codes import icd10_title
from obverse.engine.analyses.late_effects.inputs.events import Records, Registers, read_events, read_registers
from obverse.engine.analyses.late_effects.inputs.exposures import Exposed, read_exposures
from obverse.engine.analyses.late_effects.inputs.persons import People, read_people
from obverse.engine.analyses.late_effects.inputs.rows import Fates
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.study.study import Study
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records


@dataclass(frozen=True)
class Prepared:
    settings: LateEffectsStudy
    people: People
    exposed: Exposed
    registers: Registers
    records: Records
    titles: dict[str, str]
    """The user's own, by `level_key`."""
    data: tuple[Dataset, ...]

    @property
    def fates(self) -> dict[str, Fates]:
        return {"Persons": self.people.fates, "Exposures": self.exposed.fates, "Events": self.records.fates}

    @property
    def restricted(self) -> bool:
        """A count of linked rows is as restricted as any of their tables."""
        return any(own.restricted for own in self.fates.values())

    @property
    def published(self) -> bool:
        return self.settings.method == "published"

    def title(self, code: int) -> str:
        name = self.records.codes[code]
        return self.titles.get(level_key(name)) or (
            icd10_title(name) if self.settings.events.code_system == "icd10" else ""
        )

    def outcome_name(self, code: int) -> str:
        name, title = self.records.codes[code], self.title(code)
        return title if title and len(name) > 5 else f"{name} {title}".strip()

    def cause_name(self, cause: int) -> str:
        name = self.exposed.names[cause]
        return self.titles.get(level_key(name), name)

    def cases(self, code: int, outpatient: bool = True) -> tuple[NDArray[np.int64], Floats]:
        """Who has the code during follow-up, controls too, and the day of their first such record."""
        own = self.records.of(code)
        person, day = self.records.person[own], self.records.day[own]
        counts = (day > self.people.entry[person]) & (outpatient | ~self.records.outpatient[own])
        person, day = person[counts], day[counts]
        first = np.ones(len(person), bool)
        first[1:] = person[1:] != person[:-1]
        return person[first], day[first]

    def immune(self, code: int) -> NDArray[np.int64]:
        """The people who cannot have it: of the other sex, or in whom it would be taken for a relapse."""
        sex, relapsing = self.records.only_in[code], self.records.had_first.get(code, np.zeros(0, np.int64))
        return np.union1d(np.flatnonzero(np.asarray(self.people.sex != sex)), relapsing) if sex else relapsing


def prepare(study: Study, task: Task) -> Prepared:
    settings = cast(LateEffectsStudy, study.settings)
    task.report("Reading the registers")
    data = {
        key: load_records(source, study.folder, task, key)
        for key in ("persons", "exposures", "events", "titles")
        if (source := getattr(settings, key))
    }
    registers = read_registers(data["events"], settings)
    people = read_people(data["persons"], settings, registers.covered)
    task.check()
    exposed = read_exposures(data["exposures"], settings.exposures, people)
    if len(exposed.unsure) and settings.exposures.unknown == "leave out":
        people = read_people(data["persons"], settings, registers.covered, people.rows[exposed.unsure])
        exposed = read_exposures(data["exposures"], settings.exposures, people)
    task.check()
    records, titles = read_events(data["events"], settings, people, registers), {}
    if settings.titles:
        codes = data["titles"].column(settings.titles.code, "code").as_type("text").labels()
        pairs = zip(codes, data["titles"].labels(settings.titles.title, "title"), strict=True)
        titles = {level_key(code): title for code, title in pairs if isinstance(title, str)}
    return Prepared(settings, people, exposed, registers, records, titles, tuple(data.values()))
