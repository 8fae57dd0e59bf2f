"""The people whose exposure is blank, among those who count."""

from collections.abc import Sequence

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import blank_exposures, exposure_columns
from obverse.engine.analyses.risk.settings import Cases, ExposureSource
from obverse.engine.analyses.risk.stratification.stratifier import is_banded, overlap
from obverse.engine.base.arrays import Mask
from obverse.engine.tables.ages import band_of
from obverse.engine.tables.checking.losses import only_among
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.levels import is_total, level_key


def exposure_losses(data: Dataset, source: ExposureSource, strata: Sequence[str], incidence: Dataset) -> list[Loss]:
    losses = [loss for column in exposure_columns(source) for loss in blank_exposures(data, column)]
    # A case outside every stratum still informs the model, whereas a respondent there is never used.
    if isinstance(source, Cases) or not any(loss.rows.any() for loss in losses):
        return losses
    wanted = np.ones(len(data), bool)
    for name in strata:
        wanted &= _has_incidence(data, name, incidence)
    return [only_among(loss, wanted) for loss in losses]


def _has_incidence(data: Dataset, name: str, incidence: Dataset) -> Mask:
    labels, levels = data.labels(name), incidence.labels(name)
    if is_banded(name, [labels, levels]):
        bands = [band for level in levels.categories if not is_total(level) and (band := band_of(level))]
        found = [bool(own and any(overlap(own, band) for band in bands)) for own in map(band_of, labels.categories)]
    else:
        known = set(map(level_key, levels.categories))
        found = [level_key(label) in known for label in labels.categories]
    return np.asarray(np.array([*found, False])[labels.codes])
