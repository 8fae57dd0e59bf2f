"""Extraction, bias correction and selection beside their peers, on one thread; then the default validation.

python tests/benchmarks/imaging.py PEER_PYTHON     an interpreter with pyradiomics==3.1.0 and numpy<2
python tests/benchmarks/imaging.py --validation
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import Task
from obverse.engine.analyses.imaging.model.classifier import correlation_filter, select
from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.model.validation import nested, validate
from obverse.engine.analyses.imaging.radiomics.bias import corrected
from obverse.engine.analyses.imaging.radiomics.features import features
from obverse.engine.analyses.imaging.radiomics.region import _trimmed, prepare_region
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.classifiers.linear import binned
from support.imaging.phantoms import write
from support.imaging.radiomics_cases import corrected_by_itk, reference_case
from support.shared import shared_file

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

    ratios, folder = [], Path(tempfile.mkdtemp())
    ours(*reference_case("brain2:slice3"))
    for column in pd.read_csv(shared_file("data/imaging/pyradiomics_851.csv")).columns[1:]:
        image, mask, settings = reference_case(column)
        paths = (
            write(image, folder / "image.nrrd"),
            write(image.holding(_trimmed(image, mask, settings)[0]), folder / "mask.nrrd"),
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


def validation():
    positive, values = noise()
    for name, shift in (("noise", 0), ("signal", 3)):
        start = time.perf_counter()
        own = validate(values + shift * np.outer(positive, np.arange(851) < 3), positive, Validation(), 1, "", Task())
        print(f"{name}: {len(own['chance'])} permutations, P {own['p'][0]:.3f}, {time.perf_counter() - start:.0f} s")


def coverage():
    def holds(seed):
        random, labels = np.random.default_rng(seed), np.arange(41) < 26
        values, repeats = random.normal(size=(41, 6)), []
        for order in (random.permutation(41) for _ in range(4)):
            scores, folds, _ = nested(values[order], labels[order], Validation(), Task())
            repeats.append((scores[np.argsort(order), 0], folds[np.argsort(order)]))
        lower, upper = Scored(*map(np.array, zip(*repeats, strict=True)), labels, 1).interval(0.95)
        return lower < 0.5 < upper

    with in_threads(holds, range(80)) as results:
        print(f"on 80 noise tables, the 95% interval held 0.5 in {np.mean(list(results)):.0%}")


if __name__ == "__main__":
    if sys.argv[1] == "--validation":
        validation()
        coverage()
    else:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
        with threadpool_limits(1):
            extraction(sys.argv[1])
            bias()
            selection()
