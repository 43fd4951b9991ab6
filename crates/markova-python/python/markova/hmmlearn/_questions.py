"""What a model with parameters can be asked: scores, paths, posteriors and samples.

A question runs whole in Rust, unless a subclass overrides a hook that hmmlearn would call on the way. It then goes
through those hooks, one sequence at a time.
"""

import bisect
import math
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import Any, TypeVar

import numpy as np

from markova import _native
from markova._columns import as_doubles
from markova._errors import Error, ParameterError, not_fitted, whole
from markova._layout import Data
from markova._parameters import Estimator
from markova._rows import Rows
from markova._settings import planner
from markova._types import Array, Floats, Integers, Seed
from markova.hmmlearn import _hmmc
from markova.hmmlearn._arrays import as_matrix, floats, generator, native_model, rows_of, sums_to_one
from markova.hmmlearn._utils import split_X_lengths
from markova.hmmlearn.utils import log_mask_zero, log_normalize, normalize

DECODER_ALGORITHMS = frozenset(("viterbi", "map"))
POSTERIOR_HOOKS = ("_compute_posteriors_log", "_compute_posteriors_scaling")
Pass = tuple[Floats, float, Floats, Floats, Floats]
"""Forward-backward on one sequence: its likelihoods, its log-likelihood, the posteriors, α and β."""
_Answer = TypeVar("_Answer")


def for_each_sequence(work: Callable[[Array], _Answer], X: Array, lengths: Any) -> Iterator[_Answer]:
    """The answers for the sequences that have steps. An error gets the index of its sequence."""
    for index, sequence in enumerate(split_X_lengths(X, lengths)):
        try:
            yield from [work(sequence)] if len(sequence) else []
        except Error as error:
            error.sequence = None if error.sequence is None else index
            raise


class Questions(Estimator):
    """The part of every model that needs only `startprob_`, `transmat_` and a density."""

    n_components: int
    algorithm: str
    random_state: Seed
    implementation: str
    startprob_: Any
    transmat_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "startprob_")

    def _require(self, *names: str) -> None:
        for name in names:
            if not hasattr(self, name):
                raise not_fitted(f"this {type(self).__name__} has no {name}; call fit, or set it")

    def _overrides(self, *hooks: str) -> bool:
        """Whether any of these methods is the user's. A wrapper can copy a function's module, but not its globals."""
        for hook in hooks:
            method = getattr(self, hook)
            if type(method) is not MethodType or method.__self__ is not self:
                return True
            function = method.__func__
            if type(function) is not FunctionType or function.__globals__.get("__package__") != __package__:
                return True
        return False

    def _runs_whole(self, *hooks: str) -> bool:
        """Whether a pass may skip these hooks. A subclass's checks may also allow a chain of any weights."""
        if self._overrides(*hooks):
            return False
        if not self._overrides("_check", "_check_sum_1"):
            return True
        return all(sums_to_one(getattr(self, name, [1])) for name in ("startprob_", "transmat_"))

    def _check(self) -> None:
        """Hook: raise `ValueError` unless the parameters are valid."""
        raise NotImplementedError("a subclass must have _check")

    def _check_sum_1(self, name: str) -> None:
        """Hook: raise `ValueError` unless an attribute holds probabilities that sum to 1 along its last index."""
        if not sums_to_one(getattr(self, name)):
            totals = np.sum(getattr(self, name), axis=-1)
            raise ParameterError(
                f"{name} must hold probabilities that sum to 1, but they sum to {totals}; correct them"
            )

    def _is_scaled(self) -> bool:
        if self.implementation not in ("log", "scaling"):
            raise Error(f'there is no implementation {self.implementation!r}; use "log" or "scaling"')
        return self.implementation == "scaling"

    def _checked(self, X: Any) -> Array:
        """The observations for a question, once the model is known to be ready for one."""
        self._require("startprob_")
        self._check()
        return as_matrix(X)

    def _bind(self, X: Array, rows: Rows) -> tuple[_native.Hmm, Data]:
        """The model and the data, as the extension takes them."""
        # A density may look at earlier rows, so each sequence is asked for alone.
        logs = list(for_each_sequence(self._log_likelihoods, X, rows.lengths))
        chain = native_model(self.startprob_, self.transmat_, None, {})
        return _native.Hmm(chain, planner()), Data([], rows, logs[0] if len(logs) == 1 else np.concatenate(logs))

    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Hook: the log density of each row of one sequence, with a column for each state."""
        if not self._overrides("_compute_likelihood"):
            raise NotImplementedError("a subclass must have _compute_log_likelihood or _compute_likelihood")
        return log_mask_zero(self._compute_likelihood(X))

    def _compute_likelihood(self, X: Array) -> Floats:
        """Hook: the densities themselves, in place of their logarithms."""
        with np.errstate(under="ignore"):
            return np.exp(self._compute_log_likelihood(X))

    def _log_likelihoods(self, X: Array) -> Floats:
        return self._logs_from("_compute_log_likelihood", "_compute_likelihood", X)

    def _logs_from(self, log_hook: str, plain_hook: str, X: Array) -> Floats:
        """Logs from whichever of two hooks the subclass has. If it has both, `implementation` chooses."""
        is_plain = self._overrides(plain_hook) and (self._is_scaled() or not self._overrides(log_hook))
        logs = log_mask_zero(getattr(self, plain_hook)(X)) if is_plain else getattr(self, log_hook)(X)
        if np.shape(logs) != (len(X), self.n_components):
            raise Error(f"the likelihoods need the shape {(len(X), self.n_components)}, not {np.shape(logs)}")
        return as_doubles(logs)

    def _compute_posteriors_log(self, fwdlattice: Floats, bwdlattice: Floats) -> Floats:
        """Hook: the posteriors, from log α and log β."""
        logs = fwdlattice + bwdlattice
        log_normalize(logs, axis=1)
        with np.errstate(under="ignore"):
            return np.exp(logs)

    def _compute_posteriors_scaling(self, fwdlattice: Floats, bwdlattice: Floats) -> Floats:
        """Hook: the posteriors, from scaled α and β."""
        posteriors = fwdlattice * bwdlattice
        normalize(posteriors, axis=1)
        return posteriors

    def _forward_backward(self, start: Any, moves: Any, logs: Floats, is_scaled: bool) -> Pass:
        log_likelihood, alphas = _hmmc.forward_log(start, moves, logs)
        if log_likelihood == -math.inf:
            # Decoding raises the error that has the position.
            _hmmc.viterbi(start, moves, logs)
        betas = _hmmc.backward_log(start, moves, logs)
        if not is_scaled:
            return logs, log_likelihood, self._compute_posteriors_log(alphas, betas), alphas, betas
        scaled = _hmmc.scaled_lattices(alphas, betas)
        if self._overrides("_compute_posteriors_scaling"):
            posteriors = self._compute_posteriors_scaling(*scaled)
        else:
            posteriors = Questions._compute_posteriors_log(self, alphas, betas)
        with np.errstate(under="ignore", over="ignore"):
            return np.exp(logs), log_likelihood, posteriors, *scaled

    def score(self, X: Any, lengths: Any = None) -> float:
        """The log-likelihood of all the sequences."""
        return self._score(X, lengths, compute_posteriors=False)[0]

    def score_samples(self, X: Any, lengths: Any = None) -> tuple[float, Floats]:
        """The log-likelihood, and the posterior probability of each state at each step."""
        return self._score(X, lengths, compute_posteriors=True)

    def predict_proba(self, X: Any, lengths: Any = None) -> Floats:
        """The posterior probability of each state at each step."""
        return self.score_samples(X, lengths)[1]

    def _score(self, X: Any, lengths: Any = None, *, compute_posteriors: bool) -> tuple[float, Floats]:
        """Hook: the log-likelihood, and the posteriors if they are wanted."""
        X = self._checked(X)
        hook = self._score_scaling if self._is_scaled() else self._score_log
        return hook(X=X, lengths=lengths, compute_posteriors=compute_posteriors)

    def _score_log(self, X: Array, lengths: Any = None, *, compute_posteriors: bool) -> tuple[float, Floats]:
        """Hook: `_score` after its checks."""
        if not self._runs_whole(*POSTERIOR_HOOKS):
            return self._score_by_hooks(X, lengths, compute_posteriors)
        hmm, data = self._bind(X, rows_of(X, lengths))
        none = np.empty((0, self.n_components))
        posteriors, scores = hmm.posterior(data) if compute_posteriors else (none, hmm.score(data))
        return math.fsum(scores.tolist()), posteriors

    _score_scaling = _score_log

    def _score_by_hooks(self, X: Array, lengths: Any, compute_posteriors: bool) -> tuple[float, Floats]:
        def score(sequence: Array) -> tuple[float, Floats]:
            given = self.startprob_, self.transmat_, self._log_likelihoods(sequence)
            if compute_posteriors:
                return self._forward_backward(*given, self._is_scaled())[1:3]
            return _hmmc.forward_log(*given)[0], np.empty((0, self.n_components))

        scores, posteriors = zip(*for_each_sequence(score, X, lengths), strict=True)
        return math.fsum(scores), np.concatenate(posteriors)

    def decode(self, X: Any, lengths: Any = None, algorithm: str | None = None) -> tuple[float, Integers]:
        """The log probability of a path together with the observations, and its states.

        "map" may join two states that no transition joins, and the log probability is then -inf.
        """
        algorithm = algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise Error(f'there is no algorithm {algorithm!r}; use "viterbi" or "map"')
        X = self._checked(X)
        if algorithm == "map":
            hook, hooks = self._decode_map, ["_decode_map", "score_samples", "_score", "_score_log", "_score_scaling"]
            hooks += POSTERIOR_HOOKS
        else:
            hook, hooks = self._decode_viterbi, ["_decode_viterbi"]
        if not self._runs_whole(*hooks):
            scores, paths = zip(*for_each_sequence(hook, X, lengths), strict=True)
            return math.fsum(scores), np.concatenate(paths)
        hmm, data = self._bind(X, rows_of(X, lengths))
        if algorithm == "viterbi":
            states, logs = hmm.path(data, "viterbi", True)
            return math.fsum(logs.tolist()), states
        states = hmm.posterior(data)[0].argmax(axis=1)
        return math.fsum(hmm.score_path(data, states.astype(np.uint32))), states

    def _decode_viterbi(self, X: Array) -> tuple[float, Integers]:
        """Hook: `decode` for one sequence, by Viterbi."""
        return _hmmc.viterbi(self.startprob_, self.transmat_, self._log_likelihoods(X))

    def _decode_map(self, X: Array) -> tuple[float, Integers]:
        """Hook: `decode` for one sequence, by the likeliest state at each step."""
        states = self.score_samples(X)[1].argmax(axis=1)
        chain = np.append(floats(self.startprob_)[states[0]], floats(self.transmat_)[states[:-1], states[1:]])
        return float((log_mask_zero(chain) + self._log_likelihoods(X)[np.arange(len(X)), states]).sum()), states

    def predict(self, X: Any, lengths: Any = None) -> Integers:
        """The states that `decode` gives."""
        if self.algorithm != "viterbi" or not self._runs_whole("decode", "_decode_viterbi"):
            return self.decode(X, lengths)[1]
        X = self._checked(X)
        hmm, data = self._bind(X, rows_of(X, lengths))
        return hmm.path(data, "viterbi", False)[0]

    def sample(
        self, n_samples: int = 1, random_state: Seed = None, currstate: int | None = None
    ) -> tuple[Array, Integers]:
        """Simulate a sequence, and return its observations and its states. `currstate` is the first state."""
        self._require("startprob_")
        self._check()
        first = None if currstate is None else whole("currstate", currstate, most=self.n_components - 1)
        random = generator(self.random_state if random_state is None else random_state)
        return self._simulate(first, whole("n_samples", n_samples), random)

    def _simulate(self, first: int | None, steps: int, random: np.random.RandomState) -> tuple[Array, Integers]:
        """Draws each state and then its observation, so that a seed gives the sample that it gives in hmmlearn."""
        sums = np.cumsum(np.vstack([self.transmat_, self.startprob_]), axis=1)
        *after_state, thresholds = (sums / sums[:, -1:]).tolist()
        observe = self._sampler(random)
        states: list[int] = []
        rows = []
        for _ in range(steps):
            state = bisect.bisect(thresholds, random.random_sample()) if states or first is None else first
            states.append(state)
            rows.append(observe(state))
            thresholds = after_state[state]
        return np.atleast_2d(rows), np.array(states, np.int64)

    def _sampler(self, random: np.random.RandomState) -> Callable[[int], Any]:
        return lambda state: self._generate_sample_from_state(state, random_state=random)

    def _generate_sample_from_state(self, state: int, random_state: np.random.RandomState) -> Any:
        """Hook: draw one row of observations. Without it, a sample has states alone."""
        return ()
