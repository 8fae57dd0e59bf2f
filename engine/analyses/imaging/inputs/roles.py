"""First guesses at the columns of a table of images or of features."""

from typing import Any

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.answers import answer
from obverse.engine.tables.guessing.names import PERSON_ID, named_roles
from obverse.engine.tables.levels import level_key

POSITIVE, NEGATIVE = ("positive", "pos", "+"), ("negative", "neg", "-")
SITE = r"(site|cent(re|er)|hospital|institution|scanner|manufacturer|vendor)( (id|name|code|model))?"
_PATIENTS = {
    "id": rf"{PERSON_ID}|case",
    "sequence": r"sequence|series|modality",
    "site": SITE,
    "label": r"label|target|class|outcome|(hpv|p16)( status)?",
}
_IMAGES = {
    "image": r"image( (path|file))?",
    "mask": r"(mask|roi|segmentation)( (path|file))?",
    "segment": r"segment|roi name",
}


def guess_features(data: Dataset, patterns: dict[str, str] = _PATIENTS) -> dict[str, Any]:
    roles: dict[str, Any] = named_roles(data.columns, patterns)
    levels = data.labels(roles["label"]).categories[:10] if "label" in roles else ()
    positive = [one for one in levels if answer(one) == 1 or level_key(one) in POSITIVE]
    # Among codes such as 1 and 2, nothing says which is positive.
    if positive and not any(one.isdecimal() and answer(one) is None for one in levels):
        roles["positive"] = positive
    return roles


def guess_images(data: Dataset) -> dict[str, Any]:
    return guess_features(data, _PATIENTS | _IMAGES)
