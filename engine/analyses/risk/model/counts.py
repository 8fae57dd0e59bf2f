"""Every count that a risk result shows or implies, as entries of a ledger."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.prevalence import LOSSES
from obverse.engine.analyses.risk.inputs.sources import SECTIONS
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
    """The two sides of one binary model."""
    unknown: int
    cases: int
    levels: Counts


class RiskCounts:
    def __init__(self, prepared: Prepared, ledger: Ledger | None = None) -> None:
        self.ledger = ledger = ledger or Ledger()
        self.people = ledger.people(prepared.data["cases"], prepared.settings.cases.restricted)
        self._level, self._source_row, strata = prepared.cases.level, prepared.source_row["cases"], len(prepared.strata)
        self._order, self._step = prepared.exposure.order, prepared.step
        # Where every case was tested there is no such count to hide among the others.
        self._none_unknown = None if (self._level < 0).any() else self.people.at_least(0)
        self.groups = self.tally(prepared.cases.group, len(prepared.cases.groups))
        self.everyone, self.inside, self.outside = map(
            self.total, (self.groups, self.groups[:strata], self.groups[strata:])
        )
        self._fitted = self.people.at_least(ledger.true[self.everyone.tested.both])

        self.surveyed: Counts = ()
        self.flow = [*(() if prepared.step else self._case_flow()), *self._table_flow(prepared, "incidence")]
        self.incidence = self._of_table(prepared, "incidence", prepared.incidence)
        self.respondents = self._of_survey(prepared)
        """For each stratum, the people at each level. Empty where none is told."""
        self.prevalence = [self._sides(own).entries if own else PUBLIC for own in self.respondents]
        """For each stratum: the events and, for a proportion, the rest and the total. PUBLIC where none is told."""
        if not prepared.step:
            self._equate_sources(prepared)

    def tally(self, group: Codes, groups: int) -> list[CaseCounts]:
        """The cases in each of some groups."""
        width = len(self._order) + 1
        entries = np.reshape(self.people.tally(group * width + self._level + 1, groups * width), (groups, width))
        return [self._with_totals(tuple(levels), unknown) for unknown, *levels in entries.tolist()]

    def total(self, groups: Sequence[CaseCounts]) -> CaseCounts:
        levels = tuple(self.ledger.total([one.levels[level] for one in groups]) for level in range(len(self._order)))
        return self._with_totals(levels, self.ledger.total([one.unknown for one in groups]))

    def share(self, group: int) -> Counts:
        """What a group's fitted share rests on."""
        tested = self.groups[self._source_row[group] if group < len(self._source_row) else group].tested
        return (*near((tested.yes, tested.no)), self._fitted)

    def against_the_rest(self, level: int) -> list[Counts]:
        """For each stratum's respondents, as in `prevalence`."""
        return [
            Split.of(self.ledger, own[level], self.ledger.total(own[:level] + own[level + 1 :])).entries
            if own
            else PUBLIC
            for own in self.respondents
        ]

    def of_strata(self, prepared: Prepared) -> "RiskCounts":
        """The same ledger, with only the entries of a profile's strata listed."""
        some = copy.copy(self)
        for name in ("groups", "incidence", "prevalence", "respondents"):
            setattr(some, name, [getattr(self, name)[row] for row in prepared.rows])
        some._source_row = prepared.source_row["cases"]
        return some

    def _sides(self, levels: Counts) -> Split:
        own, *later = (levels[level] for level in self._order[self._step :])
        return Split.of(self.ledger, own, self.ledger.total(later))

    def _with_totals(self, levels: Counts, unknown: int) -> CaseCounts:
        tested = self.ledger.total([levels[level] for level in self._order])
        if self._none_unknown is not None:
            return CaseCounts(self._sides(levels), self._none_unknown, tested, levels)
        return CaseCounts(self._sides(levels), unknown, self.ledger.total((tested, unknown)), levels)

    def _of_table(self, prepared: Prepared, key: str, evidence: Evidence) -> list[Counts]:
        source, data, stratum = getattr(prepared.settings, key), prepared.data[key], prepared.table_rows[key]
        people, source_row = self.ledger.people(data, source.restricted), prepared.source_row[key]
        evidence = evidence.only(source_row)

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
        told = np.isfinite(evidence.events)
        return [found[row] if told[row] else PUBLIC for row in source_row]

    def _of_survey(self, prepared: Prepared) -> list[Counts]:
        fate, ledger, strata = prepared.prevalence.fate, self.ledger, len(prepared.strata)
        if fate is None:
            self.flow += self._table_flow(prepared, "prevalence")
            return [
                own[1::-1] if own != PUBLIC else ()
                for own in self._of_table(prepared, "prevalence", prepared.prevalence.evidence)
            ]
        assert prepared.respondents is not None
        people, width = (
            ledger.people(prepared.data["prevalence"], prepared.settings.prevalence.restricted),
            len(self._order),
        )
        inside = fate < strata
        entries = people.tally(
            np.where(inside, fate * width + prepared.respondents, fate + strata * (width - 1)),
            width * strata + len(LOSSES),
        )
        levels = [tuple(entries[width * stratum : width * (stratum + 1)]) for stratum in range(strata)]
        fates = [*zip(LOSSES, entries[width * strata :], strict=True)]
        fates.append(
            ("Used in a stratum", ledger.total([ledger.total([own[level] for level in self._order]) for own in levels]))
        )
        self.surveyed = (ledger.total([entry for _, entry in fates[-2:]]),)
        self.flow += flow_of_people("Prevalence", people, fates)
        return [levels[row] for row in prepared.source_row["prevalence"]]

    def _equate_sources(self, prepared: Prepared) -> None:
        """A table of groups has no rows to show that it counts the same people as another source."""
        ledger, settings, frame = self.ledger, prepared.settings, prepared.strata.frame
        shared = frame.drop(columns=[name for key in SECTIONS for name in settings.lacking(key)]).assign(**{" ": 0})
        families = [list(map(int, rows)) for rows in shared.groupby(list(shared), observed=True).indices.values()]

        def summed(entries: Sequence[Counts], place: int) -> list[int | None]:
            """Over the strata that some source does not tell apart."""
            return [
                ledger.total(list(dict.fromkeys(entries[row][place] for row in rows)))
                if all(len(entries[row]) > place and entries[row] != PUBLIC for row in rows)
                else None
                for rows in families
            ]

        def agreeing(ours: list[int | None], theirs: list[int | None]) -> list[bool]:
            """Equal counts are the same people, if that is their rule and not a coincidence."""
            pairs = [
                (ledger.true[one], ledger.true[other]) if one and other else None
                for one, other in zip(ours, theirs, strict=True)
            ]
            equal = [pair is not None and pair[0] == pair[1] for pair in pairs]
            rule = 2 * sum(equal) >= sum(one is not None for one in ours)
            for one, other in compress(zip(ours, theirs, strict=True), equal if rule else ()):
                ledger.equate(one or 0, (other or 0,))
            return [own and rule for own in equal]

        cases = [(*own.levels, own.cases) for own in self.groups]
        same_cases = agreeing(summed(self.incidence, 0), summed(cases, len(self._order)))
        same_people = agreeing(summed(self.incidence, 2), summed(self.prevalence, 2))
        for level in self._order if any(same_people) else ():
            for rows, people, own, *same in zip(
                families, summed(self.respondents, level), summed(cases, level), same_cases, same_people, strict=True
            ):
                if all(same) and people and own:
                    ledger.within(people, ("no case", level, prepared.strata.labels[rows[0]]), (own,))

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
