"""Incidence and prevalence smoothed over ages and groups: what goes into the model, and the draws that come out."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.incidence import NO_CASES
from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.counts import MANY_GROUPS
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.base.arrays import Arrays, Codes, Floats
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.convergence import check_sampling
from obverse.engine.results.result import Check
from obverse.engine.results.summaries import together
from obverse.engine.stats.smoothing.model import Observed, smooth
from obverse.engine.stats.smoothing.prior import Surface
from obverse.engine.study.work import WorkFolder
from obverse.engine.tables.ages import Band

FEWEST_STRATA, MOST_STRATA = 4, 300
OPEN_YEARS = 10
"""An open band stands for this many years from its start."""
NOMINAL_EVENTS = 400
"""A value that comes without an error guides the curve as if it were good to 5%."""


@dataclass(frozen=True)
class SmoothingProblem:
    surface: Surface
    observed: Observed
    weights: Floats
    """Stratum by year: the ages that its estimate averages over. All zero where the source has none of them."""

    def name(self, seed: int) -> str:
        parts = (*vars(self.observed).values(), self.surface.years, self.surface.groups)
        return f"smooth-{checksum(seed, *parts)}"


@dataclass(frozen=True)
class Smoothed:
    """The smoothing models of the incidence and the prevalence, and their fits, by source."""

    first_age: int
    group: Codes
    """Of each stratum."""
    problems: Mapping[str, SmoothingProblem]
    fits: Mapping[str, Arrays]

    def covers(self, stratum: int, age: int) -> bool:
        year = age - self.first_age
        weights = [problem.weights[stratum] for problem in self.problems.values()]
        return all(0 <= year < len(own) and own[year] > 0 for own in weights)

    def curves(self, source: str, number: int, group: Codes, year: Codes) -> Floats:
        """Draws of a source at single years of age.

        Parameters
        ----------
        source : str
            INCIDENCE or PREVALENCE.
        number : int
            How many draws. They repeat if the fit has fewer.
        group : ndarray of int, shape (rows,)
            Each row's group.
        year : ndarray of int, shape (rows,)
            Its age, less `first_age`.

        Returns
        -------
        ndarray, shape (rows, number)
            Rates per person-year, or proportions.
        """
        curves = self.fits[source]["curves"]
        return curves[:, group, year][self._order(source, number)].T.astype(np.float64)

    def by_stratum(self, source: str, number: int) -> Floats:
        """Draws of a source, averaged over each stratum's years of age.

        Parameters
        ----------
        source : str
            INCIDENCE or PREVALENCE.
        number : int
            How many draws. They repeat if the fit has fewer.

        Returns
        -------
        ndarray, shape (strata, number)
            Rates per person-year, or proportions. NaN where the source has none of the stratum's ages.
        """
        weights, curves = self.problems[source].weights, self.fits[source]["curves"]
        means = np.stack([curves[:, group] @ own for group, own in zip(self.group, weights, strict=True)])
        return np.where(weights.any(axis=1)[:, None], means, np.nan)[:, self._order(source, number)]

    def _order(self, source: str, number: int) -> Codes:
        """Shuffled, since neighbouring draws of a chain are alike, and so would be those of the other sources."""
        random = np.random.default_rng(list(self.problems).index(source))
        return np.resize(random.permutation(len(self.fits[source]["curves"])), number)


def _evidence(prepared: Prepared) -> dict[str, Evidence]:
    return {INCIDENCE: prepared.incidence, PREVALENCE: prepared.prevalence.evidence}


def set_up_smoothing(prepared: Prepared) -> Smoothed:
    """Arrange the incidence and the prevalence as counts over groups and single years of age.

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
        If there are too few or too many strata, or too few with data.
    """
    strata, age = prepared.strata, prepared.age
    if not FEWEST_STRATA <= len(strata) <= MOST_STRATA:
        problem = f"Smoothing needs {FEWEST_STRATA} to {MOST_STRATA} strata, and there are {len(strata):,}."
        raise InputError(f"{problem} Change the strata, or do without it.", "smooth")
    groups, group = strata.groups(age)
    bands = [_closed(band) for band in strata.bands(age)] if age else [Band(0, 1)] * len(strata)
    years = np.arange(int(min(bands).lower), math.ceil(max(band.upper for band in bands)))
    covered = prepared.prevalence.covered[age.name] if age else [[band] for band in bands]
    surface, problems = Surface(len(years), groups), {}
    for source, evidence in _evidence(prepared).items():
        weights = np.array([(band.lower <= years) & (years < band.upper) for band in bands], float)
        if source == PREVALENCE:
            weights *= [
                np.any([(one.lower <= years) & (years < one.upper) for one in own] or [years < 0], 0) for own in covered
            ]
        weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)
        problems[source] = SmoothingProblem(surface, _observed(source, evidence, group, weights), weights)
    return Smoothed(int(years[0]), group, problems, {})


def _closed(band: Band) -> Band:
    return Band(band.lower, band.lower + OPEN_YEARS) if math.isinf(band.upper) else band


def _observed(source: str, evidence: Evidence, group: Codes, weights: Floats) -> Observed:
    with np.errstate(divide="ignore"):
        size = np.where(evidence.fixed, NOMINAL_EVENTS / evidence.estimate, evidence.effective_size)
    fewest = most = evidence.estimate * np.where(np.isinf(size), np.nan, size)
    if evidence.censored is not None:
        withheld = np.isfinite(evidence.censored[0])
        fewest, most, size = np.where(withheld, evidence.censored, [fewest, most, size])
    seen = np.isfinite(fewest + size) & weights.any(axis=1)
    if seen.sum() < FEWEST_STRATA:
        raise InputError(f"Smoothing needs the {source} of at least {FEWEST_STRATA} strata.", "smooth")
    most = most if evidence.yearly else np.minimum(most, size)
    return Observed(group[seen], weights[seen], fewest[seen], most[seen], size[seen], evidence.yearly)


def is_smoothed(prepared: Prepared, work: WorkFolder) -> bool:
    return all(
        work.has(problem.name(prepared.settings.seed)) for problem in set_up_smoothing(prepared).problems.values()
    )


def fit_smooth(prepared: Prepared, work: WorkFolder, task: Task) -> Smoothed:
    unfitted, seed, fits = set_up_smoothing(prepared), prepared.settings.seed, {}
    for source, problem in unfitted.problems.items():
        stored = work.load(problem.name(seed))
        if stored is None:
            stored = smooth(problem.surface, problem.observed, seed, f"Smoothing the {source}", task)
            work.save(problem.name(seed), stored)
        fits[source] = stored
    return replace(unfitted, fits=fits)


def with_smoothing(prepared: Prepared, sources: SourceDraws, smoothed: Smoothed) -> SourceDraws:
    """Put the smoothed incidence and prevalence in place of each stratum's own.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    sources : SourceDraws
        Unsmoothed, of shape (strata, draws).
    smoothed : Smoothed
        From `fit_smooth`.

    Returns
    -------
    SourceDraws
        Of the same shape. Values given without an error stay as given, and gaps that are filled in are marked.
    """
    values, counts, marks = dict(sources.values), dict(sources.counts), [list(own) for own in sources.marks]
    for source, evidence in _evidence(prepared).items():
        raw = sources.values[source]
        # A value without an error, or a bare zero, gives the model nothing to weigh against its neighbours.
        as_given = evidence.fixed | (np.array(evidence.gap) == NO_CASES)
        values[source] = np.where(as_given[:, None], raw, smoothed.by_stratum(source, raw.shape[1]))
        pooled = len(smoothed.problems[source].observed.group) >= MANY_GROUPS
        shared = () if pooled else together(sources.counts[source])
        counts[source] = [own if kept else shared for own, kept in zip(sources.counts[source], as_given, strict=True)]
        for row in np.flatnonzero(np.isnan(raw[:, 0]) & ~np.isnan(values[source][:, 0])):
            filled = Mark(source, f"{source} withheld or absent in its source, and filled in by smoothing")
            marks[row] = [
                filled if (mark.source, mark.text) == (source, evidence.gap[row]) else mark for mark in marks[row]
            ]
    ends = [
        own if fixed else frozenset()
        for own, fixed in zip(sources.ends, prepared.prevalence.evidence.fixed, strict=True)
    ]
    return SourceDraws(values, counts, ends, marks)


def check_smoothing(smoothed: Smoothed) -> Check:
    return check_sampling("Smoothing", [fit["diagnosis"] for fit in smoothed.fits.values()], "smooth_prevalence")
