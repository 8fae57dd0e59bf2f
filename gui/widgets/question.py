"""The question that holds up a study, with a button for each answer."""

from PySide6.QtWidgets import QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from obverse.engine.base.errors import InputError
from obverse.gui.session.document import Document
from obverse.gui.widgets.basic import Banner, clear_layout, plain_caption, plain_tip

LONGEST_CAPTION = 48


class QuestionBanner(Banner):
    """A press stores the answer in the study, where it can be undone like any edit."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._shown: InputError | None = None
        self._buttons, holder, column = QHBoxLayout(), QWidget(), QVBoxLayout()
        holder.setLayout(self._buttons)
        self._buttons.setContentsMargins(0, 2, 0, 0)
        self.row.removeWidget(self._text)
        column.addWidget(self._text)
        column.addWidget(holder)
        self.row.addLayout(column, 1)
        self._holder = holder
        document.checked.connect(self._refresh)
        document.changed.connect(lambda: holder.setEnabled(not document.checking))

    def _refresh(self) -> None:
        # A file's own question comes before the rest of the study exists.
        problems = [*(tables.problem for tables in self._document.sources.values()), self._document.problem]
        question = next((problem for problem in problems if problem is not None and problem.answers), None)
        self._holder.setEnabled(True)
        if question is None:
            self._shown = None
            self.clear()
            return
        self.show_message(question.message, "caution")
        if self._shown is not None and self._shown.answers == question.answers:
            return
        self._shown = question
        clear_layout(self._buttons)
        for answer in question.answers:
            short = answer.title if len(answer.title) <= LONGEST_CAPTION else f"{answer.title[: LONGEST_CAPTION - 1]}…"
            button = QPushButton(plain_caption(short))
            button.setAccessibleName(answer.title)
            button.setToolTip(plain_tip(answer.title))
            button.clicked.connect(lambda _=False, answer=answer: self._document.update(answer.changes))
            self._buttons.addWidget(button)
        self._buttons.addStretch()
