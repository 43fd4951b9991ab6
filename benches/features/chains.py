"""Draws a problem for each kind of chain and each shape of data."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from chain_loops import walk
from families import make_part
from numpy.random import Generator
from parts import LOG_2PI, Part, named, tabled
from problems import Problem, assemble, sticky
from scipy import special
from trials import Array

import markova


def chain(rng: Generator, steps: int, family: str = "gaussian", n: int = 3, stay: float = 0.95) -> Problem:
    moves = sticky(rng, n, stay)
    return assemble(make_part(family, rng, walk(moves, rng.random(steps)), n), moves)


def ragged(rng: Generator, steps: int, typical: int, family: str = "gaussian", n: int = 3) -> Problem:
    problem = chain(rng, steps, family, n)
    ends = np.cumsum(np.ceil(rng.lognormal(math.log(typical), 1, steps)).astype(int))
    problem.lengths = np.diff(np.r_[0, ends[ends < steps], steps])
    return problem


def mixed(rng: Generator, steps: int, missing: float = 0) -> Problem:
    moves = sticky(rng, 4)
    z = walk(moves, rng.random(steps))
    parts = [make_part(family, rng, z, 4) for family in ("gamma", "von_mises", "poisson", "categorical:6")]
    seen = rng.random((len(parts), steps)) >= missing
    columns = {f"x{at}": np.where(seen[at], part.columns["x"], np.nan) for at, part in enumerate(parts)}

    def logs() -> Any:
        return sum(part.logs() * mask if missing else part.logs() for part, mask in zip(parts, seen, strict=True))

    templates = {f"x{at}": part.template for at, part in enumerate(parts)}
    emissions = [{"columns": [f"x{at}"], **part.keys} for at, part in enumerate(parts)]
    return assemble(Part({}, columns, logs, templates), moves, emissions=emissions)


def left_to_right(rng: Generator, steps: int, n: int = 8) -> Problem:
    """Utterances of 80 steps, as in speech."""
    moves = 0.9 * np.eye(n) + 0.1 * np.eye(n, k=1)
    moves[-1, -1], start = 1, np.eye(n)[0]
    part = make_part("diagonal:13", rng, np.arange(steps) % 80 * n // 80, n)
    problem = assemble(part, moves, start=start)
    problem.start, problem.lengths, problem.options = start, np.full(steps // 80, 80), {"topology": "left-to-right"}
    return problem


def banded(rng: Generator, steps: int, n: int = 10, elsewhere: float = 0) -> Problem:
    """Levels that change one at a time. EM leaves denormal numbers `elsewhere` within a few iterations."""
    moves = sticky(rng, n) * (abs(np.subtract.outer(range(n), range(n))) <= 1)
    moves /= moves.sum(axis=1, keepdims=True)
    problem = assemble(make_part("gaussian", rng, walk(moves, rng.random(steps)), n), np.maximum(moves, elsewhere))
    problem.moves = lambda: moves[None]
    return problem


def covariates(rng: Generator, steps: int, n: int = 3) -> Problem:
    base, x = sticky(rng, n), rng.normal(size=(steps, 2))
    effects = rng.normal(0, 0.3, (2, n, n)) * (1 - np.eye(n))

    def moves() -> Array:
        odds = np.exp(x @ effects.reshape(2, -1) + np.log(base).ravel()).reshape(-1, n)
        return (odds / (odds @ np.ones(n))[:, None]).reshape(steps, n, n)

    problem = assemble(
        make_part("gaussian", rng, walk(base, rng.random(steps)), n),
        base,
        effects=dict(zip("ab", effects, strict=True)),
    )
    problem.data |= {"a": x[:, 0].copy(), "b": x[:, 1].copy()}
    problem.moves, problem.options = moves, {"transitions_on": ["a", "b"]}
    return problem


def regression(rng: Generator, steps: int, family: str) -> Problem:
    moves, on, effects = sticky(rng, 3), rng.normal(size=(3, steps)), rng.normal(0, 0.2, (3, 3))
    z, base = walk(moves, rng.random(steps)), np.array([0.5, 2, 3.5])

    def eta() -> Array:
        return effects @ on + base[:, None]

    predictor = eta()[z, np.arange(steps)]
    template: Callable[..., Any]
    if family == "gaussian":
        x, keys, template = rng.normal(predictor, 0.5), {"means": base, "variances": [0.25] * 3}, markova.Gaussian

        def logs() -> Array:
            return -2 * (x - eta()) ** 2 - (LOG_2PI + math.log(0.25)) / 2

    elif family == "poisson":
        x, keys, template = rng.poisson(np.exp(predictor)) * 1.0, {"rates": np.exp(base)}, markova.Poisson

        def logs() -> Array:
            return x * (e := eta()) - np.exp(e) - tabled(lambda c: special.gammaln(c + 1)[None], x)

    elif family == "gamma":
        x, keys, template = (
            rng.gamma(5, np.exp(predictor) / 5),
            {"shapes": [5] * 3, "scales": np.exp(base) / 5},
            markova.Gamma,
        )

        def logs() -> Array:
            return -5 * ((e := eta()) + x * np.exp(-e)) + (4 * np.log(x) + math.log(5**5 / 24))

    else:
        x = rng.negative_binomial(5, 5 / (5 + np.exp(predictor))) * 1.0
        keys, template = {"means": np.exp(base), "sizes": [5] * 3}, markova.NegativeBinomial

        def logs() -> Array:
            e, ways = eta(), tabled(lambda c: np.log(special.binom(c + 4, c) * np.full((3, 1), 5.0**5)), x)
            return ways + x * e - (x + 5) * np.log(5 + np.exp(e))

    keys |= {"family": family, "effects": dict(zip("abc", effects.T, strict=True))}
    return assemble(Part(keys, {"x": x, **dict(zip("abc", on, strict=True))}, logs, template(on=list("abc"))), moves)


def autoregression(rng: Generator, steps: int, width: int = 1, order: int = 4, n: int = 3) -> Problem:
    moves, means = sticky(rng, n), rng.normal(0, 2, (n, width))
    lags = rng.normal(0, 0.2 / math.sqrt(width * order), (n, order, width, width))
    x = (means[walk(moves, rng.random(steps))] + rng.normal(size=(steps, width))).T.copy()

    def logs() -> Array:
        out = np.zeros((n, steps))
        past = np.concatenate([x[:, order - lag : steps - lag] for lag in range(1, order + 1)])
        for k in range(n):
            errors = x[:, order:] - np.hstack(lags[k]) @ past - means[k][:, None]
            out[k, order:] = -(np.einsum("dt,dt->t", errors, errors) + width * LOG_2PI) / 2
        return out

    keys = {"family": "gaussian", "order": order, "means": means, "variances": np.ones((n, width))}
    keys["lags"] = lags if width > 1 else lags[:, :, 0, 0]
    return assemble(Part(keys, named(x.T), logs, markova.Gaussian(order=order)), moves)


def continuous(rng: Generator, steps: int, n: int = 3, whole_days: bool = False) -> Problem:
    """The loop takes every step's matrix from one eigendecomposition."""
    base = sticky(rng, n)
    rates, gaps = base - np.eye(n), rng.exponential(1, steps)
    times = np.cumsum(np.ceil(gaps * 4) if whole_days else gaps)

    def moves() -> Array:
        values, vectors = np.linalg.eig(rates)
        terms = np.einsum("ik,kj->kij", vectors, np.linalg.inv(vectors)).reshape(n, -1)
        gaps = np.diff(times, prepend=0)[:, None]
        out = np.exp(gaps * values[values.imag == 0].real) @ terms[values.imag == 0].real
        if (turns := values.imag > 0).any():
            out += (
                np.exp(gaps * values[turns]).view(float)
                @ np.stack([terms[turns].real, -terms[turns].imag], 1).reshape(-1, n * n)
                * 2
            )
        return np.abs(out, out=out).reshape(steps, n, n)

    part = make_part("gaussian", rng, walk(base, rng.random(steps)), n)
    problem = assemble(part, base, transitions=None, transition_rates=base * (1 - np.eye(n)), along="time")
    problem.data["time"], problem.moves, problem.options = times, moves, {"along": "time"}
    return problem


def jumps(rng: Generator, steps: int, n: int = 20) -> Problem:
    moves = 0.95 * np.eye(n) + 0.05 / n
    part = make_part("gaussian", rng, walk(moves, rng.random(steps)), n)
    return assemble(part, moves, transitions=None, jump={"probability": 0.05})


def periodic(rng: Generator, steps: int, n: int = 6) -> Problem:
    """Three phases of two states each. It never forgets its start."""
    moves = np.kron(np.roll(np.eye(3), 1, axis=1), sticky(rng, n // 3))
    start = np.r_[np.zeros(n // 3), np.full(n // 3, 3 / n), np.zeros(n // 3)]
    problem = assemble(make_part("categorical:8", rng, walk(moves, rng.random(steps)), n), moves, start=start)
    problem.start = start
    return problem
