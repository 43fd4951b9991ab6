"""Trials of models that are not plain chains: durations, histories, graphs, trees and CRFs."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from chain_loops import backward, forward, walk
from chains import chain
from families import make_part, symbol_part
from fits import fit_against_plain
from numpy.random import Generator
from parts import LOG_2PI, Part
from problems import assemble, sticky
from scipy import stats
from structure_loops import semi_markov, sparse_forward, tree_posterior
from trials import Array, Trial, close, same_path

import markova


def durations(question: str, family: str, mean: float, rng: Generator, steps: int) -> Trial:
    """The loop cuts stays where under 1e-15 is left. The path and the filter are held against its posterior."""
    means, moves = mean * np.array([0.6, 1, 1.5]), sticky(rng, 3, 0)
    extra = means[:, None] - 1
    law = stats.poisson(extra) if family == "poisson" else stats.nbinom(4, 4 / (4 + extra))
    visits = walk(moves, rng.random(steps // int(mean) * 2))
    z = np.repeat(visits, 1 + law.rvs((3, len(visits)), rng)[visits, np.arange(len(visits))])[:steps]
    keys = {"family": family, "means": means} | ({} if family == "poisson" else {"sizes": [4] * 3})
    problem = assemble(make_part("gaussian", rng, z, 3), moves, durations=keys)
    stays = law.pmf(np.arange(int(law.isf(1e-15).max() * 1.1)))

    def loop(smooth: bool) -> Any:
        p, offset = problem.scaled()
        score, posterior = semi_markov(problem.start, moves, stays, p, smooth)
        return posterior if smooth else score + offset

    if question in ("viterbi", "filter"):
        ours = partial(getattr(problem.model, question), problem.data)

        def last(rows: Array, posterior: Array) -> bool:
            return close(rows[-1], posterior[-1])

        def near(path: Array, posterior: Array) -> bool:
            return same_path(path, posterior.argmax(axis=1))

        return Trial(ours, partial(loop, True), last if question == "filter" else near)
    if question == "fit":
        problem.options = {"durations": family}
        return fit_against_plain(lambda *_: problem, rng, steps)
    if question == "em":
        return Trial(
            partial(problem.fit, 5), lambda: [loop(turn < 5) for turn in range(6)][-1], partial(close, tolerance=1e-4)
        )
    return Trial(partial(getattr(problem.model, question), problem.data), partial(loop, question == "posterior"))


def hamilton(question: str, rng: Generator, steps: int) -> Trial:
    """Order 3 in 2 states. The loop runs the dense chain of the 16 histories."""
    moves, means, lags = sticky(rng, 2), np.array([0.0, 3]), np.array([0.3, 0.1, -0.1])
    x = means[walk(moves, rng.random(steps))] + rng.normal(size=steps)
    keys = {
        "family": "gaussian",
        "order": 3,
        "about_means": True,
        "means": means,
        "variances": [1, 1],
        "lags": [lags] * 2,
    }
    history, weights = np.arange(16)[:, None] >> np.arange(4) & 1, np.r_[1, -lags]
    wide = (history[:, None, :3] == history[None, :, 1:]).all(axis=2) * moves[history[:, :1], history[:, 0]]

    def logs() -> Array:
        out = -((np.convolve(x, weights)[:steps] - (means[history] @ weights)[:, None]) ** 2 + LOG_2PI) / 2
        out[:, :3] = 0
        return out

    problem = assemble(Part(keys, {"x": x}, logs), moves)
    problem.start, problem.moves = np.r_[0.5, 0.5, np.zeros(14)], lambda: wide[None]
    theirs = problem.score if question == "score" else lambda: problem.smoothed()[1] @ np.eye(2)[history[:, 0]]
    return Trial(partial(getattr(problem.model, question), problem.data), theirs)


def graph(n: int, silent: int, rng: Generator, steps: int) -> Trial:
    """Each state has four edges to random others. Among the silent states they lead only forward."""
    names, targets = [f"s{k}" for k in range(n + silent)], np.arange(n + silent)
    edges = np.array([(k, to) for k in targets for to in rng.choice(targets[(targets < n) | (targets > k)], 4, False)])
    weights, part = (
        rng.dirichlet(np.full(4, 3.0), n + silent).ravel(),
        symbol_part(rng, rng.integers(0, n, steps), n, 20),
    )
    transitions: dict[str, dict[str, float]] = {name: {} for name in names}
    for (source, target), weight in zip(edges, weights, strict=True):
        transitions[names[source]][names[target]] = weight
    keys = {"silent": names[n:]} if silent else {}
    model = markova.Model(
        names[:n], start=dict.fromkeys(names[:n], 1 / n), transitions=transitions, emissions=part.keys, **keys
    )
    start, table, codes = (targets < n) / n, part.keys["probabilities"].T.copy(), part.columns["x"]
    return Trial(partial(model.score, codes), partial(sparse_forward, start, edges, weights, table, codes))


def tree(question: str, by_name: bool, rng: Generator, nodes: int) -> Trial:
    problem = chain(rng, nodes, stay=0.7)
    parents = np.r_[-1, (np.arange(1, nodes) * rng.uniform(0.4, 0.5, nodes - 1)).astype(int)]
    names = np.array([f"cell{k}" for k in range(nodes)] + [None], object)
    frame = pd.DataFrame({**problem.data, "node": names[:-1], "parent": names[parents]})
    given = markova.Tree(frame, "parent", "node") if by_name else markova.Tree(problem.data, parents)

    def loop() -> Any:
        above = pd.Index(frame["node"]).get_indexer(frame["parent"]) if by_name else parents
        p, offset = problem.scaled()
        score, rows = tree_posterior(problem.start, problem.moves()[0], p, above, question == "posterior")
        return rows if question == "posterior" else score + offset

    return Trial(partial(getattr(problem.model, question), given), loop)


def potentials(tags: int, per_step: bool, rng: Generator, steps: int) -> Trial:
    """What the CRF layer computes, for sentences of 25 steps."""
    scores, lengths = rng.normal(size=(steps, tags)), np.full(steps // 25, 25)
    pairs, bounds = rng.normal(size=(steps if per_step else 1, tags, tags)), np.arange(0, steps + 1, 25)
    given = pairs[np.arange(steps) % 25 > 0] if per_step else pairs[0]

    def loop() -> Array:
        p, moves, rows = (
            np.exp(scores.T - scores.max(axis=1), order="C"),
            np.exp(pairs) / (2 * tags),
            np.empty_like(scores),
        )
        forward(np.ones(tags), moves, p, bounds, rows)
        backward(moves, p, bounds, rows, np.zeros((tags, tags)))
        return rows

    return Trial(lambda: markova.marginals(scores, given, lengths).states, loop)
