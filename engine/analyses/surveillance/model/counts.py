"""The counts of patients that a surveillance result shows or implies."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.surveillance.inputs.patients import DISTANT, NONE, FollowUp
from obverse.engine.analyses.surveillance.inputs.prepare import Group, Prepared
from obverse.engine.analyses.surveillance.model.shared_files import Reading, tie_shared_files
from obverse.engine.results.flow import FlowRow, flow_of_people
from obverse.engine.results.result import Counts, Ledger
from obverse.engine.stats.recurrence.model import KINDS

USES = {"estimate": "estimation", "calibrate": "calibration", "validate_on": "validation"}
SURVIVAL, ANY = "survival", "any recurrence"


@dataclass(frozen=True)
class Outcomes:
    """Entries for some patients, by the horizon."""

    patients: int
    deaths: int
    survivors: int
    recurrences: int | None

    @property
    def mortality(self) -> Counts:
        return self.patients, self.deaths, self.survivors


class CohortCounts:
    def __init__(self, prepared: Prepared) -> None:
        self.ledger = ledger = Ledger()
        self.flow: list[FlowRow] = []
        self.outcomes: dict[tuple[str, str], Outcomes] = {}
        self.events: dict[tuple[str, int], list[int]] = {}
        """For each cohort and estimated transition, the events in each period."""
        self.periods: dict[tuple[str, str, str], Counts] = {}
        """For each cohort, use of patients and outcome: the events, period by period where that is told."""
        readings: list[Reading] = []
        for group in prepared.groups:
            for use, patients in group.patients.items():
                seen = patients.until(prepared.clock.horizon)
                self.outcomes[group.name, use] = own = self._enter(seen)
                if patients.data is not None and getattr(group.settings, use) is not None:
                    source = f"{group.name}, {USES[use]}"
                    flow = flow_of_people(source, patients.data, [("Used", own.patients)], ledger, patients.restricted)
                    self.flow += flow
                    readings.append(Reading((group.name, use), seen, flow, own.deaths, own.survivors, own.recurrences))
            from_curves = [
                row for row, use in enumerate(("locoregional_curve", "distant_curve")) if use in group.curves
            ]
            for row, tally in group.tallies.items():
                restricted = row not in from_curves and group.patients["estimate"].restricted
                self.events[group.name, row] = [ledger.enter(events, restricted) for events in tally.events]
            for use in group.patients:
                estimated = [row for row in group.tallies if use == "estimate" and row not in from_curves]
                self._tie(prepared, group, use, {row: self.events[group.name, row] for row in estimated})
        self._overlapping = {one.name: (ledger.enter(1, True),) for one in tie_shared_files(ledger, readings)}

    def overlap(self, cohort: str, use: str) -> Counts:
        """A count of one, where these patients' events less another cohort's could at any time be so few."""
        return self._overlapping.get((cohort, use), ())

    def _tie(self, prepared: Prepared, group: Group, use: str, events: dict[int, list[int]]) -> None:
        """The events behind each estimated transition are some of the patients' deaths and recurrences."""
        ledger, own, clock = self.ledger, self.outcomes[group.name, use], prepared.clock
        outcomes: dict[str, tuple[int, tuple[int, ...]]] = {SURVIVAL: (own.deaths, (2, 3, 4))}
        if own.recurrences is not None:
            distant = np.sum(group.patients[use].until(clock.horizon).kind == DISTANT)
            kinds = ledger.split(own.recurrences, ledger.values[own.recurrences] - distant)
            outcomes |= {name: (kinds[row], (row,)) for row, name in enumerate(KINDS)}
            outcomes[ANY] = own.recurrences, (0, 1)
        for outcome, (total, rows) in outcomes.items():
            told = [events[row] for row in rows if row in events]
            whole = (
                len(told) == len(rows)
                and sum(ledger.values[entry] for own in told for entry in own) == ledger.values[total]
            )
            if whole and not (outcome == SURVIVAL and clock.since_recurrence):
                periods = tuple(map(ledger.total, zip(*told, strict=True)))
                ledger.equate(total, periods)
            else:
                periods = (total,)
                ledger.within(total, [entry for entries in told for entry in entries])
            self.periods[group.name, use, outcome] = periods

    def _enter(self, patients: FollowUp) -> Outcomes:
        deaths, survivors = (
            self.ledger.enter(own.sum(), patients.restricted) for own in (patients.died, ~patients.died)
        )
        everyone, recurrences = self.ledger.total((deaths, survivors)), None
        if patients.kind is not None:
            parts = [
                self.ledger.enter(np.sum((patients.kind == NONE) == free), patients.restricted)
                for free in (False, True)
            ]
            self.ledger.equate(everyone, parts)
            recurrences = parts[0]
        return Outcomes(everyone, deaths, survivors, recurrences)

    def calibration(self, cohort: str) -> Counts:
        """What a multiplier gives away."""
        own = self.outcomes.get((cohort, "calibrate"))
        return () if own is None else (own.deaths if own.recurrences is None else own.recurrences, own.patients)

    def model(self, cohort: str) -> Counts:
        """What a cohort's probabilities, and so its curves, give away. Its schedules pool them all."""
        estimated = (entry for (name, _), entries in self.events.items() if name == cohort for entry in entries)
        return (*self.calibration(cohort), *estimated, *self.overlap(cohort, "estimate"))

    def schedules(self, cohort: str) -> Counts:
        own = self.outcomes.get((cohort, "estimate"))
        return (*self.calibration(cohort), *([] if own is None or own.recurrences is None else [own.recurrences]))
