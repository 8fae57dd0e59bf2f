"""Reading each row's codes in the system that the study states for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.codes import icd9, icd10
from obverse.engine.analyses.late_effects.inputs.codes.cells import FILLERS, ICD10_LIKE, code_words
from obverse.engine.analyses.late_effects.inputs.codes.strays import FEW, NATIONAL, Strays
from obverse.engine.analyses.late_effects.inputs.rows import day_of, named_in
from obverse.engine.analyses.late_effects.settings import SYSTEMS, Coded
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

MOST_CODES = 50_000
NAMES = tuple(SYSTEMS)
type Translation = Mapping[str, Sequence[str]]
"""The user's own: by the `bare` code, what it means."""


def bare(code: str) -> str:
    return level_key(code.replace(".", ""))


@dataclass(frozen=True)
class Reader:
    """Turns one cell into ICD-10 categories, or into outcomes that are never cut."""

    translation: Translation = field(default_factory=dict)
    national: bool = False
    """Whether subdivisions that neither WHO nor ICD-10-CM lists are taken on trust."""
    wary: bool = False
    """Whether so many codes are ICD-9 that one which fits both systems cannot be taken for ICD-10."""
    unchecked: bool = False
    """As in revision 1."""

    def __call__(self, text: str, system: str) -> tuple[list[str], list[str]]:
        """Its codes, and the words that are not in the system."""
        if system == "other":
            return list(self.translation.get(bare(text), [text])), []
        if self.unchecked:
            return [ICD10_LIKE.sub(r"\1", word) for word in code_words(text, ICD10_LIKE)] or [text], []
        words = code_words(text) or ([] if text.upper() in FILLERS else [text])
        read = [self._word(word, system) for word in words]
        codes = [code for own in read for code in own]
        # A diagnosis that is written in both systems is there already.
        strays = [word for word, own in zip(words, read, strict=True) if not own]
        return codes, [word for word in strays if not set(self._word(word, "both")) & set(codes)]

    def _word(self, word: str, system: str) -> list[str]:
        if bare(word) in self.translation:
            return list(self.translation[bare(word)])
        ten = icd10.category(word, self.national) if system != "icd9" else None
        nine = icd9.without_dot(word) if system != "icd10" or (self.wary and word[0] in "EV") else None
        if ten and not nine:
            written, outcome = ten + bare(word).upper().partition(ten)[2], ten
        elif nine and not ten and system != "icd10":
            written, outcome = nine, icd9.as_icd10(nine)
        else:
            return []
        above = (bare(written[:length]) for length in range(len(written), 2, -1) if self.translation)
        return next((list(self.translation[key]) for key in above if key in self.translation), [outcome])

    def first_cancer(self, text: str) -> str:
        """Such a column may hold either ICD; or names or morphology codes, which stay whole."""
        old = not self.unchecked and text[:3].isdecimal() and "140" <= text[:3] <= "239"
        return next(iter(self(text, "icd9" if old else "icd10")[0]), text)


@dataclass(frozen=True)
class Mentions:
    """Each code of each row."""

    codes: tuple[str, ...]
    """In alphabetical order."""
    row: Ints
    code: Ints
    systems: frozenset[str]
    """Those that some row is in."""
    strays: Strays


def read_codes(data: Dataset, source: Coded, day: Floats, used: Mask, reader: Reader) -> Mentions:
    """Read the codes of a table's rows, each in its own system.

    Parameters
    ----------
    data : Dataset
    source : Coded
        Its settings.
    day : ndarray, shape (rows,)
        Each row's date, in days since 1970.
    used : ndarray of bool, shape (rows,)
        The rows that matter.
    reader : Reader

    Returns
    -------
    Mentions
        With the rows whose codes are not in their system.
    """
    system, reader = _systems(data, source, day, reader), replace(reader, national=data.accepts(NATIONAL))
    found = _mentions(data, source, system, reader)
    if np.count_nonzero(found.strays.icd9 & used) >= FEW:
        found = _mentions(data, source, system, replace(reader, wary=True))
    return found


def _systems(data: Dataset, source: Coded, day: Floats, reader: Reader) -> Ints:
    """Each row's place in `NAMES`."""
    unstated = not {"code_system", "systems", "version"} & source.model_fields_set and not reader.unchecked
    stated = "other" if unstated and not is_icd(data, source.code) else source.code_system
    system = np.full(len(data), NAMES.index(stated))
    for rule in reversed(source.systems):
        rows = (day >= day_of(rule.start, -np.inf)) & (day <= day_of(rule.end, np.inf))
        if rule.source is not None:
            if source.source is None or not (own := data.matches(source.source, [rule.source], "source")).any():
                known = data.labels(source.source).categories if source.source else None
                hint = "Choose the column of registers." if known is None else suggestion(rule.source, known)
                raise InputError(f"No row is from the register '{rule.source}'. {hint}", data.field("systems"))
            rows &= own
        system[rows] = NAMES.index(rule.system)
    if source.version:
        labels = data.labels(source.version, "version")
        said = [re.fullmatch(r"(icd\W?)?0?(9|10)(\W?[a-z]{2,3})?", level_key(label)) for label in labels.categories]
        places = np.array([NAMES.index(f"icd{one[2]}" if one else "other") for one in said] + [-1])[labels.codes]
        if not any(said):
            raise InputError(f"'{source.version}' never says 9 or 10. Recode it.", data.field("version"))
        system = np.where(places < 0, system, places)
    return system


def is_icd(data: Dataset, columns: Sequence[str]) -> bool:
    """Whether any code starts like ICD-10, or nearly all are ICD-9."""
    texts = [text for name in columns for text in data.column(name, "code").as_type("text").labels().categories]
    if any(code_words(text, ICD10_LIKE) for text in texts):
        return True
    return sum(any(map(icd9.without_dot, code_words(text))) for text in texts) > 0.8 * len(texts)


def _mentions(data: Dataset, source: Coded, system: Ints, reader: Reader) -> Mentions:
    systems = frozenset(NAMES[place] for place in np.unique(system))
    columns, strays = [], Strays.none(len(data), systems)
    for name in source.code:
        cell_of_row, cells, odd = _cells(data, source, name, system, reader, len(systems) > 1)
        columns.append((cell_of_row, cells))
        strays = strays.with_column(name, cell_of_row, odd)
    spelt = {level_key(code): code for _, cells in columns for cell in cells for code in cell}
    if len(spelt) > MOST_CODES:
        problem = f"{data.name} has {len(spelt):,} different codes; the limit is {MOST_CODES:,}."
        raise InputError(problem, data.field("code"))
    place = {key: number for number, key in enumerate(sorted(spelt))}
    mentions = [
        expanded(of_row, [[place[level_key(code)] for code in own] for own in cells]) for of_row, cells in columns
    ]
    row, code = map(np.concatenate, zip(*mentions, strict=True))
    return Mentions(tuple(spelt[key] for key in place), row, code, systems, strays)


def _cells(
    data: Dataset, source: Coded, name: str, system: Ints, reader: Reader, mixed: bool
) -> tuple[Ints, list[list[str]], list[list[str]]]:
    """Each row's place in a list of distinct cells, with the codes and the strays in each of those."""
    column, labels = data.column(name, "code"), named_in(data, name, "code", reader.unchecked)
    cell_of_row = pd.factorize(column.codes.astype(np.int64) * len(NAMES) + system)[0]
    first = np.zeros(cell_of_row.max(initial=-1) + 1, np.int64)
    first[cell_of_row] = np.arange(len(data))
    own_names = {
        level_key(new) for key, groups in source.recode.items() if data.find(key) == data.find(name) for new in groups
    }
    cells, strays, names = list[list[str]](), list[list[str]](), labels.categories.tolist()
    written = column.cells.text.take(column.codes[first]).to_pylist()
    for label, text, place in zip(labels.codes[first].tolist(), written, system[first].tolist(), strict=True):
        codes, odd = list[str](), list[str]()
        if label >= 0:
            # As levels, 244 and 244.0 are one. As ICD-9 codes they are not.
            exact = NAMES[place] != "other" and not reader.unchecked and re.fullmatch(r"\d+(\.0+)?", text or "")
            codes, odd = reader(text if exact else names[label], NAMES[place])
            if odd and level_key(names[label]) in own_names:
                codes, odd = [names[label]], []
            elif mixed and NAMES[place] == "other" and bare(names[label]) not in reader.translation:
                codes = [f"{code} (not ICD)" if icd10.CATEGORY.fullmatch(code.upper()) else code for code in codes]
        cells.append(codes)
        strays.append(odd)
    return cell_of_row, cells, strays


def expanded(list_of_row: Ints, lists: Sequence[Sequence[int]]) -> tuple[Ints, Ints]:
    """A row and an item for each item in each row's list."""
    sizes, items = np.array([len(own) for own in lists], np.int64), np.array([one for own in lists for one in own], int)
    row = np.repeat(np.arange(len(list_of_row)), sizes[list_of_row])
    return row, items[(np.cumsum(sizes)[list_of_row] - np.cumsum(sizes[list_of_row]))[row] + np.arange(len(row))]
