"""The keys of a surveillance study."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from obverse.engine.analyses.surveillance.cohort_settings import Cohort
from obverse.engine.analyses.surveillance.presets import TESTS
from obverse.engine.base.settings import Settings, choices
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.reading import several

OPTIMAL = "optimal"
Months = Annotated[tuple[Annotated[int, Field(ge=1)], ...], BeforeValidator(several)]


class Sensitivity(Settings):
    locoregional: float = Field(ge=0, le=1, title="Locoregional", description="The share of these that a scan finds.")
    distant: float = Field(ge=0, le=1, title="Distant", description="The share of these that a scan finds.")


class Test(Settings):
    sensitivity: Sensitivity = Field(title="Sensitivity", description="For each kind of recurrence.")
    false_positive: float = Field(ge=0, le=1, title="False positives", description="One minus the specificity.")
    cost: float = Field(0, ge=0, title="Cost", description="Of one scan, in any currency.")
    false_positive_cost: float = Field(0, ge=0, title="Cost of a false alarm", description="Of following one up.")


class Fixed(Settings):
    month: int = Field(ge=1, title="Month", description="From the end of treatment.")
    test: str = Field(title="Test", description="One of the tests.")


class Search(Settings):
    fixed: tuple[Fixed, ...] = Field(
        (Fixed(month=3, test="pet"),), title="Fixed scans", description="Scans that every optimal schedule has."
    )
    test: str = Field("ct", title="Test", description="The test at every other scan.")
    max_scans: int = Field(7, ge=1, le=24, title="Most scans", description="The fixed ones included.")
    min_gap: int = Field(1, ge=1, le=60, title="Least gap", description="In months, from any other scan.")
    first_month: int | None = Field(
        None, ge=1, title="First month", description="The earliest other scan. Left out, after the first fixed one."
    )
    last_month: int | None = Field(None, ge=1, title="Last month", description="The latest. Left out, the horizon.")


class SurveillanceStudy(StudySettings):
    analysis: Literal["surveillance"] = Field(
        "surveillance", title="Analysis", description="Which analysis this study is."
    )
    horizon: int = Field(36, ge=2, le=120, title="Horizon", description="The months that are modelled.")
    periods: Months = Field(
        (12, 24), title="Periods", description="The months after which the probabilities change; normally 12, 24."
    )
    latency: Literal["alive", "published", "onset_only"] = Field(
        "alive",
        title="Latency",
        description="How long a recurrence counts as unfound.",
        json_schema_extra=choices(
            {
                "alive": ("While alive", "Until detection, death or the horizon."),
                "published": ("As published", "A missed recurrence counts until the horizon, even after death."),
                "onset_only": ("As in the published search", "As if nobody died after recurrence."),
            }
        ),
    )
    false_positives: Literal["all", "published"] = Field(
        "all",
        title="False positives",
        description="Which false alarms are counted.",
        json_schema_extra=choices(
            {
                "all": ("All", ""),
                "published": ("As published", "Only first ones, in people who never recur; about half of them."),
            }
        ),
    )
    death_clock: Literal["recurrence", "treatment"] = Field(
        "recurrence",
        title="Death clock",
        description="From when the periods of death after recurrence are counted.",
        json_schema_extra=choices({"recurrence": ("From recurrence", ""), "treatment": ("From treatment", "")}),
    )
    first_cycle: Literal[0, 1] = Field(
        1,
        title="First cycle",
        description="The first month in which anything can happen.",
        json_schema_extra=choices({1: ("Month 1", ""), 0: ("Month 0, as published", "")}),
    )
    simulated_patients: int = Field(
        2500, ge=100, le=200_000, title="Simulate", description="Patients in each cohort, to cross-check and export."
    )
    cohort: tuple[Cohort, ...] = Field(
        min_length=1, max_length=24, title="Cohorts", description="The groups of patients."
    )
    tests: dict[str, Test] = Field(
        default_factory=lambda: {name: Test.model_validate(test) for name, test in TESTS.items()},
        title="Tests",
        description="Left out, 'pet' and 'ct' as Obverse inferred them from Nair et al. 2022.",
    )
    search: Search = Field(Search(), title="Search", description="Which schedules are allowed.")
    compare: dict[str, Months] | None = Field(
        None,
        title="Compare with",
        description="Named schedules, whose fixed months keep their test. Left out, the two of Nair et al. 2022.",
    )

    @field_validator("periods")
    @classmethod
    def _rise(cls, periods: tuple[int, ...]) -> tuple[int, ...]:
        if list(periods) != sorted(set(periods)):
            raise ValueError("list the months from early to late, such as 12, 24.")
        return periods

    @field_validator("cohort")
    @classmethod
    def _named_once(cls, cohorts: tuple[Cohort, ...]) -> tuple[Cohort, ...]:
        names = [cohort.name for cohort in cohorts]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two cohorts are called '{repeated[0]}'.")
        return cohorts


STUDY = SurveillanceStudy
