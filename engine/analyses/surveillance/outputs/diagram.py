"""The state diagram."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from obverse.engine.figures.diagram import COLUMNS
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part

_STATES = {
    "Free of disease": (0.11, 0.5),
    "Locoregional": (0.5, 0.88),
    "Distant": (0.5, 0.12),
    "Dead": (0.89, 0.5),
}
_HALF = np.array([0.105, 0.08])
# In the order of the transitions: from, to, and the side of the arrow on which its words stand.
_ARROWS = (
    ((0.15, 0.58), (0.395, 0.86), "left"),
    ((0.15, 0.42), (0.395, 0.14), "left"),
    ((0.215, 0.5), (0.785, 0.5), "centre"),
    ((0.605, 0.86), (0.85, 0.58), "right"),
    ((0.605, 0.14), (0.85, 0.42), "right"),
)


def state_diagram(words: Sequence[str] = ("",) * 5, caption: str = "") -> Part:
    """`words` label the transitions."""
    rows = [("box", *(at - _HALF), *(at + _HALF), name, "centre", 0, 1.0) for name, at in _STATES.items()]
    rows += [
        ("arrow", *start, *end, text, side, -1, 1.0) for (start, end, side), text in zip(_ARROWS, words, strict=True)
    ]
    columns = tuple(Column(name, name, Kind.LABEL) for name in COLUMNS)
    caption = caption or "Each month a patient may take one arrow. A recurrence that a scan finds leaves the model."
    chart = Chart(
        "states", "The model's states", "states", Axis("x", ""), Axis("y", ""), "diagram", "The fit", caption=caption
    )
    return Part([Table("states", "States", pd.DataFrame(rows, columns=COLUMNS), columns, plot_only=True)], [chart])
