"""First guesses at the columns of a registry's tables."""

from typing import Any

from obverse.engine.analyses.late_effects.inputs.codes.systems import is_icd
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.answers import answer
from obverse.engine.tables.guessing.names import PERSON_ID, is_named, named_roles, only_named

_ID = {"id": rf"(?!case|record)(?:{PERSON_ID})"}  # a case is the survivor that a control is matched to
_DATE = {
    "date": r"((event|visit|admission|exposure|treatment|diagnosis|procedure|(condition |drug exposure )?start) )?date"
}
_PERSONS = {
    "sex": r"sex|gender( concept id)?",
    "birth": r"born|dob|birth ?(date|year)?|(date|year) of birth",
    "index": r"index( date)?|diagnosed|diagnosis date|date of diagnosis|dx date",
    "end": r"(end|exit)( date)?|end of follow ?up|last (contact|follow ?up)( date)?",
    "death.column": r"died|dead|death( date)?|date of death|vital status",
    "group": r"group|cohort|role|control",
    "matched_to": r"matched( to| id)?|(case|survivor) id",
    "primary": r"primary( (cancer|site|diagnosis))?|first cancer",
}


def guess_persons(data: Dataset) -> dict[str, Any]:
    roles = named_roles(data.columns, _ID | _PERSONS)
    # OMOP's date of birth is often blank, and its year never.
    if (exact := only_named(data.columns, "birth datetime")) and not data.labels(exact).isna().any():
        roles["birth"] = exact
    if "death.column" in roles and len(levels := data.labels(roles["death.column"]).categories) < 5:
        answers = [answer(one) for one in levels]
        if None not in answers and 1 in answers:
            roles["death.values"] = [one for one, said in zip(levels, answers, strict=True) if said == 1]
    if group := roles.pop("group", None):
        levels = data.labels(group).categories
        controls = [
            one
            for one in levels
            if is_named("controls?|comparisons?|referents?", one) or (is_named("control", group) and answer(one) == 1)
        ]
        roles |= {"group": group, "controls": controls} if controls else {}
    return roles


def guess_exposures(data: Dataset) -> dict[str, Any]:
    named = {"name": r"exposure|name|treatment|drug|cause|code|(drug|procedure) concept id", "dose": r"dose( \w+)?"}
    roles = named_roles(data.columns, _ID | _DATE | named)
    if "name" not in roles:
        roles.pop("dose", None)
        answered = [
            name for name in data.columns if name not in roles.values() and len(data.labels(name).categories) < 4
        ]
        each = [name for name in answered if None not in map(answer, data.labels(name).categories)]
        roles |= {"each": each} if each else {}
    return roles


def guess_diagnoses(data: Dataset) -> dict[str, Any]:
    roles = named_roles(data.columns, _ID | _DATE | {"version": r"icd version"})
    pattern = r"(code|icd( ?(9|10))?( code)?|h?dia(g|gnos|gnosis)?|dx) ?\d*"
    codes = [name for name in data.columns if is_named(pattern, name)]
    written, concept = (only_named(data.columns, f"condition {name}") for name in ("source value", "concept id"))
    if not codes and written and is_icd(data, [written]):
        return roles | {"code": [written]}
    if codes := codes or list(filter(None, [concept])):
        roles |= {"code": codes} | ({} if is_icd(data, codes[:1]) and codes != [concept] else {"code_system": "other"})
    return roles


def guess_events(data: Dataset) -> dict[str, Any]:
    roles = guess_diagnoses(data) | named_roles(data.columns, {"source": r"source|register|setting|care type"})
    registers = data.labels(roles["source"]).categories if "source" in roles else ()
    if outpatient := [one for one in registers if is_named("out ?patient", one)]:
        roles["outpatient"] = outpatient
    return roles


def guess_deaths(data: Dataset) -> dict[str, Any]:
    return named_roles(data.columns, _ID | {"date": r"(death )?date|date of death|died"})


def guess_observation(data: Dataset) -> dict[str, Any]:
    ends = {end: rf"(observation period )?{end}( date)?" for end in ("start", "end")}
    return named_roles(data.columns, _ID | ends)


def guess_mapping(data: Dataset) -> dict[str, Any]:
    return named_roles(data.columns, {"code": r"code|from|source( code)?|icd ?[789].*", "to": r"to|target|icd ?10.*"})


def guess_population(data: Dataset) -> dict[str, Any]:
    return named_roles(
        data.columns,
        {
            "age": r"age( group| band)?",
            "sex": r"sex|gender",
            "period": r"period|(calendar )?years?",
            "code": r"code|outcome|cause|icd( ?10)?( code)?",
            "value": r"rate|cases|deaths|count|events",
            "person_years": r"person years|population|pyrs?",
        },
    )


def guess_titles(data: Dataset) -> dict[str, Any]:
    return named_roles(
        data.columns,
        {"code": r"code|icd( ?10)?( code)?|concept id", "title": r"title|name|description|label|concept name"},
    )
