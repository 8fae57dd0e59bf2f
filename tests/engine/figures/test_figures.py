"""A figure shows its table's values, and nothing else."""

import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image
from pypdf import PdfReader

from obverse.engine.export.typeset import convert
from obverse.engine.figures.layout import lay_out
from obverse.engine.figures.printed import draw, plot
from obverse.engine.figures.readout import read_out
from obverse.engine.figures.scales import number_scale
from obverse.engine.figures.scene import Area, Points, Words
from obverse.engine.results.chart import Axis, Chart, Look
from support.drawn import result_of

CHART = Chart(
    "risk",
    "Risk",
    "rows",
    Axis("age", "Age", positions={"young": 20, "middle": 50, "old": 70}),
    Axis("median", "Per 100", scale=100),
    "band",
    lower="lower",
    upper="upper",
    series="group",
    marked="thin",
    can_log=True,
)


@pytest.fixture
def rows():
    median = np.array([0.01, 0.02, 0.04, 0.1, 0.2, 0.4])
    labels = {"age": ["young", "middle", "old"] * 2, "group": ["A"] * 3 + ["B"] * 3}
    return pd.DataFrame({**labels, "median": median, "lower": median / 2, "upper": median * 2, "thin": False})


def shapes(scene, kind):
    return [shape for shape in scene.panels[0].shapes if isinstance(shape, kind)]


def test_points_and_bands_stand_at_their_scaled_values(rows):
    scene = lay_out(CHART, result_of(rows=rows))
    first, second = shapes(scene, Points)
    assert (list(first.x), list(first.y)) == ([20, 50, 70], [1, 2, 4])
    assert list(shapes(scene, Area)[1].y[:6]) == [5, 10, 20, 80, 40, 20]
    assert first.style.symbol != second.style.symbol
    assert first.style.dash != second.style.dash


def test_a_logarithmic_axis_labels_the_values_themselves(rows):
    scene = lay_out(CHART.with_log_axis(True), result_of(rows=rows))
    assert shapes(scene, Points)[1].y[0] == pytest.approx(1)
    assert (1, "10") in scene.panels[0].y.ticks


def test_a_missing_value_breaks_the_band_and_a_bound_is_an_arrow(rows):
    rows.loc[1, ["median", "lower", "upper"]] = np.nan
    rows.loc[5, ["median", "upper"]] = np.nan
    rows.loc[4, "thin"] = True
    scene = lay_out(CHART, result_of(rows=rows))
    (band,) = shapes(scene, Area)
    assert np.nanmax(band.x) == 50
    hollow = [(shape.style.symbol, *shape.y) for shape in shapes(scene, Points) if shape.hollow]
    assert hollow == [("square", 20), ("up", 20)]
    assert [key.label for key in scene.keys] == ["A", "B", "Thin evidence", "Lower bound only"]
    assert read_out(CHART, result_of(rows=rows), 5) == ["B, old", "Per 100: at least 20"]


def test_hiding_a_series_keeps_the_others_style_and_refits_the_axis(rows):
    whole, part = (
        lay_out(CHART, result_of(rows=rows)),
        lay_out(replace(CHART, look=Look(hide=("B",))), result_of(rows=rows)),
    )
    assert [shape.style for shape in shapes(part, Points)] == [shapes(whole, Points)[0].style]
    assert 8 < part.panels[0].y.high < 9


@example([1.0], False)
@example([-3.0, -3.0], False)
@given(st.lists(st.floats(-1e9, 1e9).map(lambda value: round(value, 7)), min_size=1, max_size=5), st.booleans())
def test_an_axis_holds_its_values_and_its_labels_are_true(values, from_zero):
    scale = number_scale(np.array(values), False, None, from_zero)
    assert scale.low <= min(values) <= max(values) <= scale.high
    assert len({text for _, text in scale.ticks}) == len(scale.ticks) >= 2
    for place, text in scale.ticks:
        stated = float(text.replace(",", "").replace("−", "-"))
        assert stated == pytest.approx(place, abs=(scale.high - scale.low) / 1000)


@example([0.0, 1e-193])
@example([-9.0, -8.99999])
@given(st.lists(st.floats(-9, 9), min_size=1, max_size=5))
def test_a_logarithmic_axis_holds_its_values_and_its_labels_are_true(powers):
    scale = number_scale(np.array(powers), True, None, False)
    assert scale.low <= min(powers) <= max(powers) <= scale.high
    assert len({text for _, text in scale.ticks}) == len(scale.ticks) >= 2
    for place, text in scale.ticks:
        assert np.log10(float(text.replace(",", ""))) == pytest.approx(place, abs=(scale.high - scale.low) / 1000)


@pytest.mark.parametrize(
    ("value", "labels"), [(7.0, ["6", "7", "8"]), (0.002, ["0.0018", "0.0019", "0.0020", "0.0021", "0.0022"])]
)
def test_a_lone_value_stands_among_its_neighbours(value, labels):
    assert [text for _, text in number_scale(np.array([value]), False, None, False).ticks] == labels


def render(chart, result, kind, width_mm, height_mm, dpi=300):
    return convert(draw(chart, result, width_mm, height_mm), kind, dpi)


@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_an_image_has_the_size_and_resolution_asked_for(rows, kind):
    image = Image.open(io.BytesIO(render(CHART, result_of(rows=rows), kind, 101.6, 50.8, 150)))
    assert image.size == (600, 300)
    assert float(image.info["dpi"][0]) == pytest.approx(150, abs=0.1)


def test_a_pdf_has_the_size_asked_for_and_repeats_exactly(rows):
    first, second = (render(CHART, result_of(rows=rows), "pdf", 101.6, 50.8) for _ in range(2))
    (page,) = PdfReader(io.BytesIO(first)).pages
    assert list(page.mediabox) == pytest.approx([0, 0, 288, 144])
    assert CHART.title in page.extract_text()
    assert first == second


def test_labels_stay_text(rows):
    rows["group"] = ["$x^$"] * 3 + ["<b>x</b>"] * 3
    chart = replace(CHART, title="=1+1 & $a$")
    drawing = ElementTree.fromstring(render(chart, result_of(rows=rows, simulated="Simulated."), "svg", 180, 120))
    assert {"$x^$", "<b>x</b>", "=1+1 & $a$", "Simulated."} <= set(drawing.itertext())


def test_a_control_character_in_a_label_becomes_a_space(rows):
    rows["group"] = ["left\x01right"] * 3 + ["b"] * 3
    (page,) = PdfReader(io.BytesIO(render(CHART, result_of(rows=rows), "pdf", 180, 120))).pages
    assert "left right" in page.extract_text()


def test_an_empty_panel_or_row_says_why(rows):
    rows.loc[rows.index[:3], ["median", "lower", "upper"]] = np.nan
    chart, result = replace(CHART, series=None, panels=("group",)), result_of(rows=rows)
    assert len(lay_out(chart, result).panels) == 1
    chart = replace(chart, withheld=frozenset(range(3)))
    assert [words.texts for words in shapes(lay_out(chart, result), Words)] == [("Withheld",)]
    forest = lay_out(replace(chart, mark="interval", horizontal=True), result)
    assert len(forest.panels[0].y.ticks) == 3 and shapes(forest, Words)[0].texts == ("Withheld",) * 3


def test_a_table_with_nothing_left_still_draws(rows):
    for frame in (rows[:0], rows.assign(median=np.nan, lower=np.nan, upper=np.nan)):
        assert not shapes(lay_out(CHART, result_of(rows=frame)), Points)
        assert render(CHART, result_of(rows=frame), "png", 80, 60, 72).startswith(b"\x89PNG")


def test_a_series_with_nothing_to_draw_is_not_in_the_legend(rows):
    rows.loc[rows[CHART.series] == "B", ["median", "lower", "upper"]] = np.nan
    assert [key.label for key in lay_out(CHART, result_of(rows=rows)).keys] == ["A"]


def test_an_empty_tile_says_why():
    tiles = pd.DataFrame({"across": list("abab"), "down": list("aabb"), "people": [np.nan, 0, 0, 40]})
    chart = Chart("t", "T", "rows", Axis("across", ""), Axis("people", ""), "tile", series="down", missing="Withheld")
    assert [shape.texts for shape in shapes(lay_out(chart, result_of(rows=tiles)), Words)][-1] == ("Withheld",)


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize("factor", [1e-7, 1e-3, 1, 1e5])
@pytest.mark.parametrize("power", [0.01, 0.5, 1, 4])
def test_printed_tick_labels_are_true_and_distinct(rows, log, factor, power):
    rows[["median", "lower", "upper"]] = rows[["median", "lower", "upper"]] ** power * factor
    (axes,) = plot(CHART.with_log_axis(log), result_of(rows=rows), 85, 60).axes
    low, high = axes.get_ylim()
    shown = [label for label in axes.get_yticklabels() if low <= label.get_position()[1] <= high]
    stated = [float(label.get_text().replace(",", "").replace("−", "-")) for label in shown]
    assert stated == pytest.approx([label.get_position()[1] for label in shown], rel=1e-6, abs=0)
    assert len(set(stated)) == len(stated) >= 2


@pytest.mark.parametrize("mark", ["tile", "step"])
def test_greyscale_leaves_no_colour_and_keeps_the_series_apart(mark):
    frame = pd.DataFrame({"x": [1, 2, 1, 2], "group": list("aabb"), "value": [-3.0, 1, 2, 3]})
    chart = Chart("t", "T", "rows", Axis("x", ""), Axis("value", ""), mark, series="group", look=Look(greyscale=True))
    (panel,) = lay_out(chart, result_of(rows=frame)).panels
    drawn = [shape for shape in panel.shapes if not isinstance(shape, Words)]
    assert all(len({shape.style.colours[0][at : at + 2] for at in (1, 3, 5)}) == 1 for shape in drawn)
    if mark == "tile":
        depths = [shape.opacity for shape in drawn]
        assert depths == sorted(set(depths)) and len(depths) == 4
    else:
        assert len({shape.style.dash for shape in drawn}) == 2


def test_long_labels_under_a_narrow_figure_stay_whole():
    names = [f"Non-Hispanic people of group {letter}" for letter in "ABCDEFG"]
    frame = pd.DataFrame({"race": names, "value": np.arange(7.0)})
    chart = Chart("t", "T", "rows", Axis("race", ""), Axis("value", ""), "interval")
    (axes,) = plot(chart, result_of(rows=frame), 85, 85).axes
    assert [" ".join(label.get_text().split()) for label in axes.get_xticklabels()] == names


def test_years_are_printed_without_a_thousands_separator(rows):
    rows["year"] = [2020, 2025, 2030] * (len(rows) // 3)
    (axes,) = plot(replace(CHART, x=Axis("year", "Year")), result_of(rows=rows), 180, 60).axes
    labels = [label.get_text() for label in axes.get_xticklabels()]
    assert {"2020", "2030"} <= set(labels)


def test_panels_without_their_own_labels_share_limits_and_series_are_named(rows):
    rows["group"], rows["side"] = ["_A"] * 3 + ["B"] * 3, ["left"] * 3 + ["right"] * 3
    figure = plot(replace(CHART, panels=("side",)), result_of(rows=rows), 180, 120)
    left, right = figure.axes
    left.set_ylim(0, 7)
    assert right.get_ylim() == (0, 7) and right.get_title() == "right"
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["_A", "B"]
    (line,), labels = right.get_legend_handles_labels()
    assert labels == ["B"] and list(line.get_ydata()) == [10, 20, 40]
