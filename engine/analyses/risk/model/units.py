"""How risks are spoken of: per year where the incidence is yearly, and otherwise in percent."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.base.wording import figure


@dataclass(frozen=True)
class Unit:
    scale: int
    yearly: bool

    @property
    def axis(self) -> str:
        return "%" if self.scale == 100 else f"per {self.scale:,}{' per year' if self.yearly else ''}"

    def number(self, risk: float) -> str:
        return figure(risk * self.scale, 3 if risk * self.scale >= 10 else 2)

    def spoken(self, risk: float) -> str:
        return self.number(risk) + ("%" if self.scale == 100 else f" {self.axis}")


def risk_unit(incidence: Evidence) -> Unit:
    highest = np.nanmax(incidence.estimate)
    if not incidence.yearly and highest >= 0.005:
        return Unit(100, False)
    return Unit(10_000 if highest >= 1e-5 else 1_000_000, incidence.yearly)


def percent_with_limits(*limits: float) -> str:
    return "{}% ({} to {})".format(*(figure(100 * value, 2) for value in limits))
