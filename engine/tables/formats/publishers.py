"""Names the exports of the main publishers of cancer statistics, and says what their files leave unsaid."""

import re
from dataclasses import replace

from obverse.engine.tables.levels import level_key
from obverse.engine.tables.sheet import Sheet

_PER = "Rates are per 100,000."
# The headings that mark each export, and its notes.
_EXPORTS = {
    "USCS table": ({"age_adjusted_rate", "count", "population"}, [_PER, "A count shown as ~ is withheld."]),
    "GLOBOCAN export": (
        {"label", "number", "asr(world)", "crude rate"},
        ["The age range is stated only in the downloaded file's name, and there are no populations.", _PER],
    ),
    "NORDCAN export": ({"label", "numbers", "crude rate"}, [_PER]),
    "CDC WONDER export": ({"notes", "count"}, []),
}
_HIDDEN = "Rows with withheld counts are absent from this export. A group that lacks a row gets no estimate."


def recognise(sheet: Sheet) -> Sheet:
    headings, text = set(map(level_key, sheet.table.column_names)), "\n".join(sheet.notes)
    kind, notes = next(((kind, notes) for kind, (marks, notes) in _EXPORTS.items() if marks <= headings), ("", []))
    if kind.startswith("CDC") and not any(heading.endswith(" code") for heading in headings):
        kind = ""
    if re.search(r"seer\.cancer\.gov/\S*explorer", text):
        kind = "SEER*Explorer export"
    if not kind:
        return sheet
    hidden = [_HIDDEN] if "Show Suppressed: False" in text else []
    return replace(sheet, how_read=sheet.how_read | {"format": kind}, notes=(*hidden, *notes, *sheet.notes))
