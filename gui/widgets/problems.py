"""Putting a study's problem beside the field that it concerns."""

from PySide6.QtWidgets import QScrollArea, QWidget

from obverse.engine.base.errors import InputError
from obverse.gui.session.document import Document
from obverse.gui.widgets.basic import Banner, link_button
from obverse.gui.widgets.form import Field, describe


class StrayProblem(Banner):
    """For a problem that no field shows. A key that Obverse does not know has no field, so it can be removed here."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document, self._key = document, ""
        self.remove = link_button("Remove this key")
        self.remove.clicked.connect(lambda: document.set(self._key, None))
        self.row.addWidget(self.remove)

    def show_problem(self, problem: InputError | None) -> None:
        if problem is None or problem.answers:  # a question stands above every page
            self.clear()
            return
        self._key = problem.field
        self.remove.setVisible(is_unknown_key(self._document, problem.field))
        self.show_message(problem.message, "fail")


def is_unknown_key(document: Document, key: str) -> bool:
    return describe(document, key) is None and document.get(key) is not None


def place_problem(page: QWidget, problem: InputError | None, kind: str = "fail") -> Field | None:
    """Put a message beside the field that it concerns, and return that field if the page has it."""
    fields = page.findChildren(Field)
    concerned = [
        field
        for field in fields
        if problem is not None and not field.isHidden() and f"{problem.field}.".startswith(f"{field.key}.")
    ]
    nearest = max(concerned, key=lambda field: len(field.key), default=None)
    if problem is not None and nearest is not None and is_unknown_key(nearest.document, problem.field):
        nearest = None
    for field in fields:
        if problem is not None and field is nearest and problem.answers:
            field.message.show_message("See the question at the top.", "caution")
        elif problem is not None and field is nearest:
            # The engine names the study file's key; beside its field, the title says it better.
            field.message.show_message(problem.message.replace(f"'{field.key}' is", f"{field.info.title} is", 1), kind)
        else:
            field.message.clear()
    return nearest


def scroll_to(field: Field) -> None:
    parent = field.parentWidget()
    while parent is not None and not isinstance(parent, QScrollArea):
        parent = parent.parentWidget()
    if parent is not None:
        parent.ensureWidgetVisible(field)
