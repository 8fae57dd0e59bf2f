"""DICOM structure sets and segmentations, as regions."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from obverse.engine.analyses.imaging.inputs.dicom.series import header
from obverse.engine.analyses.imaging.inputs.drawing import polygon
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.base.arrays import Floats, Mask

type Segments = dict[str, Callable[[], Volume]]

WIDEST_STEP, MOST_SKIPPED, APART = 10.0, 2, 20.0
"""In mm, planes and mm. Contours that are further apart than the last are of separate parts."""
REPEATED = 0.9
"""A contour that shares so much of another's area is the same one again, and no hole in it."""


def frames_of_reference(own: Any) -> set[str]:
    stated = (one.get("FrameOfReferenceUID") for one in (own, *own.get("ReferencedFrameOfReferenceSequence", ())))
    return set(map(str, filter(None, stated)))


def segments(path: Path, image: Volume) -> Segments:
    own = header(path)
    if image.frame and (stated := frames_of_reference(own)) and image.frame not in stated:
        raise Unusable("The region is in another frame of reference than the image, so it was drawn on another scan.")
    if own.get("Modality") == "SEG":
        # A label map describes its background as a segment.
        real = (one for one in own.SegmentSequence if one.SegmentNumber != own.get("PixelPaddingValue", 0))
        named = [(one.SegmentLabel, partial(_frames, path, int(one.SegmentNumber))) for one in real]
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
    slices, planes = np.moveaxis(mask, axis, 0), dict[float, list[Mask]]()
    for line in sorted(lines, key=lambda own: own[:, axis].mean()):
        if np.ptp(line[:, axis]) > 0.5:
            raise Unusable("The contours are not parallel to the image's slices, so they were drawn on another series.")
        at = float(line[:, axis].mean())
        at = float(round(at)) if abs(at - round(at)) < 0.1 else at
        at = next((own for own in planes if at - own < 0.1), at)
        planes.setdefault(at, []).append(polygon(slices.shape[1:], np.delete(line, axis, axis=1)))
    filled = [_with_holes(own) for own in planes.values()]
    for own, (start, stop) in zip(filled, _slabs(np.array(list(planes)), filled, image.spacing[axis]), strict=True):
        slices[max(math.ceil(start - 1e-6), 0) : max(math.ceil(stop - 1e-6), 0)] |= own
    return image.holding(mask)


def _with_holes(shapes: list[Mask]) -> Mask:
    """One inside another is a hole, or an island in a hole. Those that repeat or overlap add up."""
    found, kept = np.zeros_like(shapes[0]), list[Mask]()
    for shape in sorted(shapes, key=lambda own: -own.sum()):
        shared = [np.count_nonzero(shape & other) for other in kept]
        if any(own >= REPEATED * other.sum() for own, other in zip(shared, kept, strict=True)):
            continue
        found[shape] = shared.count(np.count_nonzero(shape)) % 2 == 0
        kept.append(shape)
    return found


def _slabs(places: Floats, filled: list[Mask], spacing: float) -> Floats:
    """From where to where each contoured plane holds, in slices: half a step either way, or to the middle of a skip."""
    gaps = np.diff(places)
    joined = np.array([(one & other).any() for one, other in pairwise(filled)], bool)
    step = float(np.median(gaps[gaps < 1.5 * gaps.min()])) if len(gaps) and gaps.min() * spacing <= WIDEST_STEP else 1.0
    step = step if joined.any() else min(step, 1.0)
    bridged = (gaps < 1.5 * step) | (joined & (gaps < (MOST_SKIPPED + 1.5) * step))
    if (joined & ~bridged & (gaps * spacing <= APART)).any():
        raise Unusable(
            f"The contours skip more than {MOST_SKIPPED} slices in a row. Fill them in where they were drawn."
        )
    reach = np.where(bridged, gaps, step) / 2
    return np.column_stack([places - np.append(step / 2, reach), places + np.append(reach, step / 2)])


def _frames(path: Path, number: int) -> Volume:
    import highdicom

    own = highdicom.seg.segread(path).get_volume(segment_numbers=[number])
    return Volume(own.array[..., 0] >= 0.5, np.array(own.spacing), np.array(own.position), np.array(own.direction))
