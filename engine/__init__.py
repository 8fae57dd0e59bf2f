"""Obverse without its window: load or build a study, run it, read DataFrames, export.

from obverse import engine

result = engine.run_study(engine.load_study("risk.obverse"))
result["risk"]                      # a DataFrame, whole
engine.export_result(result, "out") # files, after the disclosure step
"""

import importlib
from typing import TYPE_CHECKING, Any

from obverse.engine.caches import use_writable_caches

use_writable_caches()

if TYPE_CHECKING:
    from obverse.engine.errors import InputError as InputError
    from obverse.engine.export.folder import export_result as export_result
    from obverse.engine.export.settings import ExportSettings as ExportSettings
    from obverse.engine.inspection import read_table as read_table
    from obverse.engine.run import run_study as run_study
    from obverse.engine.study import build_study as build_study
    from obverse.engine.study import load_study as load_study
    from obverse.engine.task import Cancelled as Cancelled
    from obverse.engine.task import Task as Task
    from obverse.engine.work import WorkFolder as WorkFolder

# Imported on first use, so that the window and the command line start quickly.
_HOMES = {
    "Cancelled": "task",
    "ExportSettings": "export.settings",
    "InputError": "errors",
    "Task": "task",
    "WorkFolder": "work",
    "build_study": "study",
    "export_result": "export.folder",
    "load_study": "study",
    "read_table": "inspection",
    "run_study": "run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(_HOMES)
