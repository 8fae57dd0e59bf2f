"""The keys of a risk study's inputs."""

from typing import Literal, Self

from pydantic import Field, model_validator

from obverse.engine.analyses.risk.exposure_settings import ExposureKeys
from obverse.engine.base.settings import Settings, choices
from obverse.engine.base.wording import listed
from obverse.engine.tables.reading import Names
from obverse.engine.tables.settings import Credit, People, Source


class RiskSource(Source):
    period: str = Field("", title="Period", description="The years that this source covers, such as 2011-2014.")
    credit: Credit = ""
    lacks: Names = Field(
        (), title="Lacks", description="Stratifiers that it is not divided by. It then stands for all their levels."
    )


class ExposureSource(ExposureKeys, RiskSource, People):
    count: str | None = Field(
        None, title="People in a row", description="Where a row stands for several people, the column of their number."
    )


class Cases(ExposureSource):
    """One row for each person with the disease, or for each group and level with their number."""

    exposure: str = Field(title="Exposure", description="The column that holds each case's exposure.")
    covariates: Names = Field(
        (), title="Covariates", description="The columns that may predict exposure. The strata are always among them."
    )


class GroupedSource(RiskSource):
    pool: Names = Field(
        (), title="Pool over", description="Columns, such as year or site, over which a table's counts are added up."
    )
    withheld_below: int = Field(
        16,
        ge=2,
        le=1000,
        title="Withheld below",
        description="For smoothing: the source withholds counts below this. A cell such as <11 speaks for itself.",
    )


class Incidence(GroupedSource):
    """One row for each group of the population."""

    count: str | None = Field(None, title="Cases", description="The column of new cases.")
    person_years: str | None = Field(
        None, title="Person-years", description="The column of person-years, or population summed over the years."
    )
    people: str | None = Field(
        None, title="People", description="The column of people followed. Risks are then proportions, not yearly."
    )
    rate: str | None = Field(
        None, title="Rate", description="The column of yearly rates, where there is no population."
    )
    per: float | None = Field(None, gt=0, title="Rate per", description="What the rate is per, such as 100000.")
    se: str | None = Field(None, title="Standard error", description="The column of the rate's standard errors.")
    lower: str | None = Field(None, title="Lower limit", description="The column of the rate's lower 95% limits.")
    upper: str | None = Field(None, title="Upper limit", description="The column of the rate's upper 95% limits.")
    age_adjusted: bool = Field(
        False, title="Age-adjusted", description="Whether the rates are age-adjusted, which needs age strata."
    )
    same_people: bool | None = Field(
        None,
        title="Same people",
        description="Whether pooled rows are the same people, as with two sites. Years always add up.",
    )

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        _require_layout(
            self, [("count", "person_years"), ("count", "people"), ("count", "rate"), *_with_errors("rate")]
        )
        if self.rate and self.per is None:
            raise ValueError("say what the rate is per, such as per = 100000.")
        return self


class Design(Settings):
    weight: str | None = Field(None, title="Weight", description="The column of survey weights.")
    stratum: str | None = Field(None, title="Design stratum", description="The column of sampling strata.")
    cluster: str | None = Field(None, title="Cluster", description="The column of primary sampling units.")
    replicates: Names = Field(
        (), title="Replicate weights", description="Their columns. They take the place of strata and clusters."
    )
    method: Literal["JK1", "BRR", "Fay", "SDR", "bootstrap"] | None = Field(
        None,
        title="Replication",
        description="How the replicate weights were made, as the survey's documentation says.",
        json_schema_extra=choices(
            {
                "JK1": ("Jackknife (JK1)", "For a paired jackknife (JK2), set the scale to 1."),
                "BRR": ("Balanced repeated replication (BRR)", ""),
                "Fay": ("Fay's BRR", "It needs rho."),
                "SDR": ("Successive differences (SDR)", "As in the ACS and the CPS."),
                "bootstrap": ("Bootstrap", ""),
            }
        ),
    )
    rho: float | None = Field(None, ge=0, lt=1, title="Fay's rho", description="Fay's coefficient, such as 0.5.")
    scale: float | None = Field(
        None,
        gt=0,
        title="Scale",
        description="What multiplies the replicates' sum of squared deviations, where it is not the method's own.",
    )
    mse: bool = Field(
        False,
        title="Deviations from the full estimate",
        description="Otherwise they are from the replicates' mean, as in R's survey package.",
    )
    multipliers: bool = Field(
        False,
        title="Replicates are multipliers",
        description="The columns hold factors of the weight, rather than whole weights.",
    )

    @model_validator(mode="after")
    def _replicates_are_whole(self) -> Self:
        if not self.replicates and (self.method or self.scale or self.rho is not None):
            raise ValueError("'method', 'rho' and 'scale' need 'replicates', the columns of replicate weights.")
        if len(self.replicates) == 1 or len({name.casefold() for name in self.replicates}) < len(self.replicates):
            raise ValueError("'replicates' must list every column of replicate weights, each once.")
        if self.rho is not None and self.method not in (None, "Fay"):
            raise ValueError("'rho' is only for the method Fay.")
        return self

    def __bool__(self) -> bool:
        """A design that names no column is none."""
        return bool(self.weight or self.stratum or self.cluster or self.replicates)

    @property
    def variance_scale(self) -> float:
        """What multiplies the replicates' sum of squared deviations."""
        number = len(self.replicates)
        own = {
            "JK1": (number - 1) / number,
            "BRR": 1 / number,
            "Fay": 1 / (number * (1 - (self.rho or 0)) ** 2),
            "SDR": 4 / number,
            "bootstrap": 1 / (number - 1),
        }
        return self.scale or own[self.method or ""]

    @property
    def in_words(self) -> str:
        """What of the design is really used."""
        if self.replicates:
            kind = {
                "JK1": "jackknife" if self.scale else "JK1 jackknife",
                "BRR": "balanced repeated replication",
                "Fay": "Fay's method" if self.scale else f"Fay's method with rho {self.rho}",
                "SDR": "successive differences",
                "bootstrap": "bootstrap",
            }[self.method or ""]
            centre = "the full estimate" if self.mse else "their mean"
            return (
                f"weights and {len(self.replicates)} replicate weights ({kind}; squared deviations from {centre}, "
                f"scaled by {self.variance_scale:.4g})"
            )
        parts = {"weights": self.weight, "strata": self.stratum, "clusters": self.cluster}
        return listed(part for part, column in parts.items() if column) + ("" if self.weight else " (unweighted)")


class Prevalence(ExposureSource, GroupedSource):
    """Survey records, one row a person, or a table with one row for each group."""

    design: Design | None = Field(None, title="Survey design", description="Without it, records count equally.")
    positive: str | None = Field(None, title="Positive", description="The column of people found exposed.")
    tested: str | None = Field(None, title="Tested", description="The column of people tested.")
    proportion: str | None = Field(None, title="Proportion", description="The column of prevalences.")
    per: float = Field(1, gt=0, title="Proportion per", description="100 where prevalences are percentages.")
    se: str | None = Field(None, title="Standard error", description="The column of the proportion's standard errors.")
    lower: str | None = Field(None, title="Lower limit", description="The column of its lower 95% limits.")
    upper: str | None = Field(None, title="Upper limit", description="The column of its upper 95% limits.")

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        # Beside a proportion, the counts say how thin the evidence is, and give the published unweighted value.
        estimates = [
            (*layout, *counts) for layout in _with_errors("proportion") for counts in [(), ("positive", "tested")]
        ]
        _require_layout(self, [("exposure",), ("positive", "tested"), *estimates])
        if self.levels and not self.exposure:
            raise ValueError("'levels' need records, or a table with a row for each level; name its 'exposure' column.")
        if self.design and not self.exposure:
            raise ValueError("a survey design needs survey records; name their 'exposure' column.")
        return self


class Mortality(Source):
    """One row for each age band, and for any of the other strata."""

    deaths: str | None = Field(None, title="Deaths", description="The column of deaths from other causes.")
    person_years: str | None = Field(None, title="Person-years", description="The column of person-years.")
    rate: str | None = Field(None, title="Rate", description="The column of yearly death rates.")
    per: float | None = Field(None, gt=0, title="Rate per", description="What the rate is per, such as 100000 or 1.")

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        _require_layout(self, [("deaths", "person_years"), ("rate", "per")])
        return self


class Profiles(Source):
    id: str | None = Field(None, title="Identifier", description="A column to carry over to the results.")


class Projection(Source):
    """One row for each year and group."""

    year: str = Field("year", title="Year", description="The column of calendar years.")
    population: str = Field("population", title="Population", description="The column of people in that year.")


def _with_errors(value: str) -> list[tuple[str, ...]]:
    return [(value,), (value, "se"), (value, "lower", "upper")]


def _require_layout(source: Settings, layouts: list[tuple[str, ...]]) -> None:
    roles = dict.fromkeys(role for layout in layouts for role in layout)
    given = [role for role in roles if getattr(source, role)]
    if not any(set(given) == set(layout) for layout in layouts):
        choices = "; ".join(" + ".join(layout) for layout in sorted(layouts, key=len)[:6])
        problem = f"{listed(given)} is not a full set of columns" if given else "no column has a role yet"
        raise ValueError(f"{problem}. Name one of these sets: {choices}.")
