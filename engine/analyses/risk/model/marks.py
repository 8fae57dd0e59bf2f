"""Why a stratum's estimates are thin, partial or missing."""

from dataclasses import dataclass, replace

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import EXPOSED, UNEXPOSED, UNKNOWN
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.analyses.risk.model.inversion import INCIDENCE, PREVALENCE, SHARE
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier, read_bands, years_in
from obverse.engine.base.arrays import Floats
from obverse.engine.results.ledger import Counts
from obverse.engine.tables.ages import Band, band_of

FEW_CASES = 20
FEW_RESPONDENTS, FEW_WITHHELD = 5, 25
OLDEST_SHARE, OLDEST_YEARS = 0.05, 25
"""A survey covers an open band of ages if no more of its cases are older, or it reaches so far into it."""


@dataclass(frozen=True)
class Mark:
    source: str
    """It concerns every quantity that needs this source."""
    text: str
    counts: Counts = ()
    """The ledger entries that its wording gives away."""
    harmless: str = ""
    """The wording to use when they are withheld."""
    thin: bool = True
    """False where a release cannot say whether it is."""
    side: int | None = None
    """EXPOSED or UNEXPOSED, where it concerns only the levels on one side of a binary model."""


BORROWED = Mark(SHARE, "mostly borrowed from other strata")


def stratum_marks(prepared: Prepared, counts: RiskCounts, expected: Floats | None = None) -> list[list[Mark]]:
    """With each stratum's `expected` prevalence, they follow from the design: marking by luck would bias the rest."""
    marks: list[list[Mark]] = [[] for _ in range(len(prepared.strata))]
    survey = prepared.prevalence.evidence
    exposed, unexposed = survey.events, survey.non_events
    if expected is not None:
        exposed, unexposed = (exposed + unexposed) * np.array([expected, 1 - expected])
    sides = list(zip((EXPOSED, UNEXPOSED), prepared.exposure.sides(prepared.step), (exposed, unexposed), strict=True))
    for stratum, (own, of_cases) in enumerate(zip(marks, prepared.source_row["cases"], strict=True)):
        cases = prepared.cases.by_group[of_cases]
        if stratum not in prepared.shares.stratum:
            own.append(Mark(SHARE, "no cases, here or in any stratum with the same level"))
        elif cases.sum() - cases[UNKNOWN] < FEW_CASES:
            own.append(BORROWED if cases.any() else Mark(SHARE, "no cases"))
        for side, word, respondents in sides:
            text, few = (
                "",
                f"fewer than {FEW_RESPONDENTS} {word} respondents" if respondents[stratum] < FEW_RESPONDENTS else "",
            )
            if expected is not None and not survey.fixed[stratum]:
                text = few and f"prevalence mostly borrowed: {few} are expected"
            elif survey.estimate[stratum] == (side == UNEXPOSED):
                text = f"no {word} respondents"
            elif few:
                text = f"unstable: {few}"
            own += [Mark(PREVALENCE, text, side=side)] if text else []
        # Small withheld counts all look alike, or their marks would tell which are the smallest.
        if counts.ledger.are_withheld(counts.prevalence[stratum]).any():
            own[:] = [replace(mark, text="") if mark.source == PREVALENCE else mark for mark in own]
            if (
                min(survey.events[stratum], survey.non_events[stratum], exposed[stratum], unexposed[stratum])
                < FEW_WITHHELD
            ):
                own.append(Mark(PREVALENCE, "the prevalence may rest on few respondents", thin=False))
        gaps = (INCIDENCE, prepared.incidence.gap[stratum]), (PREVALENCE, survey.gap[stratum])
        own += [Mark(source, gap) for source, gap in gaps if gap]
    for one in prepared.strata.banded:
        cut_at = _abrupt_ends(prepared.cases.table.numbers[one.name])
        own_bands = list(filter(None, read_bands(prepared.data["cases"], one.name)))
        if one.name not in prepared.settings.lacking("cases") and 2 * sum(
            own.upper - own.lower > 1 for own in own_bands
        ) > len(own_bands):
            uppers, lowers = {own.upper for own in own_bands}, {own.lower for own in own_bands}
            cut_at = list(uppers ^ lowers)
        for stratum, band in enumerate(prepared.strata.bands(one)):
            covered = prepared.prevalence.covered[one.name][stratum]
            if not survey.gap[stratum] and (mark := _coverage(prepared, counts, one, stratum, band, covered)):
                marks[stratum].append(mark)
            many = prepared.cases.by_group[stratum].sum() >= FEW_CASES
            if many and any(band.lower < end < band.upper for end in cut_at) and band.upper < np.inf:
                marks[stratum].append(Mark(SHARE, f"the cases cover only part of this band of {one.name}"))
    return marks


def _abrupt_ends(values: Floats) -> list[float]:
    """Ages that simply run out thin away first. Many cases at the last one show that the file was cut there."""
    low, high = np.nanmin(values), np.nanmax(values)
    return [
        edge
        for last, inward, edge in ((low, 1, low), (high, -1, high + 1))
        if np.count_nonzero(values == last) >= FEW_CASES and (values == last + inward).any()
    ]


def _coverage(
    prepared: Prepared, counts: RiskCounts, one: Stratifier, stratum: int, band: Band, covered: list[Band]
) -> Mark | None:
    inside = [Band(max(part.lower, band.lower), min(part.upper, band.upper)) for part in covered]
    if sum(map(years_in, inside)) == years_in(band):
        wider = sum(map(years_in, covered)) > years_in(band) and "prevalence" in prepared.table_losses
        return Mark(PREVALENCE, f"the prevalence is for a wider band, {_spelt(covered)}") if wider else None
    partial = f"the survey covers only {_spelt(inside)}"
    labels = prepared.data["cases"].labels(one.name)
    members = np.flatnonzero(prepared.cases.group == stratum)
    codes, code, cases = np.unique(labels.codes[members], return_inverse=True, return_counts=True)
    own = [band_of(labels.categories[code]) or band for code in codes]
    share_inside = np.array(
        [sum(max(min(age.upper, part.upper) - max(age.lower, part.lower), 0) for part in inside) for age in own]
    ) / np.array([age.upper - age.lower for age in own], float).clip(max=1e9)
    if band.upper == np.inf and inside and inside[0].lower == band.lower and years_in(inside[0]) >= OLDEST_YEARS:
        return None
    if not len(codes) or np.any(share_inside % 1 > 0):
        return Mark(PREVALENCE, partial)
    outside = int(cases[share_inside == 0].sum())
    if band.upper == np.inf and inside and inside[0].lower == band.lower and outside <= OLDEST_SHARE * cases.sum():
        return None
    entries = counts.people.take(members).tally((share_inside[code] > 0).astype(np.int64), 2)
    outside, within = (counts.ledger.values[entry] for entry in entries)
    text = f"{partial}; {outside / max(outside + within, 1):.0%} of the cases are outside it"
    return Mark(PREVALENCE, text, tuple(entries), partial)


def _spelt(bands: list[Band]) -> str:
    whole = Band(bands[0].lower, bands[-1].upper)
    contiguous = sum(map(years_in, bands)) == years_in(whole)
    return whole.label if contiguous else " and ".join(band.label for band in bands)
