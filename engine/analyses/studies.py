"""Making a study of whichever analysis its keys name."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.study.study import Study, read_values


def build_study(values: Mapping[str, Any], folder: str | Path = ".") -> Study:
    """Make a study from the same keys as a study file holds.

    Parameters
    ----------
    values : mapping
        With a dictionary for each section. A source's ``file`` may be a string, a Path, a DataFrame, or a list of
        these to stack. A DataFrame is copied, so later changes to it do not reach the study.
    folder : str or Path
        What the paths are relative to.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If a key is unknown, missing or out of bounds. Files are read only when the study is run.
    """
    analysis = find_analysis(values.get("analysis"))
    return Study(analysis, validate(analysis.settings, values), Path(folder).resolve())


def load_study(path: str | Path) -> Study:
    """Open a study file.

    Parameters
    ----------
    path : str or Path
        A ``.obverse`` file, as the window or `Study.save` wrote it.

    Returns
    -------
    Study

    Raises
    ------
    InputError
        If the file cannot be read, or a key is unknown, missing or out of bounds.
    """
    path = Path(path)
    values = read_values(path)
    try:
        return build_study(values, path.parent)
    except InputError as problem:
        raise InputError(f"{path.name}: {problem.message}", problem.field) from None
