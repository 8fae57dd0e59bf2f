"""The 14 features of a region's shape."""

from functools import cache

import numpy as np

from obverse.engine.analyses.imaging.radiomics.volume import box
from obverse.engine.base.arrays import Floats, Mask


def _outermost(corners: Floats) -> Mask:
    """Axis by vertex: whether it is at an end of its line along that axis. Only those can end a diameter."""
    halves, found = np.round(2 * corners).astype(np.int64), np.zeros((3, len(corners)), bool)
    for axis in range(3):
        line = np.delete(halves, axis, axis=1) @ [2**20, 1]
        order = np.argsort(line * 2**20 + halves[:, axis])
        changes = np.diff(line[order]) != 0
        found[axis, order] = np.append(True, changes) | np.append(changes, True)
    return found


@cache
def _cube(pattern: int) -> tuple[Floats, Floats]:
    """The marching-cubes triangles for a pattern of eight voxels: a corner of each, and its normal.

    A pattern and its complement share triangles, with the fourth voxel deciding whose, as in PyRadiomics.
    """
    from skimage.measure import marching_cubes

    if pattern & 8:
        corner, normals = _cube(255 - pattern)
        return corner, -normals
    voxels = (pattern >> np.arange(8) & 1).reshape(2, 2, 2).astype(np.float32)
    corners, triangles, *_ = marching_cubes(voxels, 0.5, method="lorensen")
    a, b, c = corners.astype(float)[triangles.T]
    return a, np.cross(b - a, c - a)


def _mesh(padded: Mask, spacing: Floats) -> tuple[float, float]:
    """Volume and area."""
    cubes = np.array(padded.shape) - 1
    patterns = sum(
        padded[box(at, at + cubes - 1)].view(np.uint8) << bit for bit, at in enumerate(np.argwhere(np.ones((2, 2, 2))))
    )
    cut = np.not_equal(patterns, 0) & np.not_equal(patterns, 255)
    places = np.argwhere(cut)
    patterns = np.asarray(patterns)[cut]
    counts, offsets = np.bincount(patterns), np.column_stack([np.bincount(patterns, own) for own in places.T])
    volume = area = 0.0
    for pattern in np.flatnonzero(counts).tolist():
        corner, normals = _cube(pattern)
        volume += ((counts[pattern] * corner + offsets[pattern]) * normals).sum()
        area += counts[pattern] * np.sqrt(normals**2 @ spacing**-2).sum()
    return abs(volume) * spacing.prod() / 6, area * spacing.prod() / 2


def shape_features(mask: Mask, spacing: Floats) -> dict[str, float]:
    """The 14 three-dimensional shape features of PyRadiomics (van Griethuysen et al. 2017).

    Mesh volume, area and diameters come from a marching-cubes surface, and axis lengths from the principal components
    of the voxels' positions.

    Parameters
    ----------
    mask : ndarray of bool, shape (x, y, z)
    spacing : ndarray, shape (3,)
        In mm.

    Returns
    -------
    dict of str to float
        By PyRadiomics' names. Lengths are in mm, the area in mm², volumes in mm³ and SurfaceVolumeRatio per mm.
        Elongation, Flatness and Sphericity have no unit.
    """
    from scipy.spatial.distance import pdist

    padded = np.pad(mask, 1)
    corners = np.concatenate([np.argwhere(np.diff(padded, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)])
    points, ends, (volume, area) = corners * spacing, _outermost(corners), _mesh(padded, spacing)
    least, minor, major = np.sqrt(np.linalg.eigvalsh(np.cov(np.argwhere(mask).T * spacing[:, None], ddof=0)).clip(0))

    def widest_in_a_plane(axis: int) -> float:
        own = points[np.delete(ends, axis, axis=0).all(axis=0)]
        own = own[np.argsort(own[:, axis])]
        return float(
            max(pdist(plane).max(initial=0) for plane in np.split(own, np.flatnonzero(np.diff(own[:, axis])) + 1))
        )

    return {
        "Elongation": minor / major,
        "Flatness": least / major,
        "LeastAxisLength": 4 * least,
        "MajorAxisLength": 4 * major,
        "Maximum2DDiameterColumn": widest_in_a_plane(1),
        "Maximum2DDiameterRow": widest_in_a_plane(0),
        "Maximum2DDiameterSlice": widest_in_a_plane(2),
        "Maximum3DDiameter": pdist(points[ends.all(axis=0)]).max(),
        "MeshVolume": volume,
        "MinorAxisLength": 4 * minor,
        "Sphericity": (36 * np.pi * volume**2) ** (1 / 3) / area,
        "SurfaceArea": area,
        "SurfaceVolumeRatio": area / volume,
        "VoxelVolume": mask.sum() * spacing.prod(),
    }
