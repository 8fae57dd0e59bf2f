"""What a cell says of an exposure: whether a person had it, from when, and how much."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.late_effects.inputs.rows import read_periods
from obverse.engine.analyses.late_effects.settings import Exposures
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.tables.cells import Kind, fits
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.answers import yes_or_no
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.guessing.spellings import NO

FEWEST_DOSES = 7
"""Fewer distinct numbers could be codes, in which 2 means no or 9 unknown."""
_UNKNOWN_CODE = r"^(-\d+|99+[789](\.[09])?|8888+|9999-99-99|99/99/9999)$"
_NO = rf"(?i)^(0(\.0+)?|{NO})$"
_BLANK = r"(?i)^([-–—]+|not applicable)$"


@dataclass(frozen=True)
class Answers:
    """Each has a place for each row."""

    had: Floats
    """1 for had it, 0 for had not, and NaN where that, or whether it was by entry, is unknown."""
    after_entry: Floats
    """The last day that it can have been given, if that is surely after entry; or else minus infinity."""
    dose: Floats | None = None

    @classmethod
    def dated(cls, first: Floats, last: Floats, entry: Floats, said: Mask) -> "Answers":
        """From the first and last day that each date can mean. Where none is `said`, it was had in time."""
        had = np.where(~said | (first > entry) | (last <= entry), 1.0, np.nan)
        return cls(had, np.where(said & (first > entry), last, -np.inf))


def said_unknown(data: Dataset, column: str) -> Mask:
    """In words, or by a registry's code such as 9999."""
    found = data.column(column)
    return np.asarray(found.cells.are(Kind.UNSTATED) | fits(found.cells.text, _UNKNOWN_CODE))[found.codes]


def read_answers(data: Dataset, column: str, source: Exposures, earliest: Floats, entry: Floats, used: Mask) -> Answers:
    """From a column of yes and no, of dates or years, or of doses."""
    found = data.column(column, "each")
    no = fits(found.cells.text, _NO)[found.codes]
    blank = (found.cells.are(Kind.MISSING) | fits(found.cells.text, _BLANK))[found.codes]
    unknown = said_unknown(data, column) & ~no & ~blank
    stated = ~(no | blank | unknown)
    amounts = np.where(stated, found.cells.number[found.codes], np.nan)
    if not np.isnat(found.days).all() or _holds_years(data, column, amounts[amounts > 0]):
        first, last = read_periods(data, column, "each")
        if (unreadable := np.isinf(first) & stated).any():
            raise data.error(column, unreadable, "this is not a date, as the column's other cells are.", "each")
        if (early := (last < earliest) & stated & used).any():
            raise data.error(column, early, "this date is before birth. If it stands for never, blank it.", "each")
        # Beside dates, a blank is how never is written.
        dated = Answers.dated(first, last, entry, stated)
        return Answers(np.select([no | blank, unknown], [0, np.nan], dated.had), dated.after_entry)
    numbers, dose = np.unique(found.cells.number[np.isfinite(found.cells.number)]), None
    if len(numbers) >= (1 if _is_dose(column) and found.is_number else FEWEST_DOSES):
        if not _is_dose(column) and (serial := (amounts > 15_000) & (amounts < 60_000))[amounts > 0].all():
            problem = "these look like a spreadsheet's day numbers. Save them as dates, or put 'dose' in the heading."
            raise data.error(column, serial, problem, "each")
        had = np.sign(dose := read_doses(data, column, "each"))
    else:
        had = yes_or_no(data, column, "each")
        blank &= np.isnan(had)  # beside a plus, a dash has been read as no
    had = np.select([no, blank | unknown], [0, np.nan], had)
    if (blank := blank & used).any() and (had == 0).any() and source.blank is None:
        problem = "it is blank, though other cells say no. Set 'blank' to say whether that means no, or unknown."
        raise data.error(column, blank, problem, "blank")
    had = np.where(blank & (source.blank != "unknown" or not (had == 0).any()), 0, had)
    return Answers(had, np.full(len(had), -np.inf), dose)


def read_doses(data: Dataset, column: str, role: str) -> Floats:
    """NaN where unknown. 99 is a code only where no true dose comes so high."""
    doses = np.where(said_unknown(data, column), np.nan, data.numbers(column, role))
    return np.where((doses == 99) & ~(doses > 99).any(), np.nan, doses)


def _is_dose(column: str) -> bool:
    return is_named(r".*(dose|dosis|\b(c ?gy|gy|mg)\b).*", column)


def _holds_years(data: Dataset, column: str, amounts: Floats) -> bool:
    """Doses in cGy can look like years, but are round."""
    years = amounts[(amounts >= 1900) & (amounts < 2100)]
    if 2 * len(years) <= len(amounts):
        return False
    if (named := is_named(r".*\b(year|yr|date)\b.*", column)) or _is_dose(column):
        return named
    if (years % 10 == 0).all() and len(years) == len(amounts):
        problem = f"In {data.name}, '{column}' could hold years or doses. Rename it, with 'year' or 'dose' in its name."
        raise InputError(problem, data.field("columns"))
    return bool((years % 10).any())
