"""Writing files so that a failure leaves what was there before."""

import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obverse.engine.base.errors import InputError


@contextmanager
def writing(place: Path) -> Iterator[None]:
    """Turn a failure to write to a file or folder into a message."""
    try:
        yield
    except OSError as failure:
        cause = os.strerror(failure.errno).lower() if failure.errno else str(failure)
        raise InputError(
            f"Cannot write to {place}: {cause}. Choose another place, or make this one writable."
        ) from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to; it takes the place of `path` only once it is whole and on disk."""
    draft = path.with_name(f".{uuid.uuid4().hex[:12]}.part{path.suffix}")
    with writing(path):
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            with suppress(FileNotFoundError):  # a file that was made private stays so
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            draft.replace(path)
        finally:
            with suppress(OSError):
                draft.unlink()


def ensure_writable(folder: Path, private: bool = False) -> None:
    """Make the folder and try it, so that a long run does not end with nowhere to go."""
    with writing(folder):
        folder.mkdir(0o700 if private else 0o777, parents=True, exist_ok=True)
        trial = folder / f".{uuid.uuid4().hex[:12]}.part"
        trial.touch()
        trial.unlink()


def keep_previous(path: Path) -> None:
    """Before a file is replaced."""
    if path.is_file():
        with replacing(path.with_name(f"{path.name}.previous")) as draft:
            shutil.copyfile(path, draft)
            draft.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
