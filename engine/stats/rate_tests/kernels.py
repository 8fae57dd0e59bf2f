"""The compiled loops of the two tests. Their tallies are those of `tallies`."""

import math

import numpy as np

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import kernel

NEGLIGIBLE = 1e-20
NODES, WEIGHTS = np.polynomial.legendre.leggauss(32)


@kernel
def log_binomial_tail(trials: Floats, share: Floats, observed: float, at_observed: float) -> float:
    """Compute the exact upper tail of Y, a sum of independent binomials.

    The distribution is tilted until `observed` is near its middle. Then its far ends can be dropped while convolving,
    which keeps the work linear in the events, and nothing underflows.

    Parameters
    ----------
    trials : ndarray, shape (strata,)
        All events in each stratum.
    share : ndarray, shape (strata,)
        The exposed share of its person-time, strictly between 0 and 1.
    observed : float
        The exposed events in all strata.
    at_observed : float
        0.5 for a mid-p value, or 1 for the ordinary exact one.

    Returns
    -------
    float
        The natural log of P(Y > observed) + at_observed × P(Y = observed).
    """
    target, tilt = min(observed, trials.sum() - 0.5), 0.0
    for _ in range(200):
        mean = variance = 0.0
        odds = math.exp(tilt)
        for k in range(len(trials)):
            tilted = share[k] * odds / (1 - share[k] + share[k] * odds)
            mean += trials[k] * tilted
            variance += trials[k] * tilted * (1 - tilted)
        if (tilt == 0 and mean >= target) or abs(target - mean) <= 0.5 * math.sqrt(variance):
            break
        tilt = max(tilt + min(max((target - mean) / variance, -0.7), 1.0), 1e-9)
    size, odds = int(trials.sum()) + 1, math.exp(tilt)
    mass, spare, own = np.zeros(size), np.zeros(size), np.zeros(size)
    mass[0], low, high, log_scale = 1.0, 0, 0, 0.0
    for k in range(len(trials)):
        n, ratio = int(trials[k]), share[k] * odds / (1 - share[k])
        log_scale += n * math.log1p(share[k] * (odds - 1))
        left = right = min(int((n + 1) * ratio / (1 + ratio)), n)
        own[left] = total = 1.0
        while right < n and own[right] > NEGLIGIBLE:
            own[right + 1] = own[right] * ratio * (n - right) / (right + 1)
            right += 1
            total += own[right]
        while left > 0 and own[left] > NEGLIGIBLE:
            own[left - 1] = own[left] * left / (ratio * (n - left + 1))
            left -= 1
            total += own[left]
        spare[low + left : high + right + 1] = 0
        for j in range(left, right + 1):
            weight, into, source = own[j] / total, spare[low + j : high + j + 1], mass[low : high + 1]
            for y in range(len(source)):
                into[y] += weight * source[y]
        mass, spare, low, high = spare, mass, low + left, high + right
        while mass[low] < NEGLIGIBLE:
            low += 1
        while mass[high] < NEGLIGIBLE:
            high -= 1
    tail = 0.0
    for y in range(max(low, int(observed)), high + 1):
        tail += mass[y] * math.exp(tilt * (observed - y)) * (at_observed if y == observed else 1.0)
    return min(math.log(tail) + log_scale - tilt * observed, 0.0)


@kernel
def log_density(difference: float, own_events: Floats, own_time: Floats, events: Floats, time: Floats) -> float:
    """Evaluate the posterior of the rate difference (Holst et al. 2022), on the side where one group's is higher.

    Parameters
    ----------
    difference : float
        By how much that group's rate is higher, in events per unit of time. Not negative.
    own_events : ndarray, shape (strata,)
        That group's events.
    own_time : ndarray, shape (strata,)
        Its person-time.
    events : ndarray, shape (strata,)
        The events of both groups together.
    time : ndarray, shape (strata,)
        Their person-time.

    Returns
    -------
    float
        The natural log of the density, less that at a difference of 0.
    """
    value = 0.0
    for k in range(len(events)):
        term = total = 1.0
        for j in range(int(own_events[k])):
            term *= (own_events[k] - j) * time[k] * difference / ((events[k] - j) * (j + 1))
            total += term
            if total > 1e200:
                value, term, total = value + math.log(total), term / total, 1.0
            elif term < NEGLIGIBLE * total:
                break
        value += math.log(total) - own_time[k] * difference
    return value


@kernel
def integrate_side(
    own_events: Floats, own_time: Floats, events: Floats, time: Floats
) -> tuple[float, float, float, float]:
    """Integrate one side of the posterior of the rate difference, by Gauss-Legendre quadrature around its mode.

    Parameters
    ----------
    own_events : ndarray, shape (strata,)
        The events of the group whose rate is the higher on this side.
    own_time : ndarray, shape (strata,)
        Its person-time.
    events : ndarray, shape (strata,)
        The events of both groups together.
    time : ndarray, shape (strata,)
        Their person-time.

    Returns
    -------
    log_area : float
        The natural log of the area, on the scale of `log_density`.
    mean : float
        The mean size of the difference on this side, in events per unit of time.
    low, high : float
        The sizes between which nearly all of the area lies.
    """
    low, high = 0.0, own_events.sum() / own_time.sum()
    # The density is log-concave, and never narrower than 1 / time.
    while (high - low) * own_time.sum() > 0.5:
        near, far = low + 0.49 * (high - low), low + 0.51 * (high - low)
        if log_density(near, own_events, own_time, events, time) < log_density(far, own_events, own_time, events, time):
            low = near
        else:
            high = far
    mode = (low + high) / 2
    peak, area, moment, ends = log_density(mode, own_events, own_time, events, time), 0.0, 0.0, np.zeros(2)
    for side in range(2):
        step = (2 * side - 1) / own_time.sum()
        while mode + step > 0 and log_density(mode + step, own_events, own_time, events, time) > peak - 40:
            step *= 2
        ends[side] = max(mode + step, 0.0)
        half = (ends[side] - mode) / 2
        for node in range(len(NODES)):
            difference = mode + half * (1 + NODES[node])
            height = math.exp(log_density(difference, own_events, own_time, events, time) - peak)
            piece = abs(half) * WEIGHTS[node] * height
            area, moment = area + piece, moment + difference * piece
    return peak + math.log(area), moment / area, ends[0], ends[1]


@kernel
def log_p_values(
    events: Floats, time: Floats, tested: Ints, published: bool, fewest: float, quick: bool, enough: float
) -> Floats:
    """Test, one-sided and within strata, whether each exposure raises the rate of an outcome.

    Parameters
    ----------
    events : ndarray, shape (strata, columns)
        The tally of events.
    time : ndarray, shape (strata, columns)
        The tally of person-time, in any unit.
    tested : ndarray of int, shape (tests,)
        The columns to test.
    published : bool
        Use the posterior probability of no excess (Holst et al. 2022), in place of the exact conditional mid-p value.
    fewest : float
        The fewest exposed events that are worth a test.
    quick : bool
        Skip a mid-p value where the excess is under one standard deviation, so that p is above 0.05.
    enough : float
        Where Bernstein's upper bound on the log mid-p value is already under this, give that bound.

    Returns
    -------
    ndarray, shape (tests,)
        Natural log p-values. They are 0 where a test is skipped, or the exposed cannot be told from the unexposed.
    """
    found, kept = np.zeros(len(tested)), np.empty((5, len(events)))
    for place, column in enumerate(tested):
        count, observed, expected, variance = 0, 0.0, 0.0, 0.0
        for row in range(len(events)):
            if 0 < time[row, column] < time[row, 0] and (published or events[row, 0] > 0):
                kept[0, count], kept[1, count] = events[row, column], time[row, column]
                kept[2, count], kept[3, count] = events[row, 0], time[row, 0]
                kept[4, count] = share = time[row, column] / time[row, 0]
                observed += events[row, column]
                expected += events[row, 0] * share
                variance += events[row, 0] * share * (1 - share)
                count += 1
        if count == 0 or observed < fewest:
            continue
        n1, t1, n, t, shares = kept[0, :count], kept[1, :count], kept[2, :count], kept[3, :count], kept[4, :count]
        if not published:
            excess = observed - expected
            bound = -(excess**2) / (2 * variance + 2 * excess / 3) if excess > 0 else 0.0
            if bound < enough:
                found[place] = bound
            elif not quick or excess >= math.sqrt(variance):
                found[place] = log_binomial_tail(n, shares, observed, 0.5)
        elif count == 1:
            found[place] = log_binomial_tail(n + 1, shares, observed + 1, 1.0)
        else:
            above, below = integrate_side(n1, t1, n, t)[0], integrate_side(n - n1, t - t1, n, t)[0]
            found[place] = below - np.logaddexp(above, below)
    return found
