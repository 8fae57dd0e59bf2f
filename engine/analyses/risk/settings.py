"""The keys of a risk study."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from obverse.engine.analyses.risk.options import Accuracy, Cumulative, Model, Move, Screening
from obverse.engine.analyses.risk.source_settings import Cases, Incidence, Mortality, Prevalence, Profiles, Projection
from obverse.engine.base.settings import choices
from obverse.engine.study.settings import StudySettings
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.reading import Level, Names, several

# Result tables put these columns beside the strata's.
RESERVED = frozenset({
    "quantity", "median", "lower", "upper", "note", "marked", "tested_cases", "exposed_cases", "cases", "tested",
    "exposed", "positive", "estimate", "se", "people", "person_years", "rhat", "ess_bulk", "ess_tail", "simulated",
    "analysis", "arising_from", "variance_share", "compared_by", "against", "chance_higher", "from_age", "to_age",
    "unknown_share", "odds_factor", "risk_exposed", "risk_unexposed", "relative_risk", "exposure_level",
    "scenario", "level_cases",
})  # fmt: skip


class RiskStudy(StudySettings):
    analysis: Literal["risk"] = Field("risk", title="Analysis", description="Which analysis this study is.")
    strata: Names = Field(
        min_length=1, title="Strata", description="The columns, such as age and sex, that all three sources share."
    )
    disease: str = Field("the disease", title="Disease", description="Its name in sentences and figures.")
    exposure: str = Field("the exposure", title="Exposure", description="Its name in sentences and figures.")
    method: Literal["full", "published"] = Field(
        "full",
        title="Method",
        description="How the three sources are combined.",
        json_schema_extra=choices(
            {
                "full": (
                    "All three sources uncertain",
                    "The bands carry the error of cases, incidence and prevalence.",
                ),
                "published": (
                    "As published (bands too narrow)",
                    "Tewari et al. 2021: band midpoints, unweighted prevalence, and incidence and prevalence taken as "
                    "known. Only for comparing with the literature.",
                ),
            }
        ),
    )
    profile: dict[str, Level] = Field(
        {},
        title="Profile",
        description="Covariates to hold at one value, such as married. This assumes that incidence and prevalence "
        "do not depend on them.",
    )
    pool_prevalence: bool = Field(
        True,
        title="Pool the prevalence",
        description="Let each stratum's prevalence borrow from like strata, and the case model lean on it. Without "
        "this, single strata are still covered, but totals come out too high and effects can be invented.",
    )
    smooth: bool = Field(
        False,
        title="Smooth",
        description="Pool the incidence too, fill in withheld or absent strata, and give year-by-year curves. "
        "Withheld counts enter as censored.",
    )
    standard: Literal["study", "world", "europe", "us"] = Field(
        "study",
        title="Standard",
        description="The population to whose ages risks are standardised.",
        json_schema_extra=choices(
            {
                "study": ("The incidence table's own population", ""),
                "world": ("WHO world standard", ""),
                "europe": ("European standard, 2013", ""),
                "us": ("US standard, 2000", ""),
            }
        ),
    )
    reference: dict[str, Level] = Field(
        {}, title="Reference", description="The level of each stratifier that contrasts compare the others with."
    )
    unknown_odds: float = Field(
        1,
        ge=0.001,
        le=1000,
        title="Unknown exposure",
        description="The odds of exposure in untested cases, relative to tested ones with the same covariates.",
    )
    compare: Annotated[tuple[Literal["published", "pymc-bart"], ...], BeforeValidator(several)] = Field(
        (),
        title="Compare with",
        description="Other analyses to show beside this one.",
        json_schema_extra=choices(
            {"published": ("The published method", ""), "pymc-bart": ("pymc-bart, which takes minutes", "")}
        ),
    )
    lag: int = Field(
        0,
        ge=0,
        le=80,
        title="Lag",
        description="Years from exposure to diagnosis. Cases are paired with the prevalence at that much younger an "
        "age, and in that much earlier a year if the strata have periods.",
    )
    lags: Annotated[tuple[Annotated[int, Field(ge=0, le=80)], ...], BeforeValidator(several)] | None = Field(
        None,
        max_length=12,
        title="Lags to compare",
        description="Each is fitted, for a figure of the answer against the lag. Left out, a few around the study's.",
    )
    cases: Cases = Field(title="Cases", description="The people with the disease, one by one or counted.")
    incidence: Incidence = Field(title="Incidence", description="How often the disease occurs in each group.")
    prevalence: Prevalence = Field(title="Prevalence", description="How common the exposure is in each group.")
    model: Model = Field(Model(), title="Model", description="The BART fit.")
    cumulative: Cumulative = Field(Cumulative(), title="Cumulative risk", description="The risk between two ages.")
    case_test: Accuracy = Field(Accuracy(), title="The test in the cases", description="Its errors are corrected for.")
    survey_test: Accuracy = Field(
        Accuracy(), title="The test in the prevalence source", description="Its errors are corrected for."
    )
    mortality: Mortality | None = Field(
        None, title="Mortality", description="Death rates by age, which compete with the disease in cumulative risks."
    )
    profiles: Profiles | None = Field(
        None,
        title="Profiles",
        description="New profiles to give risks for: a row each, with a column for each stratifier.",
    )
    scenario: tuple[Move, ...] = Field(
        (), max_length=50, title="Scenarios", description="Each moves a share of the people at one level to another."
    )
    projection: Projection | None = Field(
        None, title="Projection", description="Future populations, over which scenarios are followed year by year."
    )
    screening: Screening | None = Field(
        None, title="Screening", description="The accuracy of a test for the exposure, whose yield is wanted."
    )

    @property
    def pooled(self) -> bool:
        return self.pool_prevalence and self.method != "published"

    @field_validator("strata")
    @classmethod
    def _distinct_names(cls, strata: tuple[str, ...]) -> tuple[str, ...]:
        if len({name.casefold() for name in strata}) < len(strata):
            raise ValueError("a column is listed twice.")
        if taken := RESERVED.intersection(strata):
            raise ValueError(f"the results use the name '{min(taken)}'. Rename that column under 'columns'.")
        return strata

    @model_validator(mode="after")
    def _exposure_is_not_a_predictor(self) -> Self:
        for column in (own.exposure for own in (self.cases, self.cases.second) if own):
            if column.casefold() in {name.casefold() for name in (*self.strata, *self.cases.covariates)}:
                raise ValueError(f"'{column}' is the exposure, so it cannot be a covariate or a stratum too.")
        return self

    @model_validator(mode="after")
    def _levels_allow_it(self) -> Self:
        asked = {
            "case_test": not self.case_test.perfect,
            "survey_test": not self.survey_test.perfect,
            "unknown_odds": self.unknown_odds != 1,
            "compare": self.compare,
            "method": self.method != "full",
            "model.sampler": self.model.sampler != "gibbs",
        }
        if self.cases.levels and (keys := [key for key, stated in asked.items() if stated]):
            raise ValueError(f"'{keys[0]}' is only for an exposure of two levels, given as 'exposed' and 'unexposed'.")
        return self

    def lacking(self, key: str) -> tuple[str, ...]:
        """The stratifiers that a source is not divided by."""
        lacks = set(map(level_key, getattr(self, key).lacks))
        return tuple(name for name in self.strata if level_key(name) in lacks)

    @field_validator("smooth")
    @classmethod
    def _not_as_published(cls, smooth: bool, known: ValidationInfo) -> bool:
        if smooth and known.data.get("method") == "published":
            raise ValueError("the published method takes the tables as known, so it cannot smooth them.")
        return smooth

    @field_validator("model")
    @classmethod
    def _keeps_trees(cls, model: Model, known: ValidationInfo) -> Model:
        if model.sampler != "gibbs" and (known.data.get("compare") or known.data.get("unknown_odds", 1) != 1):
            raise ValueError("comparisons and 'unknown_odds' need the Gibbs sampler, whose trees are kept.")
        return model


STUDY = RiskStudy
