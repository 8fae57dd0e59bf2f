"""The neighbouring bands that could be made one, for an export to offer where that would withhold less."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.counts import RiskCounts
from obverse.engine.results.ledger import PUBLIC, Counts
from obverse.engine.results.result import Merge, Offer
from obverse.engine.tables.ages import Band, band_of
from obverse.engine.tables.levels import level_key


def merges(prepared: Prepared, counts: RiskCounts) -> Iterator[Merge]:
    """The incidence table names the strata. Rates and proportions cannot be pooled without their counts."""
    settings, strata = prepared.settings, prepared.strata
    if not settings.incidence.count or settings.prevalence.proportion:
        return
    row_of = {tuple(codes): row for row, codes in enumerate(strata.codes.tolist())}
    cells = [
        (*own.levels, own.unknown, *(incidence * 2)[:2], *(respondents or PUBLIC * len(own.levels)))
        for own, incidence, respondents in zip(counts.groups, counts.incidence, counts.respondents, strict=False)
    ]
    for index, one in enumerate(strata.by):
        bands = one.bands or ()
        for level, (low, high) in enumerate(pairwise(bands)) if len(bands) > 2 else ():
            joined: list[Counts] = [
                pair
                for codes, row in row_of.items()
                if codes[index] == level and (other := row_of.get((*codes[:index], level + 1, *codes[index + 1 :])))
                for pair in zip(cells[row], cells[other], strict=True)
            ]
            if joined and low.upper == high.lower:
                title = f"Merge {one.name} {one.levels[level]} with {one.levels[level + 1]}"
                changes = _joining(prepared, one.name, Band(low.lower, high.upper), high.lower)
                yield Merge(Offer(title, changes), list(dict.fromkeys(joined)))


def _joining(prepared: Prepared, name: str, whole: Band, boundary: float) -> dict[str, Any]:
    source = prepared.settings.incidence

    def inside(label: str) -> bool:
        band = band_of(label)
        return band is not None and whole.lower <= band.lower and band.upper <= whole.upper

    def with_column(key: str, change: Any) -> dict[str, Any]:
        stated = source.stated(key) or {}
        column = next((own for own in stated if level_key(own) == level_key(name)), name)
        return {f"incidence.{key}": {**stated, column: change(stated.get(column, {}))}}

    if level_key(name) in map(level_key, source.bands):
        return with_column("bands", lambda starts: [start for start in starts if start != boundary])
    labels = [label for label in prepared.data["incidence"].labels(name).categories if inside(label)]

    def regrouped(groups: dict[str, list[Any]]) -> dict[str, list[Any]]:
        gathered = [value for label in labels for value in groups.get(label, [label])]
        return {label: values for label, values in groups.items() if label not in labels} | {whole.label: gathered}

    return with_column("recode", regrouped)
