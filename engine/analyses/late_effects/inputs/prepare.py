"""Reading and checking a late-effects study."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.late_effects.inputs.codes import icd10_title
from obverse.engine.analyses.late_effects.inputs.events import Records, Registers, read_events, read_registers
from obverse.engine.analyses.late_effects.inputs.exposures import Exposed, read_exposures
from obverse.engine.analyses.late_effects.inputs.persons import People, read_people
from obverse.engine.analyses.late_effects.inputs.rows import RowFlow
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy, Persons
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.study.study import Study
from obverse.engine.tables.checking.losses import lacking, review_losses
from obverse.engine.tables.checking.people import one_row_each, require_single_people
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
    def row_flow(self) -> dict[str, RowFlow]:
        return {"Persons": self.people.row_flow, "Exposures": self.exposed.row_flow, "Events": self.records.row_flow}

    @property
    def restricted(self) -> bool:
        """A count of linked rows is as restricted as any of their tables."""
        return any(own.restricted for own in self.row_flow.values())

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
        """Find who has a code during follow-up, controls too, and when they first do.

        Parameters
        ----------
        code : int
            Its place in ``records.codes``.
        outpatient : bool
            Whether outpatient records count.

        Returns
        -------
        people : ndarray of int, shape (cases,)
            Ascending.
        days : ndarray, shape (cases,)
            Of each one's first record after entry, in days since 1970.
        """
        own = self.records.of(code)
        person, day = self.records.person[own], self.records.day[own]
        counts = (day > self.people.entry[person]) & (outpatient | ~self.records.outpatient[own])
        person, day = person[counts], day[counts]
        first = np.ones(len(person), bool)
        first[1:] = person[1:] != person[:-1]
        return person[first], day[first]

    def not_at_risk(self, code: int) -> NDArray[np.int64]:
        """Find who cannot have a code: those not of its sex, and those in whom it would be taken for a relapse.

        Parameters
        ----------
        code : int
            Its place in ``records.codes``.

        Returns
        -------
        ndarray of int
            The people, ascending, controls too.
        """
        sex, relapsing = self.records.only_in[code], self.records.had_first.get(code, np.zeros(0, np.int64))
        return np.union1d(np.flatnonzero(np.asarray(self.people.sex != sex)), relapsing) if sex else relapsing


def prepare(study: Study, task: Task) -> Prepared:
    """Read and link the persons, exposures and events, and fix each person's entry and exit.

    Parameters
    ----------
    study : Study
        One whose settings are a `LateEffectsStudy`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Prepared
        The linked records, with times in days since 1970, and what became of every row.

    Raises
    ------
    InputError
        If the settings or the data cannot be used.
    """
    settings = cast(LateEffectsStudy, study.settings)
    task.report("Reading the registers")
    data = {
        key: load_records(source, study.folder, task, key)
        for key in ("persons", "exposures", "events", "titles")
        if (source := getattr(settings, key))
    }
    data["persons"] = _one_row_each(data["persons"], settings.persons)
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
    death = settings.persons.death.column if settings.persons.death else None
    optional: dict[str, dict[str, Iterable[str | None]]] = {
        "persons": {"death.column": [death], "primary": [settings.persons.primary], "sex": [settings.persons.sex]},
        "exposures": {"name": [settings.exposures.name], "each": settings.exposures.each},
        "events": {"code": settings.events.code[:1]},
    }
    for key, own in (("persons", people), ("exposures", exposed), ("events", records)):
        losses = [*own.row_flow.losses, *lacking(data[key], optional[key])]
        data[key] = review_losses(data[key], losses, death if key == "persons" else None)
    return Prepared(settings, people, exposed, registers, records, titles, tuple(data.values()))


def _one_row_each(data: Dataset, source: Persons) -> Dataset:
    used = [source.sex, source.birth, source.index, source.end, source.group, source.matched_to, source.primary]
    used.append(source.death.column if source.death else None)
    require_single_people(data, used)
    return one_row_each(data, source, used, linked=True)
