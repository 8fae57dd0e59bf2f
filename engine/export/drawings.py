"""A release's figures. Each is drawn once, whatever the number of formats and reports that show it."""

import threading

from obverse.engine.disclosure.release import Release
from obverse.engine.export.settings import ExportSettings
from obverse.engine.export.typeset import convert
from obverse.engine.figures.printed import draw


class Drawings:
    def __init__(self, release: Release) -> None:
        self._result = release.result
        self._drawn: dict[object, str] = {}
        self._locks: dict[object, threading.Lock] = {}

    def svg(self, name: str, settings: ExportSettings) -> str:
        chart = self._result.chart(name)
        chart = chart.with_log_axis(settings.log_axis or chart.y.log)
        key = (name, chart.y.log, settings.width_mm, settings.height_mm)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._drawn:
                self._drawn[key] = draw(chart, self._result, settings.width_mm, settings.height_mm)
            return self._drawn[key]

    def file(self, name: str, settings: ExportSettings, kind: str) -> bytes:
        return convert(self.svg(name, settings), kind, settings.dpi)
