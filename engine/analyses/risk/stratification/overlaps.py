"""Rows that share people or cases, which must not be counted twice when they are pooled."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.stratification.grouped import GroupedTable
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.base.errors import InputError
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.ranges import code_spans, share_values

_MOST_COMPARED = 300
_DISEASE = re.compile(
    r"site|cancer|histol|morphol|behavio|stage|grade|icd|topogra|anatom|tumou?r|cause|disease|subtype"
)
_ORGANS = re.compile(r"\b(lung|colon|breast|tonsil|\w*pharynx|larynx|liver|pancreas|prostate|stomach|cervix)s?\b")
_PEOPLE = re.compile(
    r"year|period|month|(?<![a-z])age|sex|gender|race|ethnic|origin|region|state|county|countr|registry|area"
)
_SUBTOTAL = re.compile(r"\W(sub-?)?total\W?$", re.IGNORECASE)
_NEARLY_EQUAL = 0.95
_RACES = re.compile(r"white|black|asian|pacific|indian|(?:any|all) races?")


def refuse_overlaps(table: GroupedTable, stratum: Codes) -> None:
    """Levels that overlap may be strata side by side, but may not be added together."""
    for name in table.parts.columns.difference(list(table.spans)):
        labels = table.data.as_written(name).labels()
        used = np.unique(labels.codes[(stratum >= 0) & (labels.codes >= 0)])
        for one, other in _overlapping(list(labels.categories[used]), table.data.outline(name)):
            both = np.intersect1d(stratum[labels == one], stratum[labels == other])
            both = both[both >= 0]
            if len(both):
                rows = (stratum == both[0]) & labels.isin([one, other])
                problem = f"'{one}' and '{other}' overlap, so adding them would count some cases twice. Keep only one."
                raise table.data.error(name, rows, problem, "keep")


def _overlapping(labels: Sequence[str], outline: dict[str, set[str]]) -> Iterator[tuple[str, str]]:
    by_key = {level_key(label): label for label in labels}
    for key, label in by_key.items():
        yield from ((by_key[above], label) for above in outline.get(key, ()) if above in by_key)
    if len(labels) > _MOST_COMPARED:
        return
    facts = [
        (label, is_total(label) or _SUBTOTAL.search(label), code_spans(label), _ethnicity(label)) for label in labels
    ]
    for (one, total, codes, group), (other, other_total, other_codes, other_group) in combinations(facts, 2):
        if total or other_total or share_values(codes, other_codes) or _share_people(group, other_group):
            yield one, other


def _ethnicity(label: str) -> tuple[str, str]:
    """The race that a label names, and whether it is Hispanic: yes, no, either, or unsaid."""
    text = level_key(label)
    race = " ".join(sorted(set(_RACES.findall(text)) - {"any race", "all races", "any races"}))
    if re.search(r"includ\w* hispanic", text):
        return race, "either"
    if "hispanic" not in text or re.search(r"unknown|other", text):
        return race, "unsaid"
    return race, "no" if re.search(r"(non|not)\W*(spanish\W*)?hispanic", text) else "yes"


def _share_people(one: tuple[str, str], other: tuple[str, str]) -> bool:
    origins = {one[1], other[1]}
    if "unsaid" in origins:
        # Plain 'White' beside plain 'Hispanic' usually means non-Hispanic White.
        return len(origins) == 2 and bool(one[0]) and one[0] == other[0]
    return origins != {"yes", "no"} and one != other and (one[0] == other[0] or not one[0] or not other[0])


def deduplicated_denominators(
    table: GroupedTable, stratum: Codes, size: Floats, same_people: bool | None, rounded: bool
) -> Floats:
    """The denominators, with 0 for each row that only repeats the people of another, as a second site does.

    Those that were worked out from `rounded` rates are equal if they nearly are.
    """
    rows = np.flatnonzero(stratum >= 0)
    parts, sizes = table.parts.iloc[rows], pd.Series(size[rows])
    likeness = {}
    for name in table.parts.columns.difference(list(table.spans)):
        # Nobody is at risk in a row such as the cervix in men, so it says nothing of who the others are.
        alike = sizes.where(sizes > 0).groupby([stratum[rows], group_numbers(parts.drop(columns=name))])
        several = alike.agg(["count", "min", "max"]).query("count > 1")
        if len(several):
            ratio = float((several["min"] / several["max"]).quantile(0.5, "lower"))
            likeness[name] = 1 if rounded and ratio > _NEARLY_EQUAL else ratio
    shared = _dividing_cases(table, likeness, same_people)
    if not shared:
        return size
    people = sizes.groupby([stratum[rows], group_numbers(parts.drop(columns=shared))])
    once = size.copy()
    once[rows] = np.where(people.cumcount() == 0, people.transform("max"), 0)
    return once


def _dividing_cases(table: GroupedTable, likeness: dict[str, float], stated: bool | None) -> list[str]:
    """The pooled columns whose rows are the same people, given the usual ratio of each one's populations.

    Equal ones are no proof: one census may stand for several years, and two sites' populations may come from two files.
    """
    guesses: dict[str, bool | None] = {}
    for name, ratio in likeness.items():
        heading = f"{name} {table.data.column(name).heading}".casefold()
        labels = " ".join(table.data.as_written(name).labels().categories[:_MOST_COMPARED]).casefold()
        disease, people = bool(_DISEASE.search(heading)), bool(_PEOPLE.search(heading))
        if re.fullmatch(r"((19|20)\d\d ?)+", labels) and (people or not disease):
            continue  # person-years add up, even those of the same people
        if _ORGANS.search(labels):
            guesses[name] = True if ratio == 1 else None
        elif ratio == 1:
            guesses[name] = None if disease == people else disease
        elif disease and (ratio > _NEARLY_EQUAL or (stated and not people and len(likeness) == 1)):
            guesses[name] = None
    doubtful = [name for name, guess in guesses.items() if guess is None]
    if doubtful and stated is None:
        key, sizes = table.data.field("same_people"), "equal" if likeness[doubtful[0]] == 1 else "different"
        raise InputError(
            f"In {table.data.name}, the rows that are pooled over '{doubtful[0]}' have {sizes} populations. Set "
            f"'{key}' to true if they are the same people, as with two cancer sites, or to false if they are others, "
            "as with two regions.",
            key,
            answers=[
                table.data.answer("The same people", {"same_people": True}),
                table.data.answer("Other people", {"same_people": False}),
            ],
        )
    # Where the setting can only be about a column that we guessed otherwise, the user knows better.
    overruled = stated is not None and not doubtful and stated not in guesses.values()
    return [name for name, guess in guesses.items() if (stated if guess is None or overruled else guess)]


def group_numbers(parts: pd.DataFrame) -> Codes:
    if not parts.shape[1]:
        return np.zeros(len(parts), np.int64)
    return np.asarray(parts.groupby(list(parts.columns)).ngroup(), np.int64)
