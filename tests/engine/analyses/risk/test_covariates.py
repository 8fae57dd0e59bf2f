"""How the cases' columns enter the model and the table of cases."""

import numpy as np
import pytest

from obverse.engine.analyses.risk.inputs.roles import guess_cases
from support.small_risk import SmallStudy, small_cases


@pytest.mark.slow
def test_codes_are_categories_and_ranges_have_round_names(tmp_path):
    random = np.random.default_rng(1)
    cases = small_cases().assign(year=random.integers(2013, 2017, 600))
    cases["Histologic Type ICD-O-3"] = random.choice([8070, 8071, 8083], 600)
    study = SmallStudy(tmp_path, {"cases.covariates": ["year", "Histologic Type ICD-O-3"]}, cases)
    sample = study.run()["sample"].set_index(["covariate", "level"])["cases"]
    assert sample["Histologic Type ICD-O-3"].to_dict() == cases.iloc[:, -1].astype(str).value_counts().to_dict()
    assert sample["year", "below 2014"] == (cases["year"] == 2013).sum()
    assert guess_cases(study.prepare().data["cases"])["covariates"] == ["age", "sex", "marital", "year"]


def test_a_category_of_many_levels_weighs_as_ten_columns(tmp_path):
    cases = small_cases().assign(county=np.arange(600) % 50)
    cells = SmallStudy(tmp_path, {"cases.covariates": ["county"]}, cases).prepare().cases.cells
    age, *counties, sex = cells.weights
    assert len(counties) == 50 and sum(counties) == 10 * age == 10 * sex
