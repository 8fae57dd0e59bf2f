"""First guesses at what a table's columns are for, as study keys. What is ambiguous is left to the user."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from obverse.engine.tables.ages import looks_like_date
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.levels import level_key

MOST_GUESSED_LEVELS = 12

# Patterns match the whole of a name or level, in lower case and with single spaces between its words.
_EXPOSED = r"(\w+[ -])?(positive|pos)|(hpv|p16)?\+|yes|y|true|exposed|present|detected"
_UNEXPOSED = r"(\w+[ -])?(negative|neg)|(hpv|p16)?-|no|n|false|(un|not |non[ -]?)exposed|absent|(un|not )detected"
_UNKNOWN = r"unknown|unk|missing|not (known|tested|done|stated|recorded)|untested|equivocal|indeterminate|inadequate"
_EXPOSURE = r".*(hpv|p16|expos).*"
_IDENTIFIER = (
    r"(.* )?(id|identifier|seqn|mrn|ssn|uid|key|name|initials|dob|zip|postcode)( .*)?|no|nr|row|index"
    r"|(pat|patient|case|subject|record|person|study) ?(id|no|nr|num|number|code)"
)
_AGE = r"age( (years|yrs|at (diagnosis|dx)|dx))?"
_COUNT = r"(new |incident |number of |n )?(cases|events)|(case )?count"
_PERSON_YEARS = r"(person|woman|women) ?(years|yrs)( at risk)?|py|pyrs?|pyears"
_POPULATION = r"pop|population( at risk| size)?"
_PEOPLE = r"people|persons|(number |n )?at risk|followed"
_RATE = r"(.* )?(rate|asr|incidence)( per .*)?"
_SE = r"(.* )?(se|stderr|std err(or)?|standard error)( .*)?"
_LOWER = r"(.* )?(lower|low|lcl|lci)( .*)?"
_UPPER = r"(.* )?(upper|high|ucl|uci)( .*)?"
_POSITIVE = r"(n |number )?(positives?|pos|exposed|infected)"
_TESTED = r"(n |number )?(tested|examined|sampled)|n|total|sample size"
_PROPORTION = r"(weighted )?(prevalence|proportion|percent|percentage|estimate)( percent)?"
_DESIGN = {
    "weight": [r"wtmec\w*", r"(survey|sample|sampling|final|person) ?(weight|wt)|pweight", r"weight"],
    "stratum": [r"sdmvstra", r"(design |survey |sampling )?strat(um|a)"],
    "cluster": [r"sdmvpsu", r"psu|cluster"],
}


def guess_cases(data: Dataset) -> dict[str, Any]:
    roles = _guess_exposure(data)
    covariates = [name for name in data.columns if name != roles.get("exposure") and _is_covariate(data, name)]
    return roles | ({"covariates": covariates} if covariates else {})


def guess_incidence(data: Dataset) -> dict[str, Any]:
    count = _amount(data, _COUNT)
    population = _amount(data, _POPULATION)
    # A registry's population is summed over the years, unless the table itself speaks of risks.
    followed = population if _amount(data, r"risk|cumulative .*") else None
    if count and (person_years := _amount(data, _PERSON_YEARS)):
        return {"count": count, "person_years": person_years}
    if count and (people := _amount(data, _PEOPLE) or followed):
        return {"count": count, "people": people}
    if count and population:
        return {"count": count, "person_years": population}
    errors = _guess_errors(data)
    if rate := _amount(data, r"crude rate( per .*)?") or _amount(data, _RATE, errors.values()):
        # Only the heading can say what a rate is per; a wrong guess would scale every risk.
        per = re.search(r"per (1[0 ]*0)( ?k)?$", _words(rate))
        stated = {"per": int(per[1].replace(" ", "")) * (1000 if per[2] else 1)} if per else {}
        several_rates = sum(_is(_RATE, name) for name in data.columns if name not in errors.values()) > 1
        return {"rate": rate, **stated, **({} if several_rates else errors)}
    return {}


def guess_prevalence(data: Dataset) -> dict[str, Any]:
    positive, tested = _amount(data, _POSITIVE), _amount(data, _TESTED)
    counts = {"positive": positive, "tested": tested} if positive and tested else {}
    errors = _guess_errors(data)
    if (proportion := _amount(data, _PROPORTION)) and (errors or not counts):
        per = {"per": 100} if "percent" in _words(proportion) and not data.is_percent(proportion) else {}
        return {"proportion": proportion, **per, **errors, **counts}
    if counts:
        return counts
    design = {
        f"design.{role}": column
        for role, patterns in _DESIGN.items()
        if (column := next(filter(None, (_named(data.columns, pattern) for pattern in patterns)), None))
    }
    if _is("weight", design.get("design.weight", "")) and len(design) == 1:
        design = {}  # on its own it may as well be body weight
    return _guess_exposure(data) | design


def guess_levels(data: Dataset, column: str) -> dict[str, list[str | int]]:
    """Which levels mean exposed, unexposed and unknown. Codes other than 0 and 1 mean different things in each file."""
    levels = _few_levels(data, column)
    if sorted(levels) == ["0", "1"]:
        return {"exposed": [1], "unexposed": [0]}
    found: dict[str, list[str | int]] = {
        status: [level for level in levels if re.fullmatch(pattern, level_key(level)) and not _is_negated(level)]
        for status, pattern in (("exposed", _EXPOSED), ("unexposed", _UNEXPOSED), ("unknown", _UNKNOWN))
    }
    return (
        {status: named for status, named in found.items() if named} if found["exposed"] and found["unexposed"] else {}
    )


def guess_strata(sources: Sequence[Dataset], with_roles: Collection[str] = ()) -> list[str]:
    """The columns that every source has, in the first one's order, apart from identifiers and those `with_roles`."""
    taken = set(map(level_key, with_roles))
    shared = [name for name in sources[0].columns if all(source.has(name) for source in sources)]
    return [name for name in shared if level_key(name) not in taken and not _is(_IDENTIFIER, name)]


def _guess_exposure(data: Dataset) -> dict[str, Any]:
    named = [name for name in data.columns if _is(_EXPOSURE, name) and len(_few_levels(data, name)) > 1]
    worded = [name for name in named or data.columns if not data.is_number(name) and guess_levels(data, name)]
    candidates = worded or named
    return {"exposure": candidates[0], **guess_levels(data, candidates[0])} if len(candidates) == 1 else {}


def _guess_errors(data: Dataset) -> dict[str, str]:
    if se := _amount(data, _SE):
        return {"se": se}
    lower, upper = _amount(data, _LOWER), _amount(data, _UPPER)
    return {"lower": lower, "upper": upper} if lower and upper else {}


def _is_covariate(data: Dataset, name: str) -> bool:
    if _is(_IDENTIFIER, name) or _is(_EXPOSURE, name):
        return False
    if _is(_AGE, name):
        return True
    levels = _few_levels(data, name)
    return 1 < len(levels) <= len(data) / 2 and not any(map(looks_like_date, levels))


def _few_levels(data: Dataset, name: str) -> list[str]:
    """None at all where there are many."""
    if len(data.column(name).cells.kind) > 10 * MOST_GUESSED_LEVELS:
        return []
    levels = list(data.labels(name).categories)
    return levels if len(levels) <= MOST_GUESSED_LEVELS else []


def _amount(data: Dataset, pattern: str, apart_from: Collection[str] = ()) -> str | None:
    named = [name for name in data.columns if _is(pattern, name) and name not in apart_from]
    return _named([name for name in named if np.isfinite(data.column(name).cells.number).any()], pattern)


def _named(columns: Sequence[str], pattern: str) -> str | None:
    """The one column with such a name."""
    found = [name for name in columns if _is(pattern, name)]
    return found[0] if len(found) == 1 else None


def _is_negated(level: str) -> bool:
    return re.fullmatch(r"(not|non|never|false)[ -](pos|neg)\w*", level_key(level)) is not None


def _is(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, _words(name)) is not None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))
