"""Putting the pooled sources in place of each stratum's own draws."""

import numpy as np

from obverse.engine.analyses.risk.inputs.incidence import NO_CASES
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.draws import SourceDraws
from obverse.engine.analyses.risk.model.inversion import PREVALENCE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.model.smoothed import Smoothed, modelled_sources
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.results.ledger import near

MANY_LEVELS = 8
"""Among so many, a level may have nobody exposed by chance."""
FEWEST_EXPOSED = 3
"""With fewer in the whole survey, the prior would set the other end of every interval."""


def pooled_prevalence(prepared: Prepared, smoothed: Smoothed, number: int | None = None) -> Floats:
    """Stratum by draw, with what is taken as known as it was given, and absent strata predicted."""
    survey = prepared.prevalence.evidence
    if PREVALENCE not in smoothed.fits:
        return np.repeat(survey.estimate[:, None], number or 1, axis=1)
    return np.where(survey.fixed[:, None], survey.estimate[:, None], smoothed.by_stratum(PREVALENCE, number))


def with_smoothing(prepared: Prepared, sources: SourceDraws, smoothed: Smoothed, prevalence: Floats) -> SourceDraws:
    """Put the pooled sources in place of each stratum's own.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    sources : SourceDraws
        Unpooled, of shape (strata, draws).
    smoothed : Smoothed
        From `fit_smooth`.
    prevalence : ndarray, shape (strata, draws)
        Its pooled draws, paired with those of the exposed share.

    Returns
    -------
    SourceDraws
        Of the same shape. Values given without an error stay as given. Only smoothing fills in gaps, and marks them.
    """
    values, counts, marks = dict(sources.values), dict(sources.counts), [list(own) for own in sources.marks]
    fills = prepared.settings.smooth
    for source, evidence in modelled_sources(prepared).items():
        raw, own_counts = sources.values[source], sources.counts[source]
        # A value without an error, or a bare zero, gives the model nothing to weigh against its neighbours.
        as_given = evidence.fixed | (np.array(evidence.gap) == NO_CASES) | (np.isnan(raw[:, 0]) & (not fills))
        pooled = prevalence if source == PREVALENCE else smoothed.by_stratum(source, raw.shape[1])
        values[source] = np.where(as_given[:, None], raw, pooled)
        counts[source] = [own if kept else near(own) for own, kept in zip(own_counts, as_given, strict=True)]
        for row in np.flatnonzero(np.isnan(raw[:, 0]) & ~np.isnan(values[source][:, 0])):
            filled = Mark(source, f"{source} withheld or absent in its source, and filled in by smoothing")
            marks[row] = [
                filled if (mark.source, mark.text) == (source, evidence.gap[row]) else mark for mark in marks[row]
            ]
    if not smoothed.fits:
        return sources
    kept = prepared.prevalence.evidence.fixed | _nothing_to_pool(prepared)
    ends = [own if keep else frozenset() for own, keep in zip(sources.ends, kept, strict=True)]
    return SourceDraws(values, counts, ends, marks)


def _nothing_to_pool(prepared: Prepared) -> Mask:
    """Where a whole category of a stratifier, or nearly the whole survey, has nobody exposed or nobody unexposed."""
    survey, strata = prepared.prevalence.evidence, prepared.strata
    empty = np.zeros(len(strata), bool)
    for people in (np.nan_to_num(survey.events), np.nan_to_num(survey.non_events)):
        empty |= people.sum() < FEWEST_EXPOSED
        for one, codes in zip(strata.by, strata.codes.T, strict=True):
            if one.bands is None and len(one.levels) < MANY_LEVELS:
                empty |= np.bincount(codes, people)[codes] == 0
    return empty
