"""Regions on one slice: polygons, brush strokes and seeded growing. Positions are indices, whole at pixel centres."""

import numpy as np

from obverse.engine.base.arrays import Floats, Mask


def polygon(shape: tuple[int, ...], corners: Floats) -> Mask:
    """The pixels whose centres are inside, by the even-odd rule."""
    (x, y), (next_x, next_y), rows = corners.T, np.roll(corners, -1, axis=0).T, np.arange(shape[1])
    edge, row = np.nonzero((y[:, None] <= rows) != (next_y[:, None] <= rows))
    crossing = x[edge] + (row - y[edge]) * (next_x - x)[edge] / (next_y - y)[edge]
    crossings = np.zeros((shape[0] + 1, shape[1]), int)
    np.add.at(crossings, (np.ceil(crossing).clip(0, shape[0]).astype(int), row), 1)
    return np.asarray(crossings.cumsum(axis=0)[:-1] % 2 == 1)


def stroke(shape: tuple[int, ...], spacing: Floats, start: Floats, end: Floats, radius_mm: float) -> Mask:
    offsets, along = (np.moveaxis(np.indices(shape), 0, -1) - start) * spacing, (end - start) * spacing
    share = (offsets @ along / max(float(along @ along), 1e-12)).clip(0, 1)
    distance = np.linalg.norm(offsets - share[..., None] * along, axis=-1)
    return np.asarray(distance <= max(radius_mm, spacing.max() / 2))


def grow(pixels: Floats, seed: tuple[int, int], tolerance: float) -> Mask:
    """What can be reached from the seed without straying from its intensity, with any holes filled."""
    from scipy import ndimage

    patches = ndimage.label(np.abs(pixels - pixels[seed]) <= tolerance)[0]
    return np.asarray(ndimage.binary_fill_holes(patches == patches[seed]))
