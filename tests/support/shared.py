"""Third-party reference files, which lie beside the checkout and never in it."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("OBVERSE_SHARED", Path(__file__).resolve().parents[3] / "shared"))


def shared_file(relative):
    path = SHARED / relative
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs the reference file shared/{relative}")
    return path
