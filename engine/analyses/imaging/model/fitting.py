"""Extracting the features, and fitting and validating every classifier that the study asks for."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from obverse.engine.analyses.imaging.inputs.prepare import Prepared, require_both_labels
from obverse.engine.analyses.imaging.model.baselines import Inputs, baselines, evenly, rivals
from obverse.engine.analyses.imaging.model.batch import Batch, Cohort, build_cohort, extract
from obverse.engine.analyses.imaging.model.default import cross_validate
from obverse.engine.analyses.imaging.model.leakage import refuse_leakage
from obverse.engine.analyses.imaging.model.validation import validate
from obverse.engine.analyses.imaging.settings import FURTHER
from obverse.engine.base.arrays import Arrays
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.study.work import WorkFolder

FEWEST_WITHIN_SITES = 5
"""Patients of the rarer label, summed over sites."""


@dataclass(frozen=True)
class Fitted:
    """What `fit` hands to `summarise`. Nothing is fitted without a label, or with a saved model."""

    batch: Batch
    cohort: Cohort
    default: dict[str, Arrays] = field(default_factory=dict)
    """From `cross_validate`, by feature set, with the headline's first."""
    rivals: dict[str, Arrays] = field(default_factory=dict)
    """The same, for single columns."""
    published: dict[str, Arrays] = field(default_factory=dict)
    """From `validate`, by feature set, with the headline's last."""


def _run_name(prepared: Prepared) -> str:
    settings, source = prepared.settings, prepared.source
    # Each case's key covers `reorient`, which means nothing to a table of features.
    stated = settings.model_dump(
        include={"seed", "extraction", "validation"}, exclude={"extraction": {"reorient", *FURTHER}}
    )
    files = [case.key(settings.extraction) for case in prepared.cases]
    values = None if prepared.features is None else prepared.features.to_numpy()
    rows = prepared.rows if settings.revision > 1 else prepared.rows[["patient", "sequence", "label"]]
    later = (settings.compare, source.covariates) if settings.revision > 1 else ()
    return f"run-{checksum(stated, rows.to_csv(), values, bool(prepared.model), *files, *later)}"


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    """Whether a run with these inputs and settings has finished in this work folder."""
    return work.has(_run_name(prepared))


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> Fitted:
    """Extract the features and, given a label and no saved model, validate classifiers on each feature set.

    Parameters
    ----------
    prepared : Prepared
    work : WorkFolder
        Where each image's features and each set's validation are stored, and reused from.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Fitted

    Raises
    ------
    InputError
        If too few patients or no varying features remain, or the features leak the label or repeat a patient.
    """
    batch = extract(prepared, work, task)
    found = Fitted(batch, cohort := build_cohort(prepared, batch))
    if prepared.model is not None:
        if (far := prepared.model.far_outside(prepared.model.values(cohort.named_by_sequence))).all():
            problem = "Every patient lies far outside the range that the model was fitted to, so none gets a score."
            raise InputError(f"{problem} Check the units, the scanner and the extraction.", "model.file")
        found = Fitted(batch, cohort.without(far))
    elif prepared.source.label:
        _require_something_to_learn(prepared, batch, cohort)
        found = _validated(prepared, batch, cohort, work, task)
    if not work.has(run := _run_name(prepared)):
        work.save(run, {})
    return found


def _require_something_to_learn(prepared: Prepared, batch: Batch, cohort: Cohort) -> None:
    try:
        require_both_labels(cohort.rows, prepared.settings, prepared.data.key)
    except InputError as problem:
        commonest = Counter(filter(None, batch.facts["problem"])).most_common(1)
        reason = commonest[0][0] if commonest else "They lack one of the sequences."
        raise InputError(f"{problem.message} Others were left out. {reason}", problem.field) from None
    by_site = cohort.rows.groupby(["site", "label"])["group"].nunique().unstack(fill_value=0)
    if len(by_site) > 1 and by_site.min(axis=1).sum() < FEWEST_WITHIN_SITES:
        by_headers = cohort.sites_from_dicom
        raise InputError(
            f"Hardly any {'scanner, as the DICOM headers name them,' if by_headers else 'site'} has patients of both "
            "labels, so nothing can tell the label from where the scan was made.",
            prepared.data.field("site"),
            answers=[Answer("The headers do not tell scanners apart", {"images.site_from_dicom": False})] * by_headers,
        )
    for name, features in cohort.sets.items():
        if not np.ptp(features.to_numpy(), axis=0).any():
            raise InputError(f"No feature of '{name}' is both complete and different between patients.", "features")
        refuse_leakage(features, cohort)


def _validated(prepared: Prepared, batch: Batch, cohort: Cohort, work: WorkFolder, task: Task) -> Fitted:
    settings, design, rules = prepared.settings, cohort.design, prepared.settings.validation
    arranged = () if design.is_plain else (design.site, design.group)

    def stored(kind: str, compute: Callable[[], Arrays], *basis: object) -> Arrays:
        if (
            found := work.load(key := f"{kind}-{checksum(rules, settings.seed, *basis, design.positive, *arranged)}")
        ) is None:
            work.save(key, found := compute())
        return found

    def about(name: str) -> str:
        return "the features" if [name] == list(cohort.sets) else name.replace("_", " ")

    def each(sets: dict[str, Inputs]) -> dict[str, Arrays]:
        return {
            name: stored("ridge", partial(cross_validate, *own, design, rules, settings.seed, about(name), task), *own)
            for name, own in sets.items()
        }

    found = Fitted(batch, cohort)
    if settings.revision > 1:
        *single, main = cohort.sets
        sets = {name: evenly(cohort.sets[name].to_numpy()) for name in (main, *single)}
        found.default.update(each(sets | baselines(prepared, cohort)))
        found.rivals.update(each(rivals(prepared, cohort)))
    for name, features in cohort.sets.items() if settings.compare or settings.revision == 1 else ():
        values = features.to_numpy()
        found.published[name] = stored(
            "validation", partial(validate, values, design, rules, settings.seed, about(name), task), values
        )
    return found
