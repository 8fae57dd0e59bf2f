"""Tables that would let a classifier cheat, which no cross-validation can catch."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted

MOST_CODES = 3


def refuse_giveaways(features: pd.DataFrame, cohort: Cohort) -> None:
    values, patients = features.to_numpy(), cohort.rows["patient"].to_numpy()
    twin = pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]
    # A few coarse features can agree by chance.
    if (np.bincount(twin) > 1).any() and ((values % 1 != 0).any(axis=0)).sum() >= 5:
        same = quoted(patients[twin == np.bincount(twin).argmax()])
        problem = f"Patients {same} have the same value of every feature, so one would be tested on after the other"
        raise InputError(f"{problem} was trained on. Keep one row for each person.", "features")
    few = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0) < MOST_CODES
    for name in features.columns[few]:
        if not set(features[name][cohort.positive]) & set(features[name][~cohort.positive]):
            problem = f"'{name}' is the label in another form, and no feature."
            raise InputError(f"{problem} Remove it, or list it among the columns that describe patients.", "features")
