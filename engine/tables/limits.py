"""How large a table may be. Each limit stands above a national registry's case listing."""

from obverse.engine.base.errors import InputError

MOST_ROWS = 50_000_000
MOST_COLUMNS = 10_000
MOST_CELLS = 1_500_000_000
MOST_BYTES = 8_000_000_000
# Real tables shrink by up to about fifty times. Small files may shrink by any amount.
MOST_GROWTH = 200
FREE_GROWTH_BYTES = 250_000_000

ADVICE = "Export only the rows and columns that the study needs."


def check_shape(name: str, rows: int, columns: int) -> None:
    for count, most, noun in (
        (columns, MOST_COLUMNS, "columns"),
        (rows, MOST_ROWS, "rows"),
        (rows * columns, MOST_CELLS, "cells"),
    ):
        if count > most:
            raise InputError(f"{name} has more than {most:,} {noun}, which is the most that can be read. {ADVICE}")


def check_size(name: str, size: int, stored_size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"{name} holds more than {MOST_BYTES / 1e9:g} GB, which is the most that can be read. {ADVICE}"
        )
    if size > max(FREE_GROWTH_BYTES, MOST_GROWTH * stored_size):
        raise InputError(
            f"{name} unpacks to more than {MOST_GROWTH} times its size, which is the most that is allowed. "
            "If it really is a table, unpack it and choose the unpacked file."
        )
