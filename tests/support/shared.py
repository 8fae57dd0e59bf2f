"""Third-party reference files, which lie beside the checkout and never in it."""

import os
import shutil
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("OBVERSE_SHARED", Path(__file__).resolve().parents[3] / "shared"))


def shared_file(relative):
    path = SHARED / relative
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the reference file shared/{relative}")
    return path


def copied_study(name, folder):
    """A study that the window can keep its work folder beside, with the reference data where it expects them."""
    (folder / "studies").mkdir()
    shutil.copytree(shared_file("data"), folder / "data", copy_function=shutil.copyfile)
    shutil.copytree(shared_file("studies"), folder / "studies", copy_function=shutil.copyfile, dirs_exist_ok=True)
    for copied in folder.rglob("*/"):
        copied.chmod(0o700)
    return folder / "studies" / f"{name}.obverse"
