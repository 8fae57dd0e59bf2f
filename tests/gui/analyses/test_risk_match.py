import pytest

from obverse.gui.analyses.risk.match import MatchPage
from obverse.gui.session.document import Document
from support.small_risk import PREVALENCE, SmallStudy, small_cases


def open_page(qtbot, study):
    document = Document(study.values, study.folder)
    page = MatchPage(document)
    qtbot.addWidget(page)
    page.show()
    return document, page


def choose(choice, text):
    choice.setCurrentText(text)
    choice.activated.emit(choice.currentIndex())


def test_suggested_matches_are_used_only_once_confirmed(qtbot, tmp_path):
    document, page = open_page(qtbot, SmallStudy(tmp_path, cases=small_cases().replace({"Male": "M", "Female": "F"})))
    qtbot.waitUntil(lambda: "sex" in page.levels)
    assert document.prepared is None and "spell some levels differently" in page.banner.text()
    assert "'M' is 'Male'" in page.levels["sex"].banner.text()
    page.levels["sex"].confirm.click()
    qtbot.waitUntil(lambda: document.prepared is not None and not page.levels["sex"].unmatched)
    assert document.get("cases.recode") == {"sex": {"Male": ["M"], "Female": ["F"]}}
    men = (small_cases()["sex"] == "Male").sum()
    assert page.levels["sex"].table.item(0, 1).text() == f"M  ·  {men} rows"


@pytest.mark.slow
def test_a_column_with_another_name_and_codes_is_matched_by_hand(qtbot, tmp_path):
    coded = PREVALENCE.replace("sex", "GENDER").replace("Female", "2").replace("Male", "1")
    document, page = open_page(qtbot, SmallStudy(tmp_path, prevalence=coded))
    qtbot.waitUntil(lambda: ("sex", "prevalence") in page.columns.choices)
    choose(page.columns.choices["sex", "prevalence"], "GENDER")
    for code, level, left in (("1", "Male", 2), ("2", "Female", 1)):
        qtbot.waitUntil(lambda left=left: "sex" in page.levels and len(page.levels["sex"].unmatched) == left)
        assert page.levels["sex"].banner.text() == ""
        choose(page.levels["sex"].choices["prevalence", code], level)
    qtbot.waitUntil(lambda: not page.levels["sex"].unmatched)
    assert document.prepared.prevalence.evidence.count.tolist() == [60, 20, 45, 18]
