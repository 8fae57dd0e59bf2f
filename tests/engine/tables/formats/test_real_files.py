"""Public files give the values that were worked out from them independently."""

import tomllib
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from obverse.engine.analyses.risk.inputs.roles import guess_incidence
from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Task
from obverse.engine.tables.load import load_table
from obverse.engine.tables.settings import Source
from support.shared import shared_file


def load(name):
    path = shared_file(f"data/{name}")
    return load_table(Source(file=path.name), path.parent, Task())


def load_section(study, *keys):
    path = shared_file(f"studies/{study}.obverse")
    section = tomllib.loads(path.read_text())
    for key in keys:
        section = section[key]
    source = Source(**{key: value for key, value in section.items() if key in Source.model_fields})
    return load_table(source, path.parent, Task())


def test_nhanes_stacked_joined_and_recoded():
    table = load_section("risk-oropharynx", "prevalence")
    tested, male = table.matches("ORXHPV", [1, 2]), table.matches("sex", ["Male"])
    assert (len(table), tested.sum(), (tested & male).sum()) == (9853, 9134, 4493)
    assert set(table.labels("race").categories) == {"Hispanic", "White", "Black", "Other"}
    share = np.average(table.matches("ORXHPV", [1])[tested], weights=table.numbers("WTMEC2YR")[tested])
    assert share == pytest.approx(0.07327, abs=5e-6)


def test_a_transport_file_equals_its_csv():
    transport, text = load("risk/nhanes/DEMO_G.xpt"), load("risk/nhanes/DEMO_G.csv.gz")
    assert (transport.numbers("WTMEC2YR") == 0).sum() == 418
    for column in text.columns:
        assert_allclose(transport.numbers(column), text.numbers(column), rtol=1e-12)


def test_the_surveillance_study_keeps_its_cohort():
    table = load_section("surveillance", "cohort", 1, "calibrate")
    whole = pd.read_csv(shared_file("data/surveillance/radcure_oropharynx.csv"))
    assert table.numbers("months").tolist() == whole.query("hpv == 'negative' and stage == 'IVA'")["months"].tolist()


@pytest.mark.parametrize(
    ("name", "rows", "column", "total", "withheld"),
    [
        ("seerstat_rates_header.txt", 792, "Count", 1_204_444, 0),
        ("seerstat_rates_noheader.txt", 792, "Column 9", 1_210_256, 0),
        ("seer_explorer_by_age.csv", 399, "Rate per 100,000", None, 6),
        ("wonder_cervix_by_age.csv", 456, "Count", 314_612, 54),
        ("wonder_colorectal_suppressed.txt", 304, "Count", 68_552, 52),
        ("wonder_brain_hidden_rows.txt.gz", 14_298, "Count", 324_942, 0),
        ("wonder_total_row.txt", 52, "Count", None, 0),
        ("uscs_BRAINBYSITE.TXT.gz", 6300, "COUNT", None, 2421),
    ],
)
def test_registry_exports(name, rows, column, total, withheld):
    table = load(f"risk/exports/{name}")
    assert (len(table), table.withheld(column).sum()) == (rows, withheld)
    assert total in (None, np.nansum(table.numbers(column)))


@pytest.mark.slow
def test_single_values_of_the_exports():
    def value(name, column, **levels):
        table = load(f"risk/exports/{name}")
        rows = np.all([table.matches(key.replace("_", " "), [level]) for key, level in levels.items()], axis=0)
        return table.numbers(column)[rows].item()

    tonsil = {"Registry_code": 384002460, "Sex": "Male", "Site": "Tonsil", "Age": "55-59"}
    assert [value("CI5-XII.zip", column, **tonsil) for column in ("Cases", "Person-years")] == [1555, 9_074_611]
    assert value("globocan_colon_0_59.csv", "Number", Label="Total") == 280_008
    assert value("wonder_total_row.txt", "Count", Notes="Total") == 37_467_141
    infants = {"Sex": "Both Sexes", "Race/Ethnicity": "All Races (includes Hispanic)", "Age": "<1"}
    assert value("seer_explorer_by_age.csv", "Rate per 100,000", **infants) == 23.281220169


def test_ci5_keeps_every_case():
    table = load("risk/exports/CI5-XII.zip")
    with zipfile.ZipFile(shared_file("data/risk/exports/CI5-XII.zip")) as members:
        wide = pd.read_csv(members.open("cases.csv"))
    assert table.numbers("Cases").sum() == wide["TOTAL"].sum()
    assert [len(table.labels(name).categories) for name in ("Registry code", "Sex", "Site")] == [589, 2, 63]


def test_a_numeric_seerstat_pair():
    table = load("risk/exports/Tutorial_JPSurv_01242022.dic")
    assert (len(table), len(table.columns)) == (788, 17)
    assert table.frame.iloc[0, :5].tolist() == ["Life Page", 1975, "Non-Hodgkin Lymphoma", "<1 yr", 1731]


@pytest.mark.parametrize(("name", "count"), [("rate_numeric", 10), ("caselisting_comma", 26), ("caselisting_tab", 22)])
def test_a_dictionary_without_its_data_says_what_it_lists(name, count):
    with pytest.raises(InputError, match=f"dictionary of {count} variables"):
        load(f"risk/exports/seerstat_{name}.dic")


@pytest.mark.parametrize(
    ("name", "proposed"),
    [
        ("seerstat_rates_noheader.txt", {"count": "Column 9", "person_years": "Column 10"}),
        ("seer_explorer_by_age.csv", {"rate": "Rate per 100,000", "per": 100_000, "se": "Rate Standard Error"}),
        ("uscs_BRAINBYSITE.TXT.gz", {"count": "COUNT", "person_years": "POPULATION"}),
        ("globocan_colon_0_59.csv", {"count": "Number", "rate": "Crude rate", "per": 100_000}),
        ("wonder_cervix_by_age.csv", {"count": "Count", "person_years": "Population"}),
    ],
)
def test_proposed_roles(name, proposed):
    assert guess_incidence(load(f"risk/exports/{name}")) == proposed
