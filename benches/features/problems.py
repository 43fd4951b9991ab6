"""A model with its data, and the loops' answers for it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from chain_loops import backward, forward, viterbi
from numpy.random import Generator
from parts import Part, with_columns
from trials import Array, Columns

import markova


@dataclass
class Problem:
    """A model with data, and what the loops need to answer for it."""

    model: markova.Model
    data: Columns
    part: Part
    start: Array
    moves: Callable[[], Array]
    lengths: Array | None = None
    options: dict[str, Any] = field(default_factory=dict)
    """What a new `HMM` must be told."""

    def scaled(self) -> tuple[Array, float]:
        logs = self.part.logs()
        top = logs.max(axis=0)
        logs -= top
        return np.exp(logs, out=logs), top.sum()

    def bounds(self, steps: int) -> Array:
        return np.array([0, steps]) if self.lengths is None else np.append(0, np.cumsum(self.lengths))

    def score(self) -> float:
        p, offset = self.scaled()
        return offset + forward(self.start, self.moves(), p, self.bounds(p.shape[1]), np.empty((1, len(p))))

    def filtered(self) -> Array:
        p, _ = self.scaled()
        rows = np.empty(p.shape[::-1])
        forward(self.start, self.moves(), p, self.bounds(p.shape[1]), rows)
        return rows

    def smoothed(self, counts: Array | None = None) -> tuple[float, Array]:
        (p, offset), moves = self.scaled(), self.moves()
        rows, bounds = np.empty(p.shape[::-1]), self.bounds(p.shape[1])
        score = offset + forward(self.start, moves, p, bounds, rows)
        backward(moves, p, bounds, rows, np.zeros((0, 0)) if counts is None else counts)
        return score, rows

    def path(self) -> Array:
        logs = self.part.logs()
        return viterbi(np.log(self.start), np.log(self.moves()), logs, self.bounds(logs.shape[1]))

    def fit(self, iterations: int) -> float:
        """Runs markova's EM, and returns the log-likelihood that it began with."""
        training = self.model.fit(self.data, self.lengths, iterations=iterations, tolerance=0).training
        assert training is not None
        return training.history[0]

    def expectations(self, iterations: int) -> float:
        """E-steps, each with weighted sums of the columns and their squares, and a last score. There is no M-step."""
        x = np.nan_to_num(np.array(list(self.data.values()), float))
        for _ in range(iterations):
            rows = self.smoothed(np.zeros((len(self.start),) * 2))[1]
            _ = x @ rows, (x * x) @ rows
        return self.score()


Maker = Callable[[Generator, int], Problem]


def sticky(rng: Generator, n: int, stay: float = 0.95) -> Array:
    others = rng.uniform(0.5, 1.5, (n, n)) * (1 - np.eye(n))
    return stay * np.eye(n) + (1 - stay) * others / others.sum(axis=1, keepdims=True)


def assemble(part: Part, moves: Array, **keys: Any) -> Problem:
    start = np.full(len(moves), 1 / len(moves))
    keys = {"start": start, "transitions": moves, "emissions": with_columns(part), **keys}
    model = markova.Model(len(moves), **{key: value for key, value in keys.items() if value is not None})
    return Problem(model, dict(part.columns), part, start, lambda: moves[None])
