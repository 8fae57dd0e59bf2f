"""The reference cases for radiomic features, and ITK's own bias correction."""

import numpy as np
import SimpleITK as sitk

from obverse.engine.analyses.imaging.inputs.files import read_image, read_region
from obverse.engine.analyses.imaging.radiomics.volume import Volume
from obverse.engine.analyses.imaging.settings import Extraction
from support.shared import shared_file

SETTINGS = {
    "native25": ([0, 0, 0], 25),
    "iso25": ([1, 1, 1], 25),
    "volume3": ([1, 1, 0], 3),
    "slice3": (None, 3),
    "slice25": (None, 25),
}


def reference_case(column):
    name, setting = column.split(":")
    folder, (spacing, width) = shared_file("data/imaging/mr"), SETTINGS[setting]
    image = read_image(next(folder.glob(f"{name}_image*")))
    whole = {} if spacing is None else {"region": "volume", "shrink_mm": 0}
    settings = Extraction(bias_correction=False, spacing=spacing, bin_width=width, **whole)
    return image, read_region(next(folder.glob(f"{name}_label*")), image, None)[0], settings


def corrected_by_itk(image):
    whole, filtering = (
        image.holding(image.voxels.astype(np.float32)).as_image(),
        sitk.N4BiasFieldCorrectionImageFilter(),
    )
    filtering.Execute(*(sitk.Shrink(own, [4, 4, 1]) for own in (whole, sitk.OtsuThreshold(whole, 0, 1, 200))))
    return image.voxels / np.exp(Volume.of(filtering.GetLogBiasFieldAsImage(whole)).voxels)
