"""New columns that follow from others."""

from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.preparing.settings import Derived


def derive(table: Dataset, name: str, how: Derived) -> Dataset:
    raise NotImplementedError
