import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

from hypothesis import settings

import obverse.engine  # noqa: F401  (sets the cache folders before any test imports numba)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")
