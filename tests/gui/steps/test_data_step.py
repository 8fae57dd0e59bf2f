"""The Data step, from dropped files to the keys of a study."""

import tomllib

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from obverse.engine.analyses.studies import load_study
from support.shared import shared_file

pytestmark = pytest.mark.slow


def start(user):
    user.click("New risk study")
    user.settle()


def recode(user, section, column, new_name, levels):
    tab = user.panel(section).columns
    user.pick(tab.column, column)
    user.type(tab.name, new_name)
    for value, new in levels.items():
        (item,) = [item for item in tab.table.findItems(value, Qt.MatchFlag.MatchExactly) if item.column() == 0]
        cell = tab.table.visualItemRect(tab.table.item(item.row(), 2))
        QTest.mouseClick(tab.table.viewport(), Qt.MouseButton.LeftButton, pos=cell.center())
        (editor,) = [line for line in tab.table.findChildren(QLineEdit) if line.isVisible()]
        user.type(editor, new)
        user.wait(lambda editor=editor: not any(line.isVisible() for line in tab.table.findChildren(QLineEdit)))
    user.settle()


def test_the_oropharynx_study_can_be_built_by_hand(user, tmp_path):
    written, data = shared_file("studies/risk-oropharynx.obverse"), shared_file("data/risk")
    start(user)
    user.choose_files("Choose file…", data / "example/cases.csv")
    user.tab("About")
    user.click("Restricted data")

    user.tab("Incidence")
    user.choose_files("Choose file…", data / "example/incidence.csv")
    assert "Rate per" in user.field("incidence.per").message.text()
    user.type("incidence.per", "100,000")
    user.tab("About")
    user.click("Restricted data")

    user.tab("Prevalence")
    user.choose_files("Choose file…", data / "nhanes/ORHPV_G.xpt")
    levels = user.field("prevalence.exposed")
    assert [choice.value() for choice in levels.choices.values()] == ["exposed", "unexposed", "unknown"]
    user.pick(levels.choices["3"], "Unexposed")
    assert user.document.get("prevalence.unexposed") == [2, 3]
    user.pick(levels.choices["3"], "Unknown")
    user.tab("Files")
    user.choose_files("Stack more files…", data / "nhanes/ORHPV_H.xpt")
    user.choose_files("Join another table…", data / "nhanes/DEMO_G.xpt", data / "nhanes/DEMO_H.xpt")
    user.tab("Columns")
    recode(user, "prevalence", "RIDAGEYR", "age", {})
    recode(user, "prevalence", "RIAGENDR", "sex", {"1": "Male", "2": "Female"})
    races = {"1": "Hispanic", "2": "Hispanic", "3": "White", "4": "Black", "6": "Other", "7": "Other"}
    recode(user, "prevalence", "RIDRETH3", "race", races)
    user.tab("About")
    user.click("Restricted data")
    user.settle()

    assert user.document.problem is None
    user.save_as(tmp_path / "by hand.obverse")
    built, expected = load_study(tmp_path / "by hand.obverse"), load_study(written)
    assert [file.resolve() for file in built.input_files()] == [file.resolve() for file in expected.input_files()]
    assert built.settings.prevalence.id == "SEQN"
    paths = {section: {"file": True, "join": {"file"}, "id": True} for section in ("cases", "incidence", "prevalence")}
    assert built.settings.model_dump(exclude=paths) == expected.settings.model_dump(exclude=paths)


def test_guesses_are_marked_until_confirmed(user, files):
    start(user)
    user.drop(user.panel("cases"), files / "cases.csv")
    assert user.document.get("cases.covariates") == ["sex", "age", "marital"]
    assert user.field("cases.exposure").guess.isVisible()
    user.tick("cases.covariates", "marital")
    assert user.document.get("cases.covariates") == ["sex", "age"]
    assert not user.field("cases.covariates").guess.isVisible()
    user.click("Confirm")
    assert not user.field("cases.exposure").guess.isVisible()
    assert user.document.get("cases.exposure") == "hpv"


def test_looking_at_every_page_changes_nothing(user, study):
    study.write_text(study.read_text().replace("trees = 10", "trees = 9000").replace('"hpv"', '"HPV"'))
    user.open(study)
    for source in ("Cases", "Incidence", "Prevalence"):
        user.tab(source, "Files", "Columns", "About")
    for step in user.view.buttons:
        user.menu(step)
    user.settle()
    assert user.document.values == tomllib.loads(study.read_text())
    assert not user.window.isWindowModified()


def test_a_missing_file_is_named_beside_its_field_and_can_be_replaced(user, study, files):
    (files / "cases.csv").rename(files / "moved.csv")
    user.open(study)
    message = user.field("cases.file").message
    assert message.isVisible() and "cases.csv" in message.text()
    assert user.readiness("Data").kind == "fail"
    user.choose_files("Replace…", files / "moved.csv")
    assert user.readiness("Data").kind == "pass"
    assert user.document.get("cases.file") == "moved.csv"


def test_bad_values_are_named_beside_their_role_and_run_leads_there(user, study, files):
    table = files / "incidence.csv"
    table.write_text(table.read_text().replace(",150,", ",-150,", 1))
    user.open(study)
    user.click("Settings")
    assert user.run() is None
    message = user.field("incidence.count").message
    assert message.isVisible()
    assert all(words in message.text() for words in ("incidence.csv", "'cases'", "row 2"))


def test_an_unassigned_level_is_asked_about(user, study, files):
    with (files / "cases.csv").open("a") as cases:
        cases.write("900,Male,50,Single,<b>Weak</b>\n901,Male,50,Single,\n")
    user.open(study)
    levels = user.field("cases.exposed")
    assert "'<b>Weak</b>'" in levels.message.text()
    user.pick(levels.choices["<b>Weak</b>"], "Unknown")
    user.settle()
    assert user.document.get("cases.unknown") == ["<b>Weak</b>"]
    assert user.document.problem is None and not levels.message.isVisible()


def test_reading_options_and_types_correct_the_table(user, files):
    (files / "czech.csv").write_bytes("kraj;kód;rate\nPlzeň;1;1,234\nTřebíč;2;2,345\n".encode("cp1250"))
    start(user)
    user.tab("Incidence")
    user.drop(user.panel("incidence"), files / "czech.csv")
    user.tab("Files")
    user.pick("incidence.encoding", "Central European")
    user.pick("incidence.separator", "Semicolon")
    user.pick("incidence.decimal", "Comma, as in 1.234,5")
    user.tab("Columns")
    user.settle()
    tab = user.panel("incidence").columns
    user.pick(tab.column, "kód")
    user.pick(tab.type, "Text")
    user.settle()
    shown = user.panel("incidence").preview.model()
    assert [shown.index(1, column).data() for column in range(3)] == ["Třebíč", "2", "2.345"]
    assert not user.document.datasets["incidence"].is_number("kód")
    assert "cp1250" in user.panel("incidence").summary.text()


def test_a_renamed_column_keeps_its_roles_and_recoding(user, study):
    user.open(study)
    user.tab("Columns")
    recode(user, "cases", "marital", "status", {"Single": "Alone"})
    user.type(user.panel("cases").columns.name, "v1.partner")
    user.settle()
    cases = user.document.get("cases")
    assert cases["columns"] == {"v1.partner": "marital"}
    assert cases["recode"] == {"v1.partner": {"Alone": ["Single"]}}
    assert cases["covariates"] == ["v1.partner"]
    assert user.document.problem is None


def test_another_layout_drops_only_the_roles_that_it_lacks(user, study):
    user.open(study)
    user.tab("Incidence")
    user.pick(user.panel("incidence").roles.layout_choice, "Cases among people followed")
    user.settle()
    assert user.field("incidence.people").message.isVisible()
    user.pick("incidence.people", "person_years")
    assert user.document.get("incidence") == {"file": "incidence.csv", "count": "cases", "people": "person_years"}


def test_a_stratum_that_a_source_lacks_is_for_the_match_step(user, study):
    study.write_text(study.read_text().replace('["sex", "age"]', '["sex", "age", "marital"]'))
    user.open(study)
    assert (user.readiness("Data").kind, user.readiness("Match").kind) == ("pass", "fail")
    assert user.run() is None
    assert user.view.current.title == "Match"
