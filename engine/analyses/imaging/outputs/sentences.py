"""An imaging result in words: its finding, its checks, what it assumes, and its methods."""

from collections.abc import Iterator

import pandas as pd

from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.model.batch import Batch, Cohort
from obverse.engine.analyses.imaging.model.validation import ALPHA
from obverse.engine.analyses.imaging.radiomics.features import suggested_width
from obverse.engine.analyses.imaging.settings import Extraction, Validation
from obverse.engine.base.versions import version
from obverse.engine.base.wording import counted, figure, listed, quoted
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Check, Notes
from obverse.engine.results.statements import Cell, Statement

FEWEST_LEVELS, MOST_LEVELS = 8, 512
ASSUMPTIONS = (
    "Cross-validation describes patients and scanners like these. Only other patients can show that a model travels.",
    "If the scanner, site or date goes with the label, the model may have learnt that and not the tumour.",
    "The headline is always the linear SVM on all sequences together. Choosing the best row afterwards is optimistic.",
    "Trying several settings, and keeping the best, undoes the nesting.",
)


def _row(frame: pd.DataFrame, key: tuple[str, ...]) -> int:
    return int((frame[["feature_set", "model", "protocol"]] == list(key)).all(axis=1).argmax())


def headline(prepared: Prepared, frame: pd.DataFrame, main: tuple[str, str, str]) -> Statement:
    own, level, label = frame.iloc[_row(frame, main)], prepared.settings.level, prepared.source.label
    form = f"AUC {{:.2f}} ({level * 100:g}% interval {{:.2f}} to {{:.2f}})".format
    auc = Cell("performance", _row(frame, main), ("auc", "auc_lower", "auc_upper"), form)
    if main[2] != "nested":
        return Statement.of(
            "On these patients, the saved linear SVM predicts '{label}' with {auc}.", label=str(label), auc=auc
        )
    found = own["permutation_p"] <= ALPHA
    verdict = (
        f"The features predict the label '{label}'"
        if found
        else f"For '{label}', there is no signal that can be told from chance"
    )
    p = f"permutation p = {figure(own['permutation_p'], 2)}"
    without = Statement.public(f"{verdict}: {p}.")
    return Statement.of("{verdict}: nested {auc}, {p}.", instead=without, verdict=verdict, auc=auc, p=p)


def findings(frame: pd.DataFrame, main: tuple[str, str, str]) -> list[Statement]:
    nested, published = _row(frame, main), _row(frame, (*main[:2], "published"))
    optimistic = "The published protocol, which is optimistic, would report an AUC of {auc}"
    auc = Cell("performance", published, "auc", "{:.2f}".format)

    def commoner(*sizes: str) -> str:
        return f"{max(map(int, sizes)) / sum(map(int, sizes)):.0%}"

    return [
        Statement.of(
            "Nested accuracy is {accuracy}. Always guessing the commoner label gives {majority}.",
            accuracy=Cell("performance", nested, "accuracy", "{:.0%}".format),
            majority=Cell("patients", 0, ("positive", "negative"), commoner),
        ),
        Statement.of(
            optimistic + " and an accuracy of {accuracy}.",
            instead=Statement.of(optimistic + ".", auc=auc),
            auc=auc,
            accuracy=Cell("performance", published, "accuracy", "{:.0%}".format),
        ),
    ]


def overlap_check(seen: bool) -> Check:
    if seen:
        return Check(
            "New patients",
            "fail",
            Statement.public("The model was fitted to some of these patients, so this is no test of it."),
        )
    return Check(
        "New patients",
        "caution",
        Statement.public("This tests the model only if none of these patients helped to fit it."),
    )


def checks(prepared: Prepared, batch: Batch, cohort: Cohort) -> Iterator[Check]:
    facts, problems = batch.facts[batch.facts["problem"] == ""], batch.facts["problem"]
    if (failed := problems[problems != ""]).size and prepared.cases:
        first = (
            f"{counted(len(failed), 'image')} could not be used. The first, in row {failed.index[0] + 1} of the data: "
            f"{failed.iloc[0]}"
        )
        general = Statement.public("Some images could not be used.")
        cells = (Cell("regions", 0, "problem"),) if prepared.source.restricted else ()
        yield Check("Patients", "caution", Statement.of("{first}", cells, general, first=first))
    elif len(cohort.rows) < prepared.rows["patient"].nunique():
        yield Check("Patients", "caution", Statement.public("Some patients were left out; the flow of rows says why."))
    else:
        yield Check("Patients", "pass", Statement.public("Every patient was used."))
    if cohort.incomplete:
        yield Check(
            "Features", "caution", Statement.public(f"Left out for missing values: {quoted(cohort.incomplete)}.")
        )
    if not prepared.cases:
        return
    levels, width = facts["levels"].median(), prepared.settings.extraction.bin_width
    if FEWEST_LEVELS <= levels <= MOST_LEVELS:
        yield Check(
            "Grey levels",
            "pass",
            Statement.public(
                f"The median region's grey levels are within the {FEWEST_LEVELS} to {MOST_LEVELS} that suit texture "
                "features."
            ),
        )
    else:
        text = (
            f"A typical region has too {'few' if levels < FEWEST_LEVELS else 'many'} grey levels for steady texture "
            "features."
        )
        yield Check(
            "Grey levels", "caution", Statement.public(f"{text} Try a bin width of {suggested_width(levels, width)}.")
        )
    cautions = []
    if facts["aligned"].any():
        cautions.append("Some masks were on another grid, and were aligned by position. Check that they fit.")
    if facts["flat"].any():
        cautions.append("Some images have a single slice, so only four of their eight wavelet bands hold anything.")
    if facts["axes"].nunique() > 1 and not prepared.settings.extraction.reorient:
        cautions.append(
            "The images' axes are stored in different orders, so their features cannot be compared. Turn on Reorient."
        )
    if any(case.edited for case in prepared.cases):
        cautions.append("Some regions were drawn or edited in Obverse.")
    if cautions:
        yield Check("Regions", "caution", Statement.public(" ".join(cautions)))


def _extraction_methods(settings: Extraction) -> Iterator[str]:
    if settings.reorient:
        yield "Images were reoriented to LPS."
    if settings.bias_correction:
        yield "Bias was corrected with N4 (Tustison et al. 2010)."
    if settings.normalise:
        yield "Each image was scaled to a mean of 0 and an SD of 100."
    part = "the whole" if settings.region == "volume" else f"the largest {settings.plane} slice"
    shrunk = f", shrunk by {settings.shrink_mm:g} mm in the plane" if settings.shrink_mm else ""
    yield f"We used {part} of each region{shrunk}."
    if settings.spacing is None:
        yield "Images were resampled to 1 mm in the plane by cubic B-splines."
    elif any(settings.spacing):
        spacing = listed(f"{mm:g} mm in {axis}" for mm, axis in zip(settings.spacing, "xyz", strict=True) if mm)
        yield f"Images were resampled to {spacing} by cubic B-splines."
    yield (
        "We computed 851 features of shape, intensity and texture, as defined by van Griethuysen et al. 2017, from "
        f"the image and its eight coif1 wavelet bands, with a bin width of {settings.bin_width:g}."
    )


def _validation_methods(rules: Validation) -> list[str]:
    return [
        "After İnce et al. 2023, each feature was cut into 10 equal bins, those correlated above "
        f"{rules.correlation:g} with an earlier one were dropped, at most {rules.most_candidates} were kept by their "
        "correlation with the label, and these were selected backwards with a linear SVM. A linear SVM and a "
        "logistic regression (C = 1) were fitted to the selection.",
        f"All those steps were repeated within each training fold of a {rules.folds}-fold cross-validation, run "
        f"{rules.repeats} times. AUCs are means over folds. Their intervals double the variance from resampling "
        "patients, to allow for refitting.",
        f"The p-values compare the mean AUC with single nested runs on up to {rules.permutations:,} permutations of "
        "the labels, stopped early when they could no longer be significant (Besag and Clifford 1991).",
    ]


def notes(prepared: Prepared, fitted: bool) -> tuple[Notes, ...]:
    settings, source = prepared.settings, prepared.source
    methods = []
    if source.label:
        positive = f", with {quoted(source.positive)} as positive" if source.positive else ""
        methods.append(f"The label was '{source.label}'{positive}.")
    if prepared.cases:
        methods += _extraction_methods(settings.extraction)
    if fitted:
        methods += _validation_methods(settings.validation)
    if prepared.model:
        methods.append("A saved model was applied without any refitting.")
    methods.append(f"We used Obverse {version('obverse')} with seed {settings.seed}.")
    groups = []
    if source.credit:
        groups.append(Notes("Sources", (Statement.public(source.credit),)))
    if fitted:
        groups.append(Notes("Assumptions", tuple(map(Statement.public, ASSUMPTIONS))))
    return (*groups, *with_references(methods))
