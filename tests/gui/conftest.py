import pytest

from obverse.gui import theme
from obverse.gui.main_window import MainWindow
from obverse.gui.recent import RecentStudies
from support.window import User


@pytest.fixture(scope="session")
def themed(qapp):
    theme.follow_system(qapp)


@pytest.fixture
def user(qtbot, themed, tmp_path, monkeypatch):
    """Someone at a fresh window, whose recent studies are kept apart from the real user's."""
    window = MainWindow(RecentStudies(tmp_path / "window.ini"))
    window.resize(1366, 768)
    window.show()
    user = User(window, qtbot, monkeypatch)
    yield user
    user.leave()
