import numpy as np
import pytest

from obverse.engine import InputError, Task
from obverse.engine.analyses.risk.analysis import prepare
from obverse.engine.disclosure.release import release
from support.level_worlds import LevelWorld, simulate
from support.small_levels import SMALL, small, study, with_both

pytestmark = pytest.mark.slow

VALUES = simulate("small", 1, SMALL)[0]
PLAIN = with_both(levels={}, unexposed=["Never", "Former"], exposed=["Current"]) | {"scenario": []}
QUANTITY = {"cases": "exposed_share", "incidence": "incidence", "prevalence": "prevalence"}


def without_region(key):
    rows = VALUES[key]["file"].drop(columns="region")
    return {f"{key}.file": rows.groupby(["age", "sex"], as_index=False).sum() if key == "incidence" else rows}


@pytest.mark.parametrize("key", QUANTITY)
def test_a_source_stands_for_every_level_once_the_user_says_so(key):
    with pytest.raises(InputError, match="no column 'region'") as raised:
        prepare(study(PLAIN | without_region(key)), Task())
    (answer,) = raised.value.answers
    result = small(PLAIN | without_region(key) | answer.changes | {f"{key}.restricted": True})
    coarse = small(PLAIN | {"strata": ["age", "sex"], "incidence.pool": ["region"], "incidence.same_people": False})
    own, theirs = (one["risk"].query(f"quantity == '{QUANTITY[key]}'") for one in (result, coarse))
    both = own.merge(theirs, on=["age", "sex"])
    assert len(both) == 24 and (own.groupby(["age", "sex"])["median"].nunique() == 1).all()
    # Standing for three regions must not make it three times as much evidence.
    widths = both["upper_y"] - both["lower_y"]
    assert ((both["median_x"] - both["median_y"]).abs() < widths / 2).all()
    assert np.median((both["upper_x"] - both["lower_x"]) / widths) == pytest.approx(1, abs=0.2)
    assert result[key.replace("cases", "case_counts")]["region"].tolist() == ["All"] * 8
    assert "the same for every region" in repr(result.notes)
    assert ("totals" in result) == (key != "incidence")
    assert result.calculator.risk(age=55, sex="Male", region="West").exposed.lower > 0
    assert release(result, profile="uk", earlier=()).result["risk"]["median"].notna().all()


def test_one_survey_for_every_period():
    world = LevelWorld(years=tuple(range(2000, 2015)))
    survey = simulate("small", 1, world)[0]["prevalence"]["file"].drop(columns="period")
    result = small({"prevalence.file": survey, "prevalence.lacks": ["period"]}, world)
    change = result["annual_change"].query("quantity == 'standardised_prevalence'")
    np.testing.assert_allclose(change[["lower", "upper"]], 0, atol=1e-12)
    assert not result["risk"]["note"].str.contains("covers only").any()
