"""The densities, statistics and samples of symbols and counts. The classes below these bring an M-step."""

import bisect
from collections.abc import Callable
from typing import Any

import numpy as np

from markova._columns import MISSING, Refusal, as_numbers
from markova._errors import Error, ParameterError, whole
from markova._rows import Rows
from markova._types import Array, Floats
from markova.hmmlearn._abstract import Statistics
from markova.hmmlearn._arrays import proportions, shaped
from markova.hmmlearn._built_in import BuiltIn, add_weights
from markova.hmmlearn.base import BaseHMM

_MOST_SYMBOLS = 1 << 22


class _Probabilities(BuiltIn):
    """Emissions with `emissionprob_`."""

    emissionprob_: Any

    def _check_emissions(self) -> None:
        self._require("emissionprob_")
        features = getattr(self, "n_features", None)
        self.emissionprob_ = shaped("emissionprob_", self.emissionprob_, self.n_components, features)
        self.n_features = self.emissionprob_.shape[1]
        self._check_sum_1("emissionprob_")

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"e": self.n_components * (self.n_features - 1)}

    def _initialize_sufficient_statistics(self) -> Statistics:
        return super()._initialize_sufficient_statistics() | {"obs": np.zeros((self.n_components, self.n_features))}


class BaseCategoricalHMM(_Probabilities):
    """One symbol at each step."""

    _family = "categorical"

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        sums = np.cumsum(self.emissionprob_, axis=1)
        thresholds = (sums / sums[:, -1:]).tolist()
        return lambda state: [bisect.bisect(thresholds[state], random.random_sample())]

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

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        stats["obs"] += self._symbol_counts(sums)

    def _symbol_counts(self, sums: Floats) -> Floats:
        # The first row is that of the missing value.
        return sums.reshape(-1, self.n_components)[1:].T


class BaseMultinomialHMM(_Probabilities, BaseHMM):
    """A count of each symbol at each step."""

    _family = "multinomial"
    n_trials: Any

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        trials = self._sampling_keys()["trials"]
        probabilities = proportions(self.emissionprob_)
        return lambda state: random.multinomial(trials, probabilities[state])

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

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        stats["obs"] += sums.reshape(self.n_components, -1)


class BasePoissonHMM(BuiltIn, BaseHMM):
    """A Poisson count in each column."""

    _family = "poisson"
    lambdas_: Any

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        rates = self.lambdas_.tolist()
        return lambda state: [random.poisson(rate) for rate in rates[state]]

    def _keys(self) -> dict[str, Any]:
        return {"rates": self.lambdas_}

    def _check_emissions(self) -> None:
        self._require("lambdas_")
        self.lambdas_ = shaped("lambdas_", self.lambdas_, self.n_components, getattr(self, "n_features", None))
        if not self.lambdas_.min() >= 0:
            raise ParameterError(f"lambdas_ must hold rates of 0 or more, not {self.lambdas_.min()}")
        self.n_features = self.lambdas_.shape[1]

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"l": self.n_components * self.n_features}

    def _initialize_sufficient_statistics(self) -> Statistics:
        shape = (self.n_components, self.n_features)
        zeros = {"post": np.zeros(self.n_components), "missing": np.zeros(shape), "obs": np.zeros(shape)}
        return super()._initialize_sufficient_statistics() | zeros

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        cells = sums.reshape(self.n_components, self.n_features, 2)
        add_weights(stats, "post", cells[:, :, 0])
        stats["obs"] += cells[:, :, 1]
