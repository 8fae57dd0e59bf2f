"""Small pieces of the sentences that users read."""

import difflib
import math
from collections.abc import Iterable

SMALLEST_P = 1e-300


def listed(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} {last} {words[-1]}" if words else "none"


def quoted(items: Iterable[object], most: int = 6, last: str = "and") -> str:
    return listed((f"'{item}'" for item in items), most, last)


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them."""
    by_fold = {choice.casefold(): choice for choice in choices}
    # 'age' is no slip for 'stage', nor 'inpatient' for 'outpatient'.
    starts_alike = [choice for choice in by_fold if choice[:1] == word.casefold()[:1]]
    near = difflib.get_close_matches(word.casefold(), starts_alike, n=1)
    return f"Did you mean '{by_fold[near[0]]}'?" if near else f"Choose from {quoted(by_fold.values(), 12, 'or')}."


def figure(value: float, digits: int = 3) -> str:
    """A number to so many significant digits, in exponent form only when as tiny as a p-value."""
    if not math.isfinite(value) or value == 0:
        return "0" if value == 0 else ""
    if abs(value) < 1e-7:
        return f"< {SMALLEST_P}" if 0 < value <= SMALLEST_P else f"{value:.1e}"
    magnitude = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    return f"{value:,.{max(0, digits - 1 - magnitude)}f}"
