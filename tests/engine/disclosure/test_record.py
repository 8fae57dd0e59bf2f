import shutil

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, export_result, run_study
from obverse.engine.base.task import Cancelled, Task
from obverse.engine.cli import commands
from obverse.engine.cli.verify import verify
from obverse.engine.disclosure.record import RECORD, Record
from support.disclosure.random_studies import TABLES
from support.small_risk import INCIDENCE, PREVALENCE, SmallStudy, small_cases

pytestmark = pytest.mark.slow

RESTRICTED = {"cases.restricted": True}
WITHOUT_A_YEAR = RESTRICTED | {"cases.ranges": {"age": "41-79"}}


def gaps(study, folder):
    export_result(run_study(study), folder, TABLES)
    return int(pd.read_csv(folder / "case_counts.csv")["exposed"].isna().sum())


def with_a_small_count():
    cases = small_cases()
    young_women = cases.query("age < 60 and sex == 'Female' and hpv == 'P'").index
    return cases.drop(young_women[4:])


def test_a_package_that_never_left_protects_nothing(tmp_path, capsys):
    assert gaps(SmallStudy(tmp_path, RESTRICTED).study(), tmp_path / "first") == 0
    (second := SmallStudy(tmp_path, WITHOUT_A_YEAR).study()).save(path := tmp_path / "second.obverse")
    assert gaps(second, tmp_path / "second") > 0
    assert "an earlier package could be subtracted" in " ".join((tmp_path / "second/about.txt").read_text().split())
    assert commands.execute(commands.parse(["releases", str(path), "--never-left", "1", "2"])) == 0
    assert ["never left" in line for line in capsys.readouterr().out.splitlines()] == [True, True]
    assert gaps(second, tmp_path / "third") == 0


def test_a_study_in_another_folder_finds_the_record_by_its_input(tmp_path):
    gaps(SmallStudy(tmp_path, RESTRICTED).study(), tmp_path / "first")
    values = SmallStudy(tmp_path, WITHOUT_A_YEAR).values
    for source in ("cases", "incidence", "prevalence"):
        values[source]["file"] = f"../{values[source]['file']}"
    (other := tmp_path / "other").mkdir()
    assert gaps(build_study(values, other), other / "second") > 0


def test_rows_are_known_again_in_a_file_that_was_cut_and_sorted(tmp_path):
    cases = small_cases().rename_axis("id").reset_index()
    gaps(SmallStudy(tmp_path, RESTRICTED, cases).study(), tmp_path / "first")
    assert gaps(SmallStudy(tmp_path, RESTRICTED, cases[3:].sort_values("age")).study(), tmp_path / "second") > 0


def test_the_same_study_gives_the_same_package_so_that_noise_cannot_be_averaged(tmp_path):
    study = SmallStudy(tmp_path, RESTRICTED, with_a_small_count()).study()
    assert gaps(study, tmp_path / "first") == gaps(study, tmp_path / "second") > 0
    assert "blurred" in (first := (tmp_path / "first/risk.csv").read_text())
    assert first == (tmp_path / "second/risk.csv").read_text()


def test_public_inputs_and_cancelled_exports_leave_no_entry(tmp_path):
    gaps(SmallStudy(tmp_path).study(), tmp_path / "public")
    assert not (tmp_path / RECORD).exists()
    task = Task(lambda progress: progress.stage == "Exporting" and task.cancel())
    with pytest.raises(Cancelled):
        export_result(SmallStudy(tmp_path, RESTRICTED).run(), tmp_path / "cancelled", TABLES, task=task)
    assert Record(tmp_path).packages() == []


@pytest.mark.parametrize("suffix", ["json", "parquet"])
def test_a_damaged_record_stops_the_next_export(suffix, tmp_path):
    gaps(study := SmallStudy(tmp_path, RESTRICTED).study(), tmp_path / "first")
    (file,) = (tmp_path / RECORD).glob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:-40])
    with pytest.raises(InputError, match=f"Nothing can leave.*{file.name}"):
        gaps(study, tmp_path / "second")
    assert not (tmp_path / "second").exists()


def test_a_blurred_package_is_verified_from_its_record_even_after_later_ones(tmp_path):
    gaps(study := SmallStudy(tmp_path, RESTRICTED, with_a_small_count()).study(), tmp_path / "first")
    gaps(later := SmallStudy(tmp_path, WITHOUT_A_YEAR, with_a_small_count()).study(), tmp_path / "second")
    assert verify(tmp_path / "first", study) == verify(tmp_path / "second", later) == []
    assert "risk.csv differs from a new run." in verify(tmp_path / "first", later)
    shutil.rmtree(tmp_path / RECORD)
    with pytest.raises(InputError, match="record of releases"):
        verify(tmp_path / "first", study)


def test_a_case_is_not_given_away_by_filtering_the_cases_until_they_match_the_incidence(tmp_path):
    cases = small_cases().assign(resident=["N", *["Y"] * 599])
    counted = cases[1:].groupby([np.where(cases["age"][1:] < 60, "40-59", "60-79"), "sex"]).size()
    rates = counted.rename_axis(["age", "sex"]).reset_index(name="count").assign(years=1e6).to_csv(index=False)
    assert gaps(SmallStudy(tmp_path, RESTRICTED, cases, rates).study(), tmp_path / "first") == 0
    residents = SmallStudy(tmp_path, RESTRICTED | {"cases.keep": {"resident": "Y"}}, cases, rates)
    assert gaps(residents.study(), tmp_path / "second") > 0


@pytest.mark.parametrize("source", ["cases", "incidence", "prevalence"])
def test_a_revised_table_of_counts_is_protected_against_the_earlier_one(source, tmp_path):
    def exported(late):
        cases = small_cases().assign(age=lambda own: np.where(own["age"] < 60, "40-59", "60-79")).value_counts()
        cases = cases.sort_index().reset_index(name="n")
        cases.loc[1, "n"] += late * (source == "cases")
        rates = INCIDENCE.replace("120", str(120 + late * (source == "incidence")))
        survey = PREVALENCE.replace("60,400", f"{60 + late},{400 + late}" if source == "prevalence" else "60,400")
        study = SmallStudy(tmp_path, {f"{source}.restricted": True, "cases.count": "n"}, cases, rates, survey)
        export_result(study.run(), tmp_path / str(late), TABLES)
        table, column = {"cases": ("case_counts", "exposed"), "incidence": ("incidence", "cases")}.get(
            source, (source, "positive")
        )
        return pd.read_csv(tmp_path / f"{late}/{table}.csv")[column]

    first, second = exported(0), exported(2)
    assert first.notna().all() and second.notna().any()
    assert not (second - first).any()
