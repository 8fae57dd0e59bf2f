"""Diagnosis codes: their spellings, their titles, and lists of them."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

FEMALE = ("C51-C58", "D06", "D25-D28", "D39", "N70-N98", "O00-O99", "Q50-Q52", "Z32-Z36", "Z39")
MALE = ("C60-C63", "D29", "D40", "N40-N53", "Q53-Q55")
# Danish registers put a D before each code.
_ICD10 = re.compile(r"D?([A-Z]\d[\dA-Z])[\dA-Z._*!-]*")
_LOOKS_LIKE_ONE = "B12|B19|P16|T1[012]"
"""A vitamin, a virus, a protein and three vertebrae."""
# In a title, a comma starts another entry only before a long code, or a short one with a title of its own.
_ENTRIES = re.compile(
    rf"[;|\n]|,\s*(?=[A-Z]\d\d\.\d)|(?<![\d\s])\s*[,/]\s*(?!{_LOOKS_LIKE_ONE})(?=[A-Z]\d\d\s+\W*[A-Z])"
)
_FILLERS = {"AND", "NA", "NAN", "NULL", "NONE", "UNK", "UNKNOWN", "-", "."}
_WORD = re.compile(r"[^\s,/:&+†()\[\]{}'\"]+")


def icd10_categories(text: str) -> list[str]:
    """Each code in a cell, cut to three characters. A cell that does not start with one stays whole."""
    first, *later = map(_categories, _ENTRIES.split(text.upper().strip(" ;|")))
    return [code for own in (first, *later) for code in own] if first else [text]


def _categories(entry: str) -> list[str]:
    entry = re.sub(r"^([A-Z]) (?=\d)", r"\1", re.sub(r"^\s*(ICD.?10(.?CM)?\W+)?", "", entry))
    words = [word for word in _WORD.finditer(entry) if not word[0].isdecimal() and word[0] not in _FILLERS]
    codes = list(takewhile(bool, (_ICD10.fullmatch(word[0]) for word in words)))
    # Words after the codes are a title, which may itself start like one.
    count = len(codes)
    if 1 < count < len(words) and len(last := words[count - 1][0]) == 3:
        between = entry[words[count - 2].end() : words[count - 1].start()]
        if re.fullmatch(_LOOKS_LIKE_ONE, last) or not set(between) & set(",/&+"):
            codes.pop()
    return [code[1] for code in codes if code]


def codes_in(data: Dataset, column: str, role: str, icd10: bool) -> tuple[NDArray[np.int64], list[list[str]]]:
    """Each row's place in a list of distinct cells, and the codes in each of those. Blanks come last."""
    labels = data.column(column, role).as_type("text").labels()
    cells = [icd10_categories(label) if icd10 else [label] for label in labels.categories]
    return np.where(labels.codes < 0, len(cells), labels.codes.astype(np.int64)), [*cells, []]


def among(codes: Sequence[str], wanted: Iterable[object], icd10: bool, key: str) -> NDArray[np.bool_]:
    keys, chosen = np.array([level_key(code) for code in codes], dtype=str), np.zeros(len(codes), bool)
    for entry in (part for text in wanted for part in (re.split("[,;]", str(text)) if icd10 else [str(text)])):
        text = level_key(entry)
        if text in keys:
            chosen |= keys == text
        elif icd10 and (found := re.fullmatch(r"([a-z]\d\w)(?:-([a-z]?\d\w))?", text)):
            last = (found[1][0] + (found[2] or found[1]))[-3:]
            if last < found[1]:
                raise InputError(f"Write '{entry.strip()}' from low to high.", key)
            chosen |= (keys >= found[1]) & (keys <= last) & (np.strings.str_len(keys) == 3)
        elif found := re.fullmatch(r"(\d+)-(\d+)", text):
            whole = np.array([int(start[0]) if (start := re.match(r"\d+(?=\.|$)", own)) else -1 for own in keys])
            chosen |= (whole >= int(found[1])) & (whole <= int(found[2]))
        elif icd10 and text and not text.isdecimal():
            raise InputError(
                f"'{entry.strip()}' is not a three-character ICD-10 code, or a range such as C77-C79.", key
            )
    return chosen


def icd10_title(code: str) -> str:
    """From WHO's 2019 edition; empty where it has no such code."""
    import simple_icd_10 as icd

    return str(icd.get_description(code)) if icd.is_category(code) else ""
