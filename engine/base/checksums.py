"""Names for stored work, from exactly what it depends on."""

import hashlib

import numpy as np

REVISION = b""
"""Change it when a correction makes stored fits wrong, so that they are made again. Otherwise they outlive releases."""


def checksum(*parts: object) -> str:
    """A name for whatever depends on exactly these arrays and settings."""
    digest = hashlib.sha256(REVISION)
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(repr(part).encode())
    return digest.hexdigest()[:24]
