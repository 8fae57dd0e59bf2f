"""What a cell's text means: a number, a missing or withheld value, or a word. Works on whole Arrow arrays."""

import enum
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.tables.levels import DECLARED_MISSING, level_key, level_text, tidy


class Kind(enum.IntEnum):
    WORD = enum.auto()
    NUMBER = enum.auto()
    PERCENT = enum.auto()
    CODE = enum.auto()
    """Digits that a number would spoil: leading zeros, or more than a float holds."""
    AMBIGUOUS = enum.auto()
    """1,234 where nothing tells which mark the comma is."""
    MISSING = enum.auto()
    UNSTATED = enum.auto()
    """Such as 'Unknown': missing among numbers, but a level among categories."""
    WITHHELD = enum.auto()
    DATE = enum.auto()
    EITHER_ORDER = enum.auto()
    """03/04/2010 where nothing tells which is the month."""
    NO_CENTURY = enum.auto()
    MAYBE_SWAPPED = enum.auto()
    """A date that a spreadsheet may have made from text, with the day taken for the month."""


DATES = (Kind.DATE, Kind.EITHER_ORDER, Kind.NO_CENTURY, Kind.MAYBE_SWAPPED)
NO_NUMBERS = (Kind.WORD, *DATES)


_MISSING = (
    r"(?i)^(|\.|\?|na|n/a|n\.a\.?|<na>|nan|nat|null|\\n|blank\(s\)|#(n/a|nv|null!|div/0!|value!|ref!|num!|name\?))$"
)
_UNSTATED = (
    r"(?i)^(\[?(unknown|unk|missing|none|no data|(data )?not (applicable|available|stated|known|recorded|reported))\]?"
    rf"|\.[a-z]|\[z\]|.* {re.escape(DECLARED_MISSING)})$"
)
_WITHHELD = (
    r"(?i)^(suppressed|supp\.?|withheld|redacted|masked|censored|confidential|unreliable|[~^*†‡§¶]+|[-–—]+|…|x"
    r"|\. ?\.( ?\.)?|:( ?[bcdefmnprsuz]{1,3})?|n\.[pr]\.?|n\.y\.a\.?|(data )?(not (published|shown)|suppressed)"
    r"|[\[(][cdsx][\])]|(\[(low|[cuwx])(, ?[a-z]+)*\] ?)+|(<=?|≤) ?\d+([.,]\d+)? ?%?|\d+ or fewer|fewer than \d+)$"
)
# These withhold a number only where the rest of the column is numbers: elsewhere F is a sex.
_WITHHELD_AMONG_NUMBERS = r"^(F|np|NP|DSU|#+|/|\.\.\.?[A-Za-z])$"
_FIGURE = r"[-+−]?\d(?:[\d.,' ’]*\d)?(?: ?%)?"
_SIGNS = r"[*#†‡§¶^ᴬ-ᵪʳˢ]+|\[(?:[a-z]{1,3}(?:, ?[a-z]{1,3})*|note \d+)\]"
_SIGNED = rf"^\*{{0,2}} ?({_FIGURE})(?: ?(?:{_SIGNS}))*$"
# Eurostat's flags, Statistics Canada's E, and lettered footnotes.
_LETTERED = rf"^({_FIGURE})(?: [bcdefnprsuz]{{1,3}}| E| ?\([a-z]\))$|^(\d+[.,][\d.,]*\d)[Eepr]$"
_SAMPLE = 200
_PLAIN = r"^-?(0|[1-9]\d{0,14})(\.\d+)?$"
_CODE = r"^(0\d+|\d{16,})$"
_EITHER = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_SPACED = r"^[+-]?[1-9]\d{0,2}([ '’]\d{3})+([.,]\d+)?$"
_WRITTEN_WITH = {
    ".": r"^[+-]?((\d+|[1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)([eE][+-]?\d{1,3})?$",
    ",": r"^[+-]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)([eE][+-]?\d{1,3})?$",
}
_OTHER_MARK = {".": ",", ",": "."}


@dataclass(frozen=True)
class Cells:
    """The distinct cells of a column, each with its meaning."""

    text: pa.Array
    kind: NDArray[np.int8]
    number: NDArray[np.float64]
    day: NDArray[np.datetime64]

    def are(self, *kinds: Kind) -> NDArray[np.bool_]:
        return np.isin(self.kind, kinds)

    def take(self, positions: NDArray[np.integer]) -> "Cells":
        return Cells(self.text.take(positions), self.kind[positions], self.number[positions], self.day[positions])

    @staticmethod
    def chain(parts: "list[Cells]") -> "Cells":
        return Cells(
            pa.concat_arrays([part.text for part in parts]),
            np.concatenate([part.kind for part in parts]),
            np.concatenate([part.number for part in parts]),
            np.concatenate([part.day for part in parts]),
        )


def fits(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.array(pc.match_substring_regex(text, pattern), dtype=bool)


def are_serials(text: pa.Array) -> bool:
    """Whether all are like P000123, which means nothing else and has one spelling. A million then need no more work."""
    return len(text) > 0 and all(fits(part, r"^[A-Z]+[-_]?\d{4,}$").all() for part in (text[:_SAMPLE], text))


def tidy_all(text: pa.Array) -> pa.Array:
    return _mend(text, ~fits(text, r"^([!#-&(-~]+( [!-~]+)*)?$"), tidy)


def level_texts(text: pa.Array) -> pa.Array:
    return _mend(text, fits(text, r"\.0+$"), level_text)


def level_keys(text: pa.Array) -> pa.Array:
    return pc.ascii_lower(_mend(text, ~fits(text, r"^([!#-&(-~]*[!#-&(-\-/1-~]|[\w-]*|[\d.]*\.\d*[1-9])$"), level_key))


def _mend(text: pa.Array, unusual: NDArray[np.bool_], change: Callable[[str], str]) -> pa.Array:
    """Apply a Python function only where it can matter, so that a million plain identifiers stay in Arrow."""
    if not unusual.any():
        return text
    chosen = text.filter(unusual)
    step = 50_000  # other threads can run between these conversions
    changed = [
        pa.array([change(cell) for cell in chosen[start : start + step].to_pylist()], text.type)
        for start in range(0, len(chosen), step)
    ]
    return pc.replace_with_mask(text, pa.array(unusual), pa.concat_arrays(changed))


def number_text(numbers: NDArray[np.float64]) -> pa.Array:
    """The shortest text of each number, with whole numbers written out and NaN left empty."""
    whole = (numbers == np.round(numbers)) & (np.abs(numbers) < 2.0**63)
    digits = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.large_string())
    return pc.if_else(whole, digits, pa.array(numbers, mask=np.isnan(numbers)).cast(pa.large_string())).fill_null("")


def read_cells(raw: pa.Array, decimal: str | None, elsewhere: str | None, separator: str = "") -> Cells:
    """Interpret distinct cells. With no `decimal`, the cells decide it, or else the file's other columns."""
    raw = raw.cast(pa.large_string())
    if decimal != "," and (plain := _read_plain(raw, decimal)) is not None:
        return plain
    if are_serials(raw):
        return Cells(raw, np.full(len(raw), Kind.WORD, np.int8), np.full(len(raw), np.nan), _no_days(len(raw)))
    text = tidy_all(raw)
    kind = np.full(len(text), Kind.WORD, np.int8)
    for pattern, meaning in ((_WITHHELD, Kind.WITHHELD), (_UNSTATED, Kind.UNSTATED), (_MISSING, Kind.MISSING)):
        kind[fits(text, pattern)] = meaning

    cells = _with_numbers(text, text, kind, decimal, elsewhere, separator)
    words = cells.kind == Kind.WORD
    if (figures := _without_flags(text, words)) is not None:
        cells = _with_numbers(text, figures, kind, decimal, elsewhere, separator)
        if not np.isnan(cells.number).all():
            cells.kind[words & fits(text, _WITHHELD_AMONG_NUMBERS)] = Kind.WITHHELD
    return cells


def _with_numbers(
    text: pa.Array,
    figures: pa.Array,
    kind: NDArray[np.int8],
    decimal: str | None,
    elsewhere: str | None,
    separator: str,
) -> Cells:
    """`figures` are the cells' texts, or what is left of them without their flags."""
    kind = kind.copy()
    digits = _bare_digits(figures)
    either = fits(digits, _EITHER)
    decimal = decimal or _shown_by(digits)
    if decimal is None and either.any():
        decimal = elsewhere or _implied_by(digits, either, separator)
    mark = decimal or "."
    valid = fits(digits, _WRITTEN_WITH[mark])
    if decimal is None:
        kind[either] = Kind.AMBIGUOUS
        valid &= ~either

    percent = fits(figures, "%$")
    standard = pc.replace_substring(pc.replace_substring(digits, _OTHER_MARK[mark], ""), mark, ".")
    # Moving the point in the text makes 12.3% the very same float as 0.123.
    shifted = percent & ~fits(standard, "[eE]")
    if shifted.any():
        standard = pc.if_else(shifted, pc.replace_substring_regex(standard, "^(.+)$", r"\1e-2"), standard)
    number = np.full(len(text), np.nan)
    number[valid] = standard.filter(valid).cast(pa.float64()).to_numpy()
    number[percent & ~shifted] /= 100
    number[np.isinf(number)] = np.nan
    valid &= ~np.isnan(number)
    kind[valid] = Kind.NUMBER
    kind[valid & percent] = Kind.PERCENT
    kind[valid & fits(text, _CODE)] = Kind.CODE
    return Cells(text, kind, number, _no_days(len(text)))


def _without_flags(text: pa.Array, words: NDArray[np.bool_]) -> pa.Array | None:
    """The cells without footnote and reliability marks, if those are all that keeps its `words` from being numbers."""
    known = f"{_SIGNED}|{_LETTERED}|{_WITHHELD_AMONG_NUMBERS}"
    if not words.any() or not fits(text.take(np.flatnonzero(words)[:_SAMPLE]), known).all():
        return None
    cells = text.filter(words)
    if not fits(cells, known).all() or fits(text, _CODE).any():
        return None
    # Without a measurement beside them, 2 b is a stage, 30 d has a unit, and *17 is an allele.
    if fits(cells, rf"{_LETTERED}|^\*").any() and not fits(text, r"^\d\d+$|\d[.,]\d").any():
        return None
    return pc.replace_substring_regex(pc.replace_substring_regex(text, _SIGNED, r"\1"), _LETTERED, r"\1\2")


def flagged(cells: Cells) -> NDArray[np.bool_]:
    """The numbers that carry a footnote or reliability mark."""
    marked = fits(cells.text, f"{_SIGNED}|{_LETTERED}") & ~fits(cells.text, f"^{_FIGURE}$")
    return marked & cells.are(Kind.NUMBER, Kind.PERCENT)


def _no_days(count: int) -> NDArray[np.datetime64]:
    return np.broadcast_to(np.datetime64("NaT", "D"), count)


def _read_plain(text: pa.Array, decimal: str | None) -> Cells | None:
    """The short way for the usual long column: nothing but plain numbers and gaps, with no doubt about the mark."""
    plain = fits(text, _PLAIN)
    if not fits(text.filter(~plain), "^(|NA)$").all():
        return None
    numerals = text.filter(plain)
    if decimal is None and _shown_by(numerals[:200]) is None and fits(numerals, _EITHER).any():
        return None
    number = np.full(len(text), np.nan)
    number[plain] = numerals.cast(pa.float64()).to_numpy()
    return Cells(text, np.where(plain, Kind.NUMBER, Kind.MISSING).astype(np.int8), number, _no_days(len(text)))


def decimal_of(columns: Iterable[pa.Array]) -> str | None:
    """The decimal mark that a file's columns of numbers show, if they agree on one."""
    marks = set()
    for column in columns:
        text = tidy_all(column)
        stated = text.filter(~fits(text, f"{_MISSING}|{_UNSTATED}|{_WITHHELD}"))
        figures = _without_flags(stated, ~fits(stated, "|".join(_WRITTEN_WITH.values())))
        digits = _bare_digits(stated if figures is None else figures)
        if (mark := _shown_by(digits)) and fits(digits, _WRITTEN_WITH[mark]).all():
            marks.add(mark)
    return marks.pop() if len(marks) == 1 else None


def _bare_digits(text: pa.Array) -> pa.Array:
    """Without percent signs, and without the thousands marks that can be nothing else."""
    digits = pc.replace_substring(pc.replace_substring_regex(text, " ?%$", ""), "−", "-")
    spaced = fits(digits, _SPACED)
    return pc.if_else(spaced, pc.replace_substring_regex(digits, "[ '’]", ""), digits) if spaced.any() else digits


def _shown_by(digits: pa.Array) -> str | None:
    """The mark of most of the cells that can be read in only one way, such as 0,5 or 1,234,567."""
    point, comma = fits(digits, _WRITTEN_WITH["."]), fits(digits, _WRITTEN_WITH[","])
    points, commas = np.count_nonzero(point & ~comma), np.count_nonzero(comma & ~point)
    return None if points == commas == 0 else "." if points >= commas else ","


def _implied_by(digits: pa.Array, either: NDArray[np.bool_], separator: str) -> str | None:
    """The decimal mark where every marked cell looks like 1,234 or like 1.234."""
    marked = digits.filter(either)
    commas = fits(marked, ",")
    if separator == "," and not commas.any():
        return "."
    if commas.any() != commas.all() or fits(digits, r"^\d{4,}$").any() or not fits(digits, r"^[1-9]\d\d$").any():
        return None
    # Beside a bare 769, the last zero of 1,230 is no decimal place: whatever wrote 769 drops such zeros.
    if separator == "," or fits(marked, "0$").any():
        return "." if commas.all() else ","
    return None
