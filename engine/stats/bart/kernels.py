"""One chain's sweeps. These kernels share a file because numba's cache does not notice changes in other files.

A step takes a group of trees and integrates out all their leaves together, under a normal approximation to the
likelihood. It moves the trees, draws their leaves, and then accepts or rejects all of that by the true likelihood.
The moves are chosen independently of one another, so the step is reversible under the approximation, which is what
makes that last Metropolis-Hastings test exact.
"""

import math

import numpy as np

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.compiled import count_bits, helper, lean_kernel
from obverse.engine.stats.bart.arrays import (
    FULL,
    LEAF,
    LOG_REACH,
    LOG_STEPS,
    MAX_NODES,
    ROUGHNESS,
    ROUGHNESS_SCALE,
    SLOPE,
    SLOPE_MEAN,
    SLOPE_SD,
    SLOPE_SLOT,
    SLOTS,
    WORD,
    Bits,
    Chain,
    Exchange,
    Forests,
    Leaves,
    Likelihood,
    Prior,
    Shape,
    Trial,
)

REGROW, SHIFT, SWAP = 0.6, 0.2, 0.1
"""The chances of three kinds of move. The rest of the time a node draws a new rule and keeps its subtree."""
SCALE_MOVES = 8
"""Proposals for the slope and the roughness in each sweep."""


@helper
def _uniform(random: Bits) -> float:
    """SplitMix64, on (0, 1)."""
    random[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = random[0]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float((bits ^ (bits >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


@helper
def _normal(random: Bits) -> float:
    return math.sqrt(-2 * math.log(_uniform(random))) * math.cos(2 * math.pi * _uniform(random))


@helper
def _cuts_left(prior: Prior, shape: Shape, node: int, column: int) -> tuple[int, int]:
    """The range of a column's rules that the node's ancestors leave open."""
    low, high = prior.first[column], prior.first[column + 1]
    while node > 0:
        parent = shape.parent[node]
        rule = shape.rules[parent]
        if low <= rule < high:
            if node == parent + 1:
                high = rule
            else:
                low = rule + 1
        node = parent
    return low, high


@helper
def _attach(prior: Prior, shape: Shape, node: int) -> float:
    """Find the node's place from the nodes before it, and return its prior chance of splitting."""
    if node > 0:
        parent = node - 1
        if shape.rules[parent] == LEAF:
            while shape.parent[parent] != parent - 1:
                parent = shape.parent[parent]
            parent -= 1
        shape.parent[node] = parent
        shape.depth[node] = shape.depth[parent] + 1
        column = prior.column[shape.rules[parent]]
        low, high = _cuts_left(prior, shape, node, column)
        shape.spent[node] = shape.spent[parent] + (prior.weight[column] if low == high else 0)
    return float(prior.split[shape.depth[node]]) if shape.spent[node] < prior.total else 0.0


@helper
def _subtree_prior(prior: Prior, shape: Shape, start: int, end: int) -> tuple[float, float]:
    """Attach these nodes. Returns their prior probability, and its ratio to their chance of being regrown."""
    chance = odds = 1.0
    for node in range(start, end):
        split, rule = _attach(prior, shape, node), shape.rules[node]
        if rule == LEAF:
            chance *= 1 - split
        else:
            column = prior.column[rule]
            low, high = _cuts_left(prior, shape, node, column)
            if not low <= rule < high:
                return 0.0, 0.0
            columns = (prior.total - shape.spent[node]) / prior.weight[column]
            chance *= split / (columns * (high - low))
            odds /= columns * prior.proposal_chance[column]
    return chance, odds


@helper
def _draw_rule(prior: Prior, shape: Shape, node: int, random: Bits) -> int:
    """LEAF if the column drawn has no cut left."""
    low, high = _cuts_left(
        prior, shape, node, prior.proposal_columns[int(_uniform(random) * len(prior.proposal_columns))]
    )
    return low + int(_uniform(random) * (high - low)) if low < high else LEAF


@helper
def _subtree_end(rules: Ints, node: int) -> int:
    unfinished = 1
    while unfinished:
        unfinished += -1 if rules[node] == LEAF else 1
        node += 1
    return node


@helper
def _propose(prior: Prior, shape: Shape, size: int, node: int, end: int, random: Bits) -> tuple[int, float]:
    """Rewrite the subtree from `node` to `end`. Returns its new end, and the prior ratio times the proposal ratio."""
    rules, rule, kind = shape.rules, shape.rules[node], _uniform(random)
    if rule == LEAF and kind >= REGROW:
        return end, 0.0
    before, regrown = _subtree_prior(prior, shape, node, end)
    if kind < REGROW:
        # Nodes split as they do in the prior, so this one move grows, prunes and replaces.
        unfinished, at = 1, node
        while unfinished:
            if at + size - end >= MAX_NODES:
                return end, 0.0
            if _uniform(random) < _attach(prior, shape, at):
                rules[at] = _draw_rule(prior, shape, at, random)
                if rules[at] == LEAF:
                    return end, 0.0
                unfinished += 1
            else:
                rules[at] = LEAF
                unfinished -= 1
            at += 1
        if rule == LEAF and at == end:
            return end, 0.0
        return at, _subtree_prior(prior, shape, node, at)[1] / regrown * size / (size + at - end)
    column, odds = prior.column[rule], 1.0
    low, high = _cuts_left(prior, shape, node, column)
    if kind < REGROW + SHIFT:
        distance = int(math.exp(_uniform(random) * math.log(1 + (high - low) / 4)))
        rules[node] = rule + distance if _uniform(random) < 0.5 else rule - distance
        if not low <= rules[node] < high:
            return end, 0.0
    elif kind < REGROW + SHIFT + SWAP:
        child = node + 1 if _uniform(random) < 0.5 else _subtree_end(rules, node + 1)
        if rules[child] == LEAF:
            return end, 0.0
        rules[node], rules[child] = rules[child], rule
    else:
        rules[node] = _draw_rule(prior, shape, node, random)
        if rules[node] == LEAF or rules[node] == rule:
            return end, 0.0
        odds = prior.proposal_chance[column] / (high - low)
        column = prior.column[rules[node]]
        low, high = _cuts_left(prior, shape, node, column)
        odds *= (high - low) / prior.proposal_chance[column]
    return end, odds * _subtree_prior(prior, shape, node, end)[0] / before


@helper
def _load(prior: Prior, shape: Shape, rules: Ints, size: int, attached: int) -> None:
    for node in range(size):
        shape.rules[node] = rules[node]
    for node in range(attached):
        _attach(prior, shape, node)


@helper
def _find_members(cells: Likelihood, shape: Shape, start: int, end: int, members: Bits) -> None:
    """The cells of each leaf among these nodes."""
    leaf = 0
    for node in range(start, end):
        if shape.rules[node] == LEAF:
            inside = members[leaf]
            for word in range(len(inside)):
                inside[word] = cells.occupied[word]
            child = node
            while child > 0:
                parent = shape.parent[child]
                left = cells.left[shape.rules[parent]]
                flip = np.uint64(0) if child == parent + 1 else FULL
                for word in range(len(inside)):
                    inside[word] &= left[word] ^ flip
                child = parent
            leaf += 1


@helper
def _add_to_members(fit: Floats, shared: Floats, word: int, inside: np.uint64, value: float) -> None:
    """What every cell of a word gains waits in `shared`."""
    if inside == FULL:
        shared[word] += value
    elif inside:
        part = fit[word * WORD :]
        for bit in range(WORD):
            part[bit] += value if inside & (np.uint64(1) << np.uint64(bit)) else 0.0


@helper
def _share_out(fit: Floats, shared: Floats) -> None:
    for word in range(len(shared)):
        part, value = fit[word * WORD :], shared[word]
        for bit in range(WORD):
            part[bit] += value
        shared[word] = 0.0


@helper
def _sum_members(values: Floats, word: int, inside: np.uint64) -> float:
    total, part = 0.0, values[word * WORD :]
    for bit in range(WORD):
        total += part[bit] if inside & (np.uint64(1) << np.uint64(bit)) else 0.0
    return total


@helper
def _add(total: Floats, scale: float, vector: Floats, width: int) -> None:
    for slot in range(width):
        total[slot] += scale * vector[slot]


@helper
def _dot(first: Floats, second: Floats, width: int) -> float:
    total = 0.0
    for slot in range(width):
        total += first[slot] * second[slot]
    return total


@helper
def _measure(
    cells: Likelihood, trial: Trial, precision: float, leaves: Leaves, change: Exchange, leaf: int, width: int
) -> None:
    """A new leaf's weight, linear term, overlap with the present leaves, and the covariance times that overlap."""
    overlap, update, listed = change.overlap[leaf], change.updates[leaf], change.listed
    weight = linear = lean = 0.0
    for word in range(len(cells.weight)):
        inside = change.members[leaf, word]
        if inside:
            each, members = cells.weight[word], leaves.members[word]
            weight += each * count_bits(inside)
            for slot in range(width):
                overlap[slot] += each * count_bits(inside & members[slot])
            linear += trial.word_linear[word] if inside == FULL else _sum_members(trial.linear, word, inside)
            if len(cells.lean):
                lean += each * (
                    cells.word_lean[word] if inside == FULL else _sum_members(cells.place_lean, word, inside)
                )
    overlap[SLOPE_SLOT] += math.sqrt(precision) * lean
    change.weight[leaf], change.linear[leaf] = weight, linear
    count = 0
    for slot in range(width):
        listed[count] = slot
        count += overlap[slot] != 0
    for spare in range(4):
        listed[count + spare] = change.new[leaf]  # a free slot, which adds nothing
    for at in range(0, count, 4):
        i, j, k, m = listed[at], listed[at + 1], listed[at + 2], listed[at + 3]
        a, b, c, d = leaves.covariance[i], leaves.covariance[j], leaves.covariance[k], leaves.covariance[m]
        wa, wb, wc, wd = overlap[i], overlap[j], overlap[k], overlap[m]
        for slot in range(width):
            update[slot] += wa * a[slot] + wb * b[slot] + wc * c[slot] + wd * d[slot]


@helper
def _find_slots(leaves: Leaves, change: Exchange, new: int, width: int) -> int:
    """Choose free slots for the new leaves. Returns how many slots loops must cover, or 0 if there is no room."""
    found = 0
    for slot in range(SLOTS):
        if not leaves.taken[slot]:
            change.new[found] = slot
            found += 1
            if found == new:
                return max(width, (slot + 16) // 16 * 16)
    return 0


@helper
def _log_marginal_ratio(
    cells: Likelihood, trial: Trial, precision: float, leaves: Leaves, change: Exchange, new: int, old: int, width: int
) -> float:
    """The log ratio of marginal likelihoods for an exchange: add each new leaf, then condition each old one on 0."""
    mean, updates = change.mean, change.updates
    for slot in range(width):
        mean[slot] = leaves.mean[slot]
    implied, most = -1, -1
    for leaf in range(new):
        overlap, update, words = change.overlap[leaf], updates[leaf], 0
        for slot in range(width):
            overlap[slot] = update[slot] = 0.0
        for word in range(len(cells.weight)):
            words += change.members[leaf, word] != 0
        if old and words > most:
            implied, most = leaf, words
    for leaf in range(new):
        if leaf != implied:
            _measure(cells, trial, precision, leaves, change, leaf, width)
    if old:
        # The costliest new leaf is what the others leave of the old ones.
        overlap, update, weight, linear = change.overlap[implied], updates[implied], 0.0, 0.0
        for leaf in range(old):
            slot = change.old[leaf]
            _add(overlap, 1.0, leaves.overlap[slot], width)
            _add(update, -precision, leaves.covariance[slot], width)
            update[slot] += 1
            weight += leaves.overlap[slot, slot]
            linear += leaves.linear[slot]
        for leaf in range(new):
            if leaf != implied:
                _add(overlap, -1.0, change.overlap[leaf], width)
                _add(update, -1.0, updates[leaf], width)
                weight -= change.weight[leaf]
                linear -= change.linear[leaf]
        change.weight[implied], change.linear[implied] = weight, linear

    squares, volume = 0.0, 1.0
    for leaf in range(new + old):
        update = updates[leaf]
        if leaf < new:
            overlap = change.overlap[leaf]
            for earlier in range(leaf):
                _add(update, _dot(updates[earlier], overlap, width), updates[earlier], width)
            spread = change.weight[leaf] + precision - _dot(overlap, update, width)
            gap = change.linear[leaf] - _dot(overlap, mean, width)
            update[change.new[leaf]] = -1.0
            squares += gap * gap / spread
            volume *= spread / precision
        else:
            gone = change.old[leaf - new]
            row = leaves.covariance[gone]
            for slot in range(width):
                update[slot] = row[slot]
            for earlier in range(leaf):
                share = updates[earlier, gone]
                _add(update, share if earlier < new else -share, updates[earlier], width)
            spread, gap = update[gone], mean[gone]
            squares -= gap * gap / spread
            volume *= spread * precision
        scale = 1 / math.sqrt(spread)
        for slot in range(width):
            update[slot] *= scale
        _add(mean, -gap * scale, update, width)
    return (squares - math.log(volume)) / 2


@helper
def _exchange(leaves: Leaves, change: Exchange, new: int, old: int, width: int) -> None:
    """Carry out the exchange that `_log_marginal_ratio` last evaluated."""
    updates, count = change.updates, new + old
    for spare in range(count, (count + 3) // 4 * 4):
        for slot in range(width):
            updates[spare, slot] = 0.0
    for at in range(0, count, 4):
        a, b, c, d = updates[at], updates[at + 1], updates[at + 2], updates[at + 3]
        for other in range(width):
            wa = a[other] if at < new else -a[other]
            wb = b[other] if at + 1 < new else -b[other]
            wc = c[other] if at + 2 < new else -c[other]
            wd = d[other] if at + 3 < new else -d[other]
            if wa != 0 or wb != 0 or wc != 0 or wd != 0:
                row = leaves.covariance[other]
                for slot in range(width):
                    row[slot] += wa * a[slot] + wb * b[slot] + wc * c[slot] + wd * d[slot]
    for slot in range(width):
        leaves.mean[slot] = change.mean[slot]
    for leaf in range(new):
        slot = change.new[leaf]
        for other in range(width):
            leaves.overlap[slot, other] = leaves.overlap[other, slot] = change.overlap[leaf, other]
        for word in range(len(leaves.members)):
            leaves.members[word, slot] = change.members[leaf, word]
        leaves.taken[slot], leaves.linear[slot] = 1, change.linear[leaf]
    for leaf in range(new):
        leaves.overlap[change.new[leaf], change.new[leaf]] = change.weight[leaf]
    for leaf in range(old):
        _free(leaves, change.old[leaf], width)


@helper
def _free(leaves: Leaves, slot: int, width: int) -> None:
    for other in range(width):
        leaves.overlap[slot, other] = leaves.overlap[other, slot] = 0.0
        leaves.covariance[slot, other] = leaves.covariance[other, slot] = 0.0
    for word in range(len(leaves.members)):
        leaves.members[word, slot] = 0
    leaves.taken[slot], leaves.mean[slot] = 0, 0.0


@helper
def _draw_leaves(leaves: Leaves, normals: Floats, width: int, random: Bits) -> None:
    """Turn the mean into a draw, and the covariance into its Cholesky factor."""
    for slot in range(width):
        normals[slot] = 0.0
        if leaves.taken[slot]:
            row = leaves.covariance[slot]
            for other in range(slot):
                if leaves.taken[other]:
                    above = leaves.covariance[other]
                    row[other] = (row[other] - _dot(row, above, other)) / above[other]
            row[slot] = math.sqrt(row[slot] - _dot(row, row, slot))
            normals[slot] = _normal(random)
            leaves.mean[slot] += _dot(row, normals, slot + 1)


@helper
def _log_importance_weight(cells: Likelihood, fit: Floats, by_place: Floats) -> float:
    """The true log likelihood less its normal approximation: in all, and written to `by_place`."""
    total = 0.0
    for word in range(len(cells.weight)):
        half_weight = cells.weight[word] / 2
        for place in range(np.uint64(word * WORD), np.uint64((word + 1) * WORD)):
            value = fit[place]
            position = ((value if abs(value) < LOG_REACH else math.copysign(LOG_REACH, value)) + LOG_REACH) * LOG_STEPS
            piece = np.uint32(position)
            along, cubic = position - piece, cells.log_cdf[piece]
            exposed = cubic[3, 0] + along * (cubic[2, 0] + along * (cubic[1, 0] + along * cubic[0, 0]))
            unexposed = cubic[3, 1] + along * (cubic[2, 1] + along * (cubic[1, 1] + along * cubic[0, 1]))
            true = cells.exposed[place] * exposed + cells.unexposed[place] * unexposed
            own = true - value * (cells.linear[place] - half_weight * value)
            by_place[place] = own
            total += own
    return total


@helper
def _log_marginal_of_scales(cells: Likelihood, weight: Floats, linear: Floats, slope: float, roughness: float) -> float:
    """Of the slope and the roughness's logarithm, with the groups' effects integrated out of the approximation."""
    total = math.log(roughness) - 2 * math.log1p((roughness / ROUGHNESS_SCALE) ** 2 / 3)
    total -= ((slope - SLOPE_MEAN) / SLOPE_SD) ** 2 / 2
    for group in range(len(cells.lean)):
        mean, variance = slope * cells.lean[group], roughness**2 + cells.lean_variance[group]
        gap, gain = linear[group] - weight[group] * mean, 1 + weight[group] * variance
        total += mean * (linear[group] + gap) / 2 + (gap * gap * variance / gain - math.log(gain)) / 2
    return total


@helper
def _effect_given(cells: Likelihood, group: int, trial: Trial, slope: float, roughness: float) -> tuple[float, float]:
    """A group's mean and standard deviation under the approximation, given the trees."""
    weight, linear = trial.by_group[0, group], trial.by_group[1, group]
    mean, variance = slope * cells.lean[group], roughness**2 + cells.lean_variance[group]
    variance /= 1 + weight * variance
    return mean + variance * (linear - weight * mean), math.sqrt(variance)


@helper
def _weigh_shift(cells: Likelihood, chain: Chain, trial: Trial, shift: Floats, by_group: Floats) -> float:
    """The log importance weight, in all and by group, if each group's effect moved by `shift`."""
    for place in range(len(chain.fit)):
        trial.fit[place] = chain.fit[place] + shift[cells.group[place]]
    total = _log_importance_weight(cells, trial.fit, trial.linear)
    for group in range(len(by_group)):
        by_group[group] = 0.0
    for place in range(len(chain.fit)):
        by_group[cells.group[place]] += trial.linear[place]
    return total


@helper
def _apply_shift(cells: Likelihood, chain: Chain, shift: Floats) -> None:
    for place in range(len(chain.fit)):
        chain.fit[place] += shift[cells.group[place]]
    for group in range(len(cells.lean)):
        chain.effects[group] += shift[group]


@helper
def _move_effects(cells: Likelihood, chain: Chain, trial: Trial, log_weight: float, exact: bool) -> float:
    """Move the slope and the roughness, and then each group's effect. Returns the new log importance weight.

    In the first step every effect keeps its quantile under the approximation, so that it holds the scales back
    neither where its group has many cases nor where it has few.
    """
    weight, linear, shift = trial.by_group[0], trial.by_group[1], trial.by_group[2]
    present, proposed, effects, random = trial.by_group[3], trial.by_group[4], chain.effects, chain.random
    groups = len(cells.lean)
    for group in range(groups + 1):
        weight[group] = linear[group] = shift[group] = 0.0
    for place in range(len(chain.fit)):
        group, each = cells.group[place], cells.weight[place // WORD]
        weight[group] += each
        linear[group] += cells.linear[place] - each * (chain.fit[place] - effects[group])
    slope, roughness = effects[SLOPE], effects[ROUGHNESS]
    marginal = _log_marginal_of_scales(cells, weight, linear, slope, roughness)
    for _ in range(SCALE_MOVES):
        step, new_slope, new_roughness = _normal(random) * math.exp(-2.5 * _uniform(random)), slope, roughness
        if _uniform(random) < 0.5:
            new_slope += 0.7 * step
        else:
            new_roughness *= math.exp(2 * step)
        new_marginal = _log_marginal_of_scales(cells, weight, linear, new_slope, new_roughness)
        if math.log(_uniform(random)) < new_marginal - marginal:
            slope, roughness, marginal = new_slope, new_roughness, new_marginal
    for group in range(groups):
        mean, spread = _effect_given(cells, group, trial, effects[SLOPE], effects[ROUGHNESS])
        new_mean, new_spread = _effect_given(cells, group, trial, slope, roughness)
        shift[group] = new_mean + (effects[group] - mean) * new_spread / spread - effects[group]
    gain = _weigh_shift(cells, chain, trial, shift, present) - log_weight
    if not exact or math.log(_uniform(random)) < gain:
        effects[SLOPE], effects[ROUGHNESS] = slope, roughness
        _apply_shift(cells, chain, shift)
    else:
        for group in range(groups):
            shift[group] = 0.0
        _weigh_shift(cells, chain, trial, shift, present)

    for group in range(groups):
        mean, spread = _effect_given(cells, group, trial, effects[SLOPE], effects[ROUGHNESS])
        shift[group] = mean + spread * _normal(random) - effects[group]
    log_weight = _weigh_shift(cells, chain, trial, shift, proposed)
    for group in range(groups):
        if exact and math.log(_uniform(random)) >= proposed[group] - present[group]:
            shift[group] = 0.0
            log_weight += present[group] - proposed[group]
    _apply_shift(cells, chain, shift)
    return log_weight


@helper
def _rewrite(trial: Trial, tree: int, shape: Shape, node: int, end: int, new_end: int, slots: Ints) -> None:
    """Put the proposed subtree, whose leaves have these slots, into a tree of the trial."""
    rules, held, after = trial.rules[tree], trial.slots[tree], trial.sizes[tree] - end
    for step in range(after):
        at = after - 1 - step if new_end > end else step
        rules[new_end + at], held[new_end + at] = rules[end + at], held[end + at]
    leaf = 0
    for at in range(node, new_end):
        rules[at] = shape.rules[at]
        if rules[at] == LEAF:
            held[at] = slots[leaf]
            leaf += 1
    trial.sizes[tree] = new_end + after


@helper
def _enter_slope(cells: Likelihood, trial: Trial, precision: float, leaves: Leaves) -> None:
    """Scaled so that its prior is a leaf's."""
    weight = linear = 0.0
    for place in range(len(trial.linear)):
        weight += cells.weight[place // WORD] * cells.place_lean[place] ** 2
        linear += cells.place_lean[place] * trial.linear[place]
    variance = 1 / (precision * (weight + 1))
    leaves.taken[SLOPE_SLOT], leaves.mean[SLOPE_SLOT] = 1, variance * math.sqrt(precision) * linear
    leaves.covariance[SLOPE_SLOT, SLOPE_SLOT] = variance


@helper
def _move_group(
    prior: Prior,
    cells: Likelihood,
    chain: Chain,
    group: Ints,
    moves: int,
    scratch: tuple[Shape, Leaves, Exchange, Trial],
    stop: Ints,
) -> bool:
    """Fill the trial with moved trees and their fit, and `change.mean` with their leaves' values, by slot.

    The trees enter one by one, as exchanges with no old leaves. False if there is no room, or on `stop`.
    """
    shape, leaves, change, trial = scratch
    random = chain.random
    steeper = (chain.effects[SLOPE] - SLOPE_MEAN) / SLOPE_SD
    for place in range(len(chain.fit)):
        trial.fit[place] = chain.fit[place] - steeper * cells.place_lean[place]
    zero: int = np.int64(0)  # type: ignore[assignment]  # a literal would have each helper compiled twice
    for tree in group:
        size, leaf = chain.sizes[tree], 0
        _load(prior, shape, chain.rules[tree], size, size)
        _find_members(cells, shape, zero, size, change.members)
        for node in range(size):
            if shape.rules[node] == LEAF:
                for word in range(len(cells.weight)):
                    _add_to_members(
                        trial.fit, trial.shared, word, change.members[leaf, word], -chain.values[tree, node]
                    )
                leaf += 1
    _share_out(trial.fit, trial.shared)
    for word in range(len(cells.weight)):
        linear, own, fit, each = (
            trial.linear[word * WORD :],
            cells.linear[word * WORD :],
            trial.fit[word * WORD :],
            cells.weight[word],
        )
        for bit in range(WORD):
            linear[bit] = own[bit] - each * fit[bit]
        trial.word_linear[word] = _sum_members(trial.linear, word, cells.occupied[word])

    width, complete = zero, True
    if len(cells.lean):
        _enter_slope(cells, trial, prior.precision, leaves)
        width += 16
    for turn in range(len(group) * (1 + moves)):
        entering = turn < len(group)
        if entering:
            tree = group[turn]
            node, end, new_end, odds = zero, zero, chain.sizes[tree], 1.0
            trial.sizes[tree] = 0
            _load(prior, shape, chain.rules[tree], new_end, new_end)
        else:
            tree = group[int(_uniform(random) * len(group))]
            size = trial.sizes[tree]
            node = int(_uniform(random) * size)
            end = _subtree_end(trial.rules[tree], node)
            _load(prior, shape, trial.rules[tree], end, node + 1)
            new_end, odds = _propose(prior, shape, size, node, end, random)
            if odds == 0:
                continue
        new, old = (new_end - node + 1) // 2, zero
        for at in range(node, end):
            if trial.rules[tree, at] == LEAF:
                change.old[old] = trial.slots[tree, at]
                old += 1
        wider = _find_slots(leaves, change, new, width)
        if stop[0] or (entering and not wider):
            complete = False
            break
        if wider:
            _find_members(cells, shape, node, new_end, change.members)
            gain = _log_marginal_ratio(cells, trial, prior.precision, leaves, change, new, old, wider)
            if entering or math.log(_uniform(random) / odds) < gain:
                width = wider
                _exchange(leaves, change, new, old, width)
                _rewrite(trial, tree, shape, node, end, new_end, change.new)

    _draw_leaves(leaves, change.mean, width, random)
    for word in range(len(cells.weight)):
        for slot in range(width):
            _add_to_members(trial.fit, trial.shared, word, leaves.members[word, slot], leaves.mean[slot])
            leaves.members[word, slot] = 0
    _share_out(trial.fit, trial.shared)
    steeper = math.sqrt(prior.precision) * leaves.mean[SLOPE_SLOT]
    for place in range(len(chain.fit)):
        trial.fit[place] += steeper * cells.place_lean[place]
    for slot in range(width):
        change.mean[slot] = leaves.mean[slot]
        leaves.taken[slot], leaves.mean[slot] = 0, 0.0
        overlap, covariance = leaves.overlap[slot], leaves.covariance[slot]
        for other in range(width):
            overlap[other] = covariance[other] = 0.0
    return complete


@lean_kernel
def run_sweeps(
    prior: Prior,
    cells: Likelihood,
    chain: Chain,
    scratch: tuple[Shape, Leaves, Exchange, Trial],
    groups: int,
    moves: int,
    exact: bool,
    keep: Ints,
    kept: Forests,
    stop: Ints,
) -> int:
    """Advance one chain in place. A sweep shuffles the trees into groups, and takes one step for each group.

    It then moves the effects that the cells' own groups have beside the trees, if any.

    Parameters
    ----------
    prior : Prior
        The prior on trees and leaves.
    cells : Likelihood
        The data, and the normal approximation to their likelihood.
    chain : Chain
        The state, which is overwritten.
    scratch : tuple of Shape, Leaves, Exchange and Trial
        Working memory, from their `empty` methods.
    groups : int
        Steps per sweep.
    moves : int
        Proposals per tree and sweep.
    exact : bool
        Warm-up may turn this off to accept every step, and so sample the approximation itself.
    keep : ndarray of int, shape (sweeps,)
        1 for each sweep whose trees are recorded, and otherwise 0.
    kept : Forests
        Filled with the recorded trees. It must have room for them.
    stop : ndarray of int, shape (1,)
        Another thread may set this to end the run at once, which spoils the chain.

    Returns
    -------
    int
        The number of steps accepted.
    """
    change, trial = scratch[2], scratch[3]
    order, trees = trial.order, len(chain.sizes)
    log_weight = _log_importance_weight(cells, chain.fit, trial.linear)
    accepted = draws = nodes = 0
    for sweep in range(len(keep)):
        for tree in range(trees):
            other = int(_uniform(chain.random) * (tree + 1))
            order[tree] = order[other]
            order[other] = tree
        for part in range(groups):
            if stop[0]:
                return accepted
            group = order[part * trees // groups : (part + 1) * trees // groups]
            if not _move_group(prior, cells, chain, group, moves, scratch, stop):
                continue
            proposed = _log_importance_weight(cells, trial.fit, trial.linear)
            if proposed - log_weight > (math.log(_uniform(chain.random)) if exact else -math.inf):
                log_weight = proposed
                accepted += 1
                for place in range(len(chain.fit)):
                    chain.fit[place] = trial.fit[place]
                if len(cells.lean):
                    slope = SLOPE_MEAN + SLOPE_SD * math.sqrt(prior.precision) * change.mean[SLOPE_SLOT]
                    for index in range(len(cells.lean)):
                        chain.effects[index] += (slope - chain.effects[SLOPE]) * cells.lean[index]
                    chain.effects[SLOPE] = slope
                for tree in group:
                    chain.sizes[tree] = trial.sizes[tree]
                    for node in range(trial.sizes[tree]):
                        rule = chain.rules[tree, node] = trial.rules[tree, node]
                        chain.values[tree, node] = change.mean[trial.slots[tree, node]] if rule == LEAF else 0.0
        if len(cells.lean):
            log_weight = _move_effects(cells, chain, trial, log_weight, exact)
        if keep[sweep]:
            for index in range(len(chain.effects)):
                kept.effects[draws, index] = chain.effects[index]
            for tree in range(trees):
                for node in range(chain.sizes[tree]):
                    kept.rules[nodes], kept.values[nodes] = chain.rules[tree, node], chain.values[tree, node]
                    nodes += 1
            draws += 1
            kept.starts[draws] = nodes
    return accepted
