import shutil
from pathlib import Path

import pytest
from PySide6.QtWidgets import QFileDialog, QMessageBox

from obverse.engine import InputError, load_study
from obverse.engine.study.study import work_folder
from obverse.gui.session.document import Document
from obverse.gui.session.lock_and_recovery import StudyLock

pytestmark = pytest.mark.slow


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).parents[2] / "stored/format-1/imaging", tmp_path / "own") / "study.obverse"


def test_undo_takes_back_a_typed_word_at_once(user, stored):
    user.open(stored)
    user.click("Settings")
    user.type("title", "First")
    user.type("validation.repeats", "7")
    user.menu("&Undo")
    assert (user.document.get("title"), user.field("validation.repeats").line.text()) == ("First", "2")
    user.menu("&Undo")
    assert not user.document.modified
    user.menu("&Redo")
    assert user.field("title").line.text() == "First"


def test_changes_outlive_a_crash(user, stored, tmp_path):
    user.open(stored)
    user.document.set("title", "Unsaved")
    user.wait((work_folder(stored) / "recovery.obverse").exists)
    crashed = (
        shutil.copytree(stored.parent, tmp_path / "crashed", ignore=shutil.ignore_patterns("*.lock")) / stored.name
    )
    user.window.save()
    assert not (work_folder(stored) / "recovery.obverse").exists()
    asked = user.answering("Yes")
    user.open(crashed)
    assert "unsaved changes" in asked[0] and user.document.get("title") == "Unsaved" and user.document.modified
    assert user.document.prepared is not None and load_study(crashed).settings.title == ""


def test_a_second_window_gets_a_copy_and_cannot_overwrite(user, stored):
    first = StudyLock(stored.resolve())
    user.open(stored)
    assert user.document.path is None and "another window" in user.window.notice.text()
    with pytest.raises(InputError, match="another window"):
        user.document.save(stored)
    first.release()
    user.document.save(stored)
    with pytest.raises(InputError, match="another window"):
        Document.open(stored).claim()


def test_a_moved_input_is_found_again_and_a_changed_one_is_named(user, stored, tmp_path, monkeypatch):
    user.open(stored)
    user.run()
    moved = stored.with_name("features.csv").rename(tmp_path / "renamed.csv")
    user.open(stored)
    assert "features.csv has been moved" in user.view.moved.text()
    monkeypatch.setattr(QFileDialog, "getOpenFileName", lambda *_: (str(moved), ""))
    user.click("Find it…")
    user.wait(lambda: user.view.runner.result is not None)
    assert user.document.get("features.file") == ["../renamed.csv"]
    user.menu("&Undo")
    stored.with_name("features.csv").write_text("".join(moved.read_text().splitlines(keepends=True)[:-1]))
    user.open(stored)
    user.wait(lambda: "features.csv changed" in user.view.notice.text())


def test_damaged_results_are_made_again_and_can_be_purged(user, stored):
    (file,) = work_folder(stored).glob("validation-*")
    file.write_bytes(file.read_bytes()[:2000])
    user.open(stored)
    user.wait(lambda: "damaged" in user.view.notice.text() and not user.view.runner.running)
    assert user.view.runner.result is not None and file.stat().st_size > 2000
    user.answering("Yes")
    user.menu("&Delete stored results…")
    assert not work_folder(stored).exists()


def test_a_fault_gives_a_dialog_without_its_message(user, tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_log_path", lambda *_, **__: tmp_path)
    user.window.show_fault(KeyError("ZQX00001"))
    (box,) = user.window.findChildren(QMessageBox)
    assert "KeyError" in box.text() and "ZQX" not in box.text() + (tmp_path / "faults.log").read_text()
    box.accept()
    assert user.window.isVisible()
