"""The steps of a surveillance study."""

from typing import Any

from obverse.engine.analyses.surveillance.presets import GUIDELINES, TESTS
from obverse.gui.analyses.surveillance.cohorts import CohortsPage
from obverse.gui.analyses.surveillance.timeline import TimelineTab
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.settings_page import SettingsPage
from obverse.gui.steps.step import Step
from obverse.gui.widgets.form import Field, ListField, number_or_text
from obverse.gui.widgets.grid_field import GridField, NumbersField, Rows, as_line, numbers_in

_TEST_KEYS = ("false_positive", "cost", "false_positive_cost")
_KINDS = ("locoregional", "distant")


def input_steps(document: Document) -> list[Step]:
    headings = ["Name", "Finds\nlocal", "Finds\ndistant", "False\npositives", "Cost", "Cost of\nan alarm"]
    special: dict[str, Field] = {
        "periods": NumbersField(document, "periods", wide=True),
        "tests": GridField(document, "tests", headings, _test_rows, _tests),
        "compare": GridField(
            document,
            "compare",
            ["Name", "Months"],
            lambda value: [
                [name, as_line(own)] for name, own in (GUIDELINES if value is None else as_dict(value)).items()
            ],
            lambda rows: {name: numbers_in(months) for name, months in rows},
        ),
        "search.fixed": GridField(
            document,
            "search.fixed",
            ["Month", "Test"],
            lambda value: (
                [[3, "pet"]]
                if value is None
                else [[as_dict(one).get("month"), as_dict(one).get("test")] for one in as_list(value)]
            ),
            lambda rows: [
                {"month": number_or_text(month), "test": test or document.get("search.test", "ct")}
                for month, test in rows
            ],
        ),
        "search.test": ListField(
            document, "search.test", lambda: [(name, name) for name in as_dict(document.get("tests", TESTS))], wide=True
        ),
    }
    return [CohortsPage(document).step(), SettingsPage(document, ["cohort"], special).step()]


def result_tabs(document: Document) -> list[TimelineTab]:
    return [TimelineTab(document)]


def _test_rows(value: Any) -> Rows:
    tests = {name: as_dict(test) for name, test in (TESTS if value is None else as_dict(value)).items()}
    return [
        [name, *map(as_dict(test.get("sensitivity")).get, _KINDS), *map(test.get, _TEST_KEYS)]
        for name, test in tests.items()
    ]


def _tests(rows: list[list[str]]) -> dict[str, Any]:
    numbers = {name: list(map(number_or_text, cells)) for name, *cells in rows}
    return {
        name: {"sensitivity": dict(zip(_KINDS, own, strict=False)), **dict(zip(_TEST_KEYS, own[2:], strict=True))}
        for name, own in numbers.items()
    }
