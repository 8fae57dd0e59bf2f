"""Undo and redo for a study's keys."""

import copy
from collections.abc import Collection, Mapping
from typing import Any

MOST_STEPS = 200


class History:
    def __init__(self, keys_without_undo: Collection[str]) -> None:
        self._without_undo = set(keys_without_undo)
        self.past: list[dict[str, Any]] = []
        self.future: list[dict[str, Any]] = []
        self._typing: set[str] = set()

    def record(self, before: Mapping[str, Any], keys: Collection[str], typed: bool) -> None:
        """Letters typed one after another into one field make one step."""
        if {key.partition(".")[0] for key in keys} - self._without_undo:
            if not typed or set(keys) != self._typing:
                self.past = [*self.past[-MOST_STEPS:], copy.deepcopy(dict(before))]
            self._typing, self.future = set(keys) if typed else set(), []

    def step(self, present: Mapping[str, Any], back: bool) -> dict[str, Any]:
        """The changes that go one step back or forward."""
        source, other = (self.past, self.future) if back else (self.future, self.past)
        if not source:
            return {}
        wanted, self._typing = source.pop(), set()
        other.append(copy.deepcopy(dict(present)))
        return {key: wanted.get(key) for key in {**present, **wanted} if key not in self._without_undo}
