"""What is known of each person from other tables, as OMOP exports them: first cancer, observation and death."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.codes import icd10
from obverse.engine.analyses.late_effects.inputs.codes.lists import among
from obverse.engine.analyses.late_effects.inputs.codes.systems import Reader, read_codes
from obverse.engine.analyses.late_effects.inputs.rows import RowFlow, read_days
from obverse.engine.analyses.late_effects.settings import Diagnoses, LateEffectsStudy
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.identifiers import identifiers, look_up
from obverse.engine.tables.levels import level_key

LATEST_DEATH = 60
"""In days after the end of observation. A last claim or visit often ends it a little before death does."""


@dataclass
class Histories:
    """Its arrays have a place for each row of the persons' table. Times are days since 1970."""

    data: Mapping[str, Dataset]
    settings: LateEffectsStudy
    reader: Reader
    losses: dict[str, list[Loss]] = field(default_factory=dict)
    """By table."""

    def __post_init__(self) -> None:
        self._require_each_once()
        persons, source = self.data["persons"], self.settings.persons
        self.index: Floats = np.full(len(persons), np.nan)
        names = np.full(len(persons), None, object)
        if self.settings.diagnoses:
            self._take_first_cancers(self.settings.diagnoses, names)
        if source.primary:
            labels, events = persons.column(source.primary, "primary").as_type("text").labels(), self.settings.events
            systems = {events.code_system, *(rule.system for rule in events.systems)}
            read = [label if systems == {"other"} else self.reader.first_cancer(label) for label in labels.categories]
            spelt = {level_key(name): None if is_unstated(name) else name for name in reversed(read)}
            names = np.array([*(spelt[level_key(name)] for name in read), None], object)[labels.codes]
        self.primary = pd.Categorical(names)

    def _require_each_once(self) -> None:
        settings, source = self.settings, self.settings.persons
        if bool(source.index) == bool(settings.diagnoses):
            problem = "Take the index date from either a column of the persons or a table of diagnoses."
            raise InputError(problem, "persons.index")
        if not (source.end or settings.observation or settings.study_end):
            problem = "Say when follow-up ended: by a column of the persons, a table of observation or the study's end."
            raise InputError(problem, "persons.end")
        if source.death and settings.deaths:
            raise InputError("Take deaths from either a column of the persons or their own table.", "persons.death")

    def _dated(self, key: str, *roles: str) -> tuple[RowFlow, Ints, list[Floats]]:
        """Each row's person and dates. Rows of people who are not in the study are in order."""
        data, source, persons = self.data[key], getattr(self.settings, key), self.data["persons"]
        row_flow, ids = RowFlow(data, source.restricted), identifiers(data, source.id, "id")
        person = look_up(ids, identifiers(persons, self.settings.persons.id, "id"))
        if len(data) and (person < 0).all():
            raise data.error(source.id, person < 0, f"no identifier is among those of {persons.name}.", "id")
        filtered = persons.unfiltered is not None
        row_flow.set_aside(person < 0, "Unknown identifier", column=None if filtered else source.id)
        days = [read_days(data, getattr(source, role), role)[0] for role in roles]
        for role, own in zip(roles, days, strict=True):
            row_flow.set_aside(np.isnan(own), "No readable date", column=getattr(source, role))
        self.losses[key] = row_flow.losses
        return row_flow, person, days

    def _take_first_cancers(self, source: Diagnoses, names: np.ndarray) -> None:
        row_flow, person, (day,) = self._dated("diagnoses", "date")
        found = read_codes(row_flow.data, source, day, row_flow.used, self.reader)
        row_flow.losses += found.strays.losses(row_flow.data, source, day, row_flow.used)
        if source.cancers is None and found.systems == {"other"}:
            raise InputError("These codes are not ICD, so list those that are cancers.", "diagnoses.cancers")
        wanted = icd10.CANCERS if source.cancers is None else source.cancers
        kept = among(found.codes, wanted, found.systems, "diagnoses.cancers")[found.code] & row_flow.used[found.row]
        if not kept.any() and not found.strays.rows.any():
            raise InputError(f"No row of {row_flow.data.name} has one of the cancers.", "diagnoses.cancers")
        row, code = found.row[kept], found.code[kept]
        # Of two cancers on one day, the first by code.
        order = np.lexsort((code, day[row], person[row]))
        first = order[np.unique(person[row][order], return_index=True)[1]]
        self.index[person[row[first]]] = day[row[first]]
        names[person[row[first]]] = np.array(found.codes, object)[code[first]]

    def observed(self, index: Floats) -> tuple[Floats, Floats]:
        """The ends of the unbroken observation that holds each index date; NaN without any."""
        opens, closes = np.full((2, len(index)), np.nan)
        if self.settings.observation:
            row_flow, person, (start, end) = self._dated("observation", "start", "end")
            periods = pd.DataFrame({"person": person, "start": start, "end": end})[row_flow.used]
            periods = periods.sort_values(["person", "start"])
            reached = periods.groupby("person")["end"].cummax().groupby(periods["person"]).shift()
            spell = (~(periods["start"] <= reached + 1)).cumsum()
            joined = periods.groupby(spell).agg({"person": "first", "start": "min", "end": "max"})
            joined = joined[(joined["start"] <= index[joined["person"]]) & (index[joined["person"]] <= joined["end"])]
            opens[joined["person"]], closes[joined["person"]] = joined["start"], joined["end"]
        return opens, closes

    def deaths(self, end: Floats) -> tuple[Mask, Floats]:
        """Whether follow-up ended in death, and when it ended."""
        row_flow, person, (day,) = self._dated("deaths", "date")
        death = np.full(len(end), np.nan)
        np.fmin.at(death, person[row_flow.used], day[row_flow.used])
        died = ~np.isnan(death) & ~(death > end + LATEST_DEATH)
        if self.settings.deaths and (later := row_flow.used & ~died[person]).any():
            cause = f"they are over {LATEST_DEATH} days after the end of follow-up"
            loss = Loss("deaths after follow-up", cause, row_flow.data, later, self.settings.deaths.date, "date")
            row_flow.losses.append(loss)
        return died, np.where(died, death, end)
