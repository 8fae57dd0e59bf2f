"""A study's settings as they may leave: without folders, and without values that could point to a person."""

import re
from collections.abc import Collection, Mapping
from pathlib import PureWindowsPath
from typing import Any

from obverse.engine.tables.guessing.names import IDENTIFIER, is_named
from obverse.engine.tables.levels import level_key

WITHHELD = "(withheld)"
_CHOSEN_VALUES = ("keep", "drop", "recode", "profile", "reference", "rules", "otherwise")


def released_settings(
    settings: Mapping[str, Any], shown: Collection[str], lost: Collection[str], restricted: bool
) -> dict[str, Any]:
    """A value that filters or recodes restricted rows stays only if the released tables have it as a label."""
    shown, lost = set(map(level_key, shown)), set(map(level_key, lost))

    def clean(value: Any, path: tuple[str, ...], restricted: bool) -> Any:
        chosen = restricted and any(key in _CHOSEN_VALUES for key in path)
        if isinstance(value, Mapping):
            own = value.get("restricted") is not False if "file" in value and not chosen else restricted
            if restricted and path[-1:] in (("names",), ("colours",)):  # what a rare label is called says as much
                return {key: item for key, item in value.items() if level_key(key) not in lost}
            levels = own and path[-2:-1] == ("recode",)
            return {
                f"{WITHHELD} {place}"
                if level_key(key) in lost or (levels and level_key(key) not in shown)
                else key: clean(item, (*path, key), own)
                for place, (key, item) in enumerate(value.items(), 1)
                if item is not None
            }
        if isinstance(value, list | tuple):
            items = [clean(item, path, restricted) for item in value]
            # How many were withheld could be a small count.
            kept = [item for item in items if item != WITHHELD]
            return [*kept, WITHHELD] if WITHHELD in items else kept
        if path[-1] == "file" and isinstance(value, str) and not chosen:
            return PureWindowsPath(value).name  # Windows paths take either slash
        names_people = restricted and is_named(IDENTIFIER, path[-1]) and (chosen or "ranges" in path)
        one_day = restricted and "ranges" in path and re.fullmatch(r"\s*[\d-]{10}\s*", str(value))
        unseen = level_key(value) not in shown if chosen else isinstance(value, str) and level_key(value) in lost
        return WITHHELD if names_people or one_day or unseen else value

    return dict(clean(settings, (), restricted))
