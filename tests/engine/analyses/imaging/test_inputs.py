import shutil

import numpy as np
import pandas as pd
import pydicom
import pytest
import SimpleITK as sitk

from obverse.engine import Cancelled, InputError, Task, WorkFolder, build_study, export_result, run_study
from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.files import read_image, read_region
from obverse.engine.analyses.imaging.inputs.pairing import write_pairs
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.cli import commands
from support.imaging.phantoms import phantoms, volume, write
from support.shared import shared_file

IMAGE = volume(np.random.default_rng(1).normal(300, 30, (20, 20, 6)))
BLOCK = np.pad(np.ones((10, 12, 2), bool), ((5, 5), (4, 4), (2, 2)))


@pytest.mark.parametrize("value", [255, 2, 0.00392])
def test_a_sole_value_is_the_region(tmp_path, value):
    mask, moved = read_region(write(volume(BLOCK * float(value)), tmp_path / "mask.nii"), IMAGE, None)
    assert (mask == BLOCK).all() and not moved


def test_a_mask_on_another_grid_is_aligned_by_position(tmp_path):
    flipped = Volume(BLOCK[14:1:-1], IMAGE.spacing, np.array([14.0, 0, 0]), np.diag([-1.0, 1, 1]))
    mask, moved = read_region(write(flipped, tmp_path / "mask.nrrd"), IMAGE, None)
    assert (mask == BLOCK).all() and moved


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (volume(BLOCK, origin=(9, 0, 0)), "region spans x 14 to 23.*the image x -0 to 20"),
        (IMAGE, "seems to be an image"),
        (volume(BLOCK * 0.0), "empty"),
        (volume(BLOCK * (1.0 + (np.arange(6) > 2))), "2 segments"),
    ],
)
def test_bad_masks_get_their_reason(tmp_path, mask, message):
    with pytest.raises(Unusable, match=message):
        read_region(write(mask, tmp_path / "mask.nrrd"), IMAGE, None)


@pytest.mark.parametrize("name", ["image.nii", "image.nii.gz", "image.nrrd"])
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = write(IMAGE, tmp_path / name)
    path.write_bytes(path.read_bytes()[:-3000])
    with pytest.raises(Unusable, match="damaged"):
        read_image(path)


def test_segments_are_taken_by_name_and_layer(tmp_path):
    node = np.roll(BLOCK, 2, axis=0)
    layered = sitk.Compose([volume(own).as_image() for own in (BLOCK, node)])
    for number, name in enumerate(("Tumour", "Node")):
        for key, value in {"Name": name, "Layer": str(number), "LabelValue": "1"}.items():
            layered.SetMetaData(f"Segment{number}_{key}", value)
    sitk.WriteImage(layered, path := tmp_path / "both.seg.nrrd")
    assert (read_region(path, IMAGE, "node")[0] == node).all() and (
        read_region(path, IMAGE, "Tumour")[0] == BLOCK
    ).all()
    with pytest.raises(Unusable) as question:
        read_region(path, IMAGE, None)
    assert question.value.choices == ("Tumour", "Node")


def test_the_plane_of_one_slice_comes_from_its_geometry(tmp_path):
    def extracted(order):
        own = {"image": IMAGE.voxels, "mask": BLOCK & (np.arange(6) == 2)}
        paths = [
            write(volume(own[key].transpose(order), np.array([0.7, 0.7, 4])[order]), tmp_path / f"{key}.nrrd")
            for key in own
        ]
        return Case("", "", *paths, None, None).extract(Extraction(bias_correction=False))["features"][14:107]

    np.testing.assert_allclose(extracted([2, 0, 1]), extracted([0, 1, 2]), rtol=1e-6)


@pytest.mark.slow
def test_dicom_faults_are_refused_and_no_header_leaves(tmp_path, capfd):
    for name in ("good", "gap", "frames", "several"):
        shutil.copytree(shared_file("data/imaging/dicom_sts002"), tmp_path / name, copy_function=shutil.copyfile)
        (tmp_path / name / "image").chmod(0o700)
    (tmp_path / "gap/image/000010.dcm").unlink()
    own = pydicom.dcmread(tmp_path / "frames/image/000000.dcm")
    own.NumberOfFrames = 2
    own.save_as(own.filename)
    structures = pydicom.dcmread(tmp_path / "several/mask/RS.dcm")
    structures.StructureSetROISequence[0].ROIName = "SECRETNAME"
    structures.ROIContourSequence.append(structures.ROIContourSequence[0])
    structures.save_as(structures.filename)
    assert commands.execute(commands.parse(["pair", str(tmp_path), "--out", str(tmp_path / "all.csv")])) == 0
    images = {"file": "all.csv", "id": "id", "image": "image", "mask": "mask", "restricted": False}
    result = run_study(build_study({"analysis": "imaging", "images": images}, tmp_path))
    problems = result["regions"].set_index("id")["problem"]
    assert problems["good"] == "" and "missing" in problems["gap"]
    assert "multi-frame" in problems["frames"] and "2 segments" in problems["several"]
    export_result(result, tmp_path / "out", records=True)
    written = "".join(
        file.read_text("utf-8") for file in (tmp_path / "out").iterdir() if file.suffix in (".csv", ".txt", ".html")
    )
    assert not any(value in written + str(capfd.readouterr()) for value in ("SECRETNAME", own.SeriesInstanceUID))


def test_a_folder_is_paired_as_its_table_was(tmp_path):
    phantoms(tmp_path, 11)
    commands.execute(commands.parse(["pair", str(tmp_path), "--out", str(tmp_path / "found.csv")]))
    found, wanted = (pd.read_csv(tmp_path / name) for name in ("found.csv", "simulated_patients.csv"))
    assert found.equals(wanted.assign(id="simulated_" + wanted["id"])[found.columns])


@pytest.mark.slow
def test_a_cancelled_batch_resumes_and_a_bad_patient_stops_nobody(tmp_path, monkeypatch):
    study, work, extracted, extract = (
        build_study(phantoms(tmp_path, 12, ["T2"]), tmp_path),
        WorkFolder(),
        [],
        Case.extract,
    )
    (tmp_path / "simulated_P12_T2.nii.gz").write_text("not an image")
    task = Task(lambda progress: task.cancel() if (progress.fraction or 0) > 0.8 else None)
    with pytest.raises(Cancelled):
        run_study(study, work, task)
    monkeypatch.setattr(
        Case, "extract", lambda case, settings: extracted.append(case.patient) or extract(case, settings)
    )
    result = run_study(study, work)
    assert extracted == ["P12"] and len(result["features"]) == 11 and "damaged" in result["regions"]["problem"][11]
    assert "Try a bin width" in run_study(study.changed({"extraction.bin_width": 100})).checks[1].statement.text
    with pytest.raises(InputError, match="grey levels, and the limit"):
        run_study(study.changed({"extraction.bin_width": 0.001}))


@pytest.mark.parametrize(
    "pairs",
    [
        {"P_1_1": ("P_1_1", "P_1_1_mask"), "P_2_1": ("P_2_1", None), "P_1": ("P_1", None)},
        {"s_1_p_3": ("s_1_p_3", "s_1_p_3_seg"), "s_3_p_1": ("s_3_p_1", "s_3_p_1_seg")},
        {"P1": ("P1/P1_T2", "P1/mask"), "P2": ("P2/T2", "P2/seg_tumour"), "P11": ("P11/T2", None)},
        {"case_1": ("imagesTr/case_1", "labelsTr/case_1"), "case_1_2": ("imagesTr/case_1_2", None)},
        {"1_1": ("1_1", "masks/1"), "2_1": ("2_1", None), "3_1": ("3_1", "masks/3")},
        {"HN_01_pre": ("HN_01_pre", "masks/HN_01_GTV_pre"), "CT_002": ("CT_002", "masks/002_CT")},
    ],
)
def test_an_image_gets_its_own_patients_mask_or_none(tmp_path, pairs):
    for name in filter(None, (name for pair in pairs.values() for name in pair)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.nii").touch()
    found = write_pairs(tmp_path, tmp_path / "found.csv", Task())
    assert dict(zip(found["id"], found["mask"], strict=True)) == {
        patient: f"{mask}.nii" if mask else "" for patient, (_, mask) in pairs.items()
    }


@pytest.mark.parametrize("stored_as", ["RAS", "ASL", "IPR"])
def test_features_do_not_depend_on_the_order_of_the_axes(tmp_path, stored_as):
    found = []
    for order in ("LPS", stored_as):
        files = [tmp_path / f"{order}-{name}.nrrd" for name in ("image", "mask")]
        for own, file in zip((IMAGE, IMAGE.holding(BLOCK)), files, strict=True):
            sitk.WriteImage(sitk.DICOMOrient(own.as_image(), order), file)
        found.append(Case("1", "", *files, None, None).extract(Extraction(reorient=True, bin_width=10))["features"])
    np.testing.assert_allclose(*found, rtol=1e-9)


@pytest.mark.slow
def test_images_are_reoriented_to_classify_and_else_a_mixture_is_named(tmp_path):
    study = build_study(phantoms(tmp_path, 12, ["T2"]), tmp_path)
    labelled = study.changed({"images.label": "hpv", "validation.folds": 3})
    assert study.analysis.steps.prepare(labelled, Task()).settings.extraction.reorient
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(file := tmp_path / "simulated_P01_T2.nii.gz"), "RAS"), file)
    result = run_study(study)
    assert any("stored in different orders" in check.statement.text for check in result.checks)


def test_a_drawing_is_not_used_on_another_image_of_the_same_patient(tmp_path):
    case = Case("1", "", None, None, None, tmp_path)
    case.save_region(IMAGE, BLOCK, tmp_path)
    assert np.array_equal(case.read_region(IMAGE)[0], BLOCK)
    with pytest.raises(Unusable, match="drawn on another image"):
        case.read_region(IMAGE.holding(IMAGE.voxels + 1))
