"""Trials of scores, paths, posteriors, EM iterations, streams and samples."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from chain_loops import draw_paths, fixed_lag, list_viterbi, walk
from chains import chain
from numpy.random import Generator
from problems import Maker
from trials import Array, Trial, close, same_path


def ask(question: str, make: Maker, rng: Generator, steps: int) -> Trial:
    problem = make(rng, steps)
    model, given = problem.model, (problem.data, problem.lengths)
    if question == "em":
        return Trial(partial(problem.fit, 5), partial(problem.expectations, 5))
    return {
        "score": Trial(partial(model.score, *given), problem.score),
        "viterbi": Trial(partial(model.viterbi, *given), problem.path, same_path),
        "posterior": Trial(partial(model.posterior, *given), lambda: problem.smoothed()[1]),
        "filter": Trial(partial(model.filter, *given), problem.filtered),
    }[question]


def pushes(family: str, rng: Generator, steps: int) -> Trial:
    """One observation at a time. The yardstick is three lines of NumPy, with nothing compiled."""
    problem = chain(rng, steps, family)
    keys, values, moves = problem.part.keys, problem.data["x"].tolist(), problem.model.transitions
    if family == "gaussian":
        means, factor, height = keys["means"], -0.5 / keys["variances"], keys["variances"] ** -0.5

        def density(x: float) -> Array:
            return height * np.exp((x - means) ** 2 * factor)

    else:
        density = keys["probabilities"].T.copy().__getitem__

    def ours() -> Array:
        stream = problem.model.stream()
        return [stream.push(value) for value in values][-1][0]

    def theirs() -> Array:
        ahead = problem.start
        for value in values:
            row = ahead * density(value)
            row /= row.sum()
            ahead = row @ moves
        return row

    return Trial(ours, theirs)


def online_path(rng: Generator, steps: int) -> Trial:
    """Pushes of 100 steps, against the loop's path of the whole."""
    problem = chain(rng, steps)

    def ours() -> Array:
        stream = problem.model.stream(decode=True)
        pieces = [(stream.push(piece), stream.decided)[1] for piece in problem.data["x"].reshape(-1, 100)]
        return np.concatenate([*pieces, stream.ending().decided])

    return Trial(ours, problem.path, same_path)


def lagged(lag: int, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, steps)

    def theirs() -> Any:
        return fixed_lag(problem.moves()[0], problem.scaled()[0], problem.filtered(), lag)

    return Trial(partial(problem.model.filter, problem.data, lag=lag), theirs)


def best_paths(count: int, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, steps, n=5)

    def theirs() -> Any:
        return list_viterbi(np.log(problem.start), np.log(problem.moves()[0]), problem.part.logs(), count)[1]

    return Trial(lambda: [path.log_probability for path in problem.model.best_paths(problem.data, count)], theirs)


def sampled_paths(count: int, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, steps, n=5)

    def theirs() -> Any:
        return draw_paths(problem.moves()[0], problem.filtered(), rng.random((count, steps)))

    ours = partial(problem.model.sample_paths, problem.data, count, random_state=1)
    return Trial(ours, theirs, lambda ours, theirs: abs(ours.mean() - theirs.mean()) < 0.05)


def simulation(family: str, n: int, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, 10, family, n, stay=0.8)
    keys = problem.part.keys
    draws: dict[str, Callable[[Array], Array]] = {
        "gaussian": lambda z: keys["means"][z] + np.sqrt(keys["variances"])[z] * rng.standard_normal(steps),
        "gamma": lambda z: rng.gamma(keys["shapes"][z], keys["scales"][z]),
        "poisson": lambda z: rng.poisson(keys["rates"][z]),
        "categorical": lambda z: (
            np.searchsorted(keys["probabilities"].cumsum(), z + rng.random(steps)) % len(keys["symbols"])
        ),
    }
    draw = draws[keys["family"]]
    return Trial(
        lambda: problem.model.sample(steps, random_state=1).X["x"],
        lambda: draw(walk(problem.moves()[0], rng.random(steps))),
        lambda ours, theirs: close(ours.mean(), theirs.mean(), 0.05),
    )
