"""Direct standardisation of the risks over the strata, and the cases that are attributable to the exposure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.exposure import ALL, Key
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import Estimates, estimates_table, for_the_report, per_person
from obverse.engine.analyses.risk.model.inversion import INCIDENCE
from obverse.engine.analyses.risk.model.questions.sums import (
    Sum,
    counts_of_sum,
    derived,
    left_out,
    one_prior,
    summarised,
    thin_marks,
    weighted_sum,
)
from obverse.engine.base.arrays import Codes, Floats, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.results.phrases import Label, Phrase, joined
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part

PREVENTED = ("prevented_cases", "prevented_fraction")
"""Reported where the exposure is protective overall."""
# People in each five-year band from 0 to 99. Where a standard's last band is open, it is spread as the WHO's is.
_OLDEST = np.array([0.44, 0.15, 0.045]) / 0.635
STANDARDS: dict[str, list[float]] = {
    "world": [8.86, 8.69, 8.60, 8.47, 8.22, 7.93, 7.61, 7.15, 6.59, 6.04, 5.37, 4.55, 3.72, 2.96, 2.21, 1.52, 0.91,
              0.44, 0.15, 0.045],
    "europe": [5000, 5500, 5500, 5500, 6000, 6000, 6500, 7000, 7000, 7000, 7000, 6500, 6000, 5500, 5000, 4000, 2500,
               1500, 800, 200],
    "us": [69135, 72533, 73032, 72169, 66478, 64529, 71044, 80762, 81851, 72118, 62716, 48454, 38793, 34264, 31773,
           26999, 17842, *(15508 * _OLDEST)],
}  # fmt: skip


def standard_population(prepared: Prepared) -> Floats | None:
    """The standard population in each stratum's age band, spread evenly within its own five-year bands.

    Parameters
    ----------
    prepared : Prepared
        Gives the strata and the choice of standard.

    Returns
    -------
    ndarray, shape (strata,), or None
        On the standard's own scale, and not normalised. None for the study's own population.

    Raises
    ------
    InputError
        If a standard is chosen and the strata have no age bands.
    """
    standard = prepared.settings.standard
    if standard == "study":
        return None
    if prepared.age is None:
        raise InputError("A standard population needs age bands among the strata.", "standard")
    younger = np.cumsum([0, *STANDARDS[standard]])
    ends = np.array([(band.lower, band.upper) for band in prepared.strata.bands(prepared.age)])
    return np.ravel(np.diff(np.interp(ends, np.arange(0, 101, 5), younger), axis=1))


@dataclass(frozen=True)
class Standard:
    """The weights of direct standardisation. Its arrays have a place for each stratum."""

    band: Codes
    size: Floats
    people: Floats
    """The standard population of its band of age."""

    @classmethod
    def of(cls, prepared: Prepared, size: Floats) -> "Standard":
        """Without populations, every stratum has the same `size`; one that is left out has 0."""
        strata, standard = prepared.strata, standard_population(prepared)
        band = strata.codes[:, strata.by.index(prepared.age)] if prepared.age else np.zeros(len(strata), np.int64)
        return cls(band, size, np.bincount(band, size)[band] if standard is None else standard)

    def weights(self, rows: Codes) -> Floats:
        """Each age gets the standard's weight, shared among these strata as their own people are."""
        band, size = self.band[rows], self.size[rows]
        weights = self.people[rows] * size / np.bincount(band, size)[band]
        return np.asarray(weights / weights.sum())


def estimated(prepared: Prepared, estimates: Estimates) -> tuple[Mask, Floats]:
    """The strata that can be summed, and their sizes: populations if there are any, or else 1. The others' are 0."""
    keys, size = (
        [*prepared.exposure.keys("attributable_fraction"), prepared.exposure.overall(INCIDENCE)],
        prepared.population,
    )
    size = size if np.isfinite(size).any() else np.ones(len(size))
    known = np.isfinite(size + np.sum([estimates[key].limits[:, 0] for key in keys], axis=0))
    return known, np.where(known, size, 0)


def standardised_risks(prepared: Prepared, estimates: Estimates, rows: Codes, weights: Floats) -> dict[Key, Sum]:
    exposure = prepared.exposure
    risks = [
        weighted_sum(prepared, estimates[exposure.key("risk", level)], rows, weights)
        for level in range(len(exposure.levels))
    ]
    ratios = [derived(np.divide, risk, risks[0]) for risk in risks]
    by_name = {"standardised_risk": risks, "standardised_relative_risk": ratios}
    return {
        key: by_name[name][level]
        for key, (name, level) in exposure.keys(*by_name).items()
        if level or by_name[name] is risks
    }


def standardisation_part(prepared: Prepared, estimates: Estimates) -> Part:
    """Directly age-standardised risks and attributable cases, draw by draw, for everyone and by group.

    Attributable cases are the sum over strata of population · incidence · attributable fraction. Strata without an
    estimate are left out, and the note names them.

    Parameters
    ----------
    prepared : Prepared
        The matched sources. Counts of cases need populations in the incidence table.
    estimates : Estimates
        Every quantity, for each stratum.

    Returns
    -------
    Part
        The `totals` table and a finding. Empty with neither a standard nor populations, or with no estimates.
    """
    exposure, has_people = prepared.exposure, bool(np.isfinite(prepared.population).any())
    known, size = estimated(prepared, estimates)
    if not known.any() or (prepared.settings.standard == "study" and not has_people):
        return Part()
    standard = Standard.of(prepared, size)
    reached = np.isin(standard.band, standard.band[known])
    frame = prepared.strata.frame.drop(columns=[prepared.age.name] if prepared.age else [])
    labels, members = groups_of(frame[reached], margins=has_people, crossed=prepared.age is not None)
    sums = []
    for every in members:
        rows, omitted = every[known[every]], left_out(prepared, every[~known[every]])
        own = standardised_risks(prepared, estimates, rows, standard.weights(rows))
        own |= _attributable(prepared, estimates, rows, size[rows]) if has_people else {}
        sums.append({key: replace(one, marks=one.marks + omitted) for key, one in own.items()})
    whole = summarised(sums, prepared.settings.level)
    if has_people:
        levels = [key[0] if exposure.named else "" for key in whole.quantities]
        protective = {
            level
            for level, key in zip(levels, whole.quantities, strict=True)
            if _name(key) == "attributable_cases" and whole[key].limits[0, 0] < 0
        }
        order = {level: place for place, level in enumerate((*exposure.levels, ALL, ""))}
        kept = [
            (level, key)
            for level, key in zip(levels, whole.quantities, strict=True)
            if _name(key) not in PREVENTED or level in protective
        ]
        whole = whole.only(key for _, key in sorted(kept, key=lambda pair: order[pair[0]]))
    table = estimates_table("totals", "Standardised risks and totals", labels, whole, prepared.settings.level)
    # The report has everyone, and each level of the first stratifier.
    table = for_the_report(
        table, per_person(prepared), dict.fromkeys(map(str, labels.columns[1:]), (ALL,)) if has_people else None
    )
    return Part([table], findings=_finding(prepared, whole, reached) if has_people else ())


def _name(key: Key) -> str:
    return key if isinstance(key, str) else key[1]


def groups_of(frame: pd.DataFrame, margins: bool, crossed: bool) -> tuple[pd.DataFrame, list[Codes]]:
    """Of some strata's labels: as `margins`, everyone and each level; and if `crossed`, each combination."""
    frame, names = frame.astype(str), list(frame.columns)
    groups: dict[tuple[str, ...], Codes] = {(ALL,) * len(names): frame.index.to_numpy()} if margins or not names else {}
    groupings = [[name] for name in names] if margins else []
    if crossed and names:
        groupings.append(names)
    for kept in groupings:
        for levels, own in frame.groupby(kept, sort=False):
            stated = dict(zip(kept, map(str, levels), strict=True))
            groups[tuple(stated.get(name, ALL) for name in names)] = own.index.to_numpy()
    return pd.DataFrame(list(groups), columns=names, index=range(len(groups))), list(groups.values())


def _attributable(prepared: Prepared, estimates: Estimates, rows: Codes, size: Floats) -> dict[Key, Sum]:
    """To each level, and to all of them together."""
    exposure, incidence = prepared.exposure, estimates[prepared.exposure.overall(INCIDENCE)]
    cases, expected = weighted_sum(prepared, incidence, rows, size), size * incidence.limits[rows, 0]
    weights = size * one_prior(prepared, rows, expected)
    by_level = {}
    for level in range(1, len(exposure.levels)):
        fraction = estimates[exposure.key("attributable_fraction", level)]
        draws = np.einsum("i,ij,ij->j", weights, incidence.draws[rows], fraction.draws[rows]) + 0 * cases.draws
        marks = thin_marks(fraction, rows, expected) + cases.marks
        by_level[level] = Sum(draws, counts_of_sum(prepared, [fraction, incidence], rows), marks)
    formulas: dict[str, Callable[..., Floats]] = {
        "attributable_cases": lambda own, _: own,
        "attributable_fraction": np.divide,
        PREVENTED[0]: lambda own, _: -own,
        PREVENTED[1]: lambda own, every: -own / (every - own),
    }
    together = derived(lambda *draws: np.sum(draws, axis=0), *by_level.values())
    found = {exposure.overall("cases"): cases}
    found |= {exposure.overall(name): derived(formula, together, cases) for name, formula in formulas.items()}
    for level, own in by_level.items() if exposure.named else ():
        found |= {exposure.key(name, level): derived(formula, own, cases) for name, formula in formulas.items()}
    return found


def _finding(prepared: Prepared, totals: Estimates, reached: np.ndarray) -> list[Statement]:
    overall = prepared.exposure.overall
    protective = overall(PREVENTED[0]) in totals.quantities
    names = PREVENTED if protective else ("attributable_cases", "attributable_fraction")
    cases, age = totals[overall(names[0])], prepared.age
    if not np.isfinite(cases.limits[0]).all():
        return []
    bands = [] if age is None else [Label(band) for band in prepared.strata.frame[age.name][reached].unique()]
    ages = Phrase(" aged ", joined(" and ", joined(", ", *bands[:-1]), bands[-1])) if bands else ""
    if cases.limits[0, 1] <= 0:
        names = (names[0], "attributable_fraction")
        text = (
            "Overall, the data show no clear effect of {exposure}: the attributable fraction of {counted} is {share}."
        )
    elif protective:
        text = (
            "Beyond {counted}, {number} were prevented by {exposure} if the association is causal: {share} of those "
            "that there would have been without it."
        )
    else:
        text = "Among {counted}, {number} are attributable to {exposure} if the association is causal: {share}."
    text += " Cases outside the strata are not counted."
    if prepared.settings.profile and prepared.settings.method != "published":
        text += " This is for everyone, and not for the profile."
    against = Phrase(" (against ", Label(prepared.exposure.levels[0]), ")")
    statement = Statement.of(
        text + "{note}",
        exposure=Phrase(prepared.settings.exposure, against if prepared.exposure.named else ""),
        counted=Phrase("the cases that the incidence table counts in the strata", ages),
        number=Cell("totals", totals.row(0, overall(names[0])), LIMITS, "{:,.0f} ({:,.0f} to {:,.0f})".format),
        share=Cell("totals", totals.row(0, overall(names[1])), LIMITS, _in_percent),
        note=f" The total {cases.notes[0]}." if cases.notes[0] else "",
    )
    return [statement]


def _in_percent(*limits: float) -> str:
    return "{:.0f}% ({:.0f} to {:.0f})".format(*(100 * value for value in limits))
