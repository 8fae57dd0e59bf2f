"""The study's lists of codes, and the outcomes that codes are gathered into."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from obverse.engine.analyses.late_effects.inputs.codes import icd9, icd10
from obverse.engine.analyses.late_effects.settings import Codes
from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.tables.levels import level_key


def among(codes: Sequence[str], wanted: Iterable[object], systems: frozenset[str], key: str) -> Mask:
    """`systems` are those that the codes were written in. An unmapped ICD-9 code is, if it most likely would be."""
    wanted, each = tuple(wanted), [icd9.possible_categories(code) for code in codes]
    chosen = _among([*codes, *(name for own in each for name in own)], wanted, systems, key)
    shares = np.split(chosen[len(codes) :], np.cumsum(list(map(len, each)))[:-1]) if codes else []
    likely = [own @ list(of.values()) >= icd9.AGREEMENT for own, of in zip(shares, each, strict=True)]
    return np.logical_or(chosen[: len(codes)], likely)


def _among(codes: Sequence[str], wanted: Iterable[object], systems: frozenset[str], key: str) -> Mask:
    keys, chosen = np.array([level_key(code) for code in codes], dtype=str), np.zeros(len(codes), bool)
    icd = systems != {"other"}
    for entry in (part for text in wanted for part in (re.split("[,;]", str(text)) if icd else [str(text)])):
        text = level_key(entry)
        if text in keys:
            chosen |= keys == text
        elif icd and (found := re.fullmatch(r"([a-z]\d\w)(?:-([a-z]?\d\w))?", text)):
            last = (found[1][0] + (found[2] or found[1]))[-3:]
            if last < found[1]:
                raise InputError(f"Write '{entry.strip()}' from low to high.", key)
            chosen |= (keys >= found[1]) & (keys <= last) & (np.strings.str_len(keys) == 3)
        elif text[:1].isdecimal() and "other" not in systems and systems != {"icd10"}:
            raise InputError(f"ICD-9 codes are mapped to ICD-10 first, so write '{entry.strip()}' in ICD-10.", key)
        elif found := re.fullmatch(r"(\d+)-(\d+)", text):
            whole = np.array([int(start[0]) if (start := re.match(r"\d+(?=\.|$)", own)) else -1 for own in keys])
            chosen |= (whole >= int(found[1])) & (whole <= int(found[2]))
        elif icd and text and not text.isdecimal():
            raise InputError(
                f"'{entry.strip()}' is not a three-character ICD-10 code, or a range such as C77-C79.", key
            )
    return chosen


def outcomes_of(codes: Sequence[str], lists: Codes, systems: frozenset[str]) -> list[list[str]]:
    """For each code, the study's own groups that it is in; or else its category, block or chapter."""
    if lists.level != "category" and systems == {"other"}:
        raise InputError(f"Only ICD codes have {lists.level}s. Gather these with 'codes.groups'.", "codes.level")
    own = {name: among(codes, wanted, systems, "codes.groups") for name, wanted in lists.groups.items()}
    return [
        [name for name, chosen in own.items() if chosen[place]] or [_at_level(code, lists.level)]
        for place, code in enumerate(codes)
    ]


def _at_level(code: str, level: str) -> str:
    shares: dict[str, float] = defaultdict(float)
    for own, share in icd9.possible_categories(code).items():
        shares[icd10.gathered(own, level) if level != "category" and icd10.CATEGORY.fullmatch(own) else own] += share
    return next((name for name, share in shares.items() if name and share >= icd9.AGREEMENT), code)
