"""Reading an image and its region, whatever their formats."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from obverse.engine.analyses.imaging.inputs.dicom import regions, series
from obverse.engine.analyses.imaging.radiomics.volume import MOST_VOXELS, Unusable, Volume
from obverse.engine.base.arrays import Mask
from obverse.engine.tables.levels import level_key

SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".mha")
MOST_SEGMENTS = 100


@contextmanager
def _reading(path: Path, what: str) -> Iterator[None]:
    """The libraries' own messages quote paths and headers."""
    import SimpleITK as sitk

    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    os.environ["ITK_NIFTI_SFORM_PERMISSIVE"] = "1"  # or else a slight shear is an error
    if not path.exists():
        raise Unusable(f"The {what} is not where the table says. Paths are relative to the table.")
    try:
        yield
    except (Unusable, MemoryError):
        raise
    except Exception:  # noqa: BLE001  (a damaged file can raise nearly anything in three libraries)
        raise Unusable(f"The {what} is damaged, or is not NIfTI, NRRD or DICOM.") from None


def _is_dicom(path: Path) -> bool:
    return path.is_dir() or (not path.name.lower().endswith(SUFFIXES) and series.header(path) is not None)


def files_of(path: Path, whole_folder: bool = False) -> list[Path]:
    """Every file whose content can matter. Revision 1 took a DICOM file's `whole_folder`."""
    path = series.without_echo(path)[0]
    named = [path] if path.is_file() else []
    if path.name.lower().endswith(SUFFIXES):
        return named
    if whole_folder or path.is_dir():
        return named + [file for file in sorted((path if path.is_dir() else path.parent).glob("*")) if file.is_file()]
    try:
        with _reading(path, "file"):
            return named + (series.series_files(path) if series.is_image(series.header(path)) else [])
    except Unusable:
        return named


def scanner_of(path: Path) -> str:
    with _reading(series.without_echo(path)[0], "image"):
        return series.scanner(path) if _is_dicom(series.without_echo(path)[0]) else ""


def _header(path: Path) -> Any:
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    reader.ReadImageInformation()
    return reader


def _read(path: Path, what: str) -> tuple[Volume, Any]:
    """With the file's header."""
    import SimpleITK as sitk

    if not path.name.lower().endswith(SUFFIXES):
        raise Unusable(f"The {what} is not NIfTI (.nii, .nii.gz), NRRD (.nrrd) or DICOM.")
    reader = _header(path)
    size = reader.GetSize()
    if np.prod(size, dtype=float) > MOST_VOXELS:
        raise Unusable(f"The {what} has over {MOST_VOXELS:,} voxels. Crop it.")
    if np.prod(size[3:]) > 1:
        raise Unusable(f"The {what} is a series of volumes. Save the one that is wanted as a file of its own.")
    image = reader.Execute()
    if len(size) == 2:
        image = sitk.JoinSeries(image)
    volume = Volume.of(image[(..., *[0] * len(size[3:]))] if size[3:] else image)
    return _as_stored(volume, path, reader) if reader.HasMetaDataKey("bitpix") else volume, reader


def _as_stored(volume: Volume, path: Path, nifti: Any) -> Volume:
    """Without a word, ITK fills the missing end of a NIfTI file, turns NaN into 0 and squares a sheared grid."""
    start, width = int(float(nifti.GetMetaData("vox_offset"))), int(nifti.GetMetaData("bitpix")) // 8
    count = int(np.prod(nifti.GetSize()))
    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read()
    if len(content) < start + count * width:
        raise EOFError
    if nifti.GetMetaData("datatype") in ("16", "64") and volume.voxels.ndim == 3:
        order = "<" if int.from_bytes(content[:4], "little") in (348, 540) else ">"
        missing = ~np.isfinite(np.frombuffer(content, f"{order}f{width}", count, start))
        if missing.any():
            volume = volume.holding(np.where(missing.reshape(volume.voxels.shape, order="F"), np.nan, volume.voxels))
    if nifti.HasMetaDataKey("ITK_sform_corrected") and nifti.GetMetaData("ITK_sform_corrected") == "YES":
        rows = np.array([nifti.GetMetaData(f"srow_{axis}").split() for axis in "xyz"], float)
        volume = volume.with_axes(rows[:, :3] * [[-1], [-1], [1]])
    return volume


def header_field(mask: Path, key: str) -> str | None:
    with _reading(mask, "mask"):
        header = _header(mask)
        return str(header.GetMetaData(key)) if header.HasMetaDataKey(key) else None


def read_image(path: Path) -> Volume:
    path, echo = series.without_echo(path)
    with _reading(path, "image"):
        image = series.read_series(path, echo) if _is_dicom(path) else _read(path, "image")[0]
    if image.voxels.ndim > 3:
        raise Unusable("The image has several values in each voxel, as colour images do.")
    return image


def _segments(path: Path, image: Volume) -> regions.Segments:
    if path.is_dir() and len(inside := [file for file in path.iterdir() if series.header(file) is not None]) == 1:
        path = inside[0]
    if _is_dicom(path):
        return regions.segments(path, image)
    mask, read = _read(path, "mask")
    layers = mask.voxels.reshape(*mask.voxels.shape[:3], -1)

    def segment(layer: int, value: float) -> Volume:
        return mask.holding(layers[..., layer] == value)

    def stated(number: int, key: str, otherwise: int) -> int:
        field = f"Segment{number}_{key}"
        return int(read.GetMetaData(field)) if read.HasMetaDataKey(field) else otherwise

    # 3D Slicer names its segments, and puts those that overlap in layers.
    named: list[tuple[str, partial[Volume]]] = []
    while read.HasMetaDataKey(key := f"Segment{len(named)}_Name"):
        number = len(named)
        named.append(
            (read.GetMetaData(key), partial(segment, stated(number, "Layer", number), stated(number, "LabelValue", 1)))
        )
    if named:
        return regions.with_unique_names(named)
    for layer in range(layers.shape[3]):
        own = layers[..., layer].ravel("K")
        values = np.unique(own[own != 0])
        values = values[np.isfinite(values)]
        if len(values) > MOST_SEGMENTS:
            raise Unusable(f"The mask has {len(values):,} different values, so it seems to be an image.")
        named += [(f"{value:g}", partial(segment, layer, value)) for value in values]
    return regions.with_unique_names(named)


def read_region(path: Path, image: Volume, segment: str | None) -> tuple[Mask, bool]:
    """On the image's grid, and whether it had to be moved onto that."""
    with _reading(path, "mask"):
        found = _segments(path, image)
        chosen = [name for name in found if segment is None or level_key(name) == level_key(segment)]
        if not found:
            raise Unusable("The mask is empty.")
        if len(chosen) != 1:
            problem = "has no such segment" if segment else f"holds {len(found)} segments, and none is chosen"
            raise Unusable(f"The mask {problem}.", "extraction.segment", tuple(found))
        mask = found[chosen[0]]()
    if not mask.voxels.any():
        raise Unusable("The mask is empty.")
    corners = mask.corners()
    if mask.voxels.shape == image.voxels.shape and np.abs(image.indices(mask.points(corners)) - corners).max() < 0.01:
        return mask.voxels, False
    image.require_inside(mask.points(np.argwhere(mask.voxels)))
    return mask.nearest(np.array(image.voxels.shape), image.spacing, image.origin, image.direction), True
