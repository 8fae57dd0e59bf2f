"""Each analysis's pages, found by its name: `NAME/pages.py` has `input_steps(document)`."""

import importlib
from types import ModuleType
from typing import Any

from obverse.engine.study.analysis import Analysis
from obverse.gui.session.document import Document
from obverse.gui.steps.step import Step


def pages_module(analysis: Analysis) -> ModuleType:
    return importlib.import_module(f"obverse.gui.analyses.{analysis.name}.pages")


def input_steps(document: Document) -> list[Step]:
    """The steps before Results. The last one answers for every key that no other names."""
    steps: list[Step] = pages_module(document.analysis).input_steps(document)
    return steps


def result_tabs(document: Document) -> list[Any]:
    """The analysis's own tabs under Results. Each has a `title`, and a `show_result` that says whether it applies."""
    pages = pages_module(document.analysis)
    return list(pages.result_tabs(document)) if hasattr(pages, "result_tabs") else []
