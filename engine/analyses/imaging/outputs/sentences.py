"""An imaging result in words: its findings and its checks."""

from collections.abc import Iterator, Sequence

import pandas as pd

from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.inputs.saved_model import RIDGE
from obverse.engine.analyses.imaging.model.baselines import CLINICAL, VOLUME, WITH_CLINICAL
from obverse.engine.analyses.imaging.model.batch import Batch, Cohort
from obverse.engine.analyses.imaging.model.validation import ALPHA
from obverse.engine.analyses.imaging.outputs.layout import Key, Results
from obverse.engine.analyses.imaging.radiomics.features import suggested_width
from obverse.engine.base.wording import counted, figure, quoted
from obverse.engine.results.result import Check
from obverse.engine.results.statements import Cell, Statement

FEWEST_LEVELS, MOST_LEVELS = 8, 512


def row_of(frame: pd.DataFrame, key: tuple[str, ...]) -> int:
    return int((frame[["feature_set", "model", "protocol"]] == list(key)).all(axis=1).argmax())


def headline(
    prepared: Prepared, cohort: Cohort, frame: pd.DataFrame, main: Key, rivals: Sequence[str] = ()
) -> Statement:
    """`rivals` are the columns that predict the label as well as the features do."""
    own, level, label = frame.iloc[row_of(frame, main)], prepared.settings.level, prepared.source.label
    auc, within = _auc(frame, main, level), " within sites" * cohort.design.has_sites
    if main[2] != "nested":
        template = "On these patients, the saved model predicts '{label}'{within} with {auc}."
        return Statement.of(template, label=str(label), within=within, auc=auc)
    verdict = f"For '{label}', there is no signal{within} that can be told from chance"
    if is_signal(own["permutation_p"], own["auc_lower"]):
        verdict = f"The features predict the label '{label}'{within}"
    elif own["permutation_p"] <= ALPHA:
        verdict = f"For '{label}', there is no signal{within} that is clear, since the interval reaches chance"
    p = f"permutation p = {figure(own['permutation_p'], 2)}"
    but = f" But so does {quoted(rivals, last='or')} alone, and the features may only reflect that." * bool(rivals)
    without = Statement.public(f"{verdict}: {p}.{but}")
    return Statement.of("{verdict}: nested {auc}, {p}.{but}", instead=without, verdict=verdict, auc=auc, p=p, but=but)


def is_signal(p: float, least_auc: float) -> bool:
    """Neither the test nor the interval may speak against it."""
    return p <= ALPHA and least_auc > 0.5


def _auc(frame: pd.DataFrame, key: Key, level: float) -> Cell:
    form = f"AUC {{:.2f}} ({level * 100:g}% interval {{:.2f}} to {{:.2f}})".format
    return Cell("performance", row_of(frame, key), ("auc", "auc_lower", "auc_upper"), form)


def findings(frame: pd.DataFrame, results: Results, main: Key, level: float) -> list[Statement]:
    def commoner(*sizes: str) -> str:
        return f"{max(map(int, sizes)) / sum(map(int, sizes)):.0%}"

    beside = {
        (main[0], RIDGE, "other_sites"): "At sites that it never saw, the classifier has {auc}.",
        (VOLUME, RIDGE, "nested"): "The region's volume alone has {auc}.",
        (CLINICAL, RIDGE, "nested"): "The clinical covariates alone have {auc}.",
        (WITH_CLINICAL, RIDGE, "nested"): "With the images, they have {auc}.",
        (main[0], "svm", "nested"): "The paper's pipeline, nested, has {auc}.",
    }
    found = [
        Statement.of(text, auc=_auc(frame, key, level))
        for key, text in beside.items()
        if key in results and key != main
    ]
    found.append(
        Statement.of(
            "Nested accuracy is {accuracy}. Always guessing the commoner label gives {majority}.",
            accuracy=Cell("performance", row_of(frame, main), "accuracy", "{:.0%}".format),
            majority=Cell("patients", 0, ("positive", "negative"), commoner),
        )
    )
    if (key := (main[0], "svm", "published")) in results:
        optimistic = "The published protocol, which is optimistic, would report an AUC of {auc}"
        auc = Cell("performance", row_of(frame, key), "auc", "{:.2f}".format)
        accuracy = Cell("performance", row_of(frame, key), "accuracy", "{:.0%}".format)
        instead = Statement.of(optimistic + ".", auc=auc)
        found.append(
            Statement.of(optimistic + " and an accuracy of {accuracy}.", instead=instead, auc=auc, accuracy=accuracy)
        )
    return found


def rivals_check(rivals: Sequence[str]) -> Check:
    if not rivals:
        return Check(
            "Confounding", "pass", Statement.public("No described column predicts the label as well as the features.")
        )
    text = (
        f"{quoted(rivals)} predicted the label as well as the features did. If it is a site or a scanner, give it the "
        "role 'site'. If it is known before the scan, make it a clinical covariate, to see what the images add."
    )
    return Check("Confounding", "caution", Statement.public(text))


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
    if cohort.unscored:
        text = "Some patients lie far outside the range that the model was fitted to, and have no score."
        yield Check("Range", "caution", Statement.public(text))
    if prepared.settings.revision == 1:
        text = "By 'revision = 1', the headline is the paper's pipeline, and N4 is applied to any image."
        yield Check("Revision", "fail", Statement.public(text))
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
        advice = (
            "" if prepared.settings.extraction.bin_count else f" Try a bin width of {suggested_width(levels, width)}."
        )
        yield Check("Grey levels", "caution", Statement.public(text + advice))
    cautions = []
    if facts["aligned"].any():
        cautions.append("Some masks were on another grid, and were aligned by position. Check that they fit.")
    if facts["not_mr"].any() and prepared.settings.extraction.bias_correction:
        cautions.append("Some images are PET, CT or computed maps, and were not corrected for bias.")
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
