"""The models of symbols and counts."""

from typing import Any

import numpy as np

from markova import _native
from markova._columns import MISSING, Refusal, as_numbers
from markova._errors import Error, ParameterError, whole
from markova._rows import Rows
from markova._types import Array, Floats, Seed
from markova.hmmlearn._arrays import (
    broadcast,
    dirichlet_mode,
    distributions,
    floats,
    quick_generator,
    shaped,
)
from markova.hmmlearn._built_in import BuiltIn, add_weights, cluster, weights_of

_MOST_SYMBOLS = 1 << 22


class _Probabilities(BuiltIn):
    """A model with `emissionprob_`."""

    emissionprob_: Any

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("e", "emissionprob_"):
            weights = 1 - quick_generator(self.random_state).uniform(size=(self.n_components, self.n_features))
            self.emissionprob_ = weights / weights.sum(axis=1, keepdims=True)

    def _check_emissions(self) -> None:
        self._require("emissionprob_")
        features = getattr(self, "n_features", None)
        self.emissionprob_ = distributions("emissionprob_", self.emissionprob_, self.n_components, features)
        self.n_features = self.emissionprob_.shape[1]

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"e": self.n_components * (self.n_features - 1)}

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        return super()._initialize_sufficient_statistics() | {"obs": np.zeros((self.n_components, self.n_features))}

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            prior = getattr(self, "emissionprob_prior", 1.0)
            self.emissionprob_ = dirichlet_mode("emissionprob_prior", prior, stats["obs"], self.emissionprob_, False)


class CategoricalHMM(_Probabilities):
    """Each step is one symbol: `X` has one column of whole numbers from 0. See `base.BaseHMM` for the other arguments.

    Args:
        emissionprob_prior: The Dirichlet prior of each row of `emissionprob_`.
        n_features: The number of symbols. The default is one more than the largest in the data.
        params: Also e, for `emissionprob_`.

    Attributes:
        emissionprob_: The probabilities, with a row for each state and a column for each symbol.
    """

    _family = "categorical"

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

    def _keys(self) -> dict[str, Any]:
        return {"symbols": np.arange(self.n_features), "probabilities": self.emissionprob_}

    def _columns(self, X: Array) -> list[Array]:
        if X.shape[1] != 1:
            raise Error(f"X needs one column of symbols, not {X.shape[1]}; for counts of each, use MultinomialHMM")
        symbols = X[:, 0]
        count = self.n_features or _MOST_SYMBOLS
        if symbols.dtype.kind in "iub" and symbols.min() >= 0 and symbols.max() < count:
            return [np.ascontiguousarray(symbols, np.uint32)]
        values = as_numbers(symbols)
        is_wrong = (values < 0) | (values >= count) | (np.floor(values) < values)
        if is_wrong.any():
            row = int(np.argmax(is_wrong))
            raise Refusal(row, f"{symbols[row]} is no symbol; use whole numbers from 0 to {count - 1}")
        return [np.where(np.isnan(values), MISSING, values.astype(np.float64)).astype(np.uint32)]

    def _for_many_passes(self, X: Array) -> Array:
        return X

    def _check_and_set_n_features(self, X: Array) -> None:
        if self.n_features is None and "e" not in self.init_params and hasattr(self, "emissionprob_"):
            self._check_emissions()
        if self.n_features is None:
            codes = self._data(X, Rows([len(X)])).columns[0]
            self.n_features = int(codes.max(initial=0, where=codes != MISSING)) + 1

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        # The first row is that of the missing value.
        stats["obs"] += sums.reshape(-1, self.n_components)[1:].T


class MultinomialHMM(_Probabilities):
    """Each step shares out some trials: `X` has a count for each symbol. See `base.BaseHMM` for the other arguments.

    Args:
        n_trials: The total of every row, or of each. `fit` checks it, or else sets it. `sample` needs one number.
        params: Also e, for `emissionprob_`.

    Attributes:
        emissionprob_: The probabilities, with a row for each state and a column for each symbol.
    """

    _family = "multinomial"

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

    def _keys(self) -> dict[str, Any]:
        return {"probabilities": self.emissionprob_}

    def _sampling_keys(self) -> dict[str, Any]:
        totals = np.unique(self.n_trials) if self.n_trials is not None else np.empty(0)
        if len(totals) != 1:
            raise Error("sampling needs one total for all rows; set n_trials to a number")
        return {"trials": whole("n_trials", totals[0])}

    def _check_and_set_n_features(self, X: Array) -> None:
        super()._check_and_set_n_features(X)
        totals = sum(self._data(X, Rows([len(X)])).columns, np.zeros(len(X)))
        if self.n_trials is None:
            # A row with a missing count has no known total.
            self.n_trials = totals.astype(np.int64) if np.isfinite(totals).all() else None
        elif np.size(self.n_trials) not in (1, len(X)) or (abs(totals - np.ravel(self.n_trials)) > 0).any():
            raise Error("the rows of X do not add up to n_trials; correct them, or set n_trials to None")

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        stats["obs"] += sums.reshape(self.n_components, -1)


class PoissonHMM(BuiltIn):
    """Each column is a Poisson count. See `base.BaseHMM` for the other arguments.

    Args:
        lambdas_prior: The shape of a gamma prior on the rates: a count to add to each state's.
        lambdas_weight: Its rate: how many steps that count stands for.
        params: Also l, for `lambdas_`.

    Attributes:
        lambdas_: The mean counts, with a row for each state and a column for each feature.
    """

    _family = "poisson"
    lambdas_: Any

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

    def _keys(self) -> dict[str, Any]:
        return {"rates": self.lambdas_}

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_init("l", "lambdas_"):
            random = quick_generator(self.random_state)
            # Square roots of counts have about the same spread at any rate.
            centres = cluster(np.sqrt(np.maximum(self._some_points(X, random), 0)), self.n_components, random)[0]
            # A rate of 0 would stay 0.
            self.lambdas_ = np.square(centres) + random.uniform(0.01, 0.2, centres.shape)

    def _check_emissions(self) -> None:
        self._require("lambdas_")
        self.lambdas_ = shaped("lambdas_", self.lambdas_, self.n_components, getattr(self, "n_features", None))
        if not self.lambdas_.min() >= 0:
            raise ParameterError(f"lambdas_ must hold rates of 0 or more, not {self.lambdas_.min()}")
        self.n_features = self.lambdas_.shape[1]

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"l": self.n_components * self.n_features}

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        shape = (self.n_components, self.n_features)
        own = {"post": np.zeros(self.n_components), "missing": np.zeros(shape), "obs": np.zeros(shape)}
        return super()._initialize_sufficient_statistics() | own

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        cells = sums.reshape(self.n_components, self.n_features, 2)
        add_weights(stats, cells[:, :, 0])
        stats["obs"] += cells[:, :, 1]

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        if "l" in self.params:
            shape = np.shape(self.lambdas_)
            counts = broadcast("lambdas_prior", 0.0 if self.lambdas_prior is None else self.lambdas_prior, shape)
            steps = broadcast("lambdas_weight", 0.0 if self.lambdas_weight is None else self.lambdas_weight, shape)
            sums = shaped("the counts", stats["obs"], *shape)
            self.lambdas_ = _native.poisson_rates(weights_of(stats), sums, counts, steps, floats(self.lambdas_))
