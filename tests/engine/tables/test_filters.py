import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from obverse.engine.tables.ages import Band, parse_band
from obverse.engine.tables.ranges import code_spans, lie_within, merged, parse_ranges
from obverse.engine.tables.settings import Source


def kept(read, heading, cells, ranges):
    text = f"row;{heading}\n" + "".join(f"r{row};{cell}\n" for row, cell in enumerate(cells))
    table = read(text, ranges={heading: ranges})
    assert table.flow[0].rows == len(cells)
    return [cells[int(row[1:])] for row in table.labels("row")]


@pytest.mark.parametrize(
    ("heading", "inside", "outside", "ranges"),
    [
        ("year", [2010, 2016], [2009, 2017, ""], "2010-2016"),
        ("year", ["2013-2016", 2012], ["2017-2019"], "2010–2016"),
        ("dose", [0.5, 2, 9], [2.01, 8], ["0.5 to 2", ">8"]),
        ("age", [18, 69.9], [17.9, 70], "18-69"),
        ("Age", ["20-24 years", "85+ years"], ["<1", "15-19 years", "Unknown"], "20+"),
        ("seen", ["25/12/2010"], ["01/01/2011"], "2010"),
        ("seen", ["2010-06-30"], ["2010-07-01"], "2010-01-01 to 2010-06-30"),
        ("site", ["C09.9", "c090", "C09", "C01", "C10.2-Wall", "Tonsil (C09)"], ["C02.1"], "oropharynx sites"),
        ("Primary Site", [19, 24, 99, 142], [9, 21, 140, 320], "Oropharynx sites"),
        ("icd", ["C82-86,C96"], ["C81", "ALL"], ["C82-C96"]),
        ("type", [8050, 8076, 8094], [8077, 8140], "oropharynx histology"),
        ("type", ["8070/3: Squamous cell", "M-8083/3", "M80703"], ["8140/3"], "oropharynx histology"),
        ("type", [80703, 80763], [80772], "oropharynx histology"),
    ],
)  # fmt: skip
def test_ranges(read, heading, inside, outside, ranges):
    assert kept(read, heading, inside + outside, ranges) == inside


@pytest.mark.parametrize(("cells", "ranges"), [("15-19\n20-24", "18-69"), ("C02\nC09", "oropharynx sites")])
def test_a_cell_that_is_partly_in_a_range_is_not_guessed(refusal, cells, ranges):
    error = refusal(f"group\n{cells}\n", ranges={"group": ranges})
    assert "row 2" in error.message and "partly inside" in error.message


@pytest.mark.parametrize("ranges", ["C10-C09", "2016-2010", "tonsil", ["C09", "5"], [], "2010-02-30"])
def test_what_is_no_range_is_refused(ranges):
    with pytest.raises(ValidationError, match="range"):
        Source(file="a.csv", ranges={"x": ranges})


SITES = st.integers(200, 499)


@given(SITES, st.lists(st.tuples(SITES, SITES).map(sorted), min_size=1, max_size=4), st.sampled_from(["", "."]))
def test_code_ranges_agree_with_listing_their_codes(site, ranges, mark):
    def code(number, mark="."):
        return f"C{number // 10:02}{mark}{number % 10}"

    spans = merged([found.span for found in parse_ranges([f"{code(low)} - {code(high)}" for low, high in ranges])])
    listed = {number for low, high in ranges for number in range(low, high + 1)}
    assert lie_within(code_spans(code(site, mark).lower()), spans) == (site in listed)


@given(
    st.integers(0, 99),
    st.integers(0, 20),
    st.sampled_from(["{}-{}", "{:02}-{:02} years", "{} to {} yrs", "N{}_{}", " {} – {} ", "Ages {}-{}"]),
)
def test_any_age_band_reads_back(lower, width, spelling):
    band = Band(lower, lower + width + 1)
    assert parse_band(spelling.format(lower, lower + width)) == parse_band(band.label) == band


@given(st.text(max_size=20))
def test_no_label_crashes_the_parsers(label):
    band = parse_band(label)
    assert band is None or band.lower < band.upper
    assert all(lower < upper for lower, upper in code_spans(label))


def test_cutting_into_bands(read):
    table = read("id,age\na,14\nb,15\nc,34.9\nd,40-44\ne,30-39\nf,85+\ng,\n", bands={"age": [15, 35, 65]})
    assert table.labels("age").tolist()[:-1] == ["<15", "15-34", "15-34", "35-64", "30-39", "65+"]
    assert "'30-39' reaches across" in table.notes[0]


def test_every_filter_enters_its_rows_in_the_flow(read):
    text = "sex,race,age\nM,W,20\nF,W,30\nM,B,40\nM,W,70\nM,W,\n"
    table = read(text, keep={"sex": "M"}, drop={"race": "B"}, ranges={"age": "<65"}, bands={"age": [0, 100]})
    assert [step.rows for step in table.flow] == [5, 1, 1, 1, 1] and len(table) == 1


def test_a_filter_survives_a_later_recoding(read):
    assert len(read("sex,n\nM,1\nF,2\nU,3\n", keep={"sex": ["M", "F"]}, recode={"sex": {"Male": "M"}})) == 2
