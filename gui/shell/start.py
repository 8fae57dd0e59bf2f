"""The start page: the analyses, their examples, and recent studies."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QLabel, QPushButton, QVBoxLayout, QWidget

from obverse.engine.analyses.catalogue import ANALYSES
from obverse.engine.analyses.examples import example_study
from obverse.engine.study.analysis import Analysis
from obverse.gui.widgets.basic import Card, ElidedLabel, clear_layout, label, link_button, plain_caption, primary_button
from obverse.gui.widgets.theme import application_icon


class StartPage(QWidget):
    new_requested = Signal(Analysis)
    open_requested = Signal(Path)
    browse_requested = Signal()

    def __init__(self) -> None:
        super().__init__()
        column = QWidget()
        column.setMaximumWidth(860)
        layout = QVBoxLayout(column)
        layout.setSpacing(12)
        layout.addStretch(2)
        layout.addLayout(self._masthead())
        layout.addSpacing(18)
        cards = QGridLayout()
        cards.setSpacing(12)
        for place, analysis in enumerate(ANALYSES):
            cards.addWidget(self._analysis_card(analysis), *divmod(place, 2))
        layout.addLayout(cards)
        layout.addWidget(self._studies_card())
        layout.addWidget(label("Obverse works offline. Your data stay on this computer.", "muted"))
        layout.addStretch(3)
        outer = QHBoxLayout(self)
        outer.addStretch(1)
        outer.addWidget(column, 100)
        outer.addStretch(1)

    def show_recent(self, paths: list[Path]) -> None:
        clear_layout(self._recent)
        for path in paths:
            button = link_button(plain_caption(path.stem))
            button.setMaximumWidth(360)
            button.clicked.connect(lambda _=False, path=path: self.open_requested.emit(path))
            row = QHBoxLayout()
            row.addWidget(button)
            row.addWidget(ElidedLabel(str(path.parent), "muted"), 1)
            self._recent.addLayout(row)
        if not paths:
            self._recent.addWidget(label("Studies that you save or open will be listed here.", "muted"))

    def _masthead(self) -> QHBoxLayout:
        logo = QLabel()
        logo.setPixmap(application_icon().pixmap(60, 60))
        words = QVBoxLayout()
        words.setSpacing(0)
        words.addWidget(label("Obverse", "display"))
        words.addWidget(label("From registry exports to a figure, a table and a methods paragraph.", "muted"))
        row = QHBoxLayout()
        row.setSpacing(16)
        row.addWidget(logo)
        row.addLayout(words, 1)
        return row

    def _analysis_card(self, analysis: Analysis) -> Card:
        new, example = primary_button("New study"), QPushButton("Open example")
        new.clicked.connect(lambda: self.new_requested.emit(analysis))
        example.clicked.connect(lambda: self.open_requested.emit(example_study(analysis)))
        new.setAccessibleName(f"New {analysis.title.lower()} study")
        example.setAccessibleName(f"Open the {analysis.title.lower()} example")
        buttons = QHBoxLayout()
        buttons.setSpacing(8)
        buttons.addWidget(new)
        buttons.addWidget(example)
        buttons.addStretch()
        card = Card()
        layout = QVBoxLayout(card)
        layout.setContentsMargins(24, 14, 24, 16)
        layout.addWidget(label(analysis.title, "title"))
        layout.addWidget(label(analysis.question))
        layout.addStretch()
        layout.addLayout(buttons)
        return card

    def _studies_card(self) -> Card:
        browse = QPushButton("Open study…")
        browse.clicked.connect(self.browse_requested)
        header = QHBoxLayout()
        header.addWidget(label("Recent studies", "heading"), 1)
        header.addWidget(browse, alignment=Qt.AlignmentFlag.AlignRight)
        self._recent = QVBoxLayout()
        self._recent.setSpacing(2)
        card = Card()
        layout = QVBoxLayout(card)
        layout.setContentsMargins(24, 16, 24, 20)
        layout.addLayout(header)
        layout.addLayout(self._recent)
        return card
