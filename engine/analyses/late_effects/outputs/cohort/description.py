"""Who the survivors and their controls are, and their mortality."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from obverse.engine.analyses.late_effects.inputs.persons import FEMALE
from obverse.engine.analyses.late_effects.inputs.prepare import Prepared
from obverse.engine.analyses.late_effects.inputs.rows import YEAR
from obverse.engine.analyses.late_effects.model.counts import RegistryCounts
from obverse.engine.analyses.late_effects.outputs.links import p_in_words
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.wording import SMALLEST_P
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.phrases import Label
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.results.summaries import Part
from obverse.engine.results.survival_curves import Observed, observed_curves
from obverse.engine.stats.survival.curves import kaplan_meier, log_rank

GROUP, SEX = Column("group", "Group", Kind.LABEL), Column("sex", "Sex", Kind.LABEL)


def cohort_part(prepared: Prepared, registry_counts: RegistryCounts) -> Part:
    people, members = prepared.people, registry_counts.members
    labels = pd.DataFrame(list(members), columns=["group", "sex"])
    tables = [_described("cohort", "The cohort", labels, list(members.values()), prepared, registry_counts)]
    primary = people.primary[: people.survivors].remove_unused_categories()
    if len(primary.categories):
        groups = {prepared.titled(name): primary == name for name in primary.categories} | {
            "Not stated": primary.isna()
        }
        found = {name: np.flatnonzero(own) for name, own in groups.items() if own.any()}
        labels, title = pd.DataFrame({"first_cancer": list(found)}), "The survivors, by first cancer"
        tables.append(_described("cohort_by_cancer", title, labels, list(found.values()), prepared, registry_counts))
    if people.died is None:
        return Part(tables)
    deaths = {key: registry_counts.followed.count(own[people.died[own]]) for key, own in members.items()}
    return Part.join([Part(tables), _mortality(prepared, registry_counts, (people.exit - people.entry) / YEAR, deaths)])


def _described(
    name: str,
    title: str,
    labels: pd.DataFrame,
    members: list[Ints],
    prepared: Prepared,
    registry_counts: RegistryCounts,
) -> Table:
    """Its last label goes with a small group."""
    people, count = prepared.people, registry_counts.followed.count
    size, (*outer, inner) = [(count(own),) for own in members], map(str, labels)
    columns = [
        *(Column(label, label.capitalize(), Kind.LABEL) for label in outer),
        Column(inner, inner.replace("_", " ").capitalize(), Kind.LABEL, size),
    ]
    frame = labels.copy()

    def counted(column: str, among: Mask) -> None:
        frame[column] = [np.count_nonzero(among[own]) for own in members]
        columns.append(Column(column, column.capitalize(), Kind.COUNT, [(count(own[among[own]]),) for own in members]))

    counted("people", np.ones(len(people), bool))
    if "sex" not in labels and FEMALE in people.sex.categories:
        counted("female", np.asarray(people.sex == FEMALE))
    for column, days in (("age_at_index", people.index - people.birth), ("age_at_exit", people.exit - people.birth)):
        frame[column] = [days[own].mean() / YEAR for own in members]
        columns.append(Column(column, f"Mean {column.replace('_', ' ')}", Kind.AVERAGE, size))
    frame["years"] = [round((people.exit - people.entry)[own].sum() / YEAR) for own in members]
    columns.append(Column("years", "Person-years", Kind.AVERAGE, size))
    if people.died is not None:
        counted("deaths", people.died)
    return Table(name, title, frame, tuple(columns), in_report=True)


def _mortality(
    prepared: Prepared, registry_counts: RegistryCounts, years: Floats, deaths: dict[tuple[str, str], int]
) -> Part:
    died, members = np.asarray(prepared.people.died), registry_counts.members
    curves = [
        Observed(
            {"sex": key[1], "group": key[0]},
            kaplan_meier(years[own], died[own]),
            registry_counts.followed.take(own),
            np.where(died[own], years[own], np.nan),
            (deaths[key],),
        )
        for key, own in members.items()
    ]
    time, grid = Column("years", "Years since entry", Kind.LABEL), np.arange(5.0, 125, 5)
    shown = observed_curves("survival", "Survival", curves, (SEX, GROUP), time, grid, prepared.settings.level)
    chart = Chart(
        "survival",
        "Survival from entry",
        "",
        Axis("years", time.title),
        Axis("median", "Alive (%)", 100, from_zero=False),
        "step",
        lower="lower",
        upper="upper",
        series="group",
        panels=("sex",),
        caption="Kaplan-Meier estimates from entry, with confidence limits.",
    )
    rows, counts, findings = list[tuple[object, ...]](), list[Counts](), []
    for sex in (sex for group, sex in members if group == "Controls" and ("Survivors", sex) in members):
        both = np.append(members["Survivors", sex], members["Controls", sex])
        if died[both].any():
            test = log_rank(years[both], died[both], (both >= prepared.people.survivors).astype(int))
            own, ledger = (deaths["Survivors", sex], deaths["Controls", sex]), registry_counts.ledger
            observed, scale = ledger.values[own[0]], np.take(ledger.values, own).sum() / np.take(ledger.true, own).sum()
            expected, chi_square, p = test.expected[0], test.chi_square, test.p
            if not ledger.are_exact(own) and chi_square > 0:
                variance = scale * (test.observed[0] - expected) ** 2 / chi_square
                expected, chi_square = scale * expected, (observed - scale * expected) ** 2 / variance
                p = float(chdtrc(1, chi_square))
            statement = Statement.of(
                "{sex} survivors had {observed} deaths; against their controls, log-rank p {p}.",
                sex=Label(sex),
                observed=Cell("log_rank", len(rows), "observed"),
                p=Cell("log_rank", len(rows), "p", p_in_words),
            )
            findings.append(statement)
            rows.append((sex, observed, expected, chi_square, max(p, SMALLEST_P)))
            counts.append(own)
    columns = (
        Column("sex", "Sex", Kind.LABEL),
        Column("observed", "Survivors' deaths", Kind.COUNT, [own[:1] for own in counts]),
        Column("expected", "Expected if alike", Kind.RATIO, counts),
        Column("chi_square", "Chi-square", Kind.RATIO, counts),
        Column("p", "p", Kind.RATIO, counts),
    )
    frame = pd.DataFrame(rows, columns=[column.name for column in columns])
    tests = Table("log_rank", "Mortality of survivors against controls", frame, columns, in_report=True)
    tables = [*shown.tables, tests] if rows else [*shown.tables]
    return Part(tables, [shown.chart(chart)], findings)
