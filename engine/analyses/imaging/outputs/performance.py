"""The validation as tables and figures."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from obverse.engine.analyses.imaging.model.measures import wilson
from obverse.engine.analyses.imaging.outputs.layout import MODEL, PROTOCOL, SET, WORDS, Key, Results, table_of
from obverse.engine.analyses.imaging.outputs.patients import Tally
from obverse.engine.analyses.imaging.outputs.roc import roc_part
from obverse.engine.results.chart import Axis, Chart
from obverse.engine.results.ledger import Counts
from obverse.engine.results.result import Column, Kind
from obverse.engine.results.summaries import Part, in_order


def performance_part(
    results: Results,
    p_values: Mapping[Key, float],
    main: Key,
    tally: Tally,
    level: float,
) -> Part:
    behind, confusion, rows, ledger = list[Counts](), {}, [], tally.ledger
    for key, own in results.items():
        calls = [int(np.sum(own.predicted_positive & (own.positive == label))) for label in (True, False)]
        confusion[key] = tuple(
            entry for side in (0, 1) for entry in ledger.split(tally.classes[side], (key, side), calls[side])
        )
        # From a single pass, accuracy tells the counts of errors. A mean over repeats does not.
        single_pass = len(own.scores) == 1
        behind.append((*tally.sizes, *confusion[key]) if single_pass else tally.sizes)
        accuracy, *rates = own.accuracy, own.sensitivity, own.specificity
        if not ledger.are_exact(behind[-1]):
            hit, missed, false_alarm, cleared = (ledger.values[entry] for entry in confusion[key])
            rounded = hit / max(hit + missed, 1), cleared / max(cleared + false_alarm, 1)
            rates = list(np.round(rounded if single_pass else rates, 2))
            accuracy = round(float(np.average(rates, weights=np.take(ledger.values, tally.classes))), 2)
        people = np.take(ledger.values, tally.classes) * own.design.classes / np.take(ledger.true, tally.classes)
        limits = [end for rate, size in zip(rates, people, strict=True) for end in wilson(rate, size, level)]
        auc = [tally.told(value) for value in (own.auc, *own.interval(level))]
        rows.append((*key, accuracy, *auc, p_values.get(key, np.nan), *rates, *limits))
    sizes = [tally.sizes] * len(rows)
    columns = (
        *(SET, MODEL, PROTOCOL),
        Column("accuracy", "Accuracy", Kind.RATIO, behind, percent=True),
        # An AUC is a fraction of the pairs of a positive and a negative patient, so its digits tell how many.
        Column("auc", "AUC", Kind.AVERAGE, sizes),
        Column("auc_lower", f"Lower {level * 100:g}%", Kind.AVERAGE, sizes),
        Column("auc_upper", f"Upper {level * 100:g}%", Kind.AVERAGE, sizes),
        Column("permutation_p", "Permutation p", Kind.PUBLIC),
        Column("sensitivity", "Sensitivity", Kind.RATIO, behind, percent=True),
        Column("specificity", "Specificity", Kind.RATIO, behind, percent=True),
        *(
            Column(f"{rate}_{end}", f"{rate[:4].capitalize()}. {word}", Kind.RATIO, behind, percent=True)
            for rate in ("sensitivity", "specificity")
            for end, word in (("lower", "from"), ("upper", "to"))
        ),
    )
    caption = ""
    if any(key[2] == "published" for key in results):
        caption = (
            "Report the nested rows. The published protocol tests on the patients who chose its features, so it is "
            "optimistic even on noise."
        )
    table = table_of("performance", "Performance", rows, columns, caption)
    brief = [column for column in columns if not column.name.startswith(("sens", "spec"))]
    rates_of = [*columns[:3], *sorted((one for one in columns[3:] if one not in brief), key=lambda one: one.name)]
    printed = [
        replace(table, name="discrimination", columns=tuple(brief), in_report=True),
        replace(
            table,
            name="classification",
            title="Sensitivity and specificity",
            columns=tuple(rates_of),
            caption="",
            in_report=True,
        ),
    ]
    aucs = Chart(
        "auc",
        "AUC of each model",
        "performance",
        Axis("feature_set", ""),
        Axis("auc", "AUC", limits=(0, 1.02)),
        "interval",
        lower="auc_lower",
        upper="auc_upper",
        series="protocol",
        panels=("model",),
        words=WORDS,
        details=("accuracy", "permutation_p"),
        reference=0.5,
        caption="An AUC of 0.5 is chance.",
    )
    return Part.join(
        [
            Part([table, *printed]),
            roc_part(results, main, tally, level),
            Part(charts=[aucs]),
            _confusion(confusion[main], main, tally),
        ]
    )


def _confusion(entries: Counts, main: Key, tally: Tally) -> Part:
    cells = [(truth, call) for truth in ("Positive", "Negative") for call in ("Positive", "Negative")]
    rows = [(*cell, tally.ledger.values[entry]) for cell, entry in zip(cells, entries, strict=True)]
    columns = (
        Column("label", "Label", Kind.LABEL),
        Column("predicted", "Predicted", Kind.LABEL),
        Column("patients", "Patients", Kind.COUNT, [(entry, *tally.people) for entry in entries]),
    )
    caption = f"{WORDS[main[1]]}, on patients that it was not fitted to, in a single pass."
    table = table_of("confusion", "Confusion matrix", rows, columns, caption)
    table.frame[["label", "predicted"]] = in_order(table.frame, "label", "predicted")[["label", "predicted"]]
    axes = Axis("predicted", "Predicted"), Axis("patients", "Patients")
    return Part(
        [table],
        [Chart("confusion", table.title, "confusion", *axes, "tile", series="label", key="Label", caption=caption)],
    )
