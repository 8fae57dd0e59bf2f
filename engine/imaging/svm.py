"""A linear support vector machine with C = 1, and one round of backward selection.

The solver is that of Fan, Chen and Lin 2005, with shrinking. It takes the same steps as scikit-learn's, because a
borderline patient's side, and so the features selected, can depend on exactly where it stops.
"""

import numpy as np
from numpy.typing import NDArray

from obverse.engine.compiled import kernel
from obverse.engine.imaging.volume import Floats

type Ints = NDArray[np.int64]

TOLERANCE, TIE = 1e-3, 1e-9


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
    """With the negative patients first. A patient is negative where gram @ weight + offset is above 0."""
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


@kernel
def best_removal(
    gram: Floats, candidates: Floats, positive: Ints, rows: Ints, sizes: Ints, turns: Ints
) -> tuple[int, Floats]:
    """The first feature whose loss leaves the lowest error, and that error in each fold.

    Folds are tried in `turns`, hardest first, so that a candidate that cannot win is dropped early.
    """
    best, chosen, least, errors = np.inf, 0, np.zeros(len(rows)), np.zeros(len(rows))
    for candidate in range(len(candidates)):
        total = 0.0
        for fold in turns:
            if total >= best - TIE:
                break
            errors[fold] = _error(gram, candidates[candidate], positive, rows[fold], sizes[fold, 0], sizes[fold, 1])
            total += errors[fold]
        if total < best - TIE:
            best, chosen, least = total, candidate, errors.copy()
    return chosen, least
