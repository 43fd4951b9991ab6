"""The models of symbols and counts."""

from typing import Any

import numpy as np

from markova import _native
from markova._types import Array, Floats, Seed
from markova.hmmlearn._abstract import Statistics
from markova.hmmlearn._arrays import broadcast, dirichlet_mode, floats, proportions, quick_generator, shaped
from markova.hmmlearn._built_in import cluster, weights_of
from markova.hmmlearn._count_emissions import BaseCategoricalHMM, BaseMultinomialHMM, BasePoissonHMM
from markova.hmmlearn.base import BaseHMM


def _random_rows(random_state: Seed, states: int, symbols: int) -> Floats:
    return proportions(1 - quick_generator(random_state).uniform(size=(states, symbols)))


class CategoricalHMM(BaseCategoricalHMM, BaseHMM):
    """Each step is one symbol: `X` has one column of whole numbers from 0. See `base.BaseHMM` for the other arguments.

    Args:
        emissionprob_prior: The Dirichlet prior of each row of `emissionprob_`.
        n_features: The number of symbols. The default is one more than the largest in the data.
        params: Also e, for `emissionprob_`.

    Attributes:
        emissionprob_: The probabilities, with a row for each state and a column for each symbol.
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        *,
        emissionprob_prior: Any = 1.0,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.emissionprob_prior = emissionprob_prior
        self.n_features = n_features

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("e", "emissionprob_"):
            self.emissionprob_ = _random_rows(self.random_state, self.n_components, self.n_features)

    def _check(self) -> None:
        super()._check()
        self._check_emissions()

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            self.emissionprob_ = dirichlet_mode(
                "emissionprob_prior", self.emissionprob_prior, stats["obs"], self.emissionprob_, False
            )


class MultinomialHMM(BaseMultinomialHMM):
    """Each step shares out some trials: `X` has a count for each symbol. See `base.BaseHMM` for the other arguments.

    Args:
        n_trials: The total of every row, or of each. `fit` checks it, or else sets it. `sample` needs one number.
        params: Also e, for `emissionprob_`.

    Attributes:
        emissionprob_: The probabilities, with a row for each state and a column for each symbol.
    """

    def __init__(
        self,
        n_components: int = 1,
        n_trials: Any = None,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.n_trials = n_trials

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("e", "emissionprob_"):
            self.emissionprob_ = _random_rows(self.random_state, self.n_components, self.n_features)

    def _check(self) -> None:
        super()._check()
        self._check_emissions()

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            self.emissionprob_ = dirichlet_mode("emissionprob_prior", 1.0, stats["obs"], self.emissionprob_, False)


class PoissonHMM(BasePoissonHMM):
    """Each column is a Poisson count. See `base.BaseHMM` for the other arguments.

    Args:
        lambdas_prior: The shape of a gamma prior on the rates: a count to add to each state's.
        lambdas_weight: Its rate: how many steps that count stands for.
        params: Also l, for `lambdas_`.

    Attributes:
        lambdas_: The mean counts, with a row for each state and a column for each feature.
    """

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        lambdas_prior: Any = 0.0,
        lambdas_weight: Any = 0.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stl",
        init_params: str = "stl",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.lambdas_prior = lambdas_prior
        self.lambdas_weight = lambdas_weight

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("l", "lambdas_"):
            random = quick_generator(self.random_state)
            # Square roots of counts have about the same spread at any rate.
            centres = cluster(np.sqrt(np.maximum(self._some_points(X, random), 0)), self.n_components, random)[0]
            # A rate of 0 would stay 0.
            self.lambdas_ = np.square(centres) + random.uniform(0.01, 0.2, centres.shape)

    def _check(self) -> None:
        super()._check()
        self._check_emissions()

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "l" in self.params:
            shape = np.shape(self.lambdas_)
            counts = broadcast("lambdas_prior", 0.0 if self.lambdas_prior is None else self.lambdas_prior, shape)
            steps = broadcast("lambdas_weight", 0.0 if self.lambdas_weight is None else self.lambdas_weight, shape)
            sums = shaped("the counts", stats["obs"], *shape)
            weights = weights_of(stats, "post", self.n_features)
            self.lambdas_ = _native.poisson_rates(weights, sums, counts, steps, floats(self.lambdas_))
