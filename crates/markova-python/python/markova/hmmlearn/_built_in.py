"""What the ready models share: their densities and statistics are those of one of markova's families."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from markova import _native
from markova._columns import Refusal, as_doubles
from markova._errors import Error
from markova._layout import Data
from markova._rows import Rows
from markova._settings import planner, seed_of
from markova._types import Array, Floats, Integers
from markova.hmmlearn._abstract import Statistics, _AbstractHMM
from markova.hmmlearn._arrays import (
    as_matrix,
    contiguous,
    emissions_alone,
    generator,
    log_densities,
    native_model,
    numeric_columns,
    rows_of,
)
from markova.hmmlearn._questions import POSTERIOR_HOOKS

ACCUMULATION_HOOKS = tuple(f"_accumulate_sufficient_statistics{suffix}" for suffix in ("", "_log", "_scaling"))
Expectations = tuple[float, Floats, Floats, Floats]
"""The log-likelihood, the expected starts and moves, and the family's sums."""
_LONGEST_SAMPLE_IN_PYTHON = 50_000
_MOST_CLUSTERED = 4096
_CLUSTERINGS = 4
_LLOYD_ROUNDS = 8


class BuiltIn(_AbstractHMM):
    """Whole passes run in Rust, unless a subclass overrides a hook that they would skip."""

    _family: ClassVar[str]
    _sample_type: ClassVar[type] = np.int64
    _density_hooks: ClassVar[tuple[str, ...]] = ("_compute_log_likelihood", "_compute_likelihood")

    def _keys(self) -> dict[str, Any]:
        """The family's keys in a model file."""
        raise NotImplementedError

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        """Adds the family's statistics, in the layout that its file in hmm-model describes."""
        raise NotImplementedError

    def _check_emissions(self) -> None:
        """Converts the family's parameters to arrays of the right shapes, which decide `n_features`."""
        raise NotImplementedError

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        """What draws one row from a state, with the calls of `random` that hmmlearn makes."""
        raise NotImplementedError

    def _columns(self, X: Array) -> list[Array]:
        if X.shape[1] != self.n_features:
            raise Error(f"X has {X.shape[1]} column(s), but the model has {self.n_features} feature(s)")
        return numeric_columns(X)

    def _data(self, X: Array, rows: Rows) -> Data:
        try:
            return Data(self._columns(X), rows)
        except Refusal as refusal:
            raise rows.refused(refusal, None) from None

    def _contiguous(self, X: Array, rows: Rows) -> Data:
        return contiguous(self._data(X, rows).columns, rows)

    def _hmm(self) -> _native.Hmm:
        return _native.Hmm(native_model(self.startprob_, self.transmat_, self._family, self._keys()), planner())

    def _bind(self, X: Array, rows: Rows) -> tuple[_native.Hmm, Data]:
        if self._overrides(*self._density_hooks):
            return super()._bind(X, rows)
        self._check_for_a_subclass()
        return self._hmm(), self._data(X, rows)

    def _check_for_a_subclass(self) -> None:
        """A subclass's `_check` need not call that of the ready class, and the extension needs what that one does."""
        if self._overrides("_check"):
            self._check_emissions()

    def _skips_hooks(self) -> bool:
        return self._runs_whole(*self._density_hooks, *ACCUMULATION_HOOKS, *POSTERIOR_HOOKS, "_fit_log", "_fit_scaling")

    def _for_many_passes(self, X: Array) -> Array:
        is_ready = X.dtype.kind not in "fiub" or not self._skips_hooks() or self._overrides("_do_estep")
        return X if is_ready else np.asfortranarray(X, np.float64)

    def _add_expectations(self, stats: Statistics, X: Array, lengths: Any) -> float:
        if not self._skips_hooks():
            return super()._add_expectations(stats, X, lengths)
        rows = rows_of(X, lengths)
        log_likelihood, starts, moves, sums = self._expect(X, rows)
        self._add_chain(stats, len(rows.lengths), starts, moves)
        self._add_sums(stats, sums)
        return log_likelihood

    def _expect(self, X: Array, rows: Rows) -> Expectations:
        return _native.expect(self._hmm(), self._contiguous(X, rows), None)

    def _compute_log_likelihood(self, X: Array) -> Floats:
        X = as_matrix(X)
        self._check_emissions()
        return log_densities(self._family, self._keys(), self.n_components, self._contiguous(X, Rows([len(X)])))

    def _accumulate_sufficient_statistics(
        self, stats: Statistics, X: Array, lattice: Floats, posteriors: Floats, fwdlattice: Floats, bwdlattice: Floats
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwdlattice, bwdlattice)
        self._add_sums(stats, self._sums(X, as_doubles(posteriors)))

    def _sums(self, X: Array, posteriors: Floats) -> Floats:
        """The family's statistics of some rows, with these weights."""
        hmm = emissions_alone(self._family, self._keys(), self.n_components)
        return _native.accumulate(hmm, self._contiguous(X, Rows([len(X)])), posteriors)

    def _simulate(self, first: int | None, steps: int, random: np.random.RandomState) -> tuple[Array, Integers]:
        if 0 < steps <= _LONGEST_SAMPLE_IN_PYTHON or not self._runs_whole("_generate_sample_from_state"):
            return super()._simulate(first, steps, random)
        start = self.startprob_ if first is None else np.arange(self.n_components) == first
        model = native_model(start, self.transmat_, self._family, self._keys() | self._sampling_keys())
        states, columns = model.sample(planner(), steps, None, seed_of(random))
        return np.column_stack(columns).astype(self._sample_type, copy=False), states

    def _sampler(self, random: np.random.RandomState) -> Callable[[int], Any]:
        if self._overrides("_generate_sample_from_state"):
            return super()._sampler(random)
        self._check_for_a_subclass()
        return self._drawing(random)

    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> Any:
        self._check_emissions()
        return self._drawing(generator(random_state))(state)

    def _sampling_keys(self) -> dict[str, Any]:
        return {}

    def _some_points(self, X: Array, random: np.random.Generator) -> Floats:
        """Rows to take starting values from, with the column's mean for a missing value.

        They are sorted, so that on small data the order of the sequences changes nothing.
        """
        chosen = X if len(X) <= _MOST_CLUSTERED else X[random.integers(len(X), size=_MOST_CLUSTERED)]
        try:
            points = np.column_stack(numeric_columns(chosen)).astype(np.float64)
        except Refusal:
            # All the rows give the error its position.
            self._data(X, Rows([len(X)]))
            raise
        # The first E-step reports a value that is too large, with its position.
        is_known = np.abs(points) < 1e140
        means = np.where(is_known, points, 0).sum(axis=0) / np.maximum(is_known.sum(axis=0), 1)
        points = np.where(is_known, points, means)
        return np.ascontiguousarray(points[np.lexsort(points.T)])


def cluster(points: Floats, groups: int, random: np.random.Generator) -> tuple[Floats, Integers]:
    """The centres of the best of a few runs of k-means, and each point's group."""

    def attempt() -> tuple[float, Floats, Integers]:
        members = _native.k_means(points, groups, _LLOYD_ROUNDS, seed_of(random))
        sizes = np.bincount(members, minlength=groups)[:, np.newaxis]
        sums = np.column_stack([np.bincount(members, column, groups) for column in points.T])
        # With fewer distinct points than groups, the others start between two points, and so differ.
        ends = points[random.integers(len(points), size=(2, groups))]
        spare = ends[0] + random.uniform(size=(groups, 1)) * (ends[1] - ends[0])
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), spare)
        return float(np.square(points - centres[members]).sum()), centres, members

    return min((attempt() for _ in range(_CLUSTERINGS)), key=lambda outcome: outcome[0])[1:]


def add_weights(stats: Statistics, key: str, weights: Floats) -> None:
    """Adds weights by distribution and column. `key` has the greatest, and `missing` what a column lacks of it."""
    most = weights.max(axis=-1)
    stats[key] += most
    stats["missing"] = stats.get("missing", 0) + (most[..., np.newaxis] - weights)


def weights_of(stats: Statistics, key: str, features: int) -> Floats:
    """The weight of each distribution and column. Statistics that a subclass has made need no `missing`."""
    weights: Floats = np.asarray(stats[key], np.float64)[..., np.newaxis] - stats.get("missing", np.zeros(features))
    return weights
