"""What keeps Qt from opening a window on this computer. Qt itself would abort without saying."""

import ctypes
import importlib
import os
import re
import sys
from pathlib import Path

WITHOUT_WINDOW = "A study also runs without a window: obverse run STUDY --out DIR"

_DEBIAN_PACKAGES = {
    "libEGL.so.1": "libegl1",
    "libGL.so.1": "libgl1",
    "libdbus-1.so.3": "libdbus-1-3",
    "libfontconfig.so.1": "libfontconfig1",
    "libglib-2.0.so.0": "libglib2.0-0",
    "libxcb-cursor.so.0": "libxcb-cursor0",
    "libxcb-icccm.so.4": "libxcb-icccm4",
    "libxcb-keysyms.so.1": "libxcb-keysyms1",
    "libxcb-shape.so.0": "libxcb-shape0",
    "libxkbcommon-x11.so.0": "libxkbcommon-x11-0",
    "libxkbcommon.so.0": "libxkbcommon0",
}


def obstacle() -> str | None:
    if sys.platform != "linux":
        return None
    platform = os.environ.get("QT_QPA_PLATFORM") or ("wayland" if os.environ.get("WAYLAND_DISPLAY") else "xcb")
    if platform == "xcb" and not os.environ.get("DISPLAY"):
        return no_display()
    try:
        importlib.import_module("PySide6.QtWidgets")
        if platform == "xcb":
            from PySide6.QtCore import QLibraryInfo

            ctypes.CDLL(str(Path(QLibraryInfo.path(QLibraryInfo.LibraryPath.PluginsPath), "platforms", "libqxcb.so")))
    except (ImportError, OSError) as failure:
        return missing_library(str(failure))
    return None


def no_display() -> str:
    return (
        "Obverse cannot open its window, because it cannot reach a display. Start it from a desktop, or connect with "
        f"ssh -X.\n{WITHOUT_WINDOW}"
    )


def missing_library(failure: str) -> str:
    """Words for the loader's complaint."""
    found = re.search(r"(lib[\w+.-]+\.so[\d.]*): cannot open", failure)
    if found is None:
        return f"Obverse cannot open its window: {failure}\n{WITHOUT_WINDOW}"
    package = _DEBIAN_PACKAGES.get(found[1])
    remedy = f" On Debian or Ubuntu: sudo apt install {package}" if package else ""
    return f"Obverse cannot open its window without the system library {found[1]}.{remedy}\n{WITHOUT_WINDOW}"
