"""What a notebook user meets: DataFrames in, a mapping of tables and ordinary figures out."""

import io
from collections.abc import Mapping
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from obverse import engine
from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def work():
    return engine.WorkFolder()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return SmallStudy(tmp_path_factory.mktemp("study"), {"title": "<b>$5$</b>", "model.trees": 3}).study()


@pytest.fixture(scope="module")
def result(study, work):
    return engine.run_study(study, work)


def test_dataframes_and_paths_give_the_result_of_their_files(study, work, result, tmp_path):
    cases = pd.read_csv(study.folder / "registry.csv")
    changes = {"cases.file": [cases[:200], cases[200:]], "incidence.file": study.folder / "rates.csv"}
    other = study.changed(changes | {"prevalence.file": Path("survey.csv")})
    cases["sex"] = "spoilt afterwards"
    found = engine.run_study(other.changed({"seed": study.settings.seed}), work)
    pd.testing.assert_frame_equal(found["risk"], result["risk"])
    assert [file.name for file in other.input_files()] == ["rates.csv", "survey.csv"]

    engine.export_result(found, tmp_path / "out", engine.ExportSettings(charts=(), report=()))
    assert '"(a DataFrame)"' in (tmp_path / "out" / "study.toml").read_text()
    with pytest.raises(engine.InputError, match="holds no records"):
        other.save(tmp_path / "study.obverse")
    assert not (tmp_path / "study.obverse").exists()


def test_a_dataframes_problem_names_its_section(study):
    with pytest.raises(engine.InputError, match="cases DataFrame has no column"):
        engine.run_study(study.changed({"cases.file": pd.DataFrame({"a": [1], "b": [2]})}))
    with pytest.raises(engine.InputError, match=r"cases\.file.*Series"):
        study.changed({"cases.file": pd.Series(["registry.csv"])})


def test_a_result_is_a_mapping_that_prints_briefly(result):
    assert isinstance(result, Mapping) and isinstance(result, engine.Result)
    assert "risk" in result and "nothing" not in result and result.get("nothing") is None
    assert dict(result).keys() == {table.name for table in result.tables}
    with pytest.raises(KeyError, match="Did you mean 'risk'"):
        result["risks"]
    assert result.headline.text in repr(result) and len(repr(result)) < 1500
    assert "&lt;b&gt;$5$" in result._repr_html_() and len(result._repr_html_()) < 2500


def test_a_plot_holds_the_tables_values_on_a_real_logarithmic_axis(result):
    figure = result.plot("relative_risk")
    assert isinstance(figure, Figure) and figure._repr_png_().startswith(b"\x89PNG")
    drawn = np.concatenate([line.get_ydata() for axes in figure.axes for line in axes.lines])
    medians = result["risk"].query("quantity == 'relative_risk'")["median"]
    assert all(np.isclose(drawn, median).any() for median in medians) and len(medians) > 1
    assert {axes.get_yscale() for axes in figure.axes} == {"log"}


def test_changes_to_a_plot_show_and_its_ticks_follow(result):
    figure = result.plot()
    figure.axes[0].set(ylim=(0, 40_000), title="Mine")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(drawing := io.StringIO(), format="svg")
    assert ">Mine<" in drawing.getvalue() and ">40000<" in drawing.getvalue().replace(",", "")
    with pytest.raises(engine.InputError, match="Did you mean 'risk'"):
        result.plot("rsik")


def test_a_notebooks_own_style_changes_no_export(result, tmp_path):
    settings = engine.ExportSettings(charts=("risk",), figures=("svg",), report=(), tables=())
    engine.export_result(result, tmp_path / "plain", settings)
    with matplotlib.rc_context({"savefig.bbox": "tight", "axes.grid": True, "lines.marker": "x"}):
        engine.export_result(result, tmp_path / "styled", settings)
    assert (tmp_path / "plain" / "risk.svg").read_bytes() == (tmp_path / "styled" / "risk.svg").read_bytes()


def test_a_change_to_a_table_does_not_reach_the_result(result):
    before, risk = result["risk"]["median"].max(), result["risk"]
    risk["median"] *= 100
    assert result["risk"]["median"].max() == before


def test_a_change_of_scale_finds_its_own_limits_and_labels(result):
    axes = result.plot("risk_exposed").axes[0]
    axes.set_yscale("log")
    assert 0.1 < axes.get_ylim()[0] < axes.get_ylim()[1]
    assert all(label.get_parse_math() for label in axes.get_yticklabels())


def test_covariates_keep_their_own_bands_and_order(tmp_path):
    cases, random = small_cases(1500), np.random.default_rng(1)
    packs = random.uniform(0, 30, len(cases))
    cases = cases.assign(packs=pd.cut(packs, [0, 5, 10, 20, 200]), weight=random.uniform(0, 100, len(cases)))
    cases["hpv"] = np.where(random.random(len(cases)) < np.where(packs <= 10, 0.9, 0.3), "P", "N")
    result = SmallStudy(tmp_path, {"cases.covariates": ["packs", "weight"]}, cases).run()
    planted = 0.6 * np.sqrt(1 / 3 * 2 / 3)
    assert result["importance"].set_index("covariate")["median"]["packs"] == pytest.approx(planted, abs=0.03)
    assert list(result["dependence"].query("covariate == 'packs'")["level"]) == ["1-5", "6-10", "11-20", "21-200"]
    for axes in result.plot("dependence").axes:
        if axes.get_title() in ("age", "weight"):
            shown = [float(label.get_text()) for label in axes.get_xticklabels()]
            assert shown == sorted(shown)
