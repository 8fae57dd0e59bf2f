import numpy as np
import pandas as pd
import pytest

from obverse.engine.base.task import Cancelled, Task
from obverse.engine.disclosure import protection
from obverse.engine.disclosure.release import release
from obverse.engine.export.folder import export_result
from obverse.engine.export.settings import ExportSettings
from support.disclosure.margins import Outsider, margins_result, read_margins, small_only

CSV = ExportSettings(figures=(), tables=("csv",))


def simulated(shape, mean, seed):
    random = np.random.default_rng(seed)
    return random.poisson(random.lognormal(np.log(mean), 1.2, shape))


def exported(counts, folder, public=lambda key: False):
    """The outsider who has read the file, and the true counts that are small."""
    result, truth = margins_result(counts, public)
    export_result(result, folder, CSV)
    small = {key: value for key, value in truth.items() if 1 <= value <= 10 and not public(key)}
    assert small
    return read_margins(folder / "counts.csv"), small


def assert_protected(outsider, small):
    assert set(small) <= set(outsider.unknown)
    for key, value in small.items():
        assert outsider.allows(key, 11, np.inf), f"{key} is known to be small"
        assert outsider.allows(key, 1, value - 1, small) or outsider.allows(key, value + 1, 10, small), (
            f"{key} is solved"
        )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("shape", "mean"), [((12,), 12), ((7, 2), 15), ((5, 5), 25), ((5, 4), 1), ((3, 4, 3), 9)])
def test_no_small_count_can_be_solved_from_the_file(shape, mean, seed, tmp_path):
    assert_protected(*exported(simulated(shape, mean, seed), tmp_path))


@pytest.mark.parametrize("shape", [(20, 2), (4, 4, 3)])
def test_nor_when_counts_share_a_program_as_in_large_ledgers(shape, tmp_path, monkeypatch):
    monkeypatch.setattr("obverse.engine.disclosure.secondary_suppression.EFFORT", 0)
    monkeypatch.setattr("obverse.engine.disclosure.secondary_suppression.PROGRAMS", 2)
    assert_protected(*exported(simulated(shape, 12, 0), tmp_path))


def test_nor_with_public_margins(tmp_path):
    assert_protected(*exported(simulated((6, 4), 30, 2), tmp_path, public=lambda key: "All" in key))


def test_the_outsider_does_solve_counts_when_only_small_ones_are_withheld(tmp_path, monkeypatch):
    monkeypatch.setattr(protection, "suppress", small_only)
    outsider, small = exported(simulated((5, 5), 25, 0), tmp_path)
    assert any(not outsider.allows(k, 1, v - 1) and not outsider.allows(k, v + 1, np.inf) for k, v in small.items())


def test_the_outsider_rules_out_fractions():
    outsider = Outsider({"a": None, "b": None, "c": None, "x": 3, "y": 3, "z": 3}, [])
    assert outsider.allows("a", 1, 2)
    outsider.sums += [("x", "ab"), ("y", "bc"), ("z", "ac")]
    assert not outsider.allows("a", 1, 2)


def withheld_of(result):
    released = release(result)
    gone = result["counts"]["n"][pd.isna(released.result["counts"]["n"])]
    return gone.tolist(), "narrow down" not in " ".join(released.withheld)


def row(values, public_total=False):
    return withheld_of(margins_result(np.array(values), lambda key: public_total and "All" in key)[0])


@pytest.mark.parametrize(
    ("values", "withheld"),
    [
        ([0, 11, 500], []),
        ([0, 10, 40, 500], [10, 40]),  # the cheapest partner, and never the zero or the total
        ([2, 3, 40, 500], [2, 3, 40]),  # or else 2 + 3 would be known to be 5
        ([8, 9, 500], [8, 9]),  # these two hide each other
        ([1, 11, 500], [1, 11, 500]),  # a sum of 12 would have to be 1 and 11, to one who knows that just one is small
        ([4, 0], [4, 4]),
    ],
)
def test_no_more_is_withheld_than_needed(values, withheld):
    found, complete = row(values)
    assert complete
    assert found == withheld


def test_a_public_total_that_defeats_the_rule_is_reported():
    assert row([3, 4], public_total=True) == ([3, 4], False)


def test_inner_cells_go_before_totals():
    result, _ = margins_result(np.array([[3, 50, 60], [70, 80, 90], [400, 500, 600]]))
    assert withheld_of(result) == ([3, 50, 70, 80], True)


def test_cancel_stops_the_search():
    task = Task(lambda progress: task.cancel())
    with pytest.raises(Cancelled):
        release(margins_result(simulated((5, 5), 10, 0))[0], task=task)


def test_more_is_withheld_if_a_known_minimum_would_show_a_part_to_be_small():
    result, _ = margins_result(np.array([5, 8]))
    assert withheld_of(result)[0] == [5, 8]
    result.ledger.least[result.table("counts").columns[-1].counts[0][0]] = 3
    assert withheld_of(result)[0] == [5, 8, 13]
