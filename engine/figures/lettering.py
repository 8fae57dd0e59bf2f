"""Fitting text into the room that a printed figure has for it. Lengths are in ems: multiples of the font's size."""

import math
from functools import cache

from matplotlib import font_manager
from matplotlib.textpath import text_to_path

OTHER_SCRIPTS = ("Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Arial Unicode MS")
_SPACE = 0.35


@cache
def font_families() -> list[str]:
    installed = font_manager.fontManager.get_font_names()
    return ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in installed)]


@cache
def text_width(text: str, weight: str = "normal") -> float:
    font = font_manager.FontProperties(family=font_families(), size=100, weight=weight)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 100


def wrapped(text: str, room: float, weight: str = "normal") -> list[str]:
    lines: list[str] = []
    used = math.inf
    for word in text.split():
        used += text_width(word, weight) + _SPACE
        if used > room:
            lines.append(word)
            used = text_width(word, weight)
        else:
            lines[-1] += f" {word}"
    return lines


def shortened(text: str, room: float, weight: str = "normal") -> str:
    text = " ".join(text.split())
    width = text_width(text, weight)
    return text if width <= room else f"{text[: max(1, int(len(text) * room / width) - 2)]}…"
