"""What a result was made from."""

import platform
from collections.abc import Iterable

from obverse.engine.base.settings import STUDY_FORMAT, Settings
from obverse.engine.base.versions import version
from obverse.engine.results.result import Provenance
from obverse.engine.tables.dataset import Dataset


def describe(settings: Settings, data: Iterable[Dataset], libraries: Iterable[str]) -> Provenance:
    data = list(data)
    corrections = tuple(remark.text for dataset in data for remark in dataset.remarks if remark.corrects)
    versions = {name: version(name) for name in ("obverse", "numpy", "scipy", "pandas", *libraries)}
    inputs = tuple(dict.fromkeys((file.name, file.sha256) for dataset in data for file in dataset.inputs))
    stated = {"format": STUDY_FORMAT, **settings.model_dump(mode="json", exclude_unset=True)}
    return Provenance({**versions, "python": platform.python_version()}, inputs, stated, corrections)
