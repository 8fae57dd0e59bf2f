"""Point the libraries that compile code at a folder that the user can write to."""

import os
import shlex

import platformdirs


def use_writable_caches() -> None:
    """Must run before numba, matplotlib or PyTensor is imported. These caches hold code and fonts, never records."""
    folder = platformdirs.user_cache_path("obverse", appauthor=False)
    os.environ.setdefault("NUMBA_CACHE_DIR", str(folder / "numba"))
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))
    # An empty cxx keeps PyTensor from looking for a C compiler. It parses its flags as a shell would.
    os.environ.setdefault("PYTENSOR_FLAGS", f"cxx=,base_compiledir={shlex.quote(str(folder / 'pytensor'))}")
