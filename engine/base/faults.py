"""Recording a fault of Obverse's own. An exception's message may quote a cell, so only its type and place are kept."""

import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from obverse.engine.base.versions import version


def log_fault(error: BaseException) -> str:
    """Returns where to find the record, in words; or the record itself, if it could not be stored."""
    places = [
        f"  {'/'.join(Path(frame.filename).parts[-3:])}:{frame.lineno} {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    record = "\n".join(
        [f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC, Obverse {version('obverse')}: {type(error).__name__}", *places]
    )
    log = platformdirs.user_log_path("obverse", appauthor=False) / "faults.log"
    with suppress(OSError):
        log.parent.mkdir(0o700, parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8") as file:
            print(record, file=file)
        return f"Where it happened is recorded, without any of your data, in {log}."
    return record
