"""Draws of the three sources for some rows, such as the strata, with what is known about each."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE, SHARE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.results.ledger import Counts
from obverse.engine.tables.levels import level_key


@dataclass(frozen=True)
class SourceDraws:
    """Posterior draws of the exposed share, the incidence and the prevalence: what the inversion takes."""

    values: Mapping[str, Floats]
    """For each source, row by draw."""
    counts: Mapping[str, list[Counts]]
    """For each source and row, the ledger entries that its draws could give away."""
    ends: list[frozenset[tuple[str, int]]]
    """For each row, the shares that may be exactly 0 or 1 for all that the data say."""
    marks: list[list[Mark]]

    def with_values(self, source: str, values: Floats) -> "SourceDraws":
        """A copy with one source's draws replaced.

        Parameters
        ----------
        source : str
            One of SOURCES.
        values : ndarray, shape (rows, draws)
            Its new draws.

        Returns
        -------
        SourceDraws
            With the same counts, ends and marks.
        """
        return replace(self, values={**self.values, source: values})

    def take(self, rows: Codes) -> "SourceDraws":
        """Some of the rows.

        Parameters
        ----------
        rows : ndarray of int, shape (chosen,)
            Their positions, which may repeat.

        Returns
        -------
        SourceDraws
            With copies of their draws, of shape (chosen, draws).
        """
        return SourceDraws(
            {source: values[rows] for source, values in self.values.items()},
            {source: [own[row] for row in rows] for source, own in self.counts.items()},
            [self.ends[row] for row in rows],
            [self.marks[row] for row in rows],
        )


def draw_sources(prepared: Prepared, share: Floats, counts: RiskCounts, marks: list[list[Mark]]) -> SourceDraws:
    """Pair BART's draws with independent draws of each stratum's own incidence and prevalence.

    Parameters
    ----------
    prepared : Prepared
        The matched sources.
    share : ndarray, shape (strata, draws)
        The fitted exposed shares.
    counts : RiskCounts
        The ledger entries behind each source.
    marks : list of list of Mark
        Each stratum's marks.

    Returns
    -------
    SourceDraws
        Of shape (strata, draws), and NaN where a source has nothing for a stratum.
    """
    strata, number = len(prepared.strata), share.shape[1]
    incidence, prevalence = np.full((2, strata, number), np.nan)
    survey = prepared.prevalence.evidence
    for stratum, levels in enumerate(prepared.strata.frame.itertuples(index=False)):
        # Each stratum has its own stream, so that the order of a table's rows changes no number.
        name = zlib.crc32("|".join(sorted(map(level_key, levels))).encode())
        random = np.random.default_rng([prepared.settings.seed, name])
        incidence[stratum] = prepared.incidence.draw(stratum, number, random)
        prevalence[stratum] = survey.draw(stratum, number, random)
    return SourceDraws(
        {
            SHARE: share,
            INCIDENCE: incidence[prepared.source_row[INCIDENCE]],
            PREVALENCE: prevalence[prepared.source_row[PREVALENCE]],
        },
        {
            SHARE: [counts.share(row) for row in range(strata)],
            INCIDENCE: counts.incidence,
            PREVALENCE: counts.prevalence,
        },
        [frozenset([(PREVALENCE, int(share))] if share in (0, 1) else []) for share in survey.estimate],
        marks,
    )
