"""The bundled example studies."""

from importlib import resources
from pathlib import Path

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import ensure_writable, replacing
from obverse.engine.study.analysis import Analysis
from obverse.engine.study.study import SUFFIX


def example_study(analysis: Analysis, name: str = "") -> Path:
    """The installed study file, which is only to be read. Without a name, the analysis's main example."""
    name = name or analysis.example
    return Path(str(resources.files("obverse.resources"))) / "examples" / name / (name + SUFFIX)


def copy_example(study: Path, folder: Path) -> Path:
    """Copy an example and its data, never over a file that differs, and return the study's new path."""
    contents = {folder / file.name: file.read_bytes() for file in sorted(study.parent.iterdir())}
    ensure_writable(folder)
    for target, content in contents.items():
        if target.exists() and (target.is_dir() or target.read_bytes() != content):
            raise InputError(f"{target} already exists and is not the example's. Choose an empty folder.")
    for target, content in contents.items():
        with replacing(target) as draft:
            draft.write_bytes(content)
    return folder / study.name
