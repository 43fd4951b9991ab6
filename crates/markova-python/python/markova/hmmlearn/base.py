"""The bases of hmmlearn's models, with the hooks that a subclass overrides for emissions of its own.

A subclass gives densities and statistics in Python. Forward, Viterbi and forward-backward still run in Rust.
"""

import math
import string
from typing import Any

import numpy as np

from markova._types import Array, Floats, Seed
from markova.hmmlearn._abstract import Statistics, _AbstractHMM, _log
from markova.hmmlearn._arrays import (
    broadcast,
    dirichlet_mode,
    generator,
    native_model,
    positive,
    proportions,
    quick_generator,
    rows_of,
    shaped,
)
from markova.hmmlearn._kl_divergence import expected_logs, kl_dirichlet
from markova.hmmlearn._monitor import ConvergenceMonitor
from markova.hmmlearn._questions import DECODER_ALGORITHMS
from markova.hmmlearn.utils import log_mask_zero, log_normalize, normalize

__all__ = [
    "DECODER_ALGORITHMS",
    "BaseHMM",
    "ConvergenceMonitor",
    "VariationalBaseHMM",
    "_AbstractHMM",
    "_BaseHMM",
    "_log",
    "log_normalize",
    "normalize",
]


class BaseHMM(_AbstractHMM):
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
        init_params: The letters of the parameters that `fit` first gives starting values.
        implementation: "log" or "scaling". It decides only the form of the lattices that a subclass's
            `_accumulate_sufficient_statistics` gets. The answers are the same, and neither underflows.

    Attributes:
        startprob_: The probability of each state at the first step.
        transmat_: The transitions, with a row for each state that is left.
        monitor_: The log-likelihoods of the last fit, and its stopping rule.
    """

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
        super().__init__(
            n_components, algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation
        )
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior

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

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        wanted = [name for code, name in (("s", "startprob_"), ("t", "transmat_")) if self._needs_init(code, name)]
        if wanted:
            # Random enough for seeds to differ, and far from the zeros that EM is slow to leave.
            rows = quick_generator(self.random_state).dirichlet(np.full(self.n_components, 5.0), self.n_components + 1)
            for name in wanted:
                setattr(self, name, rows[0] if name == "startprob_" else rows[1:])

    def _check(self) -> None:
        self._is_scaled()
        self._require("startprob_", "transmat_")
        self.startprob_ = shaped("startprob_", self.startprob_, self.n_components)
        self.transmat_ = shaped("transmat_", self.transmat_, self.n_components, self.n_components)
        self._check_sum_1("startprob_")
        self._check_sum_1("transmat_")

    def _do_mstep(self, stats: Statistics) -> None:
        """Hook: set the parameters from `stats`. The base sets `startprob_` and `transmat_`, whose zeros stay."""
        if "s" in self.params:
            self.startprob_ = dirichlet_mode(
                "startprob_prior", self.startprob_prior, stats["start"], self.startprob_, True
            )
        if "t" in self.params:
            self.transmat_ = dirichlet_mode("transmat_prior", self.transmat_prior, stats["trans"], self.transmat_, True)


_BaseHMM = BaseHMM


class VariationalBaseHMM(_AbstractHMM):
    """A hidden Markov model that variational Bayes fits (Beal 2003), with its emissions left to a subclass.

    The E-step is forward-backward on the weights exp E[log p], which sum to less than 1. Scores, paths and samples
    use the means of the posteriors. See `BaseHMM` for the other arguments.

    Args:
        startprob_prior: The Dirichlet prior of the start. The default is 1 / n_components.
        transmat_prior: The Dirichlet prior of each row of the transitions, with the same default.
        tol: The fit stops when an iteration raises the lower bound by less than this.

    Attributes:
        startprob_posterior_: The Dirichlet posterior of the start, beside `startprob_prior_`.
        transmat_posterior_: The posterior of each row of the transitions, beside `transmat_prior_`.
        startprob_: The mean of the start's posterior.
        transmat_: The mean of the transitions' posterior.
        monitor_: The lower bounds of the last fit, and its stopping rule.
    """

    startprob_prior_: Any
    startprob_posterior_: Any
    transmat_prior_: Any
    transmat_posterior_: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        super().__init__(
            n_components, algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation
        )
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior

    def _needs_any(self, code: str, *names: str) -> bool:
        return any(self._needs_init(code, name) for name in names)

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        states = self.n_components
        even = np.full(states, 1 / states)
        random = generator(self.random_state)
        if self._needs_any("s", "startprob_posterior_", "startprob_prior_"):
            self.startprob_prior_ = self._prior("startprob_prior", even, (states,))
            self.startprob_posterior_ = self._drawn_counts(random, even, None, len(rows_of(X, lengths).lengths))
        if self._needs_any("t", "transmat_posterior_", "transmat_prior_"):
            self.transmat_prior_ = self._prior("transmat_prior", even, (states, states))
            self.transmat_posterior_ = self._drawn_counts(random, even, states, len(X) / states)

    def _prior(self, name: str, default: Any, shape: tuple[int, ...]) -> Floats:
        """An argument of the constructor in its parameter's shape."""
        given = getattr(self, name)
        return broadcast(name, default if given is None else given, shape).copy()

    @staticmethod
    def _drawn_counts(random: np.random.RandomState, prior: Floats, rows: int | None, total: float) -> Floats:
        # A draw can underflow to 0, and no Dirichlet distribution has such a count.
        return np.maximum(random.dirichlet(prior, rows) * total, 1e-100)

    def _check_counts(self, stem: str, *shape: int | None) -> None:
        """Checks a prior and its posterior, which must hold numbers above 0."""
        for name in (f"{stem}_prior_", f"{stem}_posterior_"):
            self._require(name)
            setattr(self, name, positive(name, getattr(self, name), *shape))

    def _check(self) -> None:
        self._is_scaled()
        self._check_counts("startprob", self.n_components)
        self._check_counts("transmat", self.n_components, self.n_components)
        if not hasattr(self, "startprob_"):
            self.startprob_ = proportions(self.startprob_posterior_)
        if not hasattr(self, "transmat_"):
            self.transmat_ = proportions(self.transmat_posterior_)

    def _estep_begin(self) -> None:
        with np.errstate(under="ignore"):
            self.startprob_subnorm_ = np.exp(expected_logs(self.startprob_posterior_))
            self.transmat_subnorm_ = np.exp(expected_logs(self.transmat_posterior_))

    def _training_chain(self) -> tuple[Any, Any]:
        return self.startprob_subnorm_, self.transmat_subnorm_

    def _training_logs(self, X: Array) -> Floats:
        return self._logs_from("_compute_subnorm_log_likelihood", "_compute_subnorm_likelihood", X)

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        """Hook: the posterior mean of the log density of each row of one sequence, with a column for each state."""
        if not self._overrides("_compute_subnorm_likelihood"):
            raise NotImplementedError("a subclass must have _compute_subnorm_log_likelihood")
        return log_mask_zero(self._compute_subnorm_likelihood(X))

    def _compute_subnorm_likelihood(self, X: Array) -> Floats:
        """Hook: the exponentials of `_compute_subnorm_log_likelihood`."""
        with np.errstate(under="ignore"):
            return np.exp(self._compute_subnorm_log_likelihood(X))

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        start = kl_dirichlet(self.startprob_posterior_, self.startprob_prior_)
        moves = kl_dirichlet(self.transmat_posterior_, self.transmat_prior_)
        return float(curr_logprob - start - moves.sum())

    def _do_mstep(self, stats: Statistics) -> None:
        if "s" in self.params:
            self.startprob_posterior_ = self.startprob_prior_ + stats["start"]
            self.startprob_ = proportions(self.startprob_posterior_)
        if "t" in self.params:
            self.transmat_posterior_ = self.transmat_prior_ + stats["trans"]
            self.transmat_ = proportions(self.transmat_posterior_)
