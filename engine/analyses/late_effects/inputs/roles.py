"""First guesses at the columns of a registry's tables."""

from typing import Any

from obverse.engine.analyses.late_effects.inputs.codes import icd10_categories
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.guessing.answers import answer
from obverse.engine.tables.guessing.names import PERSON_ID, is_named, named_roles

_ID = {"id": rf"(?!case|record)(?:{PERSON_ID})"}  # a case is the survivor that a control is matched to
_DATE = {"date": r"((event|visit|admission|start|exposure|treatment|diagnosis) )?date"}
_PERSONS = {
    "sex": r"sex|gender",
    "birth": r"born|dob|birth ?(date|year)?|(date|year) of birth",
    "index": r"index( date)?|diagnosed|diagnosis date|date of diagnosis|dx date",
    "end": r"(end|exit)( date)?|end of follow ?up|last (contact|follow ?up)( date)?",
    "death.column": r"died|dead|death( date)?|date of death|vital status",
    "group": r"group|cohort|role|control",
    "matched_to": r"matched( to| id)?|(case|survivor) id",
}


def guess_persons(data: Dataset) -> dict[str, Any]:
    roles = named_roles(data.columns, _ID | _PERSONS)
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
    roles = named_roles(data.columns, _ID | _DATE | {"name": r"exposure|name|treatment|drug|cause|code"})
    if "name" not in roles:
        answered = [
            name for name in data.columns if name not in roles.values() and len(data.labels(name).categories) < 4
        ]
        each = [name for name in answered if None not in map(answer, data.labels(name).categories)]
        roles |= {"each": each} if each else {}
    return roles


def guess_events(data: Dataset) -> dict[str, Any]:
    roles = named_roles(data.columns, _ID | _DATE | {"source": r"source|register|setting|care type"})
    registers = data.labels(roles["source"]).categories if "source" in roles else ()
    if outpatient := [one for one in registers if is_named("out ?patient", one)]:
        roles["outpatient"] = outpatient
    if codes := [
        name for name in data.columns if is_named(r"(code|icd( ?10)?( code)?|h?dia(g|gnos|gnosis)?|dx) ?\d*", name)
    ]:
        # A blank is added so that a bare code differs from a cell that was left whole.
        sample = data.labels(codes[0]).categories[:200]
        other = sum(icd10_categories(f"{label} ") == [f"{label} "] for label in sample) > len(sample) / 2
        roles |= {"code": codes} | ({"code_system": "other"} if other else {})
    return roles


def guess_titles(data: Dataset) -> dict[str, Any]:
    return named_roles(
        data.columns,
        {"code": r"code|icd( ?10)?( code)?|concept id", "title": r"title|name|description|label|concept name"},
    )
