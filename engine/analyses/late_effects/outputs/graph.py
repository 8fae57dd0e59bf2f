"""The graph from exposures to outcomes. It is set in columns, like a newspaper, so that no label covers another."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.model.selection import Link
from obverse.engine.analyses.late_effects.outputs.links import Links, shortened
from obverse.engine.figures.diagram import COLUMNS
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part

ROWS, ACROSS, MOST_PAGES = 26, 4, 4
LETTERS = 100
"""That fit across the figure at the smaller size of type."""


def graph_part(links: Links, registry_counts: RegistryCounts) -> Part:
    tables, charts, per_page = [], [], ROWS * ACROSS
    for page, first in enumerate(range(0, min(len(links.all), per_page * MOST_PAGES), per_page), 1):
        shown = _by_shared_outcome(links.all[first : first + per_page])
        columns = np.array_split(np.arange(len(shown)), math.ceil(len(shown) / ROWS))
        frame = pd.DataFrame(
            row
            for place, own in enumerate(columns)
            for row in _column(links, registry_counts, [shown[at] for at in own], place, len(columns))
        )
        name = "graph" if page == 1 else f"graph_{page}"
        title = "Exposures and their late effects"
        if len(links.all) > per_page:
            title += f", page {page}"
        caption = "Each line runs from an exposure on its left to a later diagnosis. Links are hypotheses."
        if len(columns) > 1:
            caption += " A name may stand in several columns."
        declared = (
            *(Column(own, own, Kind.LABEL) for own in COLUMNS),
            Column("link", "Link", Kind.LABEL, list(frame["counts"])),
        )
        tables.append(Table(name, title, frame.drop(columns="counts"), declared, plot_only=True))
        charts.append(
            Chart(
                name,
                title,
                name,
                Axis("x", ""),
                Axis("y", ""),
                "diagram",
                words={"colour 0": "Direct", "colour 1": "One of several alternative explanations"},
                details=("link",),
                caption=caption,
            )
        )
    return Part(tables, charts)


def _by_shared_outcome(links: Sequence[Link]) -> list[Link]:
    """Each exposure's links together, and next to those of any exposure that shares an outcome with it."""
    order: dict[int, int] = {}

    def visit(cause: int) -> None:
        order[cause] = len(order)
        codes = {link.code for link in links if link.cause == cause}
        for link in links:
            if link.code in codes and link.cause not in order:
                visit(link.cause)

    for link in links:
        if link.cause not in order:
            visit(link.cause)
    middle = {
        code: np.mean([order[own.cause] for own in links if own.code == code]) for code in {own.code for own in links}
    }
    return sorted(links, key=lambda link: (order[link.cause], middle[link.code], link.code))


def _heights(wanted: dict[int, float], rows: int) -> dict[int, float]:
    """As near to the wanted rows as they can be while a row apart."""
    nodes = sorted(wanted, key=lambda node: (wanted[node], node))
    steps = np.arange(len(nodes))
    placed = np.minimum(np.maximum.accumulate([wanted[node] for node in nodes] - steps), rows - len(nodes)) + steps
    return dict(zip(nodes, 1 - (placed + 0.5) / rows, strict=True))


def _column(
    links: Links, registry_counts: RegistryCounts, shown: list[Link], place: int, across: int
) -> list[dict[str, Any]]:
    prepared, size = links.prepared, 0.8 if across > 1 or len(shown) > 18 else 1.0
    names = {link.cause: prepared.cause_name(link.cause) for link in shown}
    codes = prepared.records.codes
    outcomes = {
        link.code: codes[link.code] if across > 2 and len(codes[link.code]) < 6 else prepared.outcome_name(link.code)
        for link in shown
    }
    letters = LETTERS * 0.8 / size / across
    room, (left, right) = 0.85 * letters - 4, (max(map(len, own.values())) for own in (names, outcomes))
    left = int(min(left, max(0.4 * room, room - right)))
    right = int(min(right, room - left))
    start, end = (place + (left + 2) / letters) / across, (place + 1 - (right + 2) / letters) / across

    def fitted(name: str, width: int) -> str:
        lines = int(ROWS * 0.8 / size / len(shown))
        return (
            textwrap.fill(name, width, max_lines=lines, placeholder="…", break_on_hyphens=False)
            if lines > 1
            else shortened(name, width)
        )

    def heights(role: str) -> dict[int, float]:
        nodes = [getattr(link, role) for link in shown]
        return _heights({node: float(np.mean(np.flatnonzero(np.equal(nodes, node)))) for node in nodes}, len(shown))

    def row(*shape: Any, counts: tuple[int, ...], link: Link | None = None) -> dict[str, Any]:
        about = {"link": links.name(link), "row": links.all.index(link)} if link else {"link": "", "row": -1}
        return {**dict(zip(COLUMNS, shape, strict=True)), **about, "counts": counts}

    above, beside = heights("cause"), heights("code")
    return [
        *(
            row(
                "link",
                start,
                above[link.cause],
                end,
                beside[link.code],
                "",
                "centre",
                int(bool(link.alternatives)),
                0.7,
                counts=registry_counts.pair(link.cause, link.code).label,
                link=link,
            )
            for link in shown
        ),
        *(
            row(
                "point",
                start,
                y,
                start,
                y,
                fitted(names[cause], left),
                "left",
                -1,
                size,
                counts=(registry_counts.exposed(cause),),
            )
            for cause, y in above.items()
        ),
        *(
            row(
                "point",
                end,
                y,
                end,
                y,
                fitted(outcomes[code], right),
                "right",
                -1,
                size,
                counts=(registry_counts.cases(code),),
            )
            for code, y in beside.items()
        ),
    ]
