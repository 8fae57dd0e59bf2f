"""Build one platform's offline installer, on Linux: an interpreter from conda-forge, plus the locked wheels.

uv run packaging/make_installer.py linux|windows|macos [--relock]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from inventory import write_inventory

from obverse.engine.base.files import sha256

HERE = Path(__file__).resolve().parent
ROOT, VERSION, UV = HERE.parent, version("obverse"), os.environ.get("UV", "uv")
X_LIBRARIES = ("xcb-util-cursor", "xcb-util-wm", "xcb-util-keysyms", "libxkbcommon", "libegl", "libgl")
UNUSED_QT = ("Qml", "Quick", "Designer", "Labs", "Lottie", "Sql", "Help", "UiTools", "EglFS", "Network")
UNUSED_PACKAGE_FILES = (
    *(f"PySide6/**/*Qt*{name}*" for name in UNUSED_QT),
    *(
        f"PySide6/**/{name}"
        for name in ("qml", "translations", "libexec", "metatypes", "include", "typesystems", "glue")
    ),
    *(f"PySide6/**/plugins/{name}" for name in ("designer", "qmltooling", "sqldrivers", "tls", "networkinformation")),
    *(
        f"PySide6/{name}*"
        for name in ("qml", "assistant", "designer", "linguist", "lupdate", "lrelease", "libpyside6qml")
    ),
    *(f"{name}/**/tests" for name in ("scipy", "pandas", "sklearn", "numba", "pyarrow", "pywt", "networkx", "xarray")),
    *(
        "bin",
        "pip",
        "pyarrow/include",
        "pyarrow/*flight*",
        "pyqtgraph/examples",
        "skimage/data/*g",
        "pydicom/data/test_files",
    ),
)
UNUSED_RUNTIME_FILES = (
    *(
        "include",
        "share",
        "man",
        "ssl",
        "conda-meta",
        "compiler_compat",
        "*-conda-*",
        "**/*.a",
        "**/*.pdb",
        "**/__pycache__",
    ),
    *(f"{lib}/{name}" for lib in ("Lib", "lib/python3.12") for name in ("idlelib", "ensurepip", "tkinter", "test")),
    *("lib/t[ck]*", "lib/libt[ck]*", "lib/libpython*", "Library/lib", "Library/include", "Library/bin/t[ck]*"),
)


@dataclass(frozen=True)
class Platform:
    conda: str
    wheels: str
    packages: str
    suffix: str


PLATFORMS = {
    "linux": Platform("linux-64", "x86_64-manylinux_2_34", "lib/python3.12/site-packages", "linux-x86_64.run"),
    "windows": Platform("win-64", "x86_64-pc-windows-msvc", "Lib/site-packages", "windows-x64.exe"),
    "macos": Platform("osx-arm64", "aarch64-apple-darwin", "lib/python3.12/site-packages", "macos-arm64.tar.xz"),
}


def run(*words: object, **environment: str) -> None:
    subprocess.run([str(word) for word in words], check=True, cwd=ROOT, env=os.environ | environment)


def remove(folder: Path, *patterns: str) -> None:
    for path in [path for pattern in patterns for path in folder.glob(pattern)]:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink(missing_ok=True)


def conda(folder: Path, platform: str, name: str, *wanted: str) -> list[dict[str, str]]:
    """Exactly the builds in the lock of this name, which is written if there is none. Returns their records."""
    lock = HERE / "locks" / f"{name}.txt"
    pins = [line.split()[0] for line in lock.read_text().splitlines()] if lock.exists() else wanted
    run(
        "micromamba",
        "create",
        "-qy",
        "--always-copy",
        "-p",
        folder,
        "--platform",
        platform,
        "-c",
        "conda-forge",
        *pins,
        CONDA_ADD_PIP_AS_PYTHON_DEPENDENCY="0",
        MAMBA_ADD_PIP_AS_PYTHON_DEPENDENCY="false",
    )
    records = [json.loads(file.read_text()) for file in sorted(folder.glob("conda-meta/*.json"))]
    found = "".join(f"{own['name']}={own['version']}={own['build']} {own['sha256']}\n" for own in records)
    if lock.exists() and lock.read_text() != found:
        sys.exit(f"The packages differ from {lock}.")
    lock.write_text(found)
    return records


def stage(name: str, folder: Path) -> None:
    platform, runtime = PLATFORMS[name], folder / "runtime"
    records, packages = conda(runtime, platform.conda, platform.conda, "python=3.12"), runtime / platform.packages
    remove(runtime, *UNUSED_RUNTIME_FILES)
    if name == "windows":
        remove(runtime, "lib", "bin")
    if name == "linux":
        records += conda(folder / "x", platform.conda, "x-libraries", *X_LIBRARIES)
        (runtime / "spare").mkdir()
        for pattern in ("xcb*", "xkbcommon*", "X11*", "Xau", "Xdmcp", "EGL", "GL", "GLX", "GLdispatch"):
            for library in folder.glob(f"x/lib/lib{pattern}.so.?"):
                shutil.copyfile(library, runtime / "spare" / library.name)
        remove(folder, "x")
    install = UV, "pip", "install", "-q", "--no-deps", "--link-mode=copy", "--no-compile-bytecode", "--target", packages
    target = "--python-platform", platform.wheels, "--python-version=3.12", "--only-binary=:all:", "--require-hashes"
    run(*install, *target, "-r", HERE / "locks" / "wheels.txt", MACOSX_DEPLOYMENT_TARGET="15.0")
    remove(ROOT, "build/lib")  # setuptools would ship files that have since been deleted
    run(*install, "--reinstall", "--no-cache", ROOT)
    remove(packages, *UNUSED_PACKAGE_FILES, "*.dist-info/direct_url.json", "*.dist-info/uv_*.json")
    write_inventory(packages, records, runtime)
    # A few libraries keep templates that are not valid Python, so failures here are no error.
    compiling = [
        "-m",
        "compileall",
        "-qqf",
        "-j0",
        "--invalidation-mode=unchecked-hash",
        "-s",
        runtime,
        packages.parent,
    ]
    subprocess.run([sys.executable, "-Wignore", *map(str, compiling)], check=False)
    shutil.copyfile(icon := ROOT / "resources/window/obverse.svg", runtime / icon.name)
    write_icon(icon, runtime / {"windows": "obverse.ico", "macos": "obverse.icns", "linux": "obverse.png"}[name])


def write_icon(drawing: Path, path: Path) -> None:
    from PIL.ImageQt import fromqimage
    from PySide6.QtCore import QSize
    from PySide6.QtGui import QImageReader

    reader = QImageReader(str(drawing))
    reader.setScaledSize(QSize(512, 512))
    fromqimage(reader.read()).save(path)


def pack(name: str, folder: Path, installer: Path) -> None:
    if name == "windows":
        run("makensis", "-V2", f"-DVERSION={VERSION}", f"-DSTAGE={folder}", f"-DOUT={installer}", HERE / "windows.nsi")
        return
    if name == "macos":
        contents = shutil.copytree(HERE / "macos", folder / "Obverse.app" / "Contents")
        (folder / "runtime").rename(contents / "Resources")
        (contents / "Info.plist").write_text((contents / "Info.plist").read_text().replace("@VERSION@", VERSION))
    with installer.open("wb") as file:
        file.write((HERE / "linux.sh").read_bytes() * (name == "linux"))
        file.flush()
        packing = ["tar", "-c", "-I", "xz -2 -T0", "--owner=0", "--group=0", *os.listdir(folder)]
        subprocess.run(packing, stdout=file, cwd=folder, check=True)
    installer.chmod(0o755 if name == "linux" else 0o644)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platform", choices=PLATFORMS)
    parser.add_argument("--relock", action="store_true", help="move to the newest versions that are allowed")
    arguments = parser.parse_args()
    name, dist = arguments.platform, ROOT / "dist"
    if arguments.relock:
        remove(HERE / "locks", "*")
        options = "--universal", "--generate-hashes", "--no-header", "--no-annotate", "--python-version=3.12"
        run(UV, "pip", "compile", "-q", *options, "pyproject.toml", "-o", HERE / "locks" / "wheels.txt")
    remove(dist, f"stage-{name}")
    (folder := dist / f"stage-{name}").mkdir(parents=True)
    stage(name, folder)
    if signer := os.environ.get("OBVERSE_SIGN"):
        run(signer, folder)
    installer = dist / f"obverse-{VERSION}-{PLATFORMS[name].suffix}"
    beside = [
        Path(shutil.copyfile(folder / "runtime" / own, f"{installer}.{own}")) for own in ("cdx.json", "notices.txt")
    ]
    pack(name, folder, installer)
    if signer:
        run(signer, installer)
    Path(f"{installer}.sha256").write_text("".join(f"{sha256(file)}  {file.name}\n" for file in (installer, *beside)))
    print(f"{installer}: {installer.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
