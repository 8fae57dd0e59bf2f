"""What the codes of the NHANES variables that this analysis uses mean, from the survey's codebooks."""

import re

_RACE = {"1": "Mexican American", "2": "Other Hispanic", "3": "Non-Hispanic White", "4": "Non-Hispanic Black"}
_MEANINGS = {
    r"RIAGENDR": {"1": "Male", "2": "Female"},
    r"RIDRETH1": _RACE | {"5": "Other"},
    r"RIDRETH3": _RACE | {"6": "Non-Hispanic Asian", "7": "Other"},
    r"ORXHPV|ORXH\d\d": {"1": "Positive", "2": "Negative", "3": "Not tested"},
}


def meaning(heading: str, label: str) -> str:
    """The label itself, unless it is such a code."""
    codes = next((codes for name, codes in _MEANINGS.items() if re.fullmatch(name, heading.upper())), {})
    return codes.get(label, label)
