"""A release's figures. Each is drawn once, whatever the number of formats and reports that show it."""

import threading
from dataclasses import replace

from obverse.engine.base.settings import validate
from obverse.engine.disclosure.release import Release
from obverse.engine.export.settings import ExportSettings
from obverse.engine.export.typeset import convert
from obverse.engine.figures.printed import draw
from obverse.engine.results.chart import Look


class Drawings:
    def __init__(self, release: Release) -> None:
        self._result = release.result
        self._drawn: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def svg(self, name: str, settings: ExportSettings, look: Look | None = None) -> str:
        chart = self._result.chart(name)
        chart = replace(chart, look=look or chart.look)
        chart = chart.with_log_axis(settings.log_axis or chart.y.log)
        key = (name, look is None, chart.y.log, settings.width_mm, settings.height_mm)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._drawn:
                self._drawn[key] = draw(chart, self._result, settings.width_mm, settings.height_mm)
            return self._drawn[key]

    def file(self, name: str, settings: ExportSettings, kind: str) -> bytes:
        look = self._result.chart(name).look
        own = {key: value for key in ("width_mm", "height_mm") if (value := getattr(look, key))}
        validate(ExportSettings, settings.model_dump() | own, f"figure.{name}")  # for its number of pixels
        return convert(self.svg(name, settings), kind, settings.dpi)
