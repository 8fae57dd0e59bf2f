"""What the viewer shows of a patient before any run: the image, its region, and what extraction will make of them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from obverse.engine.analyses.imaging.inputs.cases import FACTS, Case, measure
from obverse.engine.analyses.imaging.outputs.sentences import FEWEST_LEVELS, MOST_LEVELS
from obverse.engine.analyses.imaging.radiomics.features import suggested_width
from obverse.engine.analyses.imaging.radiomics.region import prepare_region, trimmed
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
    measured: Mask | None = None
    """The part of the region that features come from."""


def problem_of(case: Case, settings: Extraction) -> str:
    """Why a run would leave it out, as far as that shows without the slow steps; or else nothing."""
    try:
        image = case.read_image()
        prepare_region(image, case.read_region(image)[0], settings.model_copy(update={"bias_correction": False}))
    except Unusable as problem:
        return problem.message
    return ""


def preview(case: Case, settings: Extraction) -> Preview:
    image = case.read_image()
    low, high = np.nanpercentile(image.voxels[::2, ::2], [0.5, 99.9])
    mask, window = np.zeros(image.voxels.shape, bool), (float(low), float(high if high > low else low + 1))
    try:
        mask, moved = case.read_region(image)
        facts = dict(zip(FACTS, measure(image, mask, moved, settings)["facts"].tolist(), strict=True))
    except Unusable as problem:
        return Preview(image, mask, window, problem.message, "fail", problem.choices)
    levels = facts["levels"]
    odd = not settings.bin_count and not FEWEST_LEVELS <= levels <= MOST_LEVELS
    words = f"Features will come from the green part: {facts['voxels']:,} voxels in {levels:,} grey levels."
    if odd:
        words += f" A bin width of {suggested_width(levels, settings.bin_width)} would suit better."
    if moved:
        words += " The mask was on another grid, and has been aligned by position; check that it fits."
    # Which of two equal slices is the largest depends on the order of the axes.
    upright = image.reoriented() if settings.reorient else image
    own = trimmed(upright, image.holding(mask).reoriented().voxels if settings.reorient else mask, settings)[0]
    measured = upright.holding(own).nearest(np.array(mask.shape), image.spacing, image.origin, image.direction)
    return Preview(image, mask, window, words, "caution" if odd or moved else "pass", measured=measured)
