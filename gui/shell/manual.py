"""The manual, inside the window."""

from importlib import resources
from importlib.resources.abc import Traversable

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QHBoxLayout, QListWidget, QTextBrowser, QWidget

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.study.analysis import Analysis

PAGES = {
    "window": "The window",
    "tutorial": "Tutorial",
    "files": "Files",
    "preparing": "Preparing tables",
    "questions": "Questions",
    **{page: title for analysis in ANALYSES for page, title in analysis.manual_pages.items()},
    "export": "Export",
    "commands": "Command line",
    "python": "Python",
    "study-keys": "Study keys",
    "security": "Security",
    "installing": "Installing",
}


def _file(page: str) -> Traversable:
    return resources.files("obverse.docs") / f"{page}.md"


def page_for(analysis: Analysis, step: str) -> tuple[str, str]:
    """The page that describes a step, and the heading to scroll to."""
    if step == "Export" or step in analysis.steps_in_window_manual:
        return "window", step
    texts = {page: _file(page).read_text("utf-8") for page in analysis.manual_pages}
    return next((page for page, text in texts.items() if f"\n## {step}\n" in text), analysis.example), step


class Manual(QWidget):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("Obverse manual")
        self.contents, self.text = QListWidget(), QTextBrowser(openLinks=False)
        self.contents.addItems(list(PAGES.values()))
        self.contents.setFixedWidth(self.contents.sizeHintForColumn(0) + 40)
        self.contents.setAccessibleName("Contents")
        self.text.document().setDocumentMargin(20)
        layout = QHBoxLayout(self)
        layout.addWidget(self.contents)
        layout.addWidget(self.text, 1)
        self.resize(parent.size() * 0.85)
        self.contents.currentRowChanged.connect(lambda row: self._load(list(PAGES)[row]))
        self.text.anchorClicked.connect(self._follow)

    def show_page(self, page: str, heading: str = "") -> None:
        if page in PAGES:
            self.contents.setCurrentRow(list(PAGES).index(page))
        self._load(page)
        self.show()
        self.raise_()
        block = self.text.document().begin()
        while block.isValid():
            if block.blockFormat().headingLevel() and block.text().casefold() == heading.replace("-", " ").casefold():
                self.text.moveCursor(QTextCursor.MoveOperation.End)
                self.text.setTextCursor(QTextCursor(block))
                break
            block = block.next()

    def _load(self, page: str) -> None:
        self.text.setSource(QUrl.fromLocalFile(str(_file(page))))

    def _follow(self, link: QUrl) -> None:
        """Only to its own pages: nothing here opens a browser."""
        if link.isRelative():
            self.show_page((link.fileName() or self.text.source().fileName()).removesuffix(".md"), link.fragment())
