"""A release as CSV, JSON, a workbook and NetCDF. Nothing here accepts a result that has not been released."""

import io
import json
import math
from typing import Any

import numpy as np
import pandas as pd

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.disclosure.release import Release
from obverse.engine.export.about import sections
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.export.settings import ExportSettings

SUMMARY = "summary"
SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


def csv_text(release: Release, name: str) -> str:
    # With this line ending, a lone carriage return inside a label is quoted too.
    return inert_frame(_labelled(release, name)).to_csv(index=False, lineterminator="\r\n")


def study_text(release: Release, settings: ExportSettings) -> str:
    import tomlkit

    values = dict(release.result.provenance.settings)
    values["export"] = settings.model_dump(mode="json", exclude_defaults=True) | values["export"]
    return (
        f"# The study, without folders, and without values that the disclosure rule withholds.\n{tomlkit.dumps(values)}"
    )


def summary_text(release: Release) -> str:
    result = release.result
    values = {name: _plain(cells.iloc[0]) if len(cells) else None for name, cells in result[SUMMARY].items()}
    values = {name: None if value in (math.inf, -math.inf) else value for name, value in values.items()}
    if result.simulated:
        values["simulated"] = result.simulated
    return json.dumps(values, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def workbook(release: Release, task: Task) -> bytes:
    import xlsxwriter

    # In memory, so that nothing passes through the system's temporary folder.
    content = io.BytesIO()
    book = xlsxwriter.Workbook(content, {"in_memory": True})
    header = book.add_format({"bold": True, "bottom": 1})
    for table in release.result.tables:
        if table.plot_only:
            continue
        frame = _labelled(release, table.name)
        if len(frame) >= SHEET_ROWS or frame.shape[1] > SHEET_COLUMNS:
            raise InputError(f"The table '{table.title}' is too large for Excel. Export it as CSV.", "export.tables")
        sheet = book.add_worksheet(table.name[:31])
        for column, (name, cells) in enumerate(frame.items()):
            task.check()
            _write_cell(sheet, 0, column, str(name), header)
            for row, value in enumerate(cells, start=1):
                _write_cell(sheet, row, column, _plain(value))
            widest = 10 if cells.dtype.kind in "iufb" else max((len(str(value)) for value in cells), default=0)
            sheet.set_column(column, column, min(max(widest, len(str(name)) + 2) + 2, 70))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), frame.shape[1] - 1)
    about = book.add_worksheet("About")
    about.set_column(0, 0, 120, book.add_format({"text_wrap": True, "valign": "top"}))
    row = 0
    for heading, lines in sections(release):
        _write_cell(about, row, 0, heading, header)
        for offset, line in enumerate(lines, start=1):
            _write_cell(about, row + offset, 0, line)
        row += len(lines) + 2
    book.close()
    return content.getvalue()


def draws_file(release: Release) -> bytes:
    import xarray

    result = release.result
    attributes = {"title": result.title, "disclosure_rule": release.rule, "inference_library": "obverse"}
    if result.simulated:
        attributes["simulated"] = result.simulated
    variables = {
        draws.name: xarray.DataArray(
            draws.values,
            {"chain": range(len(draws.values)), "draw": range(draws.values.shape[1]), "stratum": list(draws.strata)},
            ("chain", "draw", "stratum"),
        )
        for draws in result.draws
    }
    groups = {"/": xarray.Dataset(attrs=attributes), "posterior": xarray.Dataset(variables, attrs=attributes)}
    return bytes(xarray.DataTree.from_dict(groups).to_netcdf(engine="h5netcdf"))


def _labelled(release: Release, name: str) -> pd.DataFrame:
    frame = release.result[name].copy(deep=False)
    if release.result.simulated and "simulated" not in frame:
        frame.insert(frame.shape[1], "simulated", True, allow_duplicates=True)
    return frame


def _plain(value: Any) -> bool | int | float | str | None:
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, bool | int | float) else str(value)


def _write_cell(sheet: Any, row: int, column: int, value: bool | float | str | None, *style: Any) -> None:
    """By type, since XlsxWriter's own `write` takes text for formulas and links."""
    if value is None or value == "":
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif not isinstance(value, str) and math.isfinite(value):
        sheet.write_number(row, column, value)
    elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a string into the file as markup; in pieces it is escaped.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
