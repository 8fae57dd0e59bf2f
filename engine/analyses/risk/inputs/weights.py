"""Which of a survey's columns is its weight."""

import numpy as np

from obverse.engine.analyses.risk.inputs.exposure import is_known
from obverse.engine.analyses.risk.inputs.replicates import numbered_runs, own_weights
from obverse.engine.analyses.risk.source_settings import Design, Prevalence
from obverse.engine.base.arrays import Mask
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import quoted
from obverse.engine.tables.checking.losses import blank_in
from obverse.engine.tables.dataset import Dataset, Loss
from obverse.engine.tables.guessing.names import is_named

_NHANES = r"wt\w+([24]yr?|prp)|wtdr\w+"
_BREADTH = {"WTINT": 2, "WTMEC": 1}
_OTHERS = r"(survey|sample|sampling|final|person) ?(weight|wt|wgt)|pweight|perwt|llcpwt|wtfa( \w+)?"


def survey_weights(data: Dataset, answered: Mask) -> list[str]:
    """The columns that could weight the people who `answered`.

    NHANES has a weight for the interview, for the examination and for each subsample. The right one is that of the
    narrowest sample which still holds everyone who answered.
    """
    replicates = {name for run in numbered_runs(data.columns) for name in run}
    named = [name for name in data.columns if is_named(f"{_NHANES}|{_OTHERS}", name) and name not in replicates]
    numbers = [name for name in named if data.is_number(name)]
    nhanes = {name: data.numbers(name) for name in numbers if is_named(_NHANES, name)}
    if not nhanes:
        return list(dict.fromkeys([*numbers, *own_weights(data)]))
    # A subsample's file gives a weight of 0 to some who were measured, but the examination's gives it to none.
    breadth = {name: _BREADTH.get(name[:5].upper(), 0) for name in nhanes}
    holding = [
        name
        for name, weight in nhanes.items()
        if (weight[answered] > 0 if breadth[name] else weight[answered] >= 0).all()
    ]
    narrowest = min((breadth[name] for name in holding), default=None)
    return [name for name in holding if breadth[name] == narrowest] or list(nhanes)


def require_weight(data: Dataset, source: Prevalence) -> list[Loss]:
    """Ask where a file's weights go unused, or the chosen one is another sample's. Returns the rows that lack it."""
    design, answered = source.design or Design(), is_known(data, source)
    suited = survey_weights(data, answered)
    remedies = [data.answer(f"Weight by {name}", {"design.weight": name}) for name in suited[:4]]
    if design.weight is None:
        if suited and not source.count:
            problem = f"{data.name} has survey weights in {quoted(suited)}, but none is chosen."
            data.confirm("unweighted", InputError(problem, data.field("design.weight")), "Use no weight", remedies)
        return []
    chosen = data.find(design.weight, "design.weight")
    if suited and chosen not in suited and is_named("wt(int|mec).*", chosen):
        problem = (
            f"In {data.name}, those with a known '{source.exposure}' are the sample that {quoted(suited, last='or')} "
            f"weights, but '{chosen}' is chosen."
        )
        data.confirm(
            f"weighted by {chosen}", InputError(problem, data.field("design.weight")), f"Keep {chosen}", remedies
        )
    return [blank_in(data, chosen, "design.weight", answered & np.isnan(data.numbers(chosen, "design.weight")))]
