"""Each survivor's cumulative dose of an exposure, in bands."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from obverse.engine.analyses.late_effects.inputs.causes import Members, round_quantiles
from obverse.engine.analyses.late_effects.settings import LateEffectsStudy
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.tables.levels import level_key

BANDS = 3


@dataclass(frozen=True)
class Doses:
    name: str
    cuts: list[float]
    """Where the higher bands start."""
    reaching: list[Members]
    """For each band, who has reached it or a higher one, and since when."""
    typical: list[float]
    """Each band's median, among those who end in it."""
    unknown: np.ndarray
    """The exposed whose dose is not wholly known."""


def banded_doses(given: pd.DataFrame, names: list[str], settings: LateEffectsStudy) -> dict[str, Doses]:
    """`given` has a row for each time that a survivor had an exposure. One with a single band is left out."""
    dosed = {names[own]: own for own in given.loc[given["dose"].notna(), "cause"].unique()}
    stated, found = {level_key(name): sorted(set(cuts)) for name, cuts in settings.dose_bands.items()}, {}
    # A subgroup may lack an exposure that the table has.
    absent = [names[own] for own in set(range(len(names))) - set(given["cause"].unique())]
    known = set(map(level_key, [*dosed, *absent]))
    for name in (name for name in settings.dose_bands if level_key(name) not in known):
        hint = suggestion(name, dosed) if dosed else "No exposure has."
        raise InputError(f"'{name}' has no doses. {hint}", "dose_bands")
    for cause, rows in given[given["cause"].isin(dosed.values())].sort_values(["person", "since"]).groupby("cause"):
        name, unknown = names[int(str(cause))], rows.loc[rows["dose"].isna(), "person"].unique()
        rows = rows[~rows["person"].isin(unknown)]
        if not len(rows):
            continue
        so_far, totals = rows.groupby("person")["dose"].cumsum(), rows.groupby("person")["dose"].sum().to_numpy()
        cuts = stated.get(level_key(name)) or round_quantiles(totals, BANDS) or _above_lowest(totals)
        band = np.searchsorted(cuts, totals, "right")
        reached = [rows[so_far >= cut * (1 - 1e-12)].groupby("person")["since"].min() for cut in (0, *cuts)]
        typical = [float(np.median(totals[band == own])) if own in band else cut for own, cut in enumerate((0, *cuts))]
        if cuts:
            found[name] = Doses(
                name, cuts, [Members(own.index.to_numpy(), own.to_numpy()) for own in reached], typical, unknown
            )
    return found


def _above_lowest(totals: np.ndarray) -> list[float]:
    """For a protocol with one usual dose, and a higher one for some."""
    higher = totals[totals > totals.min()]
    return [cut] if len(higher) and totals.min() < (cut := float(f"{higher.min():.2g}")) <= higher.max() else []
