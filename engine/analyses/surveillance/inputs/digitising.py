"""From clicks on the image of a published curve to its times and values."""

import numpy as np

from obverse.engine.base.arrays import Floats


def pixels_to_values(clicks: Floats, lowest: float, late: float, high: float) -> Floats:
    """Convert clicks on an image, even a skewed one, to times and values by an affine map.

    Parameters
    ----------
    clicks : ndarray, shape (3 + points, 2)
        In pixels: the corner of the axes, a tick on the time axis, a tick on the value axis, and then the curve.
    lowest : float
        The value at the corner, where time is 0.
    late : float
        The time at the first tick.
    high : float
        The value at the second tick.

    Returns
    -------
    ndarray, shape (points, 2)
        Times and values, in the units of the axes.
    """
    axes = (clicks[1:3] - clicks[0]).T
    if abs(np.linalg.det(axes)) <= 0.5 * np.prod(np.hypot(*axes)) or late <= 0 or high <= lowest:
        raise ValueError(
            "The three marks, or their values, do not make two axes. Correct them, or undo and mark again."
        )
    return np.asarray(np.linalg.solve(axes, (clicks[3:] - clicks[0]).T).T * [late, high - lowest] + [0, lowest])
