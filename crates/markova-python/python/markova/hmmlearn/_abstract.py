"""The loop of E-steps and M-steps that all models share, with the hooks that hmmlearn calls on the way."""

import logging
import math
from typing import Any, Self, TypeAlias

import numpy as np

from markova._errors import Error, whole
from markova._types import Array, Floats, Seed
from markova.hmmlearn import _hmmc
from markova.hmmlearn._arrays import as_matrix, rows_of
from markova.hmmlearn._monitor import ConvergenceMonitor
from markova.hmmlearn._questions import Pass, Questions, for_each_sequence

Statistics: TypeAlias = dict[str, Any]
_log = logging.getLogger("markova.hmmlearn.base")
_MONITORED = ("tol", "n_iter", "verbose")


class _AbstractHMM(Questions):
    """What `BaseHMM` and `VariationalBaseHMM` have in common."""

    n_features: Any

    def __init__(
        self,
        n_components: int,
        algorithm: str,
        random_state: Seed,
        n_iter: int,
        tol: float,
        verbose: bool,
        params: str,
        init_params: str,
        implementation: str,
    ) -> None:
        self.n_components = n_components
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
            stats, log_likelihood = self._estep_within_fit(X, lengths)
            bound = self._compute_lower_bound(log_likelihood)
            self._do_mstep(stats)
            self.monitor_.report(bound)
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

    def _needs_init(self, code: str, name: str) -> bool:
        """Whether `_init` is to give an attribute a starting value: if `init_params` says so, or if it has none."""
        if code in self.init_params and hasattr(self, name):
            _log.warning("%s will be overwritten, as init_params has %r; take that letter out to keep it", name, code)
        return code in self.init_params or not hasattr(self, name)

    def _check_and_set_n_features(self, X: Array) -> None:
        """Hook: record the number of columns, which must stay the same."""
        known = getattr(self, "n_features", None)
        if known not in (None, X.shape[1]):
            raise Error(f"X has {X.shape[1]} column(s), but the model has {known} feature(s); use a new model")
        self.n_features = X.shape[1]

    def _init(self, X: Array, lengths: Any = None) -> None:
        """Hook: give the parameters starting values. Call the base's for the start and the transitions."""
        self._check_and_set_n_features(X)
        counts = self._get_n_fit_scalars_per_param() or {}
        free = sum(count for code, count in counts.items() if code in self.params)
        if X.size < free:
            _log.warning("%d values cannot determine %d parameters: expect a degenerate solution", X.size, free)

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        """Hook: the number of free values under each letter of `params`."""
        return {"s": self.n_components - 1, "t": self.n_components * (self.n_components - 1)}

    def _estep_within_fit(self, X: Array, lengths: Any) -> tuple[Statistics, float]:
        return self._do_estep(X, lengths)

    def _do_estep(self, X: Array, lengths: Any) -> tuple[Statistics, float]:
        """Hook: the statistics and the log-likelihood under the present parameters. Statistics add up, key by key."""
        stats = self._initialize_sufficient_statistics()
        self._estep_begin()
        return stats, self._add_expectations(stats, as_matrix(X), lengths)

    def _estep_begin(self) -> None:
        """Hook: called before each E-step."""

    def _add_expectations(self, stats: Statistics, X: Array, lengths: Any) -> float:
        """Adds every sequence to `stats`, and gives the log-likelihood."""
        run = self._fit_scaling if self._is_scaled() else self._fit_log

        def add(sequence: Array) -> float:
            lattice, log_likelihood, posteriors, forward, backward = run(sequence)
            self._accumulate_sufficient_statistics(stats, sequence, lattice, posteriors, forward, backward)
            return log_likelihood

        return math.fsum(for_each_sequence(add, X, lengths))

    def _training_chain(self) -> tuple[Any, Any]:
        """The weights of the start and of the moves in an E-step."""
        return self.startprob_, self.transmat_

    def _training_logs(self, X: Array) -> Floats:
        """The log weights of one sequence's emissions in an E-step."""
        return self._log_likelihoods(X)

    def _fit_log(self, X: Array) -> Pass:
        """Hook: one sequence's log-likelihoods by state, its log-likelihood, its posteriors, log α and log β."""
        return self._forward_backward(*self._training_chain(), self._training_logs(X), False)

    def _fit_scaling(self, X: Array) -> Pass:
        """Hook: as `_fit_log`, with plain likelihoods and scaled lattices."""
        return self._forward_backward(*self._training_chain(), self._training_logs(X), True)

    def _initialize_sufficient_statistics(self) -> Statistics:
        """Hook: a dict of zeros, in which an E-step sums. The base has `nobs` sequences, `start` and `trans`."""
        return {"nobs": 0, "start": np.zeros(self.n_components), "trans": np.zeros((self.n_components,) * 2)}

    def _accumulate_sufficient_statistics(
        self, stats: Statistics, X: Array, lattice: Floats, posteriors: Floats, fwdlattice: Floats, bwdlattice: Floats
    ) -> None:
        """Hook: add one sequence to `stats`. The base counts its start and its moves.

        `lattice` has the likelihoods, and the other two α and β. They are logs unless `implementation` is "scaling".
        """
        hook = self._accumulate_sufficient_statistics_log
        if self._is_scaled():
            hook = self._accumulate_sufficient_statistics_scaling
        hook(stats=stats, X=X, lattice=lattice, posteriors=posteriors, fwdlattice=fwdlattice, bwdlattice=bwdlattice)

    def _accumulate_sufficient_statistics_log(
        self, stats: Statistics, X: Array, lattice: Floats, posteriors: Floats, fwdlattice: Floats, bwdlattice: Floats
    ) -> None:
        self._add_chain(stats, 1, posteriors[0], self._moves_from_logs(lattice, fwdlattice, bwdlattice))

    def _accumulate_sufficient_statistics_scaling(
        self, stats: Statistics, X: Array, lattice: Floats, posteriors: Floats, fwdlattice: Floats, bwdlattice: Floats
    ) -> None:
        moves = _hmmc.compute_scaling_xi_sum(fwdlattice, self._training_chain()[1], bwdlattice, lattice)
        if not np.isfinite(moves).all():
            # The plain likelihoods have underflowed.
            logs, _, _, alphas, betas = _AbstractHMM._fit_log(self, X)
            moves = self._moves_from_logs(logs, alphas, betas)
        self._add_chain(stats, 1, posteriors[0], moves)

    def _moves_from_logs(self, logs: Floats, alphas: Floats, betas: Floats) -> Floats:
        with np.errstate(under="ignore"):
            return np.exp(_hmmc.compute_log_xi_sum(alphas, self._training_chain()[1], betas, logs))

    def _add_chain(self, stats: Statistics, sequences: int, starts: Floats, moves: Floats) -> None:
        stats["nobs"] += sequences
        if "s" in self.params:
            stats["start"] += starts
        if "t" in self.params:
            stats["trans"] += moves

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        """Hook: what the monitor hears, given the E-step's log-likelihood."""
        return curr_logprob

    def _do_mstep(self, stats: Statistics) -> None:
        """Hook: set the parameters from `stats`."""
