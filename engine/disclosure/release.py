"""The one step between a result and the files that leave the enclave."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PureWindowsPath

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.base.task import Task
from obverse.engine.base.wording import counted, listed
from obverse.engine.disclosure.profiles import policy
from obverse.engine.disclosure.study_copy import released_settings
from obverse.engine.disclosure.suppression import Suppression, suppress
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import (
    Cell,
    Column,
    Counts,
    Draws,
    Kind,
    Ledger,
    Provenance,
    Result,
    Statement,
    Table,
)

ON_REQUEST = "is about single people, and was included on request."
NO_RULE = "No count here comes from a restricted input, so small counts are shown."
GAPS = "Some values are withheld to protect small counts."
WITHHELD = "Withheld"
NOTE = Column("note", "Note", Kind.POOLED)


@dataclass(frozen=True)
class Release:
    """A result after disclosure control, with an account of what was done to it."""

    result: Result
    """Only what may leave."""
    withheld: tuple[str, ...]
    """Sentences that say what was withheld. They may leave too."""
    rule: str
    """The rule that was applied, in words."""


@dataclass(frozen=True)
class _Released:
    table: Table
    intact: Mapping[str, NDArray[np.bool_]]
    """For each column, the rows of the original table whose cell leaves as it is."""
    rounded: Mapping[str, NDArray[np.bool_]]
    lost_labels: frozenset[str]
    withheld: tuple[str, ...]


def release(result: Result, records: bool = False, task: Task | None = None, profile: str | None = None) -> Release:
    """Apply statistical disclosure control to a result, and return what may leave.

    Small restricted counts and their secondary suppressions are blanked, with every value and draw derived from them.
    Rows with a rare label are left out, other counts are rounded if the profile says so, and figures and sentences are
    cut to match. The result passed in is not changed.

    Parameters
    ----------
    result : Result
    records : bool, default False
        Whether to include tables about single people.
    task : Task, optional
        For progress and cancellation.
    profile : str, optional
        The name of a disclosure profile. Without it, the site's default applies.

    Returns
    -------
    Release
        Its result has an empty ledger, since that holds the true counts.

    Raises
    ------
    InputError
        If the profile is unknown, the site requires another, or the site's policy cannot be read.
    """
    site = policy()
    rules, restricted = site.choose(profile), np.array(result.ledger.restricted, bool)
    suppression = suppress(result.ledger, task or Task(), rules.largest_small)
    if rules.withhold_zeros:
        zeros = restricted & np.equal(result.ledger.values, 0)
        suppression = replace(suppression, withheld=suppression.withheld | zeros)
    tables: dict[str, _Released] = {}
    withheld: list[str] = []
    rule = rules.rule if restricted.any() else NO_RULE
    for table in result.tables:
        if table.about_people:
            if not records:
                withheld.append(f"{_named(table)} is about single people, and was left out.")
                continue
            rule += f" {_named(table)} {ON_REQUEST}"
        tables[table.name] = _release_table(table, suppression, restricted, rules.round_to)
        withheld += tables[table.name].withheld

    def intact(cell: Cell) -> bool:
        rows = tables[cell.table].intact.get(cell.column) if cell.table in tables else None
        return rows is not None and bool((rows & ~tables[cell.table].rounded.get(cell.column, np.False_))[cell.row])

    reworded = False

    def cleared(statement: Statement | None) -> Statement | None:
        nonlocal reworded
        while statement and (not all(map(intact, statement.cells)) or (statement.undeclared and restricted.any())):
            statement, reworded = statement.instead, True
        return statement and Statement(statement.text)

    charts = _release_charts(result.charts, result, tables)
    drawn = {chart.name for chart in charts}
    withheld += [f"The figure '{chart.title}' was left out." for chart in result.charts if chart.name not in drawn]
    notes = (replace(group, statements=tuple(filter(None, map(cleared, group.statements)))) for group in result.notes)
    release_checksums = not (suppression.small.any() or (rules.round_to > 1 and restricted.any()))
    shown = {label for one in tables.values() for label in _labels(one.table.frame[_label_names(one.table)])}
    lost = {label for one in tables.values() for label in one.lost_labels} - shown
    settings = released_settings(result.provenance.settings, shown, lost, bool(restricted.any()))
    settings["export"] = {"disclosure": profile or site.default}
    inputs = tuple(
        (PureWindowsPath(name).name, checksum if release_checksums else "")
        for name, checksum in result.provenance.inputs
    )
    released = Result(
        title=result.title,
        headline=cleared(result.headline) or Statement("The main finding rests on withheld values, and is not shown."),
        tables=tuple(one.table for one in tables.values()),
        charts=charts,
        checks=tuple(
            replace(
                check,
                statement=cleared(check.statement)
                or Statement("The details rest on withheld values, and are not shown."),
                chart=check.chart if check.chart in drawn else None,
            )
            for check in result.checks
        ),
        notes=tuple(group for group in notes if group.statements),
        draws=tuple(_release_draws(draws, suppression) for draws in result.draws),
        ledger=Ledger(),
        provenance=Provenance(dict(result.provenance.versions), inputs, settings),
        simulated=result.simulated,
        findings=tuple(filter(None, map(cleared, result.findings))),
    )
    if reworded:
        withheld.append("Sentences that quote withheld values were reworded or left out.")
    if inputs and not release_checksums:
        withheld.append("The inputs' checksums were left out, since they could confirm a guess at a withheld count.")
    if not suppression.complete:
        withheld.append(
            "Released zeros and public counts narrow down some withheld counts, whatever else is withheld. Wider "
            "groups may avoid that."
        )
    return Release(released, tuple(withheld), rule)


def _named(table: Table) -> str:
    return f"The data behind the figure '{table.title}'" if table.plot_only else f"The table '{table.title}'"


def _rows_using(counts: Sequence[Counts], entries: NDArray[np.bool_], rows: int) -> NDArray[np.bool_]:
    """The rows whose counts include one of these entries."""
    if len(counts) != rows:
        raise AssertionError("counts are not declared for every row")
    flagged = set(np.flatnonzero(entries).tolist())
    return np.array([not flagged.isdisjoint(row) for row in counts], dtype=bool)


def _rounded(values: pd.Series, rows: NDArray[np.bool_], kind: Kind, base: int) -> tuple[pd.Series, NDArray[np.bool_]]:
    """With the rows whose count no sentence may now quote."""
    if values.dtype.kind == "f" and kind != Kind.COUNT:
        two_digits = values.map(lambda value: float(f"{value:.2g}"), na_action="ignore")
        return values.mask(rows, two_digits), np.zeros_like(rows)
    if values.dtype.kind in "iuf":
        return values.mask(rows, (values + base // 2) // base * base), rows
    counts = rows & values.astype("str").str.fullmatch(r"\d+", na=False).to_numpy(bool)
    texts = [
        str((int(text) + base // 2) // base * base) if count else text
        for text, count in zip(values, counts, strict=True)
    ]
    return (pd.Series(texts, dtype="str") if counts.any() else values), counts


def _release_table(table: Table, suppression: Suppression, restricted: NDArray[np.bool_], round_to: int) -> _Released:
    rows = len(table.frame)
    kept = np.ones(rows, dtype=bool)
    cells: dict[str, pd.Series] = {}
    hidden: dict[str, NDArray[np.bool_]] = {}
    blanked: list[str] = []
    rounded: dict[str, NDArray[np.bool_]] = {}
    for column in table.columns:
        values, hide = table.frame[column.name].reset_index(drop=True), np.zeros(rows, dtype=bool)
        if round_to > 1 and column.counts is not None and column.kind != Kind.LABEL:
            values, rounded[column.name] = _rounded(
                values, _rows_using(column.counts, restricted, rows), column.kind, round_to
            )
        if column.counts is None:
            if column.kind in (Kind.COUNT, Kind.DERIVED):
                raise AssertionError(f"{table.name}.{column.name} does not declare its counts")
        elif column.kind == Kind.LABEL:
            kept &= ~_rows_using(column.counts, suppression.small, rows)
        elif (hide := _rows_using(column.counts, suppression.withheld, rows)).any():
            if column.instead is None:
                values = _blank(values, hide)
                blanked.append(column.name)
            else:
                values = values.astype("str").mask(hide, pd.Series(column.instead, dtype="str"))
        cells[column.name], hidden[column.name] = values, hide

    columns = tuple(replace(column, counts=None, instead=None) for column in table.columns)
    withheld = []
    if shown_blank := [name for name in blanked if name != NOTE.name and (hidden[name] & kept).any()]:
        gone = [", ".join(name for name in shown_blank if hidden[name][row]) for row in range(rows)]
        if NOTE.name not in cells:
            cells[NOTE.name], columns = pd.Series([""] * rows), (*columns, NOTE)
        cells[NOTE.name] = pd.Series(
            "; ".join(filter(None, [note, names and f"withheld: {names}"]))
            for note, names in zip(cells[NOTE.name].astype("str").fillna(""), gone, strict=True)
        )
        affected = int((np.array(gone, dtype=bool) & kept).sum())
        where = f" in {affected:,} of its {counted(int(kept.sum()), 'row')}" if rows > 1 else ""
        withheld.append(f"{_named(table)} has values withheld{where}: {listed(shown_blank, most=12)}.")
    if not kept.all():
        withheld.append(f"{_named(table)} leaves out rows whose label is rare enough to point to a person.")

    frame = pd.DataFrame({name: _only_rows(values, kept) for name, values in cells.items()})
    labels = _label_names(table)
    return _Released(
        replace(table, frame=frame, columns=columns),
        {name: kept & ~hide for name, hide in hidden.items()},
        rounded,
        frozenset(_labels(table.frame[labels]) - _labels(frame[labels])),
        tuple(withheld),
    )


def _blank(values: pd.Series, hide: NDArray[np.bool_]) -> pd.Series:
    """Whole numbers stay whole. They are overwritten first, since a nullable array only masks what it held."""
    if values.dtype.kind in "iub":
        nullable = values.astype("boolean" if values.dtype.kind == "b" else "Int64")
        return nullable.mask(hide, False if values.dtype.kind == "b" else 0).mask(hide)
    return values.mask(hide)


def _only_rows(values: pd.Series, kept: NDArray[np.bool_]) -> pd.Series:
    values = values[kept].reset_index(drop=True)
    values.attrs = {}
    return values.cat.remove_unused_categories() if isinstance(values.dtype, pd.CategoricalDtype) else values


def _label_names(table: Table) -> list[str]:
    return [column.name for column in table.columns if column.kind == Kind.LABEL]


def _labels(frame: pd.DataFrame) -> set[str]:
    return {str(label) for _, labels in frame.items() for label in labels.unique()}


def _release_charts(charts: Sequence[Chart], result: Result, tables: Mapping[str, _Released]) -> tuple[Chart, ...]:
    released = []
    for chart in charts:
        if _can_draw(chart, tables.get(chart.table)):
            own = _release_chart(chart, result[chart.table], tables[chart.table])
            overlays = _release_charts(chart.overlays, result, tables)
            if overlays or not _emptied(own, tables[chart.table].table.frame):
                released.append(replace(own, overlays=overlays))
    return tuple(released)


def _emptied(chart: Chart, frame: pd.DataFrame) -> bool:
    values = frame.loc[chart.shows(frame), list(filter(None, [chart.y.column, chart.lower, chart.upper]))]
    return chart.missing == WITHHELD and not values.notna().any(axis=None)


def _can_draw(chart: Chart, released: _Released | None) -> bool:
    needed = [chart.x.column, chart.y.column, chart.lower, chart.upper, chart.series, chart.panel_rows, chart.marked]
    return released is not None and all(
        name in released.table.frame for name in [*filter(None, needed), *chart.panels, *chart.where]
    )


def _release_chart(chart: Chart, frame: pd.DataFrame, released: _Released) -> Chart:
    """A figure's description names labels too, and must forget those whose rows have gone."""

    def known[T](by_label: Mapping[str, T]) -> dict[str, T]:
        return {label: value for label, value in by_label.items() if label not in released.lost_labels}

    def axis(old: Axis) -> Axis:
        return replace(old, positions=old.positions and known(old.positions))

    gaps = ~(released.intact[chart.x.column] & released.intact[chart.y.column]) & chart.shows(frame)
    return replace(
        chart,
        caption=f"{chart.caption} {GAPS}".strip() if gaps.any() else chart.caption,
        missing=WITHHELD if gaps.any() else chart.missing,
        x=axis(chart.x),
        y=axis(chart.y),
        where={name: tuple(known(dict.fromkeys(labels))) for name, labels in chart.where.items()},
        words=known(chart.words),
        banded_panels=chart.banded_panels - released.lost_labels,
        details=tuple(name for name in chart.details if name in released.table.frame),
    )


def _release_draws(draws: Draws, suppression: Suppression) -> Draws:
    hide = _rows_using(draws.counts, suppression.withheld, len(draws.strata))
    values = np.where(hide, np.nan, draws.values) if hide.any() else draws.values
    return replace(draws, values=values, counts=[()] * len(draws.strata))
