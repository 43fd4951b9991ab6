"""Compiled yardsticks for durations, copying, graphs, profiles, trees, motifs and quantiles."""

import math

import numpy as np
from chain_loops import jit
from parts import LOG_2PI
from trials import Array


@jit
def semi_markov(start: Array, moves: Array, stays: Array, p: Array, smooth: bool) -> tuple[float, Array]:
    """The recursion over the steps that are left of a stay. The posterior follows from entries and exits."""
    (n, longest), steps = stays.shape, p.shape[1]
    left, new, mass = np.zeros((n, longest + 1)), np.zeros((n, longest + 1)), np.zeros(n)
    enter, leave, scales = np.zeros((steps + 1, n)), np.empty((steps, n)), np.empty(steps)
    enter[0], scale = start, 1.0
    for t in range(steps):
        for k in range(n):
            kept, added, total = p[k, t] / scale, enter[t, k] * p[k, t], 0.0
            old, row, stay = left[k, 1:], new[k], stays[k]
            for d in range(longest):
                row[d] = old[d] * kept + stay[d] * added
                total += row[d]
            mass[k] = total
        left, new = new, left
        scale = scales[t] = mass.sum()
        for i in range(n):
            leave[t, i] = left[i, 0] / scale
            for j in range(n):
                enter[t + 1, j] += leave[t, i] * moves[i, j]
    posterior, begins = np.empty((steps if smooth else 0, n)), np.empty(n)
    if smooth:
        posterior[-1], left[:] = mass / scale, 1.0
        for t in range(steps - 1, 0, -1):
            for k in range(n):
                factor, total = p[k, t] / scales[t], 0.0
                old, row, stay = left[k], new[k, 1:], stays[k]
                for d in range(longest):
                    row[d] = old[d] * factor
                    total += row[d] * stay[d]
                begins[k] = total
            left, new = new, left
            for i in range(n):
                left[i, 0] = 0.0
                for j in range(n):
                    left[i, 0] += moves[i, j] * begins[j]
                posterior[t - 1, i] = posterior[t, i] - enter[t, i] * begins[i] + leave[t - 1, i] * left[i, 0]
    return np.log(scales).sum(), posterior


@jit
def copying(panel: Array, query: Array, jumps: Array, mismatch: float) -> float:
    n, total = panel.shape[1], 0.0
    row, scale = np.full(n, 1 / n), 1.0
    for t in range(len(query)):
        kept, landed, scale = (1 - jumps[t]) / scale, jumps[t] / n, 0.0
        for k in range(n):
            row[k] = (row[k] * kept + landed) * (1 - mismatch if panel[t, k] == query[t] else mismatch)
            scale += row[k]
        total += math.log(scale)
    return total


@jit
def sparse_forward(start: Array, edges: Array, weights: Array, table: Array, codes: Array) -> float:
    """States past the table's are silent. Edges are sorted by their source, and those between silent states rise."""
    n, total = table.shape[1], 0.0
    row, ahead, split = np.zeros(n), start.copy(), np.searchsorted(edges[:, 0], n)
    for t in range(len(codes)):
        for e in range(split, len(edges)):
            ahead[edges[e, 1]] += ahead[edges[e, 0]] * weights[e]
        scale = 0.0
        for k in range(n):
            row[k] = ahead[k] * table[codes[t], k]
            scale += row[k]
        total += math.log(scale)
        ahead[:] = 0.0
        for e in range(split):
            ahead[edges[e, 1]] += row[edges[e, 0]] * weights[e] / scale
    return total


@jit
def profile_bits(odds: Array, to: Array, entry: Array, codes: Array) -> float:
    """Plan 7, local and with many hits. `to` has the rows MM, MI, MD, IM, II, DM and DD."""
    nodes, length = odds.shape[1] - 1, len(codes)
    old, new, stay = np.zeros((3, nodes + 1)), np.zeros((3, nodes + 1)), length / (length + 3)
    before, between, total = 1.0, 0.0, 0.0
    for t in range(length):
        begin, end = (before + between) * (1 - stay), 0.0
        for k in range(nodes):
            into = old[0, k] * to[0, k] + old[1, k] * to[3, k] + old[2, k] * to[5, k] + begin * entry[k + 1]
            new[0, k + 1] = into * odds[codes[t], k + 1]
        for k in range(nodes):
            new[1, k] = old[0, k] * to[1, k] + old[1, k] * to[4, k]
        deleted = 0.0
        for k in range(nodes):
            deleted = new[2, k + 1] = new[0, k] * to[2, k] + deleted * to[6, k]
            end += new[0, k + 1] + deleted
        before, between, old, new = before * stay, between * stay + end / 2, new, old
        if end > 1e50:
            old /= end
            before, between, total = before / end, between / end, total + math.log(end)
    null = length * math.log(length / (length + 1)) - math.log(length + 1)
    return (total + math.log(between * (1 - stay)) - null) / math.log(2)


@jit
def tree_posterior(start: Array, moves: Array, p: Array, parents: Array, smooth: bool) -> tuple[float, Array]:
    """Parents come before their children."""
    n, nodes = p.shape
    below, messages, total = p.T.copy(), np.zeros((nodes, n)), 0.0
    for t in range(nodes - 1, 0, -1):
        scale = 0.0
        for j in range(n):
            scale += below[t, j]
        total += math.log(scale)
        for i in range(n):
            for j in range(n):
                messages[t, i] += moves[i, j] * below[t, j]
            below[parents[t], i] *= messages[t, i] / scale
    below[0] *= start
    total += math.log(below[0].sum())
    below[0] /= below[0].sum()
    for t in range(1, nodes if smooth else 0):
        for i in range(n):
            messages[t, i] = below[parents[t], i] / messages[t, i]
        for j in range(n):
            above = 0.0
            for i in range(n):
                above += messages[t, i] * moves[i, j]
            below[t, j] *= above
    return total, below


@jit
def pruning(branches: Array, parents: Array, leaves: Array) -> Array:
    """States × columns of DNA, 256 columns at a time. Leaves are the first nodes, and children precede parents."""
    out, inner = np.empty((len(branches), leaves.shape[1])), np.empty((len(parents) + 1, 4, 256))
    for first in range(0, leaves.shape[1], 256):
        width = min(256, leaves.shape[1] - first)
        for k in range(len(branches)):
            inner[len(leaves) :] = 1.0
            for node in range(len(parents)):
                for a in range(4):
                    up, below, b = inner[parents[node], a], inner[node], branches[k, node, a]
                    if node < len(leaves):
                        for t in range(width):
                            up[t] *= b[leaves[node, first + t]]
                    else:
                        b0, b1, b2, b3 = b[0], b[1], b[2], b[3]
                        for t in range(width):
                            up[t] *= b0 * below[0, t] + b1 * below[1, t] + b2 * below[2, t] + b3 * below[3, t]
            out[k, first : first + width] = inner[-1].sum(axis=0)[:width] / 4
    return out


@jit
def motif_hits(scores: Array, codes: Array, threshold: float) -> int:
    hits = 0
    for t in range(len(codes) - len(scores) + 1):
        total = 0.0
        for at in range(len(scores)):
            total += scores[at, codes[t + at]]
        hits += total >= threshold
    return hits


@jit
def normal_quantiles(weights: Array, means: Array, sds: Array, level: float) -> Array:
    """Of a mixture for each row, by Newton's method within a bracket."""
    out = np.empty(len(weights))
    for t in range(len(weights)):
        low, high, x = means[0] - 10 * sds[0], means[-1] + 10 * sds[-1], means[np.argmax(weights[t])]
        for _ in range(100):
            excess, slope = -level, 0.0
            for k in range(len(means)):
                z = (x - means[k]) / sds[k]
                excess += weights[t, k] * math.erfc(-z / math.sqrt(2)) / 2
                slope += weights[t, k] * math.exp(-z * z / 2 - LOG_2PI / 2) / sds[k]
            if abs(excess) < 1e-13:
                break
            low, high = (low, x) if excess > 0 else (x, high)
            x = x - excess / slope if low < x - excess / slope < high else (low + high) / 2
        out[t] = x
    return out
