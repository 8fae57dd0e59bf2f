"""The sections of a risk study that shape the fit and the further analyses."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, create_model, field_validator, model_validator

from obverse.engine.base.settings import Settings, choices
from obverse.engine.tables.reading import Level, Levels

MOST_SWEEPS = 100_000_000


class Model(Settings):
    sampler: Literal["gibbs", "pymc-bart"] = Field(
        "gibbs",
        title="Sampler",
        description="The program that fits BART.",
        json_schema_extra=choices(
            {
                "gibbs": ("Obverse Gibbs", "Exact and fast. Runs until every reported estimate has converged."),
                "pymc-bart": (
                    "pymc-bart",
                    "An independent second opinion, not for publication. In a simulation of 8,106 cases its 95% "
                    "bands held the truth only 62-77% of the time, with over twice the error, and it is far slower.",
                ),
            }
        ),
    )
    smoother: Literal["obverse", "pymc"] = Field(
        "obverse",
        title="Smoother",
        description="The program that pools the prevalence, and smooths.",
        json_schema_extra=choices(
            {
                "obverse": ("Obverse", "Fast, and keeps a survey's correlation between strata."),
                "pymc": ("PyMC", "A second opinion with a prior of its own, for 4 to 300 strata. It takes minutes."),
            }
        ),
    )
    trees: int = Field(50, ge=1, le=500, title="Trees", description="How many trees are summed.")
    shrinkage: float = Field(
        2.0, ge=0.25, le=10, title="Shrinkage (k)", description="Higher values pull groups towards the overall share."
    )
    chains: int = Field(4, ge=4, le=16, title="Chains", description="Independent runs, compared to judge convergence.")
    max_sweeps: int = Field(
        200_000,
        ge=100,
        le=MOST_SWEEPS,
        title="Most sweeps",
        description="The cap for each chain. The fit stops sooner once it has converged.",
    )


class Cumulative(Settings):
    from_age: int | None = Field(
        None,
        ge=0,
        le=120,
        title="From age",
        description="Left out, the youngest age that every group has estimates for.",
    )
    to_age: int | None = Field(
        None, ge=1, le=125, title="To age", description="The birthday at which counting stops. Left out, the oldest."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_age is not None and self.to_age is not None and self.from_age >= self.to_age:
            raise ValueError("'to_age' must be above 'from_age'.")
        return self


class Accuracy(Settings):
    """How well a test tells the exposed from the unexposed."""

    sensitivity: float = Field(
        1, gt=0, le=1, title="Sensitivity", description="The share of the exposed that it finds."
    )
    known_exposed: int | None = Field(
        None, ge=1, title="Measured on", description="The exposed people behind that figure. Left out, it is exact."
    )
    specificity: float = Field(
        1, gt=0, le=1, title="Specificity", description="The share of the unexposed that it clears."
    )
    known_unexposed: int | None = Field(
        None, ge=1, title="Measured on", description="The unexposed people behind that figure. Left out, it is exact."
    )

    @property
    def perfect(self) -> bool:
        return self.sensitivity == self.specificity == 1 and not (self.known_exposed or self.known_unexposed)

    @model_validator(mode="after")
    def _better_than_chance(self) -> Self:
        from statistics import NormalDist

        shares = ((self.sensitivity, self.known_exposed), (self.specificity, self.known_unexposed))
        error = (
            sum(
                (share * people + 0.5) * ((1 - share) * people + 0.5) / (people + 1) ** 2 / (people + 2)
                for share, people in shares
                if people
            )
            ** 0.5
        )
        margin = self.sensitivity + self.specificity - 1
        if margin <= max(NormalDist().inv_cdf(0.975) * error, 1e-9):
            how = "is" if margin <= 1e-9 else "may, from so few people, be"
            raise ValueError(
                f"a test with sensitivity {self.sensitivity:g} and specificity {self.specificity:g} {how} no better "
                "than chance, so it says nothing about who is exposed. The two must add up to clearly more than 1."
            )
        return self


class Screening(Accuracy):
    """A test for the exposure, offered at the age from which risks accumulate."""

    detects: Levels = Field(
        (), title="Detects", description="The levels of the exposure that it is for. Left out, all but the reference."
    )


class _Move(Settings):
    name: str = Field(min_length=1, title="Name", description="Entries with the same name make one scenario.")
    to: Level = Field(title="To", description="The level that people move to, such as unexposed.")
    share: float = Field(1, gt=0, title="Share", description="Of the people at the first level, such as 0.5.")
    where: dict[str, Levels] = Field(
        {}, title="Where", description="The levels of any stratifiers that it is for. Left out, everyone."
    )
    born: Level | None = Field(
        None, title="Born", description="A birth cohort, such as 1995-2005 or 2000+. It needs a projection."
    )

    @property
    def origin(self) -> Any:
        return getattr(self, "from")

    @field_validator("share")
    @classmethod
    def _at_most_everyone(cls, share: float) -> float:
        if share > 1:
            raise ValueError(f"{share:g} is more than everyone at that level. Write a half as 0.5, and all as 1.")
        return share


if TYPE_CHECKING:
    Move = _Move
else:  # a class cannot spell a field named `from`
    _FROM = Level, Field(title="From", description="The level that people leave, such as exposed.")
    Move = create_model("Move", __base__=_Move, **{"from": _FROM})
