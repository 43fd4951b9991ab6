"""Trials of whole fits."""

from functools import partial
from typing import Any

import numpy as np
from chain_loops import backward, forward
from chains import chain
from numpy.random import Generator
from parts import LOG_2PI
from problems import Maker, Problem
from trials import Array, Trial

import markova


def default_fit(problem: Problem) -> float:
    """How far the fit's log-likelihood is above that of the model that made the data."""
    template, names = problem.part.template, tuple(name for name in problem.data if name.startswith("x"))
    emissions = template if isinstance(template, dict) else {names: template}
    hmm = markova.HMM(len(problem.start), emissions, progress=False, **problem.options)
    score = hmm.fit(problem.data, lengths=problem.lengths).fit_.log_likelihood
    return score - problem.model.score(problem.data, problem.lengths)


def fit_against_plain(make: Maker, rng: Generator, steps: int) -> Trial:
    problem = make(rng, steps)
    plain = chain(rng, steps, n=len(problem.start))
    return Trial(partial(default_fit, problem), partial(default_fit, plain), lambda *gains: min(gains) > -1)


def fit_against_loop(n: int, rng: Generator, steps: int) -> Trial:
    """The loop runs ten starts of Gaussian EM, from means at jittered quantiles, to a gain of 1e-4."""
    problem = chain(rng, steps, n=n)
    x, bounds = problem.data["x"], np.array([0, steps])
    features, levels = np.array([np.ones(steps), x, x * x]), (np.arange(n) + rng.uniform(0.2, 0.8, (10, n))) / n

    def climb(m: Array) -> float:
        start, moves, v, last = np.full(n, 1 / n), 0.9 * np.eye(n) + 0.1 / n, np.full(n, x.var() / n**2), -np.inf
        for _ in range(200):
            logs = np.column_stack([-(np.log(v) + LOG_2PI + m * m / v) / 2, m / v, -0.5 / v]) @ features
            top, rows, counts = logs.max(axis=0), np.empty((steps, n)), np.full((n, n), 1e-12)
            p = np.exp(np.maximum(logs - top, -200))
            score = forward(start, moves[None], p, bounds, rows) + top.sum()
            backward(moves[None], p, bounds, rows, counts)
            if score - last < 1e-4:
                break
            mass, total, squares = features @ rows
            start, moves, m, last = rows[0] + 1e-12, counts / counts.sum(axis=1, keepdims=True), total / mass, score
            v = np.maximum(squares / mass - m * m, 1e-3)
        return score

    def theirs() -> Any:
        return max(climb(np.quantile(x, row)) for row in levels) - problem.score()

    return Trial(partial(default_fit, problem), theirs, lambda ours, theirs: ours > theirs - 0.05)
