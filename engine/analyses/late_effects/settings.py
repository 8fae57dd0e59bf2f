"""The keys of a late-effects study."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from obverse.engine.base.settings import Settings, choices
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.reading import Levels, Names
from obverse.engine.tables.settings import Credit, People, Source

GRADES = {
    "A": "Known",
    "B": "New",
    "C1": "Recording bias",
    "C2": "Surveillance",
    "C3": "Data quality",
    "C4": "Treatment era",
}


def _day_of(month_and_day: str) -> BeforeValidator:
    def read(value: object) -> date:
        text = str(value).strip()
        try:
            return date.fromisoformat(f"{text}-{month_and_day}" if re.fullmatch(r"\d{4}", text) else text)
        except ValueError:
            raise ValueError(f"write '{text}' as a year, or as a date like 1997-01-31.") from None

    return BeforeValidator(read)


FirstDay = Annotated[date, _day_of("01-01")]
LastDay = Annotated[date, _day_of("12-31")]


class Death(Settings):
    column: str = Field(title="Died", description="The column that says who died, or holds dates of death.")
    values: Levels = Field((), title="Died if", description="The values that mean death. Normally 1, yes or dead.")


class Persons(People):
    id: str = Field(title="Person", description="The column of identifiers.")
    sex: str = Field(title="Sex", description="The column of sexes. Recode numbers as Female and Male.")
    birth: str = Field(title="Birth", description="The column of dates, or years, of birth.")
    index: str = Field(title="Index date", description="The column of dates of the first cancer diagnosis.")
    end: str = Field(title="End", description="The column of dates on which follow-up ended.")
    death: Death | None = Field(None, title="Death", description="Who died. Without it, there is no mortality curve.")
    group: str | None = Field(None, title="Group", description="The column that tells survivors from controls.")
    controls: Levels = Field((), title="Controls", description="The group's values that mean a control.")
    matched_to: str | None = Field(
        None, title="Matched to", description="The column that names the survivor whose index date a control takes."
    )
    primary: str | None = Field(
        None, title="First cancer", description="The column of its codes. Later records of that code are relapses."
    )
    credit: Credit = ""

    @model_validator(mode="after")
    def _controls_are_named(self) -> Self:
        if (self.group is None) == bool(self.controls):
            raise ValueError("give both the 'group' column and the values of it that mean 'controls'.")
        return self


class Exposures(Source):
    id: str = Field(title="Person", description="The column of identifiers.")
    name: str | None = Field(None, title="Exposure", description="The column that names each row's exposure.")
    each: Names = Field(
        (), title="Exposures", description="Instead, a column for each exposure: yes or no, a dose, or a date."
    )
    date: str | None = Field(None, title="Date", description="The column of dates. An undated exposure counts.")
    blank: Literal["no", "unknown"] | None = Field(
        None, title="A blank means", description="In an exposure's column that also says no, or 0, for other people."
    )
    unknown: Literal["leave out", "absent"] = Field(
        "leave out",
        title="Unknown exposures",
        description="What to do where it is not known whether a survivor had an exposure by the time of entry.",
        json_schema_extra=choices(
            {"leave out": ("Leave the survivor out", ""), "absent": ("Count as unexposed", "This weakens true links.")}
        ),
    )

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if (self.name is None) != bool(self.each):
            raise ValueError("give either 'name', the column of exposures, or 'each', a list of columns.")
        return self


class Events(Source):
    id: str = Field(title="Person", description="The column of identifiers.")
    date: str = Field(title="Date", description="The column of dates.")
    code: Names = Field(min_length=1, title="Codes", description="The column or columns of diagnoses.")
    source: str | None = Field(None, title="Register", description="The column that says which register a row is from.")
    outpatient: Levels = Field(
        ("outpatient",), title="Outpatient", description="The registers that the third validation check leaves out."
    )
    code_system: Literal["icd10", "other"] = Field(
        "icd10",
        title="Code system",
        description="ICD-10 codes are cut to three characters. Others are never cut.",
        json_schema_extra=choices({"icd10": ("ICD-10", ""), "other": ("Another", "")}),
    )


class Titles(Source):
    code: str = Field(title="Code", description="The column of codes.")
    title: str = Field(title="Title", description="The column of their titles.")


class Codes(Settings):
    excluded: Levels = Field(
        (), title="Not outcomes", description="Relapses and other codes to leave out, such as C77-C79, Z85."
    )
    female: Levels | None = Field(
        None, title="Women only", description="Codes and ranges. Normally those of ICD-10, such as N70-N98."
    )
    male: Levels | None = Field(
        None, title="Men only", description="Codes and ranges. Normally those of ICD-10, such as N40-N53."
    )


class Coverage(Settings):
    start: FirstDay | None = Field(None, title="From", description="A year or a date.")
    end: LastDay | None = Field(None, title="To", description="A year or a date.")

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.start and self.end and self.end < self.start:
            raise ValueError("the coverage ends before it starts.")
        return self


class Search(Settings):
    alpha: float = Field(
        0.01, gt=0, le=0.05, title="Candidate below", description="The p-value that makes, and keeps, a candidate."
    )
    fewest_events: int = Field(3, ge=0, le=1000, title="Fewest events", description="In the exposed, for a candidate.")
    false_discovery: float = Field(
        0.05, gt=0, le=0.25, title="False discoveries", description="Their rate among links, in the stratified test."
    )
    age_band: int = Field(10, ge=1, le=50, title="Age bands", description="Their width in years.")
    calendar_band: int = Field(10, ge=1, le=50, title="Calendar bands", description="Their width in years.")


class Review(Settings):
    exposure: str = Field(title="Exposure", description="As in the table of links.")
    code: str = Field(title="Code", description="As in the table of links.", coerce_numbers_to_str=True)
    grade: Literal["A", "B", "C1", "C2", "C3", "C4"] | None = Field(
        None,
        title="Grade",
        description="Known; new; or due to recording bias, surveillance, data quality or treatment era.",
        json_schema_extra=choices({grade: (f"{grade}: {meaning}", "") for grade, meaning in GRADES.items()}),
    )
    note: str = Field("", title="Note", description="The reviewer's own words.")


class LateEffectsStudy(StudySettings):
    analysis: Literal["late_effects"] = Field(
        "late_effects", title="Analysis", description="Which analysis this study is."
    )
    persons: Persons = Field(title="Persons", description="One row for each survivor or control, with their dates.")
    exposures: Exposures = Field(title="Exposures", description="Treatments, first diagnoses and predispositions.")
    events: Events = Field(title="Events", description="Dated diagnoses from hospital and death registers.")
    titles: Titles | None = Field(None, title="Titles", description="Your own list of what codes mean.")
    method: Literal["stratified", "published"] = Field(
        "stratified",
        title="Test",
        description="How an exposure is tested against an outcome.",
        json_schema_extra=choices(
            {
                "stratified": ("Stratified", "Exact, within sex, age, era and time since entry."),
                "published": ("As published", "Bayesian and unadjusted, at p < 0.0001. It reports false links."),
            }
        ),
    )
    landmark_years: float = Field(
        5, ge=0, le=50, title="Landmark", description="The years from the index date to the start of follow-up."
    )
    study_start: FirstDay | None = Field(
        None, title="Registers start", description="A year or a date before which nobody is followed."
    )
    study_end: LastDay | None = Field(
        None, title="Study end", description="A year or a date. People with no end date are followed until then."
    )
    coverage: dict[str, Coverage] = Field(
        default_factory=dict, title="Coverage", description="For a register, the years or dates that it covers."
    )
    codes: Codes = Field(Codes(), title="Codes", description="Which codes are outcomes, and in whom.")
    search: Search = Field(Search(), title="Search", description="Thresholds and strata.")
    review: tuple[Review, ...] = Field((), title="Review", description="Grades and notes, kept across runs.")


STUDY = LateEffectsStudy
