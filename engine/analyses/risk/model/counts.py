"""Every count that a risk result shows or implies, entered in a ledger with the sums that tie them together."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.base.arrays import Codes
from obverse.engine.results.flow import FlowRow, flow_of_groups, flow_of_people
from obverse.engine.results.result import Counts, Ledger

# With fewer groups of cases than this, BART pools too little to hide a group's own counts.
MANY_GROUPS = 8


@dataclass(frozen=True)
class Split:
    """Ledger entries for a count and its two parts."""

    yes: int
    no: int
    both: int

    @property
    def entries(self) -> Counts:
        return (self.yes, self.no, self.both)


def enter_split(ledger: Ledger, yes: float, no: float, restricted: bool) -> Split:
    parts = ledger.enter(yes, restricted), ledger.enter(no, restricted)
    return Split(*parts, ledger.total(parts))


def add_splits(ledger: Ledger, splits: Sequence[Split]) -> Split:
    if len(splits) == 1:
        return splits[0]
    total = Split(*(ledger.total(part) for part in zip(*(split.entries for split in splits), strict=True)))
    ledger.equate(total.both, (total.yes, total.no))
    return total


def equate_splits(ledger: Ledger, total: Split, parts: Sequence[Split]) -> None:
    for entry, own in zip(total.entries, zip(*(part.entries for part in parts), strict=True), strict=True):
        if own != (entry,):
            ledger.equate(entry, own)


class RiskCounts:
    def __init__(self, prepared: Prepared, standing_alone: NDArray[np.bool_] | None = None) -> None:
        """`standing_alone` are the strata whose fitted share owes more to their own cases than to all the others."""
        self.ledger = ledger = Ledger()
        settings, counts = prepared.settings, prepared.cases.by_group
        restricted = settings.cases.restricted
        self.tested = [enter_split(ledger, row[EXPOSED], row[UNEXPOSED], restricted) for row in counts]
        """For each group of cases: exposed, unexposed and tested."""
        self.unknown = [ledger.enter(row[UNKNOWN], restricted) for row in counts]
        self.cases = [
            ledger.total((split.both, unknown)) for split, unknown in zip(self.tested, self.unknown, strict=True)
        ]
        self.all_tested = add_splits(ledger, self.tested)
        self.all_unknown, self.all_cases = ledger.total(self.unknown), ledger.total(self.cases)
        self.cases_outside = ledger.total(self.cases[len(prepared.strata) :])
        many = np.count_nonzero(counts[:, [EXPOSED, UNEXPOSED]].any(axis=1)) >= MANY_GROUPS
        self._pooled = np.full(len(counts), many)
        if standing_alone is not None:
            self._pooled[: len(standing_alone)] &= ~standing_alone

        self.incidence = self._enter(prepared.incidence, settings.incidence.restricted)
        self.prevalence = self._enter(prepared.prevalence.evidence, settings.prevalence.restricted)
        """For each stratum: the events and, for a proportion, the rest and the total. Empty where not known."""
        self._link_shared_people(prepared)
        self.surveyed: Counts = ()
        self.flow = [*self._case_flow(prepared), *self._table_flow(prepared, "incidence"), *self._survey_flow(prepared)]

    def share(self, stratum: int) -> Counts:
        """What a stratum's fitted exposed share could give away."""
        return () if self._pooled[stratum] else self.tested[stratum].entries

    def of_strata(self, rows: Codes) -> "RiskCounts":
        """The same ledger, with only these strata's entries listed."""
        some = copy.copy(self)
        some._pooled = self._pooled[rows]
        for name in ("tested", "unknown", "cases", "incidence", "prevalence"):
            setattr(some, name, [getattr(self, name)[row] for row in rows])
        return some

    def _enter(self, evidence: Evidence, restricted: bool) -> list[Counts]:
        # An estimate with its error gives its effective count away as surely as a printed count would.
        def whole(count: float) -> int:
            return max(round(count), math.ceil(min(count, 1)))

        entries: list[Counts] = []
        for events, rest in zip(evidence.events, evidence.non_events, strict=True):
            if np.isnan(events):
                entries.append(())
            elif evidence.yearly or np.isnan(rest):
                entries.append((self.ledger.enter(whole(events), restricted),))
            else:
                entries.append(enter_split(self.ledger, whole(events), whole(rest), restricted).entries)
        return entries

    def _link_shared_people(self, prepared: Prepared) -> None:
        """Sources that count the same people repeat one another's counts, so they are withheld together."""
        strata = len(prepared.strata)
        case_counts = prepared.cases.by_group[:strata].sum(axis=1)
        same_cases = _agreeing(prepared.incidence.events.round(), case_counts)
        same_people = _agreeing(prepared.incidence.size, prepared.prevalence.evidence.size)
        for stratum in range(strata):
            incidence, prevalence, ledger = self.incidence[stratum], self.prevalence[stratum], self.ledger
            if same_cases[stratum]:
                ledger.equate(incidence[0], (self.cases[stratum],))
            if same_people[stratum] and len(incidence) == len(prevalence) == 3:
                ledger.equate(incidence[2], (prevalence[2],))
                for people, cases in zip(prevalence[:2], self.tested[stratum].entries[:2], strict=True):
                    spared = ledger.values[people] - ledger.values[cases]
                    if same_cases[stratum] and spared >= 0:
                        restricted = ledger.restricted[people] or ledger.restricted[cases]
                        ledger.equate(people, (cases, ledger.enter(spared, restricted)))

    def _case_flow(self, prepared: Prepared) -> list[FlowRow]:
        ledger, strata = self.ledger, len(prepared.strata)
        tested = [split.both for split in self.tested]
        inside, outside = ledger.total(tested[:strata]), ledger.total(tested[strata:])
        ledger.equate(self.all_tested.both, (inside, outside))
        fates = [
            ("Exposure unknown (averaged over, not fitted)", self.all_unknown),
            ("Fitted, but outside every stratum", outside),
            ("Fitted, and in a stratum", inside),
        ]
        return flow_of_people("Cases", prepared.data["cases"], fates, ledger, prepared.settings.cases.restricted)

    def _table_flow(self, prepared: Prepared, key: str) -> list[FlowRow]:
        losses = [(step.label, step.rows) for step in prepared.table_losses[key]]
        return flow_of_groups(key.capitalize(), prepared.data[key], losses)

    def _survey_flow(self, prepared: Prepared) -> list[FlowRow]:
        if "prevalence" in prepared.table_losses:
            return self._table_flow(prepared, "prevalence")
        ledger, restricted = self.ledger, prepared.settings.prevalence.restricted
        fates = [(step.label, ledger.enter(step.rows, restricted)) for step in prepared.prevalence.losses]
        fates.append(("Used in a stratum", ledger.total([entries[2] for entries in self.prevalence])))
        self.surveyed = (ledger.total([entry for _, entry in fates[-2:]]),)
        return flow_of_people("Prevalence", prepared.data["prevalence"], fates, ledger, restricted)


def _agreeing(one: NDArray[np.float64], other: NDArray[np.float64] | NDArray[np.int64]) -> NDArray[np.bool_]:
    """Where two sources' counts are equal, provided that this is their rule and not a coincidence."""
    equal: NDArray[np.bool_] = (one == other) & (one % 1 == 0)
    return equal if 2 * equal.sum() >= np.isfinite(one).sum() else np.zeros_like(equal)
