"""Who is followed, and from when to when."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from obverse.engine.analyses.late_effects.inputs.histories import Histories
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, RowFlow, day_of, read_days
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy, Persons
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import OLDEST, is_unstated
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.answers import answer, listed_class, yes_or_no
from obverse.engine.tables.guessing.identifiers import identifiers, look_up
from obverse.engine.tables.levels import level_key

FEMALE, MALE, UNKNOWN = "Female", "Male", "Unknown"
UNSURE = "An exposure, or its timing, is unknown"
_SEXES = {FEMALE: r"f|females?|wom[ae]n|w|girls?|8532", MALE: r"m|males?|m[ae]n|boys?|8507"}
"""The numbers are OMOP's concepts."""


@dataclass(frozen=True)
class People:
    """Those with some follow-up: survivors first, then controls, each in order of identifier.

    Attributes
    ----------
    survivors : int
        How many are survivors.
    rows : ndarray of int, shape (people,)
        Where each stands in the table.
    sex : Categorical, shape (people,)
        `FEMALE`, `MALE`, `UNKNOWN`, or else as the file has it.
    birth, index, entry, exit : ndarray, shape (people,)
        Birth, the index date, and the ends of follow-up, in days since 1970. Time at risk is (entry, exit].
    died : ndarray of bool, shape (people,), or None
        Whether follow-up ended in death, where deaths are recorded.
    primary : Categorical, shape (people,)
        The first cancer's code or name, where there is one.
    row_flow : RowFlow
        What became of each row of the table.
    known : pyarrow.Array
        Every identifier in the file, of people followed or not.
    place : ndarray of int, shape (len(known),)
        Of each of those among the people followed, or -1.
    """

    survivors: int
    rows: NDArray[np.int64]
    sex: pd.Categorical
    birth: Floats
    index: Floats
    entry: Floats
    exit: Floats
    died: Mask | None
    primary: pd.Categorical
    row_flow: RowFlow
    known: pa.Array
    place: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.entry)

    @property
    def conceived(self) -> Floats:
        """Exposures in the womb count."""
        return self.birth - YEAR

    def of_rows(self, column: str, row_flow: RowFlow) -> NDArray[np.int64]:
        """Each row's person, with the rows that have none set aside."""
        ids = identifiers(row_flow.data, column, "id")
        found = look_up(ids, self.known)
        if (found < 0).all():
            problem = f"no identifier is among those of {self.row_flow.data.name}. Check the column."
            raise row_flow.data.error(column, found < 0, problem, "id")
        row_flow.set_aside(np.asarray(ids.is_null()), "No identifier", column=column)
        row_flow.set_aside(found < 0, "Unknown identifier", column=column)
        row_flow.set_aside(self.place[found] < 0, "Of a person who is not followed", fault=False)
        return np.maximum(self.place[found], 0)


def read_people(
    data: Dataset,
    settings: LateEffectsStudy,
    histories: Histories,
    covered: tuple[float, float],
    unsure: NDArray[np.int64] | None = None,
) -> People:
    """The rows in `unsure` are left out."""
    source, row_flow = settings.persons, RowFlow(data, settings.persons.restricted)
    ids, sex, control = (
        identifiers(data, source.id, "id"),
        read_sexes(data, source.sex),
        _controls(data, source, row_flow),
    )
    columns = {role: name for role in ("birth", "index", "end") if (name := getattr(source, role))}
    read = {role: read_days(data, name, role) for role, name in columns.items()}
    birth, index = read["birth"][0], read["index"][0] if source.index else histories.index
    row_flow.set_aside(np.asarray(ids.is_null()), "No identifier", column=source.id)
    for role, (_, unreadable) in read.items():
        row_flow.set_aside(unreadable, f"Unreadable {role} date", column=columns[role])
    partners = identifiers(data, source.matched_to, "matched_to") if source.matched_to else None
    if partners is not None:
        rows = np.flatnonzero(row_flow.used & ~control)
        partner = look_up(partners, ids.take(rows))
        index = np.where(control & (partner >= 0), np.append(index[rows], np.nan)[partner], index)
    if not source.index:
        row_flow.set_aside(np.isnan(index) & ~control, "No cancer among the diagnoses", fault=False)
    opens, end = histories.observed(index)
    end = np.fmin(end, read["end"][0]) if source.end else end
    died, end = histories.deaths(end) if settings.deaths else _deaths(data, source, end, row_flow)
    if settings.observation:
        row_flow.set_aside(np.isnan(opens) & ~np.isnan(index), "Not observed on the index date", column=source.id)
    end = np.where(np.isnan(end) & (True if died is None else ~died), day_of(settings.study_end, np.nan), end)
    for role, days in (("birth", birth), ("index", index), ("end", end)):
        row_flow.set_aside(np.isnan(days), f"No {role} date", column=columns.get(role, source.id))
    # A year of birth stands for its middle, and a control can be a little younger than the survivor.
    slack = YEAR / 2 * (data.is_number(source.birth) | control)
    row_flow.set_aside(index < birth - slack, "Index date before birth", column=source.index or source.birth)
    row_flow.set_aside((end < index) & ~control, "End before the index date", column=source.end or source.id)
    birth = np.fmin(birth, index)
    entry = np.maximum(index + round(settings.landmark_years * YEAR * 4) / 4, covered[0])
    leaves = np.minimum(end, covered[1])
    row_flow.set_aside(leaves - birth > OLDEST * YEAR, f"Followed beyond age {OLDEST}", column=source.end or source.id)
    row_flow.set_aside(leaves <= entry, "No follow-up after entry", fault=False)
    if unsure is not None:
        row_flow.set_aside(np.isin(np.arange(len(data)), unsure), UNSURE)
        answered = "unknown" in settings.exposures.model_fields_set
        row_flow.losses.append(_unsure_loss(data, source.id, unsure, answered))
        if not (row_flow.used & ~control).any():
            problem = "Every survivor has some exposure that is unknown. Leave out its column, or count it as absent."
            raise InputError(problem, "exposures.unknown")
    row_flow.require_some("anyone follow-up after the landmark")
    rows = np.asarray(pc.sort_indices(ids)).astype(np.int64)
    rows = rows[row_flow.used[rows]]
    rows = rows[np.argsort(control[rows], kind="stable")]
    if control[rows].all():
        raise InputError("Everyone who is followed is a control.", "persons.controls")
    everyone = identifiers(data.unfiltered[0], source.id, "id") if data.unfiltered else ids
    known = pa.concat_arrays([ids.take(rows), everyone])
    return People(
        int((~control[rows]).sum()),
        rows,
        sex[rows].remove_unused_categories(),
        *(birth[rows], index[rows], entry[rows], leaves[rows]),
        None if died is None else (died & (end <= leaves))[rows],
        histories.primary[rows].remove_unused_categories(),
        row_flow,
        known,
        np.append(np.arange(len(rows)), np.full(len(everyone), -1)),
    )


def _unsure_loss(data: Dataset, column: str, rows: NDArray[np.int64], answered: bool) -> Loss:
    key, cause = "exposures.unknown", "an exposure of theirs, or its timing, is unknown"
    return Loss(
        key,
        cause,
        data,
        np.isin(np.arange(len(data)), rows),
        column,
        "file",
        remedies=[Answer("Count them as unexposed", {key: "absent"})],
        acceptance=Answer("Leave them out", {key: "leave out"}, assumed_before=True),
        answered=answered,
    )


def read_sexes(data: Dataset, column: str) -> pd.Categorical:
    labels = data.labels(column, "sex")
    if len(labels.categories) > 6:
        raise InputError(
            f"'{column}' holds {quoted(labels.categories, 4)}, too many values for sex.", data.field("sex")
        )
    names = [
        next(
            (sex for sex, words in _SEXES.items() if re.fullmatch(words, level_key(label))),
            UNKNOWN if is_unstated(label) else label,
        )
        for label in labels.categories
    ]
    return pd.Categorical(np.array([*names, UNKNOWN])[labels.codes])


def _controls(data: Dataset, source: Persons, row_flow: RowFlow) -> Mask:
    if source.group is None:
        return np.zeros(len(data), bool)
    control = listed_class(data, data.find(source.group, "group"), source.controls, "controls")
    labels = data.labels(source.group)
    unstated = labels.isna() | labels.isin([label for label in labels.categories if is_unstated(label)])
    if not (unstated | control).all():  # or else only the controls are marked
        row_flow.set_aside(unstated & ~control, "Not stated to be a survivor or a control", column=source.group)
    return control


def _deaths(data: Dataset, source: Persons, end: Floats, row_flow: RowFlow) -> tuple[Mask | None, Floats]:
    if (death := source.death) is None:
        return None, end
    found = data.column(death.column, "death.column")
    if death.values:
        if all(answer(label) == 0 for label in found.labels().categories):  # nobody died
            return data.matches(death.column, death.values), end
        return listed_class(data, death.column, death.values, "death.values"), end
    if np.isnat(found.days).all():
        return yes_or_no(data, death.column, "death.column") == 1, end
    days, unreadable = read_days(data, death.column, "death.column")
    row_flow.set_aside(unreadable, "Unreadable date of death", column=death.column)
    return np.fmin(days, end) == days, np.fmin(days, end)
