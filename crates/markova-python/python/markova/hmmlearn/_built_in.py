"""What the five ready models share: their densities and statistics are those of one of markova's families."""

from typing import Any, ClassVar

import numpy as np

from markova import _native
from markova._columns import Refusal, as_doubles
from markova._errors import Error
from markova._layout import Data
from markova._rows import Rows
from markova._settings import planner, seed_of
from markova._types import Array, Floats, Integers
from markova.hmmlearn._arrays import as_matrix, generator, native_model, numeric_columns, rows_of
from markova.hmmlearn.base import BaseHMM

_DENSITY_HOOKS = ("_compute_log_likelihood", "_compute_likelihood")
_MOST_CLUSTERED = 4096
_CLUSTERINGS = 4
_LLOYD_ROUNDS = 8


class BuiltIn(BaseHMM):
    """Whole passes run in Rust, unless a subclass overrides a hook that they would skip."""

    _family: ClassVar[str]
    _sample_type: ClassVar[type] = np.int64

    def _keys(self) -> dict[str, Any]:
        """The family's keys in a model file."""
        raise NotImplementedError

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        """Adds the family's statistics, in the layout that its file in hmm-model describes."""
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
        """A family reads only columns of doubles that lie together."""
        columns = self._data(X, rows).columns
        return Data([own if own.dtype == np.uint32 else np.ascontiguousarray(own, np.float64) for own in columns], rows)

    def _hmm(self) -> _native.Hmm:
        return _native.Hmm(native_model(self.startprob_, self.transmat_, self._family, self._keys()), planner())

    def _bind(self, X: Array, rows: Rows) -> tuple[_native.Hmm, Data]:
        if self._overrides(*_DENSITY_HOOKS):
            return super()._bind(X, rows)
        return self._hmm(), self._data(X, rows)

    def _skips_hooks(self) -> bool:
        return not self._overrides(*_DENSITY_HOOKS, "_accumulate_sufficient_statistics")

    def _for_many_passes(self, X: Array) -> Array:
        is_ready = X.dtype.kind not in "fiub" or not self._skips_hooks() or self._overrides("_do_estep")
        return X if is_ready else np.asfortranarray(X, np.float64)

    def _do_estep(self, X: Array, lengths: Any) -> tuple[dict[str, Any], float]:
        if not self._skips_hooks():
            return super()._do_estep(X, lengths)
        rows = rows_of(X, lengths)
        log_likelihood, start, transitions, sums = _native.expect(self._hmm(), self._contiguous(X, rows))
        stats = self._initialize_sufficient_statistics()
        stats["nobs"] += len(rows.lengths)
        stats["start"] += start
        stats["trans"] += transitions
        self._add_sums(stats, sums)
        return stats, log_likelihood

    def _emissions_alone(self) -> _native.Model:
        """The emissions, on a chain that need not be there yet."""
        start = np.arange(self.n_components) == 0
        return native_model(start, np.eye(self.n_components), self._family, self._keys())

    def _compute_log_likelihood(self, X: Array) -> Floats:
        X = as_matrix(X)
        self._check_emissions()
        logs = _native.log_densities(
            _native.Hmm(self._emissions_alone(), planner()), self._contiguous(X, Rows([len(X)]))
        )
        return logs.reshape(self.n_components, len(X)).T

    def _accumulate_sufficient_statistics(
        self,
        stats: dict[str, Any],
        X: Array,
        lattice: Floats,
        posteriors: Floats,
        fwdlattice: Floats,
        bwdlattice: Floats,
    ) -> None:
        super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwdlattice, bwdlattice)
        data = self._contiguous(X, Rows([len(X)]))
        self._add_sums(stats, _native.accumulate(self._hmm(), data, as_doubles(posteriors)))

    def _check(self) -> None:
        super()._check()
        self._check_emissions()

    def _check_emissions(self) -> None:
        raise NotImplementedError

    def _simulate(self, start: Any, steps: int, random: np.random.RandomState) -> tuple[Array, Integers]:
        if self._overrides("_generate_sample_from_state"):
            return super()._simulate(start, steps, random)
        return self._draw(start, self.transmat_, steps, random)

    def _generate_sample_from_state(self, state: int, random_state: Any = None) -> Any:
        self._check_emissions()
        return self._draw(np.arange(self.n_components) == state, np.eye(self.n_components), 1, generator(random_state))[
            0
        ][0]

    def _draw(self, start: Any, transitions: Any, steps: int, random: np.random.RandomState) -> tuple[Array, Integers]:
        model = native_model(start, transitions, self._family, self._keys() | self._sampling_keys())
        states, columns = model.sample(planner(), steps, None, seed_of(random))
        return np.column_stack(columns).astype(self._sample_type, copy=False), states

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


def add_weights(stats: dict[str, Any], weights: Floats) -> None:
    """Adds the weight of each state and column. `post` is by state, so `missing` has what a column lacks of it."""
    most = weights.max(axis=1)
    stats["post"] += most
    stats["missing"] += most[:, np.newaxis] - weights


def weights_of(stats: dict[str, Any]) -> Floats:
    """The other way."""
    weights: Floats = np.asarray(stats["post"], np.float64)[:, np.newaxis] - stats["missing"]
    return weights
