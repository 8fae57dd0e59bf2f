"""Obverse without its window: load or build a study, run it, read DataFrames, export."""

from obverse.engine.caches import use_writable_caches

use_writable_caches()
