"""The one look at every loss of rows that the study did not ask for."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import counted, quoted
from obverse.engine.tables.dataset import Dataset, Loss, Remark

LARGE_SHARE, FEWEST_ROWS = 0.1, 5
MOST_OUTCOMES = 12


def blank_in(
    data: Dataset,
    column: str,
    role: str,
    rows: Mask | None = None,
    fate: str = "left out",
    remedies: Sequence[Answer] = (),
) -> Loss:
    """The rows that lack a value in a column that they need. Without `rows`, those where it is blank."""
    found = data.column(column, role)
    rows = found.blank_cells[found.codes] if rows is None else rows
    name = data.find(column)
    return Loss(f"blank {name}", f"'{name}' is blank", data, rows, name, role, fate=fate, remedies=remedies)


def lacking(data: Dataset, roles: Mapping[str, Iterable[str | None]]) -> list[Loss]:
    """For columns in which a blank is in order: the rows of any stacked file that has nothing else there."""
    losses = []
    for role, columns in roles.items():
        for column in filter(None, columns):
            origin = data.column(column, role).origin
            if len(origin.files) > 1:
                loss = blank_in(data, column, role, fate="taken to have none")
                empty = np.bincount(origin.file, ~loss.rows) == 0
                losses.append(replace(loss, rows=empty[origin.file]))
    return losses


def only_among(loss: Loss, wanted: Mask) -> Loss:
    """A row that would go unused anyway is no loss."""
    return replace(loss, rows=loss.rows & wanted, among=wanted)


def review_losses(data: Dataset, losses: Iterable[Loss], outcome: str | None = None) -> Dataset:
    """Ask about each loss that could bias the result, and remark on them all.

    A loss could if it takes a tenth of the rows, alone or with the others; nearly all of one file; half of those
    with one outcome, or three times their share of the rest; or rows that were probably meant to stay.

    Parameters
    ----------
    data : Dataset
        Its own losses, in joining and filtering, are reviewed too.
    losses : iterable of Loss
        Those of the analysis.
    outcome : str, optional
        The column whose groups should lose alike.

    Returns
    -------
    Dataset
        The same rows, with a remark for each loss.

    Raises
    ------
    InputError
        With the answers to choose from, unless the study has stored one.
    """
    losses = [loss for loss in (*data.losses, *losses) if loss.rows.any()]
    unanswered = [loss for loss in losses if not (loss.answered or data.accepts(loss.name))]
    for loss in unanswered:
        if concern := _concern(loss, outcome):
            _ask(data, loss, concern)
    if len(unanswered) > 1 and _is_large(_share_together(unanswered), sum(int(loss.rows.sum()) for loss in unanswered)):
        _ask(data, max(unanswered, key=_share), "With the other losses, that could bias the result.")
    for loss in losses:
        text = f"In {data.name}, {_extent(loss)} {_were(loss)} {loss.fate}: {loss.cause}."
        data = data.with_remark(Remark(text, f"In {data.name}, some rows were {loss.fate}: {loss.cause}.", True))
    return replace(data, losses=())


def _ask(data: Dataset, loss: Loss, concern: str) -> None:
    problem = f"{_extent(loss)} would be {loss.fate}, because {loss.cause}. {concern}"
    error = loss.table.error(loss.column, loss.rows, problem, loss.field)
    if loss.acceptance is not None:
        raise InputError(error.message, error.field, answers=[*loss.remedies, loss.acceptance])
    going_on = "Leave them out" if loss.fate == "left out" else "Go on as it is"
    data.confirm(loss.name, error, "They mean something else" if loss.doubt else going_on, loss.remedies)


def _concern(loss: Loss, outcome: str | None) -> str:
    if loss.doubt:
        return f"{loss.doubt}."
    among = np.ones(len(loss.rows), bool) if loss.among is None else loss.among
    origin = loss.table.column(loss.column).origin
    sizes, lost = (np.bincount(origin.file[rows], minlength=len(origin.files)) for rows in (among, loss.rows))
    if np.count_nonzero(sizes) > 1 and (emptied := (lost > 0) & (lost >= 0.9 * sizes)).any():
        files = quoted(np.array(origin.files)[emptied])
        return f"That is all or nearly all of {files}, which may lack the column or call it otherwise."
    if outcome is not None and loss.table.has(outcome) and len(loss.table.column(outcome).cells.kind) < 1000:
        labels = loss.table.labels(outcome)
        levels = len(labels.categories)
        sizes, lost = (np.bincount(labels.codes[rows] + 1, minlength=levels + 1)[1:] for rows in (among, loss.rows))
        share, of_the_rest = lost / np.maximum(sizes, 1), (lost.sum() - lost) / np.maximum(sizes.sum() - sizes, 1)
        uneven = (share >= 0.5) & (lost >= 2) | (share >= LARGE_SHARE) & (lost >= FEWEST_ROWS) & (
            share > 3 * of_the_rest
        )
        if levels <= MOST_OUTCOMES and (uneven := uneven & (share > of_the_rest)).any():
            worst = int(np.argmax(share * uneven))
            group = f"'{outcome}' is '{labels.categories[worst]}'"
            return f"That is {share[worst]:.0%} of those where {group}, which would bias the result."
    return "So many could bias the result." if _is_large(_share(loss), int(loss.rows.sum())) else ""


def _is_large(share: float, rows: int) -> bool:
    return share >= 0.5 or (share >= LARGE_SHARE and rows >= FEWEST_ROWS)


def _share(loss: Loss) -> float:
    return float(loss.rows.sum() / (len(loss.rows) if loss.among is None else loss.among.sum()))


def _share_together(losses: Sequence[Loss]) -> float:
    """Losses of one table overlap, and those of the steps that follow one another compound."""
    by_table: dict[int, Loss] = {}
    for loss in losses:
        earlier = by_table.get(len(loss.rows), loss)
        by_table[len(loss.rows)] = replace(earlier, rows=earlier.rows | loss.rows)
    return float(1 - np.prod([1 - _share(loss) for loss in by_table.values()]))


def _extent(loss: Loss) -> str:
    share = _share(loss)
    return f"{counted(int(loss.rows.sum()), 'row')} ({f'{share:.0%}' if share >= 0.01 else 'under 1%'})"


def _were(loss: Loss) -> str:
    return "was" if loss.rows.sum() == 1 else "were"
