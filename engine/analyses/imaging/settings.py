"""The keys of an imaging study."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from obverse.engine.base.settings import Settings, choices
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.reading import Levels, Names, PathText, several
from obverse.engine.tables.settings import Credit, People, Source

Millimetres = Annotated[float, Field(ge=0, le=50)]


class Patients(People):
    id: str = Field(title="Patient", description="The column of identifiers.")
    sequence: str | None = Field(
        None, title="Sequence", description="The column that names each row's sequence, if patients have several."
    )
    label: str | None = Field(None, title="Label", description="The column to predict. Without it, nothing is fitted.")
    positive: Levels = Field(
        (), title="Positive", description="The label's positive values. Normally 1, yes or positive."
    )
    negative: Levels = Field(
        (), title="Negative", description="Needed if several other values remain. Patients with neither are left out."
    )
    site: str | None = Field(
        None, title="Site", description="The column of hospitals or scanners. Signal is then sought within each."
    )
    group: str | None = Field(
        None,
        title="Group",
        description="Where rows are lesions, the column of their patients. Folds keep them together.",
    )
    covariates: Names = Field(
        (), title="Clinical covariates", description="Columns for a clinical model, alone and with the images."
    )
    describe: Names = Field(
        (), title="Describe", description="Columns for the table of patients, such as age. They are never features."
    )
    credit: Credit = ""


class Images(Patients):
    image: str = Field(
        title="Image", description="The column of NIfTI or NRRD files or DICOM folders, relative to the table."
    )
    mask: str | None = Field(None, title="Region", description="The column of masks: NIfTI, NRRD, RTSTRUCT or SEG.")
    segment: str | None = Field(
        None,
        title="Segment",
        description="The column that picks a segment, by name or value, from a mask with several.",
    )
    site_from_dicom: bool = Field(
        True, title="Sites from DICOM", description="Without a column of sites, each hospital's scanner is one."
    )


class Parameters(Settings):
    file: PathText = Field(
        title="Parameter file", description="PyRadiomics' settings, as YAML or JSON. Yours come first."
    )


class Edits(Settings):
    file: PathText = Field(title="Folder", description="Where regions drawn in the window are kept.")
    saved: int = Field(0, ge=0, title="Saves", description="How many have been saved.")


class Extraction(Settings):
    reorient: bool | None = Field(
        None,
        title="Reorient",
        description="Put every image's axes in DICOM's order, so that features do not depend on how it was saved. "
        "Left out, this is done to train a classifier, and to apply a saved one that was so trained.",
    )
    bias_correction: bool = Field(
        True, title="Correct bias", description="Remove slow shading with N4, from MR images only."
    )
    normalise: bool = Field(
        False, title="Normalise", description="Give each image a mean of 0 and an SD of 100. Advised across scanners."
    )
    segment: str | None = Field(
        None,
        title="Segment",
        description="The name or value to use where a mask has several.",
        coerce_numbers_to_str=True,
    )
    region: Literal["largest_slice", "volume"] = Field(
        "largest_slice",
        title="Region",
        description="How much of the mask is used.",
        json_schema_extra=choices({"largest_slice": ("Largest slice", ""), "volume": ("Whole volume", "")}),
    )
    plane: Literal["acquired", "sagittal", "coronal", "axial"] = Field(
        "acquired",
        title="Plane",
        description="Of slices and of shrinking. A region of one slice keeps its own.",
        json_schema_extra=choices(
            {name: (name.capitalize(), "") for name in ("acquired", "sagittal", "coronal", "axial")}
        ),
    )
    shrink_mm: Millimetres = Field(2, title="Shrink (mm)", description="Taken off the region's edge, in the plane.")
    spacing: tuple[Millimetres, Millimetres, Millimetres] | None = Field(
        None, title="Spacing (mm)", description="For x, y and z; 0 keeps an axis as it is. Left out, 1 mm in the plane."
    )
    bin_width: float = Field(3, gt=0, title="Bin width", description="The intensities in one grey level.")
    # These are left out of the `repr`, from which the names of stored features began. `further` has them.
    bin_count: int | None = Field(
        None,
        ge=2,
        le=4000,
        repr=False,
        title="Bin count",
        description="A fixed number of grey levels, in place of a width.",
    )
    log_sigmas: Annotated[tuple[Annotated[int | float, Field(gt=0, le=50)], ...], BeforeValidator(several)] = Field(
        (), max_length=12, repr=False, title="LoG filters (mm)", description="The sigma of each Laplacian of Gaussian."
    )
    wavelets: bool = Field(True, repr=False, title="Wavelets", description="Take features from the eight bands.")
    original: bool = Field(True, repr=False, title="Original image", description="Take features from it, unfiltered.")
    features: Names = Field(
        (), repr=False, title="Features", description="Only these classes or features, such as shape or glcm_Contrast."
    )
    normalised_sd: float = Field(100, gt=0, repr=False, title="Normalised SD", description="What Normalise scales to.")
    energy_shift: float = Field(
        0,
        repr=False,
        title="Energy shift",
        description="Added to intensities for the energies and the root mean square.",
    )
    margin: int = Field(5, ge=0, le=100, repr=False, title="Margin", description="Voxels resampled around the region.")

    @property
    def further(self) -> dict[str, Any]:
        """Those beyond the `repr` that differ from their defaults."""
        return self.model_dump(mode="json", include=set(FURTHER), exclude_defaults=True)


FURTHER = tuple(name for name, field in Extraction.model_fields.items() if not field.repr)


class Validation(Settings):
    correlation: float = Field(
        0.7,
        gt=0,
        le=1,
        title="Correlation limit",
        description="In the paper's pipeline, a feature closer than this to an earlier one is dropped.",
    )
    most_candidates: int = Field(
        80,
        ge=2,
        le=300,
        title="Most candidates",
        description="In the paper's pipeline, those beyond this that are least related to the label are dropped.",
    )
    folds: int = Field(5, ge=2, le=10, title="Folds", description="Of both the inner and the outer cross-validation.")
    repeats: int = Field(10, ge=2, le=100, title="Repeats", description="Of the nested cross-validation.")
    permutations: int = Field(199, ge=19, le=9999, title="Permutations", description="Each repeats the whole fit.")


class ImagingStudy(StudySettings):
    analysis: Literal["imaging"] = Field("imaging", title="Analysis", description="Which analysis this study is.")
    images: Images | None = Field(
        None, title="Images", description="One row for each patient and sequence, with paths."
    )
    features: Patients | None = Field(
        None, title="Features", description="Instead, a ready table. Every other column of numbers is a feature."
    )
    model: Source | None = Field(None, title="Model", description="A saved model to apply, in place of fitting one.")
    edits: Edits | None = Field(
        None, title="Edits", description="Regions drawn in the window, which replace the masks."
    )
    extraction: Extraction = Field(Extraction(), title="Extraction", description="From images to features.")
    validation: Validation = Field(Validation(), title="Validation", description="From features to a tested model.")
    parameters: Parameters | None = Field(None, title="PyRadiomics", description="Extract as a published file says.")
    compare: Annotated[tuple[Literal["published"], ...], BeforeValidator(several)] = Field(
        (),
        title="Compare with",
        description="Other classifiers to show beside the default one.",
        json_schema_extra=choices({"published": ("The paper's pipeline, which can take many minutes", "")}),
    )
    revision: Literal[1, 2] = Field(
        2, title="Revision", description="1 opens results of Obverse 0.1.0, which had only the paper's pipeline."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.images is None) == (self.features is None):
            raise ValueError("The study needs either 'images' or 'features', and not both.")
        return self


STUDY = ImagingStudy
