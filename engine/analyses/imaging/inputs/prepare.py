"""Reading and checking an imaging study's table. Images are read only by a run, or by the viewer."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.inputs.dicom.series import without_echo
from obverse.engine.analyses.imaging.inputs.feature_table import read_features
from obverse.engine.analyses.imaging.inputs.files import SUFFIXES
from obverse.engine.analyses.imaging.inputs.parameters import with_parameters
from obverse.engine.analyses.imaging.inputs.roles import NEGATIVE, POSITIVE
from obverse.engine.analyses.imaging.inputs.saved_model import SavedModel, read_model, was_reoriented
from obverse.engine.analyses.imaging.radiomics.features import feature_names
from obverse.engine.analyses.imaging.settings import Images, ImagingStudy, Patients
from obverse.engine.base.arrays import Floats
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.study.study import Study
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.checking.losses import blank_in, review_losses
from obverse.engine.tables.checking.people import one_row_each
from obverse.engine.tables.dataset import Dataset
from obverse.engine.tables.formats.neighbours import file_state
from obverse.engine.tables.guessing.answers import answer, listed_class
from obverse.engine.tables.guessing.identifiers import identifiers
from obverse.engine.tables.guessing.names import PERSON_ID, is_named
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_records, load_table

MOST_PATIENTS, MOST_SEQUENCES = 1000, 8
_LESION = r"(.*\d)[ _.-]*(?:l|les|lesion|roi|voi|gtv|met|nodule|tumou?r)[ _.-]?\d{1,2}$"
_NOT_DICOM = r"(?i)^\.|\.(obverse|csv|xlsx|txt|pdf|nrrd)"
_NO_LABEL = "not (tested|done)|equivocal|indeterminate|inconclusive|pending"


@dataclass(frozen=True)
class Prepared:
    settings: ImagingStudy
    source: Patients
    data: Dataset
    rows: pd.DataFrame
    """For each row of the table: its patient or lesion, its sequence, its label as 1, 0 or NaN, its site and group."""
    cases: tuple[Case, ...]
    """For each row, where there are images."""
    features: pd.DataFrame | None
    model: SavedModel | None
    linked: str = ""
    """Changes with the size or date of any image, mask or parameter file."""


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
    parameters = study.folder / settings.parameters.file if settings.parameters and settings.images else None
    if parameters:
        settings = settings.model_copy(update={"extraction": with_parameters(settings.extraction, parameters)})
    settings = _with_reorient_decided(settings, saved)
    source, key = (settings.images, "images") if settings.images else (cast(Patients, settings.features), "features")
    data = load_records(source, study.folder, task, key)
    data, rows = _rows(data, source)
    if (conflicting := rows.groupby("patient")["label"].transform("nunique") > 1).any():
        raise data.error(source.label or "", conflicting.to_numpy(), "one patient has both labels.", "label")
    rows["label"] = rows.groupby("patient")["label"].transform("first")
    if rows["sequence"].nunique() > MOST_SEQUENCES:
        raise InputError(f"There are over {MOST_SEQUENCES} sequences. Gather them by recoding.", f"{key}.sequence")
    for role in ("describe", "covariates"):
        for name in getattr(source, role):
            if data.find(name, role) == (source.label and data.find(source.label)) and role == "covariates":
                raise InputError("The label cannot be a covariate.", data.field(role))
    model = None if saved is None else read_model(saved, settings)
    if model is not None:
        model.require_sequences(rows["sequence"].unique())
    elif source.label:
        require_both_labels(rows.drop_duplicates("patient"), settings, key)
        if source.group is None:
            _require_no_unstated_group(data, source, rows)
    losses = []
    if source.label and model is None:
        blank = data.labels(source.label).isna() & rows["label"].isna().to_numpy()
        losses.append(blank_in(data, source.label, "label", blank))
    data = review_losses(data, losses, source.label)
    if isinstance(source, Images):
        if not feature_names(settings.extraction):
            raise InputError("These settings leave no feature to extract.", "extraction.features")
        cases = _cases(data, source, rows, study)
        return Prepared(settings, source, data, rows, cases, None, model, _linked(cases, parameters))
    data, features = read_features(data, source, rows["label"].to_numpy() if source.label and not model else None)
    return Prepared(settings, source, data, rows, (), features, model)


def _rows(data: Dataset, source: Patients) -> tuple[Dataset, pd.DataFrame]:
    segment = source.segment if isinstance(source, Images) else None
    # Where the identifier is the group too, a patient's rows are lesions.
    numbered = source.group is not None and data.find(source.group, "group") == data.find(source.id, "id")
    if not numbered or segment:
        data = one_row_each(data, source, data.columns, list(filter(None, [source.sequence, segment])), linked=True)
    rows = pd.DataFrame(
        {"patient": _required(data, source.id, "id"), "sequence": _texts(data, source.sequence, "sequence")}
    )
    rows["label"] = _labels(data, source)
    if segment and rows.duplicated(["patient", "sequence"]).any():
        whose = "patient" if source.group else "sequence"
        rows[whose] = (rows[whose] + " " + _texts(data, segment, "segment")).str.strip()
    elif numbered:
        rows["patient"] += " " + (rows.groupby(["patient", "sequence"]).cumcount() + 1).astype(str)
    rows["group"] = _required(data, source.group, "group").str.casefold() if source.group else rows["patient"]
    rows["site"] = _texts(data, source.site, "site")
    return data, rows


def _required(data: Dataset, column: str, role: str) -> pd.Series:
    ids: pd.Series = identifiers(data, column, role).to_pandas()
    if ids.isna().any():
        raise data.error(column, ids.isna().to_numpy(), "the patient is missing.", role)
    return ids


def _require_no_unstated_group(data: Dataset, source: Patients, rows: pd.DataFrame) -> None:
    """A patient shows in a column that is named like one, in a shared image, or in the stem of a lesion's name."""
    names = [name for name in data.columns if is_named(PERSON_ID, name) or is_named("case|person", name)]
    if isinstance(source, Images):
        names.append(data.find(source.image, "image"))
    people = {name: pd.Series(data.labels(name).codes) for name in names}
    lesions = data.find(source.id, "id")
    people[lesions] = pd.Series(pd.factorize(rows["patient"].str.extract(_LESION, flags=re.IGNORECASE)[0])[0])
    for name, codes in people.items():
        own = codes[~rows.duplicated("patient") & (codes >= 0)]
        if own.duplicated().any() and own.nunique() > 2:
            problem = "rows repeat a patient. If they are one person's lesions, each would help to predict the others."
            remedies = [data.answer("Keep each patient's lesions together", {"group": name})]
            if name == lesions:
                problem, remedies = problem + " Add a column for the patient, with the role 'group'.", []
            error = data.error(name, own.index[own.duplicated(keep=False)].to_numpy(), problem, "group")
            data.confirm(f"repeated {name}", error, "They are different people", remedies)


def _linked(cases: tuple[Case, ...], parameters: Path | None) -> str:
    named = {without_echo(path)[0] for case in cases for path in (case.image, case.mask) if path}
    single = {path for path in named if path.name.lower().endswith(SUFFIXES)}
    folders = {path if path.is_dir() else path.parent for path in named - single}
    # Beside DICOM files may lie the study itself, its work and its exports.
    inside = {
        file
        for folder in folders
        for file in folder.glob("*")
        if not re.search(_NOT_DICOM, file.name) and file.is_file()
    }
    return checksum(
        [own and own[:2] for own in map(file_state, sorted(single | inside | set(filter(None, [parameters]))))]
    )


def require_both_labels(rows: pd.DataFrame, settings: ImagingStudy, key: str) -> None:
    """`rows` has one for each patient or lesion."""
    positives, negatives = (rows.loc[rows["label"] == label, "group"].nunique() for label in (1, 0))
    if min(positives, negatives) < (folds := settings.validation.folds) + 2:
        problem = f"There are {positives} positive and {negatives} negative patients to use, and {folds} folds"
        raise InputError(f"{problem} need at least {folds + 2} of each.", f"{key}.label")
    if rows["label"].count() > MOST_PATIENTS:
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
    return tuple(Case(*own, edits, settings.revision) for own in zip(*columns, strict=True))
