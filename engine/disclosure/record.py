"""The record of releases: what each package told, kept beside the study and as restricted as its inputs."""

import json
import os
import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields, replace
from datetime import datetime
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import platformdirs

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.checksums import checksum
from obverse.engine.base.errors import InputError
from obverse.engine.base.files import ensure_writable, replacing, writing

if TYPE_CHECKING:
    from obverse.engine.disclosure.counts import CountSet

RECORD = "obverse-releases"


@dataclass(frozen=True)
class Told:
    """What one release told of its counts. Arrays have a place for each."""

    counts: "CountSet"
    known: Mask
    withheld: Mask
    """Those that it would have shown."""
    error: Floats
    """Of their stand-ins; NaN for the others."""
    secret: int
    layouts: tuple[str, ...]
    """Of its restricted inputs."""


@dataclass(frozen=True)
class Package:
    """An entry of the record."""

    file: Path
    written: str
    folder: str
    title: str
    profile: str
    about: str
    """The SHA-256 of its about.txt."""
    layouts: Sequence[str]
    counts: str
    """The file beside this one that holds what it told."""
    left: bool = True

    @property
    def day(self) -> str:
        """With the time."""
        return self.written[:16].replace("T", " ")

    def told(self) -> Told:
        with _reading(path := self.file.with_name(self.counts)):
            return _read_told(path, tuple(self.layouts))

    def marked(self, left: bool) -> "Package":
        """Say whether it left the enclave. Later packages are protected only against those that did."""
        _write_entry(package := replace(self, left=left))
        return package


@dataclass(frozen=True)
class Record:
    """The releases of the studies in one folder, and of any other study of this user's that read the same files."""

    study_folder: Path
    inputs: Sequence[Path] = ()

    @property
    def folder(self) -> Path:
        """In the user's own data folder, for a study that is installed or cannot be written beside."""
        place = self.study_folder.resolve()
        installed = place.is_relative_to(Path(str(resources.files("obverse.resources"))).resolve())
        return place / RECORD if os.access(place, os.W_OK) and not installed else _own_folder() / checksum(str(place))

    def packages(self) -> list[Package]:
        """Oldest first."""
        folders = {self.folder, self.study_folder.resolve() / RECORD}
        for signposts in self._signposts:
            folders |= {Path(one.read_text(encoding="utf-8")) for one in signposts.glob("[!.]*")}
        found = []
        for file in (file for folder in folders for file in folder.glob("[!.]*.json")):
            with _reading(file):
                found.append(Package(file, **json.loads(file.read_text(encoding="utf-8"))))
        return sorted(found, key=lambda package: (package.written, package.file))

    def earlier(self, layouts: Collection[str]) -> list[Told]:
        """What the packages that left, and may have counted the same rows, told."""
        packages = {one.counts: one for one in self.packages() if one.left and set(one.layouts) & set(layouts)}
        return [one.told() for one in packages.values()]

    @contextmanager
    def adding(self, told: Told, folder: Path | None, title: str, profile: str, about: str) -> Iterator[None]:
        """Record a package before it appears, and forget it again if it does not."""
        ensure_writable(self.folder, private=True)
        arrays = _arrays(told)
        counts = self.folder / f"{checksum(*arrays.values())}.parquet"
        _write_arrays(arrays, counts)
        for signposts in self._signposts:
            with writing(signposts):
                signposts.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(signposts / checksum(str(self.folder))) as draft:
                draft.write_text(str(self.folder), encoding="utf-8")
        file, now = self.folder / f"{uuid.uuid4().hex[:12]}.json", datetime.now().astimezone().isoformat()
        place = "(a figure, copied)" if folder is None else str(folder.resolve())
        _write_entry(Package(file, now, place, title, profile, about, told.layouts, counts.name))
        try:
            yield
        except BaseException:
            with suppress(OSError):
                file.unlink()
            raise

    @property
    def _signposts(self) -> list[Path]:
        """For each input, a folder whose files each hold the path of a record, and nothing else."""
        return [_own_folder() / "by-input" / checksum(str(path.resolve())) for path in self.inputs]


def _own_folder() -> Path:
    return platformdirs.user_data_path("obverse", appauthor=False) / "releases"


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, KeyError):
        raise InputError(
            f"Nothing can leave, because {file}, in the record of earlier releases, cannot be read. Restore it from a "
            "backup or, if that package never left, say so or delete its entry."
        ) from None


def _write_entry(package: Package) -> None:
    values = {name: value for name, value in asdict(package).items() if name != "file"}
    with replacing(package.file) as draft:
        draft.write_text(json.dumps(values, indent=2), encoding="utf-8")


def _arrays(told: Told) -> dict[str, np.ndarray]:
    arrays = {"secret": np.array([told.secret])}
    for owner in (told, told.counts, told.counts.rows):
        for name, value in vars(owner).items():
            if isinstance(value, np.ndarray):
                arrays[name] = value
            elif hasattr(value, "indptr"):
                arrays |= {f"{name}.{part}": np.asarray(getattr(value, part)) for part in _SPARSE}
    return arrays


_SPARSE = ("data", "indices", "indptr", "shape")


def _write_arrays(arrays: dict[str, np.ndarray], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    lists = {name: pa.LargeListArray.from_arrays([0, len(values)], values) for name, values in arrays.items()}
    with replacing(path) as draft, draft.open("wb") as file:
        pq.write_table(pa.table(lists), file, write_page_checksum=True)


def _read_told(path: Path, layouts: tuple[str, ...]) -> Told:
    import pyarrow.parquet as pq
    from scipy import sparse

    from obverse.engine.disclosure.counts import CountSet, Rows

    table = pq.ParquetFile(path, page_checksum_verification=True).read()
    values: dict[str, Any] = {
        name: table[name][0].values.to_numpy(zero_copy_only=False).copy() for name in table.column_names
    }
    for name in ("members", "parts", "sums"):
        *arrays, shape = (values[f"{name}.{part}"] for part in _SPARSE)
        values[name] = sparse.csr_array(tuple(arrays), tuple(shape))
    values |= {"secret": int(values["secret"][0]), "layouts": layouts}
    for name, kind in (("rows", Rows), ("counts", CountSet), ("told", Told)):
        values[name] = kind(**{one.name: values[one.name] for one in fields(kind)})
    told: Told = values["told"]
    return told
