"""PyRadiomics' parameter files. The stored values are those that tests/stored/pyradiomics/reference.py gave."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, run_study
from obverse.engine.analyses.imaging.inputs.saved_model import write_model
from support.imaging.phantoms import phantoms
from support.questions import prepared

ROOT = Path(__file__).parents[4]
STORED, EXAMPLE = ROOT / "tests" / "stored" / "pyradiomics", ROOT / "resources" / "examples" / "imaging"
ONE = pd.DataFrame({"id": ["P01"], "image": "simulated_P01_T2.nii.gz", "mask": "simulated_P01_mask.nii.gz"})


def study(parameters, **extraction):
    images = {"file": ONE, "id": "id", "image": "image", "mask": "mask"}
    values = {
        "analysis": "imaging",
        "images": images,
        "parameters": {"file": str(parameters)},
        "extraction": extraction,
    }
    return build_study(values, EXAMPLE)


@pytest.mark.parametrize("name", ["mr", "bin_count"])
def test_a_parameter_file_gives_pyradiomics_values(name):
    wanted = pd.read_csv(STORED / f"{name}.csv", index_col="feature")["value"]
    found = run_study(study(STORED / f"{name}.yaml"))["features"].set_index("id").iloc[0]
    assert set(found.index) == set(wanted.index)
    meshed = wanted.index.str.contains("MeshVolume|Surface|Sphericity")
    np.testing.assert_allclose(found[wanted.index[~meshed]], wanted[~meshed], rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(found[wanted.index[meshed]], wanted[meshed], rtol=0.01)


def test_the_studys_own_keys_come_first():
    own = prepared(study(STORED / "mr.yaml", bin_width=10)).settings.extraction
    assert (own.bin_width, own.margin, own.bias_correction) == (10, 10, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting: {force2D: true, interpolator: sitkLinear}", "'force2D: True' and 'interpolator: sitkLinear'"),
        ("imageType: {Square: {}, Wavelet: {binWidth: 2}}", "'Square' and 'binWidth for Wavelet'"),
        ("featureClass: {shape: [Compactness1]}", "no feature 'shape_Compactness1'"),
        ("setting: {binWidth: -1}", "From own.yaml"),
        ("id,image", "not a PyRadiomics parameter file"),
    ],
)
def test_what_cannot_be_repeated_is_refused(tmp_path, text, message):
    (tmp_path / "own.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        prepared(study(tmp_path / "own.yaml"))


@pytest.mark.slow
def test_a_model_is_applied_only_under_its_own_binning(tmp_path):
    plain = build_study(phantoms(tmp_path, 14, ["T2"]), tmp_path).changed(
        {"images.label": "hpv", "validation.repeats": 2}
    )
    counted = plain.changed({"extraction.bin_count": 16})
    for fitted, applied, word in ((plain, counted, "without"), (counted, plain, "with")):
        write_model(run_study(fitted)["model"], tmp_path / "model.csv")
        prepared(fitted.changed({"model.file": "model.csv"}))
        with pytest.raises(InputError, match=f"fitted {word} bin_count"):
            prepared(applied.changed({"model.file": "model.csv"}))
