"""Cells such as 'Unknown' among the times of recurrence, where only a blank means that there was none."""

import numpy as np

from obverse.engine.analyses.surveillance.cohort_settings import Patients
from obverse.engine.base.arrays import Mask
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.cells import Kind, fits
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.names import is_named

HALFWAY, LEFT_OUT = "taken to have recurred halfway through follow-up", "left out"
NO_RECURRENCE = "taken to have had no recurrence"
_SAYS_WHO = r"(had |any )?(recurred|recurrence|relapsed?)( (flag|status|event))?"
_MEANS_NONE = r"(?i)\b(none|not applicable|no recurrence|censored)\b|^\[z\]$"


def undated_recurrences(data: Dataset, source: Patients, role: str) -> Loss | None:
    """Its `fate` is the one that the study has chosen. A column that says who recurred leaves no doubt."""
    column = getattr(source, role)
    if column is None or getattr(source, f"had_{role.removesuffix('_time')}"):
        return None
    found, name = data.column(column, role), data.find(column)
    cells = found.cells
    unknown = cells.are(Kind.UNSTATED, Kind.WITHHELD) & ~found.blank_cells & ~fits(cells.text, _MEANS_NONE)
    unknown |= fits(cells.text, r"^\?$")
    flag, flagged = _flagged_without_time(data, source, name)
    if not (unknown.any() or flagged.any()):
        return None
    choices = {
        HALFWAY: ("They recurred: take half their follow-up", f"halfway for unknown {name}"),
        LEFT_OUT: ("Leave them out", f"without unknown {name}"),
        NO_RECURRENCE: ("They did not recur", f"none for unknown {name}"),
    }
    fate = next((fate for fate, (_, stored) in choices.items() if data.accepts(stored)), NO_RECURRENCE)
    *remedies, acceptance = (
        data.answer(title, {"accept": [*data.accepted, stored]}, assumed_before=own == NO_RECURRENCE)
        for own, (title, stored) in choices.items()
    )
    said = quoted(cells.text.filter(unknown).unique().to_pylist(), last="or") if unknown.any() else f"a yes in '{flag}'"
    return Loss(
        choices[fate][1],
        f"'{name}' is not known",
        data,
        unknown[found.codes] | flagged,
        name,
        role,
        fate=fate,
        remedies=remedies,
        acceptance=acceptance,
        doubt=f"If {said} is a recurrence without a time, that makes recurrence too rare, and so does leaving them out",
    )


def _flagged_without_time(data: Dataset, source: Patients, time: str) -> tuple[str, Mask]:
    """A column without a role that says who recurred, and those of them whose only time of recurrence is blank."""
    found, alone = data.column(time), not (source.locoregional_time and source.distant_time)
    blank = found.blank_cells[found.codes]
    for name in data.columns:
        if alone and name != time and is_named(_SAYS_WHO, name):
            yes = data.matches(name, [1, "Yes", "Y", "True"])
            # It must agree with the times that there are.
            if yes[~blank].sum() > 0.9 * (~blank).sum():
                return name, yes & blank
    return "", np.zeros(len(data), bool)


def unknown_recurrences(data: Dataset, source: Patients) -> list[Loss]:
    """Where the column that says who recurred does not know."""
    losses = []
    for role in ("had_locoregional", "had_distant"):
        if column := getattr(source, role):
            labels, name = data.labels(column, role), data.find(column)
            rows = labels.isin([label for label in labels.categories if is_unstated(label)])
            losses.append(Loss(f"unknown {name}", f"'{name}' is not known", data, rows, name, role, fate=NO_RECURRENCE))
    return losses
