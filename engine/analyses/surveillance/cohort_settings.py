"""The keys of one cohort: its probabilities, and the data that give, calibrate or test them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from obverse.engine.analyses.surveillance.presets import PRESETS
from obverse.engine.base.settings import Settings, choices
from obverse.engine.base.wording import suggestion
from obverse.engine.tables.reading import several
from obverse.engine.tables.settings import Credit, People, Source

TRANSITIONS = ("to_locoregional", "to_distant", "other_death", "locoregional_to_death", "distant_to_death")
MONTHS_IN = {"months": 1.0, "days": 1 / 30.4375, "weeks": 7 / 30.4375, "years": 12.0}

Probabilities = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(several)]
Amounts = Annotated[tuple[Annotated[float, Field(ge=0)], ...], BeforeValidator(several)]
Unit = Literal["months", "days", "weeks", "years"]


def _unit() -> Any:
    words = {unit: (unit.capitalize(), "") for unit in MONTHS_IN}
    return Field(
        "months",
        title="Times are in",
        description="For columns whose headings name no unit. A month is 30.4375 days.",
        json_schema_extra=choices(words),
    )


class Patients(People):
    """One row for each patient, with times from the end of treatment."""

    time: str = Field(title="Follow-up", description="The column of times, or dates, of death or last follow-up.")
    start: str | None = Field(
        None, title="From", description="Where times are given as dates, the column of dates on which treatment ended."
    )
    died: str = Field(title="Died", description="The column that says who died: 1 or 0, yes or no, dead or alive.")
    unit: Unit = _unit()
    first_event: str | None = Field(
        None,
        title="First event",
        description="The column that says what came first: locoregional, distant, recurrence, death or censored.",
    )
    first_event_time: str | None = Field(None, title="Its time", description="The column of times to that event.")
    locoregional_time: str | None = Field(
        None,
        title="Locoregional",
        description="Instead, the column of times to locoregional recurrence; blank if none.",
    )
    distant_time: str | None = Field(
        None, title="Distant", description="With it, the column of times to distant recurrence; blank if none."
    )
    had_locoregional: str | None = Field(
        None,
        title="Had locoregional",
        description="Where everyone has a locoregional time, the column that says who recurred then: 1 or 0.",
    )
    had_distant: str | None = Field(
        None,
        title="Had distant",
        description="Where everyone has a distant time, the column that says who recurred then: 1 or 0.",
    )
    credit: Credit = ""

    @property
    def has_recurrences(self) -> bool:
        return bool(self.first_event or self.locoregional_time or self.distant_time)

    @model_validator(mode="after")
    def _one_layout(self) -> Self:
        if bool(self.first_event) != bool(self.first_event_time):
            raise ValueError("'first_event' and 'first_event_time' go together.")
        if self.first_event and (self.locoregional_time or self.distant_time):
            raise ValueError("give recurrences either as a first event or as a time for each kind, not both.")
        if (self.had_locoregional and not self.locoregional_time) or (self.had_distant and not self.distant_time):
            raise ValueError("a column that says who recurred needs the column of their times.")
        return self


class Calibration(Patients):
    multipliers: Literal["one", "yearly"] = Field(
        "one",
        title="Multipliers",
        description="How many multipliers of recurrence are fitted.",
        json_schema_extra=choices({"one": ("One", ""), "yearly": ("One for each period", "")}),
    )
    method: Literal["bayesian", "maximum likelihood"] = Field(
        "bayesian",
        title="Method",
        description="Only the Bayesian one gives intervals.",
        json_schema_extra=choices({"bayesian": ("Bayesian", ""), "maximum likelihood": ("Maximum likelihood", "")}),
    )
    may_rise: bool = Field(
        False, title="Recurrence may rise", description="With a multiplier for each period, let later ones be riskier."
    )


class CurveTable(Source):
    time: str = Field(title="Time", description="The column of times.")
    survival: str = Field(title="Survival", description="The column of proportions or percentages.")


class Curve(Settings):
    """A published Kaplan-Meier curve."""

    points: tuple[tuple[float, float], ...] = Field(
        (), title="Points", description="Each point's time, and its proportion or percentage still free of the event."
    )
    table: CurveTable | None = Field(
        None, title="Table", description="Instead, a file of such points. It counts as published, never as restricted."
    )
    unit: Unit = _unit()
    at_risk_times: Amounts = Field(
        (0,), title="At risk at", description="The times at which the paper gives numbers at risk, from 0."
    )
    at_risk: Annotated[tuple[Annotated[int, Field(ge=0, le=10**6)], ...], BeforeValidator(several)] = Field(
        title="Numbers at risk", description="One for each of those times."
    )
    events: int | None = Field(None, ge=1, title="Events", description="The total, if the paper gives it.")
    credit: Credit = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        times = list(self.at_risk_times)
        if bool(self.points) == bool(self.table):
            raise ValueError("give the curve either its 'points' or a 'table' of them.")
        if times != sorted(set(times)) or times[:1] != [0]:
            raise ValueError("the times of the numbers at risk must start at 0 and rise.")
        if len(times) != len(self.at_risk) or not self.at_risk[0]:
            raise ValueError(f"give a number at risk for each of the {len(times)} times, starting above 0.")
        return self


def _transition(title: str, what: str) -> Any:
    return Field(None, title=title, description=f"The monthly probability of {what}, for each period or for all.")


class Cohort(Settings):
    name: str = Field(min_length=1, title="Name", description="Its name in tables and figures.")
    preset: str | None = Field(None, title="Preset", description="A cohort of Nair et al. 2022, for keys left out.")
    to_locoregional: Probabilities | None = _transition("Locoregional recurrence", "locoregional recurrence")
    to_distant: Probabilities | None = _transition("Distant recurrence", "distant recurrence")
    other_death: Probabilities | None = _transition("Death without recurrence", "death without recurrence")
    locoregional_to_death: Probabilities | None = _transition(
        "Death after locoregional", "death after locoregional recurrence"
    )
    distant_to_death: Probabilities | None = _transition("Death after distant", "death after distant recurrence")
    multiplier: Amounts = Field(
        (1,), title="Multiplier", description="Of the typed risks of recurrence, for each period or for all."
    )
    credit: str = Field("", title="Source", description="Where the probabilities come from; printed with the results.")
    estimate: Patients | None = Field(
        None,
        title="Estimate",
        description="Patients with recurrences, from whom the probabilities left out are estimated.",
    )
    locoregional_curve: Curve | None = Field(
        None,
        title="Locoregional control",
        description="A published curve that gives the risk of locoregional recurrence, in place of any typed one.",
    )
    distant_curve: Curve | None = Field(
        None,
        title="Distant control",
        description="A published curve that gives the risk of distant recurrence, in place of any typed one.",
    )
    survival_curve: Curve | None = Field(
        None, title="Overall survival", description="A published curve to calibrate to, where there are no patients."
    )
    calibrate: Calibration | None = Field(
        None, title="Calibrate", description="Patients to whom the recurrence risks are scaled."
    )
    validate_on: Patients | None = Field(
        None, title="Validate", description="Other patients, against whom the finished model is tested."
    )

    @property
    def simulated(self) -> bool:
        sources = (value.table if isinstance(value, Curve) else value for _, value in self)
        return any(source.simulated for source in sources if isinstance(source, Source))

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, values: Any) -> Any:
        if not isinstance(values, dict) or not isinstance(name := values.get("preset"), str):
            return values
        if name not in PRESETS:
            raise ValueError(f"there is no preset '{name}'. {suggestion(name, PRESETS)}")
        return PRESETS[name] | values
