"""The keys of a late-effects study."""

import re
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from obverse.engine.base.settings import Settings, choices
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.reading import Levels, Names, several
from obverse.engine.tables.settings import Credit, People, Source

GRADES = {
    "A": "Known",
    "B": "New",
    "C1": "Recording bias",
    "C2": "Surveillance",
    "C3": "Data quality",
    "C4": "Treatment era",
}
SYSTEMS = {
    "icd10": ("ICD-10", "Cut to three characters."),
    "icd9": ("ICD-9", "Mapped to ICD-10."),
    "both": ("ICD-9 and ICD-10", "Told apart by their form."),
    "other": ("Another", "Never cut."),
}
System = Literal["icd10", "icd9", "both", "other"]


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
    index: str | None = Field(
        None, title="Index date", description="The column of dates of the first cancer. Or add a table of diagnoses."
    )
    end: str | None = Field(
        None, title="End", description="The column of dates on which follow-up ended. Or add observation periods."
    )
    death: Death | None = Field(None, title="Death", description="Who died. Without it, there is no mortality curve.")
    group: str | None = Field(None, title="Group", description="The column that tells survivors from controls.")
    controls: Levels = Field((), title="Controls", description="The group's values that mean a control.")
    matched_to: str | None = Field(
        None, title="Matched to", description="The column that names the survivor whose index date a control takes."
    )
    primary: str | None = Field(
        None,
        title="First cancer",
        description="The column of its codes. Each is a candidate cause, and its later records are relapses.",
    )
    covariates: Names = Field(
        (), title="Covariates", description="Other candidate causes, such as stage or centre. Numbers go in bands."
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
    dose: str | None = Field(None, title="Dose", description="The column of doses, which add up over a person's rows.")
    after_entry: Literal["count", "ignore"] = Field(
        "count",
        title="Exposures after entry",
        description="What to do with an exposure that is dated after its survivor entered.",
        json_schema_extra=choices(
            {"count": ("Count them", "From their date plus the landmark."), "ignore": ("Ignore them", "")}
        ),
    )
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
        if self.dose and self.each:
            raise ValueError("'dose' goes with 'name'. Where each exposure has a column, that column holds its doses.")
        return self


class SystemRule(Settings):
    system: System = Field(title="Code system", description="Of these rows.", json_schema_extra=choices(SYSTEMS))
    source: str | None = Field(None, title="Register", description="Left out, every register.")
    start: FirstDay | None = Field(None, title="From", description="A year or a date.")
    end: LastDay | None = Field(None, title="To", description="A year or a date.")


class Coded(Source):
    id: str = Field(title="Person", description="The column of identifiers.")
    date: str = Field(title="Date", description="The column of dates.")
    code: Names = Field(min_length=1, title="Codes", description="The column or columns of diagnoses.")
    source: str | None = Field(None, title="Register", description="The column that says which register a row is from.")
    code_system: System = Field(
        "icd10",
        title="Code system",
        description="Codes are checked against it. Those that are not in it are never cut to fit.",
        json_schema_extra=choices(SYSTEMS),
    )
    systems: tuple[SystemRule, ...] = Field(
        (), title="Other systems", description="For some registers or years. A row takes the first that fits it."
    )
    version: str | None = Field(None, title="ICD version", description="A column that says 9 or 10 for each row.")


class Events(Coded):
    outpatient: Levels = Field(
        ("outpatient",), title="Outpatient", description="The registers that the third validation check leaves out."
    )


class Diagnoses(Coded):
    cancers: Levels | None = Field(
        None, title="Cancers", description="Codes and ranges. Normally C00-C43, C45-C76 and C80-C97."
    )


class Deaths(Source):
    id: str = Field(title="Person", description="The column of identifiers.")
    date: str = Field(title="Date", description="The column of dates of death.")


class Observation(Source):
    id: str = Field(title="Person", description="The column of identifiers.")
    start: str = Field(title="From", description="The column of dates on which periods of observation begin.")
    end: str = Field(title="To", description="The column of dates on which they end.")


class Mapping(Source):
    code: str = Field(title="Code", description="The column of codes as your registers write them.")
    to: str = Field(title="Means", description="The column of ICD-10 codes, or of your own names for outcomes.")


class Population(Source):
    age: str = Field(title="Age", description="The column of age bands, or of the ages at which they start.")
    sex: str | None = Field(None, title="Sex", description="The column of sexes. Recode numbers as Female and Male.")
    period: str | None = Field(None, title="Period", description="The column of years, or of ranges of years.")
    code: str | None = Field(None, title="Outcome", description="The column that names each row's outcome.")
    value: str | None = Field(
        None, title="Rate or count", description="The column of rates, or of counts. Without outcomes, of deaths."
    )
    each: Names = Field((), title="Outcomes", description="Instead, a column for each outcome, named after it.")
    person_years: str | None = Field(None, title="Person-years", description="The column that counts arose from.")
    per: float | None = Field(None, gt=0, title="Rates are per", description="So many person-years, such as 100000.")
    death: str = Field(
        "death", title="All deaths", description="The outcome that is death from any cause.", coerce_numbers_to_str=True
    )
    credit: Credit = ""

    @model_validator(mode="after")
    def _has_one_layout(self) -> Self:
        if (self.value is None) != bool(self.each) or (self.each and self.code):
            raise ValueError("give either 'value', with any 'code', or 'each', a list of columns.")
        if (self.per is None) == (self.person_years is None):
            raise ValueError("give either 'per', for rates, or 'person_years', for counts.")
        return self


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
    level: Literal["category", "block", "chapter"] = Field(
        "category",
        title="Outcomes are",
        description="How widely ICD-10 codes are gathered. A person counts once in each.",
        json_schema_extra=choices(
            {"category": ("Categories", "I42"), "block": ("Blocks", "I30-I52"), "chapter": ("Chapters", "I00-I99")}
        ),
    )
    groups: dict[str, Levels] = Field(
        default_factory=dict, title="Own outcomes", description="Each name, with the codes and ranges that it gathers."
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
    mapping: Mapping | None = Field(None, title="Mapping", description="Your own translation of codes into ICD-10.")
    diagnoses: Diagnoses | None = Field(
        None, title="Diagnoses", description="Dated diagnoses, of which each person's first cancer is the index."
    )
    deaths: Deaths | None = Field(None, title="Deaths", description="A row for each person who died.")
    observation: Observation | None = Field(
        None, title="Observation", description="Periods of observation. People are followed in that of their index."
    )
    population: Population | None = Field(
        None, title="Population", description="Rates by age, sex and period, to compare the survivors with."
    )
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
    dose_bands: dict[str, Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(several)]] = Field(
        default_factory=dict,
        title="Dose bands",
        description="For an exposure, the doses at which its higher bands start. Normally round thirds of the exposed.",
    )
    search: Search = Field(Search(), title="Search", description="Thresholds and strata.")
    review: tuple[Review, ...] = Field((), title="Review", description="Grades and notes, kept across runs.")
    revision: Literal[1, 2] = Field(
        2,
        title="Revision",
        description="1 opens results of Obverse 0.1.0, which checked no codes and adjusted for no first cancer.",
    )


STUDY = LateEffectsStudy
