"""Direct standardisation of the risks over the strata, and the cases that are attributable to the exposure."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepare import Prepared
from obverse.engine.analyses.risk.model.estimates import RISKS, Estimate, Estimates, estimates_table
from obverse.engine.analyses.risk.model.inversion import INCIDENCE
from obverse.engine.analyses.risk.model.marks import Mark
from obverse.engine.analyses.risk.outputs.cumulative import counts_of_sum, one_prior, thin_marks
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import LIMITS, Part, central_interval

ALL = "All"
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
    strata, size, standard = prepared.strata, prepared.incidence.size, standard_population(prepared)
    has_people = bool(np.isfinite(size).any())
    if standard is None and not has_people:
        return Part()
    known = np.isfinite(estimates["attributable_fraction"].limits[:, 0] + estimates[INCIDENCE].limits[:, 0])
    if has_people:
        known &= np.isfinite(size)
    if not known.any():
        return Part()
    band = strata.codes[:, strata.by.index(prepared.age)] if prepared.age else np.zeros(len(strata), np.int64)
    reached = np.isin(band, band[known])
    size = np.where(known, size if has_people else 1, 0)
    standard = np.bincount(band, size)[band] if standard is None else standard
    labels, members = _groups(prepared, reached, margins=has_people)
    names = ["standardised_risk_exposed", "standardised_risk_unexposed", "standardised_relative_risk"]
    if has_people:
        names += ["cases", "attributable_cases", "attributable_fraction", *PREVENTED]
    found = {name: Estimate(np.zeros((0, 0)), np.zeros((len(labels), 3))) for name in names}
    for place, every in enumerate(members):
        rows = every[known[every]]
        # Each age gets the standard's weight, shared among the group's strata as its own people are.
        weights = standard[rows] * size[rows] / np.bincount(band[rows], size[rows], band.max() + 1)[band[rows]]
        for name, (draws, sums) in zip(
            names, _totals(prepared, estimates, rows, weights / weights.sum(), size[rows]), strict=False
        ):
            one = found[name]
            one.limits[place] = central_interval(draws[None], prepared.settings.level) if len(rows) else np.nan
            one.counts.append(counts_of_sum(prepared, [estimates[quantity] for quantity, _ in sums], rows))
            marks = [mark for quantity, own in sums for mark in thin_marks(estimates[quantity], rows, own)]
            omitted = every[~known[every]]
            if len(omitted):
                marks.append(Mark("", f"leaves out {listed((f'({strata.labels[row]})' for row in omitted), 4)}"))
            one.marks.append(marks)
    if has_people and not found["attributable_cases"].limits[0, 0] < 0:
        found = {name: one for name, one in found.items() if name not in PREVENTED}
    whole = Estimates(found, np.zeros(len(labels)))
    table = estimates_table("totals", "Standardised risks and totals", labels, whole, prepared.settings.level)
    return Part([table], findings=_finding(prepared, whole, reached) if has_people else ())


def _groups(prepared: Prepared, reached: np.ndarray, margins: bool) -> tuple[pd.DataFrame, list[Codes]]:
    """Everyone, each level, and each combination of the stratifiers other than age."""
    frame = prepared.strata.frame.drop(columns=[prepared.age.name] if prepared.age else []).astype(str)[reached]
    names = list(frame.columns)
    groups: dict[tuple[str, ...], Codes] = {(ALL,) * len(names): frame.index.to_numpy()} if margins or not names else {}
    groupings = [[name] for name in names] if margins else []
    if prepared.age and names:
        groupings.append(names)
    for kept in groupings:
        for levels, own in frame.groupby(kept, sort=False):
            stated = dict(zip(kept, map(str, levels), strict=True))
            groups[tuple(stated.get(name, ALL) for name in names)] = own.index.to_numpy()
    return pd.DataFrame(list(groups), columns=names, index=range(len(groups))), list(groups.values())


def _totals(
    prepared: Prepared, estimates: Estimates, rows: Codes, weights: Floats, size: Floats
) -> list[tuple[Floats, list[tuple[str, Floats]]]]:
    """The draws of each total, with the quantities that it sums and their weights."""

    def summed(quantity: str, own: Floats) -> Floats:
        found = estimates[quantity]
        return np.asarray(own[:, None] * found.draws[rows] * one_prior(prepared, rows, own * found.limits[rows, 0]))

    exposed, unexposed = (summed(risk, weights).sum(axis=0) for risk in RISKS)
    cases = summed(INCIDENCE, size)
    attributable = (cases * estimates["attributable_fraction"].draws[rows]).sum(axis=0)
    by_cases = [("attributable_fraction", size * estimates[INCIDENCE].limits[rows, 0]), (INCIDENCE, size)]
    with np.errstate(divide="ignore", invalid="ignore"):
        return [
            (exposed, [(RISKS[0], weights)]),
            (unexposed, [(RISKS[1], weights)]),
            (exposed / unexposed, [(risk, weights) for risk in RISKS]),
            (cases.sum(axis=0), [(INCIDENCE, size)]),
            (attributable, by_cases),
            (attributable / cases.sum(axis=0), by_cases),
            (-attributable, by_cases),
            (-attributable / (cases.sum(axis=0) - attributable), by_cases),
        ]


def _finding(prepared: Prepared, totals: Estimates, reached: np.ndarray) -> list[Statement]:
    protective = PREVENTED[0] in totals.quantities
    names = PREVENTED if protective else ("attributable_cases", "attributable_fraction")
    cases, age = totals[names[0]], prepared.age
    if not np.isfinite(cases.limits[0]).all():
        return []
    ages = "" if age is None else f" aged {listed(prepared.strata.frame[age.name][reached].unique(), 12)}"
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
    statement = Statement.of(
        text + "{note}",
        exposure=prepared.settings.exposure,
        counted=f"the cases that the incidence table counts in the strata{ages}",
        number=Cell("totals", totals.row(0, names[0]), LIMITS, "{:,.0f} ({:,.0f} to {:,.0f})".format),
        share=Cell("totals", totals.row(0, names[1]), LIMITS, _in_percent),
        note=f" The total {cases.notes[0]}." if cases.notes[0] else "",
    )
    return [statement]


def _in_percent(*limits: float) -> str:
    return "{:.0f}% ({:.0f} to {:.0f})".format(*(100 * value for value in limits))
