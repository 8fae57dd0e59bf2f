"""Making a study of whichever analysis its keys name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.study.study import Study, read_values


def build_study(values: Mapping[str, Any], folder: str | Path = ".") -> Study:
    """A study from the same keys as a study file holds."""
    analysis = find_analysis(values.get("analysis"))
    return Study(analysis, validate(analysis.settings, values), Path(folder).resolve())


def load_study(path: str | Path) -> Study:
    path = Path(path)
    values = read_values(path)
    try:
        return build_study(values, path.parent)
    except InputError as problem:
        raise InputError(f"{path.name}: {problem.message}", problem.field) from None
