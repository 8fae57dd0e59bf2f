"""What the images are set against: size alone, clinical covariates, and columns that may explain their signal."""

import re

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.inputs.feature_table import is_measurement
from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.inputs.roles import SITE
from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.names import is_named

VOLUME, CLINICAL, WITH_CLINICAL = "volume_only", "clinical", "clinical_and_images"
MOST_LEVELS = 50
BATCH = r"(cohort|data ?set|batch|collection|source|study|institute|protocol)( (id|name|code))?"
type Inputs = tuple[Floats, Floats]
"""Patient by feature, and each feature's part in the kernel."""


def evenly(values: Floats) -> Inputs:
    return values, np.full(values.shape[1], 1 / values.shape[1])


def _together(parts: list[Inputs]) -> Inputs:
    """Each part counts alike, so that hundreds of features do not drown a few covariates."""
    return np.hstack([values for values, _ in parts]), np.concatenate([share for _, share in parts]) / len(parts)


def _column(data: Dataset, name: str, cohort: Cohort, as_levels: bool = False) -> Inputs | None:
    """A number as it is, and anything else as an indicator for each level, of which missing is one."""
    rows = cohort.rows.index.to_numpy()
    if not as_levels and is_measurement(data, name):
        return evenly(data.numbers(name)[rows, None])
    codes = pd.factorize(data.labels(name).codes[rows])[0]
    return evenly(np.eye(codes.max() + 1)[codes]) if codes.max() < MOST_LEVELS else None


def baselines(prepared: Prepared, cohort: Cohort) -> dict[str, Inputs]:
    features, found = list(cohort.sets.values())[-1], {}
    for pattern in (r".*shape_VoxelVolume.*", r".*shape_MeshVolume.*", r"(?i)(.*: )?(tumou?r.)?volume(.(ml|cc|mm3))?"):
        if (names := [name for name in features.columns if re.fullmatch(pattern, name)]) and len(
            names
        ) < features.shape[1]:
            found[VOLUME] = evenly(features[names].to_numpy())
            break
    covariates = []
    for name in prepared.source.covariates:
        if (own := _column(prepared.data, name, cohort)) is None:
            raise InputError(f"'{name}' has over {MOST_LEVELS} levels. Recode it.", prepared.data.field("covariates"))
        covariates.append(own)
    if covariates:
        found[CLINICAL] = _together(covariates)
        found[WITH_CLINICAL] = _together([found[CLINICAL], evenly(features.to_numpy())])
    return found


def rivals(prepared: Prepared, cohort: Cohort) -> dict[str, Inputs]:
    """Each described column, and any that is named like a site and has no role."""
    data, source = prepared.data, prepared.source
    sites = [name for name in data.columns if is_named(SITE, name) or is_named(BATCH, name)]
    names = dict.fromkeys([*map(data.find, source.describe), *sites])
    taken = {data.find(name) for name in (source.id, source.label, source.site, source.group) if name}
    found = {name: _column(data, name, cohort, name in sites) for name in names if name not in taken}
    return {name: own for name, own in found.items() if own is not None}
