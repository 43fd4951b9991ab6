"""The base of hmmlearn's models, with the hooks that a subclass overrides for emissions of its own.

A subclass gives densities and statistics in Python. Forward, Viterbi and forward-backward still run in Rust.
"""

import logging
import math
import string
from typing import Any, Self

import numpy as np

from markova import _native
from markova._columns import as_doubles
from markova._errors import Error, not_fitted, whole
from markova._layout import Data
from markova._parameters import Estimator
from markova._rows import Rows
from markova._settings import planner, seed_of
from markova._types import Array, Floats, Integers, Seed
from markova.hmmlearn._arrays import (
    as_matrix,
    dirichlet_mode,
    distributions,
    floats,
    generator,
    native_model,
    quick_generator,
    rows_of,
)
from markova.hmmlearn._monitor import ConvergenceMonitor

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]

DECODER_ALGORITHMS = frozenset(("viterbi", "map"))
_LOG = logging.getLogger(__name__)
_MONITORED = ("tol", "n_iter", "verbose")


class BaseHMM(Estimator):
    """A hidden Markov model that EM fits, with its emissions left to a subclass.

    `X` has a row for each step, and `lengths` those of the sequences that lie one after another in it.

    Args:
        n_components: The number of states.
        startprob_prior: The Dirichlet prior of `startprob_`. 1 is maximum likelihood.
        transmat_prior: That of each row of `transmat_`.
        algorithm: How to decode: "viterbi", or "map" for the likeliest state at each step.
        random_state: Decides the starting values and the samples.
        n_iter: The most iterations of EM.
        tol: EM stops when an iteration gains less log-likelihood than this.
        verbose: Whether to print each iteration to stderr.
        params: A letter for each parameter that EM updates: s for `startprob_`, t for `transmat_`, and the subclass's.
        init_params: The same for those that `fit` first gives starting values.
        implementation: "log" or "scaling". It decides only the form of the lattices that a subclass's
            `_accumulate_sufficient_statistics` gets. The answers are the same, and neither underflows.

    Attributes:
        startprob_: The probability of each state at the first step.
        transmat_: The transitions, with a row for each state that is left.
        monitor_: The log-likelihoods of the last fit, and its stopping rule.
    """

    startprob_: Any
    transmat_: Any
    n_features: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = string.ascii_letters,
        init_params: str = string.ascii_letters,
        implementation: str = "log",
    ) -> None:
        self.n_components = n_components
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior
        self.algorithm = algorithm
        self.random_state = random_state
        self.n_iter = n_iter
        self.tol = tol
        self.verbose = verbose
        self.params = params
        self.init_params = init_params
        self.implementation = implementation
        self.monitor_ = ConvergenceMonitor(tol, n_iter, verbose)
        self._told_monitor = {name: getattr(self, name) for name in _MONITORED}

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "startprob_")

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood of all the sequences."""
        hmm, data = self._prepare(X, lengths)
        return math.fsum(hmm.score(data).tolist())

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """The log-likelihood, and the posterior probability of each state at each step."""
        hmm, data = self._prepare(X, lengths)
        posteriors, scores = hmm.posterior(data)
        return math.fsum(scores.tolist()), posteriors

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """The posterior probability of each state at each step."""
        return self.score_samples(X, lengths)[1]

    def decode(self, X: Any, lengths: Any = None, algorithm: str | None = None) -> tuple[float, Integers]:
        """The log probability of a path together with the observations, and its states.

        "map" may join two states that no transition joins, and the log probability is then -inf.
        """
        algorithm = algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise Error(f'there is no algorithm {algorithm!r}; use "viterbi" or "map"')
        hmm, data = self._prepare(X, lengths)
        if algorithm == "viterbi":
            states, scores = hmm.path(data, "viterbi", True)
            return math.fsum(scores.tolist()), states
        states = hmm.posterior(data)[0].argmax(axis=1)
        return math.fsum(hmm.score_path(data, states.astype(np.uint32))), states

    def predict(self, X: Any, lengths: Any = None) -> Integers:
        """The states that `decode` gives."""
        if self.algorithm != "viterbi" or self._overrides("decode"):
            return self.decode(X, lengths)[1]
        hmm, data = self._prepare(X, lengths)
        return hmm.path(data, "viterbi", False)[0]

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Akaike's criterion on these data; lower is better."""
        return -2 * self.score(X, lengths) + 2 * sum(self._get_n_fit_scalars_per_param().values())

    def bic(self, X: Any, lengths: Any = None) -> float:
        """The Bayesian criterion on these data; lower is better."""
        return -2 * self.score(X, lengths) + math.log(len(X)) * sum(self._get_n_fit_scalars_per_param().values())

    def get_stationary_distribution(self) -> Floats:
        """The share of time that the chain spends in each state in the long run."""
        self._require("transmat_")
        uniform = np.full(self.n_components, 1 / self.n_components)
        return np.array(native_model(uniform, self.transmat_, None, {}).stationary_distribution(None))

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, currstate: int | None = None
    ) -> tuple[Array, Integers]:
        """Simulate a sequence, and return its observations and its states. `currstate` is the first state."""
        self._require("startprob_")
        self._check()
        start = self.startprob_
        if currstate is not None:
            start = np.arange(self.n_components) == whole("currstate", currstate, most=self.n_components - 1)
        random = generator(self.random_state if random_state is None else random_state)
        return self._simulate(start, whole("n_samples", n_samples), random)

    def _simulate(self, start: Any, steps: int, random: np.random.RandomState) -> tuple[Array, Integers]:
        states = native_model(start, self.transmat_, None, {}).sample(planner(), steps, None, seed_of(random))[0]
        return np.atleast_2d([self._generate_sample_from_state(state, random) for state in states.tolist()]), states

    def fit(self, X: Any, lengths: Any = None) -> Self:
        """Give the parameters of `init_params` starting values, and then update those of `params` by EM."""
        X = as_matrix(X)
        lengths = np.array(rows_of(X, lengths).lengths)
        whole("n_components", self.n_components, least=1)
        self._init(X, lengths)
        self._check()
        self._start_monitor()
        X = self._for_many_passes(X)
        for _ in range(whole("n_iter", self.n_iter)):
            stats, log_likelihood = self._do_estep(X, lengths)
            self._do_mstep(stats)
            self.monitor_.report(log_likelihood)
            if self.monitor_.converged:
                break
        return self

    def _for_many_passes(self, X: Array) -> Array:
        return X

    def _start_monitor(self) -> None:
        """Passes on arguments that `set_params` has changed. The monitor keeps what was set on it directly."""
        told = vars(self).setdefault("_told_monitor", {})
        for name in _MONITORED:
            if told.get(name) != getattr(self, name):
                told[name] = getattr(self, name)
                setattr(self.monitor_, name, told[name])
        self.monitor_._reset()

    def _require(self, *names: str) -> None:
        for name in names:
            if not hasattr(self, name):
                raise not_fitted(f"this {type(self).__name__} has no {name}; call fit, or set it")

    def _overrides(self, *hooks: str) -> bool:
        """Whether any of these methods is the user's own."""
        return not all(str(getattr(getattr(self, hook), "__module__", "")).startswith("markova.") for hook in hooks)

    def _prepare(self, X: Any, lengths: Any) -> tuple[_native.Hmm, Data]:
        """The model and the data for a question."""
        self._require("startprob_")
        self._check()
        X = as_matrix(X)
        return self._bind(X, rows_of(X, lengths))

    def _bind(self, X: Array, rows: Rows) -> tuple[_native.Hmm, Data]:
        # A density may look at earlier rows, so each sequence is asked for alone.
        logs = [self._log_likelihoods(own) for own in np.split(X, rows.starts[1:]) if len(own)]
        return self._chain(), Data([], rows, logs[0] if len(logs) == 1 else np.concatenate(logs))

    def _chain(self) -> _native.Hmm:
        return _native.Hmm(native_model(self.startprob_, self.transmat_, None, {}), planner())

    def _log_likelihoods(self, X: Array) -> Floats:
        """From whichever of the two hooks the subclass has."""
        if self._overrides("_compute_likelihood") and not self._overrides("_compute_log_likelihood"):
            logs = BaseHMM._compute_log_likelihood(self, X)
        else:
            logs = self._compute_log_likelihood(X)
        if np.shape(logs) != (len(X), self.n_components):
            raise Error(f"the likelihoods need the shape {(len(X), self.n_components)}, not {np.shape(logs)}")
        return as_doubles(logs)

    def _do_estep(self, X: Array, lengths: Any) -> tuple[dict[str, Any], float]:
        """The statistics and the log-likelihood under the present parameters."""
        rows = rows_of(X, lengths)
        hmm, data = BaseHMM._bind(self, X, rows)
        posteriors, scores = hmm.posterior(data)
        assert data.logs is not None
        stats = self._initialize_sufficient_statistics()
        for own, logs, weights in zip(
            *(np.split(rowwise, rows.starts[1:]) for rowwise in (X, data.logs, posteriors)), strict=True
        ):
            if len(own):
                lattice, forward, backward = self._lattices(hmm, logs)
                self._accumulate_sufficient_statistics(stats, own, lattice, weights, forward, backward)
        return stats, math.fsum(scores.tolist())

    def _lattices(self, hmm: _native.Hmm, logs: Floats) -> tuple[Floats, Floats, Floats]:
        """The likelihoods, α and β of one sequence: as logs, or scaled as in Rabiner's section V.A."""
        data = Data([], Rows([len(logs)]), logs)
        alphas = hmm.lattice(data, False)
        betas = hmm.lattice(data, True)
        if self.implementation == "log":
            return logs, alphas, betas
        with np.errstate(under="ignore", over="ignore"):
            so_far = np.logaddexp.reduce(alphas, axis=1, keepdims=True)
            from_here = so_far[-1] - np.vstack([[0.0], so_far[:-1]])
            return np.exp(logs), np.exp(alphas - so_far), np.exp(betas - from_here)

    def _needs_init(self, code: str, name: str) -> bool:
        """Whether `_init` is to give an attribute a starting value: if `init_params` says so, or if it has none."""
        if code in self.init_params and hasattr(self, name):
            _LOG.warning("%s will be overwritten, as init_params has %r; take that letter out to keep it", name, code)
        return code in self.init_params or not hasattr(self, name)

    def _check_and_set_n_features(self, X: Array) -> None:
        """Records the number of columns, which must stay the same."""
        known = getattr(self, "n_features", None)
        if known not in (None, X.shape[1]):
            raise Error(f"X has {X.shape[1]} column(s), but the model has {known} feature(s); use a new model")
        self.n_features = X.shape[1]

    def _init(self, X: Array, lengths: Any = None) -> None:
        """Hook: give the parameters starting values. Call the base's for `startprob_` and `transmat_`."""
        self._check_and_set_n_features(X)
        wanted = [name for code, name in (("s", "startprob_"), ("t", "transmat_")) if self._needs_init(code, name)]
        if wanted:
            # Random enough for seeds to differ, and far from the zeros that EM is slow to leave.
            rows = quick_generator(self.random_state).dirichlet(np.full(self.n_components, 5.0), self.n_components + 1)
            for name in wanted:
                setattr(self, name, rows[0] if name == "startprob_" else rows[1:])
        free = sum(count for code, count in self._get_n_fit_scalars_per_param().items() if code in self.params)
        if X.size < free:
            _LOG.warning("%d values cannot determine %d parameters: expect a degenerate solution", X.size, free)

    def _check(self) -> None:
        """Hook: raise `ValueError` unless the parameters are valid."""
        if self.implementation not in ("log", "scaling"):
            raise Error(f'there is no implementation {self.implementation!r}; use "log" or "scaling"')
        self._require("startprob_", "transmat_")
        self.startprob_ = distributions("startprob_", self.startprob_, self.n_components)
        self.transmat_ = distributions("transmat_", self.transmat_, self.n_components, self.n_components)

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        """Hook: the number of free values under each letter of `params`."""
        return {"s": self.n_components - 1, "t": self.n_components * (self.n_components - 1)}

    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Hook: the log density of each row of one sequence, with a column for each state."""
        if not self._overrides("_compute_likelihood"):
            raise NotImplementedError("a subclass must have _compute_log_likelihood or _compute_likelihood")
        with np.errstate(divide="ignore"):
            return np.log(floats(self._compute_likelihood(X)))

    def _compute_likelihood(self, X: Array) -> Floats:
        """Hook: the densities themselves, in place of their logarithms."""
        with np.errstate(under="ignore"):
            return np.exp(self._compute_log_likelihood(X))

    def _generate_sample_from_state(self, state: int, random_state: np.random.RandomState) -> Any:
        """Hook: draw one row of observations. Without it, a sample has states alone."""
        return ()

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        """Hook: a dict of zeros, in which an E-step sums. The base has `nobs` sequences, `start` and `trans`."""
        return {"nobs": 0, "start": np.zeros(self.n_components), "trans": np.zeros((self.n_components,) * 2)}

    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Floats,
        bwdlattice: Floats,
    ) -> None:
        """Hook: add one sequence to `stats`. The base counts its start and its moves.

        `lattice` has the likelihoods, and the other two α and β. They are logs unless `implementation` is "scaling".
        """
        stats["nobs"] += 1
        if "s" in self.params:
            stats["start"] += posteriors[0]
        if "t" in self.params:
            # Plain likelihoods may have underflowed.
            logs = as_doubles(lattice) if self.implementation == "log" else self._log_likelihoods(X)
            stats["trans"] += self._chain().counts(Data([], Rows([len(logs)]), logs))[1]

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        """Hook: set the parameters from `stats`. The base sets `startprob_` and `transmat_`, whose zeros stay."""
        if "s" in self.params:
            self.startprob_ = dirichlet_mode(
                "startprob_prior", self.startprob_prior, stats["start"], self.startprob_, True
            )
        if "t" in self.params:
            self.transmat_ = dirichlet_mode("transmat_prior", self.transmat_prior, stats["trans"], self.transmat_, True)
