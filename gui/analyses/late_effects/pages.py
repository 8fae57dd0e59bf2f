"""The steps of a late-effects study."""

import re
from collections.abc import Sequence
from typing import Any

from obverse.engine.analyses.late_effects.inputs import roles
from obverse.gui.analyses.late_effects.links import LinksTab
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.page import DataPage
from obverse.gui.steps.data.roles import ColumnField, Layout, LevelsField, RolesTab, columns
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.settings_page import SettingsPage
from obverse.gui.steps.step import Step
from obverse.gui.widgets.form import ChecklistField, Field, ListField, TextField, choice_field
from obverse.gui.widgets.grid_field import GridField, as_line

DATES = ("id", "sex", "birth", "index", "end")


class CodesField(TextField):
    def parse(self, text: str) -> Any:
        return [code.strip() for code in re.split("[,;]", text) if code.strip()] or None

    def display(self, value: Any) -> None:
        if (self.parse(self.line.text()) or []) != as_list(value):
            self.line.setText(as_line(value))


def input_steps(document: Document) -> list[Step]:
    data = DataPage(document, [_persons(document), _exposures(document), _events(document)], {"titles": _titles})
    special: dict[str, Field] = {
        f"codes.{key}": CodesField(document, f"codes.{key}", wide=True) for key in ("excluded", "female", "male")
    }
    special["coverage"] = GridField(
        document,
        "coverage",
        ["Register", "From", "To"],
        lambda value: [[name, *map(as_dict(own).get, ("start", "end"))] for name, own in as_dict(value).items()],
        lambda rows: {name: {"start": start or None, "end": end or None} for name, start, end in rows} or None,
    )
    return [data.step(), SettingsPage(document, [*data.sections, "review"], special).step()]


def result_tabs(document: Document) -> list[LinksTab]:
    return [LinksTab(document)]


def _columns(document: Document, section: str, names: Sequence[str]) -> list[Field]:
    return [ColumnField(document, f"{section}.{name}") for name in names]


def _persons(document: Document) -> SourcePanel:
    fields = [
        *_columns(document, "persons", (*DATES, "death.column")),
        LevelsField(document, "persons.death.values", "persons.death.column"),
        ColumnField(document, "persons.group"),
        LevelsField(document, "persons.controls", "persons.group"),
        *_columns(document, "persons", ("matched_to", "primary")),
    ]
    optional = tuple(field.key.removeprefix("persons.") for field in fields[len(DATES) :])
    layouts = [Layout("One row for each person", DATES, optional)]
    return SourcePanel(document, RolesTab(document, "persons", layouts, fields, roles.guess_persons), ("credit",))


def _exposures(document: Document) -> SourcePanel:
    each = ChecklistField(document, "exposures.each", lambda: columns(document, "exposures"))
    each.add_note(each.help())
    blank = ListField(document, "exposures.blank", lambda: [("—", None), ("No", "no"), ("Unknown", "unknown")])
    layouts = [
        Layout("One row for each exposure", ("id", "name"), ("date", "unknown")),
        Layout("One column for each exposure", ("id", "each"), ("date", "blank", "unknown")),
    ]
    fields = [
        *_columns(document, "exposures", ("id", "name", "date")),
        each,
        blank,
        choice_field(document, "exposures.unknown"),
    ]
    return SourcePanel(document, RolesTab(document, "exposures", layouts, fields, roles.guess_exposures), ())


def _events(document: Document) -> SourcePanel:
    fields = [
        *_columns(document, "events", ("id", "date")),
        ChecklistField(document, "events.code", lambda: columns(document, "events")),
        choice_field(document, "events.code_system"),
        ColumnField(document, "events.source"),
        LevelsField(document, "events.outpatient", "events.source"),
    ]
    layouts = [Layout("One row for each record", ("id", "date", "code"), ("code_system", "source", "outpatient"))]
    return SourcePanel(document, RolesTab(document, "events", layouts, fields, roles.guess_events), ())


def _titles(document: Document) -> SourcePanel:
    layouts, fields = (
        [Layout("One row for each code", ("code", "title"))],
        _columns(document, "titles", ("code", "title")),
    )
    return SourcePanel(document, RolesTab(document, "titles", layouts, fields, roles.guess_titles), ())
