"""Trials against hmmlearn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from chains import chain
from fits import default_fit
from hmmlearn import hmm
from numpy.random import Generator
from trials import Trial, close

import markova
import markova.hmmlearn.hmm


def against_hmmlearn(question: str, family: str, rng: Generator, steps: int) -> Trial:
    problem = chain(rng, steps, family)
    keys, x = problem.part.keys, np.column_stack(list(problem.data.values()))
    kind = {"gaussian": hmm.GaussianHMM, "poisson": hmm.PoissonHMM, "categorical": hmm.CategoricalHMM}[keys["family"]]
    peer = kind(3, implementation="scaling", n_iter=200, tol=1e-4, random_state=0)
    if question == "fit":

        def theirs() -> Any:
            return kind(**peer.get_params()).fit(x).score(x) - problem.score()

        return Trial(partial(default_fit, problem), theirs, lambda ours, theirs: ours > theirs - 0.05)
    peer.startprob_, peer.transmat_ = problem.start, problem.model.transitions
    for key, name in {
        "means": "means_",
        "variances": "covars_",
        "rates": "lambdas_",
        "probabilities": "emissionprob_",
    }.items():
        if key in keys:
            setattr(peer, name, keys[key].reshape(3, -1))
    return Trial(partial(problem.model.score, problem.data), partial(peer.score, x))


def drop_in(kind: str, question: str, rng: Generator, steps: int) -> Trial:
    """`markova.hmmlearn` against hmmlearn: ten iterations from the same start, or a question about the result."""
    family = {"GaussianHMM": "diagonal:3", "PoissonHMM": "poisson", "CategoricalHMM": "categorical:30"}[kind]
    x = np.column_stack(list(chain(rng, steps, family).data.values()))
    first = getattr(hmm, kind)(3, n_iter=1, random_state=0).fit(x)
    names = ("startprob_", "transmat_", "means_", "lambdas_", "emissionprob_")
    start = {name: getattr(first, name) for name in names if hasattr(first, name)}
    start |= {"covars_": np.ones((3, 3))} if kind == "GaussianHMM" else {}

    def call(module: Any) -> Callable[[], Any]:
        def fitted() -> Any:
            model = getattr(module, kind)(3, implementation="scaling", n_iter=10, tol=-np.inf, init_params="")
            for name, value in start.items():
                setattr(model, name, value.copy())
            return model.fit(x)

        model = fitted()
        return {
            "fit": lambda: fitted().transmat_,
            "score": lambda: model.score(x),
            "decode": lambda: model.decode(x)[0],
        }[question]

    return Trial(call(markova.hmmlearn.hmm), call(hmm), partial(close, tolerance=1e-5))


def construction(n: int, symbols: int, rng: Generator, _: int) -> Trial:
    """A new model and the score of 100 steps, as in an optimiser's or a sampler's loop."""
    problem = chain(rng, 100, f"categorical:{symbols}", n)
    keys, x, moves = problem.part.keys, problem.data["x"], problem.moves()[0]

    def theirs() -> float:
        peer = hmm.CategoricalHMM(n, implementation="scaling")
        peer.startprob_, peer.transmat_, peer.emissionprob_ = problem.start, moves, keys["probabilities"]
        return peer.score(x[:, None])

    return Trial(lambda: markova.Model(n, start=problem.start, transitions=moves, emissions=keys).score(x), theirs)
