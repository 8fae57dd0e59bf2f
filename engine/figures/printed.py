"""A scene as an ordinary matplotlib figure, for exports and for Python users alike. Lengths are in points.

The margins come from the widths of the texts, since matplotlib's layout engines would draw each figure twice more.
"""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.transforms import offset_copy

from obverse.engine.base.memory import collection_paused
from obverse.engine.figures.layout import lay_out
from obverse.engine.figures.lettering import (
    SMALLEST,
    fitted,
    font_families,
    in_lines,
    installed_font,
    shortened,
    text_width,
    wrapped,
)
from obverse.engine.figures.printed_axes import draw_shapes, line_look, marker_look, set_number_ticks, set_scales
from obverse.engine.figures.scales import Scale
from obverse.engine.figures.scene import Key, Panel, Scene
from obverse.engine.results.chart import Chart, Look
from obverse.engine.results.result import Result

POINTS_PER_MM = 72 / 25.4
INK, MUTED, GRID, WARNING = "#1a2230", "#596577", "#e3e7ed", "#8f5a00"
SMALL = 0.9
"""The size of tick labels, relative to other text."""
_STYLE: dict[Any, Any] = {
    "text.color": INK,
    "text.parse_math": False,
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "none",
    "axes.labelcolor": INK,
    "axes.linewidth": 0.5,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-12, 12),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "grid.color": GRID,
    "grid.linewidth": 0.5,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "xtick.major.width": 0.5,
    "ytick.labelcolor": INK,
    "ytick.left": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "obverse",
}
_KEY_WIDTH, _KEY_GAP, _KEY_HEIGHT = 2.7, 1.2, 1.5
_NOT_IN_XML = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


class InlineFigure(Figure):
    """A notebook shows it even where pyplot has not been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(content := io.BytesIO(), format="png", dpi=120)
        return content.getvalue()


def plot(chart: Chart, result: Result, width_mm: float, height_mm: float) -> Figure:
    """With an Axes for each panel."""
    page = _Page(chart.look, width_mm, height_mm)
    with _styled(page.size, chart.look.font):
        return page.draw(_scene(chart, result), result.simulated)


def draw(chart: Chart, result: Result, width_mm: float, height_mm: float) -> str:
    """The same figure as SVG. It has no dates or random names, so that the same figure gives the same file."""
    page, content = _Page(chart.look, width_mm, height_mm), io.StringIO()
    with _styled(page.size, chart.look.font), collection_paused():
        page.draw(_scene(chart, result), result.simulated).savefig(content, format="svg", metadata={"Date": None})
    drawing = content.getvalue()
    return _NOT_IN_XML.sub(" ", drawing[drawing.index("<svg") :])


def one_under_another(drawings: Sequence[str]) -> str:
    """Several of `draw`'s as one."""
    sizes = np.array([re.findall(r'viewBox="0 0 ([\d.]+) ([\d.]+)"', drawing)[0] for drawing in drawings], float)
    (width, _), height, tops = sizes.max(axis=0), sizes[:, 1].sum(), np.cumsum([0, *sizes[:-1, 1]])
    parts = (
        f'<g transform="translate(0 {top:g})">{drawing[drawing.index(">") + 1 : drawing.rindex("</svg>")]}</g>'
        for drawing, top in zip(drawings, tops, strict=True)
    )
    spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
    box = f'width="{width:g}pt" height="{height:g}pt" viewBox="0 0 {width:g} {height:g}"'
    return f"<svg {spaces} {box}>{''.join(parts)}</svg>"


def _scene(chart: Chart, result: Result) -> Scene:
    scene = lay_out(chart, result)
    return replace(scene, keys=tuple(key for key in scene.keys if key.series not in chart.look.hide))


@contextmanager
def _styled(size: float, font: str | None) -> Iterator[None]:
    """From matplotlib's defaults, so that a notebook's own style changes no export."""
    sized: dict[Any, Any] = {
        "font.family": [*filter(None, [font and installed_font(font)]), *font_families()],
        "font.size": size,
        "axes.titlepad": 0.5 * size,
        "xtick.labelsize": SMALL * size,
        "ytick.labelsize": SMALL * size,
        "xtick.major.size": 0.3 * size,
        "xtick.major.pad": 0.2 * size,
        "ytick.major.size": 0,
        "ytick.major.pad": 0.4 * size,
    }
    with _DRAWING, matplotlib.style.context(["default", _STYLE | sized]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@dataclass(frozen=True)
class _Labels:
    """The labels under one panel, as they fit."""

    texts: list[str]
    depth: float
    size: float
    slanted: bool = False


def _panel_title(title: str, room: float) -> list[str]:
    """Titles differ at their ends, so those that need over six lines lose their middles."""
    lines = [shortened(line, room, "bold") for line in wrapped(title, room, "bold")]
    return lines if len(lines) <= 6 else [f"{lines[0]}…", *lines[-5:]]


class _Page:
    def __init__(self, look: Look, width_mm: float, height_mm: float) -> None:
        self.width, self.height = (
            (look.width_mm or width_mm) * POINTS_PER_MM,
            (look.height_mm or height_mm) * POINTS_PER_MM,
        )
        self.size = look.font_size or float(
            np.clip(min(self.width / 42, self.height / 32), 4.5, 8 * max(1, self.width / 560))
        )

    def draw(self, scene: Scene, simulated: str) -> Figure:
        figure = InlineFigure((self.width / 72, self.height / 72), facecolor="white")
        size, room = self.size, self.width / self.size - 2
        left, top, bottom = size / self.width, self.height - size, size
        if title := wrapped(scene.title, room / 1.2, "bold"):
            figure.suptitle("\n".join(title), x=left, y=top / self.height, size=1.2 * size, weight="bold", ha="left")
            top -= 1.6 * size * len(title)
        if warning := wrapped(simulated, room):
            figure.text(left, top / self.height, "\n".join(warning), color=WARNING, va="top")
            top -= 1.4 * size * len(warning)
        if scene.keys:
            top -= self._legend(figure, scene.keys, top)
        if caption := wrapped(scene.caption, room / 0.85):
            figure.text(left, bottom / self.height, "\n".join(caption), size=0.85 * size, color=MUTED, va="baseline")
            bottom += 1.15 * size * len(caption)
        self._panels(figure, scene, top - 0.2 * size, bottom)
        return figure

    def _legend(self, figure: Figure, keys: tuple[Key, ...], top: float) -> float:
        """In as few rows as fit. Returns its height."""
        room = self.width / self.size - 2
        labels = ["\n".join(wrapped(key.label, room - 4)) for key in keys]
        widths = np.array([_KEY_WIDTH + text_width(label) + _KEY_GAP for label in labels])
        columns = len(keys)
        while columns > 1 and sum(part.max() for part in np.array_split(widths, columns)) > room + _KEY_GAP:
            columns -= 1
        rows = math.ceil(len(keys) / columns)
        figure.legend(
            [self._handle(key) for key in keys],
            labels,
            loc="upper left",
            bbox_to_anchor=(self.size / self.width, (top - 0.2 * self.size) / self.height),
            ncols=columns,
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=2.2,
            handleheight=0.9,
            handletextpad=_KEY_WIDTH - 2.2,
            columnspacing=_KEY_GAP,
            labelspacing=0.4,
        )
        return (_KEY_HEIGHT * rows + 1.2 * sum(label.count("\n") for label in labels) + 0.2) * self.size

    def _handle(self, key: Key) -> Any:
        """A tuple of artists, which matplotlib draws over one another."""
        look = line_look(key.style, self.size) if key.line else {"linestyle": "none"}
        if key.point:
            look |= marker_look(key.style, self.size, key.hollow)
        line = Line2D([], [], **look)
        return (Patch(facecolor=key.style.colours[0], alpha=key.area, linewidth=0), line) if key.area else (line,)

    def _panels(self, figure: Figure, scene: Scene, top: float, bottom: float) -> None:
        size, (rows, columns) = self.size, scene.grid
        y_title = wrapped(scene.y_title, (top - bottom) / size)[:3]
        left, right = size + 1.2 * size * len(y_title), self.width - size
        widest = 0.45 * (right - left) / size / columns
        y_scales = {(panel.row, panel.column): panel.y for panel in scene.panels}
        sharing = {(row, column) for (row, column), y in y_scales.items() if y_scales.get((row, column - 1)) == y}

        def gutter(panel: Panel) -> float:
            ticks = () if (panel.row, panel.column) in sharing else panel.y.ticks
            return (SMALL * max((min(text_width(text), widest) for _, text in ticks), default=0) + 1.1) * size

        margin = max(gutter(panel) for panel in scene.panels if panel.column == 0)
        between = max((gutter(panel) for panel in scene.panels if panel.column > 0), default=0)
        if columns > 1 and not all(panel.x.named for panel in scene.panels):
            between = max(between, 1.8 * size)  # for the numbers at the ends of neighbouring axes
        width = max((right - left - margin - between * (columns - 1)) / columns, size)
        x_labels = [
            self._x_labels(panel.x, width, left + margin + panel.column * (width + between)) for panel in scene.panels
        ]
        foot = max(labels.depth for labels in x_labels) + 0.9 * size
        titles = [_panel_title(panel.title, width / size) for panel in scene.panels]
        head = (0.7 + 1.2 * max(map(len, titles)) if any(titles) else 0.3) * size
        height = max((top - bottom - (1.6 * size if scene.x_title else 0)) / rows - foot - head, size)
        grid = figure.add_gridspec(rows, columns)
        figure.subplots_adjust(
            left=(left + margin) / self.width,
            right=(left + margin + columns * (width + between) - between) / self.width,
            top=(top - head) / self.height,
            bottom=(top - rows * (head + height + foot) + foot) / self.height,
            wspace=between / width,
            hspace=(head + foot) / height,
        )
        for panel, labels, title in zip(scene.panels, x_labels, titles, strict=True):
            # A panel without y labels is read by its neighbour's, so a change of limits must move them both.
            shares_y = (panel.row, panel.column) in sharing
            axes = figure.add_subplot(grid[panel.row, panel.column], sharey=figure.axes[-1] if shares_y else None)
            set_scales(axes, panel)
            self._x_axis(axes, panel.x, labels, width)
            self._y_axis(axes, panel.y, widest, height)
            if shares_y:
                axes.tick_params(labelleft=False)
            # Where the labels' places are not given, matplotlib measures every tick label again to find them.
            axes.xaxis.set_label_coords(0.5, 0, offset_copy(axes.transAxes, figure, y=-foot, units="points"))
            axes.yaxis.set_label_coords(0, 0.5, offset_copy(axes.transAxes, figure, x=-gutter(panel), units="points"))
            axes.set_title("\n".join(title))
            draw_shapes(axes, panel, scene.keys, size)
        for panel, axes in zip(scene.panels, figure.axes, strict=True):
            if panel.y.ticks and not panel.y.named:  # as usual, limits then follow whatever the user adds or rescales
                axes.set_autoscaley_on(True)
        self._axis_titles(figure, scene.x_title, "\n".join(y_title), bottom)

    def _axis_titles(self, figure: Figure, x_title: str, y_title: str, bottom: float) -> None:
        if len(figure.axes) == 1:
            figure.axes[0].set(xlabel=x_title, ylabel=y_title)
            return
        area, size = figure.subplotpars, self.size
        figure.supxlabel(x_title, x=(area.left + area.right) / 2, y=(bottom + 0.2 * size) / self.height, size=size)
        figure.supylabel(y_title, x=size / self.width, y=(area.bottom + area.top) / 2, size=size, ma="center")

    def _x_axis(self, axes: Axes, scale: Scale, labels: _Labels, width: float) -> None:
        if scale.named or not scale.ticks:
            turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if labels.slanted else {}
            axes.set_xticks([place for place, _ in scale.ticks], labels.texts, size=labels.size, **turn)
            axes.spines["bottom"].set_visible(bool(scale.ticks))
        else:
            widest = max(text_width(text) for _, text in scale.ticks)
            set_number_ticks(axes.xaxis, scale, width / (SMALL * self.size * (widest + 0.5)))

    def _y_axis(self, axes: Axes, scale: Scale, widest: float, height: float) -> None:
        if scale.named or not scale.ticks:
            size = min(SMALL * self.size, 0.85 * height / max(len(scale.ticks), 1))
            texts, size = fitted(
                [text for _, text in scale.ticks], widest * SMALL * self.size, height / max(len(scale.ticks), 1), size
            )
            axes.set_yticks([place for place, _ in scale.ticks], texts, size=size, linespacing=1)
        else:
            set_number_ticks(axes.yaxis, scale, height / (1.1 * self.size))

    def _x_labels(self, scale: Scale, width: float, left: float) -> _Labels:
        """In smaller type, if that keeps them whole."""
        usual = SMALL * self.size
        sizes = [usual, *np.arange(usual - 0.25, SMALLEST, -0.25), min(usual, SMALLEST)]
        trials = (self._x_labels_at(size, scale, width, left) for size in sizes)
        whole = (one for one in trials if not any("…" in text for text in one.texts))
        return next(whole, None) or self._x_labels_at(usual, scale, width, left)

    def _x_labels_at(self, size: float, scale: Scale, width: float, left: float) -> _Labels:
        """Labels that would touch are wrapped or, failing that, slanted and thinned out."""
        texts = [text for _, text in scale.ticks]
        apart = np.diff([place for place, _ in scale.ticks]).min(initial=scale.high - scale.low)
        room = apart / abs(scale.high - scale.low) * width / size - 0.5
        widest = max(map(text_width, texts), default=0)
        if widest <= room or not scale.named:
            return _Labels(texts, size, size)
        broken = [wrapped(text, room - 0.5) for text in texts]
        if all(len(lines) <= 3 and all(text_width(line) <= room for line in lines) for lines in broken):
            return _Labels(["\n".join(lines) for lines in broken], 1.2 * size * max(map(len, broken)), size)
        reach = (0.22 if size > SMALLEST else 0.3) * self.height  # type that can get no smaller takes more of the page
        longest, stride = min(widest, reach / size), math.ceil(1.5 / (room + 0.5))
        to_edge = [
            (left + (place - scale.low) / (scale.high - scale.low) * width) / size / 0.72 for place, _ in scale.ticks
        ]
        most_lines = int(np.clip(0.72 * (room + 0.5) * stride / 1.2, 1, 4))
        shown = [
            in_lines(text, min(longest, to_edge[at] - 1), most_lines) if at % stride == 0 else []
            for at, text in enumerate(texts)
        ]
        depth = 0.72 * (longest + 1.2 * max(map(len, shown)) - 0.2) * size
        return _Labels(["\n".join(lines) for lines in shown], depth, size, slanted=True)
