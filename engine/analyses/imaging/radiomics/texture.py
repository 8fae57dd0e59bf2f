"""Compiled texture features, as PyRadiomics defines them (van Griethuysen et al. 2017) and in its order.

The families are the grey-level co-occurrence (GLCM), run-length (GLRLM), size-zone (GLSZM) and dependence (GLDM)
matrices, and the neighbouring grey-tone difference matrix (NGTDM). They share a file, so that numba's cache sees every
change.

`grid` is a padded box laid flat, with each voxel's place among the grey levels present, or -1 outside the region.
`inside` are the region's positions in it, `levels` the grey levels present, and a step is the offset of a direction.
"""

import math

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import kernel

type Grid = NDArray[np.int16]

COMMON_SIZES = 32


@kernel
def entropy(counts: Floats, total: float) -> float:
    """Shannon entropy of a histogram.

    Parameters
    ----------
    counts : ndarray, shape (bins,)
    total : float
        What the counts are divided by to give probabilities.

    Returns
    -------
    float
        In bits.
    """
    bits = 0.0
    for count in counts:
        if count > 0:
            bits -= count / total * math.log2(count / total)
    return bits


@kernel
def _spectral_radius(diagonal: Floats, beside: Floats) -> float:
    """Of a tridiagonal matrix whose eigenvalues lie within -1 and 1, by bisection on Sturm's sequence."""
    low, high = 0.0, 1.0
    for _ in range(42):
        middle, above, below = (low + high) / 2, 1.0, 1.0
        for k in range(len(diagonal)):
            above = middle - diagonal[k] - beside[k] ** 2 / above
            below = middle + diagonal[k] - beside[k] ** 2 / below
            if above <= 0 or below <= 0:
                break
        low, high = (middle, high) if above <= 0 or below <= 0 else (low, middle)
    return low


@kernel
def _maximal_correlation(rows: Ints, columns: Ints, counts: Floats, margin: Floats) -> float:
    """Lanczos' method on the sparse matrix, with its known first eigenvector taken out."""
    size, total = len(margin), margin.sum()
    first, weights = np.sqrt(margin / total), np.empty(len(rows))
    for cell in range(len(rows)):
        weights[cell] = counts[cell] / (total * first[rows[cell]] * first[columns[cell]])
    following, current, earlier = np.empty(size), np.zeros(size), np.zeros(size)
    for level in range(size):
        following[level] = math.sin(1.0 + level * level) if margin[level] else 0.0
    diagonal, beside, radius, check = np.zeros(4 * size + 40), np.zeros(4 * size + 40), 0.0, 16
    for k in range(len(diagonal)):
        along = length = alpha = 0.0
        for level in range(size):
            along += following[level] * first[level]
        for level in range(size):
            following[level] -= along * first[level]
            length += following[level] ** 2
        if length < 1e-20:
            return _spectral_radius(diagonal[:k], beside[:k])
        if k == check:
            before, radius, check = radius, _spectral_radius(diagonal[:k], beside[:k]), k + 8 + k // 4
            if radius - before < 1e-10:
                break
        beside[k] = math.sqrt(length) if k else 0.0
        scale = 1 / math.sqrt(length)
        for level in range(size):
            earlier[level], current[level] = current[level], following[level] * scale
            following[level] = -beside[k] * earlier[level]
        for cell in range(len(rows)):
            following[rows[cell]] += weights[cell] * current[columns[cell]]
            following[columns[cell]] += weights[cell] * current[rows[cell]]
        for level in range(size):
            alpha += following[level] * current[level]
        for level in range(size):
            following[level] -= alpha * current[level]
        diagonal[k] = alpha
    return radius


@kernel
def glcm_features(grid: Grid, inside: Ints, levels: Ints, steps: Ints) -> Floats:
    """The 24 features of the symmetric grey-level co-occurrence matrix, averaged over directions.

    Parameters
    ----------
    grid : ndarray of int16, shape (box,)
        Each voxel's index into the grey levels present, or -1 outside the region.
    inside : ndarray of int, shape (voxels,)
        The region's positions in `grid`.
    levels : ndarray of int, shape (levels,)
        The grey levels present, ascending from 1.
    steps : ndarray of int, shape (directions,)
        The offset in `grid` of each direction. Each must join at least one pair of the region's voxels.

    Returns
    -------
    ndarray, shape (24,)
        From Autocorrelation to SumSquares, in the order of `features._GLCM`.
    """
    size, top, found = len(levels), levels[-1], np.zeros(24)
    matrix, most = np.zeros((size, size), np.int32), min(len(inside), size * size)
    rows, columns, counts = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most)
    for step in steps:
        cells = 0
        for voxel in inside:
            if grid[voxel + step] >= 0:
                i, j = min(grid[voxel], grid[voxel + step]), max(grid[voxel], grid[voxel + step])
                if matrix[i, j] == 0:
                    rows[cells], columns[cells] = i, j
                    cells += 1
                matrix[i, j] += 1
        margin, sums, gaps = np.zeros(size), np.zeros(2 * top + 1), np.zeros(top)
        pairs = product = energy = peak = joint = 0.0
        for cell in range(cells):
            i, j = rows[cell], columns[cell]
            counts[cell] = count = matrix[i, j]
            matrix[i, j] = 0
            margin[i] += count
            margin[j] += count
            sums[levels[i] + levels[j]] += count
            gaps[levels[j] - levels[i]] += count
            # In the symmetric matrix a pair of equal levels fills one cell twice, and any other two cells once.
            entry = 2.0 * count if i == j else 1.0 * count
            pairs, product, peak = pairs + count, product + count * levels[i] * levels[j], max(peak, entry)
            energy, joint = energy + 2 * count * entry, joint + (count * math.log2(entry) if entry > 1 else 0.0)
        joint, single = math.log2(2 * pairs) - joint / pairs, entropy(margin, 2 * pairs)
        mean = variance = tendency = contrast = apart = 0.0
        for i in range(size):
            mean += margin[i] * levels[i]
        mean /= 2 * pairs
        for i in range(size):
            variance += margin[i] * (levels[i] - mean) ** 2 / (2 * pairs)
        for k in range(len(sums)):
            second = sums[k] / pairs * (k - 2 * mean) ** 2
            found[1] += second * (k - 2 * mean) ** 2
            found[2] += second * (k - 2 * mean)
            tendency += second
        for k in range(top):
            if gaps[k]:
                share = gaps[k] / pairs
                contrast, apart = contrast + share * k * k, apart + share * k
                found[9] += share / (1 + k)
                found[10] += share / (1 + k * k)
                found[11] += share / (1 + (k / top) ** 2)
                found[12] += share / (1 + k / top)
                found[15] += share / (k * k) if k else 0.0
        found[0] += product / pairs
        found[3] += tendency
        found[4] += contrast
        found[5] += (tendency - contrast) / (4 * variance) if variance else 1.0
        found[6] += apart
        found[7] += entropy(gaps, pairs)
        found[8] += contrast - apart**2
        found[13] += (joint - 2 * single) / single if single else 0.0
        found[14] += math.sqrt(1 - math.exp(-2 * (2 * single - joint))) if 2 * single - joint > 1e-14 else 0.0
        found[16] += mean
        found[17] += energy / (2 * pairs) ** 2
        found[18] += joint
        found[19] += _maximal_correlation(rows[:cells], columns[:cells], counts[:cells], margin) if size > 1 else 1.0
        found[20] += peak / (2 * pairs)
        found[21] += 2 * mean
        found[22] += entropy(sums, pairs)
        found[23] += variance
    return found / len(steps)


@kernel
def size_matrix_features(places: Ints, sizes: Ints, levels: Ints, voxels: int) -> Floats:
    """The 16 features of a matrix of grey level by size: the GLRLM, GLSZM or GLDM.

    Parameters
    ----------
    places : ndarray of int, shape (items,)
        For each run, zone or voxel, its index into `levels`.
    sizes : ndarray of int, shape (items,)
        Its length, size or dependence, in voxels.
    levels : ndarray of int, shape (levels,)
        The grey levels present, ascending from 1.
    voxels : int
        The size of the region.

    Returns
    -------
    ndarray, shape (16,)
        In the order of `features._SIZE_MATRIX`.
    """
    total, longest = len(sizes), 0
    common, of_level = np.zeros((COMMON_SIZES, len(levels))), np.zeros(len(levels))
    for size in sizes:
        longest = max(longest, size)
    of_size, latest, before = np.zeros(longest + 1), np.full(longest + 1, -1), np.empty(total, np.int64)
    for item in range(total):
        of_level[places[item]] += 1
        of_size[sizes[item]] += 1
        if sizes[item] < COMMON_SIZES:
            common[sizes[item], places[item]] += 1
        else:
            before[item], latest[sizes[item]] = latest[sizes[item]], item
    found, mean_size, mean_level = np.zeros(16), 0.0, 0.0
    for size in range(1, longest + 1):
        if of_size[size]:
            row, item = common[size] if size < COMMON_SIZES else np.zeros(len(levels)), latest[size]
            while item >= 0:
                row[places[item]] += 1
                item = before[item]
            high = low = 0.0
            for place in range(len(levels)):
                if row[place]:
                    high, low = high + row[place] * levels[place] ** 2, low + row[place] / levels[place] ** 2
            for feature, value in ((3, high), (7, low), (9, of_size[size] ** 2), (8, total * entropy(row, total))):
                found[feature] += value / total
            for feature, value in ((0, of_size[size]), (1, high), (2, low)):
                found[4 + feature] += value * size**2 / total
                found[13 + feature] += value / size**2 / total
            mean_size += of_size[size] * size / total
    for place in range(len(levels)):
        found[0] += of_level[place] ** 2 / total
        mean_level += of_level[place] * levels[place] / total
    for place in range(len(levels)):
        found[2] += of_level[place] * (levels[place] - mean_level) ** 2 / total
    found[1], found[10], found[11], found[12] = (
        found[0] / total,
        found[9] / total,
        total / voxels,
        found[4] - mean_size**2,
    )
    return found


@kernel
def glrlm_runs(grid: Grid, inside: Ints, step: int) -> tuple[Ints, Ints]:
    """The runs of equal grey level along one direction.

    Parameters
    ----------
    grid : ndarray of int16, shape (box,)
        Each voxel's index into the grey levels present, or -1 outside the region.
    inside : ndarray of int, shape (voxels,)
        The region's positions in `grid`.
    step : int
        The direction's offset in `grid`.

    Returns
    -------
    places : ndarray of int, shape (runs,)
        Each run's index into the grey levels present.
    sizes : ndarray of int, shape (runs,)
        Its length in voxels.
    """
    places, sizes, count = np.empty(len(inside), np.int64), np.empty(len(inside), np.int64), 0
    for voxel in inside:
        if grid[voxel - step] != grid[voxel]:
            length = 1
            while grid[voxel + length * step] == grid[voxel]:
                length += 1
            places[count], sizes[count] = grid[voxel], length
            count += 1
    return places[:count], sizes[:count]


@kernel
def glszm_zones(grid: Grid, inside: Ints, around: Ints) -> tuple[Ints, Ints]:
    """The connected zones of equal grey level.

    Parameters
    ----------
    grid : ndarray of int16, shape (box,)
        Each voxel's index into the grey levels present, or -1 outside the region.
    inside : ndarray of int, shape (voxels,)
        The region's positions in `grid`.
    around : ndarray of int, shape (neighbours,)
        The offsets in `grid` of a voxel's neighbours, up to 26.

    Returns
    -------
    places : ndarray of int, shape (zones,)
        Each zone's index into the grey levels present.
    sizes : ndarray of int, shape (zones,)
        Its size in voxels.
    """
    places, sizes, count = np.empty(len(inside), np.int64), np.empty(len(inside), np.int64), 0
    left, queue = grid.copy(), np.empty(len(inside), np.int64)
    for seed in inside:
        if left[seed] >= 0:
            queue[0], left[seed], done, size = seed, -1, 0, 1
            while done < size:
                for step in around:
                    if left[queue[done] + step] == grid[seed]:
                        queue[size], left[queue[done] + step] = queue[done] + step, -1
                        size += 1
                done += 1
            places[count], sizes[count] = grid[seed], size
            count += 1
    return places[:count], sizes[:count]


@kernel
def gldm_and_ngtdm(grid: Grid, inside: Ints, levels: Ints, around: Ints) -> tuple[Ints, Floats]:
    """Each voxel's dependence and the five NGTDM features, from one pass over its neighbours.

    Parameters
    ----------
    grid : ndarray of int16, shape (box,)
        Each voxel's index into the grey levels present, or -1 outside the region.
    inside : ndarray of int, shape (voxels,)
        The region's positions in `grid`.
    levels : ndarray of int, shape (levels,)
        The grey levels present, ascending from 1.
    around : ndarray of int, shape (neighbours,)
        The offsets in `grid` of a voxel's neighbours, up to 26.

    Returns
    -------
    dependence : ndarray of int, shape (voxels,)
        One more than the number of neighbours of the same grey level.
    ngtdm : ndarray, shape (5,)
        Busyness, Coarseness, Complexity, Contrast and Strength.
    """
    size, voxels = len(levels), len(inside)
    dependence, share, apart = np.ones(voxels, np.int64), np.zeros(size), np.zeros(size)
    for item, voxel in enumerate(inside):
        own, neighbours, total = grid[voxel], 0, 0
        for step in around:
            if grid[voxel + step] >= 0:
                neighbours, total = neighbours + 1, total + levels[grid[voxel + step]]
                dependence[item] += grid[voxel + step] == own
        share[own] += 1
        apart[own] += abs(levels[own] - total / neighbours) if neighbours else 0.0
    share /= voxels
    weighted = everything = busy = complexity = contrast = strength = 0.0
    for i in range(size):
        weighted, everything = weighted + share[i] * apart[i], everything + apart[i]
        for j in range(i):
            gap, both = levels[i] - levels[j], share[i] + share[j]
            busy += 2 * abs(levels[i] * share[i] - levels[j] * share[j])
            complexity += 2 * gap * (share[i] * apart[i] + share[j] * apart[j]) / both
            contrast, strength = contrast + 2 * share[i] * share[j] * gap**2, strength + 2 * both * gap**2
    found = np.empty(5)
    found[0], found[1] = weighted / busy if busy else 0.0, 1 / weighted if weighted else 1e6
    found[2], found[3] = complexity / voxels, contrast * everything / (voxels * size * (size - 1)) if size > 1 else 0.0
    found[4] = strength / everything if everything else 0.0
    return dependence, found
