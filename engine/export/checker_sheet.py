"""The sheet for the output checker: what each file is, what it rests on, and the rule that it met."""

import math
from collections.abc import Mapping, Sequence

import pandas as pd

from obverse.engine.disclosure.release import Release
from obverse.engine.export.formula_escaping import inert_frame
from obverse.engine.results.result import Kind

CHECKER_SHEET = "00-output-check.csv"
_CONTENTS = {
    Kind.RECORD: "single people",
    Kind.COUNT: "counts",
    Kind.RATIO: "statistics of counts",
    Kind.DERIVED: "statistics of counts",
    Kind.AVERAGE: "averages",
    Kind.POOLED: "model estimates",
}


def checker_sheet(release: Release, files: Mapping[str, tuple[str, Sequence[str]]]) -> str:
    """`files` gives each name its sort, and the tables that it draws on."""
    rows = []
    for name, (sort, tables) in files.items():
        outputs = [release.outputs[table] for table in tables]
        kinds = {kind for output in outputs for kind in output.kinds}
        contents = ", ".join(dict.fromkeys(words for kind, words in _CONTENTS.items() if kind in kinds))
        smallest = min((output.smallest for output in outputs), default=math.inf)
        withheld, blurred = (any(getattr(output, what) for output in outputs) for what in ("withheld", "blurred"))
        rule = [release.profile.summary if kinds or withheld else "Holds no statistic of a restricted input"]
        rule += ["some values are withheld"] * withheld + ["some estimates are blurred"] * blurred
        rows.append(
            {
                "file": name,
                "kind": f"{sort}: {contents}" if contents else sort,
                "smallest_count": f"{smallest:.0f}" if math.isfinite(smallest) else "",
                "people_in_model": release.people if kinds & {Kind.POOLED, Kind.AVERAGE} else "",
                "rule": "Included on request: no rule covers it" if Kind.RECORD in kinds else "; ".join(rule),
            }
        )
    frame = pd.DataFrame(rows).assign(**{"simulated": True} if release.result.simulated else {})
    return inert_frame(frame).to_csv(index=False, lineterminator="\r\n")
