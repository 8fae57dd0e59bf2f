"""The keys of a source that hold an entry for each column, such as `recode` and `keep`."""

from collections.abc import Mapping
from typing import Any

from obverse.engine.tables.levels import level_key
from obverse.engine.tables.settings import BY_COLUMN
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict


class ByColumn:
    """Column names may hold dots, so a key's whole mapping is set."""

    def __init__(self, document: Document, section: str) -> None:
        self._document, self._section = document, section

    def all(self, key: str) -> dict[str, Any]:
        return as_dict(self._document.get(f"{self._section}.{key}"))

    def get(self, key: str, column: str) -> Any:
        entries = self.all(key)
        return entries.get(spelling(entries, column))

    def change(self, key: str, column: str, value: Any) -> dict[str, Any]:
        entries = self.all(key)
        entries[spelling(entries, column)] = value
        return {f"{self._section}.{key}": {name: own for name, own in entries.items() if own is not None} or None}

    def put(self, key: str, column: str, value: Any) -> None:
        self._document.update(self.change(key, column, value))

    def following(self, new_names: Mapping[str, str]) -> dict[str, Any]:
        """The changes that let every entry follow its column to a new name."""
        by_key = {level_key(old): new for old, new in new_names.items()}
        return {
            f"{self._section}.{key}": {by_key.get(level_key(name), name): own for name, own in entries.items()}
            for key in BY_COLUMN
            if (entries := self.all(key))
        }


def spelling(entries: Mapping[str, Any], name: str) -> str:
    """The name as the study already spells it."""
    return next((known for known in entries if level_key(known) == level_key(name)), name)
