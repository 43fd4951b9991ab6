"""Trials of standard errors, residuals, forecasts and plots."""

from functools import partial
from typing import Any

import numpy as np
from chains import chain
from numpy.random import Generator
from problems import Problem
from scipy import special
from structure_loops import normal_quantiles
from trials import Array, Trial, close


def standard_errors(n: int, rng: Generator, steps: int) -> Trial:
    """The loop takes central differences of the exact gradient. The errors of the means are compared."""
    problem = chain(rng, steps, n=n, stay=0.7)
    model, x, off = problem.model.fit(problem.data), problem.data["x"], ~np.eye(n, dtype=bool)
    part, features = model.emissions[0], np.array([np.ones(steps), x, x * x])
    odds = np.log(np.maximum(model.transitions, 1e-9) / np.diag(model.transitions)[:, None])
    fitted = np.r_[part["means"].ravel(), np.log(part["variances"]).ravel(), odds[off]]

    def gradient(point: Array) -> Array:
        m, v, moves, counts = point[:n], np.exp(point[n : 2 * n]), np.ones((n, n)), np.zeros((n, n))
        moves[off] = np.exp(point[2 * n :])
        moves /= moves.sum(axis=1, keepdims=True)
        shifted = problem.part._replace(
            logs=lambda: np.column_stack([-(np.log(v) + m * m / v) / 2, m / v, -0.5 / v]) @ features
        )
        mass, total, squares = (
            features @ Problem(model, {}, shifted, model.start, lambda: moves[None]).smoothed(counts)[1]
        )
        spread = (squares - 2 * m * total + m * m * mass) / v - mass
        return np.r_[(total - m * mass) / v, spread / 2, (counts - moves * counts.sum(axis=1, keepdims=True))[off]]

    def theirs() -> Array:
        hessian = [(gradient(fitted - step) - gradient(fitted + step)) / 2e-5 for step in 1e-5 * np.eye(len(fitted))]
        return np.sqrt(np.diag(np.linalg.pinv(hessian))[:n])

    def ours() -> Any:
        return (table := model.estimates(problem.data))["se"][table["parameter"] == "means"]

    return Trial(ours, theirs, partial(close, tolerance=1e-3))


def residuals(family: str, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, steps, family)

    def theirs() -> Array:
        assert problem.part.cdf is not None
        ahead = np.vstack([problem.start, problem.filtered()[:-1] @ problem.moves()[0]])
        return special.ndtri(np.einsum("tk,kt->t", ahead, problem.part.cdf()))

    return Trial(lambda: problem.model.residuals(problem.data)["x"], theirs, partial(close, tolerance=1e-4))


def quantiles_of(problem: Problem, weights: Array) -> Array:
    means, sds = problem.part.keys["means"], np.sqrt(problem.part.keys["variances"])
    return np.column_stack([normal_quantiles(weights, means, sds, level) for level in (0.05, 0.5, 0.95)])


def forecast(rng: Generator, horizon: int) -> Trial:
    problem = chain(rng, 1000)

    def theirs() -> Array:
        rows = [problem.filtered()[-1]]
        for _ in range(horizon):
            rows.append(rows[-1] @ problem.moves()[0])
        return quantiles_of(problem, np.array(rows[1:]))

    return Trial(
        lambda: problem.model.forecast(problem.data, horizon).iloc[:, -3:], theirs, partial(close, tolerance=1e-5)
    )


def plot(kind: str, rng: Generator, steps: int) -> Trial:
    """Against the posterior and the path, which a picture needs."""
    problem = chain(rng, steps)
    model, data = problem.model, problem.data
    return Trial(
        lambda: model.plot(data, kind=kind).svg,
        lambda: (model.posterior(data), model.viterbi(data)),
        lambda svg, _: "<svg" in svg,
    )
