"""Names for the types of array that the engine passes around."""

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Codes = Ints
"""Each row's place in a list of levels, strata or groups."""
type Arrays = dict[str, np.ndarray]
"""Named arrays, as a fit is stored."""
