import pytest
from PySide6.QtCore import QUrl

from obverse.gui.shell.manual import PAGES, Manual

pytestmark = pytest.mark.slow


def test_help_opens_at_the_present_step_and_follows_only_its_own_links(user):
    user.click("New imaging study")
    user.settle()
    user.click("Regions")
    user.menu("&Manual")
    manual = user.window.findChild(Manual)
    assert manual.text.source().fileName() == "imaging-data.md"
    assert manual.text.textCursor().block().text() == "Regions"
    for link in ("security.md#network", "https://example.org"):
        manual.text.anchorClicked.emit(QUrl(link))
        assert manual.text.source().fileName() == "security.md"
    for page in PAGES:
        manual.show_page(page)
        assert len(manual.text.toPlainText()) > 500, page
    manual.close()
