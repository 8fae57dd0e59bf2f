"""N4 bias correction (Tustison et al. 2010), with ITK's default settings.

ITK fits its spline to scattered points. Voxels lie on a grid, where the same fit is three small matrix products.
"""

import numpy as np

from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.base.arrays import Floats

LEVELS, ITERATIONS, CONVERGED = 4, 50, 0.001
BINS, PADDED, WIDTH, NOISE = 200, 512, 0.15, 0.01
SHRINK = 4


def along_axes(values: Floats, matrices: list[Floats]) -> Floats:
    """Apply a separable linear map: one matrix to each axis.

    Parameters
    ----------
    values : ndarray, shape (x, y, z)
    matrices : list of ndarray
        For each axis in turn, of shape (new size, old size).

    Returns
    -------
    ndarray, shape (new x, new y, new z)
    """
    for matrix in matrices:
        values = np.tensordot(values, matrix, (0, 1))
    return values


def _basis(size: int, spans: int) -> Floats:
    """Cubic B-splines, voxel by control point."""
    gap = np.abs(np.linspace(0, spans, size)[:, None] - np.arange(-1, spans + 2))
    return np.asarray(((2 - gap).clip(0) ** 3 - 4 * (1 - gap).clip(0) ** 3) / 6)


def _sharpened(values: Floats) -> Floats:
    """Each log intensity's expected value, once the histogram has been freed of Gaussian blur."""
    low, step = values.min(), np.ptp(values) / (BINS - 1)
    place, margin, bins = (values - low) / step, (PADDED - BINS) // 2, np.arange(PADDED)
    below = place.astype(int)
    histogram = np.bincount(below + margin, 1 - place + below, PADDED) + np.bincount(
        below + margin + 1, place - below, PADDED
    )
    rate = 4 * np.log(2) * (step / WIDTH) ** 2
    blur = np.fft.rfft(np.sqrt(rate / np.pi) * np.exp(-rate * np.minimum(bins, PADDED - bins) ** 2)).real
    sharp = np.fft.irfft(np.fft.rfft(histogram) * blur / (blur**2 + NOISE)).clip(0)
    moment, mass = np.fft.irfft(np.fft.rfft([sharp * (low + (bins - margin) * step), sharp]) * blur)
    expected = np.divide(moment, mass, np.zeros(PADDED), where=mass != 0)[margin:]
    return np.asarray(expected[below] + (expected[below + 1] - expected[below]) * (place - below))


def corrected(image: Volume) -> Volume:
    """Divide an MR image by its smooth multiplicative bias field, estimated by N4 (Tustison et al. 2010).

    The log field is a cubic B-spline, refined over `LEVELS` levels. It is fitted to the positive voxels of an Otsu
    foreground, on a grid shrunk `SHRINK` times along each in-plane axis that is long enough.

    Parameters
    ----------
    image : Volume

    Returns
    -------
    Volume
        On the same grid, as floats. The overall scale of its intensities is arbitrary.

    Raises
    ------
    Unusable
        If the foreground is empty or constant.
    """
    import SimpleITK as sitk

    # ITK picks the voxels to keep by their positions, where a tilt or a rounding error would pick others.
    whole = sitk.GetImageFromArray(image.voxels.astype(np.float32).T, False)
    factors = [
        1 if axis == image.across() or size < 8 * SHRINK else SHRINK for axis, size in enumerate(image.voxels.shape)
    ]
    small, foreground = (
        Volume.of(sitk.Shrink(own, factors)).voxels for own in (whole, sitk.OtsuThreshold(whole, 0, 1, BINS))
    )
    inside = (foreground > 0) & (small > 0)
    values = np.log(small[inside].astype(float))
    if not inside.any() or not np.ptp(values):
        raise Unusable("The image has no foreground in which to correct bias.")
    field, residual = np.zeros(image.voxels.shape), np.zeros(small.shape)
    for level in range(LEVELS):
        bases = [_basis(size, 2**level) for size in small.shape]
        weight = along_axes(inside.astype(float), [own.T**2 for own in bases])
        fitting, lattice = [own.T**3 / (own**2).sum(axis=1) for own in bases], np.zeros(weight.shape)
        for _ in range(ITERATIONS):
            residual[inside] = values - _sharpened(values)
            update = np.divide(along_axes(residual, fitting), weight, np.zeros(weight.shape), where=weight > 1e-30)
            change = along_axes(update, bases)[inside]
            lattice, values = lattice + update, values - change
            if np.exp(-change).std(ddof=1) <= CONVERGED * np.exp(-change).mean():
                break
        field += along_axes(lattice, [_basis(size, 2**level) for size in field.shape])
    return image.holding(image.voxels / np.exp(field))
