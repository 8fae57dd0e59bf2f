"""Recognising a column by its name. Patterns match all of it, in lower case and with single spaces."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

PERSON_ID = (
    r"id|mrn|seqn|pid|pnr|lop ?nr|u?subjid|pt ?id|patient|subject|participant|nhs (no|number)|patient id number"
    r"|(\w+ )?(pat|patient|case|subject|participant|respondent|record|person|study|pseudo)"
    r" ?(submitter )?(id|identifier|barcode|no|nr|num|number)"
)
"""A column that gives each person a number of their own."""
IDENTIFIER = (
    rf"{PERSON_ID}|(.* )?(id|identifier|seqn|mrn|ssn|uid|key|name|initials|dob|zip|postcode)( .*)?|no|nr|row|index"
    r"|(pat|patient|case|subject|record|person|study) ?code"
)
"""That, or any other column that could point to a person."""


def only_named(columns: Sequence[str], pattern: str) -> str | None:
    """The one column with such a name."""
    found = [name for name in columns if is_named(pattern, name)]
    return found[0] if len(found) == 1 else None


def is_named(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, words_of(name)) is not None


def words_of(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("%", " percent ")
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def named_roles(names: Sequence[str], patterns: Mapping[str, str]) -> dict[str, Any]:
    """Each role whose pattern fits exactly one of the names."""
    return {role: name for role, pattern in patterns.items() if (name := only_named(names, pattern))}
