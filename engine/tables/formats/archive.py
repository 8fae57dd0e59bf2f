"""Unpacks gzip files and the members of zip archives, never past the limits."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import IO

from obverse.engine.base.errors import Answer, InputError
from obverse.engine.base.task import Task
from obverse.engine.base.wording import quoted, suggestion
from obverse.engine.tables.formats.neighbours import CI5_FILES, Neighbours, stem
from obverse.engine.tables.limits import check_size

_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml", "encrypted-package"}
_NO_TABLES = (".pdf", ".md", ".html", ".htm", ".doc", ".docx", ".rtf", ".png", ".jpg", ".sas", ".do", ".r", ".py")
_NOTES = ("readme", "license", "licence", "copyright")
_MOST_ANSWERS = 6


def one_of(key: str, names: Sequence[str]) -> list[Answer]:
    """An answer for each member or sheet, unless they are too many for buttons."""
    return [Answer(f"Read {name}", {key: name}) for name in names] if len(names) <= _MOST_ANSWERS else []


def gunzip(data: bytes, name: str, task: Task) -> bytes:
    packed = io.BytesIO(data)
    with _unpacking(name, "a gzip file"), gzip.open(packed) as stream:
        return _drain(stream, packed.tell, name, task)


def _drain(stream: IO[bytes] | gzip.GzipFile, consumed: Callable[[], int], name: str, task: Task) -> bytes:
    unpacked = io.BytesIO()
    while piece := stream.read(1 << 22):
        task.check()
        unpacked.write(piece)
        check_size(name, unpacked.tell(), consumed())
    return unpacked.getvalue()


@contextmanager
def _unpacking(name: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError, ValueError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{name} is {kind} that is cut short or damaged. Copy or download it again.") from None
    except RuntimeError:
        raise InputError(
            f"{name} is protected by a password, or packed in a way that cannot be read. Unpack it, and choose the "
            "table inside."
        ) from None


class Archive:
    def __init__(self, data: bytes, name: str, task: Task) -> None:
        self._name, self._task = name, task
        with _unpacking(name, "a workbook or zip archive"):
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        self._members = {
            member.filename.replace("\\", "/"): member for member in self._zip.infolist() if not member.is_dir()
        }
        if self.is_workbook:
            check_size(name, sum(member.file_size for member in self._members.values()), len(data))

    @property
    def is_workbook(self) -> bool:
        return not _WORKBOOK_PARTS.isdisjoint(self._members)

    @property
    def is_locked(self) -> bool:
        """An OpenDocument file stays a plain archive, and lists the parts that are encrypted."""
        manifest = "META-INF/manifest.xml"
        return manifest in self._members and b"encryption-data" in self.read(manifest)

    def tables(self) -> list[str]:
        """The members that may be tables. A table that is spread over several counts once."""
        if "[Content_Types].xml" in self._members:
            raise InputError(f"{self._name} is an Office document, not a workbook. Save the table as CSV.")
        paths = [path for path in map(PurePosixPath, self._members) if not _is_clutter(path)]
        known = {str(path).casefold() for path in paths}
        with_data = {stem(str(path)) for path in paths if path.suffix.casefold() != ".dic"}

        def is_part(path: PurePosixPath) -> bool:
            if path.suffix.casefold() == ".dic":
                return stem(str(path)) in with_data
            whole = all(str(path.with_name(name)).casefold() in known for name in CI5_FILES)
            return whole and path.name.casefold() in CI5_FILES[1:]

        return [str(path) for path in paths if not is_part(path)]

    def choose(self, wanted: str | None) -> str:
        tables = self.tables()
        if wanted is None and len(tables) == 1:
            return tables[0]
        if wanted is None and not tables:
            raise InputError(f"{self._name} is a zip archive that holds no table.")
        if wanted is None:
            problem = f"{self._name} holds several files: {quoted(tables, 12)}. Choose one as its 'member'."
            raise InputError(problem, "member", tables, one_of("member", tables))
        for spelt in (str, str.casefold, lambda member: PurePosixPath(member).name.casefold()):
            if len(found := [member for member in self._members if spelt(member) == spelt(wanted)]) == 1:
                return found[0]
        problem = f"{self._name} has no member '{wanted}'. {suggestion(wanted, tables)}"
        raise InputError(problem, "member", tables, one_of("member", tables))

    def neighbours(self, member: str) -> Neighbours:
        path = PurePosixPath(member)
        names = {own.name: other for other in self._members if (own := PurePosixPath(other)).parent == path.parent}
        return Neighbours(path.name, list(names), lambda name: self.read(names[name]))

    def read(self, member: str) -> bytes:
        info = self._members[member]
        check_size(self._name, info.file_size, info.compress_size)
        with _unpacking(self._name, "a zip archive"), self._zip.open(info) as stream:
            return _drain(stream, lambda: info.compress_size, self._name, self._task)


def _is_clutter(path: PurePosixPath) -> bool:
    name = path.name.casefold()
    return name.startswith((".", "~$", *_NOTES)) or name.endswith(_NO_TABLES) or "__MACOSX" in path.parts
