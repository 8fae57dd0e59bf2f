"""Follow-up from before the first event or after the last, when the registers may not have been open."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.late_effects.inputs.persons import People
from obverse.engine.analyses.late_effects.inputs.rows import year_ends
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.tables.dataset import Dataset

LARGE_SHARE, HUGE_SHARE, FEWEST_MISSED = 0.1, 0.6, 20
NAME = "years without events"


@dataclass(frozen=True)
class Unrecorded:
    first: int
    last: int
    """The years of the first and last event."""
    share: float
    changes: dict[str, int]

    @property
    def words(self) -> str:
        return (
            f"Events run from {self.first} to {self.last}, but {self.share:.0%} of the follow-up lies outside those "
            "years. If the registers were not open then, rates, differences and the burden are too low."
        )

    def confirm(self, data: Dataset, settings: LateEffectsStudy) -> None:
        """Ratios within the cohort hardly feel it, but those against a population's rates would be far off."""
        if settings.population or ("study_end" in self.changes and self.share > HUGE_SHARE):
            remedy = Answer("Follow people only in those years", self.changes)
            data.confirm(NAME, InputError(self.words, next(iter(self.changes))), "The registers were open", [remedy])


def unrecorded(day: Floats, people: People, settings: LateEffectsStudy) -> Unrecorded | None:
    """None unless many events would be expected there."""
    day = day[~np.isnan(day)]
    first, last = np.array([day.min(), day.max()]).astype("datetime64[D]").astype("datetime64[Y]").astype(int) + 1970
    start, end = year_ends(np.array([first, last + 1]))
    total = (people.exit - people.entry).sum()
    outside = {
        "study_start": (np.minimum(people.exit, start) - people.entry).clip(0).sum() / total,
        "study_end": (people.exit - np.maximum(people.entry, end)).clip(0).sum() / total,
    }
    odd = {
        key: share
        for key, share in outside.items()
        if share > LARGE_SHARE and share * len(day) > FEWEST_MISSED * (1 - share)
    }
    changes = {
        key: int(year)
        for key, year in zip(outside, (first, last), strict=True)
        if key in odd and getattr(settings, key) is None
    }
    return Unrecorded(int(first), int(last), sum(odd.values()), changes) if changes else None
