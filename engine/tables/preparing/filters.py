"""Keeps the rows that a study asks for, and enters the others in the flow."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import listed, quoted
from obverse.engine.tables.checking.losses import only_among
from obverse.engine.tables.column import BLANK
from obverse.engine.tables.dataset import Dataset, FlowStep, Loss
from obverse.engine.tables.guessing.names import IDENTIFIER, is_named
from obverse.engine.tables.guessing.spellings import look_alikes
from obverse.engine.tables.preparing.placing import OUTSIDE, TOPOGRAPHY, UNREAD, place_rows, with_letter
from obverse.engine.tables.preparing.steps import take_columns, unseen_levels
from obverse.engine.tables.ranges import (
    PRESETS,
    code_spans,
)
from obverse.engine.tables.reading import Level
from obverse.engine.tables.settings import Source

COMMON, MOST_COMPARED = 16, 500
_HISTOLOGY = re.compile(r"histolog(?!y recode)|morpholog|hist/behav|^hist$", re.IGNORECASE)


def filter_rows(table: Dataset, uncut: Dataset, source: Source, unmatched: Sequence[Loss], task: Task) -> Dataset:
    """Leave out the rows that joins found no partner for, and then those that the filters exclude.

    Ranges look at `uncut`, the same rows before their values were cut into bands.
    """
    kept, flow, notes = np.ones(len(table), bool), list(table.flow), list(table.notes)
    wanted, losses = np.ones(len(table), bool), []

    def lose(rows: Mask, reason: str) -> None:
        if lost := int(np.count_nonzero(rows & kept)):
            flow.append(FlowStep(reason, lost, table.places[rows & kept]))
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
        *(only_among(loss, wanted) for loss in table.losses),
        *(only_among(replace(loss, table=table), wanted) for loss in unmatched),
        *(only_among(loss, wanted & matched) for loss in losses),
    ]
    table = replace(table, notes=tuple(notes), losses=tuple(loss for loss in losses if loss.rows.any()))
    if kept.all():
        return table
    unfiltered = table
    if not matched.all():
        columns = take_columns(table.by_name, np.flatnonzero(matched))
        unfiltered = replace(table, by_name=columns, flow=matched_flow, kept=table.places[matched])
    if np.array_equal(kept, matched):
        return unfiltered
    return replace(
        table,
        by_name=take_columns(table.by_name, np.flatnonzero(kept)),
        flow=tuple(flow),
        kept=table.places[kept],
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
    site, histology = ([name for name in table.columns if kind.search(name)] for kind in (TOPOGRAPHY, _HISTOLOGY))
    return (
        dict(zip([*site[:1], *histology[:1]], PRESETS, strict=False)) if site and _holds_codes(table, site[0]) else {}
    )


def _holds_codes(table: Dataset, name: str) -> bool:
    return any(code_spans(with_letter(cell)) for cell in table.column(name).cells.text[:20].to_pylist())
