"""ROC curves of the headline's features."""

from dataclasses import replace

import numpy as np

from obverse.engine.analyses.imaging.outputs.layout import MODEL, PROTOCOL, SET, WORDS, Key, Results, table_of
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.results.chart import Axis, Chart, Scores
from obverse.engine.results.result import Column, Kind
from obverse.engine.results.summaries import Part


def roc_part(results: Results, main: Key, tally: Tally, level: float) -> Part:
    grid, means, folds = np.linspace(0, 1, 51), [], []
    nested = main[2] == "nested"
    for (features, model, protocol), own in results.items():
        if features != main[0] or protocol == "other_sites":
            continue
        curves, weights, repeats = own.roc_curves(grid)
        if protocol == "nested":
            limits = np.quantile(curves, [(1 - level) / 2, (1 + level) / 2], axis=0)
            folds += [
                (model, fold + 1, *row)
                for fold in np.flatnonzero(repeats == 0)
                for row in zip([0, *grid, 1], [0, *curves[fold], np.nan], strict=True)
            ]
        else:
            limits = np.full((2, len(grid)), np.nan)
        means += [
            (model, protocol, 0.0, 0.0, np.nan, np.nan),
            *((model, protocol, *row) for row in zip(grid, np.average(curves, 0, weights), *limits, strict=True)),
        ]
    # Each step of a curve from a single pass is one patient.
    steps = Kind.RECORD if tally.restricted else Kind.PUBLIC
    rates = (
        Column("false_positive", "False-positive rate", Kind.PUBLIC),
        Column("sensitivity", "Sensitivity", Kind.PUBLIC),
    )
    band = Column("lower", "Lower", Kind.PUBLIC), Column("upper", "Upper", Kind.PUBLIC)
    single = (MODEL, PROTOCOL, rates[0], Column("sensitivity", "Sensitivity", steps), *band)
    sizes = [tally.sizes] * sum(row[1] == main[2] for row in means)
    columns = (*single[:3], *(replace(column, kind=Kind.AVERAGE, counts=sizes) for column in (rates[1], *band)))
    tables = [
        table_of(
            "roc",
            "ROC curves",
            [row for row in means if row[1] == main[2]],
            columns if nested else single,
            plot_only=True,
        ),
        table_of(
            "roc_published",
            "ROC curves as published",
            [row for row in means if row[1] != main[2]],
            single,
            plot_only=True,
        ),
        table_of(
            "roc_folds",
            "ROC curves of single folds",
            folds,
            (MODEL, Column("fold", "Fold", steps), *rates),
            plot_only=True,
        ),
    ]
    axes = (
        Axis("false_positive", "1 − specificity", limits=(0, 1)),
        Axis("sensitivity", "Sensitivity", limits=(0, 1.01)),
    )
    overlays = (
        Chart("", "", "roc_published", *axes, "line", series="protocol", panels=("model",), words=WORDS),
        Chart("", "", "roc_folds", *axes, "line", panels=("model",), words=WORDS, key="Folds of the first repeat"),
    )
    filled = {table.name: table for table in tables if len(table.frame)}
    cells = "folds and sites" if results[main].design.has_sites else "folds"
    caption = f"The mean over {cells}. The band holds {level * 100:g}% of their single curves."
    several_sets = len({key[0] for key in results}) > 1
    chart = Chart(
        "roc",
        f"ROC curves: {WORDS.get(main[0], main[0])}" if several_sets else "ROC curves",
        "roc",
        *axes,
        "line",
        lower="lower",
        upper="upper",
        series="protocol",
        panels=("model",),
        words=WORDS,
        reference="diagonal",
        caption=caption * nested,
        overlays=tuple(one for one in overlays if one.table in filled),
        scores=Scores("performance", "auc", "AUC", {SET.name: main[0]}),
    )
    return Part(list(filled.values()), [chart])
