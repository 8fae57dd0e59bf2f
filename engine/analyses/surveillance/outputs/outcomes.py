"""The model's survival and recurrence by month, beside what was seen in patients."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.surveillance.cohort_settings import Cohort
from obverse.engine.analyses.surveillance.inputs.patients import NONE, UNTYPED, FollowUp, ReconstructedCurve
from obverse.engine.analyses.surveillance.model.counts import USES, CohortCounts
from obverse.engine.analyses.surveillance.model.planner import Planner
from obverse.engine.analyses.surveillance.outputs.schedules import COHORT
from obverse.engine.base.arrays import Floats
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, in_order, interval_columns
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.recurrence.model import KINDS
from obverse.engine.stats.survival.curves import Curve, cumulative_incidence, kaplan_meier

LABELS = (COHORT, Column("outcome", "Outcome", Kind.LABEL), Column("series", "Series", Kind.LABEL))
SURVIVAL, ANY = "survival", "any recurrence"
MONTHS = "Months after treatment"


def outcomes_part(planner: Planner, counts: CohortCounts) -> Part:
    clock, level = planner.prepared.clock, planner.prepared.settings.level
    frames, behind, seen = [], [], []
    for cohort, fitted in planner.cohorts.items():
        risks = fitted.course.onset.cumsum(axis=2)
        curves = {
            SURVIVAL: fitted.course.survival,
            **dict(zip(KINDS, risks.swapaxes(0, 1), strict=True)),
            ANY: risks.sum(axis=1),
        }
        for outcome, draws in curves.items():
            frame = pd.DataFrame(planner.summarise(draws.T), columns=["median", "lower", "upper"])
            frames.append(frame.assign(cohort=cohort, outcome=outcome, series="Model", month=clock.months))
            behind += [counts.model(cohort)] * len(frame)
        for use, patients in fitted.group.patients.items():
            own = counts.outcomes[cohort, use]
            for outcome, curve, times in _observed(patients.until(clock.horizon)):
                labels = {"cohort": cohort, "outcome": outcome, "series": f"Patients for {USES[use]}"}
                by_period = counts.events.get((cohort, KINDS.index(outcome))) if outcome in KINDS else None
                told = by_period if by_period and use == "estimate" else ()
                seen.append(Observed(labels, curve, own.people, times, tuple(told)))
    model = in_order(pd.concat(frames, ignore_index=True), "cohort", "outcome")
    tables = [
        Table(
            "curves",
            "Survival and recurrence",
            model,
            (*LABELS, Column("month", "Month", Kind.LABEL), *interval_columns(level, behind, True)),
        )
    ]
    grid = np.append(np.arange(3.0, clock.horizon, 3), clock.horizon)
    shown = observed_curves(
        "observed", "Observed curves", seen, LABELS, Column("month", "Month", Kind.LABEL), grid, level
    )
    kinds = KINDS if all(one.labels["outcome"] != ANY for one in seen) else (ANY,)
    has_bands = bool(seen) or any(one.uncertain for one in planner.cohorts.values())
    caption = f"Bands are {level * 100:g}% intervals." if has_bands else ""

    def chart(name: str, title: str, y: Axis, outcomes: tuple[str, ...], note: str) -> Chart:
        main = Chart(
            name,
            title,
            "curves",
            Axis("month", MONTHS),
            y,
            "line",
            lower="lower",
            upper="upper",
            where={"outcome": outcomes},
            series="series",
            panels=("cohort",),
            panel_rows="outcome" if len(outcomes) > 1 else None,
            words={kind: kind.capitalize() for kind in KINDS},
            caption=f"{caption} {note}" if seen else caption,
        )
        return replace(main, overlays=shown.overlays(main))

    charts = [
        chart(
            "survival",
            "Overall survival",
            Axis("median", "Alive (%)", 100, from_zero=False),
            (SURVIVAL,),
            "Patients' curves are Kaplan-Meier.",
        ),
        chart(
            "recurrence",
            "Recurrence",
            Axis("median", "Cumulative incidence (%)", 100),
            kinds,
            "Patients' curves are Aalen-Johansen, and date detection.",
        ),
    ]
    rebuilt = {
        f"{cohort}: {(Cohort.model_fields[use].title or '').lower()}": own
        for cohort, fitted in planner.cohorts.items()
        for use, own in fitted.group.curves.items()
    }
    return Part.join([Part([*tables, *shown.tables], charts), reconstruction_part(rebuilt)])


def _observed(patients: FollowUp) -> Iterator[tuple[str, Curve, Floats]]:
    """Each outcome's curve, and each patient's time to it."""
    yield SURVIVAL, kaplan_meier(patients.time, patients.died), np.where(patients.died, patients.time, np.nan)
    if patients.kind is None or patients.free_time is None:
        return
    recurred = patients.kind != NONE
    kinds = (
        {ANY: recurred}
        if (patients.kind == UNTYPED).any()
        else {name: patients.kind == kind for kind, name in enumerate(KINDS)}
    )
    for outcome, event in kinds.items():
        curve = cumulative_incidence(patients.free_time, event, ~event & (recurred | patients.died_free))
        yield outcome, curve, np.where(event, patients.free_time, np.nan)


def reconstruction_part(curves: Mapping[str, ReconstructedCurve]) -> Part:
    frames, people = [], []
    for panel, rebuilt in curves.items():
        patients = rebuilt.patients
        curve = kaplan_meier(patients.time, patients.died)
        curve = curve.at(np.append(curve.time, curve.end))
        given = rebuilt.points[rebuilt.points[:, 0].argsort(kind="stable")]
        for name, (x, y) in (("As digitised", given.T), ("Reconstructed", np.array([curve.time, curve.value]))):
            frames.append(pd.DataFrame({"curve": panel, "series": name, "month": x, "free": y}))
        people.append(
            pd.DataFrame({"curve": panel, "month": patients.time, "event": patients.died}).sort_values("month")
        )
    if not frames:
        return Part()
    tables = [
        Table(
            name, title, frame, tuple(Column(str(key), str(key).capitalize(), Kind.PUBLIC) for key in frame), plot_only
        )
        for name, title, frame, plot_only in (
            (
                "reconstruction",
                "Reconstructed curves",
                in_order(pd.concat(frames, ignore_index=True), "curve", "series"),
                True,
            ),
            (
                "reconstructed_patients",
                "Patients reconstructed from published curves",
                pd.concat(people, ignore_index=True),
                False,
            ),
        )
    ]
    y = Axis("free", "Free of the event (%)", 100, limits=(0, 100))
    title = "Published curves, and those of the reconstructed patients"
    return Part(
        tables,
        [
            Chart(
                "reconstruction",
                title,
                "reconstruction",
                Axis("month", MONTHS),
                y,
                "step",
                "Checks",
                series="series",
                panels=("curve",),
            )
        ],
    )
