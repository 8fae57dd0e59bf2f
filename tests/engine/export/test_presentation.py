import docx
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image

from obverse.engine import ExportSettings, InputError, build_study, export_result, run_study
from obverse.engine.results.presentation import presented, restyled, unused_edits
from obverse.engine.results.result import Column, Kind, Result, Table
from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow

HOSTILE = "=1+1 <w:b/> {x} & $y$"


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    return SmallStudy(tmp_path_factory.mktemp("study")).run()


def edited(result, names=None, **edits):
    return restyled(result, {"figure": {"risk": edits}, "names": names or {}})


def highest(figure):
    return max(max(line.get_ydata()) for line in figure.axes[0].lines)


def test_labels_unit_and_limits(ran):
    figure = edited(ran, title="", x_label="Age at diagnosis", per=100_000, letters=True).plot()
    assert (figure.get_suptitle(), figure.get_supxlabel()) == ("", "Age at diagnosis")
    assert figure.get_supylabel() == "Risk (per 100,000 per year)"
    assert highest(figure) == pytest.approx(10 * highest(ran.plot()))
    assert [axes.get_title() for axes in figure.axes] == ["(A) Exposed", "(B) Unexposed"]
    low, high = edited(ran, log=True, y_limits=[0.01, 1000]).plot().axes[0].get_ylim()
    assert 0.005 < low <= 0.01 and 1000 <= high < 2000


def test_series_keep_their_values_under_new_names_orders_and_colours(ran):
    def legend(result):
        return [text.get_text() for text in result.plot().legends[0].get_texts()]

    names = {"Male": "Men", "Female": "Women", "40-59": "Younger"}
    assert legend(edited(ran, names, order=["Female"])) == ["Women", "Men"]
    assert legend(edited(ran, names, hide=["Male"])) == ["Women"]
    figure = edited(ran, names, hide=["Female"], colours={"Male": "#123456"}).plot()
    assert {line.get_color() for line in figure.axes[0].lines} == {"#123456"}
    assert highest(figure) == highest(ran.plot())
    assert figure.axes[0].get_xticks().tolist() == ran.plot().axes[0].get_xticks().tolist()


def test_names_reach_sentences_and_titles_but_no_ordinary_word(ran, tmp_path):
    age = ran.headline.text.split("aged ")[1].split(",")[0]
    names = {age: "{midlife}", "Female": "Girls", "sex": "gender", "risk": "peril"}
    result = edited(ran, names)
    expected = ran.headline.text.replace(f"women aged {age}", "Girls aged {midlife}")
    assert presented(result).headline.text == expected != ran.headline.text
    assert any(chart.title.endswith("by gender, against Girls") for chart in presented(result).charts)
    export_result(result, tmp_path, ExportSettings(figures=(), report=("html",)))
    assert "aged {midlife}" in (tmp_path / "report.html").read_text()


def test_a_name_that_could_land_on_something_else_is_refused_and_a_misspelt_one_reported(ran):
    with pytest.raises(InputError, match="Recode it"):
        presented(edited(ran, {"1": "Men"}))
    frame = pd.DataFrame({"covariate": ["smokes", "drinks"], "level": "Yes"})
    table = Table("rows", "Rows", frame, tuple(Column(name, name, Kind.LABEL) for name in frame))
    with pytest.raises(InputError, match="'drinks' and 'smokes'"):
        presented(restyled(Result.of_tables([table]), {"names": {"Yes": "Smokers"}}))
    (warning,) = unused_edits(edited(ran, {"Femal": "Women", "Male": "Men"}))
    assert "'Femal'" in warning and "'Female'" in warning
    assert presented(edited(ran, {"Female": "Women"})).headline.text == ran.headline.text


def test_a_compound_label_takes_the_names_of_its_parts_and_a_level_with_a_comma_does_not():
    labels = ["White", "Male", "White, Male", "White, non-Hispanic", "2. White → H90 Deaf, in part (alternative)"]
    table = Table("rows", "Rows", pd.DataFrame({"label": labels}), (Column("label", "Label", Kind.LABEL),))
    result = restyled(Result.of_tables([table]), {"names": {"White": "A"}})
    assert presented(result).table("rows").in_words["label"].tolist() == [
        "A",
        "Male",
        "A, Male",
        "White, non-Hispanic",
        "2. A → H90 Deaf, in part (alternative)",
    ]


@pytest.mark.parametrize(
    ("edits", "words"), [({"y_limits": [2, 1]}, "below the second"), ({"colours": {"Male": "red"}}, "not a colour")]
)
def test_a_bad_edit_is_refused(ran, edits, words):
    with pytest.raises(InputError, match=words):
        edited(ran, **edits).plot()


def test_edits_are_exported_and_stay_text_in_word(ran, tmp_path):
    result = edited(ran, {"Male": HOSTILE}, title=HOSTILE, width_mm=85, height_mm=85)
    export_result(result, tmp_path, ExportSettings(figures=("svg",), report=("docx", "html")))
    drawing = (tmp_path / "risk.svg").read_text()
    assert "&lt;w:b/&gt;" in drawing and f'width="{85 * 72 / 25.4:.3f}'[:-1] in drawing
    word = docx.Document(tmp_path / "report.docx")
    texts = [paragraph.text for paragraph in word.paragraphs]
    assert any(text.startswith(f"Figure 1. {HOSTILE}.") for text in texts)
    assert "In the cases, by the column 'hpv': unexposed is 'N'; exposed is 'P'." in texts
    assert {"Cumulative risk", "Standardised risks and totals"} <= {text.partition(". ")[2][:-1] for text in texts}
    assert [cell.text for cell in word.tables[1].rows[1].cells][:3] == ["40-59", HOSTILE, ran["findings"].iloc[0, 2]]
    html = (tmp_path / "report.html").read_text()
    assert (len(word.tables), len(word.inline_shapes)) == (html.count("<table>"), html.count("<img"))
    assert "Male" in (tmp_path / "risk.csv").read_text()


def test_the_main_results_alone(ran, tmp_path):
    names = {file.name for file in export_result(ran, tmp_path, ExportSettings(main_only=True, figures=("png",))).files}
    assert {"risk.png", "risk.csv", "totals.csv", "report.pdf"} <= names and len(names) <= 20
    assert not {"trace.png", "convergence.csv"} & names


def test_sentences_read_as_an_author_would_write_them(ran):
    assert ran.headline.text.startswith(("Among men aged", "Among women aged"))
    (shares,) = (one.text for one in ran.findings if "uncertainty" in one.text)
    assert sum(int(word[:-1]) for word in shares.split() if word.endswith("%")) == 100


def test_an_roc_plot_shows_its_aucs(ran):
    texts = {text.get_text() for text in ran.plot("roc").axes[0].texts}
    assert texts == {
        f"{model}: AUC {ran['summary'][name].item():.2f}"
        for model, name in (("BART", "auc"), ("Logistic regression", "auc_logistic"))
    }


def test_long_names_are_wrapped_whole_in_one_column(ran):
    long = {name: f"{name}, as the registry recorded it at the time of the first diagnosis" for name in ("Male", "sex")}
    result = restyled(
        ran, {"names": long, "figure": {name: {"width_mm": 85, "height_mm": 85} for name in ran.figure_names}}
    )
    for name in ("risk", "importance", "uncertainty"):
        texts = [" ".join(text.get_text().split()) for text in result.plot(name).findobj(Text)]
        assert set(long.values()) & set(texts) and not any("…" in text for text in texts)


def test_a_script_that_no_font_has_is_reported(ran, tmp_path):
    settings = ExportSettings(figures=("svg",), charts=("risk",), tables=(), report=())
    assert export_result(edited(ran, title="Риск ≥ α"), tmp_path, settings).warning == ""
    assert (
        "No font on this computer has \U00018b00"
        in export_result(edited(ran, title="\U00018b00"), tmp_path, settings).warning
    )


def test_two_figures_as_one_in_another_font(ran, tmp_path):
    settings = ExportSettings(figures=("svg", "png"), charts=("risk",), tables=(), report=(), dpi=100)
    export_result(edited(ran, beneath=["cumulative"], font="dejavu serif", width_mm=85), tmp_path, settings)
    drawing = (tmp_path / "risk.svg").read_text()
    assert all(words in drawing for words in ("A. Risk of", "B. Cumulative risk", "DejaVu Serif"))
    assert Image.open(tmp_path / "risk.png").size == pytest.approx((85 / 0.254, 240 / 0.254), abs=1)
    assert (tmp_path / "cumulative.csv").exists()
    with pytest.raises(InputError, match="no font 'Nonesuch'"):
        export_result(edited(ran, font="Nonesuch"), tmp_path, settings)


def test_the_cases_and_the_survey_side_by_side(ran):
    men = ran["table_1"].query("level == 'Male' and exposure_level == 'exposed'").iloc[0]
    assert men["cases"] == len(small_cases().query("sex == 'Male' and hpv == 'P'"))
    assert (men["respondents"], men["respondents_share"]) == (105, 105 / 700)


@pytest.mark.parametrize("names", [{"Male": "All", "Female": "All"}, {"Male": "Female"}])
def test_two_levels_cannot_share_a_name(ran, names):
    with pytest.raises(InputError, match="would both be called"):
        edited(ran, names).plot()


def test_an_edit_that_cannot_apply_changes_nothing_and_is_reported(ran, tmp_path):
    result = restyled(ran, {"figure": {"calibration": {"per": 1000}, "rsk": {}, "risk": {"hide": ["male"]}}})
    assert result.plot("calibration").axes[0].get_ylim() == ran.plot("calibration").axes[0].get_ylim()
    warning = export_result(result, tmp_path, ExportSettings(figures=(), report=())).warning
    assert all(words in warning for words in ("'per' does not apply", "no figure 'rsk'", "no series 'male'"))


def test_names_leave_a_diagram_as_it_is():
    study = build_study(
        {"analysis": "surveillance", "cohort": [{"preset": "HPV-negative, as published"}], "names": {"Male": "Men"}},
        ".",
    )
    assert run_study(study).plot("states").axes
