"""Running the examples against stored values, as a record that an installation works."""

import platform
import tempfile
import time
import tomllib
from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, datetime
from importlib import resources
from typing import Any

from obverse.engine.analyses.catalogue import find_analysis
from obverse.engine.analyses.examples import example_study
from obverse.engine.analyses.studies import load_study
from obverse.engine.base.errors import InputError
from obverse.engine.base.versions import version
from obverse.engine.export.folder import export_result
from obverse.engine.export.settings import ExportSettings
from obverse.engine.study.run import run_study


def trials() -> list[dict[str, Any]]:
    return list(tomllib.loads((resources.files("obverse.resources") / "selftest.toml").read_text("utf-8"))["trial"])


def _checks(trial: Mapping[str, Any]) -> Iterator[tuple[bool, str]]:
    result = run_study(load_study(example_study(find_analysis(trial["analysis"]))).changed(trial.get("changes", {})))
    for own in trial["values"]:
        found = float(result[own["table"]].query(own["rows"])[own["column"]].mean())
        passed = abs(found / own["expected"] - 1) <= own["within"]
        yield passed, f"{own['name']} {found:.6g}; stored {own['expected']:.6g}, within {own['within']:g} of it"
    # The examples' data are simulated or public, so a temporary folder may hold them.
    with tempfile.TemporaryDirectory() as folder:
        files = export_result(result, folder, ExportSettings(charts=(result.charts[0].name,))).files
        yield all(file.stat().st_size for file in files), f"exported {len(files)} files"


def selftest(say: Callable[[str], None], chosen: list[dict[str, Any]] | None = None) -> bool:
    say(f"Obverse {version('obverse')} self-test, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC")
    say(f"{platform.platform()}, Python {platform.python_version()}. The first run compiles code, for a few minutes.")
    outcomes = []
    for trial in chosen or trials():
        start = time.perf_counter()
        try:
            checks = list(_checks(trial))
        except (InputError, ImportError, OSError) as problem:
            checks = [(False, str(problem))]
        say(f"\n{trial['title']} ({time.perf_counter() - start:.0f} s)")
        for passed, words in checks:
            say(f"  {'PASS' if passed else 'FAIL'}  {words}")
            outcomes.append(passed)
    say(f"\n{'PASSED' if all(outcomes) else 'FAILED'}: {sum(outcomes)} of {len(outcomes)} checks.")
    return all(outcomes)
