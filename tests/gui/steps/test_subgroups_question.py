import numpy as np
import pandas as pd
import pytest

pytestmark = pytest.mark.slow


def test_the_window_asks_before_subgroups_share_a_prevalence(user, study):
    cases, rates = (pd.read_csv(study.parent / name) for name in ("cases.csv", "incidence.csv"))
    sites = ["Tonsil", "Tongue"]
    cases.assign(site=np.resize(np.repeat(sites, 2), len(cases))).to_csv(study.parent / "cases.csv", index=False)
    pd.concat(rates.assign(site=site) for site in sites).to_csv(study.parent / "incidence.csv", index=False)
    study.write_text(study.read_text().replace("[incidence]", '[incidence]\npool = ["site"]\nsame_people = true'))
    user.open(study)
    user.document.set("each", "site")
    user.settle()
    assert "same prevalence" in user.document.problem.message
    user.click("The prevalence is the same in each: share it")
    user.settle()
    assert set(user.run()["subgroups"]["subgroup"]) == set(sites)
