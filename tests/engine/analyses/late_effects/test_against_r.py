"""The values are those that tests/stored/r-late-effects/reference.R gave."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from obverse.engine import build_study, run_study
from support.shared import shared_file

STORED = pd.read_csv(Path(__file__).parents[3] / "stored" / "r-late-effects" / "reference.csv", dtype={"row": str})


def run(folder, people, cuts, cause, landmark, **persons):
    cells = itertools.product(range(0, 115, 5), range(1930, 2000, 5), "FM")
    rates = pd.DataFrame(cells, columns=["age", "year", "sex"])
    shape = np.exp(0.08 * rates["age"] - 0.01 * (rates["year"] - 1930)) * np.where(rates["sex"] == "M", 1.5, 1)
    table = {"file": people, "id": "id", "restricted": False}
    dates = {"sex": "sex", "birth": "born", "index": "index", "end": "exit", "death": {"column": "died"}}
    values = {
        "analysis": "late_effects",
        "landmark_years": landmark,
        "dose_bands": {"dose": cuts},
        "persons": table | dates | persons,
        "exposures": table | {"each": "dose"},
        "events": table | {"date": "exit", "code": "cause", "code_system": "other", "drop": {"cause": 0}},
        "population": {"file": rates.assign(death=10 * shape, **{cause: 2 * shape}), "each": ["death", cause]},
    }
    values["population"] |= {"age": "age", "period": "year", "sex": "sex", "per": 1e5}
    return run_study(build_study(values, folder))


def thorotrast(folder, **persons):
    own = pd.read_csv(shared_file("data/late-effects/thoro.csv"))
    people = own.rename(columns={"birthdat": "born", "injecdat": "index", "exitdat": "exit", "volume": "dose"})
    people = people.assign(id=own.index, sex=own["sex"].map({1: "M", 2: "F"}), died=1 * (own["exitstat"] == 1))
    people["cause"] = (own["cause"].fillna(0) * people["died"]).astype(int)
    return run(folder, people, [15, 25], "2", 5, **persons)


def matched(folder):
    return thorotrast(folder, group="contrast", controls=[2])


def nickel(folder):
    own = pd.read_csv(shared_file("data/late-effects/nickel.csv"))
    people = (
        own.eval("born = dob\nentry = dob + agein\nexit = dob + ageout").round(4).rename(columns={"entry": "index"})
    )
    people = people.assign(id=own.index, sex="M", died=1 * (own["icd"] > 0), cause=own["icd"].replace(163, 162))
    return run(folder, people.rename(columns={"exposure": "dose"}), [4, 8], "162", 0)


@pytest.mark.parametrize("cohort", [thorotrast, matched, nickel])
def test_ratios_doses_and_burden_equal_those_of_r(tmp_path, cohort):
    result, wanted = cohort(tmp_path), STORED[STORED["cohort"] == cohort.__name__]
    tables = {
        name: result[name].set_axis(result[name][by].astype(str).agg(" ".join, axis=1))
        for name, by in (("smr", ["sex", "against"]), ("sir", ["code", "against"]))
    }
    if cohort is not matched:
        doses = result["doses"]
        bands = doses["link"].astype(str).str.split().str[-1] + " " + doses.groupby("link").cumcount().astype(str)
        tables |= dict.fromkeys(["links", "poisson"], result["links"].set_index("code"))
        tables |= {
            "doses": doses.set_axis(bands),
            "burden": result["burden"].set_axis(result["burden"]["age"].map("{:g}".format)),
        }
    assert len(wanted) >= 4
    for _, table, row, column, value in wanted.itertuples(index=False):
        # Poisson regression is another estimator of the same ratio.
        assert tables[table].loc[row, column] == pytest.approx(value, rel=0.1 if table == "poisson" else 1e-6), (
            table,
            row,
            column,
        )
