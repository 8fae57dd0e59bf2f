"""Arithmetic as a user writes it, parsed into steps. Nothing in a formula is ever run as code."""

import re
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

NEGATE = "negate"
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, NEGATE: 3, "^": 4}
_OTHER_SPELLINGS = {"−": "-", "×": "*", "÷": "/", "**": "^"}
_BARE_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)|(?P<column>`[^`]+`|{_BARE_NAME})|(?P<sign>\*\*|\S)"
)
_NAMES = "Put a column name that has spaces or signs in backticks, like `Age at diagnosis`."


class Token(NamedTuple):
    kind: Literal["number", "column", "sign"]
    text: str


def parse_formula(formula: str) -> list[Token]:
    """In postfix order: each sign follows what it works on. Raises ValueError, in words for the user."""
    steps: list[Token] = []
    waiting: list[str] = []
    wants_value = True

    def release(binding: int) -> None:
        while waiting and waiting[-1] != "(" and _BINDING[waiting[-1]] >= binding:
            steps.append(Token("sign", waiting.pop()))

    for kind, text in _tokens(formula):
        if kind == "sign" and text not in "+-*/^()":
            raise ValueError(f"a formula cannot hold '{text}', only numbers, columns, + - * / ^ and brackets. {_NAMES}")
        if wants_value and kind != "sign":
            steps.append(Token(kind, text))
            wants_value = False
        elif wants_value and text in ("(", "-"):
            waiting.append(NEGATE if text == "-" else text)
        elif wants_value:
            raise ValueError(f"the formula needs a number or a column before '{text}'.")
        elif kind != "sign" or text == "(":
            raise ValueError(f"the formula needs one of + - * / ^ before '{text}'. {_NAMES}")
        elif text == ")":
            release(0)
            if not waiting:
                raise ValueError("the formula closes a bracket that it never opened.")
            waiting.pop()
        else:
            # Powers group from the right, so one does not release another.
            release(_BINDING[text] + 1 if text == "^" else _BINDING[text])
            waiting.append(text)
            wants_value = True
    if wants_value:
        raise ValueError("the formula needs a number or a column at its end.")
    release(0)
    if waiting:
        raise ValueError("the formula opens a bracket that it never closes.")
    return steps


def in_formula(column: str) -> str:
    """A column's name as a formula must write it."""
    return column if re.fullmatch(_BARE_NAME, column) else f"`{column}`"


def with_columns_renamed(formula: str, new_name: Callable[[str], str]) -> str:
    def renamed(found: re.Match[str]) -> str:
        name = found[0].strip("`")
        return in_formula(new_name(name)) if found["column"] and new_name(name) != name else found[0]

    return _TOKEN.sub(renamed, formula)


def _tokens(formula: str) -> Iterator[Token]:
    for found in _TOKEN.finditer(formula):
        if found["number"]:
            yield Token("number", found[0])
        elif found["column"]:
            yield Token("column", found[0].strip("`"))
        else:
            yield Token("sign", _OTHER_SPELLINGS.get(found[0], found[0]))
