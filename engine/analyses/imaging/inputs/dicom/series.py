"""A DICOM series as a volume, from single slices or enhanced multi-frame files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from obverse.engine.analyses.imaging.radiomics.volume import MOST_VOXELS, Unusable, Volume
from obverse.engine.base.arrays import Floats
from obverse.engine.base.checksums import checksum
from obverse.engine.tables.formats.neighbours import file_state

REGIONS = ("RTSTRUCT", "SEG")
_SCANNER = ("InstitutionName", "Manufacturer", "ManufacturerModelName", "MagneticFieldStrength")


def header(path: Path) -> Any:
    """None if it is not DICOM."""
    import pydicom

    # A complaint about a value would print that value.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    return pydicom.dcmread(path, stop_before_pixels=True) if path.is_file() and pydicom.misc.is_dicom(path) else None


def is_image(own: Any) -> bool:
    return own is not None and "Rows" in own and own.get("Modality") not in REGIONS


def without_echo(path: Path) -> tuple[Path, int | None]:
    """A path may end in #2 for the second echo."""
    found = None if path.exists() else re.fullmatch(r"(.+)#([1-9]\d*)", path.name)
    return (path.with_name(found[1]), int(found[2])) if found else (path, None)


@lru_cache(8)
def _series_in(folder: Path, _state: object) -> dict[Path, str]:
    """Kept, since one flat folder may hold every patient's slices."""
    return {
        file: str(own.get("SeriesInstanceUID")) for file in sorted(folder.iterdir()) if is_image(own := header(file))
    }


def series_files(path: Path) -> list[Path]:
    """Of the series in a folder, or of the one that a file belongs to."""
    folder = path if path.is_dir() else path.parent
    series = _series_in(folder, file_state(folder))
    if not series or (path.is_file() and path not in series):
        raise Unusable("There is no DICOM image at that path. Give the folder that holds the slices themselves.")
    if path.is_dir() and len(set(series.values())) > 1:
        raise Unusable("The folder holds several DICOM series. Give the path of one slice of the series wanted.")
    return [file for file, own in series.items() if own == series.get(path, own)]


def scanner(path: Path) -> str:
    """Tells one hospital's scanner from another, without holding either's name. Empty if the headers do not say."""
    own = header(series_files(without_echo(path)[0])[0])
    said = [re.sub(r"\W|\.0+$", "", str(own.get(key) or "")).casefold() for key in _SCANNER]
    return checksum(said) if any(said) else ""


@dataclass(frozen=True)
class Frame:
    file: Path
    number: int | None
    """Within a multi-frame file."""
    header: Any

    def get(self, key: str, group: str, otherwise: Any = None) -> Any:
        """A multi-frame file keeps it in a functional group, for this frame or for all."""
        if self.number is None:
            return self.header.get(key, otherwise)
        shared = self.header.get("SharedFunctionalGroupsSequence", ())
        holders = (self.header.PerFrameFunctionalGroupsSequence[self.number], *shared)
        return next((own[group][0].get(key, otherwise) for own in holders if own.get(group)), otherwise)

    @property
    def position(self) -> Floats:
        return np.array(self.get("ImagePositionPatient", "PlanePositionSequence", [np.nan] * 3), float)

    @property
    def echo(self) -> float:
        time = self.get("EchoTime" if self.number is None else "EffectiveEchoTime", "MREchoSequence")
        return round(float(time or self.header.get("EchoNumbers") or 0), 2)


def echoes(headers: dict[Path, Any]) -> list[list[Frame]]:
    """A series' frames, by echo time where the same places come more than once."""
    frames = []
    for file, own in headers.items():
        if "PerFrameFunctionalGroupsSequence" in own:
            frames += [Frame(file, number, own) for number in range(len(own.PerFrameFunctionalGroupsSequence))]
        else:
            frames.append(Frame(file, None, own))
    if len({one.position.round(3).tobytes() for one in frames}) == len(frames):
        return [frames]
    times = [one.echo for one in frames]
    return [[one for one, own in zip(frames, times, strict=True) if own == time] for time in sorted(set(times))]


def read_series(path: Path, echo: int | None) -> Volume:
    import SimpleITK as sitk

    each = echoes({file: header(file) for file in series_files(path)})
    chosen = (
        each[echo - 1 : echo]
        if echo
        else [own for own in each if path.is_dir() or any(one.file == path for one in own)]
    )
    if len(chosen) != 1:
        raise Unusable(f"The series has {len(each)} echoes. End the path in #1 for the first, or #2 for the second.")
    frames, first = chosen[0], chosen[0][0]
    if first.number is None and int(first.header.get("NumberOfFrames") or 1) > 1:
        raise Unusable("The image is multi-frame DICOM that does not say where its frames are. Convert it to NIfTI.")
    across = np.reshape(first.get("ImageOrientationPatient", "PlaneOrientationSequence"), (2, 3)).astype(float)
    normal = np.cross(*across)
    frames = sorted(frames, key=lambda one: float(one.position @ normal))
    steps = np.diff([one.position for one in frames], axis=0)
    step = (
        steps.mean(axis=0) if len(steps) else normal * float(first.get("SliceThickness", "PixelMeasuresSequence") or 1)
    )
    if np.abs(steps - step).max(initial=0) >= 0.05 * (step @ normal):
        raise Unusable("The DICOM slices are not evenly stacked: some are missing or repeated.")
    if len(frames) * first.header.Rows * first.header.Columns > MOST_VOXELS:
        raise Unusable(f"The image has over {MOST_VOXELS:,} voxels. Crop it.")
    spacing = np.array(first.get("PixelSpacing", "PixelMeasuresSequence"), float)[::-1]
    axes = np.column_stack([*(across * spacing[:, None]), step])
    if first.number is None:
        image = Volume.of(sitk.ReadImage([str(one.file) for one in frames], sitk.sitkFloat64))
        if np.linalg.norm(step - (step @ normal) * normal) > 1e-3 * (step @ normal):
            image = image.with_axes(axes)
    else:
        image = Volume(_pixels(frames), np.ones(3), frames[0].position, np.eye(3)).with_axes(axes)
    return replace(
        image,
        frame=str(first.header.get("FrameOfReferenceUID") or ""),
        modality=str(first.header.get("Modality") or ""),
    )


def _pixels(frames: Sequence[Frame]) -> Floats:
    """Each frame may have a scale of its own."""
    from pydicom.pixels import pixel_array

    stored = {file: pixel_array(file) for file in {one.file for one in frames}}
    slices = []
    for one in frames:
        slope, intercept = (
            float(one.get(f"Rescale{key}", "PixelValueTransformationSequence", plain))
            for key, plain in (("Slope", 1), ("Intercept", 0))
        )
        single = len(one.header.PerFrameFunctionalGroupsSequence) == 1
        slices.append((stored[one.file] if single else stored[one.file][one.number]) * slope + intercept)
    return np.array(slices).transpose(2, 1, 0, *range(3, 1 + slices[0].ndim))
