"""The figures of the estimates: age along the axis, one band for each group, one panel for each sex."""

import math
from dataclasses import replace

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import LEVEL
from obverse.engine.analyses.risk.model.units import risk_unit
from obverse.engine.analyses.risk.stratification.periods import calendar_periods
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier
from obverse.engine.base.wording import listed
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.phrases import Label, Phrase
from obverse.engine.tables.ages import is_age


def strata_chart(prepared: Prepared) -> Chart:
    """The main figure, whose layout the others share."""
    settings, unit, frame = prepared.settings, risk_unit(prepared.incidence), prepared.strata.frame
    along = max(prepared.strata.by, key=lambda one: (one.bands is not None, is_age(one.name), one is prepared.period))
    rest = sorted((one.name for one in prepared.strata.by if one is not along), key=lambda name: -frame[name].nunique())
    chart = Chart(
        "risk",
        f"Risk of {settings.disease} with and without {settings.exposure}",
        "risk",
        axis_along(along),
        Axis("median", f"Risk ({unit.axis})", scale=unit.scale),
        "band" if along.bands and len(along.bands) > 1 else "interval",
        lower="lower",
        upper="upper",
        where={"quantity": ("risk_exposed", "risk_unexposed")},
        series=rest[0] if rest else None,
        panels=tuple(rest[1:]),
        panel_rows="quantity",
        words={"risk_exposed": "Exposed", "risk_unexposed": "Unexposed"},
        marked="marked",
        details=("tested_cases", "exposed_cases", "note"),
        can_log=True,
        caption=_caption(prepared, along),
    )
    if not prepared.exposure.named:
        return chart
    return replace(
        chart,
        title=f"Risk of {settings.disease} by {settings.exposure.removeprefix('the ')}",
        where=showing(prepared, "risk"),
        series=LEVEL,
        panels=tuple(rest),
        panel_rows=None,
        words={level: level for level in prepared.exposure.levels},
        details=("tested_cases", "level_cases", "note"),
    )


def showing(prepared: Prepared, quantity: str) -> dict[str, tuple[str, ...]]:
    """The rows of one quantity: the exposed's, or those of every named level."""
    return {"quantity": (quantity if prepared.exposure.named else str(prepared.exposure.key(quantity, 1)),)}


def of_risks(prepared: Prepared, chart: Chart, quantity: str) -> Chart:
    """A figure like the main one, of the risk at every level under another name."""
    if prepared.exposure.named:
        return replace(chart, where={**chart.where, "quantity": (quantity,)})
    names = tuple(map(str, prepared.exposure.keys(quantity)))
    return replace(
        chart, where={**chart.where, "quantity": names}, words=dict(zip(names, ("Exposed", "Unexposed"), strict=True))
    )


def risk_charts(prepared: Prepared) -> tuple[Chart, ...]:
    settings, main, named = prepared.settings, strata_chart(prepared), prepared.exposure.named
    risk, rest = main.y, [*filter(None, [main.series]), *main.panels]

    def single(quantity: str, title: str, y: Axis) -> Chart:
        return replace(main, name=quantity, title=title, y=y, where=showing(prepared, quantity), panel_rows=None)

    against = Phrase(", against ", Label(prepared.exposure.levels[0])) if named else ""
    relative = single(
        "relative_risk",
        Phrase(f"Relative risk of {settings.disease}", against),
        Axis("median", "Relative risk", log=True),
    )
    attributable = single(
        "attributable_fraction",
        f"Fraction of {settings.disease} attributable to {settings.exposure}",
        Axis("median", "Population attributable fraction (%)", scale=100),
    )
    charts = [
        main,
        *(
            replace(single(name, f"Risk of {settings.disease} {word} {settings.exposure}", risk), in_report=False)
            for name, word in (("risk_exposed", "with"), ("risk_unexposed", "without"))
            if not named
        ),
        replace(relative, reference=1.0),
        replace(attributable, reference=0.0, can_log=False),
    ]
    if len(rest) > 1:
        title = Phrase(f"Risk of {settings.disease} compared by ", Label(rest[1]))
        charts.append(replace(main, name="risk_compared", title=title, series=rest[1], panels=(rest[0], *rest[2:])))
    return tuple(charts)


def _caption(prepared: Prepared, along: Stratifier) -> str:
    settings = prepared.settings
    kind = "Bands" if along.bands else "Whiskers"
    sentences = [f"Medians. {kind} are {settings.level * 100:g}% credible intervals."]
    if settings.method == "published":
        sentences.append("Published method: incidence and prevalence are taken as known.")
    if settings.lag:
        sentences.append(f"Exposure is that of {settings.lag} years before.")
    if settings.smooth:
        sentences.append("Incidence and prevalence are smoothed.")
    if not (settings.case_test.perfect and settings.survey_test.perfect):
        sentences.append("Corrected for test error.")
    if settings.unknown_odds != 1:
        sentences.append(f"Untested cases have {settings.unknown_odds:g} times the odds of exposure.")
    if settings.model.sampler == "pymc-bart":
        sentences.append("Fitted by pymc-bart.")
    if prepared.held:
        held = listed(f"{name} {value}" for name, value in prepared.held.items())
        sentences.append(f"For {held}.")
    return " ".join(sentences)


def axis_along(along: Stratifier) -> Axis:
    return Axis(along.name, _axis_title(along), positions=_positions(along))


def _axis_title(along: Stratifier) -> str:
    return "Age (years)" if along.name.casefold() == "age" else along.name.replace("_", " ").capitalize()


def _positions(along: Stratifier) -> dict[str, float] | None:
    """Each band's middle. An open band is drawn as wide as the one before it."""
    if spans := calendar_periods(along.name, along.levels):
        return {level: (span.lower + span.upper) / 2 for level, span in zip(along.levels, spans, strict=True)}
    if along.bands is None:
        return None
    positions, width = {}, 1.0
    for level, band in zip(along.levels, along.bands, strict=True):
        width = width if math.isinf(band.upper) else band.upper - band.lower
        positions[level] = band.lower + width / 2
    return positions
