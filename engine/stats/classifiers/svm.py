"""A linear support vector machine with C = 1, and one round of backward selection.

`solve` is the method of Fan, Chen and Lin 2005, with shrinking. It takes the same steps as scikit-learn's, because a
borderline patient's side, and so the features selected, can depend on exactly where it stops. Its steps grow with about
the cube of the patients, so selection asks it only about such borderline cases, and otherwise pivots from one exact
optimum to the next (Scheinberg 2006). Kernels that call one another must share a file.
"""

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import helper, kernel

TOLERANCE, TIE = 1e-3, 1e-9
OPTIMAL, FLAT = 1e-7, 1e-9
BORDERLINE = 0.01
"""A score nearer to 0 than this may have the other sign where `solve` stops."""
MOST_RETRACED = 50
"""With more training patients, the exact optimum decides borderline cases too."""


@kernel
def _restore(gram: Floats, top: Floats, weight: Floats, slope: Floats, order: NDArray[np.uint64], active: int) -> None:
    """The slopes of the patients who were set aside."""
    for t in order[active:]:
        slope[t] = 2 * top[t] - 1
        for k in order:
            if abs(weight[k]) == 1:
                slope[t] -= weight[k] * gram[t, k]
        for k in order[:active]:
            if 0 < abs(weight[k]) < 1:
                slope[t] -= weight[k] * gram[t, k]


@kernel
def solve(gram: Floats, negatives: int) -> tuple[Floats, float]:
    """Solve the dual of a soft-margin SVM with C = 1, by sequential minimal optimisation.

    The working set is chosen as in Fan, Chen and Lin 2005. It stops once no pair violates optimality by `TOLERANCE`.

    Parameters
    ----------
    gram : ndarray, shape (patients, patients)
        Inner products of the patients' features, with the negative patients first.
    negatives : int
        How many patients are negative.

    Returns
    -------
    weight : ndarray, shape (patients,)
        Dual coefficients: from 0 to 1 for negative patients, and from -1 to 0 for positive ones.
    offset : float
        The intercept. A patient is predicted negative where ``gram @ weight + offset`` is above 0.
    """
    size = len(gram)
    top, weight, slope, order = np.zeros(size), np.zeros(size), np.full(size, -1.0), np.arange(size).astype(np.uint64)
    top[:negatives], slope[:negatives] = 1.0, 1.0
    # Minus infinity where a weight cannot rise, and where it cannot fall.
    barred, gain, diagonal = np.zeros((2, size)), np.empty(size), np.empty(size)
    for k in range(size):
        barred[int(top[k]), k], diagonal[k] = -np.inf, gram[k, k]
    active, countdown, restored = size, min(size, 1000) + 1, False
    for _ in range(10_000_000):
        countdown -= 1
        if countdown == 0:
            countdown, high, low = min(size, 1000), -np.inf, np.inf
            for t in order[:active]:
                high = max(high, slope[t]) if weight[t] < top[t] else high
                low = min(low, slope[t]) if weight[t] > top[t] - 1 else low
            if not restored and high - low <= 10 * TOLERANCE:
                _restore(gram, top, weight, slope, order, active)
                active, restored = size, True
            place = 0
            while place < active:
                t = order[place]
                if (weight[t] == top[t] and slope[t] > high) or (weight[t] == top[t] - 1 and slope[t] < low):
                    active -= 1
                    while active > place:
                        t = order[active]
                        if not (
                            (weight[t] == top[t] and slope[t] > high) or (weight[t] == top[t] - 1 and slope[t] < low)
                        ):
                            order[active], order[place] = order[place], t
                            break
                        active -= 1
                place += 1
        for attempt in range(2):
            # Written without branches or signed indices, which more than halves the time.
            high, low, best, i, j = -np.inf, np.inf, 0.0, order[0], order[0]
            for t in order[:active]:
                rising = slope[t] + barred[0, t]
                i = t if rising >= high else i
                high = max(high, rising)
            for k in range(size):
                gap = max(high - slope[k] + barred[1, k], 0.0)
                gain[k] = gap * gap / max(diagonal[i] + diagonal[k] - 2 * gram[i, k], 1e-12)
            for t in order[:active]:
                j = t if gain[t] >= best else j
                best, low = max(best, gain[t]), min(low, slope[t] - barred[1, t])
            if high - low >= TOLERANCE:
                countdown = 1 if attempt else countdown
                break
            _restore(gram, top, weight, slope, order, active)
            active = size
        if high - low < TOLERANCE:
            break
        step = (slope[i] - slope[j]) / max(gram[i, i] + gram[j, j] - 2 * gram[i, j], 1e-12)
        both, up, down = weight[i] + weight[j], weight[i] + step, weight[j] - step
        if both > top[i] + top[j] - 1:
            up, down = (top[i], both - top[i]) if up > top[i] else (up, down)
        elif down < top[j] - 1:
            up, down = both - (top[j] - 1), top[j] - 1
        rise, fall, weight[i], weight[j] = up - weight[i], down - weight[j], up, down
        for t in (i, j):
            barred[0, t] = 0.0 if weight[t] < top[t] else -np.inf
            barred[1, t] = 0.0 if weight[t] > top[t] - 1 else -np.inf
        for k in range(size):
            slope[k] -= gram[i, k] * rise + gram[j, k] * fall
    free, total, high, low = 0, 0.0, -np.inf, np.inf
    for t in order:
        if 0 < abs(weight[t]) < 1:
            free, total = free + 1, total + slope[t]
        elif weight[t] == top[t]:
            low = min(low, slope[t])
        else:
            high = max(high, slope[t])
    return weight, total / free if free else (high + low) / 2


@kernel
def _error(gram: Floats, without: Floats, positive: Ints, rows: Ints, trained: int, negatives: int) -> float:
    """In one fold, without one feature. `rows` are its negative and positive training patients, then its test."""
    own, wrong = np.empty((trained, trained)), 0
    for a in range(trained):
        for b in range(trained):
            own[a, b] = gram[rows[a], rows[b]] - without[rows[a]] * without[rows[b]]
    weight, offset = solve(own, negatives)
    for patient in rows[trained:]:
        score = 0.0
        for a in range(trained):
            score += weight[a] * (gram[patient, rows[a]] - without[patient] * without[rows[a]])
        wrong += (score + offset <= 0) != positive[patient]
    return wrong / (len(rows) - trained)


@helper
def _restart(gram: Floats, basis: Ints, inverse: Floats, patient: int) -> int:
    """A basis of one patient. `inverse` is that of the basis's Gram matrix, bordered by the sum of its weights."""
    basis[1] = patient
    inverse[0, 0], inverse[0, 1], inverse[1, 0], inverse[1, 1] = -gram[patient, patient], 1.0, 1.0, 0.0
    return int(np.int64(2))  # a literal would have each helper compiled twice


@helper
def _add_outer(inverse: Floats, vector: Floats, scale: float, size: int) -> None:
    for a in range(size):
        row, own = inverse[a], scale * vector[a]
        for b in range(size):
            row[b] += own * vector[b]


@helper
def _enter(
    gram: Floats,
    limits: Floats,
    weight: Floats,
    basis: Ints,
    inverse: Floats,
    size: int,
    new: int,
    gap: float,
    work: Floats,
) -> int:
    """Move one weight until its slope's `gap` closes or it meets a limit, with the basis kept on the margin."""
    patients, sign, column, follow = len(weight) - 1, np.sign(gap), work[0], work[1]
    while True:
        column[0] = new < patients
        for a in range(size):
            follow[a] = 0.0
        for a in range(size):
            own, row = gram[new, basis[a]] if a else column[0], inverse[a]
            column[a] = own
            for b in range(size):
                follow[b] += own * row[b]
        curvature, step, leaving = gram[new, new], abs(limits[int(sign > 0), new] - weight[new]), -1
        for a in range(size):
            curvature -= column[a] * follow[a]
        if curvature > FLAT and size < len(inverse) and abs(gap) < step * curvature:
            step, leaving = abs(gap) / curvature, 0
        for a in range(1, size):
            rate = -sign * follow[a]
            room = abs(limits[int(rate > 0), basis[a]] - weight[basis[a]])
            if abs(rate) > FLAT and room < step * abs(rate):
                step, leaving = room / abs(rate), a
        weight[new] = weight[new] + sign * step if leaving >= 0 else limits[int(sign > 0), new]
        for a in range(1, size):
            weight[basis[a]] -= sign * step * follow[a]
        if leaving < 0:
            return size
        if leaving == 0:
            basis[size], follow[size] = new, -1.0
            for a in range(size + 1):
                inverse[a, size] = inverse[size, a] = 0.0
            _add_outer(inverse, follow, 1 / curvature, size + 1)
            return size + 1
        weight[basis[leaving]] = limits[int(sign * follow[leaving] < 0), basis[leaving]]
        if size == 2 or (size == 3 and basis[3 - leaving] == patients):
            return _restart(gram, basis, inverse, new)
        for a in range(size):
            column[a] = inverse[leaving, a]
        _add_outer(inverse, column, -1 / column[leaving], size)
        gap, size = gap - sign * step * curvature, size - 1
        basis[leaving] = basis[size]
        for a in range(size + 1):
            inverse[leaving, a] = inverse[size, a]
        for a in range(size):
            inverse[a, leaving] = inverse[a, size]


@helper
def _optimise(
    gram: Floats, limits: Floats, state: Floats, basis: Ints, inverse: Floats, size: int, work: Floats
) -> int:
    """From feasible weights, and their slopes, to the optimum. Returns the basis's size, or 0 if pivoting stalls."""
    weight, slope, before, last = state[0], state[1], work[2], len(gram) - 1
    for k in range(last + 1):
        before[k] = weight[k]
    for _ in range(30 * last):
        offset, new, worst = slope[basis[1] if basis[1] < last else basis[2]], last, OPTIMAL
        if abs(slope[last]) > OPTIMAL and limits[1, last]:
            worst = np.inf
        for k in range(last):
            gap = slope[k] - offset
            gain = max(gap * (weight[k] < limits[1, k]), -gap * (weight[k] > limits[0, k]))
            if gain > worst:
                new, worst = k, gain
        if worst == OPTIMAL:
            return size
        drifted = False
        for a in range(1, size):
            drifted |= basis[a] == new
        if drifted:  # rounding has carried the basis off the margin
            size = _restart(gram, basis, inverse, basis[1] if basis[1] < last else basis[2])
            continue
        size = _enter(gram, limits, weight, basis, inverse, size, new, slope[new] - offset * (new < last), work)
        for k in range(last + 1):
            change = weight[k] - before[k]
            if change != 0:
                before[k], row = weight[k], gram[k]
                for t in range(last + 1):
                    slope[t] -= change * row[t]
    return 0


@helper
def _exact_error(limits: Floats, state: Floats, positive: Ints, rows: Ints, trained: int) -> float:
    """At the optimum; NaN where `solve` should decide."""
    weight, slope, high, low, wrong = state[0], state[1], -np.inf, np.inf, 0
    for k in rows[:trained]:
        high = max(high, slope[k]) if weight[k] < limits[1, k] - OPTIMAL else high
        low = min(low, slope[k]) if weight[k] > limits[0, k] + OPTIMAL else low
    for patient in rows[trained:]:
        score = 1 - 2 * positive[patient] - slope[patient] + (high + low) / 2
        if trained <= MOST_RETRACED and abs(score) < BORDERLINE + abs(low - high) / 2:
            return np.nan
        wrong += (score <= 10 * OPTIMAL) != positive[patient]
    return wrong / (len(rows) - trained)


@kernel
def best_removal(
    plain: Floats, candidates: Floats, positive: Ints, rows: Ints, sizes: Ints, turns: Ints, weights: Floats
) -> tuple[int, Floats]:
    """One step of backward selection: the first feature whose loss leaves the lowest cross-validated error.

    To lose a feature is to hold its coefficient at 0. That is one more constraint, like a last patient who has only
    that feature, no label and no limits, and a few active-set pivots (Scheinberg 2006) take it in.

    Parameters
    ----------
    plain : ndarray, shape (patients, patients)
        The Gram matrix of all the candidates.
    candidates : ndarray, shape (features, patients)
        The features that are left.
    positive : ndarray of int, shape (patients,)
        1 for a positive patient and 0 for a negative one.
    rows : ndarray of int, shape (folds, patients)
        Each fold's negative training patients, then its positive ones, then its test patients.
    sizes : ndarray of int, shape (folds, 2)
        Each fold's number of training patients, and how many of those are negative.
    turns : ndarray of int, shape (folds,)
        The order in which folds are tried. With the hardest first, a candidate that cannot win is dropped early.
    weights : ndarray, shape (folds, patients)
        Feasible dual coefficients to start from. Overwritten with each fold's optimum for all the candidates, or
        with zeros where pivoting stalls.

    Returns
    -------
    chosen : int
        The row of `candidates` to remove.
    errors : ndarray, shape (folds,)
        The proportion of each fold's test patients who are misclassified without it.
    """
    folds, last = len(rows), len(plain)
    room = min(last, len(candidates)) + 5
    gram, limits, states = (
        np.zeros((last + 1, last + 1)),
        np.zeros((folds, 2, last + 1)),
        np.zeros((folds, 2, last + 1)),
    )
    bases, inverses, counts = (
        np.zeros((folds, last + 3), np.int64),
        np.zeros((folds, room, room)),
        np.zeros(folds, np.int64),
    )
    work, state, basis, inverse = np.zeros((3, last + 3)), np.zeros((2, last + 1)), bases[0].copy(), inverses[0].copy()
    for k in range(last):
        for t in range(last):
            gram[k, t] = plain[k, t]
    gram[last, last] = 1.0
    for fold in range(folds):
        for k in rows[fold, : sizes[fold, 0]]:
            limits[fold, 1 - positive[k], k] = 1 - 2 * positive[k]
        for k in range(last):
            slope = 1.0 - 2 * positive[k]
            for t in range(last):
                slope -= plain[k, t] * weights[fold, t]
            states[fold, 0, k], states[fold, 1, k] = weights[fold, k], slope
        size = _restart(gram, bases[fold], inverses[fold], rows[fold, 0])
        counts[fold] = _optimise(gram, limits[fold], states[fold], bases[fold], inverses[fold], size, work)
        limits[fold, 0, last], limits[fold, 1, last] = -np.inf, np.inf
        for k in range(last):
            weights[fold, k] = states[fold, 0, k] if counts[fold] else 0.0

    best, chosen, least, errors = np.inf, 0, np.zeros(folds), np.zeros(folds)
    for candidate in range(len(candidates)):
        total, feature = 0.0, candidates[candidate]
        for k in range(last):
            gram[last, k] = gram[k, last] = feature[k]
        for fold in turns:
            if total >= best - TIE:
                break
            size, error = counts[fold], np.nan
            state[0, last] = state[1, last] = 0.0
            for k in range(last):
                state[0, k], state[1, k] = states[fold, 0, k], states[fold, 1, k]
                state[1, last] -= state[0, k] * feature[k]
            for a in range(size):
                basis[a] = bases[fold, a]
                for b in range(size):
                    inverse[a, b] = inverses[fold, a, b]
            if size and _optimise(gram, limits[fold], state, basis, inverse, size, work):
                error = _exact_error(limits[fold], state, positive, rows[fold], sizes[fold, 0])
            if np.isnan(error):
                error = _error(plain, feature, positive, rows[fold], sizes[fold, 0], sizes[fold, 1])
            errors[fold] = error
            total += error
        if total < best - TIE:
            best, chosen, least = total, candidate, errors.copy()
    return chosen, least
