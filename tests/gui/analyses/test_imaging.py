import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QFileDialog

from obverse.engine import build_study
from obverse.engine.analyses.imaging.radiomics.volume import Volume
from obverse.gui.analyses.imaging.viewer import SliceViewer
from support.imaging.phantoms import phantoms

LEFT = Qt.MouseButton.LeftButton


@pytest.mark.slow
def test_a_folder_is_scanned_and_a_missing_region_is_drawn(user, tmp_path, monkeypatch):
    phantoms(tmp_path, 3, ["T2"])
    (tmp_path / "simulated_P01_mask.nii.gz").unlink()
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path))
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "images.csv"), ""))
    user.click("New imaging study")
    user.settle()
    user.click("Scan a folder of images…")
    user.wait(lambda: user.document.prepared is not None)
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "drawn"))
    assert user.readiness("Regions").reason == "1 still to draw"
    user.click("Regions")
    page = user.view.current.page
    viewer = page.viewer
    user.wait(lambda: viewer.image is not None)
    user.qtbot.wait(50)

    def at(x, y):
        return viewer.mapFromScene(viewer.box.mapViewToScene(QPointF(x, y)))

    user.pick(page.tool, "Grow from a seed")
    page.tolerance.setValue(20)
    QTest.mouseClick(viewer.viewport(), LEFT, pos=at(24, 24))
    assert viewer.region[20:28, 20:28, 2].all() and not viewer.region[0].any()
    user.click("Undo")
    assert not viewer.region.any() and "Changed" not in page.status.text()
    user.menu("&Undo")
    assert user.document.get("images.file") is not None, "one undo too many reaches no setting"
    user.pick(page.tool, "Polygon")
    for corner in ((15.5, 15.5), (31.5, 15.5), (31.5, 29.5)):
        QTest.mouseClick(viewer.viewport(), LEFT, pos=at(*corner))
    QTest.mouseDClick(viewer.viewport(), LEFT, pos=at(15.5, 29.5))
    assert viewer.region[16:32, 16:30, 2].all() and viewer.region.sum() == 16 * 14
    user.pick(page.tool, "Brush")
    page.erase.click()
    page.radius.setValue(0.5)
    QTest.mousePress(viewer.viewport(), LEFT, pos=at(16, 10))
    QTest.mouseMove(viewer.viewport(), at(16, 35))
    QTest.mouseRelease(viewer.viewport(), LEFT, pos=at(16, 35))
    assert viewer.region.sum() == 15 * 14

    regions = user.run()["regions"]
    assert regions["edited"].tolist() == [True, False, False] and regions["voxels"][0] == 11 * 10
    assert len(list((tmp_path / "drawn").iterdir())) == 1 and np.all(regions["problem"] == "")


@pytest.mark.slow
def test_labels_join_by_another_name_and_a_drawing_can_be_set_aside(user, tmp_path, monkeypatch):
    phantoms(tmp_path, 2, ["T2"])
    table = pd.read_csv(tmp_path / "simulated_patients.csv")
    table[["id", "image", "mask"]].to_csv(tmp_path / "images.csv", index=False)
    table[["id", "age"]].rename(columns={"id": "PatientID"})[::-1].to_csv(tmp_path / "ages.csv", index=False)
    user.click("New imaging study")
    user.settle()
    assert {user.readiness(step).kind for step in ("Data", "Regions", "Settings")} == {"waiting"}
    user.choose_files("Choose file…", tmp_path / "images.csv")
    user.tab("Files")
    user.choose_files("Join another table…", tmp_path / "ages.csv")
    assert user.document.datasets["images"].numbers("age").tolist() == table["age"].tolist()

    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(tmp_path / "drawn"))
    user.click("Regions")
    user.settle()
    page = user.view.current.page
    original = page.viewer.region.copy()
    user.pick(page.tool, "Brush")
    QTest.mouseClick(
        page.viewer.viewport(), LEFT, pos=page.viewer.mapFromScene(page.viewer.box.mapViewToScene(QPointF(3, 3)))
    )
    user.click("Save the region")
    user.settle()
    assert page.viewer.region.sum() > original.sum()
    user.click("Use the mask again")
    user.settle()
    assert np.array_equal(page.viewer.region, original) and len(list((tmp_path / "drawn").iterdir())) == 1


@pytest.mark.parametrize("stored_as", ["LPS", "RAS", "PIR", "SLA", "IRP", "ASL"])
@pytest.mark.parametrize(("plane", "sides"), [("axial", "RLAP"), ("coronal", "RLSI"), ("sagittal", "APSI")])
def test_a_slice_is_upright_and_lettered_however_it_was_stored(qtbot, stored_as, plane, sides):
    voxels = np.zeros((10, 12, 14))
    voxels[8, 1, 12] = 1  # towards the patient's left, front and head
    upright = Volume(voxels, np.array([1.0, 1.5, 0.8]), np.zeros(3), np.eye(3))
    image = Volume.of(sitk.DICOMOrient(upright.as_image(), stored_as))
    qtbot.addWidget(viewer := SliceViewer())
    viewer.resize(400, 400)
    viewer.show()
    viewer.show_case(image, np.zeros(image.voxels.shape, bool))
    axis = image.across(plane)
    viewer.show_slice(axis, np.argwhere(image.voxels)[0, axis], fit=True)
    qtbot.wait(10)
    assert viewer.sides() == sides
    spot = viewer.mapFromScene(
        viewer.box.mapViewToScene(QPointF(*np.argwhere(viewer.pixels.image)[0] * viewer.spacing))
    )
    assert (spot.x() > 200, spot.y() < 200) == (plane != "sagittal", True)
    viewer.tool, viewer.radius_mm = "brush", 0.3
    QTest.mouseClick(viewer.viewport(), LEFT, pos=spot)
    assert np.array_equal(viewer.region, image.voxels > 0)
    viewer.undo()
    assert not viewer.region.any()


@pytest.mark.slow
def test_unusable_patients_are_marked_and_a_changed_image_outdates_the_result(user, tmp_path):
    build_study(phantoms(tmp_path, 3, ["T2"]), tmp_path).save(path := tmp_path / "study.obverse")
    masks = {file: file.read_bytes() for file in sorted(tmp_path.glob("*mask*"))}
    for file in masks:
        file.write_text("damaged")
    user.open(path)
    user.settle()
    assert user.readiness("Regions").kind == "fail"
    for file in list(masks)[:2]:
        file.write_bytes(masks[file])
    user.document.notice_replaced_files()
    user.click("Regions")
    user.settle()
    page = user.view.current.page
    assert [page.list.item(row).icon().isNull() for row in range(3)] == [True, True, False]
    assert user.readiness("Regions").kind == "caution"
    assert page.viewer.measured.sum() == user.run()["regions"]["voxels"][0] < page.viewer.region.sum()
    for outdated in (False, True):
        user.document.notice_replaced_files()
        user.settle()
        assert user.view.runner.outdated == outdated
        (tmp_path / "simulated_P01_T2.nii.gz").write_bytes((tmp_path / "simulated_P02_T2.nii.gz").read_bytes())
