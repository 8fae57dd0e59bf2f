import pandas as pd
import pytest

from obverse.engine import build_study, load_study, run_study
from support.shared import shared_file


def found(result):
    return {(link.exposure, link.code): link for link in result["links"].itertuples()}


def test_thorotrast():
    result = run_study(load_study(shared_file("studies/late-effects-thorotrast.obverse")))
    links = {code: link for (_, code), link in found(result).items()}
    assert result["summary"]["survivors"][0] == 1807
    assert list(links) == ["liver cancer", *(f"death cause {number}" for number in (2, 10, 13, 11))]
    assert [(link.observed, link.cases) for link in links.values()][:3] == [(130, 130), (237, 381), (31, 40)]
    assert links["liver cancer"].p == pytest.approx(2e-75, rel=0.25, abs=0)


def test_nickel(tmp_path):
    men = pd.read_csv(shared_file("data/late-effects/nickel.csv")).assign(sex="M", id=lambda own: own.index)
    men.eval("entry = dob + agein\nexit = dob + ageout").round(4).to_csv(tmp_path / "men.csv", index=False)
    table = {"file": "men.csv", "id": "id"}
    values = {
        "analysis": "late_effects",
        "landmark_years": 0,
        "persons": {**table, "sex": "sex", "birth": "dob", "index": "entry", "end": "exit"},
        "exposures": {**table, "each": "exposure"},
        "events": {**table, "date": "exit", "code": "icd", "code_system": "other", "drop": {"icd": 0}},
    }
    values["events"]["recode"] = {"icd": {"lung": [162, 163]}}
    links = found(run_study(build_study(values, tmp_path)))
    assert {code: (one.observed, one.cases) for (_, code), one in links.items()} == {"160": (46, 56), "lung": (95, 137)}
    assert all(1e-5 < link.p < 1e-4 for link in links.values())


@pytest.mark.slow
def test_gibleed():
    dated = {"id": "person_id", "date": "date"}
    values = {
        "analysis": "late_effects",
        "landmark_years": 0,
        "persons": {"file": "persons.csv", "id": "person_id", "sex": "sex", "birth": "birth_date"},
        "exposures": {"file": ["conditions.csv", "drugs.csv"], **dated, "name": "code", "after_entry": "ignore"},
        "events": {"file": "conditions.csv", **dated, "code": "code", "code_system": "other"},
        "titles": {"file": "codes.csv", "code": "code", "title": "title"},
    }
    values["persons"] |= {"index": "index_date", "end": "end_date"}
    result = run_study(build_study(values, shared_file("data/late-effects/gibleed")))
    links = result.calculator
    assert result["summary"][["survivors", "exposures"]].iloc[0].tolist() == [
        2630,
        169,
    ]  # one more exposure is only in people with no follow-up
    rows = {
        links.name(link).split()[0].lower(): row for link, row in zip(links.all, found(result).values(), strict=True)
    }
    assert {name: (row.title, row.status) for name, row in rows.items()} == {
        "peptic": ("Gastrointestinal hemorrhage", "direct"),
        "coronary": ("Myocardial infarction", "alternative"),
        "nitroglycerin": ("Myocardial infarction", "alternative"),
    }
    assert [(rows[name].observed, rows[name].cases) for name in ("peptic", "coronary")] == [(266, 479), (19, 62)]
    assert rows["peptic"].p == pytest.approx(4e-46, rel=0.5, abs=0)
