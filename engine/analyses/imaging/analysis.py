"""The steps of the imaging analysis: prepare, fit, summarise."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from obverse.engine.analyses.imaging.inputs.prepare import Prepared, prepare
from obverse.engine.analyses.imaging.inputs.saved_model import RIDGE, SavedModel, model_table, published_model_table
from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.analyses.imaging.model.fitting import Fitted, fit, is_fitted
from obverse.engine.analyses.imaging.model.measures import Scored
from obverse.engine.analyses.imaging.model.validation import ALPHA
from obverse.engine.analyses.imaging.outputs import sentences
from obverse.engine.analyses.imaging.outputs.comparisons import comparisons_part
from obverse.engine.analyses.imaging.outputs.layout import Key
from obverse.engine.analyses.imaging.outputs.methods import notes
from obverse.engine.analyses.imaging.outputs.patients import Tally, patients_table, rows_part
from obverse.engine.analyses.imaging.outputs.performance import performance_part
from obverse.engine.analyses.imaging.outputs.probabilities import (
    calibration_part,
    decision_part,
    of_patients,
    out_of_fold_part,
)
from obverse.engine.analyses.imaging.outputs.selected import selection_part, weights_part
from obverse.engine.base.task import Task
from obverse.engine.results.flow import inputs_check
from obverse.engine.results.ledger import PUBLIC, Counts, Ledger
from obverse.engine.results.provenance import describe
from obverse.engine.results.result import Kind, Offer, Result
from obverse.engine.results.statements import Statement
from obverse.engine.results.summaries import Part
from obverse.engine.stats.classifiers.linear import MODELS, Classifier
from obverse.engine.stats.classifiers.ridge import RidgeModel

__all__ = ["fit", "is_fitted", "prepare", "summarise"]

AUC = ("auc", "auc_lower", "auc_upper")


def _scored(fitted: Fitted, seed: int) -> tuple[dict[Key, Scored], dict[Key, float]]:
    """With the permutation p-values."""
    design, results, p_values = fitted.cohort.design, {}, {}
    for name, own in fitted.default.items():
        results[name, RIDGE, "nested"], p_values[name, RIDGE, "nested"] = (
            Scored(own["scores"], own["folds"], design, seed),
            own["p"][0],
        )
        if "elsewhere" in own:
            results[name, RIDGE, "other_sites"] = Scored(own["elsewhere"], own["left_out"], design, seed)
    for name, own in fitted.published.items():
        for place, model in enumerate(MODELS):
            p_values[name, model, "nested"] = own["p"][place]
            for protocol in ("nested", "published"):
                results[name, model, protocol] = Scored(
                    own[f"{protocol}_scores"][..., place], own[f"{protocol}_folds"], design, seed
                )
    return results, p_values


def _validated(prepared: Prepared, fitted: Fitted, tally: Tally) -> tuple[Statement, Key, Part]:
    settings, cohort, level = prepared.settings, fitted.cohort, prepared.settings.level
    (results, p_values), features = _scored(fitted, settings.seed), cohort.named_by_sequence
    main = (list(cohort.sets)[-1], RIDGE if fitted.default else MODELS[0], "nested")
    parts, least = [performance_part(results, p_values, main, tally, level)], results[main].interval(level)[0]
    frame, rivals = parts[0].tables[0].frame, []
    if fitted.default:
        final = RidgeModel(fitted.default[main[0]]["knots"], fitted.default[main[0]]["weights"])
        parts += [
            calibration_part(results[main], tally, level),
            decision_part(results, main, tally),
            out_of_fold_part(results[main], cohort),
            weights_part(features, final.weights, tally),
            Part([model_table(final, features, settings, tally.restricted)]),
        ]
    if fitted.rivals and sentences.is_signal(p_values[main], least):
        rivals = [
            name
            for name, own in fitted.rivals.items()
            if own["p"][0] <= ALPHA and cohort.design.auc(own["scores"], own["folds"]) >= least
        ]
        parts.append(Part(checks=[sentences.rivals_check(rivals)]))
    parts.append(comparisons_part(results, main, tally, level))
    if fitted.published:
        own = fitted.published[main[0]]
        classifier = Classifier(own["chosen"], own["low"], own["high"], own["weights"])
        table = published_model_table(classifier, list(features.columns), settings, tally.restricted)
        parts += [selection_part(cohort, fitted.published, tally), Part([table])]
    parts.append(
        Part([patients_table(prepared, cohort, tally)], findings=sentences.findings(frame, results, main, level))
    )
    return sentences.headline(prepared, cohort, frame, main, rivals), main, Part.join(parts)


def _applied(prepared: Prepared, model: SavedModel, cohort: Cohort, tally: Tally) -> tuple[Statement, Key | None, Part]:
    name, settings, values = list(cohort.sets)[-1], prepared.settings, model.values(cohort.named_by_sequence)
    scores = model.scores(values)
    first = next(iter(scores))
    frame = pd.DataFrame(
        {"id": cohort.rows["patient"].to_numpy(), "predicted": np.where(scores[first] > 0, "positive", "negative")}
    )
    if first == RIDGE:
        frame["probability"] = special.expit(scores[RIDGE])
    else:
        frame["svm_score"], frame["logistic_probability"] = scores["svm"], special.expit(scores["logistic"])
    if cohort.unscored:
        frame = pd.concat(
            [frame, pd.DataFrame({"id": cohort.unscored, "predicted": "out of range"})], ignore_index=True
        )
    parts = [
        Part(
            [of_patients("predictions", "Predictions", frame)],
            checks=[sentences.overlap_check(model.overlaps_training(values))],
        )
    ]
    if not (cohort.rows.groupby("site")["label"].nunique() == 2).any():
        return (
            Statement.public("The saved model was applied. The table of predictions has a row for each patient."),
            None,
            parts[0],
        )
    known, main = cohort.rows["label"].notna().to_numpy(), (name, first, "external")
    folds = np.zeros((1, known.sum()), np.int64)
    results = {
        (name, key, "external"): Scored(own[None, known], folds, cohort.design, settings.seed, 1)
        for key, own in scores.items()
    }
    tested = performance_part(results, {}, main, tally, settings.level)
    if first == RIDGE:
        parts += [calibration_part(results[main], tally, settings.level), decision_part(results, main, tally)]
    headline = sentences.headline(prepared, cohort, tested.tables[0].frame, main)
    return headline, main, Part.join([tested, *parts, Part([patients_table(prepared, cohort, tally)])])


def summarise(prepared: Prepared, fitted: Fitted, task: Task) -> Result:
    """Turn a fit into tables, figures, checks and a methods paragraph.

    The headline is the default classifier's nested AUC on all sequences together. A saved model is applied here
    instead, and tested if both labels occur. With neither, the result only reports the extraction.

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
    headline, own = Statement.public("The features are ready. Choose a label to fit and validate a classifier."), Part()
    main: Key | None = None
    if fitted.default or fitted.published:
        headline, main, own = _validated(prepared, fitted, tally)
    elif prepared.model:
        headline, main, own = _applied(prepared, prepared.model, cohort, tally)
    about: dict[str, tuple[object, Kind, Counts]] = {
        "patients": (len(cohort.rows), Kind.COUNT, (tally.everyone,)),
        "features": (list(cohort.sets.values())[-1].shape[1], Kind.PUBLIC, PUBLIC),
    }
    if main is not None:
        row = own.tables[0].frame.iloc[sentences.row_of(own.tables[0].frame, main)]
        about |= {name: (row[name], Kind.AVERAGE, tally.sizes) for name in AUC}
        about["permutation_p"] = (row["permutation_p"], Kind.PUBLIC, PUBLIC)
    rows = replace(
        rows_part(prepared, fitted.batch, cohort, tally),
        checks=[*sentences.checks(prepared, fitted.batch, cohort), inputs_check([prepared.data])],
    )
    libraries = ["numba", "scikit-learn", *["SimpleITK", "PyWavelets"] * bool(prepared.cases)]
    provenance = describe(settings, [prepared.data, *([prepared.model.data] if prepared.model else [])], libraries)
    compare = Offer("Compare with the paper's pipeline", {"compare": ["published"]}, "auc")
    return Part.join([own, rows, Part.summary(**about)]).as_result(
        title=settings.title or "Imaging",
        headline=headline,
        notes=notes(prepared, fitted),
        ledger=ledger,
        people=(tally.everyone,),
        again=partial(_summarised, prepared, fitted),
        offers=(compare,) if fitted.default and not fitted.published else (),
        provenance=replace(provenance, linked=prepared.linked),
        simulated="Simulated images: these are not findings about real people." if prepared.source.simulated else "",
    )
