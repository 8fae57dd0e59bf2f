"""First guesses at what a table's columns are for, as study keys. What is ambiguous is left to the user."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import means_unknown
from obverse.engine.analyses.risk.inputs.replicates import replicate_sets
from obverse.engine.analyses.risk.inputs.weights import survey_weights
from obverse.engine.analyses.risk.stratification.nhanes import meaning
from obverse.engine.tables.ages import band_of, looks_like_date
from obverse.engine.tables.checking.units import unit_of
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.identifiers import guess_person
from obverse.engine.tables.guessing.names import IDENTIFIER, is_named, only_named
from obverse.engine.tables.guessing.spellings import NO, YES, suggest
from obverse.engine.tables.levels import is_total, level_key

MOST_GUESSED_LEVELS = 12

# Patterns match the whole of a name or level, in lower case and with single spaces between its words.
_EXPOSED = rf"{YES}|(\w+[ -])?(positive|pos)|(hpv|p16)?\+|exposed|present|detected"
_REFERENCE = r"(never|none|non|no|neither|negative|unexposed)\b.*"
_UNEXPOSED = rf"{NO}|(\w+[ -])?(negative|neg)|(hpv|p16)?-|(un|not |non[ -]?)exposed|absent|(un|not )detected"
_UNKNOWN = (
    r"unknown(/na)?|unk|missing|not (known|tested|done|stated|recorded)|untested|equivocal|indeterminate|inadequate"
)
_AGE = r"age( (years|yrs|at (diagnosis|dx)|dx))?"
_EXPOSURE = r".*(hpv|p16|expos).*"
# Someone without the disease has none of these, so no risk can be given for them.
_OF_THE_TUMOUR = (
    r"(.* )?(site|histolog\w*|morpholog\w*|behaviou?r|stage|grade|laterality|vital status|cause of death)( .*)?"
)
# The usual stratifiers: the names that mark each, best first, and the levels that do where a file has no header.
_STRATIFIERS = {
    "age": (
        [rf"{_AGE}|ridageyr", r"age (recode|groups?|bands?|class)( (?!code).*)?|age ?(grp|gp|cat)"],
        r".*\d years?|\d+-\d+",
    ),
    "sex": ([r"sex|gender|riagendr"], r"(fe)?male"),
    "race": (
        [r"race and origin.*|ridreth3", r"race( ethnicity| recode.*)?|ethnic group|ridreth1"],
        r".*(white|black).*",
    ),
}
_COUNT = r"(new |incident |number of |n )?(cases|events)|(case )?count|numbers?"
_PERSON_YEARS = r"(person|woman|women) ?(years|yrs)( at risk)?|py|pyrs?|pyears"
_POPULATION = r"(pop|population( at risk| size)?)( (in )?(thousands|millions|1? ?000s?))?"
_PEOPLE = r"people|persons|(number |n )?at risk|followed"
_RATE = r"(.* )?(rate|asr|incidence)( per .*)?"
_SE = r"(.* )?(se|stderr|std err(or)?|standard error)( .*)?"
_LOWER = r"(.* )?(lower|low|lcl|lci)( .*)?"
_UPPER = r"(.* )?(upper|high|ucl|uci)( .*)?"
_POSITIVE = r"(n |number )?(positives?|pos|exposed|infected)"
_TESTED = r"(n |number )?(tested|examined|sampled)|n|total|sample size"
_PROPORTION = r"(weighted )?(prevalence|proportion|percent|percentage|estimate)( percent)?"
_DESIGN = {
    "weight": [r"weight"],
    "stratum": [r"sdmvstra", r"(design |survey |sampling )?strat(um|a)"],
    "cluster": [r"sdmvpsu", r"psu|cluster"],
}


def guess_cases(data: Dataset) -> dict[str, Any]:
    roles = _guess_exposure(data)
    covariates = [name for name in data.columns if name != roles.get("exposure") and _is_covariate(data, name)]
    return roles | guess_person(data) | ({"covariates": covariates} if covariates else {})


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
    crude = _amount(data, r"crude rate( per .*)?")
    if rate := crude or _amount(data, _RATE, errors.values()):
        roles = {"rate": rate, **_stated_per(data, rate)}
        if crude and count:
            return {"count": count, **roles}
        several_rates = sum(is_named(_RATE, name) for name in data.columns if name not in errors.values()) > 1
        adjusted = not crude and any(re.search(r"(?i)rates .*are age.adjusted", note) for note in data.notes)
        return roles | ({} if several_rates else errors) | ({"age_adjusted": True} if adjusted else {})
    return {"count": count} if count else _unnamed_counts(data)


def _stated_per(data: Dataset, rate: str) -> dict[str, int]:
    """Only the file can say what a rate is per; a wrong guess would scale every risk."""
    notes = (re.search(r"(?i)rates (?:are )?per:? (1[0,]*0)\b", note) for note in data.notes)
    per = unit_of(data, rate).per or next((int(found[1].replace(",", "")) for found in notes if found), None)
    return {"per": per} if per else {}


def _unnamed_counts(data: Dataset) -> dict[str, Any]:
    """SEER*Stat's rate tables end with the count and the population, which an earlier column's rates bear out."""
    if data.how_read.get("header row") != "none" or len(data.columns) < 3:
        return {}
    *others, count, population = (column.cells.number[column.codes[:5000]] for column in data.by_name.values())
    rows = (count > 0) & (population > count)
    implied = 1e5 * count[rows] / population[rows]
    if any(np.count_nonzero(np.abs(rate[rows] - implied) < 0.2 * implied + 0.05) > rows.sum() / 2 for rate in others):
        return {"count": data.columns[-2], "person_years": data.columns[-1]}
    return {}


def guess_prevalence(data: Dataset) -> dict[str, Any]:
    positive, tested = _amount(data, _POSITIVE), _amount(data, _TESTED)
    counts = {"positive": positive, "tested": tested} if positive and tested else {}
    errors = _guess_errors(data)
    if (proportion := _amount(data, _PROPORTION)) and (errors or not counts):
        per = {"per": named} if (named := unit_of(data, proportion).per) and not data.is_percent(proportion) else {}
        return {"proportion": proportion, **per, **errors, **counts}
    if counts:
        return counts
    design = {
        f"design.{role}": column
        for role, patterns in _DESIGN.items()
        if (column := next(filter(None, (only_named(data.columns, pattern) for pattern in patterns)), None))
    }
    roles = _guess_exposure(data) | guess_person(data)
    suited = guess_weight(data, roles.get("exposure"))
    weight = (design | suited).get("design.weight")
    if sets := replicate_sets(data, weight if weight and data.is_number(weight) else None):
        return roles | ({"design.weight": weight} if weight else {}) | {"design.replicates": sets[0]}
    if list(design) == ["design.weight"]:
        design = {}  # on its own it may as well be body weight
    return roles | design | suited


def guess_weight(data: Dataset, exposure: str | None) -> dict[str, str]:
    """Which weight is right depends on who was asked about the exposure."""
    answered = ~data.labels(exposure).isna() if exposure else np.ones(len(data), bool)
    weights = survey_weights(data, answered)
    return {"design.weight": weights[0]} if len(weights) == 1 else {}


def guess_mortality(data: Dataset) -> dict[str, Any]:
    deaths, years = _amount(data, rf"(n |number of )?deaths|{_COUNT}"), _amount(data, f"{_PERSON_YEARS}|{_POPULATION}")
    if deaths and years:
        return {"deaths": deaths, "person_years": years}
    rate = _amount(data, r"crude rate( per .*)?") or _amount(data, rf"{_RATE}|mx")
    return {"rate": rate, **_stated_per(data, rate)} if rate else {}


def guess_projection(data: Dataset) -> dict[str, Any]:
    found = {"year": _amount(data, r"(calendar )?year"), "population": _amount(data, _POPULATION)}
    return {role: name for role, name in found.items() if name}


def guess_profiles(data: Dataset) -> dict[str, Any]:
    return {"id": name} if (name := only_named(data.columns, IDENTIFIER)) else {}


def guess_levels(data: Dataset, column: str) -> dict[str, list[str | int]]:
    """Which levels mean exposed, unexposed and unknown. Codes other than 0 and 1 mean different things in each file."""
    levels, heading = _few_levels(data, column), data.column(column).heading
    if sorted(levels) == ["0", "1"]:
        return {"exposed": [1], "unexposed": [0]}
    found: dict[str, list[str | int]] = {
        status: [
            int(level) if level.isdecimal() else level
            for level in levels
            if re.fullmatch(pattern, level_key(meaning(heading, level))) and not _is_negated(level)
        ]
        for status, pattern in (("exposed", _EXPOSED), ("unexposed", _UNEXPOSED), ("unknown", _UNKNOWN))
    }
    return (
        {status: named for status, named in found.items() if named} if found["exposed"] and found["unexposed"] else {}
    )


def guess_named_levels(data: Dataset, column: str, names: Sequence[str]) -> dict[str, Any]:
    """With the `names` that another source gives them, only the values that mean one of those get a level."""
    heading, levels, unknown = data.column(column).heading, dict[str, list[str]](), []
    for value in _few_levels(data, column):
        meant = meaning(heading, value)
        same = (name for name in names if level_key(name) == level_key(meant))
        if means_unknown(meant):
            unknown.append(value)
        elif not is_total(meant) and (name := next(same, None) or suggest(meant, names) if names else meant):
            levels.setdefault(name, []).append(value)

    def rank(name: str) -> tuple[bool, bool, float, str]:
        key, band = level_key(name), band_of(name)
        return not re.fullmatch(_REFERENCE, key), key.startswith("current"), band.lower if band else 0, key

    return {
        "levels": {name: levels[name] for name in sorted(levels, key=rank)} or {name: [] for name in names} or None,
        "unknown": unknown or None,
    }


def guess_strata(sources: Sequence[Dataset], with_roles: Collection[str] = ()) -> list[str]:
    """The columns that every source has, in the first one's order, apart from identifiers and those `with_roles`."""
    taken = set(map(level_key, with_roles))
    shared = [name for name in sources[0].columns if all(source.has(name) for source in sources)]
    return [name for name in shared if level_key(name) not in taken and not is_named(IDENTIFIER, name)]


def guess_stratifiers(data: Dataset) -> dict[str, str]:
    """The columns that seem to hold age, sex and race."""
    found = {}
    for stratifier, (names, levels) in _STRATIFIERS.items():
        named = [name for pattern in names for name in data.columns if is_named(pattern, name)]
        if data.how_read.get("header row") == "none":
            named += [name for name in data.columns if _mostly(levels, data, name)]
        if named:
            found[stratifier] = named[0]
    return found


def _mostly(pattern: str, data: Dataset, name: str) -> bool:
    levels = [] if len(data.column(name).cells.kind) > 200 else list(data.labels(name).categories)
    return 2 * sum(re.fullmatch(pattern, level_key(level)) is not None for level in levels) >= max(len(levels), 1)


def _guess_exposure(data: Dataset) -> dict[str, Any]:
    named = [name for name in data.columns if is_named(_EXPOSURE, name) and len(_few_levels(data, name)) > 1]
    worded = [name for name in named or data.columns if not data.is_number(name) and guess_levels(data, name)]
    candidates = worded or named
    return {"exposure": candidates[0], **guess_levels(data, candidates[0])} if len(candidates) == 1 else {}


def _guess_errors(data: Dataset) -> dict[str, str]:
    if se := _amount(data, _SE):
        return {"se": se}
    lower, upper = _amount(data, _LOWER), _amount(data, _UPPER)
    return {"lower": lower, "upper": upper} if lower and upper else {}


def _is_covariate(data: Dataset, name: str) -> bool:
    if any(is_named(pattern, name) for pattern in (IDENTIFIER, _EXPOSURE, _OF_THE_TUMOUR)):
        return False
    if is_named(_AGE, name):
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
    named = [name for name in data.columns if is_named(pattern, name) and name not in apart_from]
    return only_named([name for name in named if np.isfinite(data.column(name).cells.number).any()], pattern)


def _is_negated(level: str) -> bool:
    return re.fullmatch(r"(not|non|never|false)[ -](pos|neg)\w*", level_key(level)) is not None
