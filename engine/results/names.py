"""Which labels of a result a study's `names` stand for, and the names that would mislead."""

import re
from collections.abc import Mapping

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.results.result import Kind, Result, labels_in
from obverse.engine.tables.levels import is_total

_CODE = re.compile(r"-?\d{1,3}(\.\d+)?")
_COVARIATE = ("covariate", "variable")
"""The columns that say whose level a row is about."""
_LINK = re.compile(r"(\d+\. |)(.+) → (.+?)( \(alternative\)|)")


def printed_names(result: Result, names: Mapping[str, str]) -> Mapping[str, str]:
    """The study's names, checked, with those of the labels that are made of others."""
    if not names:
        return names
    _require_unambiguous(result, names)
    _require_distinct(result, every := _with_compounds(result, names))
    return every


def unused_names(result: Result, names: Mapping[str, str]) -> list[str]:
    """A sentence for each that matches nothing."""
    if not names:
        return []
    known = {label for table in result.tables for label in labels_in(table)}
    known |= {word for table in result.tables for one in table.columns for word in (one.name, one.title)}
    known |= {part for label in known if (link := _LINK.fullmatch(label)) for part in (link[2], link[3])}
    return [
        f"There is no level or column '{label}' to name. {suggestion(label, sorted(known))}".strip()
        for label in names
        if label not in known
    ]


def _with_compounds(result: Result, names: Mapping[str, str]) -> Mapping[str, str]:
    """With names for the labels made of others: a stratum's levels, or the two ends of a link."""
    labels = {label for table in result.tables for label in labels_in(table)}
    compounds = {}
    for label in labels:
        if link := _LINK.fullmatch(label):
            compounds[label] = f"{link[1]}{names.get(link[2], link[2])} → {names.get(link[3], link[3])}{link[4]}"
        elif labels.issuperset(parts := label.split(", ")):  # otherwise the comma is part of one level's name
            compounds[label] = ", ".join(names.get(part, part) for part in parts)
    return {label: name for label, name in compounds.items() if name != label} | dict(names)


def _require_unambiguous(result: Result, names: Mapping[str, str]) -> None:
    """A name holds wherever its label stands, so that label must mean one thing."""
    for code in filter(_CODE.fullmatch, names):
        problem = (
            f"'{code}' may be a level of any column, or a number, so it cannot be given a name. Recode it instead."
        )
        raise InputError(problem, "names")
    for table in result.tables:
        frame, owners = table.frame, dict[str, set[str]]()
        for column in (one.name for one in table.columns if one.kind == Kind.LABEL and one.name in _strata(result)):
            for label in names.keys() & set(map(str, frame[column].unique())):
                owners.setdefault(label, set()).add(column)
        for column in _COVARIATE if "level" in frame else ():
            own = frame[frame["level"].isin(list(names))]
            for label, covariate in zip(own["level"], own.get(column, ()), strict=False):
                owners.setdefault(label, set()).add(covariate)
        for label, columns in owners.items():
            if len(columns) > 1 and not is_total(label):
                problem = f"'{label}' is a level of {quoted(sorted(columns))}. To rename it in one of them, recode it."
                raise InputError(problem, "names")


def _strata(result: Result) -> list[str]:
    """The columns of the data by whose levels its results stand side by side."""
    return [*result.provenance.settings.get("strata", ()), "subgroup"]


def _require_distinct(result: Result, names: Mapping[str, str]) -> None:
    """Two levels under one name would be drawn as one, with the values of either."""
    for table in result.tables:
        for column in (one for one in table.columns if one.kind == Kind.LABEL):
            printed: dict[str, str] = {}
            for label in map(str, table.frame[column.name].unique()):
                other = printed.setdefault(name := names.get(label, column.words.get(label, label)), label)
                if other != label and (label in names or other in names):
                    raise InputError(
                        f"'{other}' and '{label}' would both be called '{name}'. To gather them, recode them.", "names"
                    )
