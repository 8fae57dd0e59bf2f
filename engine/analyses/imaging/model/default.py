"""The default classifier's cross-validation, its permutation test, and its test at sites that it never saw."""

import numpy as np

from obverse.engine.analyses.imaging.model.design import Design
from obverse.engine.analyses.imaging.settings import Validation
from obverse.engine.base.arrays import Arrays, Floats, Ints, Mask
from obverse.engine.base.compiled import kernel
from obverse.engine.base.task import Task
from obverse.engine.base.threads import in_threads
from obverse.engine.stats.classifiers.ridge import Ridge

MOST_SITES_LEFT_OUT = 50


@kernel
def _count_pairs(scores: Floats, labels: Mask, site: Ints) -> Floats:
    """For each labelling, which is a row of both: the concordant pairs within sites, and all of them."""
    found = np.zeros((2, len(labels)))
    for own in range(len(labels)):
        for one in np.flatnonzero(labels[own]):
            for other in range(len(site)):
                paired, gap = (site[one] == site[other]) & ~labels[own, other], scores[own, one] - scores[own, other]
                found[0, own] += paired * (0.5 * (gap > 1e-9) + 0.5 * (gap >= -1e-9))
                found[1, own] += paired
    return found


def cross_validate(
    values: Floats, share: Floats, design: Design, settings: Validation, seed: int, name: str, task: Task
) -> Arrays:
    """Repeated cross-validation of kernel ridge regression, with a permutation test of its AUC.

    Normal scores, the sites' means, the penalties and the probabilities all come from a fold's training patients.
    Every permutation meets every fold of every repeat, as the true labels do.

    Parameters
    ----------
    values : ndarray, shape (patients, features)
        In their own units.
    share : ndarray, shape (features,)
        Each feature's part in the kernel.
    design : Design
    settings : Validation
    seed : int
        With one seed every feature set, and the paper's pipeline, meets the same folds.
    name : str
        What progress messages call the feature set.
    task : Task
        For progress and cancellation.

    Returns
    -------
    dict of str to ndarray
        - ``scores`` and ``folds``, shape (repeats, patients): out-of-fold log odds.
        - ``p``, shape (1,): the one-sided permutation p-value.
        - ``knots`` and ``weights``: the fields of the final `RidgeModel`.
        - With sites, ``elsewhere`` and ``left_out``, shape (1, patients): log odds from the other sites, and folds.
    """
    random, positive, site = np.random.default_rng([seed, 2]), design.positive, design.site
    labels = np.column_stack([positive, *(design.permuted(random).positive for _ in range(settings.permutations))])
    folds = np.array(
        [design.folds(settings.folds, np.random.default_rng([seed, 0, own])) for own in range(settings.repeats)]
    )

    def trained(rows: Mask) -> Ridge:
        task.check()
        return Ridge(values[rows], site[rows], design.group[rows], share)

    def tested(rows: Mask) -> tuple[Floats, Floats]:
        ridge = trained(~rows)
        scores = ridge.scores(values[rows], site[rows], ridge.solve(labels[~rows])[0])
        pairs = _count_pairs(np.ascontiguousarray(scores.T), np.ascontiguousarray(labels[rows].T), site[rows])
        # Probabilities are those that a saved model would give. Within a site they keep the scores' order.
        return ridge.model(positive[~rows]).log_odds(values[rows]), pairs

    tests = [(repeat, own == fold) for repeat, own in enumerate(folds) for fold in np.unique(own)]
    scores, pairs = np.zeros(folds.shape), np.zeros((2, labels.shape[1]))
    with in_threads(tested, [rows for _, rows in tests]) as results:
        for done, ((repeat, rows), (own, counted)) in enumerate(zip(tests, results, strict=True), 1):
            scores[repeat, rows], pairs = own, pairs + counted
            task.report(f"Cross-validating {name}", done / len(tests))
    aucs = np.divide(pairs[0], pairs[1], np.full(labels.shape[1], 0.5), where=pairs[1] > 0)
    found = {"scores": scores, "folds": folds, "p": np.array([np.mean(aucs >= aucs[0] - 1e-12)])}
    if design.has_sites:
        left_out, elsewhere = site % MOST_SITES_LEFT_OUT, np.zeros(len(site))
        for rows in left_out == np.unique(left_out)[:, None]:
            # A patient who was seen at two sites is left out of both.
            others = ~np.isin(design.group, design.group[rows])
            if len(np.unique(positive[others])) == 2:
                elsewhere[rows] = trained(others).model(positive[others]).log_odds(values[rows])
        found |= {"elsewhere": elsewhere[None], "left_out": left_out[None]}
    return found | vars(trained(np.ones(len(site), bool)).model(positive))
