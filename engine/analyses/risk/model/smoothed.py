"""Pooling the prevalence, and smoothing both sources by year of age: what goes in, and its fit."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE
from obverse.engine.base.arrays import Arrays, Codes, Floats, Mask
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.stats.pooling.design import split_errors
from obverse.engine.stats.pooling.posterior import pool
from obverse.engine.stats.pooling.prior import Basis
from obverse.engine.stats.smoothing.model import Observed, smooth
from obverse.engine.stats.smoothing.prior import Surface
from obverse.engine.study.work import WorkFolder
from obverse.engine.tables.ages import Band
from obverse.engine.tables.levels import level_key

FEWEST_STRATA, MOST_STRATA = 4, 300
"""For year-by-year curves, and for PyMC."""
OPEN_YEARS = 10
"""An open band stands for this many years from its start."""
NOMINAL_EVENTS = 400
"""A value that comes without an error guides the curve as if it were good to 5%."""
FAR_ABOVE, FEWEST_TO_CONTRADICT = 3, 5
"""Times the limit of a withheld count; and the cases in the file that can show that."""


@dataclass(frozen=True)
class SmoothingProblem:
    """One source's counts, for every stratum. One without data has a size of 0."""

    surface: Surface
    observed: Observed
    shared: Floats
    """Stratum by error: what a survey's strata have in common."""
    source_row: Codes
    """The stratum whose data, and so whose draws, each one takes."""

    @property
    def weights(self) -> Floats:
        """Stratum by year: the ages that its estimate averages over. All zero where the source has none of them."""
        return self.observed.weights

    def of_strata(self, rows: Codes) -> Observed:
        arrays = {name: values[rows] for name, values in vars(self.observed).items() if name != "yearly"}
        return replace(self.observed, **arrays)

    @property
    def seen(self) -> Observed:
        return self.of_strata(np.flatnonzero(self.observed.size > 0))


@dataclass(frozen=True)
class Smoothed:
    """The models of the prevalence and perhaps the incidence, and their fits, by source."""

    first_age: int
    group: Codes
    """Of each stratum."""
    problems: Mapping[str, SmoothingProblem]
    fits: Mapping[str, Arrays]

    def covers(self, stratum: int, age: int) -> bool:
        year = age - self.first_age
        weights = [problem.weights[stratum] for problem in self.problems.values()]
        return INCIDENCE in self.problems and all(0 <= year < len(own) and own[year] > 0 for own in weights)

    def at_ages(self, sources: SourceDraws, strata: Codes, ages: Sequence[int | None]) -> SourceDraws:
        """Draws for some strata, moved from their bands to single years of age where those are given and covered."""
        rows = [row for row, age in enumerate(ages) if age is not None and self.covers(strata[row], age)]
        years = np.array([ages[row] for row in rows], np.int64) - self.first_age
        for source in (INCIDENCE, PREVALENCE) if rows else ():
            values = sources.values[source].copy()
            values[rows] *= self._by_year(source, values.shape[1], strata[rows], years)
            sources = sources.with_values(source, np.minimum(values, 1 - 1e-9) if source == PREVALENCE else values)
        return sources

    def _by_year(self, source: str, number: int, strata: Codes, year: Codes) -> Floats:
        """Draws of a source at single years of age, over the same draws of their strata.

        Parameters
        ----------
        source : str
            INCIDENCE or PREVALENCE.
        number : int
            How many draws. They repeat if the fit has fewer.
        strata : ndarray of int, shape (rows,)
            Each row's stratum.
        year : ndarray of int, shape (rows,)
            Its age, less `first_age`.

        Returns
        -------
        ndarray, shape (rows, number)
            Ratios.
        """
        group = self.group[self.problems[source].source_row[strata]]
        curves = self.fits[source]["curves"][:, group, year][self._order(source, number)].T
        return np.asarray(curves / self.by_stratum(source, number)[strata])

    def by_stratum(self, source: str, number: int | None = None) -> Floats:
        """Draws of a source, averaged over each stratum's years of age.

        Parameters
        ----------
        source : str
            INCIDENCE or PREVALENCE.
        number : int, optional
            How many draws. They repeat if the fit has fewer. Without it, all.

        Returns
        -------
        ndarray, shape (strata, number)
            Rates per person-year, or proportions. NaN where the source has none of the stratum's ages.
        """
        weights, fit = self.problems[source].weights, self.fits[source]
        if "cells" in fit:
            means = fit["cells"].T.astype(np.float64)
        else:
            means = np.stack([fit["curves"][:, group] @ own for group, own in zip(self.group, weights, strict=True)])
        means = np.where(weights.any(axis=1)[:, None], means, np.nan)[self.problems[source].source_row]
        return means[:, self._order(source, number or means.shape[1])]

    def _order(self, source: str, number: int) -> Codes:
        """Shuffled, since neighbouring draws of a chain are alike, and so would be those of the other sources."""
        random, fit = np.random.default_rng([INCIDENCE, PREVALENCE].index(source)), self.fits[source]
        return np.resize(random.permutation(len(fit["cells"] if "cells" in fit else fit["curves"])), number)


def modelled_sources(prepared: Prepared) -> dict[str, Evidence]:
    """The sources that are modelled. A prevalence that is all taken as known has nothing to pool."""
    settings, survey = prepared.settings, prepared.prevalence.evidence
    if settings.smooth:
        return {INCIDENCE: prepared.incidence, PREVALENCE: survey}
    return {PREVALENCE: survey} if settings.pooled and np.isfinite(survey.effective_size).any() else {}


def set_up_smoothing(prepared: Prepared) -> Smoothed:
    """Arrange the sources that are pooled as counts over groups and single years of age.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.

    Returns
    -------
    Smoothed
        Not yet fitted.

    Raises
    ------
    InputError
        If there are too few or too many strata for curves or for PyMC, or too few with data.
    """
    strata, age, settings = prepared.strata, prepared.age, prepared.settings
    by_pymc = settings.model.smoother == "pymc"
    limited = "smooth" if settings.smooth else "model.smoother" if by_pymc and settings.pooled else ""
    if limited and not FEWEST_STRATA <= len(strata) <= MOST_STRATA:
        problem = f"Smoothing needs {FEWEST_STRATA} to {MOST_STRATA} strata, and there are {len(strata):,}."
        raise InputError(f"{problem} Change the strata, or do without it.", limited)
    groups, group = strata.groups(age)
    bands = [_closed(band) for band in strata.bands(age)] if age else [Band(0, 1)] * len(strata)
    years = np.arange(int(min(bands).lower), math.ceil(max(band.upper for band in bands)))
    covered = prepared.prevalence.covered[age.name] if age else [[band] for band in bands]
    surface, problems = Surface(len(years), groups), {}
    for source, evidence in modelled_sources(prepared).items():
        evidence = evidence.only(source_row := prepared.source_row[source])
        weights = np.array([_years_in([band], years) for band in bands], float)
        shared, design = np.zeros((len(strata), 0)), prepared.prevalence.design
        if source == PREVALENCE:
            weights *= [_years_in(own, years) for own in covered]
            if design is not None and not by_pymc:
                size, shared = split_errors(design, evidence.size, _canonical(prepared))
                evidence = replace(evidence, effective_size=size)
        evidence = _without_false_limits(prepared, source, evidence)
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        problems[source] = SmoothingProblem(surface, _observed(evidence, group, weights), shared, source_row)
        if limited and len(problems[source].seen.size) < FEWEST_STRATA:
            raise InputError(f"Smoothing needs the {source} of at least {FEWEST_STRATA} strata.", limited)
    return Smoothed(int(years[0]), group, problems, {})


def _without_false_limits(prepared: Prepared, source: str, evidence: Evidence) -> Evidence:
    """A count that the other data put far above the limit was withheld for another reason, and is simply missing."""
    shown = np.isfinite(evidence.estimate + evidence.events)
    if evidence.censored is None or not shown.any():
        return evidence
    _, most, size = evidence.censored
    if source == INCIDENCE:
        cases = prepared.cases.by_group[: len(shown)].sum(axis=1)
        expected = cases * evidence.events[shown].sum() / max(int(cases[shown].sum()), 1)
        expected[cases < FEWEST_TO_CONTRADICT] = 0
    else:
        expected = size * evidence.estimate[shown].min()
    return replace(evidence, censored=np.where(expected > FAR_ABOVE * most, np.nan, evidence.censored))


def _closed(band: Band) -> Band:
    return Band(band.lower, band.lower + OPEN_YEARS) if math.isinf(band.upper) else band


def _years_in(bands: Sequence[Band], years: Codes) -> Mask:
    return np.asarray(np.any([years < 0, *((band.lower < years + 1) & (years < band.upper) for band in bands)], axis=0))


def _observed(evidence: Evidence, group: Codes, weights: Floats) -> Observed:
    with np.errstate(divide="ignore"):
        size = np.where(evidence.fixed, NOMINAL_EVENTS / evidence.estimate, evidence.effective_size)
    fewest = most = evidence.estimate * np.where(np.isinf(size), np.nan, size)
    # Leaving out the strata whose counts are withheld for being small would pull the others up.
    if evidence.censored is not None:
        fewest, most, size = np.where(np.isfinite(evidence.censored[0]), evidence.censored, [fewest, most, size])
    seen = np.isfinite(fewest + size) & weights.any(axis=1)
    most = most if evidence.yearly else np.minimum(most, size)
    fewest, most, size = np.where(seen, [fewest, most, size], 0)
    return Observed(group, weights, fewest, most, size, evidence.yearly)


def _canonical(prepared: Prepared) -> Codes:
    """The strata's codes in an order of levels that no order of rows in a file changes."""
    ranks = [
        np.arange(len(one.levels)) if one.bands else np.argsort(np.argsort(list(map(level_key, one.levels))))
        for one in prepared.strata.by
    ]
    return np.column_stack([rank[codes] for rank, codes in zip(ranks, prepared.strata.codes.T, strict=True)])


def _in_order(prepared: Prepared) -> dict[int, Floats]:
    """The middle year of each period, by its code, under its place among the stratifiers other than age."""
    if (period := prepared.period) is None:
        return {}
    codes, middles = _canonical(prepared)[:, prepared.strata.by.index(period)], np.zeros(len(period.levels))
    middles[codes] = prepared.years
    return {[one for one in prepared.strata.by if one is not prepared.age].index(period): middles}


def _name(prepared: Prepared, problem: SmoothingProblem) -> str:
    settings, shape = prepared.settings, (problem.surface.years, problem.surface.groups)
    if settings.model.smoother == "pymc":
        return f"smooth-{checksum(settings.seed, *vars(problem.seen).values(), *shape)}"
    parts = (
        *vars(problem.observed).values(),
        problem.shared,
        _canonical(prepared),
        settings.smooth,
        *_in_order(prepared).values(),
    )
    return f"pool-{checksum(settings.seed, *parts, *shape)}"


def is_smoothed(prepared: Prepared, work: WorkFolder) -> bool:
    return all(work.has(_name(prepared, problem)) for problem in set_up_smoothing(prepared).problems.values())


def fit_smooth(prepared: Prepared, work: WorkFolder, task: Task) -> Smoothed:
    unfitted, fits = set_up_smoothing(prepared), {}
    for source, problem in unfitted.problems.items():
        stored, stage = work.load(_name(prepared, problem)), f"Pooling the {source}"
        if stored is None:
            task.report(stage)
            if prepared.settings.model.smoother == "pymc":
                stored = smooth(problem.surface, problem.seen, prepared.settings.seed, stage, task)
            else:
                stored = _pool(prepared, problem, task)
            work.save(_name(prepared, problem), stored)
        fits[source] = stored
    return replace(unfitted, fits=fits)


def _pool(prepared: Prepared, problem: SmoothingProblem, task: Task) -> Arrays:
    codes, by = _canonical(prepared), prepared.strata.by
    order = np.lexsort(codes.T)
    groups, group = np.unique(codes[:, [one is not prepared.age for one in by]], axis=0, return_inverse=True)
    observed = replace(problem.of_strata(order), group=group.ravel()[order])
    basis, settings = Basis(problem.surface.years, groups, _in_order(prepared)), prepared.settings
    found = pool(basis, observed, problem.shared[order], settings.seed, task, curves=settings.smooth)
    found["cells"] = found["cells"][:, np.argsort(order)]
    if settings.smooth:
        found["curves"] = found["curves"][:, group.ravel()[np.unique(problem.observed.group, return_index=True)[1]]]
    return found
