"""The counts of people and rows that a late-effects result shows or implies."""

from dataclasses import dataclass
from functools import cache
from typing import SupportsFloat

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.events import STILL_VISITS
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.results.flow import flow_of_people, flow_table, inputs_check
from obverse.engine.results.result import Cell, Check, Column, Counts, Kind, Ledger, Statement, Table
from obverse.engine.results.summaries import Part


@dataclass(frozen=True)
class PairCounts:
    """Entries for an exposure and an outcome, among survivors."""

    exposed: int
    cases: int
    exposed_cases: int
    other_cases: int
    exposed_others: int

    @property
    def label(self) -> Counts:
        return self.exposed, self.cases

    @property
    def split(self) -> Counts:
        return self.exposed_cases, self.other_cases, self.exposed_others


class RegistryCounts:
    """Each count is entered once, however many tables show it."""

    def __init__(self, prepared: Prepared) -> None:
        self.ledger, self._prepared = Ledger(), prepared
        people = prepared.people
        groups = np.where(np.arange(len(people)) < people.survivors, "Survivors", "Controls")
        self.members = {
            (group, sex): own
            for group in ("Survivors", "Controls")
            for sex in people.sex.categories
            if len(own := np.flatnonzero((groups == group) & np.asarray(people.sex == sex)))
        }
        self.people = {key: self.enter(len(own)) for key, own in self.members.items()}
        self.groups = {
            group: self.ledger.total([entry for key, entry in self.people.items() if key[0] == group])
            for group in dict.fromkeys(group for group, _ in self.people)
        }
        self.survivors = self.groups["Survivors"]
        self.tallied: dict[str, list[int]] = {"Exposures": [], "Cases": [], "Visits": []}
        """Counts that each take up rows of an input, and so can be subtracted from its flow."""
        self.exposed, self.cases, self.controls = cache(self._exposed), cache(self._cases), cache(self._controls)
        self.pair = cache(self._pair)

    def enter(self, count: SupportsFloat) -> int:
        return self.ledger.enter(count, self._prepared.restricted)

    def tally(self, what: str, count: SupportsFloat) -> int:
        entry = self.enter(count)
        self.tallied[what].append(entry)
        return entry

    def at_risk(self, controls: bool, code: int) -> Counts:
        """The controls, or survivors, among whom a code is counted."""
        group, sex = "Controls" if controls else "Survivors", self._prepared.records.only_in[code]
        return (self.people[group, sex],) if (group, sex) in self.people else (self.groups[group],)

    def _exposed(self, cause: int) -> int:
        return self.tally("Exposures", len(self._prepared.exposed.who(cause)))

    def _cases(self, code: int) -> int:
        return self.tally("Cases", np.sum(self._prepared.cases(code)[0] < self._prepared.people.survivors))

    def _controls(self, code: int) -> int:
        return self.tally("Cases", np.sum(self._prepared.cases(code)[0] >= self._prepared.people.survivors))

    def _pair(self, cause: int, code: int) -> PairCounts:
        observed = np.isin(self._prepared.cases(code)[0], self._prepared.exposed.who(cause)).sum()
        exposed_cases, other_cases = self.ledger.split(self.cases(code), observed)
        rest = self.enter(self.ledger.values[self.exposed(cause)] - observed)
        self.ledger.equate(self.exposed(cause), (exposed_cases, rest))
        return PairCounts(self.exposed(cause), self.cases(code), exposed_cases, other_cases, rest)


def _tie(registry_counts: RegistryCounts, source: str, flow: dict[str, int]) -> None:
    """A file may well have one row for each exposure, case or visit."""
    ledger, tallied = registry_counts.ledger, registry_counts.tallied
    if source == "Exposures":
        ledger.within(flow["Used"], tallied["Exposures"])
    if source == "Events":
        ledger.within(flow["Used"], tallied["Cases"])
        ledger.within(flow["Used"], tallied["Visits"])
        if uncoded := [entry for reason, entry in flow.items() if reason in STILL_VISITS]:
            ledger.within(ledger.total([flow["Used"], *uncoded]), tallied["Visits"])


def rows_part(prepared: Prepared, registry_counts: RegistryCounts) -> Part:
    """What became of every row, and where the faulty ones stand in their files."""
    flow, faulty, said, followed = [], [], [], registry_counts.ledger.total(list(registry_counts.people.values()))
    for source, row_flow in prepared.row_flow.items():
        entries = [(reason, registry_counts.enter(len(rows))) for reason, rows in row_flow.reasons.items()]
        entries.append(("Used", followed if source == "Persons" else registry_counts.enter(row_flow.used.sum())))
        flow += flow_of_people(source, row_flow.data, entries, registry_counts.ledger, prepared.restricted)
        _tie(registry_counts, source, dict(entries))
        for reason in (reason for reason in row_flow.reasons if reason in row_flow.faults):
            files, rows = row_flow.places(reason)
            faulty.append(pd.DataFrame({"file": files, "row": rows, "problem": reason}))
            said.append((f"{source}: {reason[0].lower()}{reason[1:]}", row_flow.where(reason)))
    tables, check = [flow_table(flow)], Check("Rows", "pass", Statement("No row had to be set aside for a fault."))
    if faulty:
        columns = (
            Column("file", "File", Kind.LABEL),
            Column("row", "Row", Kind.RECORD if prepared.restricted else Kind.LABEL),
            Column("problem", "Problem", Kind.LABEL),
        )
        tables.append(Table("set_aside", "Rows set aside", pd.concat(faulty, ignore_index=True), columns))
        statement = Statement(
            " ".join(["Some rows were set aside.", *(f"{what} ({where})." for what, where in said)]),
            (Cell("set_aside", 0, "row"),),
            Statement("Some rows were set aside; the flow of rows says why."),
        )
        check = Check("Rows", "caution", statement)
    return Part(tables, checks=[check, inputs_check(prepared.data)])
