import json
import subprocess
import sys
from pathlib import Path

import arviz_base
import numpy as np
import pandas as pd
import pytest
import xarray

from obverse.engine import load_study
from obverse.engine.cli import commands
from support.small_risk import SmallStudy

MAIN = Path(__file__).resolve().parents[3] / "main.py"


def obverse(*words):
    return commands.execute(commands.parse([str(word) for word in words]))


@pytest.mark.slow
def test_the_example_runs_without_qt_and_is_labelled_as_simulated(tmp_path):
    assert obverse("example", "risk", tmp_path / "study") == 0
    before = sorted((tmp_path / "study").iterdir())
    words = ["run", tmp_path / "study" / "risk.obverse", "--out", tmp_path / "out", "--draws"]
    ran = subprocess.run([sys.executable, "-X", "importtime", MAIN, *words], capture_output=True, text=True, check=True)
    assert "PySide6" not in ran.stderr and "Warning" not in ran.stderr
    assert ran.stdout.startswith("Simulated cases") and "per 10,000 per year" in ran.stdout
    assert sorted((tmp_path / "study").iterdir()) == before

    summary = json.loads((tmp_path / "out" / "summary.json").read_text())
    assert summary["cases_used"] == 8106 and summary["converged"] is True and summary["simulated"]
    assert summary["rhat_max"] <= 1.01 and summary["ess_min"] >= 400 and summary["fit_cpu_seconds"] > 0
    shares = pd.read_csv(tmp_path / "out" / "risk.csv").query("quantity == 'exposed_share'")
    draws = arviz_base.convert_to_datatree(xarray.open_datatree(tmp_path / "out" / "posterior.nc"))
    assert draws.posterior["exposed_share"].dims == ("chain", "draw", "stratum")
    np.testing.assert_allclose(draws.posterior["exposed_share"].median(["chain", "draw"]), shares["median"])
    assert (tmp_path / "out" / "risk.png").stat().st_size > 20_000


def test_an_example_never_overwrites_a_users_file(tmp_path, capsys):
    (tmp_path / "risk.obverse").write_text("mine")
    assert obverse("example", "risk", tmp_path) == 2
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "no such file"),
        ("analysis = risk", "line 1"),
        ('analysis = "rsik"', "Did you mean 'risk'"),
        ('format = 2\nanalysis = "risk"', "newer Obverse"),
        ('analysis = "risk"\nstrta = ["age"]', "Did you mean 'strata'"),
    ],
)
def test_a_bad_study_gets_one_line_and_writes_nothing(tmp_path, capsys, text, words):
    if text:
        (tmp_path / "a.obverse").write_text(text)
    assert obverse("run", tmp_path / "a.obverse", "--out", tmp_path / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "a.obverse" in line and words in line
    assert not (tmp_path / "out").exists()


def test_an_unwritable_folder_is_refused_before_the_fit(tmp_path, capsys):
    SmallStudy(tmp_path).study().save(tmp_path / "a.obverse")
    assert obverse("run", tmp_path / "a.obverse", "--out", tmp_path / "registry.csv" / "out") == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "Cannot write to" in line


def test_saving_elsewhere_keeps_the_files_and_saving_again_keeps_the_comments(tmp_path):
    study = SmallStudy(tmp_path, {"cases.columns": {"file": "marital"}}).study()
    path = tmp_path / "elsewhere" / "a.obverse"
    path.parent.mkdir()
    study.save(path)
    path.write_text("# my note\n" + path.read_text())
    load_study(path).changed({"level": 0.9}).save(path)
    again = load_study(path)
    assert path.read_text().startswith("# my note") and again.settings.level == 0.9
    assert again.settings.cases.file == ("../registry.csv",) and again.settings.cases.columns == {"file": "marital"}
    assert [file.resolve() for file in again.input_files()] == study.input_files()


def test_inspect_describes_a_table_or_prints_it_as_read(tmp_path, capsys):
    path = tmp_path / "rates.csv"
    path.write_text("Rates\n\nage;Count;Population;note\n<1;Suppressed;1.234,5;=1+1\n1-4;20;2.000;\n", encoding="utf-8")
    assert obverse("inspect", path) == 0
    described = capsys.readouterr().out
    for words in ("2 rows and 4 columns", "semicolon", "1 withheld", "count = 'Count'", "Above the table"):
        assert words in described
    assert obverse("inspect", path, "--csv") == 0
    assert capsys.readouterr().out == "age,Count,Population,note\n<1,,1234.5,'=1+1\n1-4,20,2000,\n"


def test_inspect_asks_about_an_ambiguous_date(tmp_path, capsys):
    (path := tmp_path / "seen.csv").write_text("id,seen\na,03/04/2010\n")
    assert obverse("inspect", path, "--csv") == 2
    assert "Set --date-order" in capsys.readouterr().err
    assert obverse("inspect", path, "--csv", "--date-order", "day first") == 0
    assert capsys.readouterr().out == "id,seen\na,2010-04-03\n"
