"""What a result was made from."""

import functools
import importlib.metadata
import platform
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from obverse.engine.result import Provenance
    from obverse.engine.study_settings import StudySettings
    from obverse.engine.tables.dataset import Dataset

version = functools.cache(importlib.metadata.version)


def describe(settings: "StudySettings", data: "Iterable[Dataset]", libraries: Iterable[str]) -> "Provenance":
    from obverse.engine.result import Provenance

    versions = {name: version(name) for name in ("obverse", "numpy", "scipy", "pandas", *libraries)}
    inputs = tuple(dict.fromkeys((file.name, file.sha256) for dataset in data for file in dataset.inputs))
    stated = {"format": settings.format, **settings.model_dump(mode="json", exclude_unset=True)}
    return Provenance({**versions, "python": platform.python_version()}, inputs, stated)
