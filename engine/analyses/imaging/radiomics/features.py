"""The features of a region, under PyRadiomics' names and in its order."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from obverse.engine.analyses.imaging.radiomics import texture
from obverse.engine.analyses.imaging.radiomics.region import Region
from obverse.engine.analyses.imaging.radiomics.shape import shape_features
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume, bounds, box
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import figure, suggestion

MOST_LEVELS, USUAL_LEVELS = 4000, 64
BANDS = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH", "LLL")
_DIRECTIONS = np.array([step for step in product((-1, 0, 1), repeat=3) if step > (0, 0, 0)])
_SHAPE = """Elongation Flatness LeastAxisLength MajorAxisLength Maximum2DDiameterColumn Maximum2DDiameterRow
    Maximum2DDiameterSlice Maximum3DDiameter MeshVolume MinorAxisLength Sphericity SurfaceArea SurfaceVolumeRatio
    VoxelVolume"""
_FIRST_ORDER = """10Percentile 90Percentile Energy Entropy InterquartileRange Kurtosis Maximum MeanAbsoluteDeviation
    Mean Median Minimum Range RobustMeanAbsoluteDeviation RootMeanSquared Skewness TotalEnergy Uniformity Variance"""
_GLCM = """Autocorrelation ClusterProminence ClusterShade ClusterTendency Contrast Correlation DifferenceAverage
    DifferenceEntropy DifferenceVariance Id Idm Idmn Idn Imc1 Imc2 InverseVariance JointAverage JointEnergy JointEntropy
    MCC MaximumProbability SumAverage SumEntropy SumSquares"""
# In the order of `texture.size_matrix_features`. A dash is a feature that its family does not have.
_SIZE_MATRIX = """GrayLevelNonUniformity {0} GrayLevelVariance HighGrayLevel{1}Emphasis {2}Emphasis
    {2}HighGrayLevelEmphasis {2}LowGrayLevelEmphasis LowGrayLevel{1}Emphasis {3}Entropy {4}NonUniformity
    {4}NonUniformityNormalized {5} {3}Variance {6}Emphasis {6}HighGrayLevelEmphasis {6}LowGrayLevelEmphasis"""
_NORMALIZED = "GrayLevelNonUniformityNormalized"
_FAMILIES = {
    "firstorder": _FIRST_ORDER,
    "glcm": _GLCM,
    "gldm": _SIZE_MATRIX.format("-", "", "LargeDependence", "Dependence", "Dependence", "-", "SmallDependence"),
    "glrlm": _SIZE_MATRIX.format(_NORMALIZED, "Run", "LongRun", "Run", "RunLength", "RunPercentage", "ShortRun"),
    "glszm": _SIZE_MATRIX.format(_NORMALIZED, "Zone", "LargeArea", "Zone", "SizeZone", "ZonePercentage", "SmallArea"),
    "ngtdm": "Busyness Coarseness Complexity Contrast Strength",
}
_COMPUTED = [f"{family}_{name}" for family, names in _FAMILIES.items() for name in names.split()]
_KEPT = sorted((name for name in _COMPUTED if name[-1] != "-"), key=lambda name: f"{name}F")
_ORDER = [_COMPUTED.index(name) for name in _KEPT]
_SHAPES = [f"shape_{name}" for name in _SHAPE.split()]


def _chosen(settings: Extraction) -> dict[str, bool]:
    """Each feature that is computed, in order, and whether the study wants it."""
    known = {name for own in (*_SHAPES, *_KEPT) for name in (own, own.partition("_")[0])}
    for name in set(settings.features) - known:
        raise InputError(f"There is no feature '{name}'. {suggestion(name, sorted(known))}", "extraction.features")
    images = ["original"] * settings.original + [
        f"log-sigma-{own}-mm-3D".replace(".", "-") for own in dict.fromkeys(settings.log_sigmas)
    ]
    images += [f"wavelet-{band}" for band in BANDS if settings.wavelets]
    wanted = set(settings.features) or known
    return {
        f"{image}_{name}": bool(wanted & {name, name.partition("_")[0]})
        for image, names in (("original", _SHAPES), *((image, _KEPT) for image in images))
        for name in names
    }


def feature_names(settings: Extraction) -> list[str]:
    """Of the features that these settings give: 851 by default."""
    return [name for name, wanted in _chosen(settings).items() if wanted]


def grey_levels(values: Floats, width: float) -> int:
    """Count the grey levels from the lowest to the highest, including any empty ones between.

    Parameters
    ----------
    values : ndarray, shape (voxels,)
        Intensities.
    width : float
        The range of intensities in one grey level. Bin edges are its multiples.

    Returns
    -------
    int
    """
    return int(np.floor(values.max() / width) - np.floor(values.min() / width)) + 1


def suggested_width(levels: float, width: float) -> str:
    """The bin width that would give about `USUAL_LEVELS` grey levels.

    Parameters
    ----------
    levels : float
        The number of grey levels now.
    width : float
        The bin width now.

    Returns
    -------
    str
        Rounded, for a message.
    """
    return figure(levels * width / USUAL_LEVELS, 1)


def _images(region: Region, settings: Extraction) -> Iterator[Floats]:
    """The region's box in each image that features come from."""
    inside = box(*bounds(region.mask))
    if settings.original:
        yield region.voxels[inside].astype(float)
    for sigma in dict.fromkeys(settings.log_sigmas):
        yield _laplacian_of_gaussian(region, sigma)[inside].astype(float)
    if settings.wavelets:
        yield from _wavelet_bands(region)


def _laplacian_of_gaussian(region: Region, sigma: float) -> Floats:
    import SimpleITK as sitk

    if (np.array(region.voxels.shape) < np.maximum(np.ceil(sigma / region.spacing) + 1, 4)).any():
        raise Unusable(f"The image has too few slices for a Laplacian of Gaussian of {sigma:g} mm.")
    image = Volume(region.voxels.astype(float), region.spacing, np.zeros(3), np.eye(3)).as_image()
    return Volume.of(sitk.LaplacianRecursiveGaussian(image, sigma, normalizeAcrossScale=True)).voxels


def _wavelet_bands(region: Region) -> Iterator[Floats]:
    """Only what the filters reach is transformed."""
    import pywt

    (low, high), windows = bounds(region.mask), []
    for first, last, size in zip(low, high, region.mask.shape, strict=True):
        # An odd axis is made even by repeating its first voxel at its end.
        windows.append(np.arange(first - 3, last + 4 + (last - first + 1) % 2) % (size + size % 2) % size)
    bands = {"": region.voxels[np.ix_(*windows)].astype(float)}
    for axis in range(3):
        inner = (*[slice(None)] * axis, slice(3, 4 + high[axis] - low[axis]))
        bands = {
            # Across a single slice there is no detail, only rounding.
            name + letter: part[inner] * (letter == "L" or region.mask.shape[axis] > 1)
            for name, band in bands.items()
            for letter, part in zip("LH", pywt.swt(band, "coif1", 1, axis=axis)[0], strict=True)
        }
    yield from (bands[name] for name in BANDS)


def _first_order(values: Floats, histogram: Floats, voxel_volume: Any, shift: float) -> list[Any]:
    values = np.sort(values)
    count, mean, energy = len(values), values.mean(), (values + shift) @ (values + shift)
    low, lower, median, upper, high = np.interp(
        np.array([10, 25, 50, 75, 90]) / 100 * (count - 1), np.arange(count), values
    )
    centred, middle = values - mean, values[np.searchsorted(values, low) : np.searchsorted(values, high, "right")]
    squares = centred**2
    variance, robust = squares.mean(), np.abs(middle - middle.mean()).mean() if len(middle) else 0.0
    skewness = squares @ centred / count / variance**1.5 if variance else 0.0
    kurtosis = squares @ squares / count / variance**2 if variance else 0.0
    return [
        *(low, high, energy, texture.entropy(histogram, float(count)), upper - lower),
        *(kurtosis, values[-1], np.abs(centred).mean(), mean, median),
        *(values[0], values[-1] - values[0], robust, np.sqrt(energy / count)),
        *(skewness, energy * voxel_volume),
        *(histogram @ histogram / count**2, variance),
    ]


def _shares_a_line(mask: Mask, direction: np.ndarray) -> bool:
    voxels, axis = np.argwhere(mask), np.flatnonzero(direction)[0]
    return len(np.unique((voxels - np.outer(voxels[:, axis], direction)) @ [2**40, 2**20, 1])) < len(voxels)


def discretised(values: Floats, settings: Extraction) -> Ints:
    """Each intensity's grey level, from 1."""
    if settings.bin_count:
        return np.digitize(values, np.histogram_bin_edges(values, settings.bin_count)[:-1])
    width = settings.bin_width
    if (count := grey_levels(values, width)) > MOST_LEVELS:
        advice = f"Try a bin width of {suggested_width(count, width)}, or normalise."
        raise Unusable(f"The region has {count:,} grey levels, and the limit is {MOST_LEVELS:,}. {advice}")
    return np.asarray(np.floor(values / width) - np.floor(values.min() / width), np.int64) + 1


def features(region: Region, settings: Extraction) -> Floats:
    """The radiomic features of a region, as PyRadiomics defines them (van Griethuysen et al. 2017).

    There are 14 of shape, and 93 from each of the image, its Laplacians of Gaussians and its eight stationary `coif1`
    wavelet bands: 18 first-order, 24 GLCM, 14 GLDM, 16 GLRLM, 16 GLSZM and 5 NGTDM. Each is binned separately.

    Parameters
    ----------
    region : Region
        From `prepare_region`.
    settings : Extraction

    Returns
    -------
    ndarray, shape (features,)
        In the order of `feature_names`.

    Raises
    ------
    Unusable
        If no two voxels touch, or the image or a band has over `MOST_LEVELS` grey levels.
    """
    mask = region.mask[box(*bounds(region.mask))]
    padded = np.ascontiguousarray(np.pad(mask, 1))
    inside, steps, grid = np.flatnonzero(padded), _DIRECTIONS @ padded.strides, np.full(padded.size, -1, np.int16)
    paired = np.array([padded.ravel()[inside + step].any() for step in steps])
    if not paired.any():
        raise Unusable("No two voxels of the region touch.")
    lined = [
        step for step, own, pairs in zip(steps, _DIRECTIONS, paired, strict=True) if pairs or _shares_a_line(mask, own)
    ]
    around, shape = np.append(steps[paired], -steps[paired]), shape_features(mask, region.spacing)
    found = [np.array([shape[name] for name in _SHAPE.split()])]
    for image in _images(region, settings):
        values = image[mask]
        level = discretised(values, settings)
        histogram = np.bincount(level)
        levels, places = np.flatnonzero(histogram), np.cumsum(histogram > 0)[level] - 1
        grid[inside] = places
        dependence, ngtdm = texture.gldm_and_ngtdm(grid, inside, levels, around)
        runs = (texture.glrlm_runs(grid, inside, step) for step in lined)
        parts: list[Any] = [
            _first_order(values, histogram.astype(float), region.spacing.prod(), settings.energy_shift),
            texture.glcm_features(grid, inside, levels, steps[paired]),
            texture.size_matrix_features(places, dependence, levels, len(inside)),
            np.mean([texture.size_matrix_features(*own, levels, len(inside)) for own in runs], axis=0),
            texture.size_matrix_features(*texture.glszm_zones(grid, inside, around), levels, len(inside)),
            ngtdm,
        ]
        found.append(np.concatenate(parts)[_ORDER])
    return np.concatenate(found)[list(_chosen(settings).values())]
