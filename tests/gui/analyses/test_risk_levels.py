import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from obverse.engine import load_study
from support.level_worlds import LEVEL_WORLDS, simulate

pytestmark = pytest.mark.slow

STUDY = """
analysis = "risk"
strata = ["age", "sex", "region"]
cases = { file = "cases.csv", exposure = "smoking", simulated = true }
incidence = { file = "incidence.csv", count = "count", person_years = "years" }
prevalence = { file = "prevalence.csv", exposure = "smoking" }
"""


def opened(user, folder, world, **changes):
    values = simulate(world, 1)[0]
    for key in ("cases", "incidence", "prevalence"):
        changes.get(key, lambda rows: rows)(values[key]["file"]).to_csv(folder / f"{key}.csv", index=False)
    (folder / "study.obverse").write_text(STUDY)
    user.open(folder / "study.obverse")
    user.click("Data")
    user.click("Several levels, such as never, former and current")
    user.settle()


def test_from_three_levels_in_the_files_to_their_risks(user, tmp_path):
    def coded(rows):
        return rows.replace({"smoking": {"Former": "Quit long ago"}}).drop(columns="region")

    opened(user, tmp_path, "three_levels", prevalence=coded)
    assert list(user.document.get("cases.levels")) == ["Never", "Former", "Current"]
    user.pick(user.field("cases.exposed").reference, "Compare with Current")
    user.tab("Prevalence")
    assert "Quit long ago" in user.readiness("Data").reason
    user.pick(user.field("prevalence.exposed").choices["Quit long ago"], "Former")
    user.settle()
    user.click("Match")
    user.pick(user.view.steps[1].page.columns.choices["region", "prevalence"], "None: the same for all")
    user.settle()
    ratios = user.run()["totals"].query("quantity == 'standardised_relative_risk'")
    assert set(ratios["exposure_level"]) == {"Never", "Former"} and (ratios["upper"] < 1).all()
    user.menu("&Save")
    assert list(load_study(tmp_path / "study.obverse").settings.cases.levels) == ["Current", "Never", "Former"]
    user.click("Data")
    user.tab("Cases")
    user.pick(user.field("cases.exposed").reference, "Compare with Former")
    user.menu("&Save")
    assert list(load_study(tmp_path / "study.obverse").settings.cases.levels) == ["Former", "Current", "Never"]


def test_two_exposures(user, tmp_path):
    opened(user, tmp_path, "joint")
    for key in ("cases", "prevalence"):
        user.tab(key.capitalize())
        user.pick(user.panel(key).roles.layout_choice, "Two exposures")
        user.pick(f"{key}.second.exposure", "drinking")
        user.settle()
    user.tab("Cases")
    user.pick(user.field("cases.second.levels").reference, "Compare with Light")
    user.settle()
    assert list(user.run()["risk"]["exposure_level"].unique()) == LEVEL_WORLDS["joint"].levels


def test_the_smoking_example_and_its_slider(user):
    user.menu("Risk by level of smoking")
    user.settle()
    user.click("Settings")
    assert user.field("lag").isVisible() and not user.field("model.trees").isVisible()
    assert user.readiness("Data").kind == "pass"
    result = user.run()
    ratios = result["totals"].query("quantity == 'standardised_relative_risk'")[:2]
    assert ((ratios["lower"] < [5, 18]) & (ratios["upper"] > [5, 18])).all()
    user.tab("Calculator")
    assert len(user.view.results.own_tabs[0].cards[0].answers) == 8
    user.tab("Scenario")
    tab = user.view.results.own_tabs[1]
    user.pick(tab.to, "Former")
    half = result["scenarios"].query("age == 'All'")["median"].iloc[0]
    assert f"{half:,.0f} cases" in tab.cases.text()
    QTest.keyClick(tab.share, Qt.Key.Key_End)
    assert f"{2 * half:,.0f} cases" in tab.cases.text()
    user.pick(tab.where["sex"], "Male")
    user.click("Add to the report")
    user.settle()
    assert "100% of Current to Former (Male)" in set(user.view.runner.result["scenarios"]["scenario"])
