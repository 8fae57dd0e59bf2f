"""The one error that users are meant to see."""

from collections.abc import Sequence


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
        The values of that key that would settle it, where the message is a question.
    """

    def __init__(self, message: str, field: str = "", choices: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.field = field
        self.choices = tuple(choices)
