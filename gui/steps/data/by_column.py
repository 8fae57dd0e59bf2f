"""The keys of a source that hold an entry for each column, such as `recode` and `keep`."""

from collections.abc import Callable, Mapping
from typing import Any

from obverse.engine.tables.levels import level_key
from obverse.engine.tables.preparing.formula import with_columns_renamed
from obverse.engine.tables.settings import BY_COLUMN
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list

type Follow = Callable[[str, str], dict[str, Any]]
"""The changes that let other keys follow a column from its old name to its new one."""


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

        def new_name(name: Any) -> Any:
            return by_key.get(level_key(name), name)

        changes = {key: {new_name(name): own for name, own in self.all(key).items()} for key in BY_COLUMN}
        changes["derive"] = {new_name(name): _renamed(how, new_name) for name, how in self.all("derive").items()}
        return {f"{self._section}.{key}": entries for key, entries in changes.items() if entries}

    def without(self, column: str) -> dict[str, Any]:
        """The changes that remove a new column, with every entry for it."""
        return {key: own for step in ("derive", *BY_COLUMN) for key, own in self.change(step, column, None).items()}

    def derived_from(self, column: str) -> list[str]:
        """The new columns that name this one."""

        def marked(name: Any) -> Any:
            return f"{name} (used)" if level_key(name) == level_key(column) else name

        return [name for name, how in self.all("derive").items() if _renamed(how, marked) != how]


def _renamed(definition: Any, new_name: Callable[[Any], Any]) -> Any:
    """A new column's definition, with other names for the columns that it uses."""
    if not isinstance(definition, Mapping):
        return definition
    renamed = dict(definition)
    for key, value in definition.items():
        if key in ("first_of", "between"):
            renamed[key] = [new_name(name) for name in value] if isinstance(value, list) else new_name(value)
        elif key == "formula" and isinstance(value, str):
            renamed[key] = with_columns_renamed(value, new_name)
        elif key == "rules":
            renamed[key] = [_renamed(rule, new_name) for rule in as_list(value)]
        elif key == "when":
            renamed[key] = {new_name(name): values for name, values in as_dict(value).items()}
    return renamed


def spelling(entries: Mapping[str, Any], name: str) -> str:
    """The name as the study already spells it."""
    return next((known for known in entries if level_key(known) == level_key(name)), name)
