"""Which features a classifier leans on."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.model.batch import Cohort
from obverse.engine.analyses.imaging.outputs.layout import SET, WORDS, table_of
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.base.arrays import Arrays, Floats
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.result import Column, Kind
from obverse.engine.results.summaries import Part, in_order

SHOWN = 15


def _short(name: str) -> str:
    for long, short in {
        "wavelet-": "",
        "original_": "",
        "firstorder_": "",
        "GrayLevel": "GL",
        "Emphasis": "Emph",
        "NonUniformity": "NU",
        "Dependence": "Dep",
        "Normalized": "Norm",
        "_": " ",
    }.items():
        name = name.replace(long, short)
    return name


def weights_part(features: pd.DataFrame, weights: Floats, tally: Tally) -> Part:
    """The default classifier's largest."""
    ranked = sorted(zip(features.columns, weights, strict=False), key=lambda own: (-round(abs(own[1]), 12), own[0]))
    rows = [(f"{place}. {_short(name)}", weight, name) for place, (name, weight) in enumerate(ranked[:SHOWN], 1)]
    columns = (
        Column("feature", "Feature", Kind.LABEL),
        Column("weight", "Weight", Kind.AVERAGE, [tally.sizes] * len(rows)),
        Column("name", "Name", Kind.LABEL),
    )
    table = table_of("weights", "Largest weights", rows, columns, plot_only=True)
    table.frame["feature"] = in_order(table.frame, "feature")["feature"]
    axes = Axis("feature", ""), Axis("weight", "Log odds per SD of normal score")
    caption = "Features that go together share their weight, so no one of them is thereby shown to matter."
    chart = Chart(
        "weights",
        table.title,
        "weights",
        *axes,
        "interval",
        "The fit",
        horizontal=True,
        details=("name",),
        reference=0,
        caption=caption,
    )
    return Part([table], [chart])


def selection_part(cohort: Cohort, fits: Mapping[str, Arrays], tally: Tally) -> Part:
    """What the paper's pipeline chose, how steadily, and how alike those are."""
    path, chosen = [], []
    for name, fit in fits.items():
        names, order = cohort.sets[name].columns, fit["order"]
        path += [
            (name, len(order) - step, names[order[step - 1]], fit["accuracy"][step]) for step in range(1, len(order))
        ]
        folds = len(fit["nested_folds"]) * len(np.unique(fit["nested_folds"]))
        ranked = [
            one
            for one in np.argsort(-fit["times_chosen"], kind="stable")
            if fit["times_chosen"][one] or one in fit["chosen"]
        ]
        chosen += [(name, names[one], fit["times_chosen"][one] / folds, bool(one in fit["chosen"])) for one in ranked]
    main = list(fits)[-1]
    top = [row for row in chosen if row[0] == main][:SHOWN]
    shorts = [f"{place}. {_short(row[1])}" for place, row in enumerate(top, 1)]
    alike = cohort.sets[main][[row[1] for row in top]].corr().to_numpy()
    feature, share = Column("feature", "Feature", Kind.LABEL), Column("share", "Chosen in", Kind.PUBLIC, percent=True)
    path_columns = (
        SET,
        Column("left", "Features left", Kind.PUBLIC),
        Column("removed", "Removed", Kind.LABEL),
        # From a single pass, it tells how many patients were misclassified, and each step which way one more fell.
        Column("accuracy", "Inner accuracy", Kind.RECORD if tally.restricted else Kind.PUBLIC, percent=True),
    )
    tables = [
        table_of("selection_path", "Selection path", path, path_columns),
        table_of(
            "selected",
            "How often features were chosen",
            chosen,
            (SET, feature, share, Column("final", "In the final model", Kind.PUBLIC)),
        ),
        table_of(
            "most_chosen",
            "Most chosen features",
            [(short, row[2], not row[3], row[1]) for short, row in zip(shorts, top, strict=True)],
            (
                feature,
                share,
                Column("dropped", "Not in the final model", Kind.PUBLIC),
                Column("name", "Name", Kind.LABEL),
            ),
            plot_only=True,
        ),
        table_of(
            "correlations",
            "Correlations",
            [(shorts[a], str(b + 1), alike[a, b]) for a, b in np.ndindex(alike.shape)],
            (feature, Column("other", "With", Kind.LABEL), Column("r", "r", Kind.AVERAGE, [tally.enough] * alike.size)),
            plot_only=True,
        ),
    ]
    for table, labels in ((tables[2], ["feature"]), (tables[3], ["feature", "other"])):
        table.frame[labels] = in_order(table.frame, *labels)[labels]
    charts = [
        Chart(
            "selection_path",
            "Selection path",
            "selection_path",
            Axis("left", "Features left"),
            Axis("accuracy", "Inner accuracy (%)", 100, from_zero=False),
            "line",
            "The fit",
            series="feature_set",
            words=WORDS,
            details=("removed",),
            caption="Backward selection on all patients, from right to left. Its accuracy rises even on noise.",
        ),
        Chart(
            "most_chosen",
            "Most chosen features",
            "most_chosen",
            Axis("feature", ""),
            Axis("share", "Training folds that chose it (%)", 100, limits=(0, 102)),
            "interval",
            "The fit",
            horizontal=True,
            marked="dropped",
            marked_as="Not in the final model",
            details=("name",),
            caption="A feature that few folds chose is unlikely to be chosen again in new patients.",
        ),
        Chart(
            "correlations",
            "Correlations of the most chosen features",
            "correlations",
            Axis("other", "Feature"),
            Axis("r", "Pearson's r", limits=(-1, 1)),
            "tile",
            "The fit",
            series="feature",
        ),
    ]
    filled = {table.name for table in tables if len(table.frame)}
    return Part(tables, [chart for chart in charts if chart.table in filled])
