"""Reviewing links: search them, see each one's evidence, and grade it."""

from dataclasses import replace

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHBoxLayout,
    QLineEdit,
    QListWidget,
    QListWidgetItem,
    QSplitter,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from obverse.engine.analyses.late_effects.outputs.detail import detail
from obverse.engine.analyses.late_effects.outputs.links import RETESTS, Links
from obverse.engine.analyses.late_effects.outputs.review import link_key
from obverse.engine.analyses.late_effects.settings import GRADES
from obverse.engine.results.result import Result
from obverse.gui.session.document import Document
from obverse.gui.session.sources import as_dict, as_list
from obverse.gui.widgets.basic import Choice, column_of, label, plain_tip
from obverse.gui.widgets.plot import ChartView
from obverse.gui.widgets.table_view import TableView


class LinksTab(QWidget):
    title = "Review links"

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._result: Result | None = None
        self._shown: tuple[int, int] | None = None
        self.search, self.list = QLineEdit(placeholderText="Search"), QListWidget()
        self.grade, self.note = Choice(), QLineEdit(placeholderText="Note")
        self.about, self.retests, self.views = label(), label(), QTabWidget()
        self.incidence, self.posterior, self.rates, self.explained = ChartView(), ChartView(), TableView(), TableView()
        self.views.addTab(self.incidence, "Incidence")
        self.views.addTab(self.posterior, "Posterior")
        self.views.addTab(column_of(self.rates, self.retests), "Rates, checks")
        self.views.addTab(self.explained, "Explained away")
        self.doses = ChartView()
        self.views.addTab(self.doses, "Doses")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        for widget, name in ((self.search, "Search"), (self.list, "Links"), (self.grade, "Grade"), (self.note, "Note")):
            widget.setAccessibleName(name)
        self._lay_out()
        self.search.textChanged.connect(self._filter)
        self.list.currentRowChanged.connect(self._show_link)
        self.grade.activated.connect(self._store)
        self.note.textEdited.connect(self._store)
        document.changed.connect(self._show_review)

    def show_result(self, result: Result) -> bool:
        links: Links = result.calculator
        earlier = self._pair() if self.list.currentRow() >= 0 else None
        self._result = None
        self.list.clear()
        for name in links.names(links.all, 200):
            item = QListWidgetItem(name)
            self.list.addItem(item)
            item.setToolTip(plain_tip(name))
            item.setData(Qt.ItemDataRole.UserRole, name)
        self._result, self._shown = result, None
        pairs = [self._pair(row) for row in range(len(links.all))]
        self.list.setCurrentRow(pairs.index(earlier) if earlier in pairs else 0)
        self._filter()
        return bool(links.all)

    def pick(self, table: str, row: int) -> bool:
        """Show the link that was clicked in a figure, if it was one."""
        if self._result is None or "row" not in self._result[table] or self._result[table]["row"][row] < 0:
            return False
        self.search.clear()
        self.list.setCurrentRow(int(self._result[table]["row"][row]))
        return True

    def showEvent(self, event: object) -> None:
        self._show_link()

    def _pair(self, row: int | None = None) -> tuple[str, str]:
        assert self._result is not None
        link = self._result["links"].iloc[self.list.currentRow() if row is None else row]
        return link["exposure"], link["code"]

    def _reviews(self) -> dict[tuple[str, str], dict[str, object]]:
        reviews = map(as_dict, as_list(self._document.get("review")))
        return {link_key(one.get("exposure"), one.get("code")): one for one in reviews}

    def _filter(self) -> None:
        words = self.search.text().casefold().split()
        for row in range(self.list.count()):
            text = " ".join([self.list.item(row).text(), *self._pair(row)]).casefold()
            self.list.setRowHidden(row, not all(word in text for word in words))

    def _show_link(self) -> None:
        result, row = self._result, self.list.currentRow()
        if result is None or row < 0 or not self.isVisible() or self._shown == (id(result), row):
            return
        self._shown, links, link = (id(result), row), result.calculator, result["links"].iloc[row]
        own = detail(links, row)
        self.about.setText(links.in_words(row))
        for view, name in ((self.incidence, "incidence"), (self.posterior, "posterior")):
            view.show_chart(own.chart(name), own)
        if dosed := "doses" in own:
            self.doses.show_chart(own.chart("doses"), own)
        self.views.setTabVisible(self.views.indexOf(self.doses), dosed)
        rates, explained = own.table("rates"), result.table("explained_away")
        self.rates.show_table(replace(rates, columns=rates.columns[1:]))
        self.retests.setText("\n".join(f"{title}: {link[name]}" for name, title in RETESTS.items()))
        self.explained.show_table(replace(explained, frame=explained.frame[explained.frame["code"] == link["code"]]))
        self.views.setTabText(3, f"Explained away ({self.explained.model().rowCount()})")
        self._show_review()

    def _show_review(self) -> None:
        if self._result is None or self.list.currentRow() < 0:
            return
        reviews, links = self._reviews(), self._result["links"]
        for row, pair in enumerate(zip(links["exposure"], links["code"], strict=True)):
            grade, item = reviews.get(link_key(*pair), {}).get("grade"), self.list.item(row)
            name = item.data(Qt.ItemDataRole.UserRole)
            item.setText(f"[{grade}] {name}" if grade else name)
        review = reviews.get(link_key(*self._pair()), {})
        grades = [(f"{grade}: {meaning}", grade) for grade, meaning in GRADES.items()]
        self.grade.offer([("Not graded", None), *grades], review.get("grade"))
        note = str(review.get("note", ""))
        if self.note.text().strip() != note:
            self.note.setText(note)

    def _store(self) -> None:
        (exposure, code), reviews = self._pair(), self._reviews()
        key, grade, note = link_key(exposure, code), self.grade.value(), self.note.text().strip()
        reviews[key] = {"exposure": exposure, "code": code, "grade": grade, "note": note or None}
        self._document.set("review", [one for one in reviews.values() if one.get("grade") or one.get("note")] or None)

    def _lay_out(self) -> None:
        found, shown, review, splitter = QWidget(), QWidget(), QHBoxLayout(), QSplitter(childrenCollapsible=False)
        review.addWidget(self.grade, 2)
        review.addWidget(self.note, 3)
        for holder, top, middle in ((found, self.search, self.list), (shown, self.about, self.views)):
            inside = QVBoxLayout(holder)
            inside.setContentsMargins(4, 6, 4, 0)
            inside.addWidget(top)
            inside.addWidget(middle, 1)
            splitter.addWidget(holder)
        inside.addLayout(review)
        splitter.setSizes([270, 530])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(splitter)
