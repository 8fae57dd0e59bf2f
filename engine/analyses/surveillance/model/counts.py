"""The counts of patients that a surveillance result shows or implies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import TRANSITIONS
from obverse.engine.analyses.surveillance.inputs.patients import NONE, FollowUp
from obverse.engine.analyses.surveillance.inputs.prepare import Group, Prepared
from obverse.engine.results.flow import FlowRow, flow_of_people
from obverse.engine.results.ledger import PUBLIC, Counts, Ledger, People, near
from obverse.engine.results.result import Merge, Offer

USES = {"estimate": "estimation", "calibrate": "calibration", "validate_on": "validation"}


@dataclass(frozen=True)
class Outcomes:
    """Entries for some patients, by the horizon."""

    people: People | None
    """None for those of a published curve."""
    patients: int
    deaths: int
    informative: int
    """Their recurrences, if those are recorded, and otherwise their deaths."""
    enough: Counts
    """For a model of them, which goes only if those are few."""


class CohortCounts:
    def __init__(self, prepared: Prepared, ledger: Ledger) -> None:
        self.ledger, self._prepared = ledger, prepared
        self.flow: list[FlowRow] = []
        self.outcomes: dict[tuple[str, str], Outcomes] = {}
        self.events: dict[tuple[str, int], list[int]] = {}
        """For each cohort and transition that is estimated from its patients, the events in each period."""
        for group in prepared.groups:
            for use, patients in group.patients.items():
                self.outcomes[group.name, use] = self._enter(group, use, patients.until(prepared.clock.horizon))
            own = self.outcomes.get((group.name, "estimate"))
            for row, tally in group.tallies.items():
                if own and own.people and not (row < 2 and f"{TRANSITIONS[row][3:]}_curve" in group.curves):
                    self.events[group.name, row] = own.people.tally(tally.period, len(tally.events))
            if own and own.people:
                # What these leave of all deaths can be few: those whose recurrence nobody looked for.
                for rows in ((0, 1), (2, 3, 4)):
                    ledger.total([entry for row in rows for entry in self.events.get((group.name, row), ())])

    def _enter(self, group: Group, use: str, patients: FollowUp) -> Outcomes:
        informative = patients.died if patients.kind is None else patients.kind != NONE
        rows = np.ones(len(informative), bool), patients.died, informative
        if patients.data is None or getattr(group.settings, use) is None:
            everyone, deaths, events = (self.ledger.declare("published", own.sum(), restricted=False) for own in rows)
            return Outcomes(None, everyone, deaths, events, PUBLIC)
        people = self.ledger.people(patients.data, patients.restricted)
        everyone, deaths, events = map(people.count, rows)
        self.flow += flow_of_people(f"{group.name}, {USES[use]}", people, [("Used", everyone)])
        return Outcomes(people, everyone, deaths, events, (people.at_least(informative.sum()),))

    def calibration(self, cohort: str) -> Counts:
        """What a multiplier gives away."""
        own = self.outcomes.get((cohort, "calibrate"))
        return PUBLIC if own is None else (own.informative, own.patients)

    def estimated(self, cohort: str) -> Iterator[tuple[int, list[int]]]:
        """The transitions that any of its patients made, with their events."""
        for (name, row), entries in self.events.items():
            if name == cohort and any(self.ledger.true[entry] for entry in entries):
                yield row, entries

    def model(self, cohort: str) -> Counts:
        """What a cohort's curves and schedules rest on."""
        fitted = [own for use in ("estimate", "calibrate") if (own := self.outcomes.get((cohort, use)))]
        events = (entry for _, entries in self.estimated(cohort) for entry in entries)
        return (*near((*self.calibration(cohort), *events)), *(entry for own in fitted for entry in own.enough))

    def merges(self) -> Iterator[Merge]:
        """A probability that is typed for each period has no value for two together."""
        periods, groups = list(self._prepared.settings.periods), self._prepared.groups
        typed = (getattr(group.settings, name) for group in groups for name in (*TRANSITIONS, "multiplier"))
        if not self.events or any(values is not None and len(values) > 1 for values in typed):
            return
        starts = [0, *periods]
        for place, end in enumerate(periods):
            later = f"{end + 1}-{periods[place + 1]}" if place + 1 < len(periods) else f"{end + 1}+"
            changes = {"periods": periods[:place] + periods[place + 1 :]}
            offer = Offer(f"Merge months {starts[place] + 1}-{end} with {later}", changes)
            yield Merge(offer, [tuple(entries[place : place + 2]) for entries in self.events.values()])
