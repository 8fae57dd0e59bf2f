from random import Random

import pytest

from obverse.gui.shell.main_window import MainWindow
from obverse.gui.shell.recent import RecentStudies
from obverse.gui.widgets import theme
from support.window import User

STUDY = """\
# Simulated data.
format = 1
analysis = "risk"
strata = ["sex", "age"]

[cases]
file = "cases.csv"
exposure = "hpv"  # by PCR
exposed = ["Positive"]
unexposed = ["Negative"]
covariates = ["marital"]

[incidence]
file = "incidence.csv"
count = "cases"
person_years = "person_years"

[prevalence]
file = "prevalence.csv"
positive = "positive"
tested = "tested"

[model]
trees = 10
"""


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


@pytest.fixture
def files(tmp_path):
    """Simulated: 400 cases by sex and age, with tables of incidence and prevalence."""
    folder = tmp_path / "study"
    folder.mkdir()
    random = Random(1)
    groups = [(sex, age) for sex in ("Female", "Male") for age in ("40-59", "60-79")]
    cases = [
        f"{number},{sex},{random.randint(40, 79)},{random.choice(['Married', 'Single'])},"
        f"{'Positive' if random.random() < (0.7 if sex == 'Male' else 0.4) else 'Negative'}"
        for number, sex in enumerate(["Female", "Male"] * 200)
    ]
    tables = {
        "cases": ["id,sex,age,marital,hpv", *cases],
        "incidence": ["sex,age,cases,person_years", *(f"{sex},{age},150,2000000" for sex, age in groups)],
        "prevalence": ["sex,age,positive,tested", *(f"{sex},{age},40,500" for sex, age in groups)],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return folder


@pytest.fixture
def study(files):
    path = files / "small.obverse"
    path.write_text(STUDY, encoding="utf-8")
    return path
