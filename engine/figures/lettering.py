"""Fitting text into the room that a printed figure has for it. Lengths are in ems: multiples of the font's size."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

import numpy as np
from matplotlib import font_manager
from matplotlib.textpath import text_to_path

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion

OTHER_SCRIPTS = ("Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "PingFang SC", "Arial Unicode MS")
_SPACE = 0.35
SMALLEST = 4.0
"""In points."""


@cache
def font_families() -> list[str]:
    installed = font_manager.fontManager.get_font_names()
    return ["DejaVu Sans", *(name for name in OTHER_SCRIPTS if name in installed)]


def installed_font(name: str) -> str:
    known = {own.casefold(): own for own in font_manager.fontManager.get_font_names()}
    if name.casefold() not in known:
        raise InputError(f"This computer has no font '{name}'. {suggestion(name, sorted(known.values()))}", "figure")
    return known[name.casefold()]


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


def in_lines(text: str, room: float, most: int) -> list[str]:
    """Wrapped, with whatever is left over shortened in the last line."""
    lines = wrapped(text, room)
    return [shortened(line, room) for line in (*lines[: most - 1], " ".join(lines[most - 1 :])) if line]


def fitted(texts: Sequence[str], width: float, height: float, size: float) -> tuple[list[str], float]:
    """Each in a box of so many points: wrapped, then smaller, and shortened only where it could not be read."""
    for trial in size * 0.94 ** np.arange(20):
        broken = [wrapped(text, width / trial) for text in texts]
        if trial >= min(size, SMALLEST) and all(
            1.1 * trial * len(lines) <= height and all(text_width(line) * trial <= width for line in lines)
            for lines in broken
        ):
            return ["\n".join(lines) for lines in broken], float(trial)
    return [shortened(text, width / size) for text in texts], size


def unprintable(text: str) -> str:
    """The characters that no font on this computer has."""
    wanted = {ord(character) for character in set(text) if character.isprintable() and not character.isascii()}
    others = (font.fname for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name)
    for file in (font_manager.findfont("DejaVu Sans"), *others):
        if not wanted:
            break
        with suppress(OSError, RuntimeError):  # the list of fonts is cached, and one may have gone
            wanted -= font_manager.get_font(file).get_charmap().keys()
    return "".join(map(chr, sorted(wanted)))
