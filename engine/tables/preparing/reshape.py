"""Steps that change a table's shape."""

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.preparing.settings import Widening


def fill_down(table: Dataset, name: str) -> Dataset:
    raise NotImplementedError


def widen(table: Dataset, how: Widening) -> Dataset:
    raise NotImplementedError
