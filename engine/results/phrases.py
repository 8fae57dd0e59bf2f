"""Text that knows which of its words are labels of the data, so that a study's `names` replace those alone."""

from collections.abc import Mapping
from typing import Self


class Label(str):
    """A level or a column, as the data spell it."""


class Word(str):
    """What a sentence says for a label, such as 'men' for 'M', unless the study has another name for it."""

    label: str

    def __new__(cls, word: str, label: str = "") -> Self:
        own = super().__new__(cls, word)
        own.label = label
        return own


class Phrase(str):
    """Its parts, joined."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: str) -> Self:
        phrase = super().__new__(cls, "".join(parts))
        phrase.parts = parts
        return phrase


def joined(separator: str, *parts: str) -> Phrase:
    """Of those that are not empty."""
    return Phrase(*[one for part in parts if part for one in (separator, part)][1:])


def renamed(text: str, names: Mapping[str, str]) -> str:
    if isinstance(text, Phrase):
        return "".join(renamed(part, names) for part in text.parts)
    if isinstance(text, Word):
        name = names.get(text.label, text)
        return str(text if name.casefold() == text.casefold() else name)
    return names.get(text, str(text)) if isinstance(text, Label) else text
