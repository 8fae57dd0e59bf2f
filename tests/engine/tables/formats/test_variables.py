"""What SAS, Stata and SPSS files say of their variables."""

import datetime
import struct

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from obverse.engine.base.errors import InputError
from obverse.engine.tables.ages import is_unstated

DAY = datetime.date(2010, 7, 1)
DAYS = (DAY - datetime.date(1960, 1, 1)).days
SPSS_SECONDS = (DAY - datetime.date(1582, 10, 14)).days * 86_400


@pytest.fixture
def saved(read, tmp_path):
    def saved(kind, columns, **about):
        getattr(pyreadstat, f"write_{kind}")(pd.DataFrame(columns), tmp_path / "table", **about)
        return read(file="table")

    return saved


@pytest.mark.parametrize(
    ("kind", "display", "stored"),
    [
        *(("dta", display, DAYS) for display in ("%td", "%tdDD/NN/CCYY", "%-tdMon_dd,_CCYY", "%dD_m_Y")),
        ("dta", "%tcDDmonCCYY_HH:MM", DAYS * 86_400_000),
        ("dta", "%tm", 50 * 12 + 6),
        ("dta", "%tq", 50 * 4 + 2),
        *(("sas7bdat", display, DAYS) for display in ("MONYY7.", "WORDDATE18.", "YYQ6.", "NLDATE20.", "DATE9.")),
        *(("sas7bdat", display, DAYS * 86_400) for display in ("E8601DN10.", "DTDATE9.", "DATETIME20.")),
        ("xport", "MONYY7.", DAYS),
        *(("sav", display, SPSS_SECONDS) for display in ("MOYR8", "QYR8", "WKYR10", "EDATE10", "DATETIME20")),
    ],
)
def test_a_date_format_makes_dates(saved, kind, display, stored):
    table = saved(kind, {"id": [1, 2], "seen": [float(stored), np.nan]}, variable_format={"seen": display})
    assert table.dates("seen")[0].tolist() == [DAY, None]


def test_declared_missing_values_are_not_blanks(saved):
    table = saved(
        "sav",
        {"chemo": [1, 9, 8, 7, np.nan], "dose": [1.234, -1, -9, 2, np.nan], "site": ["a", "zz", "", "a", "a"]},
        variable_value_labels={"chemo": {1: "Yes", 9: "Unknown", 8: "Refused"}},
        missing_ranges={"chemo": [7, 8, 9], "dose": [{"lo": -np.inf, "hi": -1}], "site": ["zz"]},
    )
    levels = list(table.labels("chemo").categories)
    assert levels == ["Yes", "Unknown", "Refused (missing)", "7 (missing)"]
    assert all(map(is_unstated, levels[1:]))
    assert table.labels("chemo").isna().tolist() == [False] * 4 + [True]
    assert_array_equal(table.numbers("dose"), [1.234, np.nan, np.nan, 2, np.nan])
    assert list(table.labels("site").categories) == ["a", "zz (missing)"]


@pytest.mark.parametrize(("kind", "tag"), [("dta", "a"), ("sas7bdat", "A")])
def test_lettered_missing_values_are_not_blanks(saved, kind, tag):
    table = saved(kind, {"id": [1, 2, 3], "dose": [1.5, tag, np.nan]}, missing_user_values={"dose": [tag]})
    assert list(table.labels("dose").categories) == ["1.5", f".{tag} (missing)"]
    assert_array_equal(table.numbers("dose"), [1.5, np.nan, np.nan])


def test_lettered_missing_values_in_a_transport_file(saved, read, tmp_path):
    saved("xport", {"id": ["a", "b", "c"], "dose": [1.5, np.nan, np.nan]})
    data = (tmp_path / "table").read_bytes().replace(b"b." + bytes(7), b"bR" + bytes(7))
    assert list(read(data).labels("dose").categories) == ["1.5", ".R (missing)"]


def test_a_scale_with_a_few_labels_stays_numbers(saved):
    labels = {"packs": {0: "None", 5: "Five or more", 9: "Refused"}}
    table = saved("sav", {"packs": [0, 1, 2, 3, 4, 5, 9]}, variable_value_labels=labels)
    assert_array_equal(table.numbers("packs"), [0, 1, 2, 3, 4, 5, np.nan])
    assert table.matches("packs", ["None"]).tolist() == table.matches("packs", [0]).tolist() == [True] + [False] * 6


def test_a_code_beside_a_scale_is_no_amount(saved):
    labels = {"quit": {888: "Never smoked"}, "age": {85: "85 or older"}}
    table = saved("dta", {"quit": [1, 2, 3, 888], "age": [60, 70, 84, 85]}, variable_value_labels=labels)
    assert table.labels("age")[3] == "85 or older"
    with pytest.raises(InputError, match="'Never smoked' is not a number"):
        table.numbers("quit")


@pytest.mark.parametrize("kind", ["sav", "dta", "sas7bdat", "xport"])
def test_a_variable_label_describes_its_column(saved, kind):
    assert saved(kind, {"t": [1]}, column_labels={"t": "Follow-up, days"}).column("t").description == "Follow-up, days"


@pytest.mark.parametrize(("place", "weight"), [(4, "Sampling_weight"), (5, "Sampling_weight_2")])
def test_the_declared_weight_of_an_spss_file(saved, read, tmp_path, place, weight):
    columns = {"id": [1], "site": ["Base of tongue"], "Sampling_weight": [9], "Sampling_weight_2": [3]}
    assert saved("sav", columns, column_labels={"id": "Person"}, missing_ranges={"id": [9]}).sheets[0].weight is None
    data = bytearray((tmp_path / "table").read_bytes())
    struct.pack_into("<i", data, 76, place)
    assert read(bytes(data)).sheets[0].weight == weight
