"""Writes what PyRadiomics 3.1.0 makes of a simulated image of the example, under each parameter file here.

Run it with Python 3.9 and NumPy 1.
"""

from pathlib import Path

import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

HERE = Path(__file__).resolve().parent
EXAMPLE = HERE.parents[2] / "resources" / "examples" / "imaging"

image = sitk.ReadImage(str(EXAMPLE / "simulated_P01_T2.nii.gz"), sitk.sitkFloat64)
mask = sitk.ReadImage(str(EXAMPLE / "simulated_P01_mask.nii.gz"))
for path in HERE.glob("*.yaml"):
    found = RadiomicsFeatureExtractor(str(path)).execute(image, mask)
    lines = [f"{name},{float(value):.10g}\n" for name, value in found.items() if not name.startswith("diagnostics")]
    path.with_suffix(".csv").write_text("".join(["feature,value\n", *lines]))
