import re
from pathlib import Path

import pytest

from obverse.engine.cli import commands
from support.study_keys import study_keys

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def test_the_page_of_study_keys_is_current():
    assert (DOCS / "study-keys.md").read_text(encoding="utf-8") == study_keys()


def test_every_link_leads_to_a_file():
    pages = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.slow
def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    commands.execute(commands.parse(["example", "risk", str(tmp_path)]))
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text("utf-8"), re.DOTALL)), {})  # noqa: S102
    assert all((tmp_path / name).exists() for name in ("out/risk.svg", "out/posterior.nc", "relative_risk.pdf"))
    assert "cases.exposure simulated_cases.csv has no column 'hvp'" in capsys.readouterr().out
