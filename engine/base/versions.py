"""The installed version of Obverse, or of a library."""

import functools
import importlib.metadata

version = functools.cache(importlib.metadata.version)
