"""Textbook recursions on a plain chain, compiled by numba. They are yardsticks, and have no guard against underflow.

`moves` holds one transition matrix, or the matrix of the move into each step. `p` holds the densities, states × steps.
`bounds` has the first step of each sequence, and then the number of steps.
"""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from trials import Array

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compiles a loop with every liberty in arithmetic that still respects infinities and NaN."""
    compiled: Function = numba.njit(
        function, cache=True, fastmath={"reassoc", "contract", "arcp", "nsz"}, error_model="numpy"
    )
    return compiled


@jit
def walk(moves: Array, uniform: Array) -> Array:
    sums, states, state = np.empty_like(moves), np.empty(len(uniform), np.int64), 0
    for i in range(len(moves)):
        sums[i] = np.cumsum(moves[i])
    for t in range(len(uniform)):
        state = min(np.searchsorted(sums[state], uniform[t]), len(moves) - 1)
        states[t] = state
    return states


@jit
def forward(start: Array, moves: Array, p: Array, bounds: Array, rows: Array) -> float:
    """The log-likelihood. The filtered rows go into `rows`, which has one row or one for each step."""
    n, varies, keeps = len(start), int(len(moves) > 1), int(len(rows) > 1)
    ahead, total, product = np.empty(n), 0.0, 1.0
    for s in range(len(bounds) - 1):
        for t in range(bounds[s], bounds[s + 1]):
            for j in range(n):
                ahead[j] = start[j] if t == bounds[s] else 0.0
            for i in range(n if t > bounds[s] else 0):
                weight = rows[(t - 1) * keeps, i]
                for j in range(n):
                    ahead[j] += weight * moves[t * varies, i, j]
            scale = 0.0
            for j in range(n):
                ahead[j] *= p[j, t]
                scale += ahead[j]
            for j in range(n):
                rows[t * keeps, j] = ahead[j] / scale
            product *= scale
            if product < 1e-100:
                total, product = total + math.log(product), 1.0
    return total + math.log(product)


@jit
def backward(moves: Array, p: Array, bounds: Array, rows: Array, counts: Array) -> None:
    """Turns filtered rows into posteriors, and adds the expected moves to `counts` unless that is empty."""
    n, varies = rows.shape[1], int(len(moves) > 1)
    beta, weighted = np.empty(n), np.empty(n)
    for s in range(len(bounds) - 1):
        beta[:] = 1.0
        for t in range(bounds[s + 1] - 1, bounds[s], -1):
            for j in range(n):
                weighted[j] = beta[j] * p[j, t]
            scale = 0.0
            for i in range(n):
                total = 0.0
                for j in range(n):
                    total += moves[t * varies, i, j] * weighted[j]
                beta[i] = total
                scale += total * rows[t - 1, i]
            for i in range(len(counts)):
                weight = rows[t - 1, i] / scale
                for j in range(n):
                    counts[i, j] += weight * moves[t * varies, i, j] * weighted[j]
            for i in range(n):
                beta[i] /= scale
                rows[t - 1, i] *= beta[i]


@jit
def viterbi(start: Array, moves: Array, logs: Array, bounds: Array) -> Array:
    """All arguments are logarithms. The pointers are found again on the way back."""
    n, varies = len(start), int(len(moves) > 1)
    best, path = np.empty((logs.shape[1], n)), np.empty(logs.shape[1], np.int64)
    for s in range(len(bounds) - 1):
        first, last = bounds[s], bounds[s + 1] - 1
        for t in range(first, last + 1):
            for j in range(n):
                best[t, j] = start[j] if t == first else -np.inf
            for i in range(n if t > first else 0):
                score = best[t - 1, i]
                for j in range(n):
                    best[t, j] = max(best[t, j], score + moves[t * varies, i, j])
            for j in range(n):
                best[t, j] += logs[j, t]
        path[last] = np.argmax(best[last])
        for t in range(last, first, -1):
            top = -np.inf
            for i in range(n):
                score = best[t - 1, i] + moves[t * varies, i, path[t]]
                if score > top:
                    top, path[t - 1] = score, i
    return path


@jit
def list_viterbi(start: Array, moves: Array, logs: Array, count: int) -> tuple[Array, Array]:
    """The best paths and their scores, by keeping `count` of them for each state."""
    n, steps = logs.shape
    best, new = np.full((n, count + 1), -np.inf), np.full((n, count + 1), -np.inf)
    best[:, 0] = start + logs[:, 0]
    back, taken = np.zeros((steps, n, count), np.int32), np.zeros(n, np.int64)
    for t in range(1, steps):
        for j in range(n):
            taken[:] = 0
            for rank in range(count):
                top, source = -np.inf, 0
                for i in range(n):
                    if best[i, taken[i]] + moves[i, j] > top:
                        top, source = best[i, taken[i]] + moves[i, j], i
                new[j, rank], back[t, j, rank] = top + logs[j, t], source * count + taken[source]
                taken[source] += 1
        best, new = new, best
    scores = best[:, :count].copy().ravel()
    ends, paths = np.argsort(-scores)[:count], np.empty((count, steps), np.int64)
    for rank in range(count):
        at = ends[rank]
        for t in range(steps - 1, -1, -1):
            paths[rank, t], at = at // count, back[t, at // count, at % count]
    return paths, scores[ends]


@jit
def draw_paths(moves: Array, rows: Array, uniform: Array) -> Array:
    (steps, n), paths, sums = rows.shape, np.empty(uniform.shape, np.int64), np.empty(rows.shape[1])
    for path in range(len(uniform)):
        for t in range(steps - 1, -1, -1):
            total, state = 0.0, 0
            for i in range(n):
                total += rows[t, i] * (moves[i, paths[path, t + 1]] if t < steps - 1 else 1.0)
                sums[i] = total
            for i in range(n - 1):
                state += sums[i] < uniform[path, t] * total
            paths[path, t] = state
    return paths


@jit
def fixed_lag(moves: Array, p: Array, rows: Array, lag: int) -> Array:
    (steps, n), out = rows.shape, np.empty_like(rows)
    beta, weighted = np.empty(n), np.empty(n)
    for t in range(steps):
        beta[:] = 1.0
        for u in range(min(t + lag, steps - 1), t, -1):
            for j in range(n):
                weighted[j] = beta[j] * p[j, u]
            for i in range(n):
                beta[i] = 0.0
                for j in range(n):
                    beta[i] += moves[i, j] * weighted[j]
        total = 0.0
        for i in range(n):
            total += rows[t, i] * beta[i]
        for i in range(n):
            out[t, i] = rows[t, i] * beta[i] / total
    return out
