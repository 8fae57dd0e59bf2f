"""What is loaded behind the start page, so that the window opens first."""

import gc
import importlib

from obverse.engine.analyses import ANALYSES
from obverse.engine.settings import nested_model
from obverse.engine.task import Task


def load_pages(task: Task) -> None:
    """Import what a study's pages need. No other job starts before this ends: two threads importing pandas can jam."""
    for module in ("numpy", "pandas", "obverse.engine.tables.load", "obverse.gui.study_view"):
        task.check()
        importlib.import_module(module)
    for analysis in ANALYSES:
        task.check()
        for field in analysis.settings.model_fields.values():
            if (section := nested_model(field.annotation)) is not None:
                section.model_rebuild()
        importlib.import_module(f"obverse.gui.{analysis.name}.pages")
        importlib.import_module(f"obverse.engine.{analysis.name}.analysis")
    gc.freeze()  # modules never die, and walking them would make each full collection a visible pause


def compile_sampler(task: Task) -> None:
    from obverse.engine.bart.gibbs import compile_kernels

    task.check()
    compile_kernels()
