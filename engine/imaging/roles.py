"""First guesses at the columns of a table of images or of features."""

from typing import Any

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.names import only_named

_PATIENTS = {
    "id": r"id|(patient|subject|case)( ?id)?",
    "sequence": r"sequence|series|modality",
    "label": r"label|target|class|outcome|(hpv|p16)( status)?",
}
_IMAGES = {
    "image": r"image( (path|file))?",
    "mask": r"(mask|roi|segmentation)( (path|file))?",
    "segment": r"segment|roi name",
}


def guess_features(data: Dataset, patterns: dict[str, str] = _PATIENTS) -> dict[str, Any]:
    return {role: name for role, pattern in patterns.items() if (name := only_named(data.columns, pattern))}


def guess_images(data: Dataset) -> dict[str, Any]:
    return guess_features(data, _PATIENTS | _IMAGES)
