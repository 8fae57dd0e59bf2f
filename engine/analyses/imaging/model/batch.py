"""Extracting every patient, and gathering their features into sets."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.inputs.cases import FACTS
from obverse.engine.analyses.imaging.inputs.files import scanner_of
from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.model.design import Design
from obverse.engine.analyses.imaging.radiomics.features import feature_names
from obverse.engine.analyses.imaging.radiomics.volume import Unusable
from obverse.engine.base.arrays import Arrays, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.base.wording import quoted
from obverse.engine.study.work import WorkFolder

ONLY_SET, COMBINED = "all", "combined"


@dataclass(frozen=True)
class Batch:
    """Both have a row for each row of the study's table."""

    features: pd.DataFrame
    facts: pd.DataFrame
    """`problem` is empty unless it failed."""


def extract(prepared: Prepared, work: WorkFolder, task: Task) -> Batch:
    """The features of every row of the study's table, from its image or as the table gives them.

    Each finished row is stored at once, so that a cancelled batch goes on where it stopped.

    Parameters
    ----------
    prepared : Prepared
    work : WorkFolder
        Where finished rows are stored and looked for.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Batch
        A row that failed has NaN features, and its reason among the facts.

    Raises
    ------
    InputError
        If no image can be used.
    """
    if prepared.features is not None:
        problem = np.where(prepared.features.isna().all(axis=1), "The row has no features.", "")
        return Batch(prepared.features, pd.DataFrame({"problem": problem}))
    cases, settings = prepared.cases, prepared.settings.extraction
    names = feature_names(settings)

    def one(place: int) -> tuple[str, Arrays | Unusable]:
        """With the name to store it under, unless it is stored."""
        task.check()
        if (stored := work.load(key := cases[place].key(settings))) is not None:
            return "", stored
        try:
            return key, cases[place].extract(settings)
        except Unusable as problem:
            return "", problem.with_traceback(None)

    features, facts, failures = np.full((len(cases), len(names)), np.nan), np.zeros((len(cases), len(FACTS)), int), {}
    task.report("Extracting features", 0)
    with in_threads(one, range(len(cases))) as results:
        for place, (key, found) in enumerate(results):
            if isinstance(found, Unusable):
                failures[place] = found
            else:
                features[place], facts[place, : len(found["facts"])] = found["features"], found["facts"]
                if key:
                    work.save(key, found)
            task.report("Extracting features", (place + 1) / len(cases))
    if len(failures) == len(cases):
        first = failures[0]
        offered = f" Set 'extraction.segment' to {quoted(first.choices, 12, 'or')}." if first.choices else ""
        raise InputError(f"No image could be used. In the first row: {first.message}{offered}", first.field or "images")
    problems = [failures[place].message if place in failures else "" for place in range(len(cases))]
    return Batch(pd.DataFrame(features, columns=names), pd.DataFrame(facts, columns=FACTS).assign(problem=problems))


@dataclass(frozen=True)
class Cohort:
    """The patients who have every sequence, in order of identifier, so that the order of rows decides nothing."""

    rows: pd.DataFrame
    """Each one's first row of the study's table, under its position there."""
    sets: dict[str, pd.DataFrame]
    """The last is the headline's."""
    incomplete: tuple[str, ...]
    """Features that were left out, for a missing value."""
    sites_from_dicom: bool = False
    unscored: tuple[str, ...] = ()
    """Patients who were left out, as too unlike those behind a saved model."""

    @property
    def named_by_sequence(self) -> pd.DataFrame:
        """The headline's features, as a saved model names them."""
        *others, (name, features) = self.sets.items()
        return features if others or name == ONLY_SET else features.add_prefix(f"{name}: ")

    @property
    def positive(self) -> np.ndarray:
        return np.asarray(self.rows["label"] == 1)

    @cached_property
    def design(self) -> Design:
        """Of those with a label."""
        own = self.rows[self.rows["label"].notna()]
        return Design.of(np.asarray(own["label"] == 1), own["site"], own["group"])

    def without(self, unscored: Mask) -> "Cohort":
        sets = {name: own[~unscored].reset_index(drop=True) for name, own in self.sets.items()}
        return replace(self, rows=self.rows[~unscored], sets=sets, unscored=tuple(self.rows["patient"][unscored]))


def build_cohort(prepared: Prepared, batch: Batch) -> Cohort:
    """Keep the patients who have every sequence, and a label if one is fitted, and form their feature sets.

    Parameters
    ----------
    prepared : Prepared
    batch : Batch

    Returns
    -------
    Cohort
        With a set for each sequence and, if there are several, one of them all. Each has shape (patients,
        features), without any feature that one of these patients lacks.
    """
    rows, sequences = prepared.rows[batch.facts["problem"] == ""], list(prepared.rows["sequence"].unique())
    rows = rows[rows.groupby("patient")["sequence"].transform("size") == len(sequences)]
    if prepared.source.label and prepared.model is None:
        rows = rows[rows["label"].notna()]
    numbers = pd.to_numeric(rows["patient"], errors="coerce")
    rows = rows.assign(number=numbers).sort_values(["number", "patient", "sequence"]).drop(columns="number")
    sets, incomplete = {}, []
    for sequence in sorted(sequences):
        own = batch.features.loc[rows.index[rows["sequence"] == sequence]].reset_index(drop=True)
        complete = np.isfinite(own).all()
        incomplete += list(own.columns[~complete])
        prefix = f"{sequence}: " if len(sequences) > 1 else ""
        sets[sequence or ONLY_SET] = own.loc[:, complete].add_prefix(prefix)
    if len(sets) > 1:
        sets[COMBINED if COMBINED not in sets else f"all {COMBINED}"] = pd.concat(sets.values(), axis=1)
    rows, source = rows.drop_duplicates("patient"), prepared.settings.images
    if source and source.label and source.site is None and source.site_from_dicom and prepared.settings.revision > 1:
        scanners = pd.factorize(pd.Series(scanner_of(cast(Path, prepared.cases[row].image)) for row in rows.index))[0]
        rows = rows.assign(site=[f"Site {own + 1}" for own in scanners])
    from_dicom = prepared.source.site is None and rows["site"].nunique() > 1
    return Cohort(rows, sets, tuple(dict.fromkeys(incomplete)), from_dicom)
