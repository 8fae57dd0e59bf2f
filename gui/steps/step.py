"""One step of the study window, and whether it is ready."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from PySide6.QtWidgets import QWidget

from obverse.engine.base.errors import InputError


@dataclass(frozen=True)
class Readiness:
    kind: Literal["pass", "caution", "fail", "waiting"]
    reason: str

    @property
    def brief(self) -> str:
        """Without the file, column and rows, which would fill the sidebar before the problem is named."""
        return re.sub(r"(?:^|(?<=: ))[^:]*, column '.*?: (.)", lambda found: found[1].upper(), self.reason, count=1)


@dataclass(frozen=True)
class Step:
    title: str
    page: QWidget
    readiness: Callable[[], Readiness]
    keys: tuple[str, ...] = ()
    """The top-level study keys that it edits."""
    reveal: Callable[[], None] | None = None
    """Brings the field that is not ready into view."""
    undo: Callable[[bool], None] | None = None
    """Takes the place of the study's Undo (given True) and Redo (given False) while the step is in view."""


def top_key(problem: InputError) -> str:
    return problem.field.partition(".")[0]
