"""An estimate as numbers and in words."""

from dataclasses import dataclass

from obverse.engine.analyses.risk.model.estimates import Estimate
from obverse.engine.analyses.risk.model.units import Unit
from obverse.engine.base.wording import figure


@dataclass(frozen=True)
class Risk:
    """A posterior median with its credible interval, as numbers and in words."""

    median: float
    lower: float
    upper: float
    """NaN, with the median, where there is only a lower bound."""
    note: str
    words: str

    @classmethod
    def of(cls, found: Estimate, after: str | Unit, scale: float = 1, digits: int = 2) -> "Risk":
        """Its first row. With a unit, every profile is put among the same number of people, to be compared."""
        (median, lower, upper), note = found.limits[0].tolist(), found.notes[0]
        if isinstance(after, Unit):
            scale, after = after.scale, f" in {after.scale:,}{' a year' if after.yearly else ''}"
            digits = 1 if median * scale >= 5 else 2
        words = _in_words([scale * value for value in (median, lower, upper)], after, digits)
        return cls(median, lower, upper, note, words or f"no estimate ({note})")


def _in_words(limits: list[float], after: str, digits: int) -> str:
    about, low, high = (figure(value, digits) for value in limits)
    if about:
        return f"about {about}{after}, between {low} and {high}"
    if low:
        return f"at least {low}{after}"
    return f"at most {high}{after}" if high else ""
