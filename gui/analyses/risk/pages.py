"""The steps of a risk study."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QObject

from obverse.engine.analyses.risk.inputs import roles
from obverse.engine.analyses.risk.inputs.replicates import numbered_runs, run_in_words
from obverse.engine.base.wording import listed
from obverse.engine.tables.levels import level_key
from obverse.gui.analyses.risk.calculator import CalculatorTab
from obverse.gui.analyses.risk.exposure import STATUSES, ExposureField, LevelsField, SecondExposureField
from obverse.gui.analyses.risk.match import MatchPage
from obverse.gui.analyses.risk.match_columns import SOURCES
from obverse.gui.analyses.risk.profile import profile_field, reference_field
from obverse.gui.analyses.risk.scenarios import ScenarioTab, detects_field, scenarios_field
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.page import DataPage
from obverse.gui.steps.data.roles import ColumnField, Layout, RolesTab, columns
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.settings_page import SettingsPage
from obverse.gui.steps.step import Readiness, Step, top_key
from obverse.gui.widgets.form import ChecklistField, Field, FlagField, ListField, NumberField, choice_field
from obverse.gui.widgets.grid_field import NumbersField

ERRORS = ("se", "lower", "upper")
POOLING = ("pool", "same_people", "withheld_below")
DESIGN = ("design.weight", "design.stratum", "design.cluster")
REPLICATION = ("design.rho", "design.scale", "design.mse", "design.multipliers")

MEANINGS = (*STATUSES, "levels")
SECOND = ("second.levels", "second.unknown")
FOLDED = (
    "method", "profile", "pool_prevalence", "reference", "unknown_odds", "compare", "lags", "seed", "each", "model",
    "case_test", "survey_test", "screening",
)  # fmt: skip

CASES = [
    Layout("One row for each case", ("exposure",), (*MEANINGS, "covariates", "id")),
    Layout("Numbers of cases by group and level", ("exposure", "count"), (*MEANINGS, "covariates")),
    Layout("Two exposures", ("exposure", "second.exposure"), (*MEANINGS, *SECOND, "covariates", "id", "count")),
]
INCIDENCE = [
    Layout("Cases and person-years", ("count", "person_years"), POOLING),
    Layout("Cases among people followed", ("count", "people"), POOLING),
    Layout("Rates", ("rate", "per"), (*ERRORS, "age_adjusted")),
    Layout("Cases and crude rates", ("count", "rate", "per"), POOLING),
]
PREVALENCE = [
    Layout("Survey records, one row for each person", ("exposure",), (*MEANINGS, *DESIGN, "id", "count")),
    Layout("Numbers positive and tested", ("positive", "tested"), ("pool", "withheld_below")),
    Layout("Proportions or percentages", ("proportion",), ("per", *ERRORS, "positive", "tested")),
    Layout(
        "Survey records with replicate weights",
        ("exposure", "design.weight", "design.replicates", "design.method"),
        (*MEANINGS, *REPLICATION, "id", "count"),
    ),
    Layout("Numbers of people by group and level", ("exposure", "count"), MEANINGS),
    Layout("Two exposures", ("exposure", "second.exposure"), (*MEANINGS, *SECOND, *DESIGN, "id", "count")),
]


def input_steps(document: Document) -> list[Step]:
    panels = [_cases(document), _incidence(document), _prevalence(document)]
    data = DataPage(document, panels, {"mortality": _mortality, "profiles": _profiles, "projection": _projection})
    match = MatchPage(document)
    special = {
        "profile": profile_field(document),
        "reference": reference_field(document),
        "scenario": scenarios_field(document),
        "lags": NumbersField(document, "lags", wide=True),
        "screening.detects": detects_field(document),
    }
    settings = SettingsPage(document, [*data.sections, "strata"], special, FOLDED)
    StrataGuess(document, data)
    return [data.step(), Step("Match", match, lambda: _match_readiness(document, data), ("strata",)), settings.step()]


def result_tabs(document: Document) -> list[CalculatorTab | ScenarioTab]:
    return [CalculatorTab(), ScenarioTab(document)]


class StrataGuess(QObject):
    """Offers the columns that the sources share as strata, until the user chooses some."""

    def __init__(self, document: Document, data: DataPage) -> None:
        super().__init__(data)
        self._document, self._panels = document, data.panels
        self._offered: list[str] = []
        document.checked.connect(self._guess)

    def _guess(self) -> None:
        document = self._document
        chosen = document.get("strata") is not None and "strata" not in document.guessed
        if chosen or not document.datasets.keys() >= SOURCES.keys():
            return
        with_roles = [name for key in SOURCES for name in self._panels[key].roles.named_columns()]
        strata = roles.guess_strata(
            [document.datasets[key] for key in ("incidence", "cases", "prevalence")], with_roles
        )
        if strata != self._offered:
            self._offered = strata
            document.update({"strata": strata or None}, guess=True)


def _match_readiness(document: Document, data: DataPage) -> Readiness:
    strata, problem = as_list(document.get("strata")), document.problem
    if problem is not None and problem.field.endswith(".pool") and problem.choices:
        return Readiness("fail", problem.message)
    if data.readiness().kind in ("waiting", "fail"):
        return Readiness("waiting", "Needs the data")
    if not strata:
        return Readiness("waiting", "Choose the strata: columns that all three sources share.")
    if problem is not None and (top_key(problem) == "strata" or problem.field.endswith(".columns")):
        return Readiness("fail", problem.message)
    return Readiness("pass", f"By {listed(strata)}{' (guessed)' if 'strata' in document.guessed else ''}")


def _cases(document: Document) -> SourcePanel:
    covariates = ChecklistField(document, "cases.covariates", lambda: _possible_covariates(document))
    covariates.add_note(covariates.help())
    fields = [*_exposure_fields(document, "cases"), covariates, *_column_fields(document, "cases", ("id", "count"))]
    tab = RolesTab(document, "cases", CASES, fields, roles.guess_cases)
    return SourcePanel(document, tab, ("period", "credit", "definition"))


def _incidence(document: Document) -> SourcePanel:
    fields = [
        *_column_fields(document, "incidence", ("count", "person_years", "people", "rate")),
        NumberField(document, "incidence.per"),
        *_column_fields(document, "incidence", ERRORS),
        FlagField(document, "incidence.age_adjusted"),
        _pool_field(document, "incidence"),
        ListField(document, "incidence.same_people", lambda: [("Detect", None), ("Yes", True), ("No", False)]),
        NumberField(document, "incidence.withheld_below"),
    ]
    tab = RolesTab(document, "incidence", INCIDENCE, fields, roles.guess_incidence)
    return SourcePanel(document, tab, ("period", "credit"))


def _prevalence(document: Document) -> SourcePanel:
    design = _column_fields(document, "prevalence", DESIGN)
    design[-1].add_note("Without a survey design, every record counts equally.")
    fields = [
        *_exposure_fields(document, "prevalence"),
        *design,
        *_replicate_fields(document),
        *_column_fields(document, "prevalence", ("id", "count")),
        ColumnField(document, "prevalence.proportion"),
        NumberField(document, "prevalence.per"),
        *_column_fields(document, "prevalence", (*ERRORS, "positive", "tested")),
        _pool_field(document, "prevalence"),
        NumberField(document, "prevalence.withheld_below"),
    ]
    tab = RolesTab(document, "prevalence", PREVALENCE, fields, roles.guess_prevalence)
    return SourcePanel(document, tab, ("period", "credit", "definition"))


class ReplicatesField(ListField):
    """Offers each run of numbered columns as a whole, since a survey may have 160 replicates."""

    def __init__(self, document: Document) -> None:
        key = "prevalence.design.replicates"

        def entries() -> list[tuple[str, Any]]:
            runs, chosen = numbered_runs(columns(document, "prevalence")), as_list(document.get(key))
            if chosen and chosen not in runs:
                runs.append(chosen)
            return [("—", ()), *((f"{run_in_words(run)} ({len(run)})", run) for run in runs)]

        super().__init__(document, key, entries)

    def store(self, value: Any) -> None:
        """How they were made means nothing without them."""
        cleared = () if value else ("design.method", *REPLICATION)
        self.document.update({self.key: value or None, **{f"prevalence.{role}": None for role in cleared}})


def _replicate_fields(document: Document) -> list[Field]:
    method = choice_field(document, "prevalence.design.method")
    method.add_note("The survey's documentation says which. For a paired jackknife (JK2), choose JK1 with scale 1.")
    return [
        ReplicatesField(document),
        method,
        *(NumberField(document, f"prevalence.design.{name}") for name in ("rho", "scale")),
        *(FlagField(document, f"prevalence.design.{name}") for name in ("mse", "multipliers")),
    ]


def _mortality(document: Document) -> SourcePanel:
    layouts = [Layout("Death rates", ("rate", "per")), Layout("Deaths and person-years", ("deaths", "person_years"))]
    fields = [
        *_column_fields(document, "mortality", ("deaths", "person_years", "rate")),
        NumberField(document, "mortality.per"),
    ]
    return SourcePanel(document, RolesTab(document, "mortality", layouts, fields, roles.guess_mortality), ())


def _profiles(document: Document) -> SourcePanel:
    identifier = ColumnField(document, "profiles.id")
    identifier.add_note("Columns are matched to the strata and covariates by name. Blanks are averaged over.")
    layouts = [Layout("One row for each profile", (), ("id",))]
    return SourcePanel(document, RolesTab(document, "profiles", layouts, [identifier], roles.guess_profiles), ())


def _projection(document: Document) -> SourcePanel:
    year, population = _column_fields(document, "projection", ("year", "population"))
    population.add_note("Other columns are matched to the strata by name.")
    layouts = [Layout("One row for each year and group", (), ("year", "population"))]
    return SourcePanel(
        document, RolesTab(document, "projection", layouts, [year, population], roles.guess_projection), ()
    )


def _pool_field(document: Document, section: str) -> Field:
    def unused_columns() -> list[str]:
        named = [*as_list(document.get("strata")), *as_dict(document.get(section)).values()]
        taken = {level_key(name) for name in named if isinstance(name, str)}
        return [name for name in columns(document, section) if level_key(name) not in taken]

    field = ChecklistField(document, f"{section}.pool", unused_columns)
    field.add_note(field.help())
    return field


def _exposure_fields(document: Document, section: str) -> list[Field]:
    return [
        ExposureField(document, f"{section}.exposure"),
        LevelsField(document, section),
        SecondExposureField(document, f"{section}.second.exposure"),
        LevelsField(document, f"{section}.second"),
    ]


def _column_fields(document: Document, section: str, names: Sequence[str]) -> list[Field]:
    return [ColumnField(document, f"{section}.{name}") for name in names]


def _possible_covariates(document: Document) -> list[str]:
    return [
        name
        for name in columns(document, "cases")
        if name not in (document.get("cases.exposure"), document.get("cases.second.exposure"))
    ]
