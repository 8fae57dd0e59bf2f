"""Checking a release package against its checksums and, given the study, against a new run."""

import io
import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import sha256
from obverse.engine.base.task import Task
from obverse.engine.disclosure.release import ON_REQUEST, release
from obverse.engine.export import writers
from obverse.engine.export.about import ABOUT, listed_files
from obverse.engine.export.folder import STUDY_COPY, csv_name
from obverse.engine.study.run import run_study
from obverse.engine.study.study import Study

TOLERANCE = 1e-6


def verify(folder: Path, study: Study | None = None, task: Task | None = None) -> list[str]:
    """What is wrong with the package; nothing, if it is sound."""
    if not (listed := listed_files(folder / ABOUT)):
        raise InputError(f"{folder} is not a release package: it has no {ABOUT} that lists its files.")
    faults = [
        f"{path.name} is not part of the package."
        for path in sorted(folder.iterdir())
        if path.name not in (*listed, ABOUT)
    ]
    for name, checksum in listed.items():
        if not (folder / name).is_file():
            faults.append(f"{name} is missing.")
        elif sha256(folder / name) != checksum:
            faults.append(f"{name} has been changed.")
    return faults or ([] if study is None else _differences(folder, list(listed), study, task or Task()))


def _differences(folder: Path, names: list[str], study: Study, task: Task) -> list[str]:
    stated = tomllib.loads((folder / STUDY_COPY).read_text(encoding="utf-8"))["export"]
    records = ON_REQUEST in (folder / ABOUT).read_text(encoding="utf-8")
    again = release(run_study(study, task=task), records, task, stated["disclosure"])
    tables = {csv_name(table): table.name for table in again.result.tables}

    def agrees(name: str) -> bool:
        if name.endswith(".json"):
            return _same(
                *(
                    pd.DataFrame([json.loads(text)])
                    for text in ((folder / name).read_bytes(), writers.summary_text(again))
                )
            )
        return name in tables and _same(
            pd.read_csv(folder / name), pd.read_csv(io.StringIO(writers.csv_text(again, tables[name])))
        )

    return [
        f"{name} differs from a new run." for name in names if name.endswith((".csv", ".json")) and not agrees(name)
    ]


def _same(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Another processor may round differently."""
    return (old.shape, list(old)) == (new.shape, list(new)) and all(
        np.allclose(old[name], new[name], TOLERANCE, 1e-12, equal_nan=True)
        if old[name].dtype.kind == new[name].dtype.kind == "f"
        else old[name].equals(new[name])
        for name in old
    )
