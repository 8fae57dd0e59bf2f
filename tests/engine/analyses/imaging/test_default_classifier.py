"""Kernel ridge regression, and what is done about sites, lesions and columns that are no features."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import Ridge as PeerRidge
from sklearn.metrics import roc_auc_score

from obverse.engine import InputError, build_study, run_study
from obverse.engine.analyses.imaging.inputs.saved_model import QUANTILES, write_model
from obverse.engine.analyses.imaging.model.design import Design
from obverse.engine.disclosure.release import release
from obverse.engine.stats.classifiers.ridge import LEVELS, PENALTIES, Ridge, normal_scores, quantiles
from support.imaging.features import ROLES, correlated, feature_study, table, without_signal
from support.questions import answered, prepared
from support.shared import shared_file


def main(result):
    return result["performance"].iloc[0]


def with_signal(patients=150, seed=0, strength=2.0):
    random = np.random.default_rng(seed)
    values = correlated(np.random.default_rng(0), 5000, 40)[random.choice(5000, patients, replace=False)]
    chance = special.expit(strength * values[:, :4].mean(axis=1) - 0.5)
    frame = pd.DataFrame(values).add_prefix("original_glcm_f")
    return frame.assign(
        id=[f"P{number:04}" for number in range(patients)], label=1 * (random.random(patients) < chance)
    )


def test_normal_scores_follow_the_ranks():
    values = np.random.default_rng(0).lognormal(size=(400, 3))
    wanted = special.ndtri((stats.rankdata(values, axis=0) - 0.5) / 400)
    assert np.abs(normal_scores(values, quantiles(values)) - wanted).mean() < 0.04


@pytest.mark.parametrize("features", [4, 60])
@pytest.mark.parametrize("arranged", [False, True])
def test_the_ridge_equals_refitting_without_each_patient(features, arranged):
    random = np.random.default_rng(1)
    group = np.sort(random.integers(18, size=30)) if arranged else np.arange(30)
    values, site = random.normal(size=(30, features)), group % 2 * arranged
    labels = values[:, 0] + random.normal(size=30) > 0
    scores = pd.DataFrame(normal_scores(values, quantiles(values)))
    scores -= scores.groupby(site).transform("mean")
    scores = (scores / scores.std(ddof=0) / np.sqrt(features)).to_numpy()
    # So large that the sites' means go unpenalised.
    design, fitted, errors = np.column_stack([scores, 1e5 * np.eye(2)[site]]), [], []
    for penalty in PENALTIES:
        peer = PeerRidge(penalty, fit_intercept=False, solver="svd")
        fitted.append(scores @ peer.fit(design, labels).coef_[:features])
        left_out = [
            labels[own] - peer.fit(design[~own], labels[~own]).predict(design[own])
            for own in group == np.unique(group)[:, None]
        ]
        errors.append(np.mean(np.concatenate(left_out) ** 2))
    weights = np.array(errors) ** (-len(np.unique(group)) / 2)
    ridge = Ridge(values, site, group, np.full(features, 1 / features))
    found = ridge.scores(values, site, ridge.solve(labels[:, None])[0])[:, 0]
    assert found == pytest.approx(weights @ fitted / weights.sum(), abs=1e-5)


def test_folds_and_permutations_keep_patients_whole_and_at_their_site():
    random = np.random.default_rng(0)
    group = random.permutation(np.repeat(np.arange(40), random.integers(1, 4, 40)))
    for positive in (group % 3 == 0, random.random(len(group)) < 0.4):
        design = Design.of(positive, pd.Series(group % 2), pd.Series(group))
        assert pd.Series(design.folds(5, random)).groupby(group).nunique().max() == 1
        other = design.permuted(random).positive

        def patients(labels, positive=positive):
            own = pd.Series(labels).groupby([group % 2, group]).agg(tuple if positive[group % 3 > 0].any() else "max")
            return sorted(zip(own.index.get_level_values(0), own, strict=True))

        assert patients(other) == patients(positive) and (other != positive).any()


def test_the_order_of_columns_and_rows_changes_nothing(tmp_path):
    frame = with_signal()
    found = [run_study(feature_study(own, tmp_path))["performance"] for own in (frame, frame.iloc[::-1, ::-1])]
    pd.testing.assert_frame_equal(*found, rtol=1e-9)
    assert found[0].iloc[0][["model", "protocol"]].tolist() == ["ridge", "nested"] and len(found[0]) == 1


def test_the_measures_follow_from_the_out_of_fold_predictions(tmp_path):
    result = run_study(feature_study(with_signal(), tmp_path))
    folds, own = result["folds"], main(result)
    each = [roc_auc_score(one["label"], one["probability"]) for _, one in folds.groupby(["repeat", "fold"])]
    assert own["auc"] == pytest.approx(np.mean(each))
    positives = folds.query("label == 1")
    assert own["sensitivity"] == pytest.approx((positives["probability"] > 0.5).mean())
    wilson = stats.binomtest(round(own["sensitivity"] * len(positives) / 2), len(positives) // 2).proportion_ci(
        method="wilson"
    )
    assert [own["sensitivity_lower"], own["sensitivity_upper"]] == pytest.approx(wilson, abs=0.01)
    called = folds["probability"] > 0.2
    benefit = (called * np.where(folds["label"], 1, -0.25)).mean()
    assert result["decision"].query("strategy == 'all' and threshold == 0.2")["net_benefit"].item() == pytest.approx(
        benefit
    )
    assert not {"folds", "predictions", "model"} & {table.name for table in release(result).result.tables}


def test_a_saved_model_is_calibrated_on_new_patients_and_can_be_applied_by_hand(tmp_path):
    model = run_study(feature_study(with_signal(400), tmp_path))["model"]
    write_model(model, tmp_path / "model.csv")
    new = with_signal(2500, seed=1)
    new.iloc[0, :10] *= 1000
    applied = run_study(feature_study(new, tmp_path, model={"file": "model.csv"}))
    found, own = applied["predictions"].set_index("id"), model.set_index("feature")
    assert found.loc["P0000", "predicted"] == "out of range" and found["probability"].isna().sum() == 1
    by_hand = sum(np.interp(new[name], row[QUANTILES], LEVELS) * row["ridge"] for name, row in own[:-1].iterrows())
    assert found["probability"][new["id"][1:]].tolist() == pytest.approx(
        special.expit(by_hand + own["ridge"].iloc[-1])[1:]
    )
    assert (applied["calibration"]["predicted"] - applied["calibration"]["observed"]).abs().mean() < 0.04
    with pytest.raises(InputError, match="Every patient lies far outside"):
        run_study(feature_study(new.head(1), tmp_path, model={"file": "model.csv"}))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["site", "lesions"])
def test_sites_and_lesions_make_no_signal_once_they_have_their_role(tmp_path, kind):
    found = {False: 0, True: 0}
    for seed in range(20):
        for stated in found:
            keys = ROLES[kind] if stated else {"accept": "repeated patient_id"}
            found[stated] += (
                main(run_study(feature_study(without_signal(kind, seed), tmp_path, features=keys)))["permutation_p"]
                <= 0.05
            )
    assert found[False] >= 15 and found[True] <= 3


def test_a_site_without_its_role_is_named_and_repeated_patients_are_a_question(tmp_path):
    result = run_study(feature_study(without_signal("site", 1, 120), tmp_path))
    assert "But so does 'centre' alone" in result.headline.text
    lesions = without_signal("lesions", 1)
    own = answered(feature_study(lesions, tmp_path), "repeat a patient", "Keep each")
    numbered = feature_study(
        lesions.drop(columns="id"), tmp_path / "..", features={"id": "patient_id", "group": "patient_id"}
    )
    assert [prepared(one).rows["group"].nunique() for one in (own, numbered)] == [60, 60]


def test_signal_is_found_within_sites_and_travels(tmp_path):
    frame = with_signal(240).assign(centre=np.arange(240) % 3)
    plain = main(run_study(feature_study(frame.drop(columns="centre"), tmp_path)))["auc"]
    frame.iloc[:, :40] += 1.5 * np.random.default_rng(0).normal(size=(3, 40))[frame["centre"]]
    result = run_study(feature_study(frame, tmp_path, features={"site": "centre"}))
    assert "predict the label 'label' within sites" in result.headline.text
    assert result["performance"].set_index("protocol")["auc"].to_dict() == pytest.approx(
        {"nested": plain, "other_sites": plain}, abs=0.05
    )
    with pytest.raises(InputError, match="Hardly any site has patients of both labels"):
        run_study(feature_study(frame.assign(centre=frame["label"]), tmp_path, features={"site": "centre"}))


@pytest.mark.parametrize("name", ["os_months", "zq7"])
def test_a_column_unlike_the_rest_is_confirmed(tmp_path, name):
    frame = with_signal(strength=0)
    own = feature_study(frame.assign(**{name: frame["label"] + np.random.default_rng(3).normal(0, 0.6, 150)}), tmp_path)
    assert name not in prepared(answered(own, f"'{name}' does not look like", "Only describe")).features
    assert name in prepared(answered(own, name, "Use it as")).features


def test_clinical_and_volume_models_stand_beside_the_images(tmp_path):
    frame, random = with_signal(300), np.random.default_rng(4)
    frame["age"] = np.where(random.random(300) < 0.1, np.nan, 60 + 8 * frame["label"] + random.normal(0, 8, 300))
    frame = frame.assign(
        stage=random.choice(["I", "II", "III"], 300), original_shape_VoxelVolume=random.lognormal(size=300)
    )
    result = run_study(feature_study(frame, tmp_path, features={"covariates": ["age", "stage"]}))
    auc = result["performance"].set_index("feature_set")["auc"]
    assert (
        list(auc.index) == ["all", "volume_only", "clinical", "clinical_and_images"]
        and abs(auc["volume_only"] - 0.5) < 0.1
    )
    assert auc["clinical"] == pytest.approx(roc_auc_score(frame["label"], frame["age"].fillna(63)), abs=0.03)
    assert auc["clinical_and_images"] > max(auc["all"], auc["clinical"]) + 0.02


def test_the_papers_pipeline_meets_the_same_folds_and_keeps_lesions_together(tmp_path):
    lesions = pd.concat(
        [
            table().assign(id=table()["id"] + side, patient=table()["id"], a=shift)
            for side, shift in (("L", 0), ("R", 1))
        ]
    )
    result = run_study(
        feature_study(lesions, tmp_path, compare="published", features={"group": "patient", "site": "site"})
    )
    assert result["folds"].groupby(["repeat", result["folds"]["id"].str[:-1]])["fold"].nunique().max() == 1
    assert (
        "all: ridge − svm" in set(result["comparisons"]["comparison"]) and (result["performance"]["auc"] > 0.85).all()
    )


@pytest.mark.slow
def test_the_public_tables_need_no_answer_and_reach_their_mean_auc():
    aucs = []
    for path in sorted(shared_file("data/imaging/benchmark").iterdir()):
        features = {"file": path.name, "id": "ID", "label": "Target"}
        aucs.append(
            main(
                run_study(
                    build_study(
                        {"analysis": "imaging", "features": features, "validation": {"permutations": 19}}, path.parent
                    )
                )
            )["auc"]
        )
    assert len(aucs) == 10 and np.mean(aucs) >= 0.72
