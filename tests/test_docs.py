import re
from pathlib import Path

from obverse.engine.cli import commands
from support.study_keys import study_keys

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"


def test_the_page_of_study_keys_is_current():
    assert (DOCS / "study-keys.md").read_text(encoding="utf-8") == study_keys()


def test_every_link_leads_to_a_file():
    pages = [ROOT / "README.md", *DOCS.glob("*.md")]
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_python_example_runs(tmp_path, monkeypatch):
    commands.execute(commands.parse(["example", "risk", str(tmp_path)]))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", (DOCS / "commands.md").read_text("utf-8"), re.DOTALL)[1], {})  # noqa: S102
    assert (tmp_path / "out" / "risk.svg").exists() and (tmp_path / "out" / "posterior.nc").exists()
