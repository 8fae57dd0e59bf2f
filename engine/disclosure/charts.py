"""Figures' descriptions, cut to match the released tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.disclosure.tables import ReleasedTable
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Result

GAPS = "Some values are withheld to protect small counts."
BLURS = "Some estimates are blurred to protect small counts."


def release_charts(charts: Sequence[Chart], result: Result, tables: Mapping[str, ReleasedTable]) -> tuple[Chart, ...]:
    released = []
    for chart in charts:
        if _can_draw(chart, tables.get(chart.table)):
            own = _release_chart(chart, result[chart.table], tables[chart.table])
            overlays = release_charts(chart.overlays, result, tables)
            if overlays or not _emptied(own, tables[chart.table].table.frame):
                released.append(replace(own, overlays=overlays))
    return tuple(released)


def _emptied(chart: Chart, frame: pd.DataFrame) -> bool:
    shown, columns = chart.shows(frame), filter(None, [chart.y.column, chart.lower, chart.upper])
    return GAPS in chart.caption and not any((frame[name].notna().to_numpy() & shown).any() for name in columns)


def _can_draw(chart: Chart, released: ReleasedTable | None) -> bool:
    needed = [chart.x.column, chart.y.column, chart.lower, chart.upper, chart.series, chart.panel_rows, chart.marked]
    return released is not None and all(
        name in released.table.frame for name in [*filter(None, needed), *chart.panels, *chart.where]
    )


def _release_chart(chart: Chart, frame: pd.DataFrame, released: ReleasedTable) -> Chart:
    """A figure's description names labels too, and must forget those whose rows have gone."""

    def known[T](by_label: Mapping[str, T]) -> dict[str, T]:
        return {label: value for label, value in by_label.items() if label not in released.lost_labels}

    def axis(old: Axis) -> Axis:
        return replace(old, positions=old.positions and known(old.positions))

    shown, hidden = chart.shows(frame), released.hidden[chart.x.column] | released.hidden[chart.y.column]
    gaps, blurred = ((hidden | ~released.kept) & shown).any(), (released.blurred & shown).any()
    return replace(
        chart,
        caption=" ".join(filter(None, [chart.caption, GAPS if gaps else "", BLURS if blurred else ""])),
        withheld=frozenset(np.flatnonzero(hidden[released.kept]).tolist()),
        x=axis(chart.x),
        y=axis(chart.y),
        where={name: tuple(known(dict.fromkeys(labels))) for name, labels in chart.where.items()},
        words=known(chart.words),
        banded_panels=chart.banded_panels - released.lost_labels,
        details=tuple(name for name in chart.details if name in released.table.frame),
    )
