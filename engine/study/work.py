"""Where fits are kept, so that reopening or changing a table needs no refit. As restricted as the inputs."""

import io
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from obverse.engine.base.arrays import Arrays
from obverse.engine.base.checksums import checksum
from obverse.engine.base.files import replacing, writing

FITS_IN_MEMORY = 8
ANSWERS_IN_MEMORY = 8
SMALL_BYTES = 8192
"""Sets no larger, such as one patient's features, all stay in memory."""


def pack_json(value: object) -> Arrays:
    return {"json": np.frombuffer(json.dumps(value).encode(), np.uint8)}


def unpack_json(arrays: Arrays, **options: Any) -> Any:
    return json.loads(arrays["json"].tobytes(), **options)


class WorkFolder:
    """Where `run_study` keeps its fits, each under a checksum of what it depends on.

    Parameters
    ----------
    path : str or Path, optional
        A folder for them all, as NetCDF files. It is as restricted as the inputs. Without it, only the latest few
        are kept, in memory.
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self.path = None if path is None else Path(path)
        self._recent: dict[str, Arrays] = {}
        self._answers: dict[str, Any] = {}
        self.damaged = False
        """Whether a stored file turned out unreadable."""

    def has(self, name: str) -> bool:
        return self.load(name) is not None

    def load(self, name: str) -> Arrays | None:
        """None where nothing is stored, or the file is damaged: either way the fit is made again."""
        if name not in self._recent and self.path is not None and (file := self.path / f"{name}.nc").exists():
            import h5netcdf

            with suppress(OSError, KeyError, ValueError, RuntimeError), h5netcdf.File(file, "r") as stored:
                arrays = {key: np.asarray(variable[...]) for key, variable in stored.variables.items()}
                if stored.attrs["checksum"] == _content_checksum(arrays):
                    self._remember(name, arrays)
            self.damaged |= name not in self._recent
        if (found := self._recent.get(name)) is not None:
            self._remember(name, found)
        return found

    def derived[T](self, name: str, compute: Callable[[], T]) -> T:
        """Something that is quick to make again from a fit, and so is kept only in memory."""
        answer: T = self._answers[name] if name in self._answers else compute()
        self._answers = dict([*self._answers.items()][-ANSWERS_IN_MEMORY:]) | {name: answer}
        return answer

    def save(self, name: str, arrays: Arrays) -> None:
        self._remember(name, arrays)
        if self.path is None:
            return
        import h5netcdf

        # Python writes the bytes, since HDF5 reports a full disk late and obscurely.
        with h5netcdf.File(content := io.BytesIO(), "w") as stored:
            stored.attrs["checksum"] = _content_checksum(arrays)
            for key, array in arrays.items():
                dimensions = {f"{key}_{axis}": size for axis, size in enumerate(array.shape)}
                stored.dimensions.update(dimensions)
                stored.create_variable(key, tuple(dimensions), data=array)
        with writing(self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.path / f"{name}.nc") as draft:
            draft.write_bytes(content.getvalue())

    def purge(self) -> None:
        self._recent, self._answers = {}, {}
        if self.path is not None and self.path.exists():
            with writing(self.path):
                shutil.rmtree(self.path)

    def move_to(self, path: Path) -> None:
        """Keep the fits in memory beside a study that has just been saved under a new name."""
        self.path = path
        for name, arrays in list(self._recent.items()):
            self.save(name, arrays)

    def _remember(self, name: str, arrays: Arrays) -> None:
        self._recent.pop(name, None)
        self._recent[name] = arrays
        if _size(arrays) > SMALL_BYTES:
            for old in [key for key, own in list(self._recent.items()) if _size(own) > SMALL_BYTES][:-FITS_IN_MEMORY]:
                del self._recent[old]


def _size(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


def _content_checksum(arrays: Arrays) -> str:
    return checksum(*(part for key in sorted(arrays) for part in (key, arrays[key])))
