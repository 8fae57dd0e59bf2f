import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import obverse.engine  # noqa: F401  (sets the cache folders before any test imports numba)
