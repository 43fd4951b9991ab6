"""The passes over one sequence, under the names of hmmlearn's compiled module. No weights have to sum to 1.

Scaled lattices follow Rabiner's section V.A: a row of α sums to 1, and a row of β has the factors from its step on.
"""

from typing import Any, NamedTuple

import numpy as np

from markova import _native
from markova._columns import as_doubles
from markova._errors import Error
from markova._layout import Data
from markova._rows import Rows
from markova._settings import planner
from markova._types import Floats, Integers
from markova.hmmlearn._arrays import floats, native_model
from markova.hmmlearn.utils import log_mask_zero

_SAFE_LOG = 200.0
"""What underflowed stays negligible when it is multiplied by the exponential of this."""


class _Trellis(NamedTuple):
    """A model with the given weights, divided by a constant for the start and another for each move.

    What a row then lacks of 1 leads to one more state, which can emit nothing.
    """

    hmm: _native.Hmm
    data: Data
    start_log: float
    move_logs: Floats

    @classmethod
    def of(cls, startprob: Any, transmat: Any, log_frameprob: Any) -> "_Trellis":
        start, moves, logs = floats(startprob), floats(transmat), floats(log_frameprob)
        if logs.ndim != 2 or start.shape != logs.shape[1:] or moves.shape != start.shape * 2:
            shapes = f"{start.shape}, {moves.shape} and {logs.shape}"
            raise Error(f"the shapes must be (states), (states, states) and (steps, states), not {shapes}")
        states = len(start)
        totals = moves.sum(axis=1)
        greatest = totals.max() or 1.0
        square = np.eye(states + 1)
        square[:states] = np.column_stack([moves / greatest, 1 - totals / greatest])
        model = native_model(np.append(start / start.sum(), 0), square, None, {})
        data = Data([], Rows([len(logs)]), as_doubles(np.column_stack([logs, np.full(len(logs), -np.inf)])))
        move_logs = np.arange(len(logs))[:, np.newaxis] * np.log(greatest)
        return cls(_native.Hmm(model, planner()), data, float(np.log(start.sum())), move_logs)


def forward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Floats]:
    """The log-likelihood, and log α."""
    trellis = _Trellis.of(startprob, transmat, log_frameprob)
    alphas = trellis.hmm.lattice(trellis.data, False)[:, :-1] + (trellis.start_log + trellis.move_logs)
    return float(_log_totals(alphas[-1])), alphas


def backward_log(startprob: Any, transmat: Any, log_frameprob: Any) -> Floats:
    """log β."""
    trellis = _Trellis.of(np.ones(len(startprob)), transmat, log_frameprob)
    return trellis.hmm.lattice(trellis.data, True)[:, :-1] + trellis.move_logs[::-1]


def viterbi(startprob: Any, transmat: Any, log_frameprob: Any) -> tuple[float, Integers]:
    """The log probability of the best path, and its states."""
    trellis = _Trellis.of(startprob, transmat, log_frameprob)
    states, scores = trellis.hmm.path(trellis.data, "viterbi", True)
    return float(scores[0] + trellis.start_log + trellis.move_logs[-1, 0]), states


def _log_totals(logs: Floats) -> Floats:
    with np.errstate(under="ignore"):
        return floats(np.logaddexp.reduce(logs, axis=-1))


def scaled_lattices(alphas: Floats, betas: Floats) -> tuple[Floats, Floats]:
    """Scaled α and β, from their logs."""
    so_far = _log_totals(alphas)[:, np.newaxis]
    from_here = so_far[-1] - np.vstack([[0.0], so_far[:-1]])
    with np.errstate(under="ignore", over="ignore", invalid="ignore"):
        return np.exp(alphas - so_far), np.exp(betas - from_here)


def forward_scaling(startprob: Any, transmat: Any, frameprob: Any) -> tuple[float, Floats, Floats]:
    """The log-likelihood, scaled α, and the factor of each step."""
    log_likelihood, alphas = forward_log(startprob, transmat, log_mask_zero(frameprob))
    if log_likelihood == -np.inf:
        raise Error("the likelihoods are 0 on every path, perhaps by underflow; use forward_log")
    so_far = _log_totals(alphas)
    with np.errstate(under="ignore"):
        return log_likelihood, np.exp(alphas - so_far[:, np.newaxis]), np.exp(-np.diff(so_far, prepend=0))


def backward_scaling(startprob: Any, transmat: Any, frameprob: Any, scaling: Any) -> Floats:
    """Scaled β, given the factors of `forward_scaling`."""
    factor_logs = np.cumsum(np.log(scaling)[::-1])[::-1, np.newaxis]
    with np.errstate(under="ignore"):
        return floats(np.exp(backward_log(startprob, transmat, log_mask_zero(frameprob)) + factor_logs))


def compute_scaling_xi_sum(fwdlattice: Any, transmat: Any, bwdlattice: Any, frameprob: Any) -> Floats:
    """The expected number of each move, from scaled lattices."""
    with np.errstate(under="ignore", over="ignore", invalid="ignore"):
        return floats(transmat) * (floats(fwdlattice)[:-1].T @ (floats(frameprob) * floats(bwdlattice))[1:])


def compute_log_xi_sum(fwdlattice: Any, transmat: Any, bwdlattice: Any, log_frameprob: Any) -> Floats:
    """The log of the expected number of each move, from log α and log β."""
    alphas = floats(fwdlattice)
    before = alphas[:-1] - _log_totals(alphas[-1])
    after = (floats(log_frameprob) + floats(bwdlattice))[1:]
    tops = after.max(axis=1, keepdims=True)
    before, after = before + tops, after - tops
    # Most steps can be summed as one product of matrices.
    is_safe = before.max(axis=1) < _SAFE_LOG
    move_logs = log_mask_zero(transmat)
    with np.errstate(under="ignore"):
        counts = floats(transmat) * (np.exp(before[is_safe]).T @ np.exp(after[is_safe]))
        before, after = before[~is_safe], after[~is_safe]
        for state in range(len(counts) if len(before) else 0):
            counts[state] += np.exp(before[:, [state]] + move_logs[state] + after).sum(axis=0)
    return log_mask_zero(counts)
