"""Writes SEER*Stat-style exports. Run as a script, it rewrites the tutorial's simulated case listing."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[2]


def dictionary(variables, labels=None, delimiter="tab", header=False, flags=False, kind="Rate", database="Simulated"):
    lines = [
        "[System]",
        r"Output filename=C:\Exports\export.txt",
        f"Database name={database}",
        "",
        "[Session Options]",
        f"Type={kind}",
        "",
        "[Export Options]",
        f"Variable format={'labels' if labels is None else 'numeric'}",
        f"Field delimiter={delimiter}",
        f"Flags included={str(flags).lower()}",
        f"Variable names included={str(header).lower()}",
        "",
        "[Variables]",
        *(f"Var{number}Name={name}" for number, name in enumerate(variables, 1)),
    ]
    for name, own in (labels or {}).items():
        quoted = (f'"{label}"' if label.startswith(" ") else label for label in own)
        lines += ["", f"[Format={name}]", *(f"{code}={label}" for code, label in enumerate(quoted))]
    return "\r\n".join(lines) + "\r\n"


def write_listing(folder):
    """The example's simulated cases in SEER's words, among 900 more of other sites and histologies."""
    random = np.random.default_rng(3)
    cases = pd.read_csv(ROOT / "resources/examples/risk/simulated_cases.csv")
    wanted = len(cases)
    cases = pd.concat([cases, cases.sample(900, random_state=3)], ignore_index=True)
    site = random.choice(["C01.9-Base of tongue, NOS", "C09.9-Tonsil, NOS", "C10.9-Oropharynx, NOS"], len(cases))
    site[wanted : wanted + 600] = "C32.0-Glottis"
    histology = random.choice([8070, 8071, 8072, 8083], len(cases))
    histology[wanted + 600 :] = 8140
    races = {"White": "Non-Hispanic White", "Black": "Non-Hispanic Black", "Hispanic": "Hispanic (All Races)"}
    listing = pd.DataFrame(
        {
            "Age recode with single ages and 90+": [
                f"{age:02} years" if age < 90 else "90+ years" for age in cases.age
            ],
            "Sex": cases.sex,
            "Race and origin recode (NHW, NHB, NHAIAN, NHAPI, Hispanic)": cases.race.map(races).fillna(
                "Non-Hispanic Asian or Pacific Islander"
            ),
            "Marital status at diagnosis": cases.marital,
            "Primary Site - labeled": site,
            "Histologic Type ICD-O-3": histology,
            "HPV recode (2010+)": ("HPV " + cases.hpv).fillna("Unknown/NA"),
        }
    ).sample(frac=1, random_state=3)
    text = listing.to_csv(sep="\t", header=False, index=False, lineterminator="\r\n")
    (folder / "simulated_listing.txt.gz").write_bytes(gzip.compress(text.encode(), mtime=0))
    described = dictionary(listing.columns, kind="Case Listing", database="Simulated cases; these are not real people")
    (folder / "simulated_listing.dic").write_text(described, newline="")


if __name__ == "__main__":
    write_listing(ROOT / "docs" / "tutorial")
