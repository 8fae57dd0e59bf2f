"""Finds the formulas of an xlsx sheet that give no value, which calamine reads as it does an empty cell."""

import re
from collections import Counter
from dataclasses import replace
from html import unescape

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import listed
from obverse.engine.tables.formats.archive import Archive
from obverse.engine.tables.sheet import Sheet

_FORMULA = re.compile(rb"<c ([^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(?:<v>([^<]*)</v>|(<is>))?")
_PLACE = re.compile(rb'\br="([A-Z]+)(\d+)"')
_ADVICE = "Open the workbook in a spreadsheet program, let it calculate, and save it."


def with_formulas_named(sheet: Sheet, archive: Archive, title: str, headings: dict[int, str]) -> Sheet:
    """`headings` are those of the table's columns, by their place in the sheet from 0."""
    try:
        book = archive.read("xl/workbook.xml").decode(errors="replace")
        content = archive.read(_part_of(title, book, archive))
    except (KeyError, InputError):  # another kind of workbook
        return sheet
    formulas = _FORMULA.findall(content) if b"</f>" in content else []
    # A program that writes formulas without working them out may store a zero for each, and ask Excel to calculate.
    zeros = 'fullCalcOnLoad="1"' in book and all(value == b"0" for _, value, _ in formulas)
    unworked, failed = [], []
    rows = set(sheet.rows.tolist()) if formulas else set()
    for about, value, inline in formulas:
        place = _PLACE.search(about)
        if place and int(place[2]) in rows and (heading := headings.get(_column_place(place[1]))):
            cell = (heading, (place[1] + place[2]).decode())
            if b't="e"' in about:
                failed.append(cell)
            elif zeros or not (value or inline or b't="str"' in about):
                unworked.append(cell)

    notes, unusable = [], dict(sheet.unusable)
    if unworked:
        cells = listed(cell for _, cell in unworked)
        read_as = "0" if zeros else "missing"
        notes.append(f"{sheet.name} has a formula with no stored value in {cells}, read as {read_as}. {_ADVICE}")
    if failed:
        cells = listed(cell for _, cell in failed)
        notes.append(f"{sheet.name} has a formula that gives an error in {cells}, read as missing.")
    for heading, count in Counter(heading for heading, _ in unworked).items():
        if 2 * count >= len(rows):
            unusable[heading] = f"its formulas have no stored values. {_ADVICE}"
    return replace(sheet, notes=(*notes, *sheet.notes), unusable=unusable)


def _part_of(title: str, book: str, archive: Archive) -> str:
    links = archive.read("xl/_rels/workbook.xml.rels").decode(errors="replace")
    link = {sheet["name"]: sheet["id"] for sheet in _elements("sheet", book)}[title]
    target = {one["Id"]: one["Target"] for one in _elements("Relationship", links)}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"


def _elements(tag: str, xml: str) -> list[dict[str, str]]:
    """The attributes of each, without their namespaces."""
    return [
        {key: unescape(value) for key, value in re.findall(r'(\w+)="([^"]*)"', attributes)}
        for attributes in re.findall(rf'<(?:\w+:)?{tag} ((?:[^>"]|"[^"]*")*)>', xml)
    ]


def _column_place(letters: bytes) -> int:
    place = 0
    for letter in letters:
        place = 26 * place + letter - ord("A") + 1
    return place - 1
