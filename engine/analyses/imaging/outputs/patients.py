"""The patients of an imaging study: what became of each row, and how the two labels differ."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from obverse.engine.analyses.imaging.inputs.feature_table import is_measurement
from obverse.engine.analyses.imaging.inputs.prepare import Prepared
from obverse.engine.analyses.imaging.model.batch import Batch, Cohort
from obverse.engine.base.arrays import Floats
from obverse.engine.base.errors import InputError
from obverse.engine.base.wording import figure
from obverse.engine.results.flow import flow_of_people, flow_table
from obverse.engine.results.ledger import PUBLIC, Counts, Ledger
from obverse.engine.results.result import Column, Kind, Table
from obverse.engine.results.summaries import Part

MOST_CATEGORIES, FEWEST_VALUES = 20, 7


class Tally:
    """The result's counts of patients."""

    def __init__(self, prepared: Prepared, cohort: Cohort, ledger: Ledger) -> None:
        self.ledger, self.restricted = ledger, prepared.source.restricted
        self.rows = ledger.people(prepared.data, self.restricted)
        self.patients, labels = self.rows.take(cohort.rows.index.to_numpy()), cohort.rows["label"].to_numpy()
        self.classes = tuple(self.patients.count(labels == label) for label in (1, 0))
        self.everyone = self.patients.count()
        self.enough = (self.patients.at_least(cohort.rows["group"].nunique()),)
        # Many lesions may be those of few people.
        self.people = tuple(map(self.patients.at_least, cohort.design.classes)) if cohort.design.has_groups else ()
        self.sizes = (*self.classes, *self.people)
        """What a measure of performance rests on."""
        self._within_sites = cohort.design.has_sites

    def told(self, auc: float) -> float:
        """Within sites an AUC is a fraction of each site's pairs, so its digits would tell a small site's size."""
        return round(auc, 2) if self.restricted and self._within_sites else auc


def rows_part(prepared: Prepared, batch: Batch, cohort: Cohort, tally: Tally) -> Part:
    rows, failed = prepared.rows, batch.facts["problem"] != ""
    used, sequences = rows["patient"].isin(cohort.rows["patient"]), rows["sequence"].nunique()
    unlabelled = ~used & ~failed & rows["label"].isna() & bool(prepared.source.label and not prepared.model)
    unscored = rows["patient"].isin(cohort.unscored)
    lost = {
        "Could not be used": failed,
        "No label": unlabelled,
        "Lacks another sequence": ~used & ~failed & ~unlabelled & ~unscored,
        "Far outside the model's range": unscored,
    }
    fates = [(reason, tally.rows.count(own.to_numpy())) for reason, own in lost.items()]
    copies = tally.rows.tally(pd.factorize(rows["sequence"].where(used))[0], sequences)
    for copy in copies:  # each patient has a row for each sequence
        tally.ledger.equate(copy, [tally.everyone])
    fates.append(("Used", tally.ledger.total(copies)))
    tables = [flow_table(flow_of_people("Images" if prepared.cases else "Features", tally.rows, fates))]
    if prepared.cases:
        keys = ["patient", "sequence"] if rows["sequence"].any() else ["patient"]
        names = rows[keys].rename(columns={"patient": "id"})
        facts = (
            batch.facts.astype({"aligned": bool})
            .drop(columns=["flat", "axes", "not_mr"])
            .assign(edited=[bool(case.edited) for case in prepared.cases])
        )
        titles = {
            "id": "Patient",
            "sequence": "Sequence",
            "voxels": "Voxels",
            "levels": "Grey levels",
            "aligned": "Mask aligned",
            "problem": "Problem",
            "edited": "Edited",
        }
        for name, title, frame in (
            ("regions", "Regions", names.join(facts)),
            ("features", "Features", names.join(batch.features)[~failed]),
        ):
            columns = tuple(Column(own, titles.get(own, own), Kind.RECORD) for own in frame.columns)
            tables.append(Table(name, title, frame.reset_index(drop=True), columns))
    return Part(tables)


def _compare_continuous(groups: list[Floats], digits: int) -> tuple[str, list[str], str, float]:
    """`digits` are those of the quartiles, each of which can be one patient's own value."""
    from scipy import stats

    if min(map(len, groups)) < 2:
        return "", ["", ""], "", np.nan
    if all(np.ptp(own) and stats.kstest(stats.zscore(own, ddof=1), "norm").pvalue >= 0.05 for own in groups):
        return (
            "mean ± SD",
            [f"{figure(own.mean())} ± {figure(own.std(ddof=1))}" for own in groups],
            "t",
            stats.ttest_ind(*groups).pvalue,
        )
    texts = [
        "{} ({} to {})".format(*(figure(value, digits) for value in np.quantile(own, [0.5, 0.25, 0.75])))
        for own in groups
    ]
    return "median (IQR)", texts, "Mann-Whitney", stats.mannwhitneyu(*groups).pvalue


def _characteristic_rows(
    prepared: Prepared, cohort: Cohort, tally: Tally, name: str
) -> Iterator[tuple[tuple[object, ...], Counts, Counts, Counts, Counts]]:
    """Rows, each with the counts behind its label, its two cells and its test."""
    from scipy import stats

    data, own = prepared.data, [cohort.rows.index[cohort.rows["label"] == label] for label in (1, 0)]
    labels = data.labels(name)
    if is_measurement(data, name) and len(labels.categories) >= FEWEST_VALUES:
        groups = [values[np.isfinite(values)] for values in (data.numbers(name)[rows] for rows in own)]
        known = (*tally.classes, tally.patients.at_least(min(map(len, groups))))
        summary, texts, test, p = _compare_continuous(groups, 2 if tally.restricted else 3)
        yield (name, summary, *texts, test, p), PUBLIC, known, known, known
        return
    if len(labels.categories) > MOST_CATEGORIES:
        if name not in prepared.source.describe:
            return
        raise InputError(f"'{name}' has too many categories to describe.", data.field("describe"))
    levels = [*labels.categories, "Missing"]
    entries = np.array(
        [tally.rows.take(rows.to_numpy()).tally(labels.codes[rows] % len(levels), len(levels)) for rows in own]
    )
    counts, occurs = np.take(tally.ledger.values, entries), np.take(tally.ledger.true, entries).any(axis=0)
    tested, test, p = counts[:, :-1][:, occurs[:-1]], "", np.nan
    if tested.shape[1] == 2:
        test, p = "Fisher", stats.fisher_exact(tested).pvalue
    elif tested.shape[1] > 2:
        method = stats.MonteCarloMethod(99_999, rng=np.random.default_rng(prepared.settings.seed))
        test, p = "Fisher-Freeman-Halton", stats.fisher_exact(tested, method=method).pvalue
    for place in sorted(np.flatnonzero(occurs), key=lambda place: (place == len(levels) - 1, levels[place])):
        positive, negative = entries[:, place].tolist()
        behind = (
            (tally.ledger.total((positive, negative)),),
            (positive,),
            (negative,),
            tuple(entries[:, occurs].ravel().tolist()),
        )
        yield (name, levels[place], *map(str, counts[:, place]), test, p), *behind
        test, p = "", np.nan


def patients_table(prepared: Prepared, cohort: Cohort, tally: Tally) -> Table:
    sizes = (
        "Lesions" if cohort.design.has_groups else "Patients",
        "",
        *(str(tally.ledger.values[entry]) for entry in tally.classes),
        "",
        np.nan,
    )
    source = prepared.source
    names = dict.fromkeys(filter(None, (*source.describe, *source.covariates, source.site)))
    described = (row for name in names for row in _characteristic_rows(prepared, cohort, tally, name))
    rows, label, positive, negative, test = zip(
        (sizes, PUBLIC, tally.sizes[::2], tally.sizes[1::2], PUBLIC), *described, strict=True
    )
    columns = (
        Column("variable", "Variable", Kind.LABEL),
        Column("level", "Level", Kind.LABEL, label),
        Column("positive", "Positive", Kind.RATIO, positive),
        Column("negative", "Negative", Kind.RATIO, negative),
        Column("test", "Test", Kind.LABEL),
        Column("p", "P", Kind.RATIO, test),
    )
    return Table(
        "patients", "Patients", pd.DataFrame(rows, columns=[one.name for one in columns]), columns, in_report=True
    )
