"""Which columns of a ready table are features."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.settings import Patients
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.cells import fits
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.names import is_named, words_of

MOST_FEATURES = 20_000
# Row numbers can give the label away, since tables are often sorted by it.
_NO_FEATURE = (
    r"(.* )?(id|mrn)|(s |(row|case|patient|subject|record|serial) ?)?(no|nr|num|number)|row|case|patient|subject|index"
    r"|unnamed \d+|column \d+|"
)
_CLINICAL = (
    r"(.* )?(os|[pdrle]r?fs|dss|dmfs|ttp|survival|months?|days?|years?|weeks?|follow ?up|fu|death|dead|died|alive|event"
    r"|censor(ed)?|status|recurr\w+|relapse\w*|progress\w+|response|outcome|label|target|age|sex|gender|stage|grade"
    r"|tnm|gleason|psa|bmi|smok\w+|ecog|hpv|p16|site|cent(re|er)|hospital|scanner|batch|cohort|fold|split|date)( .*)?"
)
_RADIOMIC = r"(.* )?(gl[a-z]{2,3}|ngtdm|firstorder|wavelet|shape|original|histogram|texture|intensity)( .*)?"
FEWEST_ALIKE, MOSTLY, TELLING = 4, 0.9, 1e-3


def is_measurement(data: Dataset, name: str) -> bool:
    """Even with faulty cells, which then get their message."""
    if data.is_number(name):
        return True
    cells = data.column(name).cells
    return bool(np.isfinite(cells.number).mean() > 0.5 or fits(cells.text, r"^\W?\d*[.,]\d+\W?$").mean() > 0.5)


def _numbers_patients(data: Dataset, name: str) -> bool:
    """Whole numbers that are named like identifiers, or are consecutive, or nearly are and stand in order."""
    numbers = data.column(name).cells.number
    if (numbers % 1 > 0).any():
        return False
    if is_named(_NO_FEATURE, name) and not is_named(".*glcm id", name):
        return True
    if len(numbers) < len(data) or len(numbers) < 10 or np.isnan(numbers).any():
        return False
    return bool(np.ptp(numbers) < (3 if (np.diff(numbers) > 0).all() else 1) * len(numbers))


def read_features(data: Dataset, source: Patients, labels: Floats | None) -> tuple[Dataset, pd.DataFrame]:
    """With the `labels` that a classifier will be fitted to, columns that are unlike the rest are a question."""
    roles = source.id, source.label, source.sequence, source.site, source.group, *source.describe, *source.covariates
    taken = {data.find(name) for name in roles if name}
    numbers = [name for name in data.columns if name not in taken and is_measurement(data, name)]
    numbers = [name for name in numbers if not is_named("diagnostics .*", name)]  # PyRadiomics' record of its settings
    if serials := [name for name in numbers if _numbers_patients(data, name)]:
        data = data.with_remark(Remark(f"{quoted(serials)} of {data.name} numbers patients, and is no feature."))
    names = [name for name in numbers if name not in serials]
    if not 0 < len(names) <= MOST_FEATURES:
        raise InputError(
            f"{data.name} has {len(names):,} other columns of numbers; from 1 to {MOST_FEATURES:,} can be used.",
            "features",
        )
    features = pd.DataFrame({name: data.numbers(name) for name in names})
    if labels is not None:
        _confirm(
            data, source, [name for name in _unlike_the_rest(features, labels) if not data.accepts(_accepted(name))]
        )
    return data, features


def _unlike_the_rest(features: pd.DataFrame, labels: Floats) -> list[str]:
    """Those that are named like clinical facts; and those whose names stand alone, if they tell the label."""
    from scipy import stats

    words = {name: set(re.findall(r"[^\W\d]+", words_of(name))) for name in map(str, features)}
    uses = Counter(word for own in words.values() for word in own)
    alone = [name for name, own in words.items() if own and max(map(uses.__getitem__, own)) < FEWEST_ALIKE]
    odd = {name for name in words if is_named(_CLINICAL, name) and not is_named(_RADIOMIC, name)}
    for name in alone if len(alone) <= (1 - MOSTLY) * len(words) else ():
        classes = [features[name][labels == label].dropna() for label in (0, 1)]
        if all(map(len, classes)) and not is_named(_RADIOMIC, name) and stats.mannwhitneyu(*classes).pvalue < TELLING:
            odd.add(name)
    # Where most are such, that is the kind of table that it is.
    return [name for name in words if name in odd] if 2 * len(odd) <= len(words) else []


def _accepted(name: str) -> str:
    return f"{name} as a feature"


def _confirm(data: Dataset, source: Patients, odd: list[str]) -> None:
    if odd:
        them = "it" if len(odd) == 1 else "them"
        problem = (
            f"In {data.name}, {quoted(odd, 8)} {'does' if len(odd) == 1 else 'do'} not look like the other features. "
            "Anything that is known only after the scan, or from outside it, would make the images seem to predict."
        )
        answers = [
            data.answer(f"Only describe the patients by {them}", {"describe": [*source.describe, *odd]}),
            data.answer(f"Use {them} in a clinical model", {"covariates": [*source.covariates, *odd]}),
            data.answer(
                f"Use {them} as features", {"accept": [*data.accepted, *map(_accepted, odd)]}, assumed_before=True
            ),
        ]
        raise InputError(problem, data.field("describe"), answers=answers)
