"""A scene for paper, drawn by matplotlib. Lengths are in points, from the bottom left.

Shapes go straight onto the figure: matplotlib's own axes and layout engine would take ten times as long.
"""

import io
import math
import re
import threading
import warnings
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, BboxTransform, TransformedBbox

from obverse.engine.figures.layout import lay_out
from obverse.engine.figures.scales import Scale
from obverse.engine.figures.scene import Area, Key, Line, Panel, Points, Scene, Shape, Style
from obverse.engine.results.chart import Chart
from obverse.engine.results.result import Result

POINTS_PER_MM = 72 / 25.4
INK, MUTED, GRID, WARNING = "#1a2230", "#596577", "#e3e7ed", "#8f5a00"
MARKERS = {
    "circle": "o",
    "square": "s",
    "diamond": "D",
    "triangle": "p",
    "star": "*",
    "hexagon": "X",
    "up": "^",
    "down": "v",
    "left": "<",
    "right": ">",
}
OTHER_SCRIPTS = ("Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Arial Unicode MS")
_NOT_IN_XML = re.compile("[\x00-\x09\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_DRAWING = threading.Lock()  # matplotlib's settings and fonts are shared by all threads


def draw(chart: Chart, result: Result, width_mm: float, height_mm: float) -> str:
    """As SVG. It has no dates or random names, so that the same figure gives the same file."""
    style: Any = {"svg.fonttype": "none", "svg.hashsalt": "obverse", "text.parse_math": False}
    content = io.StringIO()
    with _DRAWING, matplotlib.rc_context({**style, "font.family": _families()}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        page = _Page(width_mm * POINTS_PER_MM, height_mm * POINTS_PER_MM)
        page.draw(lay_out(chart, result), result.simulated)
        page.figure.savefig(content, format="svg", metadata={"Date": None})
    drawing = content.getvalue()
    return _NOT_IN_XML.sub(" ", drawing[drawing.index("<svg") :])


@cache
def _families() -> list[str]:
    installed = font_manager.fontManager.get_font_names()
    return ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in installed)]


@cache
def _width(text: str, weight: str = "normal") -> float:
    """At a size of one point."""
    font = font_manager.FontProperties(size=100, weight=weight)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 100


def _wrapped(text: str, room: float, weight: str = "normal") -> list[str]:
    lines: list[str] = []
    used = math.inf
    for word in text.split():
        used += _width(word, weight) + 0.35
        if used > room:
            lines.append(word)
            used = _width(word, weight)
        else:
            lines[-1] += f" {word}"
    return lines


def _shortened(text: str, room: float, weight: str = "normal") -> str:
    text = " ".join(text.split())
    width = _width(text, weight)
    return text if width <= room else f"{text[: max(1, int(len(text) * room / width) - 2)]}…"


class _Page:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self.figure = Figure((width / 72, height / 72), facecolor="white")
        self.points = Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans
        self.size = float(np.clip(min(width / 42, height / 32), 4.5, 8 * max(1, width / 560)))

    def draw(self, scene: Scene, simulated: str) -> None:
        size = self.size
        margin, room = size, self.width - 2 * size
        top = self.height - margin
        for line in _wrapped(scene.title, room / (1.2 * size), "bold")[:3]:
            self._text(margin, top, line, size=1.2 * size, weight="bold", va="top")
            top -= 1.6 * size
        for line in _wrapped(simulated, room / size):
            self._text(margin, top, line, color=WARNING, va="top")
            top -= 1.4 * size
        top = self._legend(scene.keys, top - 0.2 * size)
        bottom = margin
        for line in reversed(_wrapped(scene.caption, room / (0.85 * size))):
            self._text(margin, bottom, line, size=0.85 * size, color=MUTED, va="baseline")
            bottom += 1.15 * size
        left = margin + 1.2 * size * len(y_title := _wrapped(scene.y_title, (top - bottom) / size)[:3])
        above_title = bottom + 1.6 * size * bool(scene.x_title)
        area = self._panels(scene, Bbox.from_extents(left, above_title, self.width - margin, top))
        self._text((area.x0 + area.x1) / 2, bottom + 0.4 * size, scene.x_title, ha="center", va="baseline")
        self._text(margin, (area.y0 + area.y1) / 2, "\n".join(y_title), rotation=90, va="center", ma="center")

    def _legend(self, keys: tuple[Key, ...], top: float) -> float:
        size, left = self.size, self.size
        for key in keys:
            label = _shortened(key.label, self.width / size - 6)
            needed = (3.9 + _width(label)) * size
            if left > size and left + needed > self.width:
                left, top = size, top - 1.5 * size
            x, y = left + np.array([0, 2.2 * size]), np.full(2, top - 0.6 * size)
            corners = y[0] + 0.45 * size * np.array([-1, -1, 1, 1])
            shapes: list[Shape] = [
                *[Area(x[[0, 1, 1, 0]], corners, key.style, key.area)] * bool(key.area),
                *[Line(x, y, key.style)] * key.line,
                *[Points(x.mean(keepdims=True), y[:1], key.style, key.hollow)] * key.point,
            ]
            for shape in shapes:
                self._shape(shape, self.points, None)
            self._text(left + 2.7 * size, y[0], label, va="center_baseline")
            left += needed
        return top - 1.7 * size * bool(keys)

    def _panels(self, scene: Scene, area: Bbox) -> Bbox:
        """Returns the extent of the panels themselves."""
        size, (rows, columns) = self.size, scene.grid
        by_place = {(panel.row, panel.column): panel for panel in scene.panels}
        widest = 0.36 * area.width / size / columns

        def repeats(panel: Panel) -> bool:
            return panel.column > 0 and by_place[panel.row, panel.column - 1].y == panel.y

        def gutter(panel: Panel) -> float:
            labels = [0.0] if repeats(panel) else [min(_width(text), widest) for _, text in panel.y.ticks] or [0.0]
            return (max(labels) * 0.9 + 1.1) * size

        gutters = [max(gutter(one) for one in scene.panels if one.column == column) for column in range(columns)]
        width = max((area.width - sum(gutters)) / columns, size)
        labels = {place: self._x_labels(panel.x, width) for place, panel in by_place.items()}
        foot = max(depth for _, _, depth in labels.values()) + 0.9 * size
        head = 1.6 * size * any(panel.title for panel in scene.panels) + 0.3 * size
        height = max(area.height / rows - foot - head, size)
        boxes = []
        for (row, column), panel in by_place.items():
            left = area.x0 + sum(gutters[: column + 1]) + column * width
            boxes.append(Bbox.from_bounds(left, area.y1 - (row + 1) * (head + height) - row * foot, width, height))
            self._panel(panel, boxes[-1], *labels[row, column][:2], 0 if repeats(panel) else widest)
        return Bbox.union(boxes)

    def _x_labels(self, scale: Scale, width: float) -> tuple[list[tuple[float, str]], bool, float]:
        """The ticks to label, whether they are slanted, and the depth that they take."""
        size, ticks = 0.9 * self.size, list(scale.ticks)
        apart = np.diff([place for place, _ in ticks]).min(initial=scale.high - scale.low)
        room = apart / abs(scale.high - scale.low) * width / size - 0.5
        widest = max((_width(text) for _, text in ticks), default=0)
        if widest <= room or not scale.named:
            return ticks[:: math.ceil((widest + 0.5) / (room + 0.5))], False, size
        wrapped = [(place, _wrapped(text, room)) for place, text in ticks]
        if all(len(lines) <= 3 and all(_width(line) <= room for line in lines) for _, lines in wrapped):
            depth = 1.2 * size * max(len(lines) for _, lines in wrapped)
            return [(place, "\n".join(lines)) for place, lines in wrapped], False, depth
        longest = min(widest, 0.22 * self.height / size)
        shown = [(place, _shortened(text, longest)) for place, text in ticks[:: math.ceil(1.5 / (room + 0.5))]]
        return shown, True, 0.72 * (longest + 1) * size

    def _panel(self, panel: Panel, box: Bbox, x_labels: list[tuple[float, str]], slanted: bool, widest: float) -> None:
        size, x, y = self.size, panel.x, panel.y
        to_page = BboxTransform(Bbox.from_extents(x.low, y.low, x.high, y.high), box)
        across = to_page.transform([(place, 0) for place, _ in x.ticks] or np.zeros((0, 2)))[:, 0]
        up = to_page.transform([(0, place) for place, _ in y.ticks] or np.zeros((0, 2)))[:, 1]
        grid = [((box.x0, at), (box.x1, at)) for at in up if not y.named]
        self._strokes(grid + [((at, box.y0), (at, box.y1)) for at in across if not x.named], GRID)
        frame = [((box.x0, box.y0), (box.x1, box.y0))] * bool(x.ticks)
        self._strokes(frame + [((at, box.y0), (at, box.y0 - 0.3 * size)) for at in across], MUTED)
        for shape in panel.shapes:
            self._shape(shape, to_page + self.points, TransformedBbox(box, self.points))
        turn = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if slanted else {"ha": "center"}
        for place, text in x_labels:
            self._text(to_page.transform((place, 0))[0], box.y0 - 0.5 * size, text, size=0.9 * size, va="top", **turn)
        small = min(0.9 * size, 0.85 * box.height / max(len(up), 1))
        for at, (_, text) in zip(up, y.ticks if widest else (), strict=False):
            text = _shortened(text, widest * 0.9 * size / small)
            self._text(box.x0 - 0.4 * size, at, text, size=small, ha="right", va="center_baseline")
        title = _shortened(panel.title, box.width / size, "bold")
        self._text(box.x0, box.y1 + 0.5 * size, title, weight="bold", va="baseline")

    def _strokes(self, strokes: list[tuple[tuple[float, float], tuple[float, float]]], colour: str) -> None:
        if strokes:
            x, y = np.array([[*stroke, (np.nan, np.nan)] for stroke in strokes]).reshape(-1, 2).T
            self._shape(Line(x, y, Style((colour, colour)), 0.4), self.points, None)

    def _shape(self, shape: Shape, transform: Any, clip: Any) -> None:
        colour, unit = shape.style.colours[0], self.size / 8
        common = {"transform": transform, "zorder": 1}
        artist: Any
        if isinstance(shape, Area):
            pieces = np.split(np.column_stack([shape.x, shape.y]), np.flatnonzero(np.isnan(shape.x)))
            polygons = [piece[np.isfinite(piece[:, 0])] for piece in pieces]
            artist = PolyCollection(polygons, facecolors=colour, linewidths=0, alpha=shape.opacity, **common)
        elif isinstance(shape, Line):
            dash: Any = (0, shape.style.dash) if shape.style.dash else "solid"
            artist = Line2D(
                shape.x, shape.y, linewidth=1.3 * unit * shape.weight, linestyle=dash, color=colour, **common
            )
        elif isinstance(shape, Points):
            look: dict[str, Any] = {
                "mfc": "white" if shape.hollow else colour,
                "mew": 0.9 * unit,
                "ms": 3.8 * unit,
                "color": colour,
            }
            artist = Line2D(shape.x, shape.y, linestyle="none", marker=MARKERS[shape.style.symbol], **look, **common)
        else:
            align = {"left": "right", "centre": "center", "right": "left"}[shape.side]
            for x, y, text in zip(shape.x, shape.y, shape.texts, strict=True):
                self.figure.text(
                    x, y, text, size=0.9 * self.size * shape.size, color=colour, ha=align, va="center", **common
                )
            return
        self.figure.add_artist(artist)
        if clip is not None:
            artist.set_clip_box(clip)

    def _text(self, x: float, y: float, text: str, **look: Any) -> None:
        if text:
            self.figure.text(x, y, text, transform=self.points, **{"size": self.size, "color": INK, **look})
