from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from obverse.engine.disclosure.release import release
from obverse.engine.results.ledger import PUBLIC, Ledger
from obverse.engine.results.result import Column, Kind, Notes
from obverse.engine.results.statements import Statement


def test_cells_go_with_their_counts_and_the_note_does_not_say_which_was_small(result):
    risk = release(result).result["risk"]
    assert list(risk) == ["age", "cases", "median", "thin", "share", "basis", "note"]
    assert risk[["cases", "median", "thin"]].isna().all(axis=1).tolist() == [True, True, False, False]
    assert risk["cases"].tolist()[2:] == [410, 0]
    assert risk["share"].tolist() == [0.5, 0.6, 0.7, 0.8]
    assert risk["basis"].tolist() == ["some cases", "some cases", "410 cases", "no cases"]
    assert risk["note"].tolist() == ["withheld: cases, median, thin"] * 2 + ["", ""]


def test_an_existing_note_is_kept_unless_it_is_withheld_itself(result):
    risk = result.table("risk")
    note = Column("note", "Note", Kind.DERIVED, [risk.columns[1].counts[0], PUBLIC, PUBLIC, PUBLIC])
    risk = replace(risk, frame=risk.frame.assign(note=["few", "partial", None, "x"]), columns=(*risk.columns[:2], note))
    notes = release(replace(result, tables=(risk,))).result["risk"]["note"]
    assert notes.tolist() == ["withheld: cases", "partial; withheld: cases", "", "x"]


def test_no_trace_stays_of_rare_labels_records_undeclared_columns_or_folders(result):
    released = release(result)
    categories = [released.result["risk"]["age"].cat.categories, released.result["sites"]["site"].cat.categories]
    with pd.option_context("display.max_columns", None):
        everything = repr((released, categories))
    for secret in ("Rare site", "Patient A", "Secret", "Unused level", "enclave", "7 cases", "0.77125", "c0ffee"):
        assert secret not in everything
    assert vars(released.result.ledger) == vars(Ledger())
    assert released.result.provenance.settings == {
        "cases": {"file": ["a.csv", "b.csv"]},
        "exposure": "HPV 16/18",
        "export": {"disclosure": "cms"},
    }


def test_sentences_fall_back_or_go(result):
    released = release(result).result
    assert released.headline.text == "Most had 410 cases."
    assert [(check.title, check.chart) for check in released.checks] == [("Enough cases", None), ("Size", "risk")]
    assert "withheld" in released.checks[0].statement.text
    assert [(notes.heading, len(notes.statements)) for notes in released.notes] == [("People", 1)]


def test_the_user_is_told_what_went(result):
    told = " ".join(release(result).withheld)
    assert "'Risk' has values withheld in 2 of its 4 rows: cases, median, thin and basis" in told
    assert "'Sites' leaves out rows" in told
    assert "'People' is about single people" in told


def test_a_figure_explains_its_gaps(result):
    whole = replace(result.charts[0], where={"age": ("5-84", "85+")})
    charts = release(replace(result, charts=(result.charts[0], whole))).result.charts
    assert ["withheld" in chart.caption for chart in charts] == [True, False]


def test_records_leave_on_request_and_the_rule_says_so(result):
    released = release(result, records=True)
    assert released.result["people"]["id"].tolist() == ["Patient A"]
    assert [chart.name for chart in released.result.charts] == ["risk", "sites", "people"]
    assert "included on request" in released.rule
    assert released.result["risk"].equals(release(result).result["risk"])


def test_draws_go_with_their_counts_and_the_result_is_untouched(result):
    before = result["risk"].copy()
    values = release(result).result.draws[0].values
    assert np.isnan(values[:, :, :2]).all()
    assert np.array_equal(values[:, :, 2:], result.draws[0].values[:, :, 2:])
    assert not np.isnan(result.draws[0].values).any()
    assert result["risk"].equals(before)


def test_public_counts_all_leave(result):
    public = replace(result.ledger, restricted=[False] * len(result.ledger.values))
    released = release(replace(result, ledger=public), records=True)
    assert released.withheld == ()
    assert released.result["risk"]["cases"].tolist() == [7, 23, 410, 0]
    assert released.result.provenance.inputs == result.provenance.inputs


@pytest.mark.parametrize("counts", [None, [(0,)]])
def test_a_count_without_its_declarations_stops_the_release(result, counts):
    risk = replace(result.table("risk"), columns=(Column("cases", "Cases", Kind.COUNT, counts),))
    with pytest.raises(AssertionError, match="declare"):
        release(replace(result, tables=(risk,)))


def test_a_sentence_that_declares_nothing_never_leaves(result):
    loose = Statement("3 patients died")
    result = replace(result, headline=loose, findings=(loose,), notes=(Notes("Deaths", (loose,)),))
    assert "3 patients" not in repr(vars(release(result).result))
    with pytest.raises(AssertionError, match="must come from a cell"):
        Statement.of("{deaths} patients died", deaths=3)


@pytest.mark.parametrize("kind", [Kind.COUNT, Kind.DERIVED, Kind.POOLED])
def test_nor_does_a_cell_that_names_no_count(result, kind):
    risk = replace(result.table("risk"), columns=(Column("cases", "Cases", kind, [()] * 4),))
    assert release(replace(result, tables=(risk,), charts=())).result["risk"]["cases"].isna().all()
