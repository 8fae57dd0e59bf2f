"""The same study for each level of a column, such as a registry, with one table and figure of them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from obverse.engine.base.errors import InputError
from obverse.engine.base.settings import Settings
from obverse.engine.base.task import Task
from obverse.engine.base.wording import counted, listed, quoted
from obverse.engine.results.ledger import PUBLIC, Ledger
from obverse.engine.results.phrases import Label, Phrase
from obverse.engine.results.result import Check, Column, Kind, Result
from obverse.engine.results.stacking import stacked_tables
from obverse.engine.results.statements import Cell, Statement
from obverse.engine.study.study import Study
from obverse.engine.tables.levels import level_key
from obverse.engine.tables.load import load_table
from obverse.engine.tables.settings import Source

NAME, MOST_SUBGROUPS = "subgroup", 24
_IN_PANELS = ("band", "interval", "line", "step")


def subgroups(study: Study, task: Task) -> dict[str, Study]:
    """Every input that has the column is filtered. The others are shared."""
    if (column := study.settings.each) is None:
        return {}
    tables = {key: (source, load_table(source, study.folder, task, key)) for key, source in _sources(study.settings)}
    if not (having := {key: pair for key, pair in tables.items() if pair[1].has(column)}):
        raise InputError(f"No input has the column '{column}'.", "each")
    for key in (key for key in study.analysis.divided_together if key not in having):
        problem = f"{tables[key][1].name} has no column '{column}', so it would count everyone at each of its levels."
        raise InputError(problem, "each")
    for key in (key for key in study.analysis.shared_by_same_people if key in tables and key not in having):
        data = tables[key][1]
        problem = (
            f"{data.name} has no column '{column}', so each of its levels would get the same {key}. That is right for "
            "kinds of disease in the same people. For places or groups of people, it makes their risks wrong."
        )
        data.confirm(f"same in each {column}", InputError(problem, "each"), f"The {key} is the same in each: share it")
    naming = [having[key][1] for key in study.analysis.divided_together or [next(iter(having))]]
    by_key = {level_key(level): level for data in reversed(naming) for level in data.stated_levels(column)}
    levels = sorted(by_key.values(), key=level_key)
    if not 1 < len(levels) <= MOST_SUBGROUPS:
        raise InputError(
            f"'{column}' has {counted(len(levels), 'level')}, where 2 to {MOST_SUBGROUPS} are needed.", "each"
        )

    def keeping(source: Source, level: str) -> dict[str, object]:
        others = {
            name: own for name, own in (source.stated("keep") or {}).items() if level_key(name) != level_key(column)
        }
        return others | {column: [level]}

    return {
        level: study.changed({"each": None} | {f"{key}.keep": keeping(own, level) for key, (own, _) in having.items()})
        for level in levels
    }


def _sources(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Source]]:
    for name, value in settings:
        for key, own in (
            ((f"{name}.{place}", one) for place, one in enumerate(value))
            if isinstance(value, tuple)
            else [(name, value)]
        ):
            if isinstance(own, Source):
                yield prefix + key, own
            elif isinstance(own, Settings):
                yield from _sources(own, f"{prefix}{key}.")


def with_subgroups(
    whole: Result, column: str, studies: Mapping[str, Study], run: Callable[[Study], Result], task: Task
) -> Result:
    """A level that cannot be analysed is left out, with a caution."""
    parts, failures = {}, {}
    for level, own in studies.items():
        try:
            parts[level] = run(own)
        except InputError as problem:
            failures[level] = problem.message
    if failures and not parts:
        level, message = next(iter(failures.items()))
        raise InputError(f"No level of '{column}' can be analysed alone. For '{level}': {message}", "each")
    return _joined(whole, column, parts, failures, whole.ledger, task) if parts else whole


def _joined(
    whole: Result, column: str, parts: Mapping[str, Result], failures: Mapping[str, str], ledger: Ledger, task: Task
) -> Result:
    """All enter their counts in one ledger, since the levels could be subtracted from the whole."""
    shown = whole if ledger is whole.ledger else _again(whole, ledger, task)
    each = {level: _again(one, ledger, task) for level, one in parts.items()}
    checks = [_caution(column, failures)] if failures else []
    again = partial(_joined, whole, column, parts, failures)
    chart = next((one for one in shown.charts if one.mark in _IN_PANELS and one.group == "Estimates"), None)
    each = {level: one for level, one in each.items() if chart and len(one.get(chart.table, ()))}
    if chart is None or not each:
        text = f"No level of '{column}' has any estimate to compare."
        return replace(
            shown, checks=(*shown.checks, *checks, Check("Subgroups", "caution", Statement.public(text))), again=again
        )
    tables, start = [one.table(chart.table) for one in each.values()], 0
    naming = [one.people or PUBLIC for one, table in zip(each.values(), tables, strict=True) for _ in table.frame.index]
    table = stacked_tables(tables, Column(NAME, column, Kind.LABEL, naming), list(each))
    table = replace(
        table,
        name="subgroups",
        title=Phrase(chart.title, ", by ", Label(column)),
        caption=f"{table.title}. The file subgroups.csv has every row.",
        plot_only=False,
        in_report=chart.mark in ("band", "interval"),  # a curve has too many rows
        printed_rows=chart.where,
    )
    for one, own in zip(each.values(), tables, strict=True):
        if doubts := [check for check in one.checks if check.status != "pass"]:
            titles = listed(dict.fromkeys(check.title for check in doubts), 12)
            statement = Statement.of(
                "For {level} alone, these do not pass: {titles}.",
                level=Cell("subgroups", start, NAME, Label),
                titles=titles,
            )
            status = max(doubts, key=lambda check: check.status == "fail").status
            checks.append(Check("Subgroups", status, statement.filled_from({"subgroups": table.frame}), "subgroups"))
        start += len(own.frame)
    method = Statement.public(
        f"The analysis was repeated for each level of '{column}', on that level's rows of every input with the column. "
        "Any other input was used whole for each level."
    )
    placed: dict[str, Any] = {"panels": (*chart.panels, NAME)} if chart.series else {"series": NAME}
    chart = replace(
        chart,
        name="subgroups",
        title=table.title,
        table="subgroups",
        overlays=(),
        scores=None,
        words={**chart.words, NAME: column},
        **placed,
    )
    return replace(
        shown,
        tables=(*shown.tables, table),
        charts=(*shown.charts, chart),
        checks=(*shown.checks, *checks),
        notes=tuple(
            replace(one, statements=(*one.statements, method)) if one.heading == "Methods" else one
            for one in shown.notes
        ),
        again=again,
    )


def _again(result: Result, ledger: Ledger, task: Task) -> Result:
    assert result.again is not None
    return result.again(ledger, task)


def _caution(column: str, failures: Mapping[str, str]) -> Check:
    harmless = Statement.public(f"Some levels of '{column}' cannot be analysed alone, and are left out.")
    text = f"{quoted(failures)} cannot be analysed alone. {next(iter(failures.values()))}"
    return Check("Subgroups", "caution", Statement(text, instead=harmless))
