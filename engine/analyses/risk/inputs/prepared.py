"""Everything that the fit and the inversion need."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from obverse.engine.analyses.risk.inputs.cases import CaseFile, StratumTargets
from obverse.engine.analyses.risk.inputs.covariates import Covariate
from obverse.engine.analyses.risk.inputs.evidence import Evidence
from obverse.engine.analyses.risk.inputs.exposure import (
    ALL,
    Exposure,
)
from obverse.engine.analyses.risk.inputs.prevalence import (
    PrevalenceEstimates,
)
from obverse.engine.analyses.risk.settings import RiskStudy
from obverse.engine.analyses.risk.stratification.periods import calendar_periods
from obverse.engine.analyses.risk.stratification.strata import Strata
from obverse.engine.analyses.risk.stratification.stratifier import Stratifier
from obverse.engine.base.arrays import Codes, Floats
from obverse.engine.tables.ages import is_age
from obverse.engine.tables.dataset import Dataset, FlowStep


@dataclass(frozen=True)
class Prepared:
    """The sources as one binary model takes them. A study's own is the first, and holds any others."""

    settings: RiskStudy
    data: dict[str, Dataset]
    """By section of the study."""
    strata: Strata
    cases: CaseFile
    shares: StratumTargets
    held: dict[str, str]
    """The covariates that are held at one value, and that value in words."""
    fixed: dict[int, int]
    """The same, by position and code."""
    incidence: Evidence
    prevalence: PrevalenceEstimates
    table_losses: dict[str, tuple[FlowStep, ...]]
    """For each source that is a table of groups, the rows that are in no stratum."""
    table_rows: dict[str, Codes]
    """And the stratum of each of its rows, or -1."""
    without_profile: "Prepared | None"
    rows: Codes
    """Its strata's places among those of `everyone`."""
    exposure: Exposure
    source_row: dict[str, Codes]
    """For each source and stratum, the stratum that has its data: itself, unless the source lacks a stratifier."""
    respondents: NDArray[np.int8] | None
    """Each survey record's level of the exposure, or -1."""
    direct: tuple[PrevalenceEstimates, ...] = ()
    """Where the levels are named, each one's share of everyone."""
    step: int = 0
    """Its place in the exposure's order."""
    later: "tuple[Prepared, ...]" = ()
    lagged: "dict[int, Prepared]" = field(default_factory=dict)
    """The study at each other lag that it is compared with."""

    @property
    def steps(self) -> "tuple[Prepared, ...]":
        return (self, *self.later)

    @property
    def everyone(self) -> "Prepared":
        """What is fitted, checked and totalled: all the strata, and no covariate held by a profile."""
        return self.without_profile or self

    @property
    def covariates(self) -> tuple[Covariate, ...]:
        return self.cases.table.covariates

    @property
    def age(self) -> Stratifier | None:
        return next((one for one in self.strata.banded if is_age(one.name)), None)

    @cached_property
    def period(self) -> Stratifier | None:
        return next(
            (one for one in self.strata.by if len(one.levels) > 1 and calendar_periods(one.name, one.levels)), None
        )

    @property
    def years(self) -> Floats:
        """The middle of each stratum's period."""
        assert self.period is not None
        spans = calendar_periods(self.period.name, self.period.levels) or []
        return np.array([(span.lower + span.upper - 1) / 2 for span in spans])[
            self.strata.codes[:, self.strata.by.index(self.period)]
        ]

    @property
    def population(self) -> Floats:
        """Each stratum's person-years or people. Nothing divides them among levels that the incidence lacks."""
        return self.incidence.size + (np.nan if self.settings.lacking("incidence") else 0)

    def own_rows(self, key: str) -> pd.DataFrame:
        """The labels of the strata that a source has data for, under their positions."""
        frame = self.strata.frame.assign(**dict.fromkeys(self.settings.lacking(key), ALL))
        return frame.iloc[np.flatnonzero(self.source_row[key] == np.arange(len(frame)))]
