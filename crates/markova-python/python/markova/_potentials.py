"""General chains, whose scores need not be probabilities."""

import math
from typing import Any

from numpy.typing import ArrayLike

from markova import _native
from markova._columns import as_doubles
from markova._errors import Error
from markova._results import Marginals, Path
from markova._rows import Rows
from markova._settings import planner
from markova._types import Floats


def _scores(state_scores: ArrayLike, pair_scores: ArrayLike, lengths: Any) -> tuple[Floats, Floats, list[int]]:
    states = as_doubles(state_scores)
    pairs = as_doubles(pair_scores)
    if states.ndim != 2 or pairs.ndim not in (2, 3) or pairs.shape[-2:] != (states.shape[1],) * 2:
        wanted = "steps × states, and states × states or moves × states × states"
        raise Error(f"the scores need the shapes {wanted}, not {states.shape} and {pairs.shape}")
    return states, pairs, [len(states)] if lengths is None else Rows.of_lengths(lengths, len(states)).lengths


def marginals(state_scores: ArrayLike, pair_scores: ArrayLike, lengths: Any = None) -> Marginals:
    """The log-partition value of a linear chain, and its gradient: the probabilities of the states and the moves.

    Args:
        state_scores: A row for each step and a column for each state. -inf forbids.
        pair_scores: A matrix with a row for each state that is left; or one such matrix for each move.
        lengths: Of consecutive sequences.
    """
    return Marginals(*_native.chain_marginals(planner(), _scores(state_scores, pair_scores, lengths)))


def best_path(state_scores: ArrayLike, pair_scores: ArrayLike, lengths: Any = None) -> Path:
    """The states with the highest total score, and that score. The arguments are those of `marginals`."""
    states, scores = _native.chain_paths(planner(), _scores(state_scores, pair_scores, lengths))
    return Path(states, math.fsum(scores))
