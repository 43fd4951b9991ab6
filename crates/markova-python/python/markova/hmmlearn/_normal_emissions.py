"""The densities, statistics and samples of normal distributions. The classes below these bring an M-step."""

import bisect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from markova import _native
from markova._columns import as_doubles
from markova._rows import Rows
from markova._types import Array, Floats
from markova.hmmlearn._abstract import Statistics
from markova.hmmlearn._arrays import broadcast, emissions_alone, floats, shaped
from markova.hmmlearn._built_in import ACCUMULATION_HOOKS, BuiltIn, add_weights, weights_of
from markova.hmmlearn._covariances import Form
from markova.hmmlearn._utils import _validate_covars
from markova.hmmlearn.base import BaseHMM
from markova.hmmlearn.stats import log_multivariate_normal_density
from markova.hmmlearn.utils import fill_covars, log_mask_zero, log_normalize

STATISTICS_HOOKS = ("_initialize_sufficient_statistics", *ACCUMULATION_HOOKS, "_do_estep", "_do_mstep")


class Normals(NamedTuple):
    """The moments of some normal distributions, and the prior of their means. `priors.rs` describes the fields."""

    origin: Floats
    weights: Floats
    first: Floats
    second: Floats
    prior_mean: Floats
    prior_weight: Floats


class Spreads(NamedTuple):
    """The form and the prior of some covariances."""

    present: Floats
    scale: Floats
    degrees: Floats
    is_spherical: bool
    floor: float


def _filled(values: Any, shape: tuple[int, ...]) -> Floats:
    """Quicker than `numpy.broadcast_to`, which a fit of a few steps would notice."""
    return floats(values) if getattr(values, "shape", None) == shape else np.full(shape, values, np.float64)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[..., :, np.newaxis] * right[..., np.newaxis, :]


class _NormalEmissions(BuiltIn):
    """A normal distribution for each state, or for each component of each state."""

    _sample_type = np.float64
    covariance_type: str
    means_: Any
    _covars_: Any

    @property
    def _leading(self) -> tuple[int, ...]:
        """The indices of `means_` before the feature."""
        return (self.n_components,)

    @property
    def _form(self) -> Form:
        return Form(self.covariance_type, self._leading, self.n_features)

    def _keys(self) -> dict[str, Any]:
        form = self._form
        return form.keys(self.means_, form.spreads("covars_", self._covars_))

    def _check_emissions(self) -> None:
        self._require("means_", "_covars_")
        self.means_ = shaped("means_", self.means_, *self._leading, None)
        self.n_features = self.means_.shape[-1]

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        counts = {"m": math.prod(self._leading) * self.n_features, "c": self._form.free_values}
        return super()._get_n_fit_scalars_per_param() | counts

    def _moments(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Each distribution's weights by column, and its first and second moments about its mean."""
        features = self.n_features
        rows = sums.reshape(*self._leading, -1)
        weights, first, second = rows[..., :features], rows[..., features : 2 * features], rows[..., 2 * features :]
        if self._form.has_matrices:
            lower = second.reshape(*self._leading, features, features)
            second = lower + np.tril(lower, -1).swapaxes(-1, -2)
        return weights, first, second

    def _normals(self, **arrays: Any) -> Normals:
        """The fields of `Normals` with a row for each distribution, from arrays in the shape of `means_`."""
        shape = (*self._leading, self.n_features)
        second = floats(arrays.pop("second")).reshape(math.prod(self._leading), self.n_features, -1)
        rows = {name: _filled(array, shape).reshape(second.shape[:2]) for name, array in arrays.items()}
        return Normals(second=second, **rows)

    def _estimated_means(self, normals: Normals) -> Floats:
        present = floats(self.means_)
        return _native.normal_means(normals, present.reshape(normals.first.shape)).reshape(present.shape)

    def _estimated_covars(self, normals: Normals, centres: Any, prior: tuple[Any, Any], floor: float) -> Floats:
        """The covariances about `centres`. The prior is what it adds to the sums of squares, and to their weights."""
        form = self._form
        present = form.spreads("covars_", self._covars_)
        arrays = (_filled(array, present.shape) for array in (present, *prior))
        old, scale, degrees = (array.reshape(-1, *normals.second.shape[1:]) for array in arrays)
        spreads = Spreads(old, scale, degrees, form.name == "spherical", floor)
        centres, means = (floats(points).reshape(normals.first.shape) for points in (centres, self.means_))
        return form.covars(_native.normal_spreads(normals, centres, means, spreads).reshape(present.shape))

    def _drawing_normals(self, random: np.random.RandomState) -> Callable[[int], Floats]:
        """What draws from the distribution with a given index, as NumPy's `multivariate_normal` would."""
        form = self._form
        matrices = form.for_each_normal(form.matrices(form.spreads("covars_", self._covars_)))
        _, variances, axes = np.linalg.svd(matrices.reshape(-1, form.features, form.features))
        factors = list(np.sqrt(variances)[:, :, np.newaxis] * axes)
        means = list(floats(self.means_).reshape(-1, form.features))
        return lambda normal: random.standard_normal(form.features).dot(factors[normal]) + means[normal]


class BaseGaussianHMM(_NormalEmissions):
    """A normal distribution in each state."""

    _family = "gaussian"

    @property
    def covars_(self) -> Array:
        """Reads as a whole matrix for each state, and is set in the shape of the type.

        The shape is (states) if spherical, (states, features) if diag, (states, features, features) if full, and
        (features, features) if tied.
        """
        features = np.shape(self.means_)[-1] if hasattr(self, "means_") else getattr(self, "n_features", 1)
        return fill_covars(self._covars_, self.covariance_type, self.n_components, features)

    @covars_.setter
    def covars_(self, covars: Any) -> None:
        values = np.array(covars, dtype=np.float64)
        _validate_covars(values, self.covariance_type, self.n_components)
        self._covars_ = values

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        return self._drawing_normals(random)

    def _needs_sufficient_statistics_for_mean(self) -> bool:
        return "m" in self.params or "c" in self.params

    def _needs_sufficient_statistics_for_covars(self) -> bool:
        return "c" in self.params

    def _initialize_sufficient_statistics(self) -> Statistics:
        shape = (self.n_components, self.n_features)
        zeros = {"post": np.zeros(self.n_components)} | {name: np.zeros(shape) for name in ("missing", "obs", "obs**2")}
        if self._form.has_matrices:
            zeros["obs*obs.T"] = np.zeros((*shape, self.n_features))
        return super()._initialize_sufficient_statistics() | zeros

    def _estep_within_fit(self, X: Array, lengths: Any) -> tuple[Statistics, float]:
        """Moments about the means lose no digits to an offset. Whoever else sees moments expects them about 0."""
        if self._overrides(*STATISTICS_HOOKS):
            return self._do_estep(X, lengths)
        self._estep_begin()
        stats = self._initialize_sufficient_statistics() | {"origin": floats(self.means_)}
        return stats, self._add_expectations(stats, X, lengths)

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        weights, first, second = self._moments(sums)
        shift = floats(self.means_) - stats.get("origin", 0)
        moved = first + weights * shift
        if self._needs_sufficient_statistics_for_mean():
            add_weights(stats, "post", weights)
            stats["obs"] += moved
        if not self._needs_sufficient_statistics_for_covars():
            return
        if self._form.has_matrices:
            stats["obs*obs.T"] += second + _outer(shift, first) + _outer(moved, shift)
        else:
            stats["obs**2"] += second + shift * (first + moved)

    def _normals_of(self, stats: Statistics, prior_mean: Floats, prior_weight: Floats) -> Normals:
        return self._normals(
            origin=stats.get("origin", 0.0),
            weights=weights_of(stats, "post", self.n_features),
            first=stats["obs"],
            second=stats["obs*obs.T" if self._form.has_matrices else "obs**2"],
            prior_mean=prior_mean,
            prior_weight=prior_weight,
        )


class BaseGMMHMM(_NormalEmissions, BaseHMM):
    """A mixture of normal distributions in each state.

    Of its statistics, `m_n` has the sums of the observations with the prior's, and `c_n` the sums of squares about the
    present means, in the shape of `covars_`.
    """

    _family = "gaussian_mixture"
    _density_hooks = (*BuiltIn._density_hooks, "_compute_log_weighted_gaussian_densities")
    n_mix: int
    means_prior: Any
    means_weight: Any
    weights_: Any
    covars_: Any

    @property
    def _leading(self) -> tuple[int, ...]:
        return (self.n_components, self.n_mix)

    @property
    def _covars_(self) -> Any:
        return self.covars_

    @_covars_.setter
    def _covars_(self, covars: Any) -> None:
        self.covars_ = covars

    def _keys(self) -> dict[str, Any]:
        return {"weights": self.weights_} | super()._keys()

    def _check_emissions(self) -> None:
        self._require("weights_", "covars_")
        super()._check_emissions()
        self.weights_ = shaped("weights_", self.weights_, *self._leading)
        self.covars_ = floats(self.covars_)
        self._check_sum_1("weights_")

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"w": self.n_components * (self.n_mix - 1)}

    def _drawing(self, random: np.random.RandomState) -> Callable[[int], Any]:
        sums = np.cumsum(self.weights_, axis=1)
        thresholds = (sums / sums[:, -1:]).tolist()
        draw = self._drawing_normals(random)
        return lambda state: draw(state * self.n_mix + bisect.bisect(thresholds[state], random.random_sample()))

    def _compute_log_weighted_gaussian_densities(self, X: Array, i_comp: int) -> Floats:
        """Hook: the log of weight times density, with a column for each component of one state."""
        logs = log_multivariate_normal_density(X, self.means_[i_comp], self.covars_[i_comp], self.covariance_type)
        return logs + log_mask_zero(self.weights_[i_comp])

    def _component_logs(self, X: Array) -> Floats:
        """By step, state and component."""
        return np.stack([self._compute_log_weighted_gaussian_densities(X, at) for at in range(self.n_components)], 1)

    def _compute_log_likelihood(self, X: Array) -> Floats:
        if not self._overrides("_compute_log_weighted_gaussian_densities"):
            return super()._compute_log_likelihood(X)
        with np.errstate(under="ignore"):
            return floats(np.logaddexp.reduce(self._component_logs(X), axis=2))

    def _sums(self, X: Array, posteriors: Floats) -> Floats:
        if not self._overrides("_compute_log_weighted_gaussian_densities"):
            return super()._sums(X, posteriors)
        logs = self._component_logs(X)
        log_normalize(logs, axis=2)
        with np.errstate(under="ignore"):
            weights = as_doubles((posteriors[:, :, np.newaxis] * np.exp(logs)).reshape(len(X), -1))
        # Each component is summed as a state of its own.
        keys = {key: floats(array).reshape(-1, *np.shape(array)[2:]) for key, array in super()._keys().items()}
        hmm = emissions_alone("gaussian", keys, weights.shape[1])
        return np.append(weights.sum(axis=0), _native.accumulate(hmm, self._contiguous(X, Rows([len(X)])), weights))

    def _means_prior(self) -> tuple[Floats, Floats]:
        """The centre of each mean's prior, and how many observations it is worth."""
        centres = broadcast("means_prior", self.means_prior, (*self._leading, self.n_features))
        return centres, broadcast("means_weight", self.means_weight, self._leading)[..., np.newaxis]

    def _initialize_sufficient_statistics(self) -> Statistics:
        centres, weights = self._means_prior()
        stats = {"post_sum": np.zeros(self.n_components), "post_mix_sum": np.zeros(self._leading)}
        stats |= {"missing": np.zeros(centres.shape), "m_n": weights * centres, "c_n": np.zeros(self._form.shape)}
        return super()._initialize_sufficient_statistics() | stats

    def _add_sums(self, stats: Statistics, sums: Floats) -> None:
        components = self.n_components * self.n_mix
        totals = sums[:components].reshape(self._leading)
        weights, first, second = self._moments(sums[components:])
        stats["post_sum"] += totals.sum(axis=1)
        stats["post_mix_sum"] += totals
        stats["missing"] = stats.get("missing", 0) + (totals[..., np.newaxis] - weights)
        if "m" in self.params:
            stats["m_n"] += first + weights * self.means_
        if "c" in self.params:
            stats["c_n"] += second.sum(axis={"spherical": -1, "tied": 1}.get(self.covariance_type, ()))
