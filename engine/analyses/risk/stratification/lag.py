"""A lag: the survey's people, as old as they will be when their exposure shows as cases."""

from collections import Counter

import numpy as np

from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.periods import calendar_periods
from obverse.engine.analyses.risk.stratification.stratifier import common_bands, overlap, without_subtotals
from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import OLDEST, Band, band_of, calendar_span, is_age
from obverse.engine.tables.dataset import Dataset


def shifted_by_lag(settings: RiskStudy, incidence: Dataset) -> list[str]:
    """The stratifiers that a lag moves."""
    names = [
        name for name in settings.strata if name not in settings.lacking("prevalence") + settings.lacking("incidence")
    ]
    return [name for name in names if is_age(name) or calendar_periods(name, incidence.stated_levels(name))]


def lagged(settings: RiskStudy, survey: Dataset, incidence: Dataset) -> Dataset:
    if not (names := shifted_by_lag(settings, incidence)):
        raise InputError("A lag needs age or calendar period among the strata, and in the prevalence.", "lag")
    for name in names:
        survey = _shifted(survey, name, settings.lag, incidence)
    return survey


def _shifted(survey: Dataset, name: str, lag: int, incidence: Dataset) -> Dataset:
    read, what = (band_of, "ages") if is_age(name) else (calendar_span, "years")
    column, current = survey.as_written(name), survey.labels(name)
    examples = current[np.unique(column.codes, return_index=True)[1]]
    bands = [
        _finest(read(written) if written else None, read(label) if isinstance(label, str) else None)
        for written, label in zip(column.cell_labels().to_pylist(), examples, strict=True)
    ]
    if not any(bands):
        raise InputError(f"A lag needs {what} in '{name}' of {survey.name}. Recode its values as {what}.", "lag")
    moved = [band and _later(band, lag, what) for band in bands]
    wanted = without_subtotals(list(filter(None, map(read, incidence.stated_levels(name)))))
    before, after = (without_subtotals(list(filter(None, own))) for own in (bands, moved))
    _require_match(survey, name, what, lag, before, after, wanted)
    labels = [
        band.label if band else label if isinstance(label, str) else ""
        for band, label in zip(moved, examples, strict=True)
    ]
    home, distinct = np.unique(labels, return_inverse=True)[::-1]
    return survey.with_column(name, column.regroup(home, distinct.tolist()).as_type(""))


def _finest(written: Band | None, current: Band | None) -> Band | None:
    """The file's own band, where the study only gathers it. A top-coded age stays open."""
    if not (written and current and current.lower <= written.lower and written.upper <= current.upper):
        return current
    return current if np.isinf(current.upper) and written.upper - current.lower == 1 else written


def _later(band: Band, lag: int, what: str) -> Band:
    if what == "ages" and band.lower + lag > OLDEST:
        return band if band.lower > OLDEST else Band(OLDEST, OLDEST + 1)  # a code such as 999 is refused as it is
    return Band(band.lower + lag, band.upper + lag)


def _require_match(
    survey: Dataset, name: str, what: str, lag: int, before: set[Band], after: set[Band], wanted: set[Band]
) -> None:
    def span(bands: set[Band]) -> str:
        return Band(min(bands).lower, max(band.upper for band in bands)).label

    if wanted and not any(overlap(one, other) for one in after for other in wanted):
        raise InputError(
            f"A lag of {lag} years is beyond the data: it takes the {what} of {survey.name} past those of the "
            f"incidence, {span(wanted)}. Use a shorter lag{'' if what == 'ages' else ', or an earlier survey'}.",
            "lag",
        )
    width = Counter(band.upper - band.lower for band in sorted(before)).most_common(1)[0][0]
    if wanted and 2 * len(common_bands(wanted, after)) <= len(common_bands(wanted, before)):
        advice = f" Use a multiple of {width:g} years." if lag % width and np.isfinite(width) else ""
        raise InputError(
            f"With a lag of {lag} years, the bands of '{name}' in {survey.name} lie across those of the incidence, "
            f"and most would have to be merged.{advice}",
            "lag",
        )
