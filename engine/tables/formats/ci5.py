"""IARC's Cancer Incidence in Five Continents: four files that are read as one long table."""

import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from obverse.engine.base.arrays import Codes
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.ages import Band
from obverse.engine.tables.formats.decoding import as_utf8
from obverse.engine.tables.formats.delimited import read_delimited
from obverse.engine.tables.formats.neighbours import CI5_FILES, Neighbours
from obverse.engine.tables.formats.wide import UNKNOWN_AGE, age_columns
from obverse.engine.tables.levels import level_key, tidy
from obverse.engine.tables.reading import Reading
from obverse.engine.tables.sheet import Sheet

_CASES, _POPULATIONS, _REGISTRIES, _SITES = CI5_FILES
_REGISTRY = re.compile(r"\s*(\d+)[\s,]+\*?\s*(.*?)(?::\s*(.*?))?(?:\s*\(?(\d{4}(?:\s*[-,]\s*\d{4})*)\)?)?\s*")
_SITE = re.compile(r"\s*(\d+)\s*\t\s*(?:(\S*)\s*\t\s*)?(.*?)\s*")
_SEXES = {1: "Male", 2: "Female"}


def is_cases(sheet: Sheet, beside: Neighbours) -> bool:
    headings = sheet.table.column_names
    keyed = [level_key(heading) for heading in headings[:3]] == ["registry", "sex", "cancer"]
    return keyed and "n" in age_columns(headings) and beside.find(_POPULATIONS) is not None


def assemble(cases: Sheet, beside: Neighbours, task: Task) -> Sheet:
    """One row for each population, sex, site and age band."""
    own = beside.find(_POPULATIONS) or ""
    populations = read_delimited(beside.read(own), own, Reading(file=(own,)), task)
    counted = age_columns(cases.table.column_names)["n"]
    followed = age_columns(populations.table.column_names).get("p", {})
    if not counted.keys() - {None} <= followed.keys():
        raise InputError(f"{own} lacks some of the age bands of {cases.name}. Download both again.")
    registry, sex, site = (_codes(cases, heading) for heading in cases.table.column_names[:3])
    keys = zip(*(_codes(populations, heading) for heading in populations.table.column_names[:2]), strict=True)
    row_of = {key: row for row, key in enumerate(keys)}
    partner = np.array([row_of.get(key, -1) for key in zip(registry, sex, strict=True)])
    if (partner < 0).any():
        raise InputError(f"{own} has no population for registry {registry[partner < 0][0]}. Download it again.")

    bands = sorted(band for band in counted if band)
    order: list[Band | None] = [*bands, *([None] if None in counted else [])]
    count = np.column_stack([_numbers(cases, counted[band]) for band in order])
    years = np.column_stack(
        [_numbers(populations, followed[band]) if band in followed else np.zeros(len(row_of)) for band in order]
    )[partner]
    # A registry with fewer age groups has an earlier open band, and zeros after it.
    stated = next((heading for heading in populations.columns if re.match("(?i)age_?gr", heading)), None)
    last = np.minimum(_codes(populations, stated)[partner], len(bands)) - 1 if stated else np.full(len(sex), -1)
    last[last < 0] = len(bands) - 1
    place = np.arange(len(order))
    beyond = (place > last[:, None]) & (place < len(bands))
    for amounts in (count, years):
        amounts[np.arange(len(last)), last] += np.nansum(np.where(beyond, amounts, 0), axis=1)
    row, age = np.nonzero(~beyond)
    ages = [band.label if band else UNKNOWN_AGE for band in order] + [f"{band.lower:g}+" for band in bands]

    registries, sites = _lookup(beside, _REGISTRIES, _REGISTRY, task), _lookup(beside, _SITES, _SITE, task)
    task.check()

    def named(codes: Codes, names: dict[int, str], otherwise: str | None = None) -> pa.Array:
        distinct, position = np.unique(codes, return_inverse=True)
        labels = [names.get(code) or (str(code) if otherwise is None else otherwise) for code in distinct]
        return pa.DictionaryArray.from_arrays(position.astype(np.int32)[row], labels)

    def part(lines: dict[int, tuple[str, ...]], place: int) -> dict[int, str]:
        return {code: parts[place] for code, parts in lines.items()}

    table = {
        "Registry code": named(registry, {}),
        "Registry": named(registry, part(registries, 0)),
        "Ethnic group": named(registry, part(registries, 1), "All"),
        "Period": named(registry, part(registries, 2), ""),
        "Sex": named(sex, _SEXES),
        "Site code": named(site, {}),
        "Site": named(site, part(sites, 1)),
        "ICD-10": named(site, part(sites, 0), ""),
        "Age": pa.DictionaryArray.from_arrays(np.where(age == last[row], len(order) + age, age).astype(np.int32), ages),
        "Cases": count[row, age],
        "Person-years": years[row, age],
    }
    notes = [
        "Cases and person-years are for each registry's whole period. Registries, and their ethnic groups, may "
        "overlap, and 'All sites' is a total: keep the rows that the study needs.",
        *(f"{name} is not beside it, so those codes have no names." for name in CI5_FILES if not beside.find(name)),
    ]
    nested = {"Registry": _covering(set(map(level_key, part(registries, 0).values())))}
    how_read = {"format": "CI5 summary database"}
    return Sheet(cases.name, pa.table(table), cases.rows[row], how_read, tuple(notes), nested=nested)


def _covering(names: set[str]) -> dict[str, set[str]]:
    """For each registry, those that may hold it: its country or region, or a union of registries in its country."""
    unions = {name for name in names if re.search(r"registries|npcr", name)}
    return {
        name: {",".join(name.split(",")[:parts]) for parts in range(1, name.count(",") + 1)} & names
        | {union for union in unions - {name} if union.split(",")[0] == name.split(",")[0]}
        for name in names
    }


def _numbers(sheet: Sheet, heading: str) -> NDArray[np.float64]:
    column = sheet.columns[heading]
    return column.cells.number[column.codes]


def _codes(sheet: Sheet, heading: str) -> Codes:
    numbers = _numbers(sheet, heading)
    if np.isnan(numbers).any():
        row = sheet.rows[np.isnan(numbers)][0]
        raise InputError(f"In {sheet.name}, column '{heading}', row {row}: a CI5 code is missing. Download it again.")
    return numbers.astype(np.int64)


def _lookup(beside: Neighbours, name: str, line: re.Pattern[str], task: Task) -> dict[int, tuple[str, ...]]:
    if (own := beside.find(name)) is None:
        return {}
    text = as_utf8(beside.read(own), None, own, task)[0].decode("utf-8-sig", "replace")
    found = filter(None, map(line.fullmatch, text.splitlines()))
    return {int(parts[1]): tuple(tidy(part or "") for part in parts.groups()[1:]) for parts in found}
