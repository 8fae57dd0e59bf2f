"""Turns a text file's bytes into UTF-8."""

import codecs

from charset_normalizer import from_bytes

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task

_STRICTEST_FIRST = ["utf_8", "utf_16", "cp1252"]
_SAMPLE = 1 << 16
_STEP = 1 << 22


def as_utf8(data: bytes, encoding: str | None, name: str, task: Task) -> tuple[bytes, str]:
    """The same text in UTF-8, and the name of the encoding that it had."""
    if encoding is None:
        # Its own ranking goes by how natural the text looks, and reads some UTF-8 tables as cp1252. So every
        # encoding that decodes is let through, and the strictest is taken.
        matches = from_bytes(_sample(data), cp_isolation=_STRICTEST_FIRST, threshold=10)
        if not matches:
            raise not_text(name)
        possible = {found for match in matches for found in match.could_be_from_charset}
        encoding = min(possible, key=_STRICTEST_FIRST.index)
    encoding = codecs.lookup(encoding).name
    if encoding == "utf-8":
        return data, encoding  # checked as it is parsed
    decoder = codecs.getincrementaldecoder(encoding)()
    pieces = []
    for start in range(0, len(data), _STEP):
        task.check()
        try:
            pieces.append(decoder.decode(data[start : start + _STEP], start + _STEP >= len(data)).encode())
        except UnicodeError:
            raise not_encoded_as(encoding, name) from None
    return b"".join(pieces), encoding


def _sample(data: bytes) -> bytes:
    """The first stretch that is not plain ASCII, since the rest says nothing of the encoding."""
    start = next((at for at in range(0, len(data), _SAMPLE) if not data[at : at + _SAMPLE].isascii()), 0)
    end = start + 2 * _SAMPLE
    while not data[end : end + 2].isascii() and end < start + _STEP:  # never cut a character in two
        end += 2
    return data[start:end]


def not_text(name: str) -> InputError:
    return InputError(
        f"{name} is not text, nor a table in any format that can be read. Save the table as CSV. "
        "If it is text in an unusual encoding, set 'encoding'."
    )


def not_encoded_as(encoding: str, name: str) -> InputError:
    return InputError(
        f"Part of {name} is not {encoding} text: it is cut short, or has another encoding. "
        "Set 'encoding' to the one that it was saved with, such as cp1252, or save it again as CSV UTF-8.",
        "encoding",
    )
