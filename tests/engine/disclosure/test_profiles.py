import sys

import numpy as np
import pytest

from obverse.engine import InputError, export_result
from obverse.engine.disclosure import profiles
from obverse.engine.disclosure.release import release
from support.disclosure.margins import margins_result

OURS = 'default = "ours"\nrequired = true\n[profiles.ours]\ntitle = "Ours"\nlargest_small = 19'


def test_a_site_sets_the_rule_for_everyone(result, tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "site_files", lambda: [tmp_path / "site.toml"])
    (tmp_path / "site.toml").write_text(OURS)
    assert "Counts of 1-19" in release(result).rule
    with pytest.raises(InputError, match="requires the disclosure profile 'ours'"):
        release(result, profile="cms")
    (tmp_path / "site.toml").write_text("defualt = 'uk'")
    with pytest.raises(InputError, match="Nothing can leave"):
        export_result(result, tmp_path / "out")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has several folders for a site's settings")
@pytest.mark.parametrize("desktops", [None, 'default = "cms"\nrequired = false'])
def test_a_required_rule_holds_behind_a_desktops_own_folder(result, desktops, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_DIRS", f"{tmp_path}/xdg-ubuntu:{tmp_path}/xdg")
    for folder, text in (("xdg-ubuntu", desktops), ("xdg", OURS)):
        (tmp_path / folder / "obverse").mkdir(parents=True)
        if text:
            (tmp_path / folder / "obverse" / "disclosure.toml").write_text(text)
    assert "Counts of 1-19" in release(result).rule


@pytest.mark.parametrize(
    ("profile", "left"),
    [("cms", [0, 12, 16, 43, 502, 573]), ("uscs", [43, 502, 573]), ("uk", [15, 45, 500, 575])],
)
def test_what_each_profile_leaves_of_a_row_with_a_zero(profile, left):
    result, _ = margins_result(np.array([0, 12, 16, 43, 502]))
    assert release(result, profile=profile).result["counts"]["n"].dropna().tolist() == left
