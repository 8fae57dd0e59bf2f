"""What an analysis gives the study window: `gui/NAME/pages.py` has `input_steps(document) -> list[Step]`."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from PySide6.QtWidgets import QWidget

from obverse.engine.errors import InputError
from obverse.gui.document import Document


@dataclass(frozen=True)
class Readiness:
    kind: Literal["pass", "caution", "fail", "waiting"]
    reason: str


@dataclass(frozen=True)
class Step:
    title: str
    page: QWidget
    readiness: Callable[[], Readiness]
    keys: tuple[str, ...] = ()
    """The top-level study keys that it edits."""
    reveal: Callable[[], None] | None = None
    """Brings the field that is not ready into view."""


def input_steps(document: Document) -> list[Step]:
    """The steps before Results. The last one answers for every key that no other names."""
    steps: list[Step] = importlib.import_module(f"obverse.gui.{document.analysis.name}.pages").input_steps(document)
    return steps


def result_tabs(document: Document) -> list[Any]:
    """The analysis's own tabs under Results. Each has a `title`, and a `show_result` that says whether it applies."""
    pages = importlib.import_module(f"obverse.gui.{document.analysis.name}.pages")
    return list(pages.result_tabs(document)) if hasattr(pages, "result_tabs") else []


def top_key(problem: InputError) -> str:
    return problem.field.partition(".")[0]
