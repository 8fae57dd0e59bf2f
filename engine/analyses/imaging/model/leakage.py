"""Data leakage that no cross-validation can catch: duplicated patients, and the label among the features."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted

MOST_CODES = 3


def refuse_leakage(features: pd.DataFrame, cohort: Cohort) -> None:
    """Refuse a feature set that would leak test patients, or their labels, into training.

    Parameters
    ----------
    features : DataFrame, shape (patients, features)
        In the order of the cohort's rows.
    cohort : Cohort

    Raises
    ------
    InputError
        If two patients agree on every feature, of which at least five are not whole numbers; or if a feature
        has at most `MOST_CODES` values and the two classes share none of them.
    """
    values, patients = features.to_numpy(), cohort.rows["patient"].to_numpy()
    duplicate_group = pd.factorize(pd.util.hash_pandas_object(features, index=False))[0]
    # A few coarse features can agree by chance.
    people = cohort.rows["group"].groupby(duplicate_group).nunique().to_numpy()
    if (people > 1).any() and ((values % 1 != 0).any(axis=0)).sum() >= 5:
        same = quoted(patients[duplicate_group == people.argmax()])
        problem = f"Patients {same} have the same value of every feature, so one would be tested on after the other"
        raise InputError(f"{problem} was trained on. Keep one row for each person.", "features")
    categorical = (np.diff(np.sort(values, axis=0), axis=0) != 0).sum(axis=0) < MOST_CODES
    for name in features.columns[categorical]:
        if not set(features[name][cohort.positive]) & set(features[name][~cohort.positive]):
            problem = f"'{name}' is the label in another form, and no feature."
            raise InputError(f"{problem} Remove it, or list it among the columns that describe patients.", "features")
