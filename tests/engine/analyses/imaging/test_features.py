import numpy as np
import pandas as pd
import pytest

from obverse.engine import load_study, run_study
from obverse.engine.analyses.imaging.inputs import drawing
from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.files import read_image, read_region
from obverse.engine.analyses.imaging.radiomics.bias import corrected
from obverse.engine.analyses.imaging.radiomics.features import feature_names, features
from obverse.engine.analyses.imaging.radiomics.region import Region, prepare_region
from obverse.engine.analyses.imaging.radiomics.volume import Unusable
from obverse.engine.analyses.imaging.settings import Extraction
from support.imaging.radiomics_cases import corrected_by_itk, reference_case
from support.shared import shared_file

NAMES = tuple(feature_names(Extraction()))


@pytest.fixture
def reference():
    return pd.read_csv(shared_file("data/imaging/pyradiomics_851.csv"), index_col=0)


@pytest.mark.slow
def test_all_13_reference_columns(reference):
    assert (tuple(reference.index), reference.shape[1]) == (NAMES, 13)
    for column in reference:
        image, mask, settings = reference_case(column)
        found = features(prepare_region(image, mask, settings), settings)
        np.testing.assert_allclose(found, reference[column], rtol=1e-6, atol=1e-9, err_msg=column)


def test_the_extraction_study_runs_as_written(reference):
    found = run_study(load_study(shared_file("studies/imaging-extract.obverse")))["features"].set_index("id").T
    np.testing.assert_allclose(found, reference[[f"{name}:iso25" for name in found]], rtol=1e-6, atol=1e-9)


def test_the_ibsi_phantom():
    folder = shared_file("data/imaging")
    image = read_image(folder / "phantom/phantom.nii.gz")
    mask = read_region(folder / "phantom/mask.nii.gz", image, None)[0]
    found = pd.Series(features(Region(image.voxels, mask, image.spacing), Extraction(bin_width=1)), NAMES)
    found[found.index.str.endswith("AxisLength")] *= np.sqrt(mask.sum() / (mask.sum() - 1))
    wanted = pd.read_csv(folder / "feature_definitions.csv").dropna(subset="phantom_ibsi")
    assert len(wanted) > 95
    assert (
        np.abs(found["original_" + wanted["feature"]].to_numpy() - wanted["phantom_ibsi"]) <= wanted["tolerance"]
    ).all()


@pytest.mark.slow
def test_dicom_with_a_structure_set_equals_its_nifti_twin():
    folder = shared_file("data/imaging")
    pairs = ("dicom_sts002/image", "dicom_sts002/mask/RS.dcm"), ("mr/sts002_image.nii.gz", "mr/sts002_label.nii.gz")
    settings = Extraction(bias_correction=False, region="volume", shrink_mm=0, spacing=(0, 0, 0), bin_width=25)
    dicom, nifti = (Case("", "", folder / image, folder / mask, None, None).extract(settings) for image, mask in pairs)
    assert dicom["facts"][0] == 17_090
    np.testing.assert_allclose(dicom["features"], nifti["features"], rtol=1e-6)


@pytest.mark.slow
def test_segmentation_frames_that_do_not_end_on_a_byte():
    folder = shared_file("data/imaging/dicom_seg_phantom")
    mask, _ = read_region(folder / "mask/mask.dcm", read_image(folder / "image"), None)
    assert mask.sum(axis=(0, 1)).tolist() == [4, 314, 4]


@pytest.mark.slow
def test_bias_correction_equals_itks():
    image = reference_case("brain1:slice3")[0]
    image = image.holding(image.voxels[::2, ::2, 8:14].copy())
    np.testing.assert_allclose(corrected(image).voxels, corrected_by_itk(image), rtol=0.01)


def test_a_region_that_shrinks_to_a_line_fails_with_its_reason():
    with pytest.raises(Unusable, match="only a point or a line"):
        prepare_region(*reference_case("breast1:slice3"))


def test_maximal_correlation_equals_a_dense_eigenvalue():
    random = np.random.default_rng(1)
    for levels in (2, 3, 9, 60, 300):
        line = random.integers(0, levels, (900, 1, 1)) + np.arange(900)[:, None, None] // 300 * (levels // 3)
        mask = np.zeros((900, 3, 1), bool)
        mask[:, 0], mask[0, 2] = True, True  # only one direction has pairs
        pairs = pd.crosstab(np.append(line[1:], line[:-1]), np.append(line[:-1], line[1:])).to_numpy()
        wanted = np.sort(np.abs(np.linalg.eigvalsh(pairs / np.sqrt(np.outer(pairs.sum(0), pairs.sum(0))))))[-2]
        found = features(Region(np.repeat(line, 3, axis=1), mask, np.ones(3)), Extraction(bin_width=1))
        assert found[NAMES.index("original_glcm_MCC")] == pytest.approx(wanted, abs=1e-8)


def test_polygons_hold_the_pixel_centres_inside_them():
    from matplotlib.path import Path

    random = np.random.default_rng(1)
    for _ in range(30):
        corners = random.uniform(-3, 23, (random.integers(3, 9), 2))
        wanted = Path(corners).contains_points(np.argwhere(np.ones((20, 17)))).reshape(20, 17)
        assert (drawing.polygon((20, 17), corners) == wanted).all()
