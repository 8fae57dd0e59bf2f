import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from obverse.engine import ExportSettings, InputError, Task, WorkFolder, export_result, load_study, run_study
from obverse.engine.cli import commands
from obverse.engine.cli.verify import verify
from obverse.engine.study.run import reopen_study
from obverse.engine.study.study import work_folder
from support.small_risk import SmallStudy

STORED = Path(__file__).parents[2] / "stored"
TABLES_ONLY = {"figures": [], "report": [], "charts": [], "tables": ["csv"]}
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and resource limits")


def copied(name, folder):
    return shutil.copytree(STORED / "format-1" / name, folder / name) / "study.obverse"


def reopened(path):
    return reopen_study(load_study(path), WorkFolder(work_folder(path)), Task())


@pytest.mark.parametrize("name", ["risk", "surveillance", "late_effects", "imaging"])
def test_a_format_1_study_reopens_on_its_results(tmp_path, name):
    path = copied(name, tmp_path)
    assert reopened(path).outdated == load_study(path).analysis.format_1_fault
    assert ("before the prevalence was pooled" in reopened(path).outdated) == (name == "risk")
    found = next(table for table in reopened(path).tables if len(table.frame)).frame.to_csv(index=False)
    expected = pd.read_csv(path.with_name("expected.csv"))
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(found))[expected.columns], expected, rtol=1e-6)


@pytest.mark.slow
def test_a_format_1_study_that_is_now_read_otherwise_opens_as_outdated_until_it_is_run(tmp_path):
    path = copied("risk", tmp_path)
    rates = pd.read_csv(path.with_name("rates.csv")).rename(columns={"years": "years (thousands)"})
    rates.to_csv(path.with_name("rates.csv"), index=False)
    load_study(path).changed({"incidence.person_years": "years (thousands)"}).save(path)
    assert "multiplied by 1,000" in reopened(path).outdated
    run_study(load_study(path), work_folder(path))
    assert reopened(path).outdated == ""


@pytest.mark.slow
def test_a_format_1_study_that_now_has_a_question_opens_on_its_results_as_outdated(tmp_path):
    path = copied("risk", tmp_path)
    before, cases = reopened(path)["risk"], pd.read_csv(path.with_name("registry.csv"))
    cases.assign(patient_id=cases.index // 2, tumour=cases.index).to_csv(path.with_name("registry.csv"), index=False)
    assert "several rows" in reopened(path).outdated and reopened(path)["risk"].equals(before)


def test_a_renamed_new_column_is_saved_before_those_that_use_it(tmp_path):
    def derived(name):
        return {"cases.derive": {name: {"formula": "age * 12"}, "twice": {"formula": f"{name} * 2"}}}

    SmallStudy(tmp_path, derived("old")).study().save(path := tmp_path / "study.obverse")
    load_study(path).changed(derived("new")).save(path)
    assert list(load_study(path).settings.cases.derive) == ["new", "twice"]


KILLED = """
import os, shutil, signal, sys
from pathlib import Path
from obverse.engine import ExportSettings, WorkFolder, export_result, load_study, run_study
path = Path(sys.argv[1])
study = load_study(path)
result, settings = run_study(study, path.with_suffix(".obverse-work")), ExportSettings(**{settings})
export_result(result, path.parent / "first", settings)
for point in range(1, 1000, 3):
    folder = shutil.copytree(path.parent / "first", path.parent / f"killed-{{point}}" / "out").parent
    shutil.copyfile(path, folder / path.name)
    if os.fork() == 0:
        steps = iter(range(point - 1, -1, -1))
        def hook(event, _):
            if event in ("os.rename", "os.remove", "os.mkdir", "shutil.copyfile") and next(steps) == 0:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(hook)
        study.changed({{"title": "Second"}}).save(folder / path.name)
        export_result(result, folder / "out", settings.model_copy(update={{"disclosure": "uk"}}))
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


@pytest.mark.slow
@posix
def test_being_killed_at_any_point_leaves_a_good_study_and_a_good_export(tmp_path):
    path = copied("imaging", tmp_path)
    subprocess.run([sys.executable, "-c", KILLED.format(settings=TABLES_ONLY), path], check=True, timeout=200)
    folders, needed = list(path.parent.glob("killed-*")), 0
    assert len(folders) > 15
    for folder in folders:
        assert load_study(folder / path.name).settings.title in ("", "Second")
        out = folder / "out"
        if (out / "previous-export").exists():
            needed += 1
            assert verify(out / "previous-export") == []
        else:
            assert all(fault.startswith(".") for fault in verify(out))
    assert needed


@posix
def test_a_full_disk_loses_nothing(tmp_path):
    import resource

    path = copied("imaging", tmp_path)
    study, result, limits = load_study(path), reopened(path), resource.getrlimit(resource.RLIMIT_FSIZE)
    export_result(result, tmp_path / "out", settings := ExportSettings(**TABLES_ONLY))
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    writes = (
        lambda: study.changed({"title": "Second"}).save(path),
        lambda: export_result(result, tmp_path / "out", settings),
        lambda: WorkFolder(work_folder(path)).save("other", {}),
    )
    for write in writes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
        try:
            with pytest.raises(InputError, match="Cannot write"):
                write()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()} == before


def test_saving_keeps_the_previous_version(tmp_path):
    path = copied("imaging", tmp_path)
    first = path.read_bytes()
    load_study(path).changed({"title": "Second"}).save(path)
    assert path.with_name("study.obverse.previous").read_bytes() == first != path.read_bytes()


@pytest.mark.slow
def test_verify_finds_changed_missing_and_added_files_and_other_data(tmp_path, capsys):
    path, out = copied("late_effects", tmp_path), tmp_path / "out"
    export_result(reopened(path), out, ExportSettings(**TABLES_ONLY, disclosure="uscs"))

    def command(*words):
        return commands.execute(commands.parse(list(map(str, words)))), capsys.readouterr().out

    assert command("verify", out, "--study", path)[0] == 0
    persons = path.with_name("persons.csv")
    pd.read_csv(persons).iloc[20:].to_csv(persons, index=False)
    assert "cohort.csv differs from a new run" in command("verify", out, "--study", path)[1]
    (out / "links.csv").write_text("edited")
    (out / "flow.csv").rename(out / "extra.csv")
    status, said = command("verify", out)
    assert status == 1
    assert set(said.splitlines()) == {
        "extra.csv is not part of the package.",
        "links.csv has been changed.",
        "flow.csv is missing.",
    }
    assert command("purge", path)[0] == 0 and not work_folder(path).exists() and path.exists()


@pytest.mark.slow
def test_a_format_1_package_is_verified_against_its_study(tmp_path):
    study = load_study(copied("late_effects", tmp_path))
    assert verify(study.folder / "package", study) == []
    assert "flow.csv differs from a new run." in verify(study.folder / "package", study.changed({"landmark_years": 8}))
