"""An outsider who runs Obverse on every input that fits a package's margins, and picks the nearest to its estimates."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from obverse.engine import export_result
from support.disclosure.random_studies import TABLES
from support.small_risk import SmallStudy

STRATA = [(age, sex) for age in ("40-59", "60-79") for sex in ("Female", "Male")]
KEEPING_MARGINS = np.array([1, -1, -1, 1])
SMALL = range(1, 11)


def _run(folder, exposed, cases):
    rows = [
        (*stratum, "PN"[int(case >= had)])
        for stratum, had, of in zip(STRATA, exposed, cases, strict=True)
        for case in range(of)
    ]
    return SmallStudy(folder, {"cases.restricted": True}, pd.DataFrame(rows, columns=["age", "sex", "hpv"])).run()


def _estimates(risk):
    return np.log(risk.query("quantity == 'relative_risk'")[["median", "lower", "upper"]].to_numpy(float))


class Candidates:
    """Ten simulated registries with banded ages and the same margins, whose first stratum has 1-10 exposed cases."""

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        self.cases = random.integers([35, 90, 90, 120], [70, 300, 300, 400])
        self.exposed = np.append(0, random.binomial(self.cases[1:], random.uniform(0.35, 0.6)))
        with tempfile.TemporaryDirectory() as folder:
            self.estimates = [_estimates(self._result(Path(folder), count)["risk"]) for count in SMALL]

    def _result(self, folder, count):
        return _run(folder, self.exposed + count * KEEPING_MARGINS, self.cases)

    def guesses(self, count):
        """At the count behind a new package: from its own stratum's estimates, and from all of them."""
        with tempfile.TemporaryDirectory() as folder:
            export_result(self._result(Path(folder), count), package := Path(folder) / "package", TABLES)
            seen = _estimates(pd.read_csv(package / "risk.csv"))
        assert np.isfinite(seen).all()
        distance = ((self.estimates - seen) / (seen[:, [2]] - seen[:, [1]])) ** 2
        return SMALL[distance[:, 0].sum(axis=1).argmin()], SMALL[distance.sum(axis=(1, 2)).argmin()]
