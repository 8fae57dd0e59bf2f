"""Grades and notes, which change no statistic and so need no new run."""

from dataclasses import replace

from obverse.engine.analyses.late_effects.settings import LateEffectsStudy
from obverse.engine.results.result import Result
from obverse.engine.tables.levels import level_key


def link_key(exposure: object, code: object) -> tuple[str, str]:
    """A review stays with its link however either name is respelt."""
    return level_key(exposure), level_key(code)


def annotate(result: Result, settings: LateEffectsStudy) -> Result:
    stated, links = {link_key(one.exposure, one.code): one for one in settings.review}, result["links"]
    reviews = [stated.get(key) for key in map(link_key, links["exposure"], links["code"])]
    columns: dict[str, list[str]] = {
        "grade": [(one and one.grade) or "" for one in reviews],
        "review": [one.note if one else "" for one in reviews],
    }
    again = result.again
    tables = (
        replace(table, frame=table.frame.assign(**{name: own for name, own in columns.items() if name in table.frame}))
        if table.name in ("links", "links_in_brief")
        else table
        for table in result.tables
    )
    return replace(result, tables=tuple(tables), again=again and (lambda *given: annotate(again(*given), settings)))
