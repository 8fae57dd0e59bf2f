"""Each stratum against the one that differs from it in a single stratifier."""

from dataclasses import replace

import numpy as np
import pandas as pd

from obverse.engine.analyses.risk.inputs.prepared import Prepared
from obverse.engine.analyses.risk.model.estimates import LEVEL, Estimates, key_labels, label_columns
from obverse.engine.analyses.risk.model.questions.calculator import ANSWERED
from obverse.engine.analyses.risk.outputs.charts import showing, strata_chart
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import suggestion
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.phrases import Label, Phrase
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part, central_interval, interval_columns
from obverse.engine.tables.levels import level_key


def reference_levels(prepared: Prepared) -> list[int]:
    """For each stratifier, the study's choice or else the level with the most cases."""
    strata, asked = prepared.strata, {level_key(name): level for name, level in prepared.settings.reference.items()}
    names = [one.name for one in strata.by]
    for name in prepared.settings.reference:
        if level_key(name) not in map(level_key, names):
            raise InputError(f"'{name}' is not among the strata. {suggestion(name, names)}", "reference")
    cases, levels = prepared.cases.by_group[: len(strata)].sum(axis=1), []
    for one, codes in zip(strata.by, strata.codes.T, strict=True):
        keys, wanted = list(map(level_key, one.levels)), asked.get(level_key(one.name))
        if wanted is not None and level_key(wanted) not in keys:
            raise InputError(f"There is no {one.name} '{wanted}'. {suggestion(str(wanted), one.levels)}", "reference")
        levels.append(int(np.bincount(codes, cases).argmax()) if wanted is None else keys.index(level_key(wanted)))
    return levels


def contrasts_part(prepared: Prepared, estimates: Estimates) -> Part:
    """Ratios of each stratum's risks to those at the reference level of one stratifier, draw by draw.

    Parameters
    ----------
    prepared : Prepared
        Gives the strata and the reference levels.
    estimates : Estimates
        Both risks and the relative risk, for each stratum.

    Returns
    -------
    Part
        The `contrasts` table, with the probability that each ratio exceeds 1, and its figures. Empty with no pairs.
    """
    strata, level = prepared.strata, prepared.settings.level
    row_of = {tuple(codes): row for row, codes in enumerate(strata.codes.tolist())}
    numbers, described, behind = [], [], []
    charts: list[Chart] = []
    for index, (one, reference) in enumerate(zip(strata.by, reference_levels(prepared), strict=True)):
        partner = np.array([row_of.get((*codes[:index], reference, *codes[index + 1 :]), -1) for codes in row_of])
        rows = np.flatnonzero((partner >= 0) & (strata.codes[:, index] != reference))
        if not len(rows):
            continue
        for name in (key for key, own in prepared.exposure.keys(*ANSWERED).items() if own != ("relative_risk", 0)):
            own = estimates[name]
            with np.errstate(divide="ignore", invalid="ignore"):
                ratio = own.draws[rows] / own.draws[partner[rows]]
                higher = (ratio > 1).sum(axis=1) / (~np.isnan(ratio)).sum(axis=1)
            numbers.append(np.column_stack([central_interval(ratio, level), higher]))
            marked = own.marked[rows] | own.marked[partner[rows]]
            described += [
                (row, one.name, one.levels[reference], name, thin) for row, thin in zip(rows, marked, strict=True)
            ]
            behind += [own.counts[row] + own.counts[partner[row]] for row in rows]
        if one.name != strata_chart(prepared).x.column:
            charts.append(_chart(prepared, len(charts) + 1, one.name, one.levels[reference]))
    if not numbers:
        return Part()
    labels = {"compared_by": "Compared by", "against": "Against"}
    about = pd.DataFrame(described, columns=["row", *labels, "quantity", "marked"])
    keys, (*level_column, quantity) = key_labels(about.pop("quantity").tolist())
    about = about.assign(**keys)[["row", *labels, *keys, "marked"]]
    values = pd.DataFrame(np.vstack(numbers), columns=["median", "lower", "upper", "chance_higher"])
    frame = pd.concat([strata.frame.iloc[about.pop("row")].reset_index(drop=True), about, values], axis=1)
    columns = (
        *label_columns(strata),
        *(Column(name, title, Kind.LABEL) for name, title in labels.items()),
        *level_column,
        replace(quantity, title="Ratio of"),
        *interval_columns(level, behind),
        Column("chance_higher", "Probability that it is higher", Kind.POOLED, behind, percent=True),
        Column("marked", "Marked", Kind.POOLED, behind),
    )
    return Part([Table("contrasts", "Contrasts between strata", frame, columns)], charts)


def _chart(prepared: Prepared, number: int, name: str, reference: str) -> Chart:
    main, named = strata_chart(prepared), prepared.exposure.named
    others = tuple(one.name for one in prepared.strata.by if one.name not in (name, main.x.column))
    return replace(
        main,
        name=f"contrast_{number}",
        title=Phrase(f"Risk{'' if named else ' in the exposed'} by ", Label(name), ", against ", Label(reference)),
        table="contrasts",
        y=Axis("median", "Ratio of risks", log=True),
        mark="interval",
        where=showing(prepared, "risk") | {"compared_by": (name,)},
        series=LEVEL if named else name,
        panels=(name, *others) if named else others,
        panel_rows=None,
        details=("chance_higher",),
        reference=1.0,
        in_report=False,
        caption=main.caption.replace("Bands", "Whiskers"),
    )
