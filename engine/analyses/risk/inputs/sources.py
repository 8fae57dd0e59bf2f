"""Reading a risk study's tables, with every question about their rows and units settled."""

from collections.abc import Sequence
from pathlib import Path

from obverse.engine.analyses.risk.inputs.blanks import exposure_losses
from obverse.engine.analyses.risk.inputs.comparison.filters import compare_filters
from obverse.engine.analyses.risk.inputs.comparison.levels import compare_levels
from obverse.engine.analyses.risk.inputs.comparison.years import compare_periods, read_periods
from obverse.engine.analyses.risk.inputs.count_tables import without_totals
from obverse.engine.analyses.risk.inputs.exposure import exposure_columns, exposure_of
from obverse.engine.analyses.risk.inputs.replicates import require_replicates
from obverse.engine.analyses.risk.inputs.weights import require_weight
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.source_settings import Cases, Design, Prevalence, RiskSource
from obverse.engine.analyses.risk.stratification.lacking import require_stratifier, with_one_level
from obverse.engine.analyses.risk.stratification.lag import lagged
from obverse.engine.analyses.risk.stratification.periods import in_shared_periods, with_open_top
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.checking.losses import blank_in, lacking, review_losses
from obverse.engine.tables.checking.people import one_row_each, require_single_people
from obverse.engine.tables.checking.units import in_units
from obverse.engine.tables.dataset import Dataset, Loss, Remark
from obverse.engine.tables.guessing.spellings import look_alikes, with_match
from obverse.engine.tables.levels import is_total, level_key
from obverse.engine.tables.load import load_records, load_table
from obverse.engine.tables.settings import Source

SECTIONS = ("cases", "incidence", "prevalence")
_AMOUNTS = ("count", "person_years", "people", "deaths", "positive", "tested", "population")
_MOST_COMPARED = 200


def read_tables(settings: RiskStudy, folder: Path, task: Task) -> dict[str, Dataset]:
    """By section of the study."""
    survey, records = settings.prevalence, settings.prevalence.exposure is not None
    exposure_of(settings)
    data = {
        "cases": _people(settings.cases, settings.strata, folder, task, "cases"),
        "incidence": _groups(settings.incidence, folder, task, "incidence"),
        "prevalence": _people(survey, settings.strata, folder, task, "prevalence")
        if records
        else _groups(survey, folder, task, "prevalence"),
    }
    for name in settings.strata:
        require_stratifier(settings, data, name)
        for key in (("cases", "prevalence") if records else ("cases",)) if is_age(name) else ():
            if name not in settings.lacking(key):
                data[key] = with_open_top(data[key], name, data["incidence"])
    if settings.lag:
        data["prevalence"] = lagged(settings, data["prevalence"], data["incidence"])
    for name in settings.strata:
        if not is_age(name):
            having = {key: table for key, table in data.items() if name not in settings.lacking(key)}
            data |= in_shared_periods(
                having, name, ("incidence",) if records else ("incidence", "prevalence"), settings
            )
        data = with_one_level(settings, data, name)
    for key in SECTIONS:
        data[key] = _reviewed(data, getattr(settings, key), settings.strata, key)
    if records:
        data["prevalence"] = require_replicates(data["prevalence"], survey.design or Design())
    for remark in _compared(settings, data):
        data["cases"] = data["cases"].with_remark(remark)
    if settings.mortality:
        data["mortality"] = review_losses(_groups(settings.mortality, folder, task, "mortality"), ())
    if settings.profiles:
        data["profiles"] = load_records(settings.profiles, folder, task, "profiles")
    if settings.projection:
        data["projection"] = review_losses(_groups(settings.projection, folder, task, "projection"), ())
    return data


def _compared(settings: RiskStudy, data: dict[str, Dataset]) -> list[Remark]:
    """Ask where the sources seem to differ in their exposure, their people or their years."""
    remarks, periods = compare_levels(settings, data), read_periods(settings, data)
    looked_at = {key: [period.column] if (period := periods.get(key)) and period.column else [] for key in SECTIONS}
    for key in ("cases", "prevalence"):
        looked_at[key] += [column.name for column in exposure_columns(getattr(settings, key))]
    remarks += compare_filters(settings, data, looked_at)
    compare_periods(settings, data, periods)
    return remarks


def _people(source: Cases | Prevalence, strata: Sequence[str], folder: Path, task: Task, key: str) -> Dataset:
    data = load_records(source, folder, task, key, source.count)
    if source.count:
        return without_totals(data, source, strata)
    lacks = set(map(level_key, source.lacks))
    own = [
        *(column.name for column in exposure_columns(source)),
        *(name for name in strata if level_key(name) not in lacks),
    ]
    if isinstance(source, Cases):
        used, roles = [*own, *source.covariates], ["count"]
    else:
        design = source.design or Design()
        used = [*own, *filter(None, (design.weight, design.stratum, design.cluster))]
        roles = ["design.weight", "count"]
    require_single_people(data, used, roles)
    return one_row_each(data, source, used)


def _groups(source: Source, folder: Path, task: Task, key: str) -> Dataset:
    roles = {role: getattr(source, role, None) for role in _AMOUNTS}
    return in_units(load_table(source, folder, task, key), source, roles)


def _reviewed(tables: dict[str, Dataset], source: RiskSource, strata: Sequence[str], key: str) -> Dataset:
    data, losses = tables[key], []
    exposure = source.exposure if isinstance(source, Cases | Prevalence) else None
    if isinstance(source, Cases | Prevalence) and exposure:
        losses += exposure_losses(data, source, strata, tables["incidence"])
    for name in strata:
        if key != "incidence":
            losses += _other_spellings(data, source, name, tables["incidence"])
        losses.append(_blank_stratum(data, source, name, is_table=not exposure))
    if isinstance(source, Cases):
        losses += lacking(data, {"covariates": source.covariates})
    elif isinstance(source, Prevalence) and exposure:
        losses += require_weight(data, source)
    else:
        losses += lacking(data, {role: [getattr(source, role, None)] for role in (*_AMOUNTS, "rate", "proportion")})
    return review_losses(data, losses, exposure)


def _blank_stratum(data: Dataset, source: Source, name: str, is_table: bool) -> Loss:
    found = data.column(name)
    blank, remedies = found.blank_cells[found.codes], []
    if is_table and data.has("Notes"):  # CDC WONDER's totals
        blank = blank & ~data.matches("Notes", ["Total"])
    if is_table and not found.origin.section:
        remedies = [data.answer("A blank repeats the value above", {"fill_down": [*source.fill_down, found.heading]})]
    return blank_in(data, name, "columns", blank, "left out of every stratum", remedies)


def _other_spellings(data: Dataset, source: Source, name: str, incidence: Dataset) -> list[Loss]:
    """Levels that match none of the incidence table's, though they seem to mean one."""
    labels, levels = data.labels(name), incidence.labels(name).categories
    known = set(map(level_key, levels))
    unmatched = [label for label in labels.categories if level_key(label) not in known and not is_total(label)]
    if len(unmatched) > _MOST_COMPARED or len(levels) > _MOST_COMPARED:
        return []
    if not (alike := look_alikes(unmatched, [level for level in levels if not is_total(level)])):
        return []
    recode = source.stated("recode") or {}
    column = next((stated for stated in recode if level_key(stated) == level_key(name)), name)
    groups = recode.get(column, {})
    for label, level in alike.items():
        groups = with_match(groups, label, str(level))
    return [
        Loss(
            f"spellings of {name}",
            f"'{name}' matches no level of {incidence.name}",
            data,
            labels.isin(list(alike)),
            name,
            "columns",
            fate="left out of every stratum",
            remedies=[data.answer("They mean the same", {"recode": {**recode, column: groups}})],
            doubt=f"{quoted(alike)} may mean the same as {quoted(dict.fromkeys(alike.values()))}",
        )
    ]
