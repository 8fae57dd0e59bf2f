"""Simulated MR tumours. Positive ones are coarser in texture on T2, and no different on T1.

Run it to remake the example's data.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from obverse.engine.analyses.imaging.radiomics.volume import Volume

SPACING = np.array([1.0, 1.0, 4.0])


def volume(voxels, spacing=SPACING, origin=(0, 0, 0)):
    return Volume(voxels, np.array(spacing, float), np.array(origin, float), np.eye(3))


def write(own, path):
    import SimpleITK as sitk

    sitk.WriteImage(own.as_image(), str(path), useCompression=True)
    return path


def phantoms(folder, patients=24, sequences=("T1", "T2"), seed=1):
    random, rows, shape = np.random.default_rng(seed), [], (48, 48, 5)
    x, y, z = (np.indices(shape).T * SPACING - [23.5, 23.5, 8]).T
    for number in range(1, patients + 1):
        positive, name, radii = number % 2, f"P{number:02}", random.uniform(10, 15, 2)
        tumour = (x / radii[0]) ** 2 + (y / radii[1]) ** 2 + (z / 9) ** 2 < 1
        write(volume(tumour), folder / f"simulated_{name}_mask.nii.gz")
        for sequence in sequences:
            grain = random.normal(1.25 if positive and sequence == "T2" else 0.8, 0.1)
            texture = ndimage.gaussian_filter(random.normal(size=shape), (grain, grain, 0))
            tissue = 200 * (np.hypot(x, y) < 22) + tumour * (random.normal(100, 10) + 25 * texture / texture.std())
            shading = np.exp(random.normal(0, 0.005) * x + random.normal(0, 0.005) * y)
            voxels = np.abs(tissue * shading + random.normal(0, 3, shape)).astype(np.int16)
            image = write(volume(voxels), folder / f"simulated_{name}_{sequence}.nii.gz")
            rows.append(
                (name, sequence, image.name, f"simulated_{name}_mask.nii.gz", ["negative", "positive"][positive])
            )
    table = pd.DataFrame(rows, columns=["id", "sequence", "image", "mask", "hpv"])
    table["age"] = np.repeat(random.normal(52, 10, patients).round().astype(int), len(sequences))
    table["stage"] = np.repeat(random.choice(["I", "II", "III"], patients), len(sequences))
    table.to_csv(folder / "simulated_patients.csv", index=False)
    images = {"file": "simulated_patients.csv", "id": "id", "image": "image", "mask": "mask", "sequence": "sequence"}
    return {"analysis": "imaging", "images": images}


if __name__ == "__main__":
    phantoms(Path(sys.argv[1]), 30)
