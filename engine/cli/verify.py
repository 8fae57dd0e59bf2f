"""Checking a release package against its checksums and, given the study, against a new run."""

import io
import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine.base.errors import InputError
from obverse.engine.base.files import sha256
from obverse.engine.base.task import Task
from obverse.engine.disclosure.profiles import Profile, policy
from obverse.engine.disclosure.record import Record
from obverse.engine.disclosure.release import BLURRING, ON_REQUEST, release
from obverse.engine.export import writers
from obverse.engine.export.about import ABOUT, listed_files
from obverse.engine.export.checker_sheet import CHECKER_SHEET
from obverse.engine.export.folder import STUDY_COPY, csv_name
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.figures.diagram import COLUMNS as DIAGRAM_COLUMNS
from obverse.engine.results.result import Kind, Table
from obverse.engine.study.run import MOST_TRIES, as_it_was_run, result_of, run_study
from obverse.engine.study.study import Study
from obverse.engine.study.work import WorkFolder

TOLERANCE = 1e-6
SUMMARY = "summary.json"
NEVER_THE_SAME = ["fit_cpu_seconds"]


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
    if faults or study is None:
        return faults
    names = [name for name in listed if name.endswith((".csv", ".json")) and name != CHECKER_SHEET]
    frames = {name: _read(name, (folder / name).read_text(encoding="utf-8")) for name in names}
    profile = tomllib.loads((folder / STUDY_COPY).read_text(encoding="utf-8"))["export"]["disclosure"]
    if CHECKER_SHEET in listed:
        differing = _differing(folder, frames, study, profile, task or Task())
    else:
        differing = min(_differing_from_format_1(frames, study, policy().profiles[profile], task or Task()), key=len)
    return [f"{name} differs from a new run." for name in differing]


def _differing(folder: Path, frames: dict[str, pd.DataFrame], study: Study, profile: str, task: Task) -> list[str]:
    """The record has the package's pattern of withheld counts, and its secret noise."""
    about, checksum = (folder / ABOUT).read_text(encoding="utf-8"), sha256(folder / ABOUT)
    own = [one.told() for one in Record(study.folder, study.input_files()).packages() if one.about == checksum]
    if BLURRING in about and not own:
        raise InputError(
            f"{folder} has blurred estimates, which only its entry in the record of releases can repeat, and this "
            "study's record has none for it. Use the study where it was exported, or bring its record along."
        )
    again = release(run_study(study, task=task), ON_REQUEST in about, task, profile, own[-1:])
    new = {csv_name(table): writers.csv_text(again, table.name) for table in again.result.tables}
    new[SUMMARY] = writers.summary_text(again)
    return [name for name, old in frames.items() if name not in new or not _same(old, _read(name, new[name]))]


def _differing_from_format_1(
    frames: dict[str, pd.DataFrame], study: Study, profile: Profile, task: Task
) -> Iterator[list[str]]:
    """For each way in which that release may have run the study. It withheld other values, and blurred none."""
    for prepared, _ in islice(as_it_was_run(study, task, earlier=True), MOST_TRIES):
        result = result_of(study, prepared, WorkFolder(), task)
        tables = {csv_name(table): table for table in result.tables}
        tables[SUMMARY] = tables["summary.csv"]
        for table in (result.table(chart.table) for chart in result.charts if chart.mark == "diagram"):
            # Where a diagram puts its shapes, and how it breaks their names, is no result.
            columns = tuple(column for column in table.columns if column.name not in DIAGRAM_COLUMNS)
            tables[csv_name(table)] = replace(table, columns=columns)
        differing = [
            name for name, old in frames.items() if name not in tables or not _among(old, tables[name], profile)
        ]
        yield differing
        if not differing:
            return


def _read(name: str, text: str) -> pd.DataFrame:
    frame = pd.DataFrame([json.loads(text)]) if name == SUMMARY else pd.read_csv(io.StringIO(text))
    return frame.drop(columns=NEVER_THE_SAME, errors="ignore")


def _same(old: pd.DataFrame, new: pd.DataFrame) -> bool:
    """Another processor may round differently."""
    return (old.shape, list(old)) == (new.shape, list(new)) and all(
        np.allclose(old[name], new[name], TOLERANCE, 1e-12, equal_nan=True)
        if old[name].dtype.kind == new[name].dtype.kind == "f"
        else old[name].equals(new[name])
        for name in old
    )


def _among(old: pd.DataFrame, table: Table, profile: Profile) -> bool:
    """Whether the numbers in each old row are those of a new row with its labels, as far as they were given."""
    new = _read("", inert_frame(table.frame).to_csv(index=False))
    kinds = {column.name: column.kind for column in table.columns if column.name in old and column.name in new}
    labels = [name for name, kind in kinds.items() if kind == Kind.LABEL and new[name].dtype.kind not in "iuf"]
    numbers = [name for name in kinds if old[name].dtype.kind in "iuf" and new[name].dtype.kind in "iuf"]
    ours, theirs = (frame[numbers].to_numpy(float) for frame in (old, new))
    rounded = profile.round_to > 1
    room = np.array([rounded * profile.round_to / 2 if kinds[name] == Kind.COUNT else 1e-12 for name in numbers])
    keys, their_keys = ([tuple(row) for row in frame[labels].astype(str).fillna("").to_numpy()] for frame in (old, new))
    rows_of: dict[tuple[str, ...], list[int]] = {}
    for row, key in enumerate(their_keys):
        rows_of.setdefault(key, []).append(row)
    for key, values in zip(keys, ours, strict=True):
        found = key if key in rows_of else next((other for other in rows_of if _is_shortened(key, other)), None)
        if found is None:
            return False
        close = np.isclose(theirs[rows_of[found]], values, 0.05 if rounded else TOLERANCE, room) | np.isnan(values)
        if not close.all(axis=1).any():
            return False
    return True


def _is_shortened(labels: tuple[str, ...], whole: tuple[str, ...]) -> bool:
    """That release cut long labels short."""
    patterns = (".*".join(map(re.escape, label.split("…"))) for label in labels)
    return all(map(re.fullmatch, patterns, whole))
