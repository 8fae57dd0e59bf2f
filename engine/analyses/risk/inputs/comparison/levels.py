"""Whether each level of the exposure means the same in the cases and the survey, and whether any is left out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np

from obverse.engine.analyses.risk.inputs.comparison.filters import before_filters, filters_on, refiltered
from obverse.engine.analyses.risk.inputs.exposure import NOT_KNOWN, ExposureColumn, exposure_columns, means_unknown
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.source_settings import ExposureSource
from obverse.engine.analyses.risk.stratification.nhanes import meaning
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.dataset import Dataset, Remark
from obverse.engine.tables.levels import level_key

FILTERED = ""
NOTABLE_SHARE, NOTABLE_SHARE_OF_A_CODE = 0.02, 0.1
_MOST_CODES = 12
_CODE_FOR_UNKNOWN = r"-\d+|7+|8+|9+[78]?"
_SYNONYMS = {
    "former": r"ex|past|previous(ly)?|formerly|quit",
    "current": r"currently",
    "positive": r"pos|\+",
    "negative": r"neg|-",
    "yes": r"y|true",
    "no": r"n|false",
}
_IDLE_WORDS = r"smok(ers?|ed|ing|es)|drink(ers?|ing)|use[rd]?s?"


@dataclass(frozen=True)
class _Level:
    written: str
    """As the file has it."""
    label: str
    """After recoding."""
    name: str
    """The more telling of the two."""
    status: str
    """The key of the level that it counts as, NOT_KNOWN or FILTERED."""
    share: float

    @property
    def counts(self) -> bool:
        return self.status not in (NOT_KNOWN, FILTERED)

    @property
    def is_code(self) -> bool:
        return _is_code(self.name)


@dataclass(frozen=True)
class _Exposure:
    data: Dataset
    source: ExposureSource
    column: str
    levels: list[_Level]
    stated: ExposureColumn

    @property
    def names(self) -> dict[str, str]:
        """Of the study's levels, by their keys."""
        return {level_key(name): name for name in self.stated.groups}

    def counting(self, levels: Sequence[_Level], status: str) -> dict[str, Any] | None:
        """The study's keys that give some levels a status. None where a range in `recode` would have to be split."""
        changes: dict[str, Any] = {}
        labels, written = {one.label for one in levels}, {level_key(one.written) for one in levels}
        shared = any(one.label in labels and one not in levels for one in self.levels)
        if shared or any(one.label != one.written and (not one.label or means_unknown(one.label)) for one in levels):
            recode = self.source.stated("recode") or {}
            column = next((name for name in recode if level_key(name) == level_key(self.column)), None)
            groups = recode.get(column, {})
            listed = {level_key(value) for values in groups.values() for value in values}
            if any(one.label != one.written and level_key(one.written) not in listed for one in levels):
                return None
            rest = {new: own for new, values in groups.items() if (own := _without(values, written))}
            changes["recode"] = {**recode, column: rest}
            labels = {one.written for one in levels}
        keys = written | set(map(level_key, labels))
        lists = {}
        for name, stated in self.stated.lists.items():
            wanted = _without(stated, keys) + (sorted(labels) if level_key(name) == status else [])
            if wanted != list(stated):
                lists[name] = wanted
        changes |= self.stated.listing(lists)
        if any(one.status == FILTERED for one in levels):
            still = [one.written for one in self.levels if one.status == FILTERED and one not in levels]
            changes |= refiltered(self.data, self.source, self.column, {"drop": still} if still else {})
        return {self.data.field(key): value for key, value in changes.items()}


def compare_levels(settings: RiskStudy, tables: dict[str, Dataset]) -> list[Remark]:
    sources, remarks = {"cases": settings.cases, "prevalence": settings.prevalence}, []
    for place in range(len(exposure_columns(settings.cases))):
        exposures = [
            _read(tables[key], own, exposure_columns(own)[place]) for key, own in sources.items() if own.exposure
        ]
        pairs = _same_levels(*exposures) if len(exposures) == 2 else []
        remarks += _require_one_meaning(exposures[0], exposures[-1], pairs)
        remarks += _require_everyone(exposures, pairs, tables["incidence"])
    return remarks


def _read(data: Dataset, source: ExposureSource, stated: ExposureColumn) -> _Exposure:
    column, keys = stated.name, list(map(level_key, stated.lists))
    status, kept = stated.codes(data), data.as_written(column).labels()
    codes, rows = np.unique(kept.codes, return_index=True)
    statuses = {
        level_key(kept.categories[at]): keys[status[row]] for at, row in zip(codes, rows, strict=True) if at >= 0
    }
    whole = before_filters(data) if filters_on(data, source, column) else data
    written, labels, heading = whole.as_written(column).labels(), whole.labels(column), whole.column(column).heading
    levels = []
    for code, row, number in zip(*np.unique(written.codes, return_index=True, return_counts=True), strict=True):
        if code >= 0:
            own, label = str(written[row]), str(labels[row]) if labels.codes[row] >= 0 else ""
            name = meaning(heading, own)
            name = label if label and _is_code(name) and level_key(own) not in map(level_key, stated.unknown) else name
            levels.append(_Level(own, label, name, statuses.get(level_key(own), FILTERED), number / len(whole)))
    return _Exposure(data, source, data.find(column), levels, stated)


def _same_levels(cases: _Exposure, survey: _Exposure) -> list[tuple[_Level, _Level]]:
    """Codes mean different things in each file, unless one column holds the same codes, or a measurement, in both."""
    ours, theirs = (
        {one.written: one for one in own.levels if _is_code(one.written) and not _is_unknown(one)}
        for own in (cases, survey)
    )
    headings = {level_key(own.data.column(own.column).heading) for own in (cases, survey)}
    measured = min(len(ours), len(theirs)) > _MOST_CODES
    if len(headings) == 1 and ours and (measured or ours.keys() == theirs.keys()):
        named = [(one, theirs[code]) for code, one in ours.items() if code in theirs]
        if measured or all(one.is_code or other.is_code or one.status == other.status for one, other in named):
            return named
    by_gist = {gist: one for one, gist in _gists(survey)}
    return [(one, by_gist[gist]) for one, gist in _gists(cases) if gist in by_gist]


def _gists(exposure: _Exposure) -> list[tuple[_Level, frozenset[str]]]:
    """What is left of each worded level without its spelling, so that Ex-smoker is Former and HPV+ is Positive."""

    def plain(word: str) -> str:
        return next((same for same, others in _SYNONYMS.items() if re.fullmatch(others, word)), word)

    levels = [one for one in exposure.levels if not one.is_code and not _is_unknown(one)]
    words = [frozenset(map(plain, re.findall(r"[^\W_]+|[+<>]|-$", level_key(one.name)))) for one in levels]
    common = frozenset.intersection(*words) if len(set(words)) > 1 else frozenset()
    return [
        (one, frozenset(word for word in own - common if not re.fullmatch(_IDLE_WORDS, word)) or own)
        for one, own in zip(levels, words, strict=True)
    ]


def _require_one_meaning(cases: _Exposure, survey: _Exposure, pairs: list[tuple[_Level, _Level]]) -> list[Remark]:
    remarks = []
    for ours, theirs in permutations(reversed(cases.names), 2):
        if not (differing := [pair for pair in pairs if (pair[0].status, pair[1].status) == (ours, theirs)]):
            continue
        in_cases, in_survey = [pair[0] for pair in differing], [pair[1] for pair in differing]
        sides = f"{cases.names[ours]} in {cases.data.name}, but as {cases.names[theirs]} in {survey.data.name}"
        remedies = [
            Answer(f"Count as {cases.names[status]} in both", changes)
            for status, changes in (
                (ours, survey.counting(in_survey, ours)),
                (theirs, cases.counting(in_cases, theirs)),
            )
            if changes
        ]
        names = quoted(one.written if one.name == one.label else one.name for one in in_cases)
        finding = f"The exposure {names} counts as {sides}."
        problem = InputError(
            f"{finding} Both must draw the line in one place.", survey.data.field(survey.stated.field(theirs))
        )
        survey.data.confirm(f"{cases.names[ours]} only in the cases", problem, "They mean different things", remedies)
        remarks.append(Remark(finding, f"A level of the exposure counts as {sides}.", caution=True))
    return remarks


def _require_everyone(
    exposures: list[_Exposure], pairs: list[tuple[_Level, _Level]], incidence: Dataset
) -> list[Remark]:
    """The incidence counts everyone, so the cases of a level that is left out would be shared among the others."""
    in_both = {one for pair in pairs if not any(one.counts for one in pair) for one in pair}
    lost = [
        (exposure, levels)
        for exposure in exposures
        if (levels := [one for one in exposure.levels if _is_lost(one, one in in_both)])
    ]
    if not lost or (len(lost) == len(exposures) and all(_lacks(incidence, *own) for own in lost)):
        return []
    files = " and ".join(dict.fromkeys(exposure.data.name for exposure, _ in lost))
    names = quoted(dict.fromkeys(one.name for _, levels in lost for one in levels), last="or")
    rest = f"are left out of {files}, but {incidence.name} counts everyone."
    finding = f"People whose exposure is {names} {rest}"
    if max(sum(one.share for one in levels) for _, levels in lost) < NOTABLE_SHARE:
        return [Remark(finding, f"A few people with a stated exposure {rest}")]
    remedies = []
    for status, name in exposures[0].names.items():
        changes = [exposure.counting(levels, status) for exposure, levels in lost]
        if all(changes):
            keys = {key: value for own in changes for key, value in (own or {}).items()}
            remedies.append(Answer(f"Count them as {name}", keys))
    first, levels = lost[0]
    filters = filters_on(first.data, first.source, first.column)
    step = first.stated.field(NOT_KNOWN) if levels[0].status == NOT_KNOWN else next(iter(filters))
    problem = f"{finding} Unless that only means not known, the risks of the others would be wrong."
    error = InputError(problem, first.data.field(step))
    first.data.confirm(f"some levels of {first.column} left out", error, "Leave them out", remedies)
    assumed = "They are taken to be like the others."
    return [Remark(f"{finding} {assumed}", f"People with some levels of the exposure {rest} {assumed}", caution=True)]


def _is_lost(level: _Level, in_both: bool) -> bool:
    if level.counts or _is_unknown(level):
        return False
    # A bare code that one source calls unknown most likely is, unless many people have it.
    return not level.is_code or in_both or level.status == FILTERED or level.share >= NOTABLE_SHARE_OF_A_CODE


def _is_unknown(level: _Level) -> bool:
    coded = not level.counts and re.fullmatch(_CODE_FOR_UNKNOWN, level.name) is not None
    return coded or means_unknown(level.name)


def _lacks(incidence: Dataset, exposure: _Exposure, levels: list[_Level]) -> bool:
    """Whether the incidence table is by exposure too, and has the other levels alone."""
    if not incidence.has(exposure.column):
        return False
    used = {level_key(name) for one in exposure.levels if one not in levels for name in (one.written, one.label)}
    return set(map(level_key, incidence.labels(exposure.column).categories)) <= used


def _without(values: Sequence[Any], keys: set[str]) -> list[Any]:
    return [value for value in values if level_key(value) not in keys]


def _is_code(label: str) -> bool:
    return re.fullmatch(r"-?[\d.]+", label) is not None
