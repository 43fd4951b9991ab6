"""The models of normal distributions: one in each state, or a mixture."""

from typing import Any

import numpy as np

from markova._errors import whole
from markova._types import Array, Floats, Seed
from markova.hmmlearn._abstract import Statistics
from markova.hmmlearn._arrays import broadcast, dirichlet_mode, floats, quick_generator
from markova.hmmlearn._built_in import cluster, weights_of
from markova.hmmlearn._normal_emissions import STATISTICS_HOOKS, BaseGaussianHMM, BaseGMMHMM
from markova.hmmlearn.base import BaseHMM


def pooled_covariance(points: Floats, min_covar: float) -> Floats:
    """The covariance of all the data, with enough on its diagonal to be regular."""
    matrix = np.atleast_2d(np.cov(points.T, bias=True))
    return floats(matrix + np.diag(np.maximum(min_covar, 1e-10 * np.diag(matrix))))


class GaussianHMM(BaseGaussianHMM, BaseHMM):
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
                self._covars_ = self._form.all_like(pooled_covariance(points, self.min_covar))

    def _check(self) -> None:
        super()._check()
        self._check_emissions()
        # Building the model checks the numbers, and it is kept for the call that follows.
        if self._runs_whole(*self._density_hooks):
            self._hmm()

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        shape = (self.n_components, self.n_features)
        centres = broadcast("means_prior", self.means_prior, shape)
        normals = self._normals_of(stats, centres, broadcast("means_weight", self.means_weight, shape))
        if "m" in self.params:
            self.means_ = self._estimated_means(normals)
        if "c" in self.params:
            self._covars_ = self._estimated_covars(normals, self.means_, self._covariance_prior(), self.min_covar)

    def _covariance_prior(self) -> tuple[Floats, Floats]:
        form = self._form
        shape = form.shape if form.has_matrices else (self.n_components, self.n_features)
        excess = broadcast("covars_weight", self.covars_weight, shape) - (self.n_features if form.has_matrices else 1)
        return broadcast("covars_prior", self.covars_prior, shape), np.maximum(excess, 0)


class GMMHMM(BaseGMMHMM):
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
                self.means_ = np.array(
                    [cluster(part if len(part) else points, self.n_mix, random)[0] for part in groups]
                )
            if needs_covariances:
                self._covars_ = self._form.all_like(pooled_covariance(points, self.min_covar))

    def _check(self) -> None:
        super()._check()
        self._check_emissions()
        # Building the model checks the numbers, and it is kept for the call that follows.
        if self._runs_whole(*self._density_hooks):
            self._hmm()
        if self._overrides(*STATISTICS_HOOKS):
            # A subclass's M-step expects the priors as hmmlearn leaves them.
            self._fix_priors_shape()

    def _covars_priors(self) -> tuple[Floats, Floats]:
        """`covars_prior` and `covars_weight` in full. None stands for the values that give maximum likelihood."""
        form = self._form
        prior, weight = {
            "spherical": (-1 - form.features / 2, 0.0),
            "diag": (-1.5, 0.0),
            "full": (0.0, -form.features - 2.0),
            "tied": (0.0, -form.features - 1.0 - self.n_mix),
        }[form.name]
        prior = prior if self.covars_prior is None else self.covars_prior
        weight = weight if self.covars_weight is None else self.covars_weight
        weight_shape = form.groups if form.has_matrices else form.shape
        return broadcast("covars_prior", prior, form.shape), broadcast("covars_weight", weight, weight_shape)

    def _init_covar_priors(self) -> None:
        """Writes the priors of the covariances out in full."""
        self.covars_prior, self.covars_weight = (prior.copy() for prior in self._covars_priors())

    def _fix_priors_shape(self) -> None:
        """Writes every prior out in full."""
        self._init_covar_priors()
        centres, weights = self._means_prior()
        self.means_prior, self.means_weight = centres.copy(), weights[..., 0].copy()
        self.weights_prior = broadcast("weights_prior", self.weights_prior, self._leading).copy()

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "w" in self.params:
            counts = stats["post_mix_sum"]
            self.weights_ = dirichlet_mode("weights_prior", self.weights_prior, counts, self.weights_, False)
        # As in hmmlearn, the covariances are taken about the means of the iteration before. That is a conditional
        # M-step (Meng and Rubin 1993): it raises the likelihood too, and has the same fixed points.
        earlier = floats(self.means_)
        centres, prior_weights = self._means_prior()
        weights = weights_of(stats, "post_mix_sum", self.n_features)
        normals = self._normals(
            origin=earlier,
            weights=weights,
            first=stats.get("m_n", 0) - prior_weights * centres - weights * earlier,
            second=self._squares_by_normal(floats(stats.get("c_n", np.zeros(self._form.shape)))),
            prior_mean=centres,
            prior_weight=prior_weights,
        )
        if "m" in self.params:
            self.means_ = self._estimated_means(normals)
        if "c" in self.params:
            self.covars_ = self._estimated_covars(normals, earlier, self._covariance_prior(), self.min_covar)

    def _squares_by_normal(self, squares: Floats) -> Floats:
        """`c_n`, shared out evenly among the features or the components that it was summed over."""
        form = self._form
        shares = {"spherical": form.features, "tied": self.n_mix}.get(form.name, 1)
        return form.for_each_normal(form.spreads("c_n", squares / shares))

    def _covariance_prior(self) -> tuple[Floats, Floats]:
        """The normal prior of each mean brings one more power of the covariance's determinant."""
        form = self._form
        prior, weight = self._covars_priors()
        if form.has_matrices:
            means = self.n_mix if form.name == "tied" else 1
            return prior, weight[..., np.newaxis, np.newaxis] + form.features + 1 + means
        # A spherical prior is shared out among the features, whose estimates are then averaged.
        shares = form.features if form.name == "spherical" else 1
        return 2 * form.spreads("covars_weight", weight) / shares, 1 + 2 * (
            form.spreads("covars_prior", prior) + 1
        ) / shares
