"""From an image and its mask to the voxels that features are computed on."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.analyses.imaging.radiomics.bias import along_axes, corrected
from obverse.engine.analyses.imaging.radiomics.volume import MOST_VOXELS, Unusable, Volume, bounds, box
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.arrays import Floats, Mask

FILTER_REACH = 3
REACH = 24
"""In voxels. A cubic spline's coefficients feel less than 1e-13 of anything further away."""


@dataclass(frozen=True)
class Region:
    """A region of interest, ready for its features.

    Attributes
    ----------
    voxels : ndarray, shape (x, y, z)
        Intensities on the whole grid on which the wavelets are periodic.
    mask : ndarray of bool, shape (x, y, z)
        The region's voxels.
    spacing : ndarray, shape (3,)
        In mm.
    """

    voxels: Floats
    mask: Mask
    spacing: Floats


def _require_area(mask: Mask, when: str) -> None:
    if not mask.any():
        raise Unusable(f"Nothing is left of the region {when}.")
    low, high = bounds(mask)
    if (high > low).sum() < 2:
        raise Unusable(f"The region is only a point or a line {when}.")


def trimmed(image: Volume, mask: Mask, settings: Extraction) -> tuple[Mask, int]:
    """What is measured of a region, with the axis across its slices."""
    from scipy import ndimage

    _require_area(mask, "on the image's grid")
    low, high = bounds(mask)
    axis = int(np.argmax(low == high)) if (low == high).any() else image.across(settings.plane)
    if settings.region == "volume" and not settings.shrink_mm:
        return mask, axis
    mask = mask.copy()
    slices = np.moveaxis(mask[box(low, high)], axis, 0)
    if settings.region == "largest_slice":
        slices[np.arange(len(slices)) != slices.sum(axis=(1, 2)).argmax()] = False
    for own in (own for own in slices if own.any()):
        own &= (
            ndimage.distance_transform_edt(np.pad(own, 1), np.delete(image.spacing, axis))[1:-1, 1:-1]
            > settings.shrink_mm
        )
    _require_area(
        mask, f"after shrinking by {settings.shrink_mm:g} mm" if settings.shrink_mm else "in its largest slice"
    )
    return mask, axis


def _spline_weights(places: Floats, size: int) -> tuple[slice, Floats]:
    """The old voxels that matter, and each new voxel's weights on them. Beyond the image it is 0."""
    from scipy import ndimage

    first, last = max(int(places[0]) - REACH, 0), min(int(places[-1]) + REACH, size - 1)
    unit, taps = np.eye(last - first + 1), np.floor(places).astype(int)[:, None] + np.arange(-1, 3)
    gap, period = np.abs(places[:, None] - taps), max(2 * (last - first), 1)
    mirrored = np.minimum((taps - first) % period, (first - taps) % period)
    splines = ((2 - gap) ** 3 - 4 * (1 - gap).clip(0) ** 3) / 6
    weights = np.einsum("nt,nto->no", splines, ndimage.spline_filter1d(unit, 3, 0, mode="mirror")[mirrored])
    # On a voxel's centre the value is that voxel's exactly, or rounding would decide its grey level.
    on_centre = np.abs(places - places.round()) < 1e-9
    weights[on_centre] = weights[on_centre].round()
    return slice(first, last + 1), weights * (places < size - 0.5)[:, None]


def _resampled(image: Volume, mask: Mask, wanted: Floats, margin: int) -> Region:
    (low, high), size, old = bounds(mask), np.array(mask.shape), image.spacing
    new = np.where((wanted == 0) | (low == high), old, wanted)
    if np.allclose(old, new):
        kept = box(np.maximum(low - margin, 0), high + margin)
        return Region(image.voxels[kept], mask[kept], old)
    ratio = old / new
    first = np.maximum(np.floor((low - 0.5) * ratio - margin), 0)
    counts = (np.minimum(np.ceil((high + 0.5) * ratio + margin), np.ceil(size * ratio) - 1) - first + 1).astype(int)
    if np.prod(counts, dtype=float) > MOST_VOXELS / 10:
        raise Unusable(f"At this spacing the region's box has over {MOST_VOXELS // 10:,} voxels. Use a wider spacing.")
    start = 0.5 * (new - old) / old + first / ratio
    parts = [_spline_weights(start[axis] + np.arange(counts[axis]) / ratio[axis], size[axis]) for axis in range(3)]
    voxels = along_axes(image.voxels[tuple(own for own, _ in parts)].astype(float), [own for _, own in parts])
    mask = image.holding(mask).nearest(counts, new, image.points(start), image.direction)
    _require_area(mask, "after resampling")
    return Region(voxels, mask, new)


def prepare_region(image: Volume, mask: Mask, settings: Extraction) -> Region:
    """Preprocess an image and its mask for extraction, after İnce et al. 2023.

    In order, and as the settings ask: reorient to LPS, keep the largest slice, shrink the region in the plane, correct
    bias unless the image is known not to be MR, normalise, and resample. The image is resampled by cubic B-splines,
    and the mask by nearest neighbour.

    Parameters
    ----------
    image : Volume
    mask : ndarray of bool, shape (x, y, z)
        On the image's grid.
    settings : Extraction

    Returns
    -------
    Region
        Cropped to about `margin` voxels around the region, unless every spacing is set to 0.

    Raises
    ------
    Unusable
        If no more than a line is left of the region, a voxel by it is not finite, or the new grid is too large.
    """
    if settings.reorient:
        image, mask = image.reoriented(), image.holding(mask).reoriented().voxels
    mask, across = trimmed(image, mask, settings)
    missing = _missing_voxels(image, mask)
    if missing is not None:
        image = image.holding(np.where(missing, 0, image.voxels))
    if settings.bias_correction and image.modality in ("", "MR"):
        image = corrected(image)
    if settings.normalise:
        voxels = image.voxels.astype(float)
        known = voxels if missing is None else voxels[~missing]
        image = image.holding(settings.normalised_sd * (voxels - known.mean()) / (known.std(ddof=1) or 1))
    if missing is not None:
        from scipy import ndimage

        # Splines and wide filters reach a little way, and should find no edge there.
        nearest = ndimage.distance_transform_edt(missing, image.spacing, return_distances=False, return_indices=True)
        image = image.holding(image.voxels[tuple(nearest)])
    wanted = np.array(settings.spacing or np.arange(3) != across, float)
    return (
        _resampled(image, mask, wanted, settings.margin) if wanted.any() else Region(image.voxels, mask, image.spacing)
    )


def _missing_voxels(image: Volume, mask: Mask) -> Mask | None:
    from scipy import ndimage

    if image.voxels.dtype.kind != "f" or not (missing := ~np.isfinite(image.voxels)).any():
        return None
    if (ndimage.maximum_filter(mask, 2 * FILTER_REACH + 1, mode="constant") & missing).any():
        raise Unusable(f"The image has voxels that are not numbers, in the region or within {FILTER_REACH} of it.")
    return np.asarray(missing)
