"""ICD-10 codes: their form, their titles, their blocks and chapters, and those of one sex."""

import re
from functools import cache

from obverse.engine.analyses.late_effects.inputs.codes import icd9
from obverse.engine.analyses.late_effects.inputs.codes.cells import ICD10_LIKE

# The whole categories among those that WHO limits to one sex (ICD-10, volume 2, section 3.1.5). ICD-10-CM adds O9A,
# Z3A, N52 and N53.
FEMALE = ("A34, C51-C58, D06, D25-D28, D39, E28, F53, N70-N98, O00-O9A, Q50-Q52, R87, Y76, Z32-Z36, Z39, Z3A",)
MALE = ("C60-C63, D29, D40, E29, N40-N53, Q53-Q55, R86",)
ADDED_IN_REVISION_2 = ("A34", "E28", "E29", "F53", "O9A", "R86", "R87", "Y76", "Z3A")
CANCERS = ("C00-C43", "C45-C76", "C7A", "C80-C97")
"""Without common skin cancers and metastases."""
CATEGORY = re.compile(r"[A-Z]\d[\dA-Z]")
_DRUG = re.compile(r"[ABCDGHJLMNPRSV](0\d|1[0-6]|20)([A-WYZ]|[A-Z]{2}(\d\d)?)")
"""An ATC code. Some registers fill a three-character diagnosis with an X."""
_SUBDIVISION = re.compile(r"(\d[\dA-Z]{0,4}|X[\dA-Z]{0,3}|[A-Z]\d[\dA-Z]{0,2}|[A-Z])?")


def category(word: str, national: bool = False) -> str | None:
    """The first three characters of a word that is ICD-10, and None for one that only starts like it.

    Categories are not looked up, since editions differ. With `national`, neither are subdivisions.
    """
    if (found := ICD10_LIKE.fullmatch(word)) is None:
        return None
    first, rest = found[1], re.sub(r"[._*!-]", "", found[2])
    if re.match(r"E\d{3}\.", word):  # ICD-9's injuries have their point a place later
        return None
    doubtful = bool(_DRUG.fullmatch(word)) or not _SUBDIVISION.fullmatch(rest)
    if len(rest) == 2 and rest.isdecimal() and word.startswith(first):
        # A letter and four digits may be an ICD-9 injury or visit, or an American code for a drug or a supply.
        doubtful = first[0] in "EV" and icd9.without_dot(word) is not None
        doubtful |= not ("." in word or national or _is_in_who(first + rest[0]))
    return first if not doubtful or first + rest in _clinical_modification() else None


def _is_in_who(code: str) -> bool:
    import simple_icd_10 as icd

    return bool(icd.is_valid_item(code))


@cache
def _clinical_modification() -> frozenset[str]:
    """ICD-10-CM's codes, and their first five characters."""
    codes = [line.split()[0] for line in icd9.packaged("ICD_10_CM_2024_release/icd10cm-codes-2024.txt")]
    return frozenset([*codes, *(code[:5] for code in codes)])


def title(code: str) -> str:
    """Of a category, block or chapter, from WHO's 2019 edition; empty where it has no such code."""
    import simple_icd_10 as icd

    if not CATEGORY.match(code):
        return ""
    code = _ranges("chapter").get(code, code) if "-" in code else code
    return str(icd.get_description(code)) if icd.is_valid_item(code) and not icd.is_subcategory(code) else ""


def gathered(code: str, level: str) -> str:
    """The narrowest block, or the chapter, whose range holds a category; or else the category itself."""
    # A letter in third place is American, and sorts after the digits.
    plain = re.sub(r"[A-Z]$", "9", code)
    return next((own for own in _ranges(level) if own[:3] <= plain <= own[4:]), code)


@cache
def _ranges(level: str) -> dict[str, str]:
    """Each range, with the name that WHO's list has for it. Narrower blocks come first."""
    import simple_icd_10 as icd

    codes = icd.get_all_codes()
    if level == "block":
        return {code: code for code in reversed(codes) if icd.is_block(code)}
    blocks = {code: icd.get_children(code) for code in codes if icd.is_chapter(code)}
    return {f"{own[0][:3]}-{own[-1][4:]}": chapter for chapter, own in blocks.items()}
