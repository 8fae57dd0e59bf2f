"""DICOM series, structure sets and segmentations. No header value is quoted in a message."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from obverse.engine.analyses.imaging.inputs.drawing import polygon
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume

type Segments = dict[str, Callable[[], Volume]]

REGIONS = ("RTSTRUCT", "SEG")


def header(path: Path) -> Any:
    """None if it is not DICOM."""
    import pydicom

    # A complaint about a value would print that value.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    return pydicom.dcmread(path, stop_before_pixels=True) if path.is_file() and pydicom.misc.is_dicom(path) else None


def series_files(path: Path) -> list[Path]:
    """The slices of the series in a folder, or of the one that a file belongs to, in order through the patient."""
    found = {file: header(file) for file in sorted((path if path.is_dir() else path.parent).iterdir())}
    slices = {
        file: own
        for file, own in found.items()
        if own is not None and "Rows" in own and own.get("Modality") not in REGIONS
    }
    if path in slices:
        slices = {file: own for file, own in slices.items() if own.SeriesInstanceUID == slices[path].SeriesInstanceUID}
    elif path.is_file() or not slices:
        raise Unusable("There is no DICOM image at that path. Give the folder that holds the slices themselves.")
    if any(int(own.get("NumberOfFrames") or 1) > 1 for own in slices.values()):
        raise Unusable("The image is multi-frame DICOM, which is not read. Convert it to NIfTI.")
    if len({own.SeriesInstanceUID for own in slices.values()}) > 1:
        raise Unusable("The folder holds several DICOM series. Give the path of one slice of the series wanted.")
    normal = np.cross(*np.reshape(next(iter(slices.values())).ImageOrientationPatient, (2, 3)).astype(float))
    places = {file: np.array(own.ImagePositionPatient, float) for file, own in slices.items()}
    files = sorted(places, key=lambda file: places[file] @ normal)
    steps = np.diff([places[file] for file in files], axis=0)
    if len(steps):
        step = np.median(steps @ normal)
        if np.abs(steps - step * normal).max() >= 0.05 * step:
            raise Unusable("The DICOM slices are not evenly stacked: some are missing, repeated or tilted.")
    return files


def segments(path: Path, image: Volume) -> Segments:
    own = header(path)
    if own.get("Modality") == "SEG":
        named = [(one.SegmentLabel, partial(_frames, path, int(one.SegmentNumber))) for one in own.SegmentSequence]
    elif own.get("Modality") == "RTSTRUCT":
        names = {one.ROINumber: one.ROIName for one in own.StructureSetROISequence}
        named = [
            (names[one.ReferencedROINumber], partial(_rasterise, closed, image))
            for one in own.ROIContourSequence
            if (closed := [line for line in one.get("ContourSequence", ()) if "CLOSED" in line.ContourGeometricType])
        ]
    else:
        raise Unusable("The mask is DICOM, but neither RTSTRUCT nor SEG.")
    return with_unique_names(named)


def with_unique_names(named: Sequence[tuple[str, Callable[[], Volume]]]) -> Segments:
    names = [name for name, _ in named]
    return {name if names.count(name) == 1 else f"{name} {place}": own for place, (name, own) in enumerate(named, 1)}


def _rasterise(contours: list[Any], image: Volume) -> Volume:
    lines = [np.reshape(contour.ContourData, (-1, 3)).astype(float) for contour in contours]
    image.require_inside(np.concatenate(lines))
    lines, mask = [image.indices(line) for line in lines], np.zeros(image.voxels.shape, bool)
    axis = int(np.argmin(sum(np.ptp(line, axis=0) for line in lines)))
    slices = np.moveaxis(mask, axis, 0)
    for line in lines:
        at = round(line[0, axis])
        if np.abs(line[:, axis] - at).max() > 0.25:
            raise Unusable("The contours do not lie on the image's slices, so they were drawn on another series.")
        slices[at] ^= polygon(slices.shape[1:], np.delete(line, axis, axis=1))
    return image.holding(mask)


def _frames(path: Path, number: int) -> Volume:
    import highdicom

    own = highdicom.seg.segread(path).get_volume(segment_numbers=[number])
    return Volume(own.array[..., 0] >= 0.5, np.array(own.spacing), np.array(own.position), np.array(own.direction))
