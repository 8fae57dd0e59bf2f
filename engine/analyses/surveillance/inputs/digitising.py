"""From clicks on the image of a published curve to its times and values."""

import numpy as np

from obverse.engine.base.arrays import Floats


def on_axes(clicks: Floats, lowest: float, late: float, high: float) -> Floats:
    """Times and values from clicks on an image, even a skewed one. The first three are the corner and two ticks."""
    axes = (clicks[1:3] - clicks[0]).T
    if abs(np.linalg.det(axes)) <= 0.5 * np.prod(np.hypot(*axes)) or late <= 0 or high <= lowest:
        raise ValueError(
            "The three marks, or their values, do not make two axes. Correct them, or undo and mark again."
        )
    return np.asarray(np.linalg.solve(axes, (clicks[3:] - clicks[0]).T).T * [late, high - lowest] + [0, lowest])
