"""The steps of the imaging analysis: prepare, fit, summarise."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from obverse.engine.analyses.imaging.checks.leakage import refuse_leakage
from obverse.engine.analyses.imaging.inputs.prepare import Prepared, prepare, require_both_labels
from obverse.engine.analyses.imaging.inputs.saved_model import SavedModel, model_table
from obverse.engine.analyses.imaging.model.batch import Batch, Cohort, build_cohort, extract
from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.model.validation import validate
from obverse.engine.analyses.imaging.outputs import sentences
from obverse.engine.analyses.imaging.outputs.patients import Tally, patients_table, rows_part
from obverse.engine.analyses.imaging.outputs.performance import comparisons_part, performance_part
from obverse.engine.analyses.imaging.outputs.selected import selection_part
from obverse.engine.base.arrays import Arrays
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.flow import inputs_check
from obverse.engine.results.ledger import PUBLIC, Counts, Ledger
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Column, Kind, Result, Table
from obverse.engine.results.statements import Statement
from obverse.engine.results.summaries import Part
from obverse.engine.stats.classifiers.linear import MODELS, Classifier
from obverse.engine.study.work import WorkFolder

__all__ = ["fit", "is_fitted", "prepare", "summarise"]

AUC = ("auc", "auc_lower", "auc_upper")


@dataclass(frozen=True)
class Fitted:
    """What `fit` hands to `summarise`."""

    batch: Batch
    cohort: Cohort
    fits: dict[str, Arrays]
    """By feature set. There are none without a label, or with a saved model."""


def _run_name(prepared: Prepared) -> str:
    settings = prepared.settings
    # Each case's key covers `reorient`, which means nothing to a table of features.
    stated = settings.model_dump(include={"seed", "extraction", "validation"}, exclude={"extraction": {"reorient"}})
    files = [case.key(settings.extraction) for case in prepared.cases]
    values = None if prepared.features is None else prepared.features.to_numpy()
    return f"run-{checksum(stated, prepared.rows.to_csv(), values, bool(prepared.model), *files)}"


def is_fitted(prepared: Prepared, work: WorkFolder) -> bool:
    """Whether a run with these inputs and settings has finished in this work folder."""
    return work.has(_run_name(prepared))


def fit(prepared: Prepared, work: WorkFolder, task: Task) -> Fitted:
    """Extract the features and, given a label and no saved model, validate a classifier on each feature set.

    The classifier is that of İnce et al. 2023, inside a repeated nested cross-validation. Stored work is reused.

    Parameters
    ----------
    prepared : Prepared
    work : WorkFolder
        Where each image's features and each set's validation are stored.
    task : Task
        For progress and cancellation.

    Returns
    -------
    Fitted
        The features, the cohort, and the arrays from `validate` for each feature set.

    Raises
    ------
    InputError
        If too few patients or no varying features remain, or the features leak the label or repeat a patient.
    """
    settings, batch, fits = prepared.settings, extract(prepared, work, task), {}
    cohort = build_cohort(prepared, batch)
    if prepared.source.label and prepared.model is None:
        try:
            require_both_labels(cohort.rows["label"].to_numpy(), settings, prepared.data.key)
        except InputError as problem:
            commonest = Counter(filter(None, batch.facts["problem"])).most_common(1)
            reason = commonest[0][0] if commonest else "They lack one of the sequences."
            raise InputError(f"{problem.message} Others were left out. {reason}", problem.field) from None
        for name, features in cohort.sets.items():
            values = features.to_numpy()
            if not np.ptp(values, axis=0).any():
                raise InputError(f"No feature of '{name}' is both complete and different between patients.", "features")
            refuse_leakage(features, cohort)
            basis = settings.validation, settings.seed, values, cohort.positive
            key = f"validation-{checksum(*basis)}"
            if (found := work.load(key)) is None:
                about = name if len(cohort.sets) > 1 else "the features"
                found = validate(values, cohort.positive, settings.validation, settings.seed, about, task)
                work.save(key, found)
            fits[name] = found
    if not work.has(run := _run_name(prepared)):
        work.save(run, {})
    return Fitted(batch, cohort, fits)


def _validated(prepared: Prepared, fitted: Fitted, tally: Tally) -> tuple[Statement, Part]:
    settings, cohort, results, p_values = prepared.settings, fitted.cohort, {}, {}
    for name, own in fitted.fits.items():
        for place, model in enumerate(MODELS):
            p_values[name, model, "nested"] = float(own["p"][place])
            for protocol in ("nested", "published"):
                scores, folds = own[f"{protocol}_scores"][..., place], own[f"{protocol}_folds"]
                results[name, model, protocol] = Scored(scores, folds, cohort.positive, settings.seed)
    main_set, main_fit = list(fitted.fits.items())[-1]
    main = (main_set, MODELS[0], "nested")
    part = performance_part(results, p_values, main, tally, settings.level)
    final = Classifier(main_fit["chosen"], main_fit["low"], main_fit["high"], main_fit["weights"])
    tables = [
        patients_table(prepared, cohort, tally),
        model_table(final, list(cohort.named_by_sequence.columns), settings, tally.restricted),
    ]
    rest = Part(tables, findings=sentences.findings(part.tables[0].frame, main))
    parts = [
        part,
        comparisons_part(results, tally, settings.level),
        selection_part(cohort, fitted.fits, tally),
        rest,
    ]
    return sentences.headline(prepared, part.tables[0].frame, main), Part.join(parts)


def _applied(prepared: Prepared, model: SavedModel, cohort: Cohort, tally: Tally) -> tuple[Statement, Part]:
    name, settings = list(cohort.sets)[-1], prepared.settings
    values = model.values(cohort.named_by_sequence)
    scores = model.classifier.scores(values)
    frame = pd.DataFrame(
        {
            "id": cohort.rows["patient"].to_numpy(),
            "predicted": np.where(scores[:, 0] > 0, "positive", "negative"),
            "svm_score": scores[:, 0],
            "logistic_probability": special.expit(scores[:, 1]),
        }
    )
    titles = zip(frame.columns, ("Patient", "SVM predicts", "SVM score", "Logistic probability"), strict=True)
    part = Part([Table("predictions", "Predictions", frame, tuple(Column(*own, Kind.RECORD) for own in titles))])
    part = replace(part, checks=[sentences.overlap_check(model.overlaps_training(values))])
    if cohort.rows["label"].nunique() < 2:
        return Statement.public(
            "The saved model was applied. The table of predictions has a row for each patient."
        ), part
    known = cohort.rows["label"].notna().to_numpy()
    folds = np.zeros((1, known.sum()), np.int64)
    results = {
        (name, own, "external"): Scored(scores[None, known, place], folds, cohort.positive[known], settings.seed, 1)
        for place, own in enumerate(MODELS)
    }
    main = (name, MODELS[0], "external")
    tested = performance_part(results, {}, main, tally, settings.level)
    headline = sentences.headline(prepared, tested.tables[0].frame, main)
    return headline, Part.join([tested, part, Part([patients_table(prepared, cohort, tally)])])


def summarise(prepared: Prepared, fitted: Fitted, task: Task) -> Result:
    """Turn a fit into tables, figures, checks and a methods paragraph.

    The headline is the linear SVM's nested AUC on all sequences together. A saved model is applied here instead, and
    tested if both labels occur. With neither, the result only reports the extraction.

    Parameters
    ----------
    prepared : Prepared
    fitted : Fitted
    task : Task
        For progress and cancellation.

    Returns
    -------
    Result
        With nothing withheld. `release` decides what may leave.
    """
    task.report("Summarising")
    return _summarised(prepared, fitted, Ledger(), task)


def _summarised(prepared: Prepared, fitted: Fitted, ledger: Ledger, _: Task) -> Result:
    settings, cohort, tally = prepared.settings, fitted.cohort, Tally(prepared, fitted.cohort, ledger)
    if fitted.fits:
        headline, own = _validated(prepared, fitted, tally)
    elif prepared.model:
        headline, own = _applied(prepared, prepared.model, cohort, tally)
    else:
        headline, own = (
            Statement.public("The features are ready. Choose a label to fit and validate a classifier."),
            Part(),
        )
    about: dict[str, tuple[object, Kind, Counts]] = {
        "patients": (len(cohort.rows), Kind.COUNT, (tally.everyone,)),
        "features": (list(cohort.sets.values())[-1].shape[1], Kind.PUBLIC, PUBLIC),
    }
    if own.tables and own.tables[0].name == "performance":
        main = own.tables[0].frame.query("model == 'svm' and protocol != 'published'").iloc[-1]
        about |= {name: (main[name], Kind.AVERAGE, tally.classes) for name in AUC}
        about["permutation_p"] = (main["permutation_p"], Kind.PUBLIC, PUBLIC)
    rows = replace(
        rows_part(prepared, fitted.batch, cohort, tally),
        checks=[*sentences.checks(prepared, fitted.batch, cohort), inputs_check([prepared.data])],
    )
    whole = Part.join([own, rows, Part.summary(**about)])
    libraries = ["numba", "scikit-learn"]
    if prepared.cases:
        libraries += ["SimpleITK", "PyWavelets"]
    return whole.as_result(
        title=settings.title or "Imaging",
        headline=headline,
        notes=sentences.notes(prepared, bool(fitted.fits)),
        ledger=ledger,
        people=(tally.everyone,),
        again=partial(_summarised, prepared, fitted),
        provenance=describe(settings, [prepared.data, *([prepared.model.data] if prepared.model else [])], libraries),
        simulated="Simulated images: these are not findings about real people." if prepared.source.simulated else "",
    )
