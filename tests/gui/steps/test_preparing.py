"""New columns, joins, reshaping and ranges, made in the Data step."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit

from support.shared import shared_file

pytestmark = pytest.mark.slow

REGISTRY = "id,dx,died,seen,kg,Height (cm)\n1,2010-01-01,2010-01-31,,64,160\n2,2010-01-01,,2010-03-02,81,180\n"


def open_table(user, path, text=None):
    if text is not None:
        path.write_text(text)
    user.click("New risk study")
    user.settle()
    user.drop(user.panel("cases"), path)
    return user.panel("cases")


def table(user, section="cases"):
    user.settle()
    return user.document.datasets[section]


def add_column(user, tab, name, way):
    user.click("Add a column")
    user.type(tab.name, name)
    user.pick(tab.way, way)
    return tab.editor


def fill_rule(user, rule, value, **when):
    for place, (column, values) in enumerate(when.items()):
        if place:
            user.click("And…", rule)
        user.pick(rule.conditions[place].column, column)
        user.type(rule.conditions[place].line, values)
    user.type(rule.value, value)


def lines(tab):
    return [[tab.table.item(row, place).text() for place in range(3)] for row in range(tab.table.rowCount())]


def set_level(user, tab, value, new):
    cell = tab.table.item([line[0] for line in lines(tab)].index(value), 2)
    tab.table.scrollToItem(cell)
    QTest.mouseClick(tab.table.viewport(), Qt.MouseButton.LeftButton, pos=tab.table.visualItemRect(cell).center())
    user.wait(lambda: any(line.isVisible() for line in tab.table.findChildren(QLineEdit)))
    (editor,) = [line for line in tab.table.findChildren(QLineEdit) if line.isVisible()]
    user.type(editor, new)
    user.wait(lambda: not any(line.isVisible() for line in tab.table.findChildren(QLineEdit)))
    user.settle()


def test_smoking_status_from_two_nhanes_questions(user, tmp_path):
    data = shared_file("data/risk/nhanes")
    user.click("New risk study")
    user.settle()
    user.tab("Prevalence")
    user.choose_files("Choose file…", data / "SMQ_G.csv")
    user.tab("Files")
    user.choose_files("Join another table…", data / "DEMO_G.xpt")
    user.tab("Derive")
    panel = user.panel("prevalence")
    editor = add_column(user, panel.derived, "smoking", "The first rule that matches")
    fill_rule(user, editor.rules[0], "Never", SMQ020="2")
    user.click("Add a rule")
    assert "Rule 2 is not used yet" in panel.derived.advice.text()
    fill_rule(user, editor.rules[1], "Current", SMQ020="1", SMQ040="1-2")
    user.click("Add a rule")
    fill_rule(user, editor.rules[2], "Former", SMQ020="1", SMQ040="3")

    answers = pd.read_csv(data / "SMQ_G.csv")
    ever, now = answers.SMQ020, answers.SMQ040
    expected = np.select(
        [ever == 2, (ever == 1) & (now <= 2), (ever == 1) & (now == 3)], ["Never", "Current", "Former"], ""
    )
    assert table(user, "prevalence").labels("smoking").add_categories("").fillna("").tolist() == expected.tolist()
    for level, rows in pd.Series(expected).value_counts().items():
        assert f"{level or '(blank)'}: {rows:,} rows" in panel.derived.counts.text().replace("\u00a0", " ")
    last = panel.preview.model().index(0, panel.preview.model().columnCount() - 1)
    assert panel.preview.viewport().rect().contains(panel.preview.visualRect(last).center())

    user.tab("Roles")
    user.pick("prevalence.exposure", "smoking")
    user.settle()
    assert {"Current", "Former", "Never"} <= set(user.field("prevalence.exposed").choices)
    user.save_as(tmp_path / "smoking.obverse")
    assert tomllib.loads((tmp_path / "smoking.obverse").read_text())["prevalence"]["derive"]["smoking"]["rules"] == [
        {"when": {"SMQ020": [2]}, "value": "Never"},
        {"when": {"SMQ020": [1], "SMQ040": ["1-2"]}, "value": "Current"},
        {"when": {"SMQ020": [1], "SMQ040": [3]}, "value": "Former"},
    ]


def test_rules_are_picked_reordered_removed_and_undone(user, tmp_path):
    tab = open_table(user, tmp_path / "a.csv", 'id,race\n1,"White, NH"\n2,Black\n3,\n').derived
    user.tab("Derive")
    editor = add_column(user, tab, "group", "The first rule that matches")
    (condition,) = editor.rules[0].conditions
    user.pick(condition.column, "race")
    for place in (1, 2):
        user.click("Pick")
        condition.menu.setActiveAction(condition.menu.actions()[place])
        QTest.keyClick(condition.menu, Qt.Key.Key_Return)
    user.type(editor.rules[0].value, "A")
    assert user.document.get("cases.derive.group.rules.0.when") == {"race": ["White, NH", "(blank)"]}
    user.click("Add a rule")
    fill_rule(user, editor.rules[1], "B", race="White, NH")
    user.type(editor.otherwise, "C")
    assert list(table(user).labels("group")) == ["A", "C", "A"]
    user.click("Up", editor.rules[1])
    assert list(table(user).labels("group")) == ["B", "C", "A"]
    user.click("Remove", editor.rules[1])
    assert list(table(user).labels("group")) == ["B", "C", "C"]
    user.document.undo()
    assert list(table(user).labels("group")) == ["B", "C", "A"]
    assert [rule.value.text() for rule in tab.editor.rules] == ["B", "A"]


def test_follow_up_from_dates_follows_renaming(user, tmp_path):
    panel = open_table(user, tmp_path / "a.csv", REGISTRY)
    tab = panel.derived
    user.tab("Derive")
    editor = add_column(user, tab, "end", "The first column that is not blank")
    user.pick(editor.choices[0], "died")
    user.pick(editor.choices[1], "seen")
    editor = add_column(user, tab, "time", "The time between two dates")
    for choice, caption in ((editor.start, "dx"), (editor.end, "end"), (editor.unit, "Days")):
        user.pick(choice, caption)
    assert table(user).numbers("time").tolist() == [30, 60]

    user.pick(tab.column, "end")
    user.click("Remove the column")
    assert "used to make 'time'" in tab.advice.text()
    user.type(tab.name, "last contact")
    user.tab("Columns")
    user.pick(panel.columns.column, "dx")
    user.type(panel.columns.name, "diagnosed")
    user.pick(panel.columns.column, "time")
    user.type(panel.columns.bands, "0, 50")
    user.type(panel.columns.name, "followed")
    assert user.document.get("cases.derive") == {
        "last contact": {"first_of": ["died", "seen"]},
        "followed": {"between": ["diagnosed", "last contact"], "unit": "days"},
    }
    user.settle()
    user.tab("Rows")
    user.keep_rows(panel.rows, "followed", "50+")
    assert table(user).numbers("id").tolist() == [2]

    user.tab("Derive")
    user.pick(tab.column, "followed")
    user.click("Remove the column")
    assert len(table(user)) == 2 and not table(user).has("followed") and tab.current == "last contact"


def test_a_formula_by_keyboard_and_its_mistakes(user, tmp_path):
    tab = open_table(user, tmp_path / "a.csv", REGISTRY).derived
    user.window.activateWindow()
    user.wait(user.window.isActiveWindow)
    user.tab("Derive")
    tab.add.setFocus()
    for keys in (" ", "bmi\t", "A\t", "kg / (\t", "H", " / 100 ^ 2\r"):
        for key in keys:
            named = {"\t": Qt.Key.Key_Tab, "\r": Qt.Key.Key_Return}
            QTest.keyClick(QApplication.focusWidget(), named.get(key, key))
    user.settle()
    assert tab.editor.line.text() == "kg / (`Height (cm)` / 100 ^ 2"
    assert "never closes" in user.field("cases.derive").message.text()
    user.type(tab.editor.line, "kg / (`Height (cm)` / 100) ^ 2")
    assert table(user).numbers("bmi").tolist() == [25, 25]
    assert not user.field("cases.derive").message.isVisible()


def test_several_joins(user, tmp_path):
    (tmp_path / "homes.csv").write_text("id,county\n1,Avon\n2,Fife\n4,Kent\n")
    (tmp_path / "areas.csv").write_text("county,score\nAvon,5\nKent,7\n")
    panel = open_table(user, tmp_path / "a.csv", "id,sex\n1,M\n2,F\n3,F\n4,M\n")
    user.tab("Files")
    user.choose_files("Join another table…", tmp_path / "homes.csv")
    user.pick("cases.join.unmatched", "Keep it, with blanks")
    user.choose_files("Join another table…", tmp_path / "areas.csv")
    assert user.document.get("cases.join.1.on") == "county"
    assert table(user).numbers("score").tolist() == [5, 7]
    assert "No partner in areas.csv: 2" in panel.summary.text()
    user.pick("cases.join.1.unmatched", "Keep it, with blanks")
    assert len(table(user)) == 4

    user.tab("Columns")
    user.pick(panel.columns.column, "score")
    user.pick(panel.columns.type, "Text")
    assert user.document.get("cases.join.1.types") == {"score": "text"}
    user.tab("Files")
    user.click("Remove", user.field("cases.join.1.file"))
    assert table(user).columns == ("id", "sex", "county")
    assert user.document.get("cases.join.unmatched") == "keep"


def test_filling_down_and_long_to_wide(user, tmp_path):
    panel = open_table(user, tmp_path / "a.csv", "id,sex,etype,time\n1,M,2,90\n,M,1,40\n2,F,2,80\n,F,1,70\n")
    user.tab("Files")
    user.click("Long to wide…")
    user.pick("cases.widen.id", "id")
    user.settle()
    assert user.field("cases.widen.by").message.kind == "caution"
    user.pick("cases.widen.by", "etype")
    user.settle()
    assert "rows 3 and 5" in user.field("cases.widen.id").message.text()
    user.click("Fill down…")
    user.tick("cases.fill_down", "id")
    wide = {"id": [1, 2], "sex": ["M", "F"], "time_1": [40, 70], "time_2": [90, 80]}
    assert table(user).frame.to_dict("list") == wide
    assert panel.summary.text().startswith("2 rows and 4 columns")
    user.click("Remove ‘Long to wide’")
    assert len(table(user)) == 4


def test_ranges_and_blanks_are_recoded_and_filtered(user, tmp_path):
    panel = open_table(user, tmp_path / "a.csv", "id,cause\n1,I21.4\n2,I50\n3,C50\n4,\n")
    tab = panel.columns
    user.tab("Columns")
    user.pick(tab.column, "cause")
    for text in ("I52-I20", "I20-I52"):
        assert user.document.get("cases.recode") is None
        user.type(tab.recode.range, text)
        user.type(tab.recode.level, "Heart")
    set_level(user, tab, "(blank)", "Alive")
    assert list(table(user).labels("cause")) == ["Heart", "Heart", "C50", "Alive"]
    assert lines(tab)[:3] == [["I20-I52", "2", "Heart"], ["C50", "1", ""], ["I21.4", "1", "Heart"]]
    set_level(user, tab, "(blank)", "")
    set_level(user, tab, "I20-I52", "")
    assert user.document.get("cases.recode") is None
    user.tab("Rows")
    user.keep_rows(panel.rows, "cause", "C50", "(blank)")
    assert table(user).numbers("id").tolist() == [3, 4]


def test_fixed_widths(user, tmp_path):
    open_table(user, tmp_path / "a.txt", "101M54\n102F61\n103F47\n")
    user.tab("Files")
    user.type("cases.widths", "3, 1, 2")
    assert table(user).frame.iloc[-1].tolist() == [103, "F", 47]


def test_doubtful_dates_have_a_field_and_their_question_keeps_its_answers(user, tmp_path):
    open_table(user, tmp_path / "a.csv", "dx,end\n01/02/2010,03/04/2010\n")
    user.document.set("cases.derive.time", {"between": ["dx", "end"], "unit": "days"})
    user.settle()
    problem = user.document.sources["cases"].problem
    assert problem.field == "cases.date_order" and problem.answers
    user.pick("cases.date_order", "Day first")
    assert table(user).numbers("time") == [61]


def test_dates_that_a_spreadsheet_swapped(user):
    folder = shared_file("faults/tables/excel-half-converted-dates")
    open_table(user, folder / "events.xlsx")
    user.tab("Files")
    user.pick("cases.swapped_dates", "Swap them back")
    (dates,) = [column for column in table(user).by_name.values() if column.is_date]
    true = pd.read_csv(folder / "true_events.csv")[dates.heading]
    assert list(dates.labels()) == true.tolist()
