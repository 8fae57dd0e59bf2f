"""A risk result in words: the finding, what limits it, and what it assumes."""

import numpy as np

from obverse.engine.analyses.risk.inputs.comparison.years import period_concerns, read_periods
from obverse.engine.analyses.risk.inputs.exposure import UNKNOWN, exposure_columns
from obverse.engine.analyses.risk.inputs.incidence import is_age_adjusted
from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.inputs.sources import SECTIONS
from obverse.engine.analyses.risk.model.estimates import CONSTRAINED_ABOVE, Estimates
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.analyses.risk.stratification.lag import shifted_by_lag
from obverse.engine.base.wording import counted, listed, quoted
from obverse.engine.results.phrases import Label, Phrase, Word, joined
from obverse.engine.results.result import Check, Notes
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.tables.ages import band_of, is_age
from obverse.engine.tables.levels import level_key

HEADLINE_CANDIDATES = 30
ADULT = 15
_SEXES = {"male": "men", "m": "men", "men": "men", "female": "women", "f": "women", "women": "women"}


def by_evidence(prepared: Prepared, estimates: Estimates) -> list[int]:
    """The strata that are not thin, from the most tested cases down. Choosing the highest risk would flatter it."""
    tested = prepared.cases.by_group[: len(prepared.strata), :UNKNOWN].sum(axis=1)
    risks = [estimates[key] for key in prepared.exposure.keys("risk")]
    sound = np.all([~risk.thin & np.isfinite(risk.limits[:, 0]) for risk in risks], axis=0)
    marked = np.any([risk.marked for risk in risks], axis=0)
    return [stratum for stratum in np.lexsort((-tested, marked)).tolist() if sound[stratum]]


def headline(prepared: Prepared, estimates: Estimates, converged: bool) -> Statement:
    settings, unit = prepared.settings, risk_unit(prepared.incidence)
    candidates = by_evidence(prepared, estimates)[:HEADLINE_CANDIDATES]
    statement = Statement.public(
        "Every stratum that could be quoted rests on counts that are withheld."
        if candidates
        else "No stratum has enough evidence for a summary; the notes beside the estimates say why."
    )

    def interval(lower: float, upper: float) -> str:
        return f"{unit.number(lower)} to {unit.number(upper)}"

    exposure = prepared.exposure
    template = (
        "{risk_1} with {exposure} ({level}% credible interval {interval_1}) and {risk_0} without it ({interval_0})."
    )
    if exposure.named:
        others = [
            f"{{risk_{level}}} for {{name_{level}}} ({{interval_{level}}})" for level in range(1, len(exposure.levels))
        ]
        template = listed(["{risk_0} for {name_0} ({level}% credible interval {interval_0})", *others], 8) + "."
    for stratum in reversed(candidates):
        cells: dict[str, Cell | str] = {}
        for key, (_, level) in exposure.keys("risk").items():
            cells[f"name_{level}"] = Label(exposure.levels[level])
            cells[f"risk_{level}"] = Cell(
                "risk",
                estimates.row(stratum, key),
                "median",
                unit.number if exposure.named and level and unit.scale != 100 else unit.spoken,
            )
            cells[f"interval_{level}"] = Cell("risk", estimates.row(stratum, key), ("lower", "upper"), interval)
        statement = Statement.of(
            "{warning}Among {whom}, the risk of {disease} is " + template,
            (),
            statement,
            warning="" if converged else "Provisional, as the fit has not converged. ",
            whom=described(prepared, stratum),
            disease=settings.disease,
            exposure=settings.exposure,
            level=f"{settings.level * 100:g}",
            **cells,
        )
    return statement


def described(prepared: Prepared, stratum: int, without: str = "") -> str:
    """Such as 'White men aged 55-64 in 2010-2014 (region North)'."""
    strata = prepared.strata
    levels = {one.name: one.levels[code] for one, code in zip(strata.by, strata.codes[stratum], strict=True)}
    race, sex, age, period, others = "", "", "", "", []
    for name, level in (levels | prepared.held).items():
        if name == without:
            continue
        if is_age(name) and not age:
            age = Phrase("aged ", Label(level))
        elif level_key(name) in ("sex", "gender") and level_key(level) in _SEXES:
            sex = level
        elif (
            level_key(name) in ("race", "ethnicity")
            and level[:3].isalpha()
            and level_key(level) != "other"
            and not race
        ):
            race = Label(level)
        elif prepared.period and name == prepared.period.name:
            period = Phrase("in ", Label(level))
        else:
            others.append(joined(" ", Label(name) if "_" not in name else name.replace("_", " "), Label(level)))
    youngest = band_of(levels[prepared.age.name] if age else prepared.age.levels[0]) if prepared.age else None
    people = _SEXES[level_key(sex)] if sex else "people"
    if sex and (youngest is None or youngest.lower < ADULT):
        people = {"men": "males", "women": "females"}[people]
    return joined(
        " ",
        race,
        Word(people, sex) if sex else people,
        age,
        period,
        Phrase("(", joined(", ", *others), ")") if others else "",
    )


def evidence_check(prepared: Prepared, estimates: Estimates) -> Check:
    risks = [estimates[key] for key in prepared.exposure.keys("risk")][: None if prepared.exposure.named else 1]
    exposed = np.any([risk.thin for risk in risks], axis=0)
    missing = np.any([np.isnan(risk.limits).all(axis=1) for risk in risks], axis=0)
    marked, absent = int((exposed & ~missing).sum()), int(missing.sum())
    disagreeing = int(np.sum(estimates.dropped > CONSTRAINED_ABOVE))
    if not marked and not absent:
        return Check(
            "Evidence", "pass", Statement.public(f"All {counted(len(exposed), 'stratum', 'strata')} have enough data.")
        )
    parts = []
    if marked:
        parts.append(f"{marked} {'is' if marked == 1 else 'are'} marked as thin or partly covered")
    if absent:
        parts.append(f"{absent} {'has' if absent == 1 else 'have'} no estimate")
    if disagreeing:
        parts.append(f"in {disagreeing} the sources conflict")
    text = f"Of {counted(len(exposed), 'stratum', 'strata')}, {listed(parts)}. Each estimate's note says why."
    return Check("Evidence", "caution", Statement.public(text), "risk" if prepared.exposure.named else "risk_exposed")


def sources_check(prepared: Prepared) -> Check:
    settings = prepared.settings
    definitions = [settings.cases.definition, settings.prevalence.definition]
    concerns = []
    fixed = [
        name
        for name, evidence in (("incidence", prepared.incidence), ("prevalence", prepared.prevalence.evidence))
        if evidence.fixed.any()
    ]
    if fixed:
        why = (
            "The published method takes them as known"
            if settings.method == "published"
            else "No count or error was given"
        )
        concerns.append(f"The bands leave out the uncertainty of the {listed(fixed)}. {why}.")
    concerns += _lacking(prepared)
    concerns += period_concerns(settings, read_periods(settings, prepared.data))
    if all(definitions) and level_key(definitions[0]) != level_key(definitions[1]):
        concerns.append("Exposure is defined differently in the cases and the survey.")
    if is_age_adjusted(settings.incidence):
        concerns.append("The rates are age-adjusted within bands; counts would be better.")
    text = " ".join(concerns) or "The bands carry the uncertainty of all three sources."
    return Check("Sources", "caution" if concerns else "pass", Statement.public(text))


def notes(prepared: Prepared) -> tuple[Notes, ...]:
    assumptions = [
        "The three sources describe one population, one period and one definition of exposure.",
        "The risk is that of people who are exposed; it is not the chance that one infection or exposure progresses.",
        "Association is not cause: nothing is adjusted for beyond the strata.",
        "Whether a case was tested depends only on its covariates"
        + ("." if prepared.settings.unknown_odds == 1 else ", apart from the stated shift in the odds of exposure."),
    ]
    assumptions += _lacking(prepared) + _lag(prepared)
    if prepared.settings.scenario:
        assumptions.append(
            "Scenarios assume that the exposure is a cause, and that people who move take on the other level's risk "
            "at once."
            + (" Projections hold every risk and prevalence constant." if prepared.settings.projection else "")
        )
    if prepared.held:
        held = listed(f"{name} {value}" for name, value in prepared.held.items())
        but = ", apart from smoothed years of age" if prepared.settings.smooth and prepared.age else ""
        assumptions.append(
            f"Estimates are for {held}. Within a stratum, incidence and prevalence do not depend on this{but}."
        )
    return (
        Notes("Sources", (*map(Statement.public, _source_lines(prepared)), *_outside(prepared))),
        Notes("Definitions", tuple(map(Statement.public, _definitions(prepared)))),
        Notes("Assumptions", tuple(map(Statement.public, assumptions))),
    )


def _definitions(prepared: Prepared) -> list[str]:
    settings, lines = prepared.settings, []
    for key, source in (("cases", settings.cases), ("prevalence source", settings.prevalence)):
        for column in exposure_columns(source):
            lists = [
                f"{name} is {quoted(map(str, values), 20, 'or')}" for name, values in column.lists.items() if values
            ]
            lines.append(f"In the {key}, by the column '{column.name}': {'; '.join(lists)}.")
    if not settings.prevalence.exposure:
        counted_in = settings.prevalence.proportion or settings.prevalence.positive
        lines.append(f"In the prevalence source, the exposed are those of the column '{counted_in}'.")
    if (design := settings.prevalence.design) and design.weight and settings.method != "published":
        lines.append(f"The survey is weighted by '{design.weight}'.")
    outcome = settings.incidence.count or settings.incidence.rate
    return [*lines, f"The outcome is {settings.disease}, as the incidence table's column '{outcome}' counts it."]


def _lacking(prepared: Prepared) -> list[str]:
    taken = {"cases": "exposure of the cases", "incidence": "incidence", "prevalence": "prevalence"}
    return [
        f"The {what} is taken to be the same for every {listed(names)}, which its source lacks."
        for key, what in taken.items()
        if (names := prepared.settings.lacking(key))
    ]


def _lag(prepared: Prepared) -> list[str]:
    if not (lag := prepared.settings.lag):
        return []
    shifted = shifted_by_lag(prepared.settings, prepared.data["incidence"])
    text = f"Exposure means that of {lag} years before diagnosis, in the cases too, and does not change who survives."
    if prepared.period and prepared.period.name in shifted:
        return [text]
    return [f"{text} Only the survey's ages are shifted, not its years, so it must describe people {lag} years before."]


def _source_lines(prepared: Prepared) -> list[str]:
    settings = prepared.settings
    incidence, prevalence = settings.incidence, settings.prevalence
    rates = "age-adjusted yearly rates" if is_age_adjusted(incidence) else "crude yearly rates"
    if prevalence.exposure:
        design = None if settings.method == "published" else prevalence.design
        prevalence_kind = (
            f"survey records with their {design.in_words}"
            if design
            else "a table of counts"
            if prevalence.count
            else "records, unweighted"
        )
    else:
        prevalence_kind = "a table of proportions" if prevalence.proportion else "a table of counts"
    kinds = {
        "cases": "a table of counts" if settings.cases.count else "one record a case",
        "incidence": rates if incidence.rate else f"counts with {'people' if incidence.people else 'person-years'}",
        "prevalence": prevalence_kind,
    }
    lines, periods = [], read_periods(settings, prepared.data)
    for key in SECTIONS:
        source, period = getattr(settings, key), periods.get(key)
        read_from = f", as read from '{period.column}'" if period and period.column else ""
        parts = [
            f"{key.capitalize()}: {'simulated; ' if source.simulated else ''}{kinds[key]}",
            f"period {period.in_words if period else 'not stated'}{read_from}",
        ]
        if key != "incidence":
            parts.append(
                f"exposure {f'defined as {source.definition}' if source.definition else 'definition not stated'}"
            )
        lines.append(f"{'; '.join(parts)}. {source.credit}".strip())
    return [*lines, *prepared.prevalence.notes]


def _outside(prepared: Prepared) -> list[Statement]:
    if not prepared.everyone.cases.by_group[len(prepared.everyone.strata) :].any():
        return []
    rest = "outside every stratum. They inform the fit, but no estimate or total describes them."
    cases = Cell(
        "summary", 0, ("cases_outside_strata", "cases"), lambda some, all_: f"{some:,} cases ({some / all_:.0%})"
    )
    return [
        Statement.of("{cases} are {rest}", instead=Statement.public(f"Some cases are {rest}"), cases=cases, rest=rest)
    ]


def simulated_label(prepared: Prepared) -> str:
    simulated = [key for key in SECTIONS if getattr(prepared.settings, key).simulated]
    return f"Simulated {listed(simulated)}: these are not estimates for real people." if simulated else ""
