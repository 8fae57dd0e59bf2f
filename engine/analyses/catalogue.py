"""The analyses on offer. Each is a folder beside this file, and one entry here."""

from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.study.analysis import Analysis

ANALYSES = (
    Analysis(
        "obverse.engine.analyses.risk",
        "Risk",
        "What is the risk of the disease given an exposure, when no cohort was followed?",
        rehearsal={"model.trees": 2, "model.max_sweeps": 200},
        divided_together=("cases", "incidence"),
        shared_by_same_people=("prevalence",),
        further_examples={"smoking": "Risk by level of smoking"},
        further_manual_pages={
            "risk-levels": "Risk: levels, time and scenarios",
            "risk-further": "Risk: further analyses",
            "risk-sources": "Risk: surveys and sources",
        },
        steps_in_window_manual=("Data", "Match"),
        format_1_method={"pool_prevalence": False, "model.smoother": "pymc"},
        format_1_fault="The study was fitted before the prevalence was pooled. Its totals and "
        "cumulative risks tend to be too high, and it can show an effect where there is none.",
    ),
    Analysis("obverse.engine.analyses.surveillance", "Surveillance", "In which months should survivors be scanned?"),
    Analysis(
        "obverse.engine.analyses.late_effects",
        "Late effects",
        "Which treatments lead to which later diagnoses?",
        review_key="review",
        further_manual_pages={"late-effects-data": "Late effects: tables and codes"},
        format_1_method={"revision": 1},
        format_1_fault="The study was searched before codes were checked against their system, and before links were "
        "adjusted for the first cancer and the period of diagnosis. Some of its links may be false.",
    ),
    Analysis(
        "obverse.engine.analyses.imaging",
        "Imaging",
        "Do MR images predict a tumour's HPV status, or another label?",
        rehearsal={
            "images.keep": {"id": [f"P{number:02}" for number in range(1, 11)], "sequence": "T2"},
            "validation": {"folds": 2, "repeats": 2, "permutations": 19},
        },
        further_manual_pages={"imaging-data": "Imaging: images and features"},
        format_1_method={"revision": 1, "compare": ["published"]},
        format_1_fault="The study was run with the paper's pipeline alone, which allows for no sites or lesions, and "
        "before the reading of contours, PET and missing voxels was corrected.",
        keys_without_undo=("edits",),  # drawn regions are files, with an undo of their own
    ),
)


def find_analysis(name: object) -> Analysis:
    by_name = {analysis.name: analysis for analysis in ANALYSES}
    if not isinstance(name, str) or name not in by_name:
        problem = f"There is no analysis called '{name}'." if name else "The study needs 'analysis'."
        raise InputError(f"{problem} {suggestion(str(name), by_name)}", "analysis")
    return by_name[name]
