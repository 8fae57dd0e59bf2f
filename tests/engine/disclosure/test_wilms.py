"""A real study, made restricted, against an outsider who reads its exported tables together."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obverse.engine.analyses.studies import load_study
from obverse.engine.disclosure import protection
from obverse.engine.export.folder import export_result
from obverse.engine.export.settings import ExportSettings
from obverse.engine.study.run import run_study
from obverse.engine.study.work import WorkFolder
from support.disclosure.margins import Outsider, small_only
from support.shared import shared_file

pytestmark = pytest.mark.slow

STRATUM = ["stage", "age_band"]
WORK = WorkFolder()


def exported(restricted, folder):
    study = load_study(shared_file("studies/risk-wilms.obverse"))
    result = run_study(study.changed({f"{source}.restricted": True for source in restricted}), WORK)
    unrecorded = replace(result, provenance=replace(result.provenance, folder=None))
    export_result(unrecorded, folder, ExportSettings(figures=(), tables=("csv",)))
    return read(folder)


def read(folder):
    """The cohort is one 2 × 2 table a stratum, whose cells and margins recur across the files."""
    counts, sums = {}, []

    def learn(key, *values):
        counts[key] = next((round(value) for value in values if np.isfinite(value)), None)

    cases, incidence, prevalence, risk = (
        pd.read_csv(folder / f"{name}.csv").set_index(STRATUM).sort_index()
        for name in ("case_counts", "incidence", "prevalence", "risk")
    )
    for at in cases.index:
        own, new, survey, estimates = cases.loc[at], incidence.loc[at], prevalence.loc[at], risk.loc[at].iloc[0]
        learn((at, "people"), new["people"], survey["tested"], new["estimate"] * (1 - new["estimate"]) / new["se"] ** 2)
        people = counts[at, "people"] or np.nan
        learn(
            (at, "cases"),
            own["cases"],
            own["tested"],
            new["cases"],
            estimates["tested_cases"],
            new["estimate"] * people,
        )
        learn((at, "exposed"), survey["positive"], survey["estimate"] * people)
        learn((at, "exposed cases"), own["exposed"], estimates["exposed_cases"])
        for total, parts in {
            "cases": ("exposed cases", "unexposed cases"),
            "exposed": ("exposed cases", "exposed others"),
            "people": ("cases", "exposed others", "unexposed others"),
        }.items():
            counts |= {(at, part): counts.get((at, part)) for part in parts}
            sums.append(((at, total), [(at, part) for part in parts]))
    for _, row in pd.read_csv(folder / "fit_check.csv").query("kind == 'Observed'").iterrows():
        strata = [at for at in cases.index if row["covariate"] == "Overall" or row["level"] in (*at, ", ".join(at))]
        assert strata
        for name, value in (("cases", row["tested"]), ("exposed cases", row["share"] * row["tested"])):
            if len(strata) == 1:  # the stratum's own count, a second time
                learn((strata[0], name), value, np.nan if counts[strata[0], name] is None else counts[strata[0], name])
            else:
                learn((row["level"], name), value)
                sums.append(((row["level"], name), [(at, name) for at in strata]))
    return Outsider(counts, sums)


@pytest.fixture(scope="module")
def small():
    """From the input files, not from the result's ledger."""
    cases = pd.read_csv(shared_file("data/risk/nwtco/cases.csv"))
    table = pd.crosstab([cases["stage"], cases["age_band"]], cases["histology"])
    exposed = pd.read_csv(shared_file("data/risk/nwtco/prevalence.csv")).set_index(STRATUM)["exposed"]
    cells = {
        "exposed cases": table["Unfavourable"],
        "unexposed cases": table["Favourable"],
        "exposed others": exposed - table["Unfavourable"],
    }
    return {(at, name): count for name, counts in cells.items() for at, count in counts.items() if 1 <= count <= 10}


def solved(outsider, small):
    return [
        key
        for key, value in small.items()
        if not outsider.allows(key, 1, value - 1, small) and not outsider.allows(key, value + 1, 10, small)
    ]


@pytest.mark.parametrize("restricted", [("cases", "incidence", "prevalence"), ("cases",)])
def test_no_small_count_can_be_solved(restricted, small, tmp_path):
    outsider = exported(restricted, tmp_path)
    assert len(small) >= 5
    assert solved(outsider, small) == []
    assert all(outsider.allows(key, 11, np.inf) for key in small)


def test_they_can_when_only_the_small_counts_are_withheld(small, tmp_path, monkeypatch):
    monkeypatch.setattr(protection, "suppress", small_only)
    assert solved(exported(("cases", "incidence", "prevalence"), tmp_path), small)
