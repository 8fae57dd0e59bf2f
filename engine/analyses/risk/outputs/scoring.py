"""The risks of a table of new profiles. A row that cannot be answered gets the reason, and no number."""

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.covariates import NotAmongCases, distinct_rows
from obverse.engine.analyses.risk.model.estimates import LEVEL
from obverse.engine.analyses.risk.model.inversion import TITLES
from obverse.engine.analyses.risk.model.questions.calculator import ANSWERED, Calculator, Question
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.results.ledger import PUBLIC, Counts
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, together

_BATCH = 256
_SCORED = (*ANSWERED, "share")


def score_profiles(calculator: Calculator, task: Task) -> Part:
    prepared = calculator.prepared
    data, source = prepared.data["profiles"], prepared.settings.profiles
    assert source is not None
    labels = {one.name: data.labels(one.name) for one in prepared.covariates if data.has(one.name)}
    distinct, profile = distinct_rows([np.asarray(own.codes, np.int64) for own in labels.values()])
    notes = np.full(len(distinct), "", object)
    asked: dict[Question, list[int]] = {}
    for place, codes in enumerate(distinct):
        values = {
            name: own.categories[code] for (name, own), code in zip(labels.items(), codes, strict=True) if code >= 0
        }
        try:
            asked.setdefault(calculator.parse_profile(values), []).append(place)
        except InputError as problem:
            notes[place] = problem.brief if isinstance(problem, NotAmongCases) else problem.message

    exposure, questions = prepared.exposure, list(asked)
    keys, levels = list(exposure.keys(*_SCORED)), len(exposure.levels) if exposure.named else 1
    limits = np.full((len(distinct), len(keys), 3), np.nan)
    counts: list[Counts] = [PUBLIC] * len(distinct)
    for start in range(0, len(questions), _BATCH):
        task.report("Scoring the profiles", start / len(questions))
        batch = questions[start : start + _BATCH]
        found = calculator.answer(batch)
        for row, question in enumerate(batch):
            each = [found[key] for key in keys]
            marks = [mark for one in each for mark in one.marks[row]]
            limits[asked[question]] = [one.limits[row] for one in each]
            notes[asked[question]] = "; ".join(dict.fromkeys(mark.text for mark in marks if mark.text))
            for place in asked[question]:
                counts[place] = together([*(one.counts[row] for one in each), *(mark.counts for mark in marks)])

    # Named levels each get a row for every profile.
    numbers, rows = limits[profile].reshape(len(profile) * levels, -1, 3), np.repeat(np.arange(len(profile)), levels)
    profile = profile[rows]
    own, behind = Kind.RECORD if source.restricted else Kind.LABEL, [counts[place] for place in profile]
    given = {
        "row": data.column(data.columns[0]).origin.row,
        **({"id": data.labels(source.id, "id")} if source.id else {}),
    }
    frame = pd.DataFrame({**given, **{name: values for name, values in labels.items() if name not in given}})
    frame = frame.iloc[rows].reset_index(drop=True)
    columns = [Column(str(name), str(name), own) for name in frame]
    if exposure.named:
        frame[LEVEL] = pd.Categorical(np.resize(exposure.levels, len(frame)), exposure.levels)
        columns.append(Column(LEVEL, "Exposure", Kind.LABEL))
    for index, name in enumerate(_SCORED if exposure.named else map(str, keys)):
        for end, (suffix, title) in enumerate((("", TITLES[name]), ("_lower", "Lower"), ("_upper", "Upper"))):
            frame[name + suffix] = numbers[:, index, end]
            columns.append(Column(name + suffix, title, Kind.POOLED, behind))
    frame["note"] = notes[profile].astype(str)
    columns.append(Column("note", "Note", Kind.POOLED, behind, instead=[""] * len(frame)))
    return Part([Table("profile_risks", "Risks of the profiles", frame, tuple(columns))])
