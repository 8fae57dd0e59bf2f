"""The simulated studies that `everything.py` times. Their seeds, sizes and layouts are used by no test or example."""

import numpy as np
import pandas as pd
from scipy import ndimage

from support import phantoms, simulated_registry, simulated_risk, simulated_surveillance

SEED = 7031


def risk(folder, scale):
    """9,000 cases in a listing of 25 columns, with a year and a stage among the covariates."""
    random = np.random.default_rng(SEED)
    study, _ = simulated_risk.write_study(folder, SEED, cases=9000 * scale)
    cases = pd.read_csv(folder / "registry.csv")
    cases["year"] = random.integers(2013, 2017, len(cases))
    cases["stage"] = random.choice(["Localized", "Regional", "Distant"], len(cases), p=[0.15, 0.65, 0.2])
    cases.loc[random.random(len(cases)) < 0.2, "hpv"] = "Not tested"
    for number in range(18):
        cases[f"item {number}"] = random.integers(0, 10 ** (1 + number % 4), len(cases))
    cases.to_csv(folder / "registry.csv", index=False)
    study["cases"] |= {"covariates": ["marital", "year", "stage"], "unknown": ["Not tested"], "restricted": True}
    return study


def risk_smoothed(folder, scale):
    return risk(folder, scale) | {"smooth": True}


def surveillance(folder, scale):
    """Two cohorts, one of them calibrated to 400 patients and validated on 300."""
    for name, number in (("ours", 400), ("theirs", 300)):
        patients = simulated_surveillance.patients(number * scale, 1.3, SEED + number)
        patients.to_csv(folder / f"{name}.csv", index=False)
    followed = {"time": "months", "died": "died", "simulated": True}
    calibrated = {
        "name": "Calibrated",
        "preset": "HPV-negative, as published",
        "calibrate": {
            "file": "ours.csv",
            "first_event": "first_event",
            "first_event_time": "first_event_months",
            **followed,
        },
        "validate_on": {"file": "theirs.csv", **followed},
    }
    return {"analysis": "surveillance", "cohort": [{"preset": "HPV-positive IVA, our reconstruction"}, calibrated]}


def surveillance_yearly(folder, scale):
    study = surveillance(folder, scale)
    study["cohort"][1]["calibrate"]["multipliers"] = "yearly"
    return study


def late_effects(folder, scale):
    """2,500 survivors and as many controls, 150 exposures and 1,200 codes."""
    registry = simulated_registry.registry(SEED, 2500 * scale, causes=150, codes=1200, controls=2500 * scale)
    return registry.study(folder).values()


def imaging(folder, scale):
    """40 patients, each with one image of 192 x 192 x 20 voxels, in which the label shows weakly."""
    random, shape, spacing, rows = np.random.default_rng(SEED), (192, 192, 20), (0.9, 0.9, 4.0), []
    x, y, z = ((np.indices(shape).T - np.array(shape) / 2) * spacing).T.astype(np.float32)
    head = np.hypot(x, y) < 75
    for number in range(40 * scale):
        positive, radii = number % 2, random.uniform(10, 22, 3)
        tumour = ((x - 15) / radii[0]) ** 2 + (y / radii[1]) ** 2 + (z / radii[2]) ** 2 < 1
        grain = random.normal(1.3 if positive else 1.0, 0.15)
        texture = ndimage.gaussian_filter(random.standard_normal(shape, np.float32), (grain, grain, 0))
        tissue = 300 * head + tumour * (random.normal(150, 15) + 35 * texture / texture.std())
        shading = np.exp(random.normal(0, 0.002) * x + random.normal(0, 0.002) * y)
        voxels = np.abs(tissue * shading + 5 * random.standard_normal(shape, np.float32)).astype(np.int16)
        image = phantoms.write(phantoms.volume(voxels, spacing), folder / f"{number}.nii")
        mask = phantoms.write(phantoms.volume(tumour, spacing), folder / f"{number}-mask.nii.gz")
        rows.append((f"P{number}", image.name, mask.name, positive))
    pd.DataFrame(rows, columns=["id", "image", "mask", "hpv"]).to_csv(folder / "patients.csv", index=False)
    columns = {"id": "id", "image": "image", "mask": "mask", "label": "hpv", "positive": [1]}
    return {"analysis": "imaging", "images": {"file": "patients.csv", "simulated": True, **columns}}


WORKLOADS = {
    make.__name__: make for make in (risk, risk_smoothed, surveillance, surveillance_yearly, late_effects, imaging)
}
