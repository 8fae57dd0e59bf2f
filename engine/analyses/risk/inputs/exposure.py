"""Who is exposed, unexposed or unknown, by the levels that the study names."""

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.settings import ExposureSource
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.dataset import Dataset

EXPOSED, UNEXPOSED, UNKNOWN = 0, 1, 2


def exposure_status(data: Dataset, source: ExposureSource) -> NDArray[np.int8]:
    column = source.exposure or ""
    labels = data.labels(column, "exposure")
    exposed, unexposed, unknown = (
        data.matches(column, levels) for levels in (source.exposed, source.unexposed, source.unknown)
    )

    def levels_of(rows: NDArray[np.bool_]) -> str:
        return quoted(labels[rows].dropna().unique())

    twice = exposed.astype(int) + unexposed + unknown > 1
    if twice.any():
        problem = f"{levels_of(twice)} is listed under more than one of exposed, unexposed and unknown."
        raise data.error(column, twice, problem, "exposure")
    unassigned = ~(exposed | unexposed | unknown | labels.isna())
    if unassigned.any():
        problem = f"{levels_of(unassigned)} is not assigned. List each level as exposed, unexposed or unknown."
        raise data.error(column, unassigned, problem, "exposure")
    if not (exposed.any() and unexposed.any()):
        found = exposed | unexposed
        holds = f"has only one level in use ({levels_of(found)})" if found.any() else "has no known exposure"
        raise InputError(
            f"{data.name}, column '{column}': the exposure {holds}, so nobody is "
            f"{'unexposed' if exposed.any() else 'exposed'}. Both exposed and unexposed people are needed.",
            f"{data.key}.exposure",
        )
    return np.select([exposed, unexposed], [EXPOSED, UNEXPOSED], UNKNOWN).astype(np.int8)
