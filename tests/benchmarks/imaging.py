"""Extraction, bias correction and selection beside their peers, on one thread; or the default classifier.

python tests/benchmarks/imaging.py PEER_PYTHON     an interpreter with pyradiomics==3.1.0 and numpy<2
python tests/benchmarks/imaging.py --tables | --null | --speed
"""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score, permutation_test_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import Task, build_study, run_study
from obverse.engine.analyses.imaging.model.classifier import correlation_filter, select
from obverse.engine.analyses.imaging.radiomics.bias import corrected
from obverse.engine.analyses.imaging.radiomics.features import features
from obverse.engine.analyses.imaging.radiomics.region import prepare_region, trimmed
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.stats.classifiers.linear import binned
from support.imaging.features import ROLES, correlated, feature_study, without_signal
from support.imaging.phantoms import write
from support.imaging.radiomics_cases import corrected_by_itk, reference_case
from support.shared import shared_file

FOLDER = Path(tempfile.mkdtemp())
PEER = """import json, sys, time, SimpleITK as sitk, radiomics.featureextractor as fe
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
extractor = fe.RadiomicsFeatureExtractor(**json.loads(sys.argv[3])); extractor.enableImageTypeByName('Wavelet')
image, mask = sitk.ReadImage(sys.argv[1], sitk.sitkFloat64), sitk.ReadImage(sys.argv[2])
start = time.process_time(); extractor.execute(image, mask); print(time.process_time() - start)"""


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def noise():
    frame = pd.read_csv(shared_file("data/imaging/tables/noise_41x851.csv"), index_col="ID")
    return frame.pop("Target").to_numpy() == 1, frame.to_numpy()


def extraction(python):
    def ours(image, mask, settings):
        return features(prepare_region(image, mask, settings), settings)

    ratios, folder = [], FOLDER
    ours(*reference_case("brain2:slice3"))
    for column in pd.read_csv(shared_file("data/imaging/pyradiomics_851.csv")).columns[1:]:
        image, mask, settings = reference_case(column)
        paths = (
            write(image, folder / "image.nrrd"),
            write(image.holding(trimmed(image, mask, settings)[0]), folder / "mask.nrrd"),
        )
        spacing = settings.spacing or (1, 1, 0)
        options = json.dumps(
            {"binWidth": settings.bin_width, "resampledPixelSpacing": spacing if any(spacing) else None}
        )
        one = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        peer = float(
            subprocess.run([python, "-c", PEER, *paths, options], capture_output=True, check=True, env=one).stdout
        )
        ratios.append(peer / (own := timed(ours, image, mask, settings)[1]))
        print(f"{column}: {own:.3f} s, PyRadiomics {peer:.2f} s, {ratios[-1]:.0f}x")
    print(f"geometric mean {np.exp(np.log(ratios).mean()):.1f}x")


def bias():
    for name in ("brain1", "brain2", "breast1"):
        image, mask, _ = reference_case(f"{name}:native25")
        (ours, own), (peers, peer) = timed(corrected, image), timed(corrected_by_itk, image)
        print(
            f"N4 {name}: {own:.2f} s, ITK {peer:.1f} s; they differ by "
            f"{np.abs(ours.voxels[mask] / peers[mask] - 1).max():.1e}"
        )


def selection():
    positive, values = noise()
    codes = binned(values, values.min(axis=0), values.max(axis=0))
    codes = codes[:, correlation_filter(codes, positive, Validation())]
    select(codes, positive, Validation(), Task())
    ours, own = timed(select, codes, positive, Validation(), Task())
    selector, peer = timed(
        SequentialFeatureSelector(SVC(kernel="linear"), n_features_to_select=17, direction="backward").fit,
        codes,
        positive,
    )
    same = sorted(ours.order[-17:]) == list(selector.get_support(indices=True))
    print(f"selection: ours 40 to 1 in {own:.2f} s, scikit-learn 40 to 17 in {peer:.1f} s; the same 17: {same}")


def public_tables():
    """Mean AUCs on the same folds."""
    peers = {
        "L2 logistic": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "random forest": RandomForestClassifier(random_state=0, n_jobs=2),
    }
    found = {}
    for path in sorted(shared_file("data/imaging/benchmark").iterdir()):
        features = {"file": path.name, "id": "ID", "label": "Target"}
        result = run_study(build_study({"analysis": "imaging", "features": features}, path.parent))
        frame = pd.read_csv(path, dtype={"ID": str}, index_col="ID").loc[result["predictions"]["id"]]
        labels, folds = frame.pop("Target"), result["folds"]["fold"].to_numpy().reshape(-1, len(frame))
        splits = [
            (np.flatnonzero(own != fold), np.flatnonzero(own == fold)) for own in folds for fold in np.unique(own)
        ]
        found[path.name] = {"Obverse": result["performance"]["auc"][0]} | {
            name: cross_val_score(peer, frame.to_numpy(), labels, cv=splits, scoring="roc_auc").mean()
            for name, peer in peers.items()
        }
    print(pd.DataFrame(found).T.round(3), pd.DataFrame(found).mean(axis=1).round(3), sep="\n")


def false_signals(runs=400):
    for kind, roles in ROLES.items():
        rows = []
        for seed in range(1000, 1000 + runs):
            study = feature_study(without_signal(kind, seed), FOLDER, features=roles, validation={})
            rows.append(run_study(study)["performance"].iloc[0])
        own = pd.DataFrame(rows)
        print(
            f"{kind}: p < 0.05 in {(own['permutation_p'] < 0.05).mean():.1%} of {runs}; the interval held 0.5 in "
            f"{((own['auc_lower'] < 0.5) & (own['auc_upper'] > 0.5)).mean():.1%}",
            flush=True,
        )


def speed(tried=9):
    """scikit-learn runs so many permutations, each of which costs the same."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(correlated(random, 400, 851)).add_prefix("f")
    labels = 1 * (frame["f0"] + random.normal(0, 2, 400) > 0)
    run_study(feature_study(without_signal("noise", 0), FOLDER))
    own = timed(
        run_study, feature_study(frame.assign(id=frame.index, label=labels), FOLDER, validation={"permutations": 999})
    )[1]
    model, folds = make_pipeline(StandardScaler(), LogisticRegression()), RepeatedStratifiedKFold(n_repeats=10)
    with threadpool_limits(1):
        test = partial(permutation_test_score, cv=folds, n_permutations=tried, scoring="roc_auc")
        peer = timed(test, model, frame.to_numpy(), labels)[1] * 1000 / (tried + 1)
    print(
        f"400 x 851 with 999 permutations, from the file: {own:.1f} CPU s; scikit-learn {peer:.0f} s, {peer / own:.0f}x"
    )


if __name__ == "__main__":
    if sys.argv[1].startswith("--"):
        {"--tables": public_tables, "--null": false_signals, "--speed": speed}[sys.argv[1]]()
    else:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        with threadpool_limits(1):
            extraction(sys.argv[1])
            bias()
            selection()
