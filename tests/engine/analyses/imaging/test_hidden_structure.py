from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, run_study
from obverse.engine.analyses.imaging.radiomics.bias import corrected
from obverse.engine.analyses.imaging.radiomics.volume import Volume
from support.imaging.features import feature_study, table, without_signal


@pytest.mark.parametrize("shown_by", ["id", "case"])
def test_lesions_that_nobody_declared_are_a_question(tmp_path, shown_by):
    frame = without_signal("lesions", 0)
    person = "P" + frame.pop("patient_id").astype(str)
    frame[shown_by] = person + ("_L" + person.groupby(person).cumcount().astype(str) if shown_by == "id" else "")
    with pytest.raises(InputError, match="repeat a patient"):
        run_study(feature_study(frame, tmp_path))


def test_a_batch_that_predicts_the_label_is_named(tmp_path):
    frame = without_signal("site", 0, patients=150).rename(columns={"centre": "batch"})
    assert "so does 'batch'" in run_study(feature_study(frame, tmp_path)).headline.text


def test_with_sites_the_validated_rates_are_those_of_the_saved_model(tmp_path):
    """Labels are 3 SD apart at every site, so the best accuracy is 93%, whatever each site's prevalence."""
    random = np.random.default_rng(0)
    site = np.arange(300) % 2
    label = 1 * (random.random(300) < np.where(site, 0.87, 0.13))
    frame = pd.DataFrame(random.normal(size=(300, 4)), columns=list("abcd"))
    frame = frame.assign(a=frame["a"] + 3 * label, id=frame.index, label=label, site=np.where(site, "x", "y"))
    row = run_study(feature_study(frame, tmp_path, features={"site": "site"}))["performance"].iloc[0]
    assert row["accuracy"] == pytest.approx(0.93, abs=0.04)


def test_an_auc_within_sites_does_not_tell_their_sizes(tmp_path):
    frame = table(83).assign(site=["x"] * 42 + ["y"] * 34 + ["z"] * 7)
    frame["c"] -= 2 * frame["label"]
    aucs = run_study(feature_study(frame, tmp_path, features={"site": "site"}))["performance"]["auc"]
    assert aucs.max() < 1 and aucs.equals(aucs.round(2))


def test_bias_correction_does_not_depend_on_where_the_grid_lies():
    voxels = np.random.default_rng(0).uniform(50, 400, (40, 40, 6)) * np.linspace(1, 2, 40)[:, None, None]
    image = Volume(voxels, spacing=np.array([0.7, 0.7, 5]), origin=np.zeros(3), direction=np.eye(3))
    for degrees in (1, 2, 2.9):
        steps = np.array([[0.7, 0, 0], [0, 0.7, 5 * np.tan(np.radians(degrees))], [0, 0, 5]])
        moved = replace(image.with_axes(steps), origin=np.array([-171.3, 93.1, 7.7]))
        assert np.array_equal(corrected(moved).voxels, corrected(image).voxels)
