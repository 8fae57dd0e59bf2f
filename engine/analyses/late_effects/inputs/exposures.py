"""Which survivors had which exposures, from when, and how much."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.answers import Answers, read_answers, read_doses, said_unknown
from obverse.engine.analyses.late_effects.inputs.causes import Exposed, Members
from obverse.engine.analyses.late_effects.inputs.doses import Doses, banded_doses
from obverse.engine.analyses.late_effects.inputs.persons import People
from obverse.engine.analyses.late_effects.inputs.rows import YEAR, RowFlow, named_in, read_periods
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.tables.dataset import Dataset

MOST_CAUSES = 5000


def read_exposures(data: Dataset, settings: LateEffectsStudy, people: People) -> Exposed:
    source = settings.exposures
    row_flow = RowFlow(data, source.restricted)
    person = people.of_rows(source.id, row_flow)
    row_flow.set_aside(person >= people.survivors, "Of a control", fault=False)
    conceived, entry = people.conceived[person], people.entry[person]
    counted = source.after_entry == "count" and settings.revision > 1
    lag, latest = round(settings.landmark_years * YEAR * 4) / 4, people.exit[person] if counted else entry

    def in_time(after_entry: Floats) -> np.ndarray:
        return after_entry + lag < latest

    dated = Answers(np.ones(len(data)), np.full(len(data), -np.inf))
    if source.date:
        first, last = read_periods(data, source.date, "date")
        row_flow.set_aside(last < conceived, "Dated before birth", column=source.date)
        dated = Answers.dated(first, last, entry, ~np.isnan(first) & ~said_unknown(data, source.date))
    too_late = "Dated after entry, and too late to count" if counted else "Dated after entry"
    row_flow.set_aside(~in_time(dated.after_entry), too_late, fault=False)

    def had(said: Answers, cause: np.ndarray | int) -> pd.DataFrame:
        after_entry = np.maximum(said.after_entry, dated.after_entry)
        rows = np.flatnonzero(row_flow.used & (said.had != 0) & in_time(after_entry))
        return pd.DataFrame(
            {
                "cause": np.broadcast_to(cause, len(data))[rows].astype(np.int64),
                "person": person[rows],
                "sure": ~np.isnan(said.had * dated.had)[rows],
                "since": after_entry[rows] + lag,
                "dose": np.nan if said.dose is None else said.dose[rows],
            }
        )

    if source.name:
        labels = named_in(data, source.name, "name", settings.revision == 1)
        row_flow.set_aside(labels.codes < 0, "No exposure named", fault=False)
        dose = read_doses(data, source.dose, "dose") if source.dose else None
        row_flow.set_aside(np.equal(dose, 0) if dose is not None else ~row_flow.used, "A dose of zero", fault=False)
        names, given = list(labels.categories), had(Answers(dated.had, dated.after_entry, dose), labels.codes)
    else:
        names = list(dict.fromkeys(data.find(name, "each") for name in source.each))
        given = pd.concat(
            had(read_answers(data, name, source, conceived, entry, row_flow.used), place)
            for place, name in enumerate(names)
        )
    row_flow.set_aside(np.isnan(dated.had), "Its date is unreadable, or too vague")
    row_flow.require_some("a survivor an exposure in time to count")
    pairs, sure = (given["cause"] * len(people) + given["person"]).to_numpy(), given["sure"].to_numpy()
    unsure = np.unique(np.setdiff1d(pairs[~sure], pairs[sure & np.isinf(given["since"])]) % len(people))
    return _exposed(given[sure], names, settings, people, row_flow, unsure)


def _exposed(
    given: pd.DataFrame,
    names: list[str],
    settings: LateEffectsStudy,
    people: People,
    row_flow: RowFlow,
    unsure: np.ndarray,
) -> Exposed:
    """`given` has a row for each time that a survivor had an exposure."""
    first = given.groupby(["cause", "person"])["since"].min()
    if not 0 < (count := len(first.index.unique("cause"))) <= MOST_CAUSES:
        problem = f"The survivors have {count:,} different exposures; from 1 to {MOST_CAUSES:,} can be searched."
        raise InputError(problem, "exposures.name" if settings.exposures.name else "exposures.each")
    cause, person = (first.index.get_level_values(level).to_numpy() for level in ("cause", "person"))
    present, starts = np.unique(cause, return_index=True)
    each = zip(present, np.split(person, starts[1:]), np.split(first.to_numpy(), starts[1:]), strict=True)
    members = {names[own]: Members(who, since) for own, who, since in each}
    doses: dict[str, Doses] = banded_doses(given, names, settings) if settings.revision > 1 else {}
    for name, own in list(doses.items()):
        # With hardly anyone unexposed, only its higher doses can be compared with its lower ones.
        if len(members[name].who) > 0.9 * people.survivors:
            higher = f"{name} of {own.cuts[-1]:g} or more"
            members[higher], doses[higher] = own.reaching[-1], own
    ordered = sorted(members, key=lambda name: (name.casefold(), name))
    with_doses = {place: doses[name] for place, name in enumerate(ordered) if name in doses}
    return Exposed(tuple(ordered), tuple(members[name] for name in ordered), row_flow, unsure, with_doses)
