"""A grid of voxels with its place in the patient."""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import InputError

MOST_VOXELS = 150_000_000
MOST_SHEAR = 0.0524
_ACROSS = {"sagittal": 0, "coronal": 1, "axial": 2}


class Unusable(InputError):
    """One patient's image or region cannot be used. Its message quotes no DICOM header; only its `choices` may."""


@dataclass(frozen=True)
class Volume:
    """An image or mask, placed in the patient's LPS coordinates.

    Attributes
    ----------
    voxels : ndarray, shape (x, y, z)
    spacing : ndarray, shape (3,)
        Between voxel centres, in mm.
    origin : ndarray, shape (3,)
        The centre of the first voxel, in mm.
    direction : ndarray, shape (3, 3)
        Each column is the unit vector along one axis of `voxels`.
    frame, modality : str
        DICOM's frame of reference and modality, where they are known.
    """

    voxels: NDArray[Any]
    spacing: Floats
    origin: Floats
    direction: Floats
    frame: str = ""
    modality: str = ""

    @classmethod
    def of(cls, image: Any) -> "Volume":
        """From SimpleITK. Several values in each voxel make a fourth axis."""
        import SimpleITK as sitk

        voxels = sitk.GetArrayFromImage(image)
        voxels = voxels.transpose(2, 1, 0, *range(3, voxels.ndim))
        return cls(
            voxels, np.array(image.GetSpacing()), np.array(image.GetOrigin()), np.reshape(image.GetDirection(), (3, 3))
        )

    def as_image(self) -> Any:
        import SimpleITK as sitk

        image = sitk.GetImageFromArray(
            self.voxels.T.astype(np.uint8) if self.voxels.dtype == bool else self.voxels.T, False
        )
        image.SetSpacing(self.spacing.tolist())
        image.SetOrigin(self.origin.tolist())
        image.SetDirection(self.direction.ravel().tolist())
        return image

    def holding(self, voxels: NDArray[Any]) -> "Volume":
        """Other voxels on the same grid."""
        return replace(self, voxels=voxels)

    def reoriented(self) -> "Volume":
        """The same voxels in the same places, with axes that run towards the patient's left, back and head.

        Unlike SimpleITK's DICOMOrient, it copies nothing where they already do.
        """
        order = list(max(permutations(range(3)), key=lambda own: np.abs(self.direction[(0, 1, 2), own]).sum()))
        backwards = self.direction[(0, 1, 2), order] < 0
        first = np.zeros(3)
        first[order] = backwards * (np.array(self.voxels.shape)[order] - 1)
        voxels = np.asfortranarray(np.flip(self.voxels.transpose(order), tuple(np.flatnonzero(backwards))))
        direction = self.direction[:, order] * (1 - 2 * backwards)
        return replace(self, voxels=voxels, spacing=self.spacing[order], origin=self.points(first), direction=direction)

    def with_axes(self, steps: Floats) -> "Volume":
        """On a grid that may be slightly sheared. Each column is the step from one voxel to the next, in mm."""
        spacing = np.linalg.norm(steps, axis=0)
        direction = steps / spacing
        if np.abs(direction.T @ direction - np.eye(3)).max() > MOST_SHEAR:
            raise Unusable(
                "The slices are tilted against their stack by over 3 degrees. Resample them to right angles."
            )
        return replace(self, spacing=spacing, direction=direction)

    def points(self, indices: NDArray[Any]) -> Floats:
        """Positions in mm of voxel indices, both of shape (..., 3)."""
        return np.asarray(self.origin + (indices * self.spacing) @ self.direction.T)

    def indices(self, points: Floats) -> Floats:
        """Fractional voxel indices of positions in mm, both of shape (..., 3)."""
        return np.asarray((points - self.origin) @ np.linalg.inv(self.direction).T / self.spacing)

    def corners(self) -> Floats:
        """The indices of the grid's outer corners, shape (8, 3)."""
        return np.asarray(np.argwhere(np.ones((2, 2, 2))) * self.voxels.shape[:3] - 0.5)

    def across(self, plane: str = "acquired") -> int:
        """The axis that runs through the slices."""
        if 1 in self.voxels.shape:
            return self.voxels.shape.index(1)
        if plane in _ACROSS:
            return int(np.abs(self.direction[_ACROSS[plane]]).argmax())
        gaps = [abs(np.log(np.divide(*np.delete(self.spacing, axis)))) for axis in range(3)]
        return 2 if gaps[2] < min(gaps) + 0.01 else int(np.argmin(gaps))

    def upright(self, axis: int) -> tuple[int, int]:
        """The axes that run across and down a slice through this one, as radiologists lay it out."""
        across, down = sorted({0, 1, 2} - {axis}, key=lambda own: np.abs(self.direction[:, own]).argmax())
        return across, down

    def ends(self, axis: int) -> str:
        """The letters of the patient's sides at which an axis starts and ends."""
        heading = self.direction[:, axis]
        nearest = int(np.abs(heading).argmax())
        return ("RL", "AP", "IS")[nearest][:: 1 if heading[nearest] > 0 else -1]

    def nearest(self, size: NDArray[Any], spacing: Floats, origin: Floats, direction: Floats) -> Mask:
        """This mask on another grid."""
        import SimpleITK as sitk

        grid = origin.tolist(), spacing.tolist(), direction.ravel().tolist()
        moved = sitk.Resample(
            self.as_image(), np.asarray(size).tolist(), sitk.Transform(), sitk.sitkNearestNeighbor, *grid
        )
        return np.asarray(sitk.GetArrayFromImage(moved).T > 0)

    def require_inside(self, points: Floats) -> None:
        found = self.indices(points)
        if (found < -0.501).any() or (found > np.array(self.voxels.shape) - 0.499).any():
            region, image = (
                ", ".join(
                    f"{axis} {low:.0f} to {high:.0f}"
                    for axis, low, high in zip("xyz", own.min(0), own.max(0), strict=True)
                )
                for own in (points, self.points(self.corners()))
            )
            raise Unusable(
                f"The region reaches outside the image. In mm, the region spans {region}, and the image {image}."
            )


def bounds(mask: Mask) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first and last index of a region on each axis."""
    flat = mask.any(axis=2)
    filled = [np.flatnonzero(own) for own in (flat.any(axis=1), flat.any(axis=0), mask.any(axis=(0, 1)))]
    return np.array([own[0] for own in filled]), np.array([own[-1] for own in filled])


def box(low: NDArray[np.int64], high: NDArray[np.int64]) -> tuple[slice, ...]:
    return tuple(slice(first, last + 1) for first, last in zip(low, high, strict=True))
