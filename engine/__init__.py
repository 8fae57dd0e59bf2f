"""Obverse without its window: load or build a study, run it, read DataFrames, export.

from obverse import engine

result = engine.run_study(engine.load_study("risk.obverse"))
result["risk"]                      # a DataFrame, whole
result.plot()                       # a matplotlib Figure
engine.export_result(result, "out") # files, after the disclosure step
"""

import importlib
from typing import TYPE_CHECKING, Any

from obverse.engine.base.caches import use_writable_caches

use_writable_caches()

if TYPE_CHECKING:
    from obverse.engine.analyses.studies import build_study as build_study
    from obverse.engine.analyses.studies import load_study as load_study
    from obverse.engine.base.errors import InputError as InputError
    from obverse.engine.base.task import Cancelled as Cancelled
    from obverse.engine.base.task import Task as Task
    from obverse.engine.export.folder import export_result as export_result
    from obverse.engine.export.settings import ExportSettings as ExportSettings
    from obverse.engine.results.result import Result as Result
    from obverse.engine.study.result import StudyResult as StudyResult
    from obverse.engine.study.run import run_study as run_study
    from obverse.engine.study.study import Study as Study
    from obverse.engine.study.work import WorkFolder as WorkFolder
    from obverse.engine.tables.load import read_table as read_table

# Imported on first use, so that the window and the command line start quickly.
_HOMES = {
    "Cancelled": "base.task",
    "ExportSettings": "export.settings",
    "InputError": "base.errors",
    "Result": "results.result",
    "Study": "study.study",
    "StudyResult": "study.result",
    "Task": "base.task",
    "WorkFolder": "study.work",
    "build_study": "analyses.studies",
    "export_result": "export.folder",
    "load_study": "analyses.studies",
    "read_table": "tables.load",
    "run_study": "study.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
