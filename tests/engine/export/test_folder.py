import csv
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import validate
from obverse.engine.base.task import Cancelled, Task
from obverse.engine.export import writers
from obverse.engine.export.folder import check_folder, export_result
from obverse.engine.export.settings import ExportSettings
from obverse.engine.results.result import Column, Kind, Table

TABLES = ExportSettings(report=(), figures=())
CSV = ExportSettings(report=(), figures=(), tables=("csv",))


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("settings", [None, CSV])
def test_the_studys_own_export_section_holds_unless_it_is_overridden(result, tmp_path, settings):
    stated = {"export": {"disclosure": "uk", "figures": [], "report": [], "tables": ["xlsx"]}}
    result = replace(result, provenance=replace(result.provenance, settings=stated))
    exported = export_result(result, tmp_path, settings)
    assert "rounded" in exported.release.rule
    assert (tmp_path / "tables.xlsx").exists() == (settings is None)


def test_the_default_export(result, tmp_path):
    exported = export_result(result, tmp_path / "new" / "out")
    names = [
        "00-output-check.csv",
        "risk.png",
        "risk.pdf",
        "sites.png",
        "sites.pdf",
        "risk.csv",
        "sites.csv",
        "summary.json",
        "study.toml",
        "tables.xlsx",
        "report.html",
        "report.pdf",
        "about.txt",
    ]
    assert [path.name for path in exported.files] == names
    assert sorted(contents(tmp_path / "new" / "out")) == sorted(names)
    about = exported.files[-1].read_text(encoding="utf-8")
    for expected in (result.title, result.simulated, "Most had 410 cases.", "obverse 0.1.0", *exported.withheld):
        assert expected in about
    assert f"{hashlib.sha256(exported.files[1].read_bytes()).hexdigest()}  risk.png" in about


def test_tables_hold_exact_values_and_say_that_they_are_simulated(result, tmp_path):
    export_result(result, tmp_path, TABLES)
    header, infants, _, adults, _ = rows(tmp_path / "risk.csv")
    assert header == ["age", "cases", "median", "thin", "share", "basis", "note", "simulated"]
    assert infants == ["<1", "", "", "", "0.5", "some cases", "withheld: cases, median, thin", "True"]
    assert adults[:4] == ["5-84", "410", repr(0.1 + 0.2), "False"]
    assert json.loads((tmp_path / "summary.json").read_text()) == {
        "cases": 440,
        "infants": None,
        "converged": True,
        "rhat": None,
        "note": "withheld: infants",
        "simulated": result.simulated,
    }
    book = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    assert book.sheetnames == ["risk", "sites", "summary", "About"]
    sheet = list(book["risk"].values)
    assert list(sheet[0]) == header
    assert sheet[1][:4] == ("<1", None, None, None)
    assert sheet[3] == ("5-84", 410, pytest.approx(0.3), False, 0.7, "410 cases", None, True)
    assert book["About"]["A2"].value == result.simulated


def test_real_data_are_not_called_simulated(result, tmp_path):
    export_result(replace(result, simulated=""), tmp_path, CSV)
    assert not any(b"simulated" in content for content in contents(tmp_path).values())


def test_arviz_reads_the_draws(result, tmp_path):
    import arviz

    export_result(result, tmp_path, CSV, draws=True)
    with arviz.from_netcdf(tmp_path / "posterior.nc") as stored:
        risk = stored["posterior"]["risk"]
        assert stored.attrs["simulated"] == result.simulated
        assert risk.dims == ("chain", "draw", "stratum")
        assert np.isnan(risk.sel(stratum=["<1", "1-4"])).all()
        assert np.array_equal(risk.sel(stratum="85+"), result.draws[0].values[:, :, 3])


def test_a_figure_does_not_depend_on_withheld_values(result, tmp_path):
    settings = ExportSettings(figures=("png",), tables=(), charts=("risk",), dpi=72)

    def drawn(medians, settings=settings):
        risk = replace(result.table("risk"), frame=result["risk"].assign(median=medians))
        return (
            export_result(replace(result, tables=(risk, *result.tables[1:])), tmp_path, settings).files[1].read_bytes()
        )

    plain = drawn([0.9, 0.8, 0.3, 0.1])
    assert drawn([50, 0.01, 0.3, 0.1]) == plain
    assert drawn([0.9, 0.8, 0.3, 0.2]) != plain
    assert drawn([0.9, 0.8, 0.3, 0.1], settings.model_copy(update={"log_axis": True})) != plain


def test_users_text_stays_text(result, tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", " =1", "\t=1", "-2+3+cmd|'x'!A0"]
    plain = ["<1", "85+", "-0.2", "+", "-", "-1e-3", "007", "Māori, ≥65", "a\r=1", "{=1}", "<r>x</r>", "http://a.test"]
    columns = (Column("=label", "Label", Kind.LABEL), Column("value", "Value", Kind.PUBLIC))
    table = Table(
        "labels", "Labels", pd.DataFrame({"=label": pd.Categorical(formulas + plain), "value": -0.5}), columns
    )
    export_result(replace(result, title="=TITLE()", tables=(table,), simulated=""), tmp_path, TABLES)
    labels = ["'=label", *(f"'{text}" for text in formulas), *plain]
    assert rows(tmp_path / "labels.csv") == [[label, "-0.5" if row else "value"] for row, label in enumerate(labels)]
    book = openpyxl.load_workbook(tmp_path / "tables.xlsx")
    cells = [*book["labels"]["A"], book["About"]["A1"]]
    assert [cell.value.replace("_x000D_", "\r") for cell in cells] == ["=label", *formulas, *plain, "=TITLE()"]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_an_empty_table_keeps_its_header(result, tmp_path):
    table = Table("none", "None", pd.DataFrame({"a": pd.Series([], dtype="str")}), (Column("a", "A", Kind.LABEL),))
    export_result(replace(result, tables=(table,)), tmp_path, TABLES)
    assert rows(tmp_path / "none.csv") == [["a", "simulated"]]


def test_old_outputs_go_and_other_peoples_work_stays(result, tmp_path):
    export_result(result, tmp_path, TABLES, draws=True, records=True)
    (tmp_path / "mine.csv").write_text("mine")
    (tmp_path / "tables.xlsx").write_text("edited")
    exported = export_result(result, tmp_path, CSV)
    assert sorted(contents(tmp_path)) == sorted(
        [
            "00-output-check.csv",
            "about.txt",
            "risk.csv",
            "sites.csv",
            "summary.json",
            "study.toml",
            "mine.csv",
            "outdated-1-tables.xlsx",
        ]
    )
    assert [path.read_text() for path in exported.set_aside] == ["edited"]


def test_a_file_that_is_not_ours_is_set_aside(result, tmp_path):
    for name in ("about.txt", "risk.csv", "outdated-1-risk.csv"):
        (tmp_path / name).write_text(name)
    export_result(result, tmp_path, CSV)
    kept = {name: content for name, content in contents(tmp_path).items() if name.startswith("outdated")}
    assert kept == {
        "outdated-1-about.txt": b"about.txt",
        "outdated-1-risk.csv": b"outdated-1-risk.csv",
        "outdated-2-risk.csv": b"risk.csv",
    }


def test_an_input_is_never_overwritten(result, tmp_path):
    (tmp_path / "risk.csv").write_bytes(b"input")
    provenance = replace(result.provenance, inputs=(("risk.csv", hashlib.sha256(b"input").hexdigest()),))
    with pytest.raises(InputError, match=r"input risk\.csv.*another folder"):
        export_result(replace(result, provenance=provenance), tmp_path, CSV)
    with pytest.raises(InputError, match=r"input risk\.csv.*another folder"):
        check_folder(tmp_path, [tmp_path / "risk.csv"])
    check_folder(tmp_path / "out", [tmp_path / "risk.csv"])
    assert contents(tmp_path) == {"risk.csv": b"input"}


def test_an_unwritable_folder_gets_one_message(result, tmp_path):
    (tmp_path / "file").touch()
    for attempt in (lambda folder: check_folder(folder, []), lambda folder: export_result(result, folder, CSV)):
        with pytest.raises(InputError, match=r"Cannot write to .*out"):
            attempt(tmp_path / "file" / "out")


@pytest.mark.parametrize("mishap", ["cancel", "full disk", "open in Excel"])
def test_a_mishap_leaves_the_folder_as_it_was(result, tmp_path, monkeypatch, mishap):
    export_result(result, tmp_path, CSV, records=True)
    before = contents(tmp_path)
    task = Task(lambda progress: mishap == "cancel" and progress.detail == "tables.xlsx" and task.cancel())
    rename = Path.replace

    def full(*_):
        raise OSError(28, "")

    def locked(source, destination):
        if destination == tmp_path / "tables.xlsx":
            raise OSError(13, "")
        return rename(source, destination)

    if mishap == "full disk":
        monkeypatch.setattr(writers, "workbook", full)
    if mishap == "open in Excel":
        monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(Cancelled if mishap == "cancel" else InputError) as failure:
        export_result(replace(result, simulated=""), tmp_path, TABLES, task=task)
    assert mishap == "cancel" or str(tmp_path / "tables.xlsx") in failure.value.message
    assert contents(tmp_path) == before


def test_bad_settings_are_refused(result, tmp_path):
    with pytest.raises(InputError, match="pixels"):
        validate(ExportSettings, {"width_mm": 600, "height_mm": 600, "dpi": 1200})
    validate(ExportSettings, {"width_mm": 600, "height_mm": 600, "dpi": 1200, "figures": ["pdf"]})
    with pytest.raises(InputError, match="Did you mean 'risk'"):
        export_result(result, tmp_path, ExportSettings(charts=("rsik",)))
