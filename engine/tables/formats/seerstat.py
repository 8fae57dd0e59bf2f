"""SEER*Stat exports: delimited text, with a dictionary (.dic) that names its columns and labels its codes."""

import configparser
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import pyarrow as pa

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.formats.decoding import as_utf8
from obverse.engine.tables.formats.delimited import read_delimited
from obverse.engine.tables.formats.neighbours import Neighbours, stem
from obverse.engine.tables.reading import SEPARATORS, Reading
from obverse.engine.tables.sheet import Sheet, name_columns, with_labels

_START = re.compile(rb"(\xef\xbb\xbf)?\s*\[System\]")
_FLAGGED_NUMBER = re.compile(r"\s*[~^#*+@&!†‡]*(-?[\d,]*\.?\d+%?)[~^#*+@&!†‡]*\s*")


@dataclass(frozen=True)
class Dictionary:
    name: str
    variables: tuple[str, ...]
    labels: Mapping[str, Mapping[str, str]]
    """For each variable that is exported as codes, their labels."""
    options: Mapping[str, str]
    """Those of the system, the session and the export, in lower case."""
    data_file: str = ""


def parse_dictionary(text: str, name: str) -> Dictionary:
    parser = configparser.ConfigParser(
        delimiters=["="], comment_prefixes=(), strict=False, interpolation=None, allow_no_value=True
    )
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_file(line.strip() for line in re.split(r"\r\n?|\n", text.removeprefix("\ufeff")))
    except configparser.Error:
        raise InputError(f"{name} is a SEER*Stat dictionary that is damaged. Export the table again.") from None
    options = {
        key.casefold(): value or ""
        for section in ("System", "Session Options", "Export Options")
        if parser.has_section(section)
        for key, value in parser[section].items()
    }
    # A survival export lists the variables of each kind of page; its rows are those of the first.
    listing: Mapping[str, str] = next(
        (parser[section] for section in parser.sections() if section.endswith("Variables")), {}
    )
    numbered = {int(found[1]): listing[key] for key in listing if (found := re.fullmatch(r"Var(\d+)Name", key))}
    if not numbered or not all(numbered.get(number) for number in range(1, len(numbered) + 1)):
        raise InputError(f"{name} is a SEER*Stat dictionary that is cut short or lacks variables. Export it again.")
    variables = tuple(numbered[number] for number in sorted(numbered))
    labels = {
        variable: {code: re.sub(r'^"(.*)"$', r"\1", label) for code, label in parser[section].items() if label}
        for variable in variables
        if options.get("variable format", "").casefold() == "numeric"
        and parser.has_section(section := f"Format={variable}")
    }
    return Dictionary(name, variables, labels, options)


def find_dictionary(data: bytes, name: str, beside: Neighbours, task: Task) -> Dictionary | None:
    """The dictionary that this file is, or that lies beside it and describes it."""
    chosen = _START.match(data) is not None
    own = beside.own if chosen else beside.find(f"{stem(beside.own)}.dic")
    if own is None or not _START.match(content := data if chosen else beside.read(own)):
        return None
    dictionary = parse_dictionary(as_utf8(content, None, own, task)[0].decode(errors="replace"), own)
    found = _data_file(dictionary, beside)
    if chosen and found is None:
        raise InputError(
            f"{name} is a SEER*Stat dictionary of {counted(len(dictionary.variables), 'variable')} "
            f"({quoted(dictionary.variables, 40)}), and holds no rows. Put its data file, "
            f"{_exported_as(dictionary) or 'with the same name'}, in the same folder."
        )
    return replace(dictionary, data_file=found) if found and (chosen or found == beside.own) else None


def _exported_as(dictionary: Dictionary) -> str:
    return PureWindowsPath(dictionary.options.get("output filename", "")).name


def _data_file(dictionary: Dictionary, beside: Neighbours) -> str | None:
    """The stored path is the author's, and both files may have been renamed since."""
    exported, own = _exported_as(dictionary), stem(dictionary.name)
    endings = (exported[len(stem(exported)) :], ".txt", ".csv", ".txt.gz", ".csv.gz", ".gz", ".tsv", ".dat")
    names = [*(own + ending for ending in endings), exported, f"{exported}.gz"]
    return next(filter(None, map(beside.find, names)), None)


def read_export(data: bytes, name: str, dictionary: Dictionary, reading: Reading, task: Task) -> Sheet:
    options = dictionary.options
    stated = {
        "separator": reading.separator or SEPARATORS.get(re.sub(r"\W", "", options.get("field delimiter", "").lower())),
        "header_row": int(options.get("variable names included", "").casefold() == "true")
        if reading.header_row is None
        else reading.header_row,
    }
    sheet = read_delimited(data, name, reading.model_copy(update=stated), task, bare=True)
    if sheet.table.num_columns != len(dictionary.variables):
        raise InputError(
            f"{name} has {counted(sheet.table.num_columns, 'column')}, but {dictionary.name} lists "
            f"{counted(len(dictionary.variables), 'variable')}. They are not from one export: export both again, or "
            "move the dictionary away."
        )
    columns = []
    for variable, column in zip(dictionary.variables, sheet.table.columns, strict=True):
        task.check()
        labels = dictionary.labels.get(variable)
        if labels is None and options.get("flags included", "").casefold() == "true":
            labels = _unflagged(column)
        columns.append(with_labels(column, labels) if labels else column)
    names, renamed = name_columns(dictionary.variables, name)
    notes = [f"Columns and codes are named by {dictionary.name}."]
    if per := options.get("ratesascasesper", "").replace(",", ""):
        notes += [f"Rates are per {int(per):,}."] if per.isdecimal() else []
    if database := options.get("database name"):
        notes.append(f"Database: {database}")
    kind = f"SEER*Stat {options.get('type', '').lower()} export".replace("  ", " ")
    return replace(
        sheet,
        table=pa.table(columns, names),
        how_read=sheet.how_read | {"format": kind},
        notes=(*notes, *sheet.notes, *renamed),
        usual_decimal=".",
    )


def _unflagged(column: pa.ChunkedArray) -> dict[str, str]:
    """A statistic's numbers without their footnote marks. A column with any word is labels, such as '85+'."""
    cells = column.unique().to_pylist()
    if any(re.search(r"[^\W\d_]|\d-\d", cell) for cell in cells if cell != "NA"):
        return {}
    return {cell: found[1] for cell in cells if (found := _FLAGGED_NUMBER.fullmatch(cell)) and found[1] != cell}
