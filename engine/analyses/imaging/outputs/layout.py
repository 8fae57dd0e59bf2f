"""The words and columns that the tables of performance share."""

from collections.abc import Mapping, Sequence

import pandas as pd

from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.results.result import Column, Kind, Table

type Key = tuple[str, str, str]
"""A feature set, a model and a protocol."""
type Results = Mapping[Key, Scored]

WORDS = {
    "ridge": "Kernel ridge",
    "other_sites": "At a site left out",
    "volume_only": "Volume alone",
    "clinical": "Clinical",
    "clinical_and_images": "Clinical and images",
    "svm": "Linear SVM",
    "logistic": "Logistic regression",
    "nested": "Nested",
    "published": "As published (optimistic)",
    "external": "New patients",
    "all": "All features",
    "combined": "Combined",
}
SET, MODEL = (
    Column("feature_set", "Features", Kind.LABEL, words=WORDS),
    Column("model", "Model", Kind.LABEL, words=WORDS),
)
PROTOCOL = Column("protocol", "Protocol", Kind.LABEL, words=WORDS)


def table_of(
    name: str,
    title: str,
    rows: Sequence[Sequence[object]],
    columns: Sequence[Column],
    caption: str = "",
    plot_only: bool = False,
    in_report: bool = False,
) -> Table:
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    return Table(name, title, frame, tuple(columns), plot_only, in_report, caption)
