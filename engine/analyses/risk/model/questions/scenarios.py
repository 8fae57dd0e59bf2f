"""The cases that would be prevented if some people had another level of the exposure."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.scenarios import PlacedMove, place_move
from obverse.engine.analyses.risk.model.estimates import Estimate, Estimates
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.model.questions.answers import Risk
from obverse.engine.analyses.risk.model.questions.sums import Sum, derived, left_out, summarised, weighted_sum
from obverse.engine.analyses.risk.options import Move
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.results.summaries import together

PREVENTED, IMPACT = "cases_prevented", "impact_fraction"
MOST_KEPT = 4
NO_POPULATION = Mark("", "the incidence table gives no population for it")


@dataclass(frozen=True)
class Prevented:
    """The cases that a scenario prevents, and their fraction of all. Both are negative if it adds cases."""

    cases: Risk
    fraction: Risk


@dataclass(frozen=True)
class Scenarios:
    """Cases prevented = Σ people · q(from) · share · (risk(from) − risk(to)), over the strata and draw by draw."""

    prepared: Prepared
    """Without a profile."""
    estimates: Estimates
    _gains: dict[tuple[int, int], Estimate] = field(default_factory=dict, repr=False)

    @property
    def incidence(self) -> Estimate:
        return self.estimates[self.prepared.exposure.overall(INCIDENCE)]

    def gain(self, origin: int, to: int) -> Estimate:
        """For each person in each stratum, if all at one level moved. The latest few are kept."""
        if (found := self._gains.get((origin, to))) is None:
            assert self.estimates.inversion is not None
            one, other = (self.estimates[self.prepared.exposure.key("risk", level)] for level in (origin, to))
            prevalence = self.estimates.inversion(PREVALENCE, origin)
            # Sums need only a rough middle of each stratum, to weigh its marks.
            middle = prevalence[:, :200].mean(axis=1) * (one.limits[:, 0] - other.limits[:, 0])
            found = Estimate(
                prevalence * (one.draws - other.draws),
                middle[:, None],
                [ours + theirs for ours, theirs in zip(one.counts, other.counts, strict=True)],
                [ours + theirs for ours, theirs in zip(one.marks, other.marks, strict=True)],
            )
            if len(self._gains) >= MOST_KEPT:
                self._gains.clear()
            self._gains[origin, to] = found
        return found

    def known(self, moves: Sequence[PlacedMove]) -> Mask:
        """The strata that have every estimate that the moves need there."""
        known = np.isfinite(self.incidence.limits[:, 0])
        for move in moves:
            for level in (move.origin, move.to):
                known &= np.isfinite(self.estimates[self.prepared.exposure.key("risk", level)].limits[:, 0]) | (
                    move.share == 0
                )
        return known

    def total(
        self, moves: Sequence[PlacedMove], people: Floats, moving: Sequence[Floats] | None = None
    ) -> dict[Key, Sum]:
        """Among some people in each stratum. `moving` are those of them whom each move is for, if not all."""
        known, counted = self.known(moves), people > 0
        parts = []
        for place, move in enumerate(moves):
            weights = move.share * (people if moving is None else moving[place])
            rows = np.flatnonzero(known & (weights > 0))
            if len(rows):
                parts.append(weighted_sum(self.prepared, self.gain(move.origin, move.to), rows, weights[rows]))
        rows = np.flatnonzero(known & counted)
        cases = weighted_sum(self.prepared, self.incidence, rows, people[rows])
        prevented = derived(lambda *each: sum(each[1:], 0 * each[0]), replace(cases, marks=[]), *parts)
        lost = (
            [NO_POPULATION]
            if np.isnan(people).all()
            else left_out(self.prepared, np.flatnonzero(~(known & counted) & (people != 0)))
        )
        lost += [] if parts or not len(rows) else [Mark("", "concerns nobody in these strata")]
        prevented = replace(prevented, marks=lost if np.isnan(people).all() else prevented.marks + lost)
        return {PREVENTED: prevented, IMPACT: derived(np.divide, prevented, replace(cases, marks=[]))}

    def by_stratum(self, moves: Sequence[PlacedMove]) -> list[dict[Key, Sum]]:
        incidence, known, people = self.incidence, self.known(moves), self.prepared.population
        gains, counts = np.zeros(incidence.draws.shape), [[own] for own in incidence.counts]
        marks: list[list[Mark]] = [[] for _ in known]
        for move in moves:
            gain, rows = self.gain(move.origin, move.to), np.flatnonzero(move.share)
            gains[rows] += move.share[rows, None] * gain.draws[rows]
            for row in rows:
                counts[row].append(gain.counts[row])
                marks[row] += gain.marks[row]
        gains[~known] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):
            return [
                {
                    PREVENTED: Sum(
                        own * people[row],
                        together(counts[row]),
                        marks[row] + [NO_POPULATION] * bool(np.isnan(people[row])),
                    ),
                    IMPACT: Sum(own / incidence.draws[row], together(counts[row]), marks[row]),
                }
                for row, own in enumerate(gains)
            ]

    def answer(self, move: Move) -> Prevented:
        total = self.total([place_move(self.prepared, move, "scenario")], self.prepared.population)
        found = summarised([total], self.prepared.settings.level)
        return Prevented(Risk.of(found[PREVENTED], " cases", digits=3), Risk.of(found[IMPACT], "%", 100))
