import pytest

from obverse.engine.cli.selftest import selftest, trials

pytestmark = pytest.mark.slow


def test_the_stored_values_are_current_and_a_wrong_one_fails():
    exact, sheet = [trial for trial in trials() if trial["analysis"] in ("surveillance", "late_effects")], []
    exact[0]["values"].append(exact[0]["values"][0] | {"name": "Planted", "expected": 4.83})
    assert not selftest(sheet.append, exact)
    assert [line.split()[1] for line in sheet if line.startswith("  FAIL")] == ["Planted"]
    assert sheet[-1].endswith("FAILED: 6 of 7 checks.")
