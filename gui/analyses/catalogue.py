"""Each analysis's pages, found by its name: `NAME/pages.py` has `input_steps(document)`."""

import importlib
from typing import Any

from obverse.gui.session.document import Document
from obverse.gui.steps.step import Step


def input_steps(document: Document) -> list[Step]:
    """The steps before Results. The last one answers for every key that no other names."""
    steps: list[Step] = importlib.import_module(f"obverse.gui.analyses.{document.analysis.name}.pages").input_steps(
        document
    )
    return steps


def result_tabs(document: Document) -> list[Any]:
    """The analysis's own tabs under Results. Each has a `title`, and a `show_result` that says whether it applies."""
    pages = importlib.import_module(f"obverse.gui.analyses.{document.analysis.name}.pages")
    return list(pages.result_tabs(document)) if hasattr(pages, "result_tabs") else []
