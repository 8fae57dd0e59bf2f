import math
import random

import pytest

from obverse.engine.tables.ages import Band, looks_like_date, parse_band

SPELLINGS = {
    Band(0, 1): ["<1", "< 1 year", "00 years", "Under 1", "0"],
    Band(1, 5): ["01-04 years", "1–4", "1 to 4 yrs.", "Ages 1-4", "[1,5)", "(0, 4]", "1-<5", "age_1_4"],
    Band(0, 5): ["N0_4", "P0_4", "<5", "≤4", "4 and under", "(-inf, 4]", "0-4y"],
    Band(60, 61): ["060 years", "60", 60, 60.0, "60.0", " 60 Years "],
    Band(85, math.inf): ["85+", "85+ years", "85 and over", "85 years or older", "≥85", ">84", "N85", "[85,Inf)"],
}


@pytest.mark.parametrize(("label", "band"), [(label, band) for band, labels in SPELLINGS.items() for label in labels])
def test_registry_spellings(label, band):
    assert parse_band(label) == band


@pytest.mark.parametrize(
    "label", ["", "Unknown", "All ages", "N_unk", "34-15", "2013-2017", "6 months", "-5", "<0", "II"]
)
def test_other_labels_are_no_band(label):
    assert parse_band(label) is None


def test_any_band_survives_its_label_and_other_spellings():
    rng = random.Random(1)
    for _ in range(500):
        lower = rng.randrange(100)
        last = lower + rng.randrange(30)
        for band in Band(lower, last + 1), Band(lower, math.inf), Band(lower + 0.5, last + 1):
            assert parse_band(band.label) == band
        digits, link = rng.randint(1, 3), rng.choice(["-", " - ", "–", " to ", "\u00a0—\u00a0"])
        label = (
            f"{rng.choice(['', ' ', 'Age '])}{lower:0{digits}}{link}{last:0{digits}}{rng.choice(['', ' YEARS', 'y'])}"
        )
        assert parse_band(label) == Band(lower, last + 1), label
        assert not looks_like_date(label)


def test_noise_never_gives_an_empty_band():
    rng = random.Random(2)
    parts = [*"0159-+<>[](),._ ", "to", "years", "inf", "N", "²", "٣"]
    bands = [parse_band("".join(rng.choices(parts, k=rng.randint(1, 6)))) for _ in range(5000)]
    assert sum(band is not None for band in bands) > 100
    assert all(0 <= band.lower < band.upper for band in bands if band)


@pytest.mark.parametrize("label", ["9-May", "Oct-14", "04-Jan", "05. Sep", "1/4/2024", "2024-05-09 00:00:00", "Okt 14"])
def test_ranges_that_became_dates(label):
    assert looks_like_date(label)
    assert parse_band(label) is None
