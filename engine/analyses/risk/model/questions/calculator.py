"""The risk of any profile, from the trees that are already fitted."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.covariates import as_number, distinct_rows, systematic_sample
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.estimates import Estimates, estimate
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE, SHARE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.model.misclassification import correct_misclassification
from obverse.engine.analyses.risk.model.missing_exposure import MissingExposure
from obverse.engine.analyses.risk.model.questions.answers import Risk
from obverse.engine.analyses.risk.model.questions.scenarios import Prevented, Scenarios
from obverse.engine.analyses.risk.model.smoothed import Smoothed
from obverse.engine.analyses.risk.model.steps import Step
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.analyses.risk.options import Move
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.wording import listed, suggestion
from obverse.engine.stats.bart.problem import Targets
from obverse.engine.tables.ages import Band, band_of
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level

ANSWERED = ("risk", "relative_risk")
MOST_AVERAGED = 256
"""Beyond this many combinations, the covariates that a profile leaves open are averaged over a fair sample."""

type Profile = Mapping[str, Level | None]


@dataclass(frozen=True)
class Question:
    """A profile, as the fit's own codes."""

    stratum: int
    fixed: tuple[tuple[int, int], ...] = ()
    """Covariates, by position, each with its code."""
    year: int | None = None
    """The age in completed years, where the smoothed sources can answer for it."""
    share_only: tuple[str, ...] = ()
    """The covariates that it names though only the cases have them, so that its risk cannot be known."""
    note: str = ""


@dataclass(frozen=True)
class Answer:
    """A profile's risk at one level of the exposure and at the reference, their ratio, and that level's share of cases.

    Of named levels, this is the last. `levels` has the answer for each, by name.
    """

    exposed: Risk
    unexposed: Risk
    relative: Risk
    share: Risk
    levels: "Mapping[str, Answer]" = field(default_factory=dict)


@dataclass(frozen=True)
class Calculator:
    """Risks for profiles, and scenarios, with no further sampling. Like the screen, it withholds nothing."""

    steps: Sequence[Step]
    scenarios: Scenarios

    @property
    def prepared(self) -> Prepared:
        return self.steps[0].own.prepared

    @property
    def smoothed(self) -> Smoothed:
        return self.steps[0].fits.smoothed

    def scenario(self, origin: Level, to: Level, share: float = 1, /, **where: Level | Sequence[Level]) -> Prevented:
        """What moving some people to another level of the exposure would prevent, if the association is causal.

        Parameters
        ----------
        origin, to : level
            Of the exposure, such as "exposed" and "unexposed".
        share : float
            Of the people at the first.
        **where : level or sequence of level
            The strata in which they move, such as `sex="Male"`. Otherwise, all.

        Returns
        -------
        Prevented
            Among all the cases that the incidence table counts in the strata.

        Raises
        ------
        InputError
            If a level is unknown, or the share is not between 0 and 1.
        """
        keys = {"name": "scenario", "from": origin, "to": to, "share": share, "where": where}
        return self.scenarios.answer(validate(Move, keys, "scenario"))

    def risk(self, profile: Profile | None = None, /, **more: Level) -> Answer:
        """The risk of one profile, with and without the exposure.

        Name a level of every stratifier. Other covariates that are left out are averaged over the stratum's cases.
        Naming one gives the exposed share of such cases and no risk, since their incidence and prevalence are not
        known, unless the study's own `profile` assumes that those do not depend on it.

        Parameters
        ----------
        profile : mapping of str to level, optional
            Covariates and their values. An age may be a number or a band.
        **more : level
            The same as keywords, such as `age=60, sex="Male"`. These take precedence.

        Returns
        -------
        Answer
            Risks per person, and per year where the incidence is yearly; and the relative risk.

        Raises
        ------
        InputError
            If a stratifier is missing, or a value is outside the data.
        """
        found = self.answer([self.parse_profile({**(profile or {}), **more})])
        unit, exposure = risk_unit(self.prepared.incidence), self.prepared.exposure
        against = f"of {exposure.levels[0]}" if exposure.named else "without it"
        levels = {
            name: Answer(
                Risk.of(found[exposure.key("risk", level)], unit),
                Risk.of(found[exposure.key("risk", 0)], unit),
                Risk.of(found[exposure.key("relative_risk", level)], f" times the risk {against}"),
                Risk.of(found[exposure.key("share", level)], "%", 100),
            )
            for level, name in enumerate(exposure.levels)
            if level or exposure.named
        }
        return replace(levels[exposure.levels[-1]], levels=levels)

    def chance_higher(
        self, first: Profile, second: Profile, quantity: str = "risk_exposed", level: Level | None = None
    ) -> float:
        """The posterior probability that the first profile's value exceeds the second's.

        Parameters
        ----------
        first : mapping of str to level
            A profile, as for `risk`.
        second : mapping of str to level
            The profile to compare it with.
        quantity : str
            "risk_exposed", "risk_unexposed" or "relative_risk".
        level : level, optional
            Of named levels, the one that is taken as exposed. Otherwise, the last.

        Returns
        -------
        float
            Over the draws in which both have a value; NaN if there are none.
        """
        exposure = self.prepared.exposure
        own = len(exposure.levels) - 1 if level is None else exposure.find(level, "level")
        key = exposure.key(
            *{"risk_exposed": ("risk", own), "risk_unexposed": ("risk", 0)}.get(quantity, (quantity, own))
        )
        one, other = self.answer([self.parse_profile(first), self.parse_profile(second)])[key].draws
        known = ~np.isnan(one + other)
        return float(np.mean(one[known] > other[known])) if known.any() else math.nan

    def commonest(self) -> dict[str, Level]:
        """A profile to start from: the stratum with the most cases."""
        prepared = self.prepared
        stratum = prepared.cases.by_group[: len(prepared.strata)].sum(axis=1).argmax()
        levels = {
            one.name: one.levels[code]
            for one, code in zip(prepared.strata.by, prepared.strata.codes[stratum], strict=True)
        }
        return {**levels, **prepared.settings.profile}

    def parse_profile(self, profile: Profile) -> Question:
        """Find a profile's stratum, and the codes of the covariates that it fixes.

        Parameters
        ----------
        profile : mapping of str to level
            As for `risk`. Values that are None or empty are left open.

        Returns
        -------
        Question
            For `answer` or `draws`.

        Raises
        ------
        InputError
            If a stratifier is missing, or a value is outside the data.
        """
        prepared, table = self.prepared, self.prepared.cases.table
        given = {table.index(name, "profile"): value for name, value in profile.items() if value not in (None, "")}
        levels, year = [], None
        for one in prepared.strata.by:
            index = table.index(one.name)
            value = given.get(index, prepared.held.get(one.name))
            if value is None:
                raise InputError(f"The profile needs '{one.name}', such as '{one.levels[0]}'.", "profile")
            levels.append(_level_of(one, value))
            band = band_of(str(value)) if one.bands else None
            if (
                band is None
                or one.name in prepared.settings.lacking("cases")
                or (band == (one.bands or ())[levels[-1]] and band.upper - band.lower > 1)
            ):
                given.pop(index, None)
            elif one is prepared.age and band.upper - band.lower == 1:
                year = int(band.lower)
        (strata,) = np.nonzero((prepared.strata.codes == levels).all(axis=1))
        named = listed(one.levels[level] for one, level in zip(prepared.strata.by, levels, strict=True))
        if not len(strata) and (prepared.everyone.strata.codes == levels).all(axis=1).any():
            raise InputError(f"The study's own profile leaves out the group that is {named}.", "profile")
        if not len(strata) or strata[0] not in prepared.shares.stratum:
            raise InputError(f"The three sources have no group that is {named}.", "profile")
        fixed = {
            index: table.covariates[index].code(value, "profile") for index, value in given.items() if value is not None
        }
        stratum, smoothed = int(strata[0]), self.smoothed
        if year is not None and not smoothed.covers(int(prepared.rows[stratum]), year):
            year = None
        stratifiers = {table.index(one.name): one for one in prepared.strata.by}
        unassumed = [index for index in fixed if index not in prepared.fixed]
        share_only = tuple(table.covariates[index].name for index in sorted(unassumed) if index not in stratifiers)
        notes = []
        for index in unassumed if not share_only else ():
            one = stratifiers[index]
            if one is not prepared.age or year is None:  # the incidence and prevalence are those of the whole band
                del fixed[index]
                if one.bands is not None:
                    notes.append(f"for all of {one.name} {one.levels[levels[prepared.strata.by.index(one)]]}")
        return Question(stratum, tuple(sorted(fixed.items())), year, share_only, "; ".join(notes))

    def answer(self, questions: Sequence[Question], keep: bool = False) -> Estimates:
        """Estimate the risks of many profiles at once.

        Parameters
        ----------
        questions : sequence of Question
            From `parse_profile`.
        keep : bool
            Whether to remember the trees' part of the answer.

        Returns
        -------
        Estimates
            The risks, their ratios and the shares of cases, with a row for each question.
        """
        return estimate(self.prepared, self.draws(questions, keep), (*ANSWERED, "share"))

    def draws(self, questions: Sequence[Question], keep: bool = False) -> list[SourceDraws]:
        """The three sources for some profiles, corrected for missing exposure and misclassification.

        Parameters
        ----------
        questions : sequence of Question
            From `parse_profile`. One with a year takes that year's smoothed incidence and prevalence.
        keep : bool
            Whether to remember the trees' part of the answer.

        Returns
        -------
        list of SourceDraws
            For each binary model, of shape (questions, draws).
        """
        return [self._draws(step, questions, keep) for step in self.steps]

    def _draws(self, step: Step, questions: Sequence[Question], keep: bool) -> SourceDraws:
        assert step.fits.main.trees is not None
        strata, settings = np.array([question.stratum for question in questions]), self.prepared.settings
        share = step.fits.main.trees.shares(
            self._targets(step.own.prepared, questions), keep=keep, strata=self.prepared.rows[strata]
        )
        sources = step.own.by_band.take(strata).with_values(SHARE, share)
        if (missing := step.own.missing_exposure) is not None:
            # Where a question fixes nothing, its untested cases are its stratum's own.
            own = np.array([not question.fixed for question in questions])[:, None]
            untested = MissingExposure(missing.fraction[strata], np.where(own, missing.share[strata], share))
            sources = untested.shifted(sources, settings.unknown_odds, slice(None))
        sources = step.fits.smoothed.at_ages(sources, self.prepared.rows[strata], [one.year for one in questions])
        for row, question in enumerate(questions):
            if question.share_only:
                sources.values[INCIDENCE][row] = sources.values[PREVALENCE][row] = np.nan
                why = f"the incidence and prevalence are not by {listed(question.share_only, last='or')}"
                sources.marks[row] = [
                    *(mark for mark in sources.marks[row] if mark.source == SHARE),
                    Mark(PREVALENCE, why),
                ]
            elif question.note:
                sources.marks[row] = [*sources.marks[row], Mark(SHARE, question.note)]
        return correct_misclassification(sources, settings)

    def _targets(self, prepared: Prepared, questions: Sequence[Question]) -> Targets:
        """Each question takes its stratum's rows, with the fixed covariates written over them."""
        table, shares = prepared.cases.table, prepared.shares
        starts = np.cumsum([0, *(len(covariate.cuts) for covariate in table.covariates)])
        bins: list[Codes] = []
        weights: list[Floats] = []
        for question in questions:
            own = shares.targets.target == np.searchsorted(shares.stratum, question.stratum)
            assert shares.targets.group is not None
            chosen = shares.targets.row[own]
            rows = np.column_stack([shares.targets.bins[chosen], shares.targets.group[chosen]])
            for index, code in question.fixed:
                rows[:, starts[index] : starts[index + 1]] = table.covariates[index].columns(np.array([code]))
            rows, row = (
                np.unique(rows, axis=0, return_inverse=True)
                if len(rows) > MOST_AVERAGED
                else (rows, np.arange(len(rows)))
            )
            kept, weight = systematic_sample(np.bincount(row.ravel(), shares.targets.weight[own]), MOST_AVERAGED)
            bins.append(rows[kept])
            weights.append(weight)
        distinct, row = distinct_rows(list(np.vstack(bins).T))
        target = np.repeat(np.arange(len(questions)), list(map(len, weights)))
        group = distinct[:, -1].copy()
        return Targets(distinct[:, :-1].astype(np.uint8), row, target, np.concatenate(weights), len(questions), group)


def _level_of(one: Stratifier, value: Level) -> int:
    if one.bands is None:
        keys = list(map(level_key, one.levels))
        if level_key(value) not in keys:
            raise InputError(
                f"The sources have no {one.name} '{value}'. {suggestion(str(value), one.levels)}", "profile"
            )
        return keys.index(level_key(value))
    band = band_of(str(value))
    if band is None and as_number(value) is None:
        raise InputError(f"{one.name} '{value}' is not a number or a band.", "profile")
    for level, own in enumerate(one.bands):
        if band and own.lower <= band.lower and band.upper <= own.upper:
            return level
    span = Band(one.bands[0].lower, one.bands[-1].upper)
    across = band is not None and span.lower <= band.lower and band.upper <= span.upper
    problem = (
        f"is in no one band of {listed(one.levels, 12)}" if across else f"is outside the data, which cover {span.label}"
    )
    raise InputError(f"{one.name} '{value}' {problem}.", "profile")
