import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from sklearn.svm import SVC

from obverse.engine import InputError, Task, export_result, load_study, run_study
from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import example_study
from obverse.engine.analyses.imaging.inputs.saved_model import write_model
from obverse.engine.analyses.imaging.model.classifier import select
from obverse.engine.analyses.imaging.model.design import Design, stratified_folds
from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.model.validation import nested, published
from obverse.engine.analyses.imaging.outputs.comparisons import dunn_bonferroni
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.disclosure.release import release
from obverse.engine.stats.classifiers.linear import fit_weights
from support.imaging.features import feature_study, table
from support.shared import shared_file


def study(frame, folder, **more):
    return feature_study(frame, folder, compare="published", **more)


def test_every_stage_on_the_noise_table():
    wanted = json.loads(shared_file("data/imaging/tables/noise_expected.json").read_text())
    frame = pd.read_csv(shared_file("data/imaging/tables/noise_41x851.csv"), index_col="ID")
    positive, values, names = frame.pop("Target").to_numpy() == 1, frame.to_numpy(), frame.columns
    final, folds = published(values, positive, Validation(), Task()), stratified_folds(positive, 5)
    scores, chosen = nested(values, positive, folds, Validation(), Task())
    assert folds.tolist() == wanted["fold_of_row"]
    assert (list(names[final["order"][:-1]]), list(names[final["chosen"]])) == (
        wanted["removal_order"],
        wanted["selected"],
    )
    assert final["accuracy"][1:] == pytest.approx(wanted["accuracy_after_each_removal"], abs=1e-6)
    assert chosen.tolist() == [sum(name in own for own in wanted["nested_selected_per_fold"]) for name in names]
    for key, own in (("published_protocol", final["published_scores"]), ("nested", scores[None])):
        scored = [Scored(own[..., model], folds[None], Design.of(positive), 1) for model in range(2)]
        assert [value for one in scored for value in (one.accuracy, one.auc)] == pytest.approx(
            list(wanted[key].values()), abs=1e-6
        )


def test_the_svm_is_scikit_learns():
    random = np.random.default_rng(1)
    for _ in range(60):
        codes = random.integers(0, 10, (random.integers(12, 50), random.integers(1, 30))).astype(float)
        positive = random.permutation(np.arange(len(codes)) % 3 == 0)
        peer = SVC(kernel="linear").fit(codes, positive)
        assert fit_weights(codes, positive)[:, 0] == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("patients", "features", "levels", "tolerance", "tables"),
    [(20, 9, 10, 1e-3, 3), (40, 5, 3, 1e-3, 3), (90, 6, 10, 1e-9, 2)],
    ids=["separable", "many ties", "the exact optimum"],
)
def test_selection_equals_refitting_scikit_learns_svm(patients, features, levels, tolerance, tables):
    random = np.random.default_rng(patients)
    for _ in range(tables):
        positive = random.permutation(np.arange(patients) % 5 < 2)
        codes = random.integers(0, levels, (patients, features)) + np.outer(positive, np.arange(features) % 3) * 1.0
        found, folds = select(codes, positive, Validation(correlation=1), Task()), stratified_folds(positive, 5)

        def accuracy(kept, codes=codes, positive=positive, folds=folds):
            right = []
            for tested in folds == np.arange(5)[:, None]:
                peer = SVC(kernel="linear", tol=tolerance).fit(codes[~tested][:, kept], positive[~tested])
                # At the optimum a patient can lie on the boundary itself, and is then called positive.
                called = peer.decision_function(codes[tested][:, kept]) >= (-1e-6 if tolerance < 1e-3 else 0)
                right.append(np.mean(called == positive[tested]))
            return round(np.mean(right), 9)

        left = list(range(features))
        for removed, reached in zip(found.order, found.accuracy, strict=False):
            tries = [accuracy([other for other in left if other != one]) for one in left]
            assert (left.pop(np.argmax(tries)), max(tries)) == (removed, pytest.approx(reached))


@pytest.mark.slow
def test_noise_has_no_signal():
    result = run_study(load_study(shared_file("studies/imaging-noise.obverse")).changed({"compare": "published"}))
    own = result["performance"].query("model == 'svm'").set_index("protocol")
    assert "no signal" in result.headline.text and own["permutation_p"]["nested"] > 0.05
    assert own["auc_lower"]["nested"] < 0.5 < own["auc_upper"]["nested"] and own["auc"]["published"] > 0.9


@pytest.mark.slow
def test_the_example_finds_its_texture_in_t2_alone():
    result = run_study(load_study(example_study(find_analysis("imaging"))))
    p = result["performance"].query("protocol == 'nested'").set_index("feature_set")["permutation_p"]
    assert "predict the label" in result.headline.text and p["T2"] <= 0.05 < p["T1"]


def test_only_the_negative_label_counts_as_negative(tmp_path):
    def labels(odd, **keys):
        frame = table().assign(label=[*odd, *["positive", "negative"] * 19])
        own = study(frame, tmp_path, features={"positive": ["positive"], **keys})
        return own.analysis.steps.prepare(own, Task()).rows["label"].value_counts().to_dict()

    assert labels(["Equivocal", "pending"]) == labels(["weak", "weak"], negative=["negative"]) == {0: 19, 1: 19}
    assert labels(["neg", "no"]) == {0: 21, 1: 19}
    with pytest.raises(InputError, match="Choose which of 'weak' and 'negative' are negative"):
        labels(["weak", "weak"])
    with pytest.raises(InputError, match="'positve' may mean the same"):
        labels(["positve", "positive"])


def test_a_feature_in_accountants_brackets_is_not_dropped(tmp_path):
    frame = table().assign(a=[f"({abs(value):.3f})" for value in table()["a"]])
    with pytest.raises(InputError, match="column 'a'"):
        run_study(study(frame, tmp_path))


@pytest.mark.slow
def test_a_model_knows_its_sequence_and_its_own_patients(tmp_path):
    named = {"features": {"sequence": "sequence"}}
    both = pd.concat([table().assign(sequence="T2"), table().assign(sequence="T1", **dict.fromkeys("abcdef", 1.0))])
    both["a"] = np.random.default_rng(5).normal(size=len(both))
    model = run_study(study(both, tmp_path, **named))["published_model"]
    write_model(model[~model["feature"].str.startswith("T1")], tmp_path / "model.csv")

    def applied(frame):
        return run_study(study(frame, tmp_path, model={"file": "model.csv"}, features={"sequence": "sequence"}))

    assert applied(table(seed=2).assign(sequence="T2")).checks[0].status == "caution"
    assert applied(table().assign(sequence="T2")).checks[0].status == "fail"
    with pytest.raises(InputError, match="needs a sequence named 'T2'"):
        applied(table(seed=2).assign(sequence="T1"))


@pytest.mark.slow
def test_a_saved_model_scores_new_patients(tmp_path):
    result = run_study(study(table(), tmp_path, features={"describe": ["site", "f"]}))
    assert run_study(study(table().iloc[::-1], tmp_path, features={"describe": ["site", "f"]}))["performance"].equals(
        result["performance"]
    )
    counts, groups = pd.crosstab(table()["site"], table()["label"]), (own for _, own in table().groupby("label")["f"])
    assert result["patients"]["p"].dropna().tolist() == pytest.approx(
        [stats.fisher_exact(counts).pvalue, stats.ttest_ind(*groups).pvalue]
    )
    export_result(result, tmp_path / "out")
    assert not {"model.csv", "features.csv"} & {file.name for file in (tmp_path / "out").iterdir()}
    assert not pd.read_csv(tmp_path / "out" / "confusion.csv")["patients"].between(1, 10).any()

    write_model(result["published_model"], tmp_path / "model.csv")
    new, model = table(seed=2).set_index("id"), result["published_model"].set_index("feature")
    applied = run_study(study(new.reset_index(), tmp_path, model={"file": "model.csv"}))
    own = model.drop("(intercept)")
    by_hand = (
        np.floor(10 * (new[own.index] - own["low"]) / (own["high"] - own["low"])).clip(0, 9) @ own["svm"]
        + model["svm"].iloc[-1]
    )
    assert applied["predictions"].set_index("id")["svm_score"][new.index].tolist() == pytest.approx(by_hand.tolist())
    assert applied["performance"]["auc"][0] == pytest.approx(roc_auc_score(new["label"], by_hand.round(9)))
    export_result(applied, tmp_path / "out", records=True)
    with pytest.raises(InputError, match="The model needs 'c'"):
        run_study(study(table().drop(columns="c"), tmp_path, model={"file": "model.csv"}))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (pd.concat([table(), table().head(1).assign(a=9)]), "several rows"),
        (table(12), "at least 7 of each"),
        (table().replace({"label": {0: 2}}), "Choose which"),
        (
            table().astype({"a": str}).replace({"a": {str(table()["a"][3]): "failed"}}),
            "row 5: 'failed' is not a number",
        ),
    ],
)
def test_bad_tables_get_a_message(tmp_path, frame, message):
    with pytest.raises(InputError, match=message):
        run_study(study(frame, tmp_path))


def test_dunn_bonferroni_by_hand():
    always_in_order = np.arange(3)[:, None] + np.zeros(5)
    assert dunn_bonferroni(always_in_order)[0, 2] == pytest.approx(3 * 2 * stats.norm.sf(2 / np.sqrt(12 / 30)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("restricted", "records", "leaves"), [(True, False, False), (True, True, True), (False, False, True)]
)
def test_the_selection_path_of_restricted_patients_leaves_only_on_request(tmp_path, restricted, records, leaves):
    result = run_study(study(table(), tmp_path, features={"restricted": restricted}))
    assert len(result["selection_path"]) > 1
    assert any(table.name == "selection_path" for table in release(result, records).result.tables) == leaves


@pytest.mark.parametrize("name", ["X", "S.No", "Patient number"])
def test_row_numbers_are_no_features_whatever_they_are_called(tmp_path, name):
    own = study(table().sort_values("label").assign(**{name: range(1, 41)}), tmp_path)
    assert list(own.analysis.steps.prepare(own, Task()).features) == list("abcdef")


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (table().assign(code=table()["label"] + 1), "'code' is the label in another form"),
        (pd.concat([table(), table()[:1].assign(id="again")]), "have the same value of every feature"),
    ],
)
def test_a_table_that_gives_the_answer_away_is_refused(tmp_path, frame, message):
    with pytest.raises(InputError, match=message):
        run_study(study(frame, tmp_path))


@pytest.mark.slow
def test_an_auc_does_not_tell_how_few_were_positive(tmp_path):
    left = release(run_study(study(table().drop(index=range(17, 40, 2)), tmp_path))).result
    assert left["performance"]["auc"].isna().all() and left["summary"]["auc"].isna().all()
    assert left["roc"]["sensitivity"].isna().all()
    assert "AUC" not in " ".join(one.text for one in (left.headline, *left.findings))


@pytest.mark.slow
@pytest.mark.parametrize("model", ["model", "published_model"])
def test_a_model_knows_its_own_patients_after_rounding(tmp_path, model):
    write_model(run_study(study(table(), tmp_path))[model], tmp_path / "model.csv")
    checks = run_study(study(table().round(6), tmp_path, model={"file": "model.csv"})).checks
    assert {check.title: check.status for check in checks}["New patients"] == "fail"


def test_a_feature_that_ends_in_id_is_no_identifier(tmp_path):
    frame = table().assign(original_glcm_Id=lambda own: own["a"] / 7, scan_id=lambda own: own.index * 37 % 1009)
    own = study(frame, tmp_path)
    names = own.analysis.steps.prepare(own, Task()).features.columns
    assert "original_glcm_Id" in names and "scan_id" not in names
