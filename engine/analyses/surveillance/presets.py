"""The cohorts of Nair et al. 2022 (JAMA Netw Open, doi:10.1001/jamanetworkopen.2022.7240), as a study states them."""

from typing import Any

YEARS = (12, 24)
"""The ends of the periods that their values are for."""

# Table 1: monthly probabilities in years 1, 2 and 3+.
_PUBLISHED = {
    "positive": {
        "to_locoregional": [0.002, 0.001, 0.001],
        "to_distant": [0.003, 0.003, 0.002],
        "locoregional_to_death": [0.028, 0.018, 0.018],
        "distant_to_death": [0.102, 0.081, 0.056],
        "other_death": [0.004, 0.002, 0.001],
    },
    "negative": {
        "to_locoregional": [0.027, 0.016, 0.008],
        "to_distant": [0.008, 0.006, 0.001],
        "locoregional_to_death": [0.065, 0.046, 0.044],
        "distant_to_death": [0.194, 0.118, 0.118],
        "other_death": [0.004, 0.002, 0.001],
    },
}
# Not the authors' values, which are unpublished: these were fitted to half the rows of their Table 3.
_RECONSTRUCTED = {
    ("positive", "III"): [0.59, 0.73, 0.97],
    ("positive", "IVA"): [1.39, 1.73, 1.12],
    ("positive", "IVB"): [4.28, 5.35, 1.55],
    ("negative", "III"): [0.50, 0.77, 0.27],
    ("negative", "IVA"): [0.66, 1.03, 1.27],
    ("negative", "IVB"): [1.60, 1.56, 1.19],
}
_TABLE = "Table 1 of Nair et al. 2022"

PRESETS: dict[str, dict[str, Any]] = {
    **{
        f"HPV-{hpv}, as published": {"name": f"HPV-{hpv}", **table, "credit": f"{_TABLE}."}
        for hpv, table in _PUBLISHED.items()
    },
    **{
        f"HPV-{hpv} {stage}, our reconstruction": {
            "name": f"HPV-{hpv} {stage} (reconstructed)",
            **_PUBLISHED[hpv],
            "multiplier": multiplier,
            "credit": f"{_TABLE}, with multipliers that are Obverse's reconstruction and not the authors' values.",
        }
        for (hpv, stage), multiplier in _RECONSTRUCTED.items()
    },
}
GUIDELINES = {"standard": (3, 6, 9, 12, 18, 24, 36), "reimbursement": (3, 6, 12, 24, 36)}
TESTS = {
    "pet": {"sensitivity": {"locoregional": 0.93, "distant": 0.93}, "false_positive": 0.125},
    "ct": {"sensitivity": {"locoregional": 0.73, "distant": 0.52}, "false_positive": 0.123},
}
