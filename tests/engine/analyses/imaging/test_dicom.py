"""DICOM by its headers, and images that are not quite what they seem."""

import struct

import numpy as np
import pytest

from obverse.engine import Task, build_study, export_result, run_study
from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.files import read_image, read_region
from obverse.engine.analyses.imaging.inputs.pairing import write_pairs
from obverse.engine.analyses.imaging.outputs.preview import preview
from obverse.engine.analyses.imaging.radiomics.features import feature_names
from obverse.engine.analyses.imaging.radiomics.volume import Unusable
from obverse.engine.analyses.imaging.settings import Extraction
from support.imaging.dicom_files import SQUARE, enhanced, patient, save, segmentation, slices, structure_set
from support.imaging.phantoms import volume, write

pytestmark = pytest.mark.filterwarnings("ignore:The string.*is unlikely to represent")
VOXELS = np.random.default_rng(0).integers(200, 400, (20, 20, 16))
BLOCK = np.pad(np.ones((10, 11, 3), bool), ((5, 5), (5, 4), (6, 7)))
MEAN = feature_names(Extraction()).index("original_firstorder_Mean")


def saved(series, folder):
    for number, one in enumerate(series):
        save(one, folder / f"IM{number:03}")
    return folder


def region(folder, contours, spacing=2.0):
    path = save(structure_set(slices(VOXELS[..., :1], patient()), contours), folder / "rs.dcm")
    return read_region(path, volume(np.zeros((20, 20, round(80 / spacing))), (1, 1, spacing)), None)[0]


@pytest.mark.parametrize("spacing", [0.5, 1, 2])
@pytest.mark.parametrize("heights", [range(10, 24, 2), [10, 12, 16, 18, 20, 22], [10, 12, 14, 14, 16, 18, 20, 22, 16]])
def test_contours_give_their_volume_whatever_is_skipped_or_repeated(tmp_path, heights, spacing):
    assert region(tmp_path, [(SQUARE, z) for z in heights], spacing).sum() * spacing == 1540


def test_holes_overlaps_and_separate_parts(tmp_path):
    inner = (SQUARE - 9.5) * 0.4 + 9.5
    assert region(tmp_path, [(inner, 10), (SQUARE, 10), (inner, 10)]).sum() == 110 - 16
    assert region(tmp_path, [(SQUARE, 10), (SQUARE + np.array([3, 0]), 10)]).sum() == 13 * 11
    assert region(tmp_path, [(SQUARE, z) for z in (10, 12, 60, 62)]).sum() == 4 * 110
    with pytest.raises(Unusable, match="skip more than 2 slices"):
        region(tmp_path, [(SQUARE, z) for z in (10, 12, 24, 26)])


@pytest.mark.parametrize("layout", ["tcia", "flat", "cd"])
def test_series_and_regions_pair_by_their_references(tmp_path, layout):
    numbers = iter(np.random.default_rng(0).permutation(1000))
    for number in range(4):
        who = patient(f"HN-{number}")
        series = [slices(VOXELS + 1000 * number, who, SeriesDescription=name) for name in ("t1_tse_tra", "AX T2 FS")]
        locator = slices(VOXELS[..., :1], who, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
        drawn = (
            segmentation(series[1], BLOCK)
            if number % 2
            else structure_set(series[1], [(SQUARE, z) for z in (12, 14, 16)])
        )
        for files in (*series, locator, [drawn]):
            own = next(numbers)
            folder = {
                "tcia": f"Set/HN-{number}/01-01-2001-NA-{number}7/{own}.000000-NA-{own}",
                "cd": f"DICOM/{own // 100}/{own}",
            }
            for one in files:
                save(one, tmp_path / folder.get(layout, "") / f"{next(numbers):08}")
    pairs = write_pairs(tmp_path, tmp_path / "pairs.csv", Task()).sort_values(["id", "sequence"])
    assert pairs[["id", "sequence"]].to_numpy().tolist() == [
        [f"HN-{own}", name] for own in range(4) for name in ("T1", "T2")
    ]
    for row in pairs.itertuples():
        image = read_image(tmp_path / row.image)
        assert (image.voxels == VOXELS + 1000 * int(row.id[-1])).all()
        assert (read_region(tmp_path / row.mask, image, None)[0] == BLOCK).all()


def test_a_region_of_another_scan_is_refused_and_a_label_map_is_one_segment(tmp_path):
    series = slices(VOXELS, patient())
    image = read_image(saved(series, tmp_path / "image"))
    assert (
        read_region(save(segmentation(series, BLOCK, "LABELMAP"), tmp_path / "own.dcm"), image, None)[0] == BLOCK
    ).all()
    other = slices(VOXELS, patient())
    for drawn in (segmentation(other, BLOCK), structure_set(other, [(SQUARE, 10)])):
        with pytest.raises(Unusable, match="another frame of reference"):
            read_region(save(drawn, tmp_path / "other.dcm"), image, None)


@pytest.mark.parametrize("multi_frame", [False, True])
def test_echoes_are_split(tmp_path, multi_frame):
    who, echoes = patient(), [VOXELS, VOXELS // 2]
    files = [enhanced(echoes, who, np.random.default_rng(0).permutation(32))]
    if not multi_frame:
        files = [
            one
            for own, time in zip(echoes, (10, 50), strict=True)
            for one in slices(own, who, EchoTime=time, SeriesInstanceUID="1.2")
        ]
    with pytest.raises(Unusable, match="2 echoes"):
        read_image(saved(files, tmp_path / "scan"))
    pairs = write_pairs(tmp_path, tmp_path / "pairs.csv", Task())
    assert pairs["sequence"].tolist() == ["E1", "E2"]
    for path, wanted in zip(pairs["image"], echoes, strict=True):
        image = read_image(tmp_path / path)
        assert (image.voxels == wanted).all() and image.spacing.tolist() == [1, 0.5 if multi_frame else 1, 2]
    assert len({Case("", "", tmp_path / path, None, None, None).key(Extraction()) for path in pairs["image"]}) == 2


def test_a_slight_shear_keeps_each_voxels_place_and_a_large_one_is_named(tmp_path):
    def nifti(lean):
        content = bytearray(write(volume(VOXELS * 1.0, (1, 1, 2)), path := tmp_path / "image.nii").read_bytes())
        struct.pack_into("<hh", content, 252, 0, 1)
        struct.pack_into("<f", content, 304, -lean)
        path.write_bytes(content)
        return path

    for make in (nifti, lambda lean: saved(slices(VOXELS, patient(), (0, lean, 2)), tmp_path / str(lean))):
        assert read_image(make(0.04)).points(np.array([3, 4, 15])) == pytest.approx([3, 4.6, 30], abs=1e-3)
        with pytest.raises(Unusable, match="tilted"):
            read_image(make(0.5))


def test_only_mr_is_corrected_for_bias(tmp_path):
    hot, mask = VOXELS + 3000 * BLOCK, write(volume(BLOCK, (1, 1, 2)), tmp_path / "mask.nii")

    def mean(path, sequence=""):
        settings = Extraction(region="volume", shrink_mm=0, bin_width=25)
        return Case("", sequence, path, mask, None, None).extract(settings)["features"][MEAN]

    plain, pet = (write(volume(hot * 1.0, (1, 1, 2)), tmp_path / name) for name in ("pt01.nii", "pt01_PET.nii"))
    series = saved(slices(hot, patient(), Modality="PT"), tmp_path / "series")
    assert [mean(series), mean(pet), mean(plain, "SUV")] == pytest.approx([hot[BLOCK].mean()] * 3)
    assert mean(plain) != pytest.approx(hot[BLOCK].mean())


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz", "image.nrrd"])
def test_voxels_that_are_not_numbers_do_not_become_zero(tmp_path, name):
    def extracted(*missing):
        voxels = VOXELS.astype(np.float32)
        for place in missing:
            voxels[place] = np.nan
        files = write(volume(voxels), tmp_path / name), write(volume(BLOCK), tmp_path / "mask.nii")
        return Case("", "", *files, None, None).extract(Extraction(bias_correction=False))["features"]

    assert extracted((0, 0, 0)) == pytest.approx(extracted())
    with pytest.raises(Unusable, match="not numbers"):
        extracted((9, 9, 6))


def test_the_preview_shows_what_is_measured_and_fails_as_the_run_would(tmp_path):
    flipped = volume(VOXELS * 1.0).reoriented()
    flipped.direction[2, 2] = -1
    case = Case(
        "",
        "",
        write(flipped, tmp_path / "image.nrrd"),
        write(flipped.holding(BLOCK), tmp_path / "mask.nrrd"),
        None,
        None,
    )
    settings = Extraction(bias_correction=False, reorient=True)
    shown = preview(case, settings)
    assert VOXELS[shown.measured].mean() == pytest.approx(case.extract(settings)["features"][MEAN])
    # The image has few enough grey levels, but its lowest band has too many.
    narrow = settings.model_copy(update={"bin_width": 0.052})
    with pytest.raises(Unusable, match="grey levels"):
        case.extract(narrow)
    assert preview(case, narrow).kind == "fail"


@pytest.mark.slow
def test_sites_come_from_the_headers_and_their_names_stay_in(tmp_path):
    random = np.random.default_rng(0)
    for number in range(32):
        who = patient(f"P{number:02}", InstitutionName=f"SECRET {number % 2}")
        series = slices(random.integers(200, 300 + 200 * (number % 2), VOXELS.shape), who)
        save(structure_set(series, [(SQUARE, 12)]), saved(series, tmp_path / f"{number}") / "rs.dcm")
    pairs = write_pairs(tmp_path, tmp_path / "pairs.csv", Task()).sort_values("id")
    pairs.assign(label=[own % 2 if own < 26 else 1 - own % 2 for own in range(32)]).to_csv(
        tmp_path / "pairs.csv", index=False
    )
    images = {"file": "pairs.csv", "id": "id", "image": "image", "mask": "mask", "label": "label", "restricted": False}
    study = build_study({"analysis": "imaging", "images": images, "extraction": {"bias_correction": False}}, tmp_path)
    assert run_study(study.changed({"images.site_from_dicom": False}))["performance"]["permutation_p"][0] < 0.05
    result = run_study(study.changed({"export": {"figures": [], "report": ["html"]}}))
    assert "no signal within sites" in result.headline.text
    export_result(result, tmp_path / "out", records=True)
    assert not any(b"SECRET" in file.read_bytes() for file in (tmp_path / "out").iterdir())
