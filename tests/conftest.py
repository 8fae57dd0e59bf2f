import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")

import pytest
from hypothesis import settings

import obverse.engine  # noqa: F401  (sets the cache folders before any test imports numba)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
# Hypothesis also draws on the constants of whichever modules are loaded, so a seed does not fix the examples. A
# property must therefore hold for all of them: try a new one with --hypothesis-profile=thorough.
settings.register_profile("thorough", database=None, deadline=None, max_examples=20_000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def own_data_folder(tmp_path_factory):
    """No test adds to the developer's own record of releases."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        yield
