"""The models of normal distributions: one in each state, or a mixture."""

from typing import Any, NamedTuple

import numpy as np

from markova import _native
from markova._errors import ParameterError, whole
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
from markova.hmmlearn.utils import fill_covars

COVARIANCE_TYPES = frozenset(("spherical", "diag", "full", "tied"))
_STATISTICS_HOOKS = ("_initialize_sufficient_statistics", "_accumulate_sufficient_statistics", "_do_estep", "_do_mstep")


class Normals(NamedTuple):
    """The moments of some normal distributions, and the prior of their means. `priors.rs` describes the fields."""

    origin: Floats
    weights: Floats
    first: Floats
    second: Floats
    prior_mean: Floats
    prior_weight: Floats


class Spreads(NamedTuple):
    """The form and the prior of their covariances."""

    present: Floats
    scale: Floats
    degrees: Floats
    is_spherical: bool
    floor: float


class _NormalHMM(BuiltIn):
    """Its statistics have a row for each normal distribution: for each state, or for each component of each state."""

    _sample_type = np.float64
    _updates_covariances_first = False
    covariance_type: str
    min_covar: float
    means_: Any
    means_prior: Any
    means_weight: Any
    covars_prior: Any
    covars_weight: Any
    _covars_: Any

    @property
    def _leading(self) -> tuple[int, ...]:
        """The indices of `means_` before the feature."""
        raise NotImplementedError

    def _covariance_prior(self, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """What the prior adds to the sums of squares and to their weights, in the shape of `_groups` and a spread."""
        raise NotImplementedError

    @property
    def _has_matrices(self) -> bool:
        if self.covariance_type not in COVARIANCE_TYPES:
            raise ParameterError(
                f"there is no covariance_type {self.covariance_type!r}; use spherical, diag, full or tied"
            )
        return self.covariance_type in ("full", "tied")

    @property
    def _groups(self) -> tuple[int, ...]:
        """The indices that tell covariances apart. Tied ones lack the last of the leading indices."""
        return self._leading[:-1] if self.covariance_type == "tied" else self._leading

    def _spreads(self) -> Floats:
        """A matrix or a diagonal for each of the groups."""
        given = floats(self._covars_)
        features = self.n_features
        if self._has_matrices:
            return shaped("covars_", given, *self._groups, features, features)
        if self.covariance_type == "spherical" and given.shape[: len(self._groups)] == self._groups:
            given = given.reshape(*self._groups, -1)
            given = given.repeat(features, axis=-1) if given.shape[-1] == 1 else given
        return shaped("covars_", given, *self._groups, features)

    def _set_spreads(self, spreads: Floats) -> None:
        self._covars_ = spreads[..., 0].copy() if self.covariance_type == "spherical" else spreads

    def _keys(self) -> dict[str, Any]:
        spreads = self._spreads()
        if not self._has_matrices:
            return {"means": self.means_, "variances": spreads}
        if self.covariance_type == "tied":
            spreads = spreads[..., np.newaxis, :, :].repeat(self._leading[-1], axis=-3)
        return {"means": self.means_, "covariances": _symmetric(spreads)}

    def _check_emissions(self) -> None:
        self._require("means_", "_covars_")
        self.means_ = shaped("means_", self.means_, *self._leading, getattr(self, "n_features", None))
        self.n_features = self.means_.shape[-1]

    def _check(self) -> None:
        super()._check()
        # Building the model checks the numbers, and it is kept for the call that follows.
        self._hmm()

    def _start_covariances(self, points: Floats) -> None:
        """Gives every distribution the spread of all the data."""
        matrix = np.atleast_2d(np.cov(points.T, bias=True))
        matrix += np.diag(np.maximum(self.min_covar, 1e-10 * np.diag(matrix)))
        spread = matrix if self._has_matrices else np.diag(matrix)
        if self.covariance_type == "spherical":
            spread = np.full_like(spread, spread.mean())
        self._set_spreads(np.broadcast_to(spread, self._groups + spread.shape).copy())

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        features = self.n_features
        diagonal = 1 if self.covariance_type == "spherical" else features
        each = features * (features + 1) // 2 if self._has_matrices else diagonal
        own = {"m": int(np.prod(self._leading)) * features, "c": int(np.prod(self._groups)) * each}
        return super()._get_n_fit_scalars_per_param() | own

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        means = floats(self.means_).reshape(-1, self.n_features)
        own: dict[str, Any] = {name: np.zeros(means.shape) for name in ("missing", "obs", "obs**2")}
        own["post"] = np.zeros(len(means))
        if self._has_matrices:
            own["obs*obs.T"] = np.zeros((*means.shape, self.n_features))
        # Moments about the means lose no digits to an offset, but a subclass expects them about 0.
        own["origin"] = np.zeros(means.shape) if self._overrides(*_STATISTICS_HOOKS) else means
        return super()._initialize_sufficient_statistics() | own

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        features = self.n_features
        shift = floats(self.means_).reshape(-1, features) - stats["origin"]
        rows = sums.reshape(len(shift), -1)
        weights, first, second = rows[:, :features], rows[:, features : 2 * features], rows[:, 2 * features :]
        add_weights(stats, weights)
        moved = first + weights * shift
        stats["obs"] += moved
        if not self._has_matrices:
            stats["obs**2"] += second + shift * (first + moved)
            return
        lower = second.reshape(-1, features, features)
        products = lower + np.tril(lower, -1).swapaxes(1, 2) + _outer(shift, first) + _outer(moved, shift)
        stats["obs*obs.T"] += products
        stats["obs**2"] += np.diagonal(products, axis1=1, axis2=2)

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        features = self.n_features
        shape = (*self._leading, features)
        means = floats(self.means_).reshape(-1, features)
        columns = features if self._has_matrices else 1
        normals = Normals(
            origin=shaped("the origin", stats["origin"], *means.shape),
            weights=shaped("the weights", weights_of(stats), *means.shape),
            first=shaped("the sums", stats["obs"], *means.shape),
            second=floats(stats["obs*obs.T" if self._has_matrices else "obs**2"]).reshape(*means.shape, columns),
            prior_mean=broadcast("means_prior", self.means_prior, shape).reshape(means.shape),
            prior_weight=self._means_weights(shape).reshape(means.shape),
        )
        earlier = means
        if "m" in self.params:
            means = _native.normal_means(normals, earlier)
            self.means_ = means.reshape(shape)
        if "c" in self.params:
            centres = earlier if self._updates_covariances_first else means
            present = self._spreads()
            arrays = (present, *self._covariance_prior(present.shape))
            old, scale, degrees = (array.reshape(-1, features, columns) for array in arrays)
            spreads = Spreads(old, scale, degrees, self.covariance_type == "spherical", self.min_covar)
            self._set_spreads(_native.normal_spreads(normals, centres, means, spreads).reshape(present.shape))

    def _means_weights(self, shape: tuple[int, ...]) -> Floats:
        return broadcast("means_weight", self.means_weight, shape)


def _outer(left: Floats, right: Floats) -> Floats:
    return left[:, :, np.newaxis] * right[:, np.newaxis, :]


def _symmetric(matrices: Floats) -> Floats:
    """Evens out the rounding that leaves a matrix not quite symmetric. Any more is left for the model to refuse."""
    transposed = matrices.swapaxes(-1, -2)
    if (matrices == transposed).all():
        return matrices
    deviations = np.sqrt(abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    is_close = abs(matrices - transposed) <= 1e-5 * deviations[..., np.newaxis] * deviations[..., np.newaxis, :]
    return np.where(is_close, (matrices + transposed) / 2, matrices)


class GaussianHMM(_NormalHMM):
    """Each step is normal. See `base.BaseHMM` for the other arguments.

    Args:
        covariance_type: "spherical" for one variance in each state, "diag" for one for each feature, "full" for a
            matrix in each state, or "tied" for one matrix in all.
        min_covar: Added to the diagonal of the starting covariances, and of an estimate that is singular.
        means_prior: The centre of a normal prior on the means.
        means_weight: How many observations that is worth.
        covars_prior: Added to the sums of squares and products. 0 is maximum likelihood.
        covars_weight: What it exceeds 1 by, or for matrices the number of features, is added to their weight.
        params: Also m for `means_`, and c for `covars_`.

    Attributes:
        means_: A row for each state, and a column for each feature.
    """

    _family = "gaussian"

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "diag",
        min_covar: float = 1e-3,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        means_prior: Any = 0,
        means_weight: Any = 0,
        covars_prior: Any = 1e-2,
        covars_weight: Any = 1,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.covariance_type = covariance_type
        self.min_covar = min_covar
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight

    @property
    def _leading(self) -> tuple[int, ...]:
        return (self.n_components,)

    @property
    def covars_(self) -> Array:
        """Reads as a whole matrix for each state, and is set in the shape of the type.

        That is (states) if spherical, (states, features) if diag, (states, features, features) if full, and
        (features, features) if tied.
        """
        features = getattr(self, "n_features", None) or np.shape(getattr(self, "means_", self._covars_))[-1]
        return fill_covars(self._covars_, self.covariance_type, self.n_components, features)

    @covars_.setter
    def covars_(self, covars: Any) -> None:
        values = np.array(covars, dtype=np.float64)
        if self._has_matrices:
            features = values.shape[-1] if values.ndim else None
            symmetric = _symmetric(shaped("covars_", values, *self._groups, features, features))
            is_symmetric = (symmetric == symmetric.swapaxes(-1, -2)).all()
            if not (is_symmetric and np.isfinite(values).all() and np.linalg.eigvalsh(symmetric).min() > 0):
                raise ParameterError("covars_ must hold matrices that are symmetric and positive definite")
        else:
            shape = (None,) * (1 if self.covariance_type == "diag" else max(values.ndim - 1, 0))
            if not shaped("covars_", values, self.n_components, *shape).min() > 0:
                raise ParameterError(f"covars_ must hold variances above 0, not {values.min()}")
        self._covars_ = values

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        needs_means = self._needs_init("m", "means_")
        needs_covariances = self._needs_init("c", "covars_")
        if needs_means or needs_covariances:
            random = quick_generator(self.random_state)
            points = self._some_points(X, random)
            if needs_means:
                self.means_ = cluster(points, self.n_components, random)[0]
            if needs_covariances:
                self._start_covariances(points)

    def _covariance_prior(self, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        excess = broadcast("covars_weight", self.covars_weight, shape) - (self.n_features if self._has_matrices else 1)
        return broadcast("covars_prior", self.covars_prior, shape), np.maximum(excess, 0)


class GMMHMM(_NormalHMM):
    """Each step is drawn from a mixture of normal distributions. See `GaussianHMM` for the other arguments.

    Args:
        n_mix: The number of components in each state.
        covariance_type: As for `GaussianHMM`, for each component. "tied" is one matrix for the components of a state.
        weights_prior: The Dirichlet prior of each row of `weights_`.
        covars_prior: The scale matrix of an inverse Wishart prior; for spherical and diag, the shape of an inverse
            gamma prior. The default, with that of `covars_weight`, is maximum likelihood.
        covars_weight: The degrees of freedom of the first, or the scale of the second.
        params: Also w for `weights_`, m for `means_`, and c for `covars_`.

    Attributes:
        weights_: A row for each state, and a column for each component.
        means_: By state, component and feature.
        covars_: By state and component if spherical, and also by feature if diag, or by two features if full. By state
            and two features if tied.
    """

    _family = "gaussian_mixture"
    # As in hmmlearn, the covariances are taken about the means of the iteration before. That is a conditional M-step
    # (Meng and Rubin 1993): it raises the likelihood too, and has the same fixed points.
    _updates_covariances_first = True
    weights_: Any
    covars_: Any

    def __init__(
        self,
        n_components: int = 1,
        n_mix: int = 1,
        min_covar: float = 1e-3,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        weights_prior: Any = 1.0,
        means_prior: Any = 0.0,
        means_weight: Any = 0.0,
        covars_prior: Any = None,
        covars_weight: Any = None,
        algorithm: str = "viterbi",
        covariance_type: str = "diag",
        random_state: Seed = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = "stmcw",
        init_params: str = "stmcw",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.n_mix = n_mix
        self.min_covar = min_covar
        self.weights_prior = weights_prior
        self.means_prior = means_prior
        self.means_weight = means_weight
        self.covars_prior = covars_prior
        self.covars_weight = covars_weight
        self.covariance_type = covariance_type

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
        self.weights_ = distributions("weights_", self.weights_, *self._leading)

    def _init(self, X: Array, lengths: Any = None) -> None:
        whole("n_mix", self.n_mix, least=1)
        super()._init(X, lengths)
        if self._needs_init("w", "weights_"):
            self.weights_ = np.full(self._leading, 1 / self.n_mix)
        needs_means = self._needs_init("m", "means_")
        needs_covariances = self._needs_init("c", "covars_")
        if needs_means or needs_covariances:
            random = quick_generator(self.random_state)
            points = self._some_points(X, random)
            if needs_means:
                members = cluster(points, self.n_components, random)[1]
                groups = [points[members == state] for state in range(self.n_components)]
                self.means_ = np.array([cluster(own if len(own) else points, self.n_mix, random)[0] for own in groups])
            if needs_covariances:
                self._start_covariances(points)

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        return super()._get_n_fit_scalars_per_param() | {"w": self.n_components * (self.n_mix - 1)}

    def _initialize_sufficient_statistics(self) -> dict[str, Any]:
        return super()._initialize_sufficient_statistics() | {"post_mix_sum": np.zeros(self._leading)}

    def _add_sums(self, stats: dict[str, Any], sums: Floats) -> None:
        components = self.n_components * self.n_mix
        stats["post_mix_sum"] += sums[:components].reshape(self._leading)
        super()._add_sums(stats, sums[components:])

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        if "w" in self.params:
            self.weights_ = dirichlet_mode(
                "weights_prior", self.weights_prior, stats["post_mix_sum"], self.weights_, False
            )

    def _means_weights(self, shape: tuple[int, ...]) -> Floats:
        return np.broadcast_to(broadcast("means_weight", self.means_weight, shape[:-1])[..., np.newaxis], shape)

    def _covariance_prior(self, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        """The normal prior of each mean brings one more power of the covariance's determinant."""
        features = self.n_features
        nothing = np.zeros(shape)
        scale: Floats = nothing
        degrees: Floats = nothing
        if self._has_matrices:
            if self.covars_prior is not None:
                scale = broadcast("covars_prior", self.covars_prior, shape)
            if self.covars_weight is not None:
                freedom = broadcast("covars_weight", self.covars_weight, shape[:-2])[..., np.newaxis, np.newaxis]
                degrees = nothing + freedom + features + 1 + (self.n_mix if self.covariance_type == "tied" else 1)
            return scale, degrees
        # A spherical prior is shared out among the features, whose estimates are then averaged.
        is_spherical = self.covariance_type == "spherical"
        own = (*shape[:-1], 1) if is_spherical else shape
        given = shape[:-1] if is_spherical else shape
        share = 1 / features if is_spherical else 1.0
        if self.covars_weight is not None:
            scale = nothing + 2 * share * broadcast("covars_weight", self.covars_weight, given).reshape(own)
        if self.covars_prior is not None:
            degrees = nothing + 1 + 2 * share * (broadcast("covars_prior", self.covars_prior, given).reshape(own) + 1)
        return scale, degrees
