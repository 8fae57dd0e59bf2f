"""Keeps the rows that a study asks for, and enters the others in the flow."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import listed, quoted
from obverse.engine.tables.ages import band_of, is_age
from obverse.engine.tables.cells import Kind
from obverse.engine.tables.column import BLANK, Column
from obverse.engine.tables.dataset import Dataset, FlowStep, Loss
from obverse.engine.tables.guessing.names import IDENTIFIER, is_named
from obverse.engine.tables.guessing.spellings import look_alikes
from obverse.engine.tables.preparing.steps import take_columns, unseen_levels
from obverse.engine.tables.ranges import (
    PRESETS,
    Range,
    Span,
    code_spans,
    lie_within,
    merged,
    morphology,
    parse_range,
    parse_ranges,
    share_values,
)
from obverse.engine.tables.reading import Level
from obverse.engine.tables.settings import Source

COMMON, MOST_COMPARED = 16, 500
OUTSIDE, INSIDE, ACROSS, UNREAD = range(4)
_TOPOGRAPHY = re.compile(r"prim\w*[ _.]?site|topogra|^p?site$", re.IGNORECASE)
_HISTOLOGY = re.compile(r"histolog(?!y recode)|morpholog|hist/behav|^hist$", re.IGNORECASE)


def filter_rows(table: Dataset, uncut: Dataset, source: Source, unmatched: Sequence[Loss], task: Task) -> Dataset:
    """Leave out the rows that joins found no partner for, and then those that the filters exclude.

    Ranges look at `uncut`, the same rows before their values were cut into bands.
    """
    kept, flow, notes = np.ones(len(table), bool), list(table.flow), list(table.notes)
    wanted, losses = np.ones(len(table), bool), []

    def lose(rows: Mask, reason: str) -> None:
        if lost := int(np.count_nonzero(rows & kept)):
            flow.append(FlowStep(reason, lost))
            kept[rows] = False

    def require_rows(name: str, step: str, condition: str, before: Mask) -> None:
        if not kept.any():
            held = table.labels(name)[before].remove_unused_categories().categories
            raise InputError(
                f"No row of {table.name} is left after keeping those where '{name}' is {condition}. "
                f"That column holds {'values such as ' if len(held) > 12 else ''}{quoted(held[:12], 12)}.",
                table.field(step),
            )

    for loss in unmatched:
        lose(loss.rows, f"No partner in {loss.table.name}")
    matched, matched_flow = kept.copy(), tuple(flow)
    for step, words in (("keep", ("", "not ")), ("drop", ("not ", ""))):
        for column, levels in getattr(source, step).items():
            task.check()
            name, before = table.find(column, step), kept.copy()
            said = listed(levels, last="or") if _can_be_named(table, name, levels, source) else "a listed value"
            excluded = has_levels(table, name, levels) == (step == "drop")
            lose(excluded, f"Filtered out: {name} is {words[1]}{said}")
            own = _level_losses(table, source, step, column, excluded)
            require_rows(name, step, words[0] + quoted(levels, last="or"), before)
            notes += unseen_levels(table, name, levels, step)
            wanted &= ~excluded | np.any([np.zeros_like(kept), *(loss.rows for loss in own)], axis=0)
            losses += own
    for column, ranges in source.ranges.items():
        task.check()
        name, before = uncut.find(column, "ranges"), kept.copy()
        place = place_rows(uncut, name, ranges, kept)
        said = "the listed ranges" if source.restricted and is_named(IDENTIFIER, name) else listed(ranges)
        lose(place == OUTSIDE, f"Filtered out: {name} is outside {said}")
        lose(place == UNREAD, f"Filtered out: {name} has no value to compare with {said}")
        require_rows(name, "ranges", f"in {listed(ranges, last='or')}", before)
        wanted &= place != OUTSIDE
        cause = f"'{name}' has no value to compare with its ranges"
        losses.append(Loss(f"blank {name}", cause, table, place == UNREAD, name, "ranges"))
    losses = [
        *(replace(loss, table=table, rows=loss.rows & wanted, among=wanted) for loss in unmatched if loss.acceptance),
        *(replace(loss, rows=loss.rows & wanted & matched, among=wanted & matched) for loss in losses),
    ]
    table = replace(table, notes=tuple(notes), losses=tuple(loss for loss in losses if loss.rows.any()))
    if kept.all():
        return table
    unfiltered = table
    if not matched.all():
        unfiltered = replace(table, by_name=take_columns(table.by_name, np.flatnonzero(matched)), flow=matched_flow)
    if np.array_equal(kept, matched):
        return unfiltered
    return replace(
        table,
        by_name=take_columns(table.by_name, np.flatnonzero(kept)),
        flow=tuple(flow),
        unfiltered=(unfiltered, np.flatnonzero(kept[matched])),
    )


def _level_losses(table: Dataset, source: Source, step: str, column: str, excluded: Mask) -> list[Loss]:
    """Blanks that a list of levels to keep leaves out, and other spellings of any listed level."""
    name, levels, stated = table.find(column), getattr(source, step)[column], source.stated(step)
    found, losses = table.column(name), []

    def listing(title: str, more: Sequence[str]) -> list[Answer]:
        return [table.answer(title, {step: {**stated, column: [*levels, *more]}})]

    if step == "keep" and (blank := found.blank_cells[found.codes] & excluded).any():
        cause = f"'{name}', which a filter looks at, is blank"
        losses.append(Loss(f"blank {name}", cause, table, blank, name, step, remedies=listing("Keep them", [BLANK])))
    if len(found.cells.kind) > MOST_COMPARED or found.is_number:
        return losses
    labels = found.labels()
    unlisted = labels[excluded == (step == "keep")].remove_unused_categories().categories
    if alike := look_alikes(unlisted, levels):
        doubt = f"{quoted(alike)} may mean the same as {quoted(dict.fromkeys(alike.values()))}, which '{step}' lists"
        remedies = listing("They mean the same", list(alike))
        cause, fate = f"'{name}' is spelt otherwise than in the filter", "left out" if step == "keep" else "kept"
        rows = labels.isin(list(alike))
        losses.append(Loss(f"spellings of {name}", cause, table, rows, name, step, None, fate, remedies, None, doubt))
    return losses


def _can_be_named(table: Dataset, name: str, levels: Sequence[Level], source: Source) -> bool:
    """The flow of rows is exported, and an identifier or a rare value in it could point to a person."""
    if not source.restricted:
        return True
    return (
        not is_named(IDENTIFIER, name)
        and len(levels) <= 12
        and all(has_levels(table, name, [one]).sum() >= COMMON for one in levels)
    )


def has_levels(table: Dataset, name: str, levels: Sequence[Level]) -> Mask:
    """A level that was recoded after the filter was set still means its rows."""
    rows = np.zeros(len(table), bool)
    for column in dict.fromkeys((table.column(name), table.as_written(name))):
        found = [column.find(level) for level in levels]
        rows |= np.any([np.zeros(len(column.cells.kind), bool), *found], axis=0)[column.codes]
        levels = [level for level, cells in zip(levels, found, strict=True) if not cells.any()]
    return rows


def preset_ranges(table: Dataset) -> dict[str, str]:
    """The columns that seem to hold ICD-O site and histology, each with its preset. Empty without a site."""
    site, histology = ([name for name in table.columns if kind.search(name)] for kind in (_TOPOGRAPHY, _HISTOLOGY))
    return (
        dict(zip([*site[:1], *histology[:1]], PRESETS, strict=False)) if site and _holds_codes(table, site[0]) else {}
    )


def _holds_codes(table: Dataset, name: str) -> bool:
    return any(code_spans(_with_letter(cell)) for cell in table.column(name).cells.text[:20].to_pylist())


def place_rows(table: Dataset, name: str, texts: Sequence[Level], live: Mask) -> NDArray[np.int8]:
    column, ranges = table.column(name), parse_ranges(texts)
    if doubt := table.doubt(name):
        raise doubt
    place = _place_cells(column, name, ranges)[column.codes]
    if (across := live & (place == ACROSS)).any():
        labels = quoted(table.labels(name)[across].unique())
        problem = f"{labels} lies partly inside {listed(texts)} and partly outside. Widen or narrow the range."
        raise table.error(name, across, problem, "ranges")
    return place


def _place_cells(column: Column, name: str, ranges: list[Range]) -> NDArray[np.int8]:
    cells, scale = column.cells, ranges[0].scale
    exact, whole = merged([one.span for one in ranges]), merged([one.whole_span for one in ranges])
    place = np.full(len(cells.kind), UNREAD, np.int8)
    if scale != "code":
        values = _values(column, scale, exact)
        spans = whole if is_age(name) else exact
        inside = np.any([(lower <= values) & (values < upper) for lower, upper in spans], axis=0)
        place[~np.isnan(values)] = np.where(inside, INSIDE, OUTSIDE)[~np.isnan(values)]
    bare_sites = scale == "code" and any(map(_TOPOGRAPHY.search, (name, column.heading)))
    unread = (place == UNREAD) & ~cells.are(Kind.MISSING) & (scale != "date")
    for cell, label in zip(np.flatnonzero(unread), cells.text.filter(unread).to_pylist(), strict=True):
        spans = code_spans(_with_letter(label) if bare_sites else label) if scale == "code" else _number_spans(label)
        if spans:
            place[cell] = INSIDE if lie_within(spans, whole) else ACROSS if share_values(spans, whole) else OUTSIDE
    return place


def _values(column: Column, scale: str, spans: list[Span]) -> NDArray[np.float64]:
    """Each distinct cell as one point on the scale, or NaN."""
    cells = column.cells
    if scale == "date":
        return np.where(np.isnat(column.days), np.nan, column.days.astype(np.int64))
    if column.is_date:
        return np.where(np.isnat(cells.day), np.nan, cells.day.astype("datetime64[Y]").astype(np.int64) + 1970)
    known = cells.number[~np.isnan(cells.number)]
    # 80703 is the histology 8070 with its behaviour.
    if spans[0][0] >= 8000 and spans[-1][1] < 10_000 and ((known >= 80_000) & (known < 100_000)).all():
        return cells.number // 10
    return cells.number


def _number_spans(label: str) -> list[Span]:
    if (histology := morphology(label)) is not None:
        return [(histology, histology + 1)]
    if band := band_of(label):
        return [(band.lower, band.upper)]
    found = parse_range(label)
    return [found.whole_span] if found and found.scale == "number" else []


def _with_letter(label: str) -> str:
    """Registries store the site C09.9 as 99, 099 or 09.9."""
    return f"C{label.replace('.', ''):0>3}" if re.fullmatch(r"\d{1,3}|\d\d?\.\d", label) else label
