import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, build_study, export_result, run_study
from obverse.engine.disclosure.release import release
from support.disclosure import random_studies
from support.disclosure.outsider import Knowledge
from support.small_levels import small

pytestmark = pytest.mark.slow

WITHOUT_REGION = {"strata": ["age", "sex"], "incidence.pool": ["region"], "incidence.same_people": False}


def test_each_level_has_what_its_own_study_would_give():
    result = small(WITHOUT_REGION | {"each": "region"})
    alone = small(WITHOUT_REGION | {f"{key}.keep": {"region": "West"} for key in ("cases", "incidence", "prevalence")})
    assert result["subgroups"].query("subgroup == 'West'")["median"].tolist() == alone["risk"]["median"].tolist()
    assert result["risk"].equals(small(WITHOUT_REGION)["risk"])
    assert len(result.plot("subgroups").axes) == 6


def test_a_level_that_the_cases_lack_is_a_caution_and_the_methods_tell_of_the_levels():
    result = small(WITHOUT_REGION | {"each": "region", "cases.drop": {"region": ["West"]}})
    assert any("'West' cannot be analysed alone" in check.statement.text for check in result.checks)
    (methods,) = (group for group in result.notes if group.heading == "Methods")
    assert "each level of 'region'" in methods.statements[-1].text


def test_a_column_that_nobody_has_is_refused():
    with pytest.raises(InputError, match="No input has the column 'site'"):
        small({"each": "site"})
    with pytest.raises(InputError, match="would count everyone"):
        small({"each": "histology"})


@pytest.mark.parametrize("make", [random_studies.surveillance, random_studies.late_effects, random_studies.imaging])
def test_in_each_other_analysis(make, tmp_path):
    values, _ = next(iter(make(tmp_path, np.random.default_rng(3))[2]))
    result = run_study(build_study(values | {"each": "drinks"}, tmp_path))
    assert result.plot("subgroups").axes
    assert set() < set(release(result).result["subgroups"]["subgroup"]) <= set(result["subgroups"]["subgroup"])


def test_a_rare_level_is_not_named_and_cannot_be_had_by_subtraction(tmp_path):
    _, rows, studies = random_studies.risk(tmp_path, np.random.default_rng(4))
    rows["site"] = np.append(["Uvula"] * 3, np.resize(["Tonsil", "Tongue"], len(rows) - 3))
    rows.to_csv(tmp_path / "cases.csv", index=False)
    rates = pd.read_csv(tmp_path / "rates.csv")
    pd.concat(rates.assign(site=site) for site in ("Tonsil", "Tongue")).to_csv(tmp_path / "rates.csv", index=False)
    study = build_study(next(studies)[0] | {"each": "site"}, tmp_path).changed({"incidence.pool": ["site"]})
    with pytest.raises(InputError, match="same prevalence") as asked:
        run_study(study)
    study = study.changed(asked.value.answers[0].changes)
    files = export_result(result := run_study(study), tmp_path / "out", random_studies.TABLES).files
    assert "Uvula" in repr(result.checks) and not any("Uvula" in file.read_text() for file in files)
    knowledge = Knowledge("cms")
    for name in ("risk", "subgroups"):
        for row in pd.read_csv(tmp_path / f"out/{name}.csv")[::8].to_dict("records"):
            low, high = map(int, row["age"].split("-"))
            own = (
                rows["age"].between(low, high)
                & (rows["sex"] == row["sex"])
                & (rows["site"] == row.get("subgroup", rows["site"]))
            )
            knowledge.learn(f"{row} tested", own & (rows["hpv"] != "U"), row["tested_cases"])
            knowledge.learn(f"{row} exposed", own & (rows["hpv"] == "P"), row["exposed_cases"])
    assert knowledge.leaks() == []
