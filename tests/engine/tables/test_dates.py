import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from obverse.engine.base.errors import InputError
from obverse.engine.tables.dates import split_date

DAYS = [datetime.date(2010, 3, 4), datetime.date(1999, 12, 25)]
SPELLINGS = [
    "%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%b-%Y", "%d%b%Y", "%B %d, %Y", "%d %B %Y", "%Y%m%d",
    "%Y-%m-%dT10:30:00Z", "%m/%d/%Y 12:00 AM", "%d%b%Y:00:00:00", "%A, %B %d, %Y",
]  # fmt: skip


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(read, spelling):
    table = read("id;seen\n" + "".join(f"a{day.year};{day:{spelling}}\n" for day in DAYS) + "c;\n")
    days, unreadable = table.dates("seen")
    assert days.tolist() == [*DAYS, None] and not unreadable.any()


@given(st.dates(datetime.date(1900, 1, 1), datetime.date(2099, 1, 1)), st.sampled_from(SPELLINGS[:2] + SPELLINGS[5:9]))
def test_a_date_that_names_its_order_splits_back(day, spelling):
    assert split_date(f"{day:{spelling}}") == (day.year, day.month, day.day, False)


def test_the_order_is_asked_unless_some_date_in_the_file_shows_it(read):
    with pytest.raises(InputError, match="'03/04/2010' is a date with either") as asked:
        read("id,seen\na,03/04/2010\nb,05/05/2010\n").dates("seen")
    assert asked.value.field == "cases.date_order"
    for table, month in (
        (read("id,seen\na,03/04/2010\n", date_order="month first"), 3),
        (read("id,born,seen\na,25/12/1950,03/04/2010\n"), 4),
    ):
        assert table.dates("seen")[0][0].item().month == month


def test_a_column_that_mixes_orders_is_not_guessed(read):
    assert read("id,seen\na,25/04/2010\nb,04/25/2010\nc,03/04/2010\n").doubt("seen") is not None


def test_two_digit_years_need_their_century(read):
    text = "id,born\na,04-Mar-29\nb,04-Mar-30\n"
    assert read(text).doubt("born").field == "cases.first_year"
    assert [day.year for day in read(text, first_year=1930).dates("born")[0].tolist()] == [2029, 1930]


def test_impossible_dates_are_unreadable_and_unknown_ones_missing(read):
    _, unreadable = read("id,seen\na,2010-02-30\nb,2010-02-03\nc,Unknown\nd,2011-02-03\ne,soon\n").dates("seen")
    assert unreadable.tolist() == [True, False, False, False, True]
