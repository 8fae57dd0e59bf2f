"""A question stands above the steps, and its button stores the answer."""

import pandas as pd
import pytest

from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow


def test_questions_are_answered_one_by_one_and_can_be_asked_again(user, tmp_path):
    cases = small_cases().assign(patient_id=range(600))
    cases.loc[:99, "sex"] = None
    SmallStudy(tmp_path, cases=pd.concat([cases, cases[500:].assign(age=45)])).study().save(tmp_path / "s.obverse")
    user.open(tmp_path / "s.obverse")
    assert "several rows" in user.view.question.text() and user.run() is None

    user.click("Use each one's first row in the file")
    user.settle()
    assert user.field("cases.which_row").choice.currentText() == "The first"
    assert "100 rows (17%)" in user.view.question.text()
    assert any("100 rows (17%)" in button.readiness.brief[:25] for button in user.view.buttons.values())
    user.click("Go on as it is")
    user.settle()
    assert user.view.question.isHidden() and user.document.get("cases.accept") == ["blank sex"]
    assert user.run()["summary"]["cases_used"][0] == 600

    user.click("Data")
    user.tick("cases.accept", "blank sex")
    user.settle()
    assert "'sex' is blank" in user.view.question.text()
