"""Every count that a risk result shows or implies, as entries of a ledger."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.inputs.prevalence import LOSSES
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.results.flow import FlowRow, flow_of_groups, flow_of_people
from obverse.engine.results.ledger import PUBLIC, Counts, Ledger, near


@dataclass(frozen=True)
class Split:
    """Ledger entries for a count and its two parts."""

    yes: int
    no: int
    both: int

    @classmethod
    def of(cls, ledger: Ledger, yes: int, no: int) -> "Split":
        return cls(yes, no, ledger.total((yes, no)))

    @classmethod
    def total(cls, ledger: Ledger, splits: Sequence["Split"]) -> "Split":
        return cls.of(ledger, ledger.total([one.yes for one in splits]), ledger.total([one.no for one in splits]))

    @property
    def entries(self) -> Counts:
        return (self.yes, self.no, self.both)


@dataclass(frozen=True)
class CaseCounts:
    """Ledger entries for some cases."""

    tested: Split
    unknown: int
    cases: int


class RiskCounts:
    def __init__(self, prepared: Prepared, ledger: Ledger | None = None) -> None:
        self.ledger = ledger = ledger or Ledger()
        self.people = ledger.people(prepared.data["cases"], prepared.settings.cases.restricted)
        self._status, strata = prepared.cases.status, len(prepared.strata)
        # Where every case was tested there is no such count to hide among the others.
        self._none_unknown = None if (self._status == UNKNOWN).any() else self.people.at_least(0)
        self.groups = self.tally(prepared.cases.group, len(prepared.cases.groups))
        self.everyone, self.inside, self.outside = map(
            self.total, (self.groups, self.groups[:strata], self.groups[strata:])
        )
        self._fitted = self.people.at_least(ledger.true[self.everyone.tested.both])

        self.surveyed: Counts = ()
        self.flow = [*self._case_flow(), *self._table_flow(prepared, "incidence")]
        self.incidence = self._of_table(prepared, "incidence", prepared.incidence)
        self.prevalence = self._of_survey(prepared)
        """For each stratum: the events and, for a proportion, the rest and the total. PUBLIC where none is told."""
        self._equate_sources(prepared)

    def tally(self, group: Codes, groups: int) -> list[CaseCounts]:
        """The cases in each of some groups."""
        entries = np.reshape(self.people.tally(group * 3 + self._status, groups * 3), (groups, 3)).tolist()
        return [self._with_totals(own[EXPOSED], own[UNEXPOSED], own[UNKNOWN]) for own in entries]

    def total(self, groups: Sequence[CaseCounts]) -> CaseCounts:
        parts = ([one.tested.yes for one in groups], [one.tested.no for one in groups], [one.unknown for one in groups])
        return self._with_totals(*map(self.ledger.total, parts))

    def share(self, stratum: int) -> Counts:
        """What a stratum's fitted exposed share rests on."""
        tested = self.groups[stratum].tested
        return (*near((tested.yes, tested.no)), self._fitted)

    def of_strata(self, rows: Codes) -> "RiskCounts":
        """The same ledger, with only these strata's entries listed."""
        some = copy.copy(self)
        for name in ("groups", "incidence", "prevalence"):
            setattr(some, name, [getattr(self, name)[row] for row in rows])
        return some

    def _with_totals(self, yes: int, no: int, unknown: int) -> CaseCounts:
        tested = Split.of(self.ledger, yes, no)
        if self._none_unknown is not None:
            return CaseCounts(tested, self._none_unknown, tested.both)
        return CaseCounts(tested, unknown, self.ledger.total((tested.both, unknown)))

    def _of_table(self, prepared: Prepared, key: str, evidence: Evidence) -> list[Counts]:
        source, data, stratum = getattr(prepared.settings, key), prepared.data[key], prepared.table_rows[key]
        people = self.ledger.people(data, source.restricted)

        def entries(role: str, counts: Floats, by_row: Floats) -> list[int]:
            """Of the table's own rows, where they add up to these counts."""
            sizes = np.nan_to_num(by_row).clip(0).astype(np.int64)
            pooled = np.bincount(stratum + 1, sizes, len(counts) + 1)[1:]
            if np.all((pooled == counts) | np.isnan(counts)):
                return replace(people, sizes=sizes, role=role).tally(stratum, len(counts))
            # An estimate with its error gives its effective count away as surely as a printed count would.
            whole = [max(round(count), math.ceil(min(count, 1))) for count in np.nan_to_num(counts)]
            return [
                people.declare((role, label), count) for label, count in zip(prepared.strata.labels, whole, strict=True)
            ]

        columns = (source.count, source.people) if key == "incidence" else (source.positive, source.tested)
        events, size = (data.numbers(name) if name else np.zeros(len(data)) for name in columns)
        yes = entries(f"{key} {columns[0]}", evidence.events, events)
        if evidence.yearly:
            found: list[Counts] = [(entry,) for entry in yes]
        else:
            no = entries(f"{key} {columns}", evidence.non_events, size - events)
            found = [Split.of(self.ledger, *own).entries for own in zip(yes, no, strict=True)]
        return [PUBLIC if np.isnan(count) else own for count, own in zip(evidence.events, found, strict=True)]

    def _of_survey(self, prepared: Prepared) -> list[Counts]:
        fate, ledger, strata = prepared.prevalence.fate, self.ledger, len(prepared.strata)
        if fate is None:
            self.flow += self._table_flow(prepared, "prevalence")
            return self._of_table(prepared, "prevalence", prepared.prevalence.evidence)
        people = ledger.people(prepared.data["prevalence"], prepared.settings.prevalence.restricted)
        entries = people.tally(fate, 2 * strata + len(LOSSES))
        splits = [Split.of(ledger, *entries[2 * stratum : 2 * stratum + 2]) for stratum in range(strata)]
        fates = [*zip(LOSSES, entries[2 * strata :], strict=True)]
        fates.append(("Used in a stratum", ledger.total([split.both for split in splits])))
        self.surveyed = (ledger.total([entry for _, entry in fates[-2:]]),)
        self.flow += flow_of_people("Prevalence", people, fates)
        return [split.entries for split in splits]

    def _equate_sources(self, prepared: Prepared) -> None:
        """A table of groups has no rows to show that it counts the same people as another source."""
        ledger, strata = self.ledger, len(prepared.strata)
        same_cases = _agreeing(prepared.incidence.events.round(), prepared.cases.by_group[:strata].sum(axis=1))
        same_people = _agreeing(prepared.incidence.size, prepared.prevalence.evidence.size)
        for stratum, (incidence, prevalence) in enumerate(zip(self.incidence, self.prevalence, strict=True)):
            own = self.groups[stratum]
            if same_cases[stratum] and ledger.true[incidence[0]] == ledger.true[own.cases]:
                ledger.equate(incidence[0], (own.cases,))
            if same_people[stratum] and len(incidence) == len(prevalence) == 3:
                ledger.equate(incidence[2], (prevalence[2],))
                for side in (0, 1) if same_cases[stratum] else ():
                    name = "no case", side, prepared.strata.labels[stratum]
                    ledger.within(prevalence[side], name, (own.tested.entries[side],))

    def _case_flow(self) -> list[FlowRow]:
        fates = [
            ("Exposure unknown (averaged over, not fitted)", self.everyone.unknown),
            ("Fitted, but outside every stratum", self.outside.tested.both),
            ("Fitted, and in a stratum", self.inside.tested.both),
        ]
        return flow_of_people("Cases", self.people, fates)

    def _table_flow(self, prepared: Prepared, key: str) -> list[FlowRow]:
        losses = [(step.label, step.rows) for step in prepared.table_losses[key]]
        return flow_of_groups(key.capitalize(), prepared.data[key], losses)


def _agreeing(one: NDArray[np.float64], other: NDArray[np.float64] | NDArray[np.int64]) -> NDArray[np.bool_]:
    """Where two sources' counts are equal, provided that this is their rule and not a coincidence."""
    equal: NDArray[np.bool_] = (one == other) & (one % 1 == 0)
    return equal if 2 * equal.sum() >= np.isfinite(one).sum() else np.zeros_like(equal)
