"""Finding the codes in a cell, among titles and marks."""

import re
from itertools import takewhile

# Danish registers put a D before each code.
ICD10_LIKE = re.compile(r"D?([A-Z]\d[\dA-Z])([\dA-Z._*!-]*)")
ANY_CODE = re.compile(rf"{ICD10_LIKE.pattern}|\d{{3}}(\.?\d{{1,2}}|\.?[A-Z]|\.)?|\d{{1,2}}\.\d{{1,2}}")
FILLERS = {"AND", "NA", "NAN", "NULL", "NONE", "UNK", "UNKNOWN", "-", "."}
_LOOKS_LIKE_ONE = "B12|B19|P16|T1[012]"
"""A vitamin, a virus, a protein and three vertebrae."""
# In a title, a comma starts another entry only before a long code, or a short one with a title of its own.
_ENTRIES = re.compile(
    rf"[;|\n]|,\s*(?=[A-Z]\d\d\.\d)|(?<![\d\s])\s*[,/]\s*(?!{_LOOKS_LIKE_ONE})(?=[A-Z]\d\d\s+\W*[A-Z])"
)
_WORD = re.compile(r"[^\s,/:&+†()\[\]{}'\"]+")


def code_words(text: str, form: re.Pattern[str] = ANY_CODE) -> list[str]:
    """The words of a cell that have this form, in capitals. A cell that does not start with one has none."""
    first, *later = (_words(entry, form) for entry in _ENTRIES.split(text.upper().strip(" ;|")))
    return [word for own in (first, *later) for word in own] if first else []


def _words(entry: str, form: re.Pattern[str]) -> list[str]:
    entry = re.sub(r"^([A-Z]) (?=\d)", r"\1", re.sub(r"^\s*(ICD.?(9|10)(.?CM)?\W+)?", "", entry))
    words = [
        word
        for word in _WORD.finditer(entry)
        if word[0] not in FILLERS and (not word[0].isdecimal() or form.fullmatch(word[0]))
    ]
    codes = [word[0] for word in takewhile(lambda word: form.fullmatch(word[0]), words)]
    # Words after the codes are a title, which may itself start like one.
    count = len(codes)
    if 1 < count < len(words) and (len(last := codes[-1]) == 3 or last.isdecimal()):
        between = entry[words[count - 2].end() : words[count - 1].start()]
        if re.fullmatch(_LOOKS_LIKE_ONE, last) or not set(between) & set(",/&+"):
            codes.pop()
    return codes
