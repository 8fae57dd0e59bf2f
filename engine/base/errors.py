"""The one error that users are meant to see, and the answers that settle it where it is a question."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Answer:
    """One way to settle a question.

    Attributes
    ----------
    title : str
        As its button says it.
    changes : mapping
        The dotted study keys that store it, as `Study.changed` takes them.
    assumed_before : bool
        Whether studies of format 1 were run this way without being asked.
    """

    title: str
    changes: Mapping[str, Any]
    assumed_before: bool = False


class InputError(Exception):
    """Something in the user's files or settings stops the work.

    Parameters
    ----------
    message : str
        Plain text that names the file, column, rows and cause, and says what to do. It may quote cell values, so it
        is shown on screen and never logged.
    field : str
        The dotted study key that it concerns, such as ``cases.exposure``. The window places the message there.
    choices : sequence of str
        Values for that key's field to offer, such as a workbook's sheets.
    answers : sequence of Answer
        Where the message is a question, the ways to settle it.
    """

    def __init__(
        self, message: str, field: str = "", choices: Sequence[str] = (), answers: Sequence[Answer] = ()
    ) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        self.choices = tuple(choices)
        self.answers = tuple(answers)

    def __str__(self) -> str:
        lines = [self.message, "Answer in the study:"] if self.answers else [self.message]
        for answer in self.answers:
            keys = "; ".join(f"{key} = {_as_toml(value)}" for key, value in answer.changes.items() if value is not None)
            lines.append(f"  {answer.title}: {keys}")
        return "\n".join(lines)

    def within(self, section: str) -> "InputError":
        """The same problem, with its keys placed under a section of the study."""

        def placed(key: str) -> str:
            return ".".join(filter(None, (section, key)))

        answers = [
            replace(answer, changes={placed(key): value for key, value in answer.changes.items()})
            for answer in self.answers
        ]
        return InputError(self.message, placed(self.field or "file"), self.choices, answers)


def _as_toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{_as_toml(key)} = {_as_toml(item)}' for key, item in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_as_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)
