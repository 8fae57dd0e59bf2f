"""Reading and checking a late-effects study."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.late_effects.inputs.causes import FIRST_CANCER, MOST_LEVELS, Exposed, read_factors
from obverse.engine.analyses.late_effects.inputs.codes import icd10
from obverse.engine.analyses.late_effects.inputs.codes.systems import Reader, Translation, bare
from obverse.engine.analyses.late_effects.inputs.events import Records, Registers, read_events, read_registers
from obverse.engine.analyses.late_effects.inputs.exposures import read_exposures
from obverse.engine.analyses.late_effects.inputs.histories import Histories
from obverse.engine.analyses.late_effects.inputs.persons import People, read_people
from obverse.engine.analyses.late_effects.inputs.population import DEATH, PopulationRates, read_population
from obverse.engine.analyses.late_effects.inputs.rows import RowFlow
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy, Mapping, Persons
from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task
from obverse.engine.study.study import Study
from obverse.engine.tables.checking.losses import lacking, review_losses
from obverse.engine.tables.checking.people import one_row_each, require_single_people
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records

OF_PEOPLE = ("persons", "exposures", "events", "diagnoses", "deaths", "observation")
_CONFOUNDER = (
    r"(\w+ )?(stage|grade|risk group|cent(re|er)|hospital|histology|morphology)"
    r"|(first |primary )?(cancer|tumou?r|diagnosis)( (type|group|site|code))?|primary( site)?"
)


@dataclass(frozen=True)
class Prepared:
    settings: LateEffectsStudy
    people: People
    exposed: Exposed
    registers: Registers
    records: Records
    titles: dict[str, str]
    """The user's own, by `level_key`."""
    population: PopulationRates | None
    data: tuple[Dataset, ...]

    @property
    def row_flow(self) -> dict[str, RowFlow]:
        return {"Persons": self.people.row_flow, "Exposures": self.exposed.row_flow, "Events": self.records.row_flow}

    @property
    def restricted(self) -> bool:
        """A count of linked rows is as restricted as any of their tables."""
        return any(source.restricted for key in OF_PEOPLE if (source := getattr(self.settings, key)))

    @property
    def unused_confounders(self) -> list[str]:
        """The persons' columns that are named like one."""
        source, data = self.settings.persons, self.people.row_flow.data
        used = [source.primary, source.group, *source.covariates, *self.exposed.names, *source.keep]
        return [
            name
            for name in data.columns
            if is_named(_CONFOUNDER, name)
            and level_key(name) not in map(level_key, used)
            and 1 < len(data.labels(name).categories) <= MOST_LEVELS
        ]

    @property
    def published(self) -> bool:
        return self.settings.method == "published"

    def title(self, name: str) -> str:
        """Of a code or a group of them."""
        return self.titles.get(level_key(name)) or ("" if self.records.systems == {"other"} else icd10.title(name))

    def titled(self, name: str) -> str:
        title = self.title(name)
        return title if title and len(name) > 5 and not icd10.title(name) else f"{name} {title}".strip()

    def outcome_name(self, code: int) -> str:
        return self.titled(self.records.codes[code])

    def cause_name(self, cause: int) -> str:
        name = self.exposed.names[cause]
        title = self.titles.get(level_key(name), name)
        coded = self.exposed.kind(cause) == FIRST_CANCER and title[-1].isdecimal()
        return f"First cancer {title}" if coded else title

    def cases(self, code: int, outpatient: bool = True) -> tuple[NDArray[np.int64], Floats]:
        """Find who has a code during follow-up, controls too, and when they first do.

        Parameters
        ----------
        code : int
            Its place in ``records.codes``, or `DEATH`.
        outpatient : bool
            Whether outpatient records count.

        Returns
        -------
        people : ndarray of int, shape (cases,)
            Ascending.
        days : ndarray, shape (cases,)
            Of each one's first record after entry, in days since 1970.
        """
        if code == DEATH:
            return (dead := np.flatnonzero(np.asarray(self.people.died))), self.people.exit[dead]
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
        sex = "" if code == DEATH else self.records.only_in[code]
        relapsing = self.records.had_first.get(code, np.zeros(0, np.int64))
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
        for key in (*OF_PEOPLE, "titles", "mapping", "population")
        if (source := getattr(settings, key))
    }
    data["persons"] = _one_row_each(data["persons"], settings.persons)
    translation = _translation(data["mapping"], settings.mapping) if settings.mapping else {}
    reader = Reader(translation, unchecked=settings.revision == 1)
    registers, histories = read_registers(data["events"], settings), Histories(data, settings, reader)
    if settings.diagnoses:
        data["diagnoses"] = review_losses(data["diagnoses"], histories.losses.pop("diagnoses"))
    people = read_people(data["persons"], settings, histories, registers.covered)
    task.check()
    exposed = read_exposures(data["exposures"], settings, people)
    if len(exposed.unsure) and settings.exposures.unknown == "leave out":
        people = read_people(data["persons"], settings, histories, registers.covered, people.rows[exposed.unsure])
        exposed = read_exposures(data["exposures"], settings, people)
    if settings.revision > 1:
        factors = read_factors(data["persons"], settings.persons, people)
        exposed = exposed.with_factors(factors)
    task.check()
    records, titles = read_events(data["events"], settings, people, registers, reader), {}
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
    for key, losses in histories.losses.items():
        data[key] = review_losses(data[key], losses)
    if records.unrecorded and settings.revision > 1:
        records.unrecorded.confirm(data["events"], settings)
    population = None
    if settings.population:
        table, source = data["population"], settings.population
        population, data["population"] = read_population(table, source, people, records)
    return Prepared(settings, people, exposed, registers, records, titles, population, tuple(data.values()))


def _translation(data: Dataset, source: Mapping) -> Translation:
    found: dict[str, dict[str, None]] = {}
    codes = data.column(source.code, "code").as_type("text")
    for code, meaning in zip(codes.cells.text.take(codes.codes).to_pylist(), data.labels(source.to, "to"), strict=True):
        if code and isinstance(meaning, str):
            found.setdefault(bare(code), {})[icd10.category(meaning.upper(), national=True) or meaning] = None
    return {code: list(meanings) for code, meanings in found.items()}


def _one_row_each(data: Dataset, source: Persons) -> Dataset:
    used = [source.sex, source.birth, source.index, source.end, source.group, source.matched_to, source.primary]
    used += [source.death.column if source.death else None, *source.covariates]
    require_single_people(data, used)
    return one_row_each(data, source, used, linked=True)
