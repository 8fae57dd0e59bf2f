"""The counts of people and rows that a late-effects result shows or implies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.events import STILL_VISITS
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.results.flow import flow_of_people, flow_table, inputs_check
from obverse.engine.results.ledger import Counts, Ledger
from obverse.engine.results.result import Check, Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part


@dataclass(frozen=True)
class PairCounts:
    """Entries for an exposure and an outcome, among survivors."""

    exposed: int
    cases: int
    exposed_cases: int
    other_cases: int

    @property
    def label(self) -> Counts:
        return self.exposed, self.cases

    @property
    def split(self) -> Counts:
        return self.exposed_cases, self.other_cases


class RegistryCounts:
    def __init__(self, prepared: Prepared, ledger: Ledger) -> None:
        self.ledger, self._prepared, people = ledger, prepared, prepared.people
        self.followed = ledger.people(people.row_flow.data, prepared.restricted).take(people.rows)
        groups = np.where(np.arange(len(people)) < people.survivors, "Survivors", "Controls")
        self.members = {
            (group, sex): own
            for group in ("Survivors", "Controls")
            for sex in people.sex.categories
            if len(own := np.flatnonzero((groups == group) & np.asarray(people.sex == sex)))
        }
        self.people = {key: self.followed.count(own) for key, own in self.members.items()}
        self.survivors = self.followed.count(np.arange(people.survivors))
        self.tallied: dict[str, list[int]] = {"Exposures": [], "Cases": [], "Visits": []}
        """Counts of people that may each take up as many rows of another input."""
        self.in_group: dict[str, tuple[list[int], list[int]]] = {"Survivors": ([], []), "Controls": ([], [])}
        """Each group's counts of visits, and of the cases that may each take up one."""
        self.exposed, self.cases, self.pair = cache(self._exposed), cache(self._cases), cache(self._pair)

    def _exposed(self, cause: int) -> int:
        entry = self.followed.count(self._prepared.exposed.who(cause))
        if cause not in self._prepared.exposed.factor_of:
            self.tallied["Exposures"].append(entry)
        return entry

    def _cases(self, code: int) -> int:
        cases = self._prepared.cases(code)[0]
        controls = cases >= self._prepared.people.survivors
        entries = self.followed.take(cases).tally(controls.astype(np.int64), 2)
        self.tallied["Cases"] += entries
        for (_, own), entry in zip(self.in_group.values(), entries, strict=True):
            own.append(entry)
        return entries[0]

    def _pair(self, cause: int, code: int) -> PairCounts:
        cases, days = self._prepared.cases(code)
        survivor = cases < self._prepared.people.survivors
        cases, unexposed = cases[survivor], (days <= self._prepared.exposed.members[cause].since_of(cases))[survivor]
        split = self.followed.take(cases).tally(unexposed.astype(np.int64), 2)
        return PairCounts(self.exposed(cause), self.cases(code), *split)


def rows_part(prepared: Prepared, registry_counts: RegistryCounts) -> Part:
    """What became of every row, and where the faulty ones stand in their files."""
    flow, faulty, said, ledger = [], [], [], registry_counts.ledger
    for group, (visits, cases) in registry_counts.in_group.items():
        if visits:
            ledger.within(ledger.total(visits), (group, "visits without a case"), cases)
    for source, row_flow in prepared.row_flow.items():
        rows = ledger.people(row_flow.data, prepared.restricted)
        used = rows.count(row_flow.used)
        entries = {reason: rows.count(own) for reason, own in row_flow.reasons.items()} | {"Used": used}
        flow += flow_of_people(source, rows, list(entries.items()))
        # A file may well have one row for each exposure, case or visit.
        dated = ledger.total([entry for reason, entry in entries.items() if reason in (*STILL_VISITS, "Used")])
        wholes = {"Exposures": [(used, "Exposures")], "Events": [(used, "Cases"), (used, "Visits"), (dated, "Visits")]}
        for whole, what in wholes.get(source, ()):
            ledger.within(whole, what, registry_counts.tallied[what])
        for reason in (reason for reason in row_flow.reasons if reason in row_flow.faults):
            files, numbers = row_flow.places(reason)
            faulty.append(pd.DataFrame({"file": files, "row": numbers, "problem": reason}))
            said.append((f"{source}: {reason[0].lower()}{reason[1:]}", row_flow.where(reason)))
    tables, check = (
        [flow_table(flow)],
        Check("Rows", "pass", Statement.public("No row had to be set aside for a fault.")),
    )
    if faulty:
        columns = (
            Column("file", "File", Kind.LABEL),
            Column("row", "Row", Kind.RECORD if prepared.restricted else Kind.LABEL),
            Column("problem", "Problem", Kind.LABEL),
        )
        tables.append(Table("set_aside", "Rows set aside", pd.concat(faulty, ignore_index=True), columns))
        statement = Statement.of(
            "Some rows were set aside. {which}",
            rests_on=[Cell("set_aside", 0, "row")],
            instead=Statement.public("Some rows were set aside; the flow of rows says why."),
            which=" ".join(f"{what} ({where})." for what, where in said),
        )
        check = Check("Rows", "caution", statement)
    return Part(tables, checks=[check, inputs_check(prepared.data)])
