"""What an imaging result assumes, and its methods."""

from collections.abc import Iterator

from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.analyses.imaging.model.fitting import Fitted
from obverse.engine.analyses.imaging.radiomics.features import feature_names
from obverse.engine.analyses.imaging.settings import Extraction, Validation
from obverse.engine.base.versions import version
from obverse.engine.base.wording import listed, quoted
from obverse.engine.results.references import with_references
from obverse.engine.results.result import Notes
from obverse.engine.results.statements import Statement

ASSUMPTIONS = (
    "Cross-validation describes patients and scanners like these. Only other patients can show that a model travels.",
    "If a scanner or date that is not stated goes with the label, the model may have learnt that and not the tumour.",
    "The headline is one classifier on all sequences together. Choosing the best row afterwards is optimistic.",
    "Trying several settings, and keeping the best, undoes the nesting.",
)


def _extraction_methods(settings: Extraction) -> Iterator[str]:
    if settings.reorient:
        yield "Images were reoriented to LPS."
    if settings.bias_correction:
        yield "Bias in MR images was corrected with N4 (Tustison et al. 2010)."
    if settings.normalise:
        yield f"Each image was scaled to a mean of 0 and an SD of {settings.normalised_sd:g}."
    part = "the whole" if settings.region == "volume" else f"the largest {settings.plane} slice"
    shrunk = f", shrunk by {settings.shrink_mm:g} mm in the plane" if settings.shrink_mm else ""
    yield f"We used {part} of each region{shrunk}."
    if settings.spacing is None:
        yield "Images were resampled to 1 mm in the plane by cubic B-splines."
    elif any(settings.spacing):
        spacing = listed(f"{mm:g} mm in {axis}" for mm, axis in zip(settings.spacing, "xyz", strict=True) if mm)
        yield f"Images were resampled to {spacing} by cubic B-splines."
    images = ["the image"] * settings.original + ["its eight coif1 wavelet bands"] * settings.wavelets
    if settings.log_sigmas:
        images.append(f"its Laplacians of Gaussians of {listed((f'{own:g}' for own in settings.log_sigmas), 12)} mm")
    bins = f"{settings.bin_count} bins" if settings.bin_count else f"a bin width of {settings.bin_width:g}"
    yield (
        f"We computed {len(feature_names(settings)):,} features, as defined by van Griethuysen et al. 2017, from "
        f"{listed(images or ['the mask'])}, with {bins}."
    )


def _default_methods(prepared: Prepared, cohort: Cohort) -> Iterator[str]:
    rules, design = prepared.settings.validation, cohort.design
    yield (
        "Features were turned into normal scores, and the label was regressed on them by linear kernel ridge "
        "regression, averaged over eight penalties by their leave-one-out error. Probabilities came from a logistic "
        "fit to the leave-one-out scores, and above a half predicted positive."
    )
    if design.has_sites:
        sites = "Sites were told apart by hospital and scanner in the DICOM headers. " * cohort.sites_from_dicom
        yield f"{sites}Each site's means were removed, and patients were compared and permuted only within sites."
    if design.has_groups:
        yield "A patient's lesions were kept together in folds, permutations and resamples."
    if prepared.source.covariates:
        yield f"The clinical model had {quoted(prepared.source.covariates, 30)}, with half of the kernel when combined."
    yield (
        f"All steps were repeated within each training fold of a {rules.folds}-fold cross-validation, run "
        f"{rules.repeats} times, for the true labels and for {rules.permutations:,} permutations. Intervals for the "
        "AUC double the variance from resampling patients, to allow for refitting."
    )


def _published_methods(rules: Validation) -> list[str]:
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


def notes(prepared: Prepared, fitted: Fitted) -> tuple[Notes, ...]:
    settings, source = prepared.settings, prepared.source
    methods = []
    if source.label:
        positive = f", with {quoted(source.positive)} as positive" if source.positive else ""
        methods.append(f"The label was '{source.label}'{positive}.")
    if prepared.cases:
        methods += _extraction_methods(settings.extraction)
    if fitted.default:
        methods += _default_methods(prepared, fitted.cohort)
    if fitted.published:
        methods += _published_methods(settings.validation)
    if prepared.model:
        methods.append("A saved model was applied without any refitting.")
    methods.append(f"We used Obverse {version('obverse')} with seed {settings.seed}.")
    groups = []
    if source.credit:
        groups.append(Notes("Sources", (Statement.public(source.credit),)))
    if fitted.default or fitted.published:
        groups.append(Notes("Assumptions", tuple(map(Statement.public, ASSUMPTIONS))))
    return (*groups, *with_references(methods))
