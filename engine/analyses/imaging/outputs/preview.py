"""What the viewer shows of a patient before any run: the image, its region, and what extraction will make of them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from obverse.engine.analyses.imaging.inputs.cases import Case
from obverse.engine.analyses.imaging.outputs.sentences import FEWEST_LEVELS, MOST_LEVELS
from obverse.engine.analyses.imaging.radiomics.features import grey_levels, suggested_width
from obverse.engine.analyses.imaging.radiomics.region import prepare_region
from obverse.engine.analyses.imaging.radiomics.volume import Unusable, Volume
from obverse.engine.analyses.imaging.settings import Extraction
from obverse.engine.base.arrays import Mask


@dataclass(frozen=True)
class Preview:
    image: Volume
    region: Mask
    window: tuple[float, float]
    words: str
    kind: Literal["pass", "caution", "fail"]
    segments: tuple[str, ...] = ()
    """To choose from, where the mask has several."""


def preview(case: Case, settings: Extraction) -> Preview:
    image = case.read_image()
    low, high = np.nanpercentile(image.voxels[::2, ::2], [0.5, 99.9])
    mask, window = np.zeros(image.voxels.shape, bool), (float(low), float(high if high > low else low + 1))
    try:
        mask, moved = case.read_region(image)
        region = prepare_region(image, mask, settings)
    except Unusable as problem:
        return Preview(image, mask, window, problem.message, "fail", problem.choices)
    levels = grey_levels(region.voxels[region.mask].astype(float), settings.bin_width)
    odd = not FEWEST_LEVELS <= levels <= MOST_LEVELS
    words = f"Features will come from {region.mask.sum():,} voxels in {levels:,} grey levels."
    if odd:
        words += f" A bin width of {suggested_width(levels, settings.bin_width)} would suit better."
    if moved:
        words += " The mask was on another grid, and has been aligned by position; check that it fits."
    return Preview(image, mask, window, words, "caution" if odd or moved else "pass")
