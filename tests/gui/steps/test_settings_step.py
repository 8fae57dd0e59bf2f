"""The Settings step shows the settings models, and writes only what is edited."""

import pytest
from PySide6.QtWidgets import QLabel

from obverse.engine.analyses.risk.options import Model
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.base.settings import nested_model

pytestmark = pytest.mark.slow


@pytest.fixture
def settings(user, study):
    user.open(study)
    user.click("Settings")
    return user.view.current.page


def test_every_setting_has_a_field_and_every_choice_its_help(user, settings):
    sections = {key: nested_model(field.annotation) for key, field in RiskStudy.model_fields.items()}
    for key in sections.keys() - {
        "format",
        "analysis",
        "export",
        "figure",
        "names",
        "unconfirmed",
        "strata",
        *user.view.steps[0].keys,
    }:
        for field in (
            [f"{key}.{name}" for name in sections[key].model_fields] if sections[key] and key != "scenario" else [key]
        ):
            assert user.field(field).isVisible()
    words = [label.text() for label in settings.findChildren(QLabel) if label.isVisible()]
    assert Model.model_fields["sampler"].json_schema_extra["choices"]["pymc-bart"][1] in words
    assert any("From 1 to 500; normally 50" in text for text in words)
    user.click("pymc-bart")
    assert user.document.get("model") == {"trees": 10, "sampler": "pymc-bart"}


@pytest.mark.parametrize("typed", ["900", "many", "nan", "2.5"])
def test_a_bad_number_is_refused_beside_its_field_and_an_empty_box_is_the_default(user, settings, typed):
    user.type("model.trees", typed)
    user.settle()
    assert typed in user.field("model.trees").message.text()
    assert user.readiness("Settings").kind == "fail"
    user.type("model.trees", "")
    user.settle()
    assert user.document.get("model") is None
    assert user.readiness("Settings").kind == "pass"


def test_a_profile_holds_a_level_or_a_number_and_can_be_corrected(user, settings):
    profile = user.field("profile")
    user.pick(profile.editors["marital"], "Married")
    user.type(profile.editors["age"], "150")
    user.settle()
    assert "outside the data" in profile.message.text()
    user.type(profile.editors["age"], "60")
    user.settle()
    assert user.document.prepared.held == {"marital": "Married", "age": "60"}
    user.pick(profile.editors["marital"], "Averaged")
    assert user.document.get("profile") == {"age": 60}


@pytest.mark.parametrize(("after", "step"), [("[model]", "Settings"), ("[cases]", "Data")])
def test_a_misspelt_key_is_kept_until_the_user_removes_it(user, study, after, step):
    original = study.read_text()
    study.write_text(original.replace(after, f"{after}\ntress = 3"))
    user.open(study)
    assert user.readiness(step).kind == "fail" and "tress" in user.readiness(step).reason
    user.menu("&Save")
    assert "tress = 3" in study.read_text()
    user.click(step)
    user.click("Remove this key")
    user.settle()
    user.menu("&Save")
    assert user.document.problem is None
    assert study.read_text() == original
