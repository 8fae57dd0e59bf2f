"""The files beside a file, in its folder or its zip archive. Some registries spread one table over several."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

CI5_FILES = ("cases.csv", "pop.csv", "registry.txt", "cancer_summary.txt")
_ENDING = re.compile(r"(\.(txt|csv|tsv|dat|dic))?(\.gz)?$", re.IGNORECASE)
_EXPORTED_AS = re.compile(r"Output filename=(?:.*[\\/])?(.*\S)")


@dataclass(frozen=True)
class Neighbours:
    own: str
    names: Sequence[str]
    read: Callable[[str], bytes]

    def find(self, name: str) -> str | None:
        """Whatever its letter case, since these files come from Windows."""
        return next((known for known in self.names if known.casefold() == name.casefold()), None)


def stem(name: str) -> str:
    return _ENDING.sub("", name).casefold()


def companions(path: Path) -> list[Path]:
    """The files in a file's folder that may be read with it."""
    stems, names = {stem(path.name)}, CI5_FILES if path.name.casefold() == CI5_FILES[0] else ()
    try:
        others = sorted(other for other in os.listdir(path.parent) if other != path.name)
        if path.suffix.casefold() == ".dic":
            with path.open(errors="replace") as dictionary:
                stems |= set(map(stem, _EXPORTED_AS.findall(dictionary.read(2000))))
        elif not any(other.casefold() == f"{stem(path.name)}.dic" for other in others):
            stems = set()
    except (OSError, ValueError):
        return []
    return [path.with_name(other) for other in others if stem(other) in stems or other.casefold() in names]


def file_state(path: Path) -> tuple[int, int, int] | None:
    """What tells when a file is replaced."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
