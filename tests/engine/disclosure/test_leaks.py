"""Identifiers, dates, rare levels and hostile labels are planted in each analysis's input."""

import io
import re
import socket
import tomllib
import zipfile

import numpy as np
import pandas as pd
import pytest
from pypdf import PdfReader

from obverse.engine import ExportSettings, Task, build_study, export_result, load_study, run_study
from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.analyses.examples import example_study
from obverse.engine.cli import commands
from obverse.engine.disclosure.release import release
from obverse.engine.results.result import Kind
from support.imaging.phantoms import phantoms
from support.late_effects.simulated_registry import example_plan, registry
from support.simulated_surveillance import patients
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, small_cases

pytestmark = pytest.mark.slow

HOSTILE = ["=1+1", "<b>x</b>", "$x^$", "../x"]
SECRETS = ("ZQX", "Astronaut", "1987-06-05", "17.31415", "hidden-folder")


def planted(frame):
    """With a first column of identifiers, one of which the study leaves out by name."""
    frame.insert(0, "patient_id", [f"ZQX{number:05}" for number in range(len(frame))])
    return frame.assign(seen="1987-06-05", job=np.append(["Astronaut"] * 3, np.resize(HOSTILE, len(frame) - 3)))


WITHOUT_ONE = {"drop": {"patient_id": ["ZQX00007"]}}


def risk(folder):
    changes = {
        "cases.restricted": True,
        "cases.covariates": ["job"],
        "cases.drop": WITHOUT_ONE["drop"],
        "title": " ".join(HOSTILE),
    }
    return SmallStudy(folder, changes, planted(small_cases()), INCIDENCE, PREVALENCE).study()


def surveillance(folder):
    frame = planted(patients(150, 1, 1))
    frame.loc[0, ["months", "died", "first_event", "first_event_months"]] = 17.31415, 1, "death", 17.31415
    frame.to_csv(folder / "patients.csv", index=False)
    own = {"file": str(folder / "patients.csv"), "time": "months", "died": "died", **WITHOUT_ONE}
    cohort = {"name": " ".join(HOSTILE), "preset": "HPV-negative, as published", "calibrate": own, "validate_on": own}
    return build_study({"analysis": "surveillance", "cohort": [cohort]}, folder)


def late_effects(folder):
    own = registry(2, 700, controls=300, plan=example_plan)
    for table in (own.persons, own.exposures, own.events):
        table["id"] = table["id"].str.replace("S", "ZQX")
    few = own.persons.query("exit > '2015' and group == 'survivor'").head(4)
    own.exposures = pd.concat([own.exposures, few[["id"]].assign(exposure="Astronaut")])
    own.exposures = own.exposures.replace(
        dict(zip(["Cisplatin", "Neck radiation", "Nephrectomy", "Brain surgery"], HOSTILE, strict=True))
    )
    rare = pd.DataFrame({"id": [*few["id"], "ZQX-unknown"], "date": "2014-12-01", "code": "Q89", "source": "inpatient"})
    own.events = pd.concat([own.events.astype(str), rare, rare.assign(date="1987-06-05")])
    review = [{"exposure": "Astronaut", "code": "Q89", "note": "ZQX000001"}]
    return own.study(folder, persons={"drop": {"id": "ZQX000007"}}, review=review)


def imaging(folder):
    values = phantoms(folder, 52, ["T2"])
    table = planted(pd.read_csv(folder / "simulated_patients.csv"))
    table.loc[9, "image"] = "ZQX00009.nii"
    table.to_csv(folder / "simulated_patients.csv", index=False)
    values["images"] |= {"id": "patient_id", "label": "hpv", "describe": ["job", "age"], **WITHOUT_ONE}
    return build_study(values | {"validation": {"most_candidates": 4, "repeats": 2, "permutations": 19}}, folder)


def everything_in(file):
    content = file.read_bytes()
    if file.suffix == ".xlsx":
        with zipfile.ZipFile(file) as book:
            content = b"".join(map(book.read, book.namelist()))
    elif file.suffix == ".pdf":
        content = f"{(pdf := PdfReader(file)).metadata} {' '.join(page.extract_text() for page in pdf.pages)}".encode()
    elif file.suffix == ".png":
        content = content[: content.index(b"IDAT")]
    return re.sub(r"base64,[\w+/=]+", "", content.decode(errors="replace"))


@pytest.fixture(scope="module", params=[risk, surveillance, late_effects, imaging])
def ran(request, tmp_path_factory):
    study = request.param(tmp_path_factory.mktemp("hidden-folder"))
    return study, run_study(study, task=Task((log := []).append)), log


def test_nothing_planted_leaves_and_labels_stay_text(ran, tmp_path):
    _, result, log = ran
    exported = export_result(result, tmp_path / "out", ExportSettings(figures=("svg", "png"), dpi=72), draws=True)
    texts = {file.name: everything_in(file) for file in exported.files} | {"log": f"{log} {exported.withheld}"}
    assert [(name, secret) for name, text in texts.items() for secret in SECRETS if secret in text] == []
    assert {file.parent for file in tmp_path.rglob("*") if file.is_file()} == {tmp_path / "out"}
    assert all(re.fullmatch(r"[\w-]+\.\w+", name) for name in texts if name != "log")
    assert (
        "&lt;b&gt;x" in texts["report.html"]
        and "<b>x" not in texts["report.html"]
        and "<f>" not in texts["tables.xlsx"]
    )
    for name in (name for name in texts if name.endswith(".csv")):
        assert not pd.read_csv(io.StringIO(texts[name]), dtype="str").stack().str.startswith("=").any(), name
    assert tomllib.loads(texts["study.toml"])["analysis"] == ran[0].settings.analysis
    assert {layer.table for chart in exported.release.result.charts for layer in chart.layers} <= {
        name.removeprefix("figure-data-").removesuffix(".csv") for name in texts
    }


@pytest.mark.parametrize(("name", "lowest", "base"), [("cms", 11, 1), ("uscs", 16, 1), ("uk", 10, 5)])
def test_each_profiles_counts(ran, name, lowest, base):
    whole, released, seen = ran[1], release(ran[1], profile=name, earlier=()).result, 0
    for table in released.tables:
        for column in (one for one in whole.table(table.name).columns if one.kind == Kind.COUNT):
            if len(table.frame) == len(column.counts):
                counts = table.frame[column.name][
                    [any(whole.ledger.restricted[entry] for entry in row) for row in column.counts]
                ].dropna()
                seen += len(counts)
                assert not (counts.between(int(name == "cms"), lowest - 1) | (counts % base > 0)).any(), (
                    table.name,
                    column.name,
                )
    assert seen or ran[0].settings.analysis == "surveillance"


def test_a_fault_is_logged_without_its_message(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("platformdirs.user_log_path", lambda *_, **__: tmp_path / "log")
    monkeypatch.setattr("obverse.engine.analyses.studies.load_study", lambda _: int("ZQX00001"))
    assert commands.execute(commands.parse(["run", "study", "--out", str(tmp_path)])) == 1
    said = capsys.readouterr().err + (tmp_path / "log" / "faults.log").read_text()
    assert "ValueError" in said and "commands.py" in said and "ZQX" not in said


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_every_example_runs_without_a_network(analysis, tmp_path, monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("a socket was asked for"))
    study = load_study(example_study(analysis))
    if analysis.name == "imaging":
        study = study.changed({"validation": {"most_candidates": 4, "repeats": 2, "permutations": 19}})
    result = run_study(study)
    assert export_result(result, tmp_path, ExportSettings(figures=("svg",), charts=(result.charts[0].name,))).files
