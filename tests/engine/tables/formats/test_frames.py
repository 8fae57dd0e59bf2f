"""A DataFrame reads as the same table saved to a file would."""

import numpy as np
import pandas as pd
import pytest

from obverse.engine import InputError, read_table
from support.printed import as_csv


def test_every_kind_of_column_reads_as_its_csv_does(tmp_path):
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None, 3], "Int64"),
            "single": np.array([0.1, np.nan, 1.234], np.float32),
            "mixed": [12, "Suppressed", None],
            "level": pd.Categorical(["b", None, "a"], ["a", "b", "unused"]),
            "day": pd.to_datetime(["2010-03-04", None, "2011-12-31"]),
            "band": pd.cut([20, 40, 50], [15, 35, 65], right=False),
            7: ["007", "8", "9"],
        }
    )
    frame.to_csv(tmp_path / "table.csv", index=False)
    assert as_csv(read_table(frame)) == as_csv(read_table(tmp_path / "table.csv"))


def test_only_a_named_index_is_read():
    frame = pd.DataFrame({"sex": ["F", "M", "F"], "n": [1, 2, 4]}, [9, 3, 9])
    assert read_table(frame).columns == ("sex", "n")
    assert as_csv(read_table(frame.groupby("sex").agg({"n": ["sum"]}))).split() == ["sex,n", "sum", "F,5", "M,2"]


def test_a_duration_is_no_number_of_unknown_unit():
    with pytest.raises(InputError, match="5 days"):
        read_table(pd.DataFrame({"time": pd.to_timedelta([5, 400], "D")})).numbers("time")


def test_the_checksum_follows_the_values():
    frame = pd.DataFrame({"a": [1, 2, 3], "b": list("xyz")})
    same, other = frame.set_axis([7, 8, 9]), frame.assign(b=list("xyw"))
    assert read_table(frame).inputs == read_table(same).inputs != read_table(other).inputs
