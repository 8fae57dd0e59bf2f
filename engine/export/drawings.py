"""A release's figures. Each is drawn once, whatever the number of formats and reports that show it."""

import string
import threading
from dataclasses import replace

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.disclosure.release import Release
from obverse.engine.export.settings import MM_PER_INCH, MOST_PIXELS, ExportSettings
from obverse.engine.export.typeset import convert
from obverse.engine.figures.printed import draw, one_under_another
from obverse.engine.results.chart import Chart, Look


class Drawings:
    def __init__(self, release: Release) -> None:
        self._result = release.result
        self._drawn: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def svg(self, name: str, settings: ExportSettings, look: Look | None = None) -> str:
        chart = self._result.chart(name)
        chart = replace(chart, look=look or chart.look)
        chart = chart.with_log_axis(settings.log_axis or chart.y.log)
        key = (name, repr(chart.look), chart.y.log, settings.width_mm, settings.height_mm)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._drawn:
                self._drawn[key] = draw(chart, self._result, settings.width_mm, settings.height_mm)
            return self._drawn[key]

    def file(self, name: str, settings: ExportSettings, kind: str) -> bytes:
        look, parts = self._result.chart(name).look, self.parts(name)
        width, height = look.width_mm or settings.width_mm, look.height_mm or settings.height_mm
        if kind in ("png", "tiff") and width * height * len(parts) * (settings.dpi / MM_PER_INCH) ** 2 > MOST_PIXELS:
            raise InputError(
                f"The figure '{name}' would have over {MOST_PIXELS // 10**6} million pixels.", f"figure.{name}"
            )
        if len(parts) == 1:
            return convert(self.svg(name, settings), kind, settings.dpi, bool(look.font))
        drawings = []
        for letter, part in zip(string.ascii_uppercase, parts, strict=False):
            title = f"{letter}. {part.title if part.look.title is None else part.look.title}"
            own = replace(
                part.look, title=title, width_mm=width, height_mm=height, font=look.font, font_size=look.font_size
            )
            drawings.append(self.svg(part.name, settings, own))
        return convert(one_under_another(drawings), kind, settings.dpi, bool(look.font))

    def parts(self, name: str) -> list[Chart]:
        """A figure, and those beneath it."""
        chart, names = self._result.chart(name), self._result.figure_names
        for other in (other for other in chart.look.beneath if other not in names):
            problem = f"No figure '{other}' can leave, to go beneath '{name}'. {suggestion(other, names)}"
            raise InputError(problem, f"figure.{name}.beneath")
        return [chart, *map(self._result.chart, chart.look.beneath)]
