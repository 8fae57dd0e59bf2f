"""Make small studies with their results, as the window stores them. Run it only to add a new format's folder."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from obverse.engine import build_study, run_study
from obverse.engine.study.study import work_folder
from support.late_effects.simulated_registry import example_plan, registry
from support.simulated_surveillance import patients
from support.small_risk import SmallStudy


def studies(folder):
    folders = {name: folder / name for name in ("risk", "surveillance", "late_effects", "imaging")}
    for own in folders.values():
        own.mkdir(parents=True)
    yield SmallStudy(folders["risk"], {"cases.simulated": True, "model.trees": 3}).study()
    patients(150, 1, 1).to_csv(folders["surveillance"] / "patients.csv", index=False)
    calibrate = {"file": "patients.csv", "simulated": True, "time": "months", "died": "died"}
    cohort = {"preset": "HPV-negative, as published", "calibrate": calibrate}
    yield build_study({"analysis": "surveillance", "cohort": [cohort]}, folders["surveillance"])
    yield registry(1, 300, plan=example_plan).study(folders["late_effects"], persons={"simulated": True})
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(24, 4)).round(4), columns=list("abcd"))
    frame.assign(label=(frame["b"] > 0) * 1).to_csv(folders["imaging"] / "features.csv", index_label="id")
    features = {"file": "features.csv", "simulated": True, "id": "id", "label": "label"}
    values = {"analysis": "imaging", "features": features, "validation": {"repeats": 2, "permutations": 19}}
    yield build_study(values, folders["imaging"])


if __name__ == "__main__":
    for study in studies(Path(sys.argv[1])):
        study.save(path := study.folder / "study.obverse")
        result = run_study(study, work_folder(path))
        next(table for table in result.tables if len(table.frame)).frame.to_csv(
            study.folder / "expected.csv", index=False
        )
