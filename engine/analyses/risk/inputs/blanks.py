"""The people whose exposure is blank or a code for unknown, among those who count."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import NOT_KNOWN, ExposureColumn, blank_exposures, exposure_columns
from obverse.engine.analyses.risk.source_settings import Cases, ExposureSource
from obverse.engine.analyses.risk.stratification.stratifier import is_banded, overlap
from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import band_of
from obverse.engine.tables.checking.losses import only_among
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.levels import is_total, level_key

_CODES = [digit * ones for ones in (11, 111, 1111, 11111) for digit in (7, 8, 9)] + [97, 98, 997, 998, 9997, 9998]
_UNEVEN = 0.1


def exposure_losses(data: Dataset, source: ExposureSource, strata: Sequence[str], incidence: Dataset) -> list[Loss]:
    columns = exposure_columns(source)
    for column in columns:
        _confirm_doses(data, source, column)
    for one, other in permutations(columns, 2):
        _confirm_even(data, one, other)
    losses = [loss for column in exposure_columns(source) for loss in blank_exposures(data, column)]
    # A case outside every stratum still informs the model, whereas a respondent there is never used.
    if isinstance(source, Cases) or not any(loss.rows.any() for loss in losses):
        return losses
    wanted = np.ones(len(data), bool)
    for name in strata:
        wanted &= _has_incidence(data, name, incidence)
    return [only_among(loss, wanted) for loss in losses]


def _confirm_doses(data: Dataset, source: ExposureSource, column: ExposureColumn) -> None:
    written = data.as_written(data.find(column.name, f"{column.section}exposure"))
    if level_key(column.name) not in map(level_key, source.bands) or not written.is_number:
        return
    doses = np.where(column.codes(data) < 0, np.nan, written.cells.number[written.codes])
    usual = np.nanmax(np.where(np.isin(doses, _CODES), np.nan, doses), initial=0)
    coded = (np.isin(doses, _CODES) & (doses > 1.5 * usual)) | (
        (doses < 0) & (doses % 1 == 0) & (len(np.unique(doses[doses < 0])) < 4)
    )
    if coded.any():
        values = np.unique(doses[coded]).astype(int).tolist()
        question = data.error(
            column.name,
            coded,
            f"{quoted(map(str, values))} looks like a code, yet would count as a dose.",
            column.field(NOT_KNOWN),
        )
        remedy = data.answer("It means unknown", column.listing({NOT_KNOWN: [*column.unknown, *values]}))
        data.confirm(f"codes in {column.name}", question, "It is a dose", [remedy])


def _confirm_even(data: Dataset, one: ExposureColumn, other: ExposureColumn) -> None:
    """Someone of whom one exposure is unknown takes no part, so a level that loses more would seem the rarer."""
    level, lost = other.codes(data), one.codes(data) < 0
    people, missing = (
        np.bincount(level[rows], minlength=len(other.groups)) for rows in (level >= 0, (level >= 0) & lost)
    )
    shares, names = missing / people, list(other.groups)
    most, least = shares.argmax(), shares.argmin()
    error = np.sqrt(np.sum((shares * (1 - shares) / people)[[most, least]]))
    if shares[most] - shares[least] > max(_UNEVEN, 3 * error):
        problem = (
            f"In {data.name}, '{one.name}' is unknown for {shares[most]:.0%} of those who are '{names[most]}', but for "
            f"{shares[least]:.0%} of those who are '{names[least]}'. Unless the strata and covariates explain that, "
            "the risks would be wrong."
        )
        data.confirm(f"uneven {one.name}", InputError(problem, data.field(one.field(NOT_KNOWN))), "They explain it")


def _has_incidence(data: Dataset, name: str, incidence: Dataset) -> Mask:
    labels, levels = data.labels(name), incidence.labels(name)
    if is_banded(name, [labels, levels]):
        bands = [band for level in levels.categories if not is_total(level) and (band := band_of(level))]
        found = [bool(own and any(overlap(own, band) for band in bands)) for own in map(band_of, labels.categories)]
    else:
        known = set(map(level_key, levels.categories))
        found = [level_key(label) in known for label in labels.categories]
    return np.asarray(np.array([*found, False])[labels.codes])
