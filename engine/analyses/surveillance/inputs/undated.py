"""Cells such as 'Unknown' among the times of recurrence, where only a blank means that there was none."""

from obverse.engine.analyses.surveillance.cohort_settings import Patients
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.cells import Kind, fits
from obverse.engine.tables.dataset import Dataset, Loss

HALFWAY, LEFT_OUT = "taken to have recurred halfway through follow-up", "left out"
NO_RECURRENCE = "taken to have had no recurrence"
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
    if not unknown.any():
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
    said = quoted(cells.text.filter(unknown).unique().to_pylist(), last="or")
    return Loss(
        choices[fate][1],
        f"'{name}' is not known",
        data,
        unknown[found.codes],
        name,
        role,
        fate=fate,
        remedies=remedies,
        acceptance=acceptance,
        doubt=f"If {said} is a recurrence without a time, that makes recurrence too rare, and so does leaving them out",
    )


def unknown_recurrences(data: Dataset, source: Patients) -> list[Loss]:
    """Where the column that says who recurred does not know."""
    losses = []
    for role in ("had_locoregional", "had_distant"):
        if column := getattr(source, role):
            labels, name = data.labels(column, role), data.find(column)
            rows = labels.isin([label for label in labels.categories if is_unstated(label)])
            losses.append(Loss(f"unknown {name}", f"'{name}' is not known", data, rows, name, role, fate=NO_RECURRENCE))
    return losses
