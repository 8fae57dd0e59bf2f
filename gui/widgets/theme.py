"""One palette and style sheet for the whole application, following the system's light or dark scheme."""

from importlib import resources
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication, QMainWindow, QWidget

# name: (light, dark)
_COLOURS = {
    "window": ("#f3f5f8", "#15181d"),
    "surface": ("#ffffff", "#1f242b"),
    "stripe": ("#f7f9fb", "#242a32"),
    "hover": ("#e9edf3", "#2c333d"),
    "text": ("#1a2230", "#e7ebf1"),
    "muted": ("#596577", "#9ea9b9"),
    "disabled": ("#98a2b1", "#66707e"),
    "border": ("#d8dee7", "#353d49"),
    "outline": ("#b6c0cd", "#4c5666"),
    "accent": ("#1a62c5", "#6cabff"),
    "on_accent": ("#ffffff", "#0b1a2e"),
    "accent_hover": ("#1552a6", "#8fbfff"),
    "accent_tint": ("#e6effc", "#1f3350"),
    "pass": ("#17734a", "#5fcf98"),
    "pass_tint": ("#e5f5ec", "#19352a"),
    "caution": ("#8f5a00", "#f0b95a"),
    "caution_tint": ("#fdf3dd", "#3a2f18"),
    "fail": ("#b72a25", "#ff8f88"),
    "fail_tint": ("#fdeceb", "#412324"),
}

_ROLES = {
    "Window": "window",
    "WindowText": "text",
    "Base": "surface",
    "AlternateBase": "stripe",
    "Text": "text",
    "Button": "surface",
    "ButtonText": "text",
    "ToolTipBase": "surface",
    "ToolTipText": "text",
    "PlaceholderText": "muted",
    "Highlight": "accent",
    "HighlightedText": "on_accent",
    "Accent": "accent",
    "Link": "accent",
    "Mid": "border",
}

_FOLDER = Path(str(resources.files("obverse.resources"))) / "window"
_dark = False


def colour(name: str) -> QColor:
    """Widgets that paint themselves ask again on `QEvent.Type.PaletteChange`."""
    return QColor(_COLOURS[name][_dark])


def is_dark() -> bool:
    return _dark


def application_icon() -> QIcon:
    return QIcon(str(_FOLDER / "obverse.svg"))


def style_window(window: QWidget) -> None:
    """On the window, not the application: pages are then built unstyled, in a third of the time, and styled once."""
    size = window.font().pointSizeF()
    window.setStyleSheet(
        Template((_FOLDER / "style.qss").read_text(encoding="utf-8")).substitute(
            {name: colour(name).name() for name in _COLOURS},
            icons=_FOLDER.as_posix(),
            scheme="dark" if _dark else "light",
            display_size=f"{size * 2.6:.1f}pt",
            title_size=f"{size * 1.6:.1f}pt",
            heading_size=f"{size * 1.12:.1f}pt",
        )
    )


def follow_system(application: QApplication) -> None:
    application.setStyle("Fusion")
    hints = application.styleHints()
    hints.colorSchemeChanged.connect(lambda scheme: apply_theme(application, scheme == Qt.ColorScheme.Dark))
    apply_theme(application, hints.colorScheme() == Qt.ColorScheme.Dark)


def apply_theme(application: QApplication, dark: bool) -> None:
    global _dark
    _dark = dark
    palette = QPalette(colour("surface"), colour("window"))
    for role, name in _ROLES.items():
        palette.setColor(QPalette.ColorRole[role], colour(name))
    for role in ("WindowText", "Text", "ButtonText"):
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], colour("disabled"))
    application.setPalette(palette)
    for window in application.topLevelWidgets():
        if isinstance(window, QMainWindow):
            style_window(window)
