"""A survey's replicate weights: finding them, reading them, and asking how they were made."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from obverse.engine.analyses.risk.source_settings import Design
from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.errors import Answer, InputError
from obverse.engine.tables.dataset import Dataset, Remark

FEWEST = 4
_REPLICATE = r"rep(l\w*)?_?w|w\w*rep|^rep(l|licate)?_?$|wgtp|rakedw|finwt|bsw|boot|brr|jack|jk"
_PERHAPS = r"w|rep|bs"
"""Columns such as weight1 to weight12 count only where they average to a survey weight."""
_ROWS_LOOKED_AT = 2000
_LOOSEST_FIT = 0.2
_METHODS: dict[str, tuple[str, dict[str, Any]]] = {
    "JK1": ("Jackknife (JK1)", {"design.method": "JK1"}),
    "JK2": ("Paired jackknife (JK2)", {"design.method": "JK1", "design.scale": 1}),
    "BRR": ("BRR", {"design.method": "BRR"}),
    "Fay": ("Fay's BRR", {"design.method": "Fay"}),
    # The Census Bureau, whose files these mostly are, takes deviations from the full estimate.
    "SDR": ("SDR", {"design.method": "SDR", "design.mse": True}),
    "bootstrap": ("Bootstrap", {"design.method": "bootstrap"}),
}


def numbered_runs(columns: Iterable[str]) -> list[list[str]]:
    """Columns whose names differ only in a number. A number 0, as in RAKEDW0, marks the full sample's weight."""
    runs: dict[tuple[str, str], list[tuple[int, str]]] = {}
    for name in columns:
        if (found := re.fullmatch(r"(.*\D)(\d{1,4})(\D*)", name)) and int(found[2]):
            runs.setdefault((found[1].casefold(), found[3].casefold()), []).append((int(found[2]), name))
    return [[name for _, name in sorted(run)] for run in runs.values() if len(run) >= FEWEST]


def run_in_words(run: Sequence[str]) -> str:
    return f"{run[0]} to {run[-1]}"


def own_weights(data: Dataset) -> list[str]:
    """The full sample's weights that are named after their replicates, such as PWGTP and RAKEDW0."""
    return [
        data.find(name)
        for run in numbered_runs(data.columns)
        if re.search(_REPLICATE, _stem(run), re.IGNORECASE) and _are_numbers(data, run)
        for name in (_stem(run), f"{_stem(run)}0", f"{_stem(run)}00")
        if data.has(name) and data.is_number(name)
    ]


def replicate_sets(data: Dataset, weight: str | None) -> list[list[str]]:
    """The runs of columns that seem to be replicate weights, with those that fit `weight` best first."""
    found = []
    for run in numbered_runs(data.columns):
        named = re.search(_REPLICATE, _stem(run), re.IGNORECASE)
        if not (named or (weight and re.search(_PERHAPS, _stem(run), re.IGNORECASE))) or not _are_numbers(data, run):
            continue
        ratios = _ratios(data, run, weight) if weight else np.ones((1, 1))
        distance = float(np.median(np.abs(ratios.mean(axis=1) - 1))) if len(ratios) else np.inf
        if named or distance < _LOOSEST_FIT:
            found.append((distance, run))
    return [run for _, run in sorted(found)]


def replicate_weights(data: Dataset, design: Design, weight: Floats, needed: Mask) -> Floats:
    """Whole weights for the `needed` rows, with a column for each replicate. Some may be negative, as in the ACS."""
    weights = np.empty((int(needed.sum()), len(design.replicates)))
    for place, name in enumerate(design.replicates):
        values = data.numbers(name, "design.replicates")
        if (blank := needed & np.isnan(values)).any():
            problem = "it is empty, but every respondent with a weight needs a value in each replicate."
            raise data.error(name, blank, problem, "design.replicates")
        weights[:, place] = values[needed]
    return weights * weight[needed, None] if design.multipliers else weights


def require_replicates(data: Dataset, design: Design) -> Dataset:
    """Ask where replicate weights go unused, lack their method, or do not belong to the chosen weight."""
    if not design.replicates:
        return _without_replicates(data, design)
    run = [data.find(name, "design.replicates") for name in design.replicates]
    if design.weight is None:
        raise InputError("Replicate weights need the full sample's weight too.", data.field("design.weight"))
    if data.find(design.weight) in run:
        problem = f"'{design.weight}' is the full sample's weight, so it cannot be a replicate too."
        raise InputError(problem, data.field("design.replicates"))
    _require_fit(data, design, run, design.weight)
    if design.method is None:
        problem = f"How were the replicate weights of {data.name} made? The survey's documentation says."
        raise InputError(problem, data.field("design.method"), answers=_by_method(data, design, run, {}))
    if design.method == "Fay" and design.rho is None and design.scale is None:
        ratios = _ratios(data, run, design.weight, design.multipliers)
        seen = [round(float(np.median(ratios[ratios < 1])), 1)] if (ratios < 1).any() else []
        rhos = dict.fromkeys(rho for rho in (*seen, 0.5, 0.3) if 0 < rho < 1)
        raise InputError(
            "Fay's method needs its coefficient, rho, which the survey's documentation gives.",
            data.field("design.rho"),
            answers=[data.answer(f"Rho is {rho}", {"design.rho": rho}) for rho in rhos],
        )
    return data


def _without_replicates(data: Dataset, design: Design) -> Dataset:
    sets = replicate_sets(data, design.weight)
    if not sets or (design.weight is None and data.accepts("unweighted")):
        return data
    run = sets[0]
    keys = {"design.replicates": run, "design.stratum": None, "design.cluster": None}
    harm = "" if design.cluster else ", so its errors may be far too small"
    problem = (
        f"{data.name} has replicate weights in {run_in_words(run)}, which the study ignores{harm}. How were they "
        "made? The survey's documentation says."
    )
    going_on = "Use the clusters" if design.cluster else "Ignore them"
    error = InputError(problem, data.field("design.replicates"))
    data.confirm("no replicate weights", error, going_on, _by_method(data, design, run, keys))
    return data.with_remark(Remark(f"The replicate weights of {data.name} are not used.", caution=not design.cluster))


def _require_fit(data: Dataset, design: Design, run: list[str], weight: str) -> None:
    """Under every method, a respondent's replicate weights average to about their own weight."""

    def misfit(multipliers: bool) -> float:
        means = _ratios(data, run, weight, multipliers).mean(axis=1)
        # A common factor, as when cycles are combined, changes no proportion.
        return float(np.mean(np.abs(means / means.mean() - 1))) if means.sum() > 0 else 0

    stated, otherwise = misfit(design.multipliers), misfit(not design.multipliers)
    misread = stated > 0.02 + 2 * otherwise
    # Bootstrap weights scatter by as much as their own size, and so their mean does too where they are few.
    if not misread and stated < _LOOSEST_FIT + 1 / np.sqrt(len(run)):
        return
    others = [other for other in replicate_sets(data, weight)[:1] if set(other).isdisjoint(run)]
    remedies = [data.answer(f"Use {run_in_words(other)}", {"design.replicates": other}) for other in others]
    if misread:
        title = "They are whole weights" if design.multipliers else "They multiply the weight"
        remedies.insert(0, data.answer(title, {"design.multipliers": not design.multipliers}))
    problem = f"In {data.name}, {run_in_words(run)} do not average to '{weight}', as its replicate weights would."
    error = InputError(problem, data.field("design.replicates"))
    data.confirm(f"replicates unlike {weight}", error, "Use them as they are", remedies)


def _by_method(data: Dataset, design: Design, run: list[str], keys: dict[str, Any]) -> list[Answer]:
    likeliest = _likeliest(_ratios(data, run, design.weight, design.multipliers)) if design.weight else ""
    order = sorted(_METHODS, key=lambda method: method != likeliest)
    return [data.answer(title, keys | changes) for title, changes in (_METHODS[method] for method in order)]


def _likeliest(ratios: Floats) -> str:
    """Calibration blurs these patterns, so they only put the answers in order."""
    if not ratios.size:
        return ""
    dropped, unchanged, doubled = (float(np.mean(np.abs(ratios - value) < 0.15)) for value in (0, 1, 2))
    if dropped < 0.001:
        return "SDR" if unchanged > 0.25 else "Fay"
    if dropped + doubled > 0.8:
        return "BRR"
    if dropped > 0.26:
        return "bootstrap"
    return "JK2" if doubled > dropped / 2 else "JK1"


def _ratios(data: Dataset, run: Sequence[str], weight: str, multipliers: bool = False) -> Floats:
    """Replicate weights over the full weight, for a spread of the rows that have them all."""
    full = data.numbers(weight, "design.weight")
    rows = np.flatnonzero(full > 0)
    rows = rows[:: len(rows) // _ROWS_LOOKED_AT + 1]
    values = np.column_stack([column.cells.number[column.codes[rows]] for column in map(data.column, run)])
    ratios = values if multipliers else values / full[rows, None]
    return np.asarray(ratios[np.isfinite(ratios).all(axis=1)], float)


def _are_numbers(data: Dataset, run: Sequence[str]) -> bool:
    return data.is_number(run[0]) and data.is_number(run[-1])


def _stem(run: Sequence[str]) -> str:
    return re.sub(r"\d+(?=\D*$)", "", run[0])
