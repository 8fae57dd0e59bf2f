"""Who is exposed, unexposed or unknown, by the levels that the study names."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.risk.settings import ExposureSource
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.ages import is_unstated
from obverse.engine.tables.checking.losses import blank_in
from obverse.engine.tables.column import BLANK
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.names import is_named
from obverse.engine.tables.levels import level_key

EXPOSED, UNEXPOSED, UNKNOWN = 0, 1, 2
_NOT_KNOWN = (
    r"(.* )?(unk|unknown|missing|blank|n a|na|nk|dk|refus\w*|declined|pending|equivocal|borderline|invalid|failed"
    r"|in(determinate|adequate|conclusive|sufficient)|un(tested|sure|certain|clear|specified|determined|stated"
    r"|recorded|available|satisfactory|evaluable)|(don t|do not|dont) know|prefer not|skipped|no (answer|response|data"
    r"|result|test|sample|specimen|information|record)s?|not (known|tested|done|stated|recorded|reported|available"
    r"|applicable|asked|answered|assessed|ascertained|evaluated|evaluable|performed|documented|collected|measured"
    r"|determined|specified|sure|in (universe|chart)))( .*)?|nd|nt|niu|u|"
)


def means_unknown(label: str) -> bool:
    """Whether a level says that nobody knows, rather than naming a third kind of person."""
    return is_unstated(label) or (label not in ("+", "-") and is_named(_NOT_KNOWN, label))


def exposure_status(data: Dataset, source: ExposureSource) -> NDArray[np.int8]:
    column = source.exposure or ""
    labels = data.labels(column, "exposure")
    exposed, unexposed, unknown = (
        data.matches(column, levels) for levels in (source.exposed, source.unexposed, source.unknown)
    )

    def levels_of(rows: NDArray[np.bool_]) -> str:
        return quoted(labels[rows].dropna().unique())

    twice = exposed.astype(int) + unexposed + unknown > 1
    if twice.any():
        problem = f"{levels_of(twice)} is listed under more than one of exposed, unexposed and unknown."
        raise data.error(column, twice, problem, "exposure")
    unstated = labels.isna() | labels.isin([label for label in labels.categories if is_unstated(label)])
    unassigned = ~(exposed | unexposed | unknown | unstated)
    if unassigned.any():
        problem = f"{levels_of(unassigned)} is not assigned. List each level as exposed, unexposed or unknown."
        raise data.error(column, unassigned, problem, "exposure")
    if not (exposed.any() and unexposed.any()):
        found = exposed | unexposed
        holds = f"has only one level in use ({levels_of(found)})" if found.any() else "has no known exposure"
        raise InputError(
            f"{data.name}, column '{column}': the exposure {holds}, so nobody is "
            f"{'unexposed' if exposed.any() else 'exposed'}. Both exposed and unexposed people are needed.",
            f"{data.key}.exposure",
        )
    return np.select([exposed, unexposed], [EXPOSED, UNEXPOSED], UNKNOWN).astype(np.int8)


def blank_exposures(data: Dataset, source: ExposureSource) -> list[Loss]:
    """A survey often skips a question for those to whom it does not apply, so a blank need not mean unknown."""
    lists = {status: getattr(source, status) for status in ("unexposed", "exposed", "unknown")}
    if any(level_key(level) == BLANK for levels in lists.values() for level in levels):
        return []
    *remedies, acceptance = (
        data.answer(f"Blank means {status}", {status: [*levels, BLANK]}, assumed_before=status == "unknown")
        for status, levels in lists.items()
    )
    loss = blank_in(data, source.exposure or "", "exposure", fate="taken to be of unknown exposure", remedies=remedies)
    return [replace(loss, acceptance=acceptance)]
