"""The steps of a late-effects study."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from obverse.engine.analyses.late_effects.inputs import roles
from obverse.engine.analyses.late_effects.settings import SYSTEMS
from obverse.engine.tables.dataset import Dataset
from obverse.gui.analyses.late_effects.links import LinksTab
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.steps.data.page import DataPage
from obverse.gui.steps.data.roles import ColumnField, Layout, LevelsField, RolesTab, columns
from obverse.gui.steps.data.source import SourcePanel
from obverse.gui.steps.settings_page import SettingsPage
from obverse.gui.steps.step import Step
from obverse.gui.widgets.form import ChecklistField, Field, ListField, TextField, choice_field, field_for
from obverse.gui.widgets.grid_field import GridField, as_line, numbers_in

PERSON = ("id", "sex", "birth")


def codes_in(text: str) -> list[str]:
    return [code.strip() for code in re.split("[,;]", text) if code.strip()]


class CodesField(TextField):
    def parse(self, text: str) -> Any:
        return codes_in(text) or None

    def display(self, value: Any) -> None:
        if (self.parse(self.line.text()) or []) != as_list(value):
            self.line.setText(as_line(value))


def input_steps(document: Document) -> list[Step]:
    optional: dict[str, Callable[[Document], SourcePanel]] = {
        "diagnoses": _diagnoses,
        "observation": partial(_plain, "observation", "period", ("id", "start", "end"), roles.guess_observation),
        "deaths": partial(_plain, "deaths", "death", ("id", "date"), roles.guess_deaths),
        "population": _population,
        "mapping": partial(_plain, "mapping", "code", ("code", "to"), roles.guess_mapping),
        "titles": partial(_plain, "titles", "code", ("code", "title"), roles.guess_titles),
    }
    data = DataPage(document, [_persons(document), _exposures(document), _events(document)], optional)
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
    special["codes.groups"] = _lists_field(document, "codes.groups", ["Outcome", "Codes"], codes_in)
    special["dose_bands"] = _lists_field(document, "dose_bands", ["Exposure", "Bands start at"], numbers_in)
    return [data.step(), SettingsPage(document, [*data.sections, "review"], special).step()]


def _lists_field(document: Document, key: str, headings: list[str], parse: Callable[[str], list[Any]]) -> GridField:
    return GridField(
        document,
        key,
        headings,
        lambda value: [[name, as_line(own)] for name, own in as_dict(value).items()],
        lambda rows: {name: parse(text) for name, text in rows} or None,
    )


def result_tabs(document: Document) -> list[LinksTab]:
    return [LinksTab(document)]


def _columns(document: Document, section: str, names: Sequence[str]) -> list[Field]:
    return [ColumnField(document, f"{section}.{name}") for name in names]


def _ticked_columns(document: Document, key: str) -> ChecklistField:
    return ChecklistField(document, key, lambda: columns(document, key.partition(".")[0]))


def _persons(document: Document) -> SourcePanel:
    fields = [
        *_columns(document, "persons", (*PERSON, "index", "end", "death.column")),
        LevelsField(document, "persons.death.values", "persons.death.column"),
        ColumnField(document, "persons.group"),
        LevelsField(document, "persons.controls", "persons.group"),
        *_columns(document, "persons", ("matched_to", "primary")),
        _ticked_columns(document, "persons.covariates"),
    ]
    optional = tuple(field.key.removeprefix("persons.") for field in fields[len(PERSON) :])
    layouts = [Layout("One row for each person", PERSON, optional)]
    return SourcePanel(document, RolesTab(document, "persons", layouts, fields, roles.guess_persons), ("credit",))


def _exposures(document: Document) -> SourcePanel:
    each = _ticked_columns(document, "exposures.each")
    each.add_note(each.help())
    blank = ListField(document, "exposures.blank", lambda: [("—", None), ("No", "no"), ("Unknown", "unknown")])
    layouts = [
        Layout("One row for each exposure", ("id", "name"), ("date", "dose", "unknown", "after_entry")),
        Layout("One column for each exposure", ("id", "each"), ("date", "blank", "unknown", "after_entry")),
    ]
    fields = [
        *_columns(document, "exposures", ("id", "name", "date", "dose")),
        each,
        blank,
        choice_field(document, "exposures.unknown"),
        choice_field(document, "exposures.after_entry"),
    ]
    return SourcePanel(document, RolesTab(document, "exposures", layouts, fields, roles.guess_exposures), ())


def _coded(document: Document, section: str, own: Field, guess: Callable[[Dataset], dict[str, Any]]) -> SourcePanel:
    keys, names = ("system", "source", "start", "end"), {title.casefold(): key for key, (title, _) in SYSTEMS.items()}
    systems = GridField(
        document,
        f"{section}.systems",
        ["System", "Register", "From", "To"],
        lambda value: [list(map(as_dict(rule).get, keys)) for rule in as_list(value)],
        lambda rows: (
            [
                {
                    key: cell
                    for key, cell in zip(keys, [names.get(system.casefold(), system), *rest], strict=True)
                    if cell
                }
                for system, *rest in rows
            ]
            or None
        ),
    )
    fields = [
        *_columns(document, section, ("id", "date")),
        _ticked_columns(document, f"{section}.code"),
        choice_field(document, f"{section}.code_system"),
        ColumnField(document, f"{section}.source"),
        own,
        ColumnField(document, f"{section}.version"),
        systems,
    ]
    optional = tuple(field.key.removeprefix(f"{section}.") for field in fields[3:])
    layouts = [Layout("One row for each record", ("id", "date", "code"), optional)]
    return SourcePanel(document, RolesTab(document, section, layouts, fields, guess), ())


def _events(document: Document) -> SourcePanel:
    return _coded(document, "events", LevelsField(document, "events.outpatient", "events.source"), roles.guess_events)


def _diagnoses(document: Document) -> SourcePanel:
    return _coded(document, "diagnoses", CodesField(document, "diagnoses.cancers"), roles.guess_diagnoses)


def _population(document: Document) -> SourcePanel:
    shared = ("sex", "period", "person_years", "per", "death")
    layouts = [
        Layout("One column of rates or counts", ("age", "value"), ("code", *shared)),
        Layout("One column for each outcome", ("age", "each"), shared),
    ]
    fields = [
        *_columns(document, "population", ("age", "sex", "period", "code", "value")),
        _ticked_columns(document, "population.each"),
        ColumnField(document, "population.person_years"),
        *(field_for(document, f"population.{key}") for key in ("per", "death")),
    ]
    return SourcePanel(document, RolesTab(document, "population", layouts, fields, roles.guess_population), ("credit",))


def _plain(
    section: str, row: str, needed: tuple[str, ...], guess: Callable[[Dataset], dict[str, Any]], document: Document
) -> SourcePanel:
    layouts, fields = [Layout(f"One row for each {row}", needed)], _columns(document, section, needed)
    return SourcePanel(document, RolesTab(document, section, layouts, fields, guess), ())
