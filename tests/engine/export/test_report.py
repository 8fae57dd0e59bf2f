import base64
import html
import re

import pypdf
import pytest

from obverse.engine import ExportSettings, export_result
from support.small_risk import SmallStudy, small_cases

pytestmark = pytest.mark.slow

HOSTILE = '<b>x</b> #panic() $x^$ *y* "q" \\'


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    cases = small_cases()
    cases.loc[:3, "marital"] = "Hermit"
    cases.loc[4:60, "marital"] = HOSTILE
    changes = {"title": HOSTILE, "level": 0.9, "cases.covariates": "marital", "cases.restricted": True}
    result = SmallStudy(folder, changes | {"cases.simulated": True, "case_test.sensitivity": 0.97}, cases).run()
    export_result(result, folder / "out", ExportSettings(figures=(), tables=()))
    page = (folder / "out" / "report.html").read_text(encoding="utf-8")
    drawings = [base64.b64decode(code).decode() for code in re.findall(r"base64,([^\"]+)", page)]
    printed = " ".join(
        " ".join(one.extract_text().split()) for one in pypdf.PdfReader(folder / "out" / "report.pdf").pages
    )
    return page, drawings, printed


def test_both_reports_say_what_was_found_and_how(reports):
    page, drawings, printed = reports
    assert len(drawings) >= 10
    for text in (html.unescape(page), printed):
        for words in (
            "90% credible",
            "10 trees",
            "sensitivity of 0.97",
            "Flow of rows",
            "The cases by exposure",
            "Chipman",
        ):
            assert words in text
        assert "Simulated cases" in text and HOSTILE in text


def test_the_page_fetches_nothing_and_runs_nothing(reports):
    page, _, _ = reports
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert "<b>" not in page and "<script" not in page


def test_the_report_is_made_of_what_may_leave(reports):
    page, drawings, printed = reports
    assert "Hermit" not in "".join([page, *drawings, printed])
