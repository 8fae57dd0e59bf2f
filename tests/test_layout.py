"""The source keeps its shape: small folders, and docstrings that match their signatures."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest

from obverse import engine

ROOT = Path(__file__).resolve().parents[1]
SOURCE = [path for top in ("engine", "gui") for path in (ROOT / top).rglob("*.py")]


def test_no_folder_has_over_twenty_modules():
    folders = Counter(path.parent for path in [*SOURCE, *(ROOT / "tests").rglob("*.py")])
    assert {folder: files for folder, files in folders.items() if files > 20} == {}


def documented(docstring):
    """The names in a numpydoc Parameters section, or None without one."""
    section = re.search(r"^Parameters\n-+\n(.*?)(?=\n\n\w[\w ]*\n-{3}|\Z)", docstring or "", re.DOTALL | re.MULTILINE)
    if section is None:
        return None
    entries = [line.partition(" : ")[0] for line in section[1].splitlines() if line and not line.startswith(" ")]
    return [name.strip(" *") for entry in entries for name in entry.split(",")]


def parameters(function):
    own = function.args
    every = [*own.posonlyargs, *own.args, own.vararg, *own.kwonlyargs, own.kwarg]
    return [one.arg for one in every if one is not None and one.arg not in ("self", "cls")]


def functions(path):
    return [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.FunctionDef)]


@pytest.mark.slow
def test_documented_parameters_are_the_signatures():
    pairs = {
        (path.relative_to(ROOT), function.name): (names, parameters(function))
        for path in SOURCE
        for function in functions(path)
        if (names := documented(ast.get_docstring(function))) is not None
    }
    assert len(pairs) > 100
    assert {place: pair for place, pair in pairs.items() if pair[0] != pair[1]} == {}


def test_the_public_interface_is_documented():
    for name in dir(engine):
        public = getattr(engine, name)
        assert public.__doc__, name
        if inspect.isfunction(public):
            assert documented(inspect.getdoc(public)) == list(inspect.signature(public).parameters), name
