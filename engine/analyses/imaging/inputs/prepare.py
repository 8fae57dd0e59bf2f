"""Reading and checking an imaging study's table. Images are read only by a run, or by the viewer."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.roles import NEGATIVE, POSITIVE
from obverse.engine.analyses.imaging.inputs.saved_model import SavedModel, read_model, was_reoriented
from obverse.engine.analyses.imaging.settings import Images, ImagingStudy, Patients
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.study.study import Study
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.cells import fits
from obverse.engine.tables.checking.losses import blank_in, review_losses
from obverse.engine.tables.checking.people import one_row_each
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.guessing.answers import answer, listed_class
from obverse.engine.tables.guessing.identifiers import identifiers
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records, load_table

MOST_PATIENTS, MOST_FEATURES, MOST_SEQUENCES = 1000, 20_000, 8
# Row numbers can give the label away, since tables are often sorted by it.
_NO_FEATURE = (
    r"(.* )?(id|mrn)|(s |(row|case|patient|subject|record|serial) ?)?(no|nr|num|number)|row|case|patient|subject|index"
    r"|unnamed \d+|column \d+|"
)
_NO_LABEL = "not (tested|done)|equivocal|indeterminate|inconclusive|pending"


@dataclass(frozen=True)
class Prepared:
    settings: ImagingStudy
    source: Patients
    data: Dataset
    rows: pd.DataFrame
    """For each row of the table: its patient, its sequence, and its label as 1, 0 or NaN."""
    cases: tuple[Case, ...]
    """For each row, where there are images."""
    features: pd.DataFrame | None
    model: SavedModel | None


def _with_reorient_decided(settings: ImagingStudy, model: Dataset | None) -> ImagingStudy:
    """Bare extraction keeps the stored order of the axes, as PyRadiomics does. A saved model is followed."""
    if settings.images is None or settings.extraction.reorient is not None:
        return settings
    reorient = bool(settings.images.label) if model is None else was_reoriented(model)
    extraction = settings.extraction.model_copy(update={"reorient": reorient})
    return settings.model_copy(update={"extraction": extraction})


def prepare(study: Study, task: Task) -> Prepared:
    """Read and check the study's table and any saved model. No image is opened.

    Parameters
    ----------
    study : Study
        With the settings of an `ImagingStudy`.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Prepared
        Each row's patient, sequence and label, with its image and mask or its ready features.

    Raises
    ------
    InputError
        If the table or model cannot be used, as when a patient has both labels or a class is too small.
    """
    settings = cast(ImagingStudy, study.settings)
    saved = load_table(settings.model, study.folder, task, "model") if settings.model else None
    settings = _with_reorient_decided(settings, saved)
    source, key = (settings.images, "images") if settings.images else (cast(Patients, settings.features), "features")
    data = load_records(source, study.folder, task, key)
    within = [source.sequence, source.segment if isinstance(source, Images) else None]
    data = one_row_each(data, source, data.columns, list(filter(None, within)), linked=True)
    ids = identifiers(data, source.id, "id").to_pandas()
    if ids.isna().any():
        raise data.error(source.id, ids.isna().to_numpy(), "the patient is missing.", "id")
    rows = pd.DataFrame(
        {"patient": ids, "sequence": _texts(data, source.sequence, "sequence"), "label": _labels(data, source)}
    )
    if isinstance(source, Images) and source.segment and rows.duplicated(["patient", "sequence"]).any():
        rows["sequence"] = (rows["sequence"] + " " + _texts(data, source.segment, "segment")).str.strip()
    if (conflicting := rows.groupby("patient")["label"].transform("nunique") > 1).any():
        raise data.error(source.label or "", conflicting.to_numpy(), "one patient has both labels.", "label")
    rows["label"] = rows.groupby("patient")["label"].transform("first")
    if rows["sequence"].nunique() > MOST_SEQUENCES:
        raise InputError(f"There are over {MOST_SEQUENCES} sequences. Gather them by recoding.", f"{key}.sequence")
    for name in source.describe:
        data.find(name, "describe")
    model = None if saved is None else read_model(saved, settings)
    if model is not None:
        model.require_sequences(rows["sequence"].unique())
    elif source.label:
        require_both_labels(rows.drop_duplicates("patient")["label"].to_numpy(), settings, key)
    losses = []
    if source.label and model is None:
        blank = data.labels(source.label).isna() & rows["label"].isna().to_numpy()
        losses.append(blank_in(data, source.label, "label", blank))
    data = review_losses(data, losses, source.label)
    if isinstance(source, Images):
        return Prepared(settings, source, data, rows, _cases(data, source, rows, study), None, model)
    data, features = _features(data, source)
    return Prepared(settings, source, data, rows, (), features, model)


def require_both_labels(labels: Floats, settings: ImagingStudy, key: str) -> None:
    positives, negatives, folds = int(np.sum(labels == 1)), int(np.sum(labels == 0)), settings.validation.folds
    if min(positives, negatives) < folds + 2:
        problem = f"There are {positives} positive and {negatives} negative patients to use, and {folds} folds"
        raise InputError(f"{problem} within {folds} folds need at least {folds + 2} of each.", f"{key}.label")
    if positives + negatives > MOST_PATIENTS:
        raise InputError(f"A classifier can be fitted to at most {MOST_PATIENTS:,} patients.", f"{key}.label")


def _texts(data: Dataset, column: str | None, role: str) -> list[str]:
    return [one if isinstance(one, str) else "" for one in data.labels(column, role)] if column else [""] * len(data)


def _labels(data: Dataset, source: Patients) -> Floats:
    if source.label is None:
        return np.full(len(data), np.nan)
    labels = data.labels(source.label, "label")
    known = [one for one in labels.categories if not (is_unstated(one) or re.fullmatch(_NO_LABEL, level_key(one)))]
    if source.positive:
        positive = listed_class(data, source.label, source.positive, "positive")
    elif set(map(level_key, known)) <= {*POSITIVE, *NEGATIVE}:
        positive = data.matches(source.label, POSITIVE, "label")
    elif all(answer(one) is not None for one in known):
        positive = labels.isin([one for one in known if answer(one) == 1])
    else:
        raise InputError(f"Choose which of {quoted(labels.categories)} are positive.", data.field("positive"))
    negative = (
        data.matches(source.label, source.negative, "negative") if source.negative else labels.isin(known) & ~positive
    )
    if (both := positive & negative).any():
        raise data.error(source.label, both, "a value is listed as both positive and negative.", "negative")
    rest = labels[negative].unique()
    if (
        not source.negative
        and len(rest) > 1
        and not all(answer(one) == 0 or level_key(one) in NEGATIVE for one in rest)
    ):
        problem = f"Choose which of {quoted(rest)} are negative. Patients with the others are left out."
        raise InputError(problem, data.field("negative"))
    return np.select([positive, negative], [1, 0], np.nan)


def _cases(data: Dataset, source: Images, rows: pd.DataFrame, study: Study) -> tuple[Case, ...]:
    settings = cast(ImagingStudy, study.settings)

    def paths(column: str | None, role: str) -> list[Path | None]:
        if column is None:
            return [None] * len(data)
        origin = data.column(column, role).origin
        files = source.joins.get(origin.section.rstrip("."), source).file
        folders = [
            (study.folder / file.replace("\\", "/")).parent if isinstance(file, str) else study.folder for file in files
        ]
        texts = identifiers(data, column, role).to_pylist()
        return [text and folders[file] / text.replace("\\", "/") for text, file in zip(texts, origin.file, strict=True)]

    edits = study.folder / settings.edits.file if settings.edits else None
    if edits and not edits.is_dir():
        raise InputError(f"The folder of edited regions, {edits}, is missing.", "edits.file")
    segments = [own or settings.extraction.segment for own in _texts(data, source.segment, "segment")]
    columns = rows["patient"], rows["sequence"], paths(source.image, "image"), paths(source.mask, "mask"), segments
    return tuple(Case(*own, edits) for own in zip(*columns, strict=True))


def is_measurement(data: Dataset, name: str) -> bool:
    """Even with faulty cells, which then get their message."""
    if data.is_number(name):
        return True
    cells = data.column(name).cells
    return bool(np.isfinite(cells.number).mean() > 0.5 or fits(cells.text, r"^\W?\d*[.,]\d+\W?$").mean() > 0.5)


def _numbers_patients(data: Dataset, name: str) -> bool:
    """Whole numbers that are named like identifiers, or are consecutive, or nearly are and stand in order."""
    numbers = data.column(name).cells.number
    if (numbers % 1 > 0).any():
        return False
    if is_named(_NO_FEATURE, name) and not is_named(".*glcm id", name):
        return True
    if len(numbers) < len(data) or len(numbers) < 10 or np.isnan(numbers).any():
        return False
    return bool(np.ptp(numbers) < (3 if (np.diff(numbers) > 0).all() else 1) * len(numbers))


def _features(data: Dataset, source: Patients) -> tuple[Dataset, pd.DataFrame]:
    taken = {data.find(name) for name in (source.id, source.label, source.sequence, *source.describe) if name}
    numbers = [name for name in data.columns if name not in taken and is_measurement(data, name)]
    numbers = [name for name in numbers if not is_named("diagnostics .*", name)]  # PyRadiomics' record of its settings
    if serials := [name for name in numbers if _numbers_patients(data, name)]:
        data = data.with_remark(Remark(f"{quoted(serials)} of {data.name} numbers patients, and is no feature."))
    names = [name for name in numbers if name not in serials]
    if not 0 < len(names) <= MOST_FEATURES:
        raise InputError(
            f"{data.name} has {len(names):,} other columns of numbers; from 1 to {MOST_FEATURES:,} can be used.",
            "features",
        )
    return data, pd.DataFrame({name: data.numbers(name) for name in names})
