"""hmmlearn's two models that variational Bayes fits."""

import math
from typing import Any

import numpy as np

from markova import _native
from markova._columns import MISSING, Refusal
from markova._errors import ParameterError
from markova._potentials import marginals
from markova._rows import Rows
from markova._types import Array, Floats, Seed
from markova.hmmlearn._abstract import Statistics
from markova.hmmlearn._arrays import (
    as_matrix,
    emissions_alone,
    floats,
    generator,
    log_densities,
    proportions,
    quick_generator,
    rows_of,
    shaped,
)
from markova.hmmlearn._built_in import BuiltIn, Expectations, cluster
from markova.hmmlearn._count_emissions import BaseCategoricalHMM
from markova.hmmlearn._kl_divergence import (
    digamma,
    expected_logs,
    kl_dirichlet,
    kl_multivariate_normal_distribution,
    kl_wishart_distribution,
    wishart_halves,
)
from markova.hmmlearn._normal_emissions import BaseGaussianHMM
from markova.hmmlearn._normals import pooled_covariance
from markova.hmmlearn.base import VariationalBaseHMM
from markova.hmmlearn.utils import log_mask_zero

__all__ = ["VariationalCategoricalHMM", "VariationalGaussianHMM"]

_LEAST_WEIGHT = 1e-60
"""Smaller weights are raised to this in the quick E-step, which holds if no more than `_NO_COUNT` falls on them."""
_NO_COUNT = 1e-15
_MIN_COVAR = 1e-3


class _Variational(BuiltIn, VariationalBaseHMM):
    """The weight of an emission is a density of the family times a factor for the state, which joins the moves."""

    _density_hooks = (*BuiltIn._density_hooks, "_compute_subnorm_log_likelihood", "_compute_subnorm_likelihood")

    def _factored_weights(self) -> tuple[dict[str, Any], Floats]:
        """The keys of the density, and the log of each state's factor."""
        raise NotImplementedError

    def _counts_on_raised_emissions(self, sums: Floats) -> float:
        return 0.0

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        rows = rows_of(X, lengths)
        for column in self._data(X, rows).columns:
            is_missing = column == MISSING if column.dtype == np.uint32 else np.isnan(column)
            if is_missing.any():
                cause = "variational Bayes takes no missing values; fill them, or use the classes of hmm"
                raise rows.refused(Refusal(int(is_missing.argmax()), cause), None)

    def _expect(self, X: Array, rows: Rows) -> Expectations:
        keys, factor_logs = self._factored_weights()
        top = factor_logs.max()
        with np.errstate(under="ignore"):
            weights = np.vstack(self._training_chain()) * np.exp(factor_logs - top)
        raised = np.maximum(weights, _LEAST_WEIGHT)
        hmm = emissions_alone(self._family, keys, self.n_components)
        log_likelihood, starts, moves, sums = _native.expect(hmm, self._contiguous(X, rows), (raised[0], raised[1:]))
        stray = np.vstack([starts, moves])[raised > weights].sum() + self._counts_on_raised_emissions(sums)
        if stray > _NO_COUNT:
            return self._expect_in_logs(X, rows)
        return log_likelihood + len(X) * top, starts, moves, sums

    def _expect_in_logs(self, X: Array, rows: Rows) -> Expectations:
        start, moves = self._training_chain()
        firsts = rows.starts[np.array(rows.lengths) > 0]
        logs = self._training_logs(X)
        logs[firsts] += log_mask_zero(start)
        expected = marginals(logs, log_mask_zero(moves), rows.lengths)
        starts = expected.states[firsts].sum(axis=0)
        return math.fsum(expected.log_partitions), starts, expected.pairs, self._sums(X, expected.states)


class VariationalCategoricalHMM(BaseCategoricalHMM, _Variational):
    """Each step is one symbol: `X` has one column of whole numbers from 0. See `base.VariationalBaseHMM` too.

    Args:
        emissionprob_prior: The Dirichlet prior of each state's symbols. The default is 1 / n_features.
        n_features: The number of symbols. The default is one more than the largest in the data.
        params: Also e, for the emissions.

    Attributes:
        emissionprob_posterior_: The Dirichlet posterior of each state's symbols, beside `emissionprob_prior_`.
        emissionprob_: The mean of that posterior.
    """

    emissionprob_prior_: Any
    emissionprob_posterior_: Any

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        emissionprob_prior: Any = None,
        n_features: int | None = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "ste",
        init_params: str = "ste",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.emissionprob_prior = emissionprob_prior
        self.n_features = n_features

    def _init(self, X: Array, lengths: Any = None) -> None:
        super()._init(X, lengths)
        if self._needs_any("e", "emissionprob_posterior_", "emissionprob_prior_"):
            states = self.n_components
            prior = self._prior("emissionprob_prior", 1 / self.n_features, (states, self.n_features))
            random = generator(self.random_state)
            self.emissionprob_prior_ = prior
            self.emissionprob_posterior_ = np.array(
                [self._drawn_counts(random, row, None, len(X) / states) for row in prior]
            )
            self.emissionprob_ = proportions(self.emissionprob_posterior_)

    def _check(self) -> None:
        super()._check()
        self._require("emissionprob_posterior_")
        if self.n_features is None:
            self.n_features = np.shape(self.emissionprob_posterior_)[-1]
        self._check_counts("emissionprob", self.n_components, self.n_features)
        if not hasattr(self, "emissionprob_"):
            self.emissionprob_ = proportions(self.emissionprob_posterior_)
        self._check_emissions()

    def _estep_begin(self) -> None:
        super()._estep_begin()
        self.emissionprob_log_subnorm_ = expected_logs(self.emissionprob_posterior_)

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        X = as_matrix(X)
        return np.take(self.emissionprob_log_subnorm_.T, self._data(X, Rows([len(X)])).columns[0], axis=0)

    def _factored_weights(self) -> tuple[dict[str, Any], Floats]:
        weights = np.exp(np.maximum(self.emissionprob_log_subnorm_, math.log(_LEAST_WEIGHT)))
        return self._keys() | {"probabilities": proportions(weights)}, np.log(weights.sum(axis=1))

    def _counts_on_raised_emissions(self, sums: Floats) -> float:
        return float(self._symbol_counts(sums)[self.emissionprob_log_subnorm_ < math.log(_LEAST_WEIGHT)].sum())

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        emissions = kl_dirichlet(self.emissionprob_posterior_, self.emissionprob_prior_)
        return super()._compute_lower_bound(curr_logprob) - float(emissions.sum())

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        if "e" in self.params:
            self.emissionprob_posterior_ = self.emissionprob_prior_ + stats["obs"]
            self.emissionprob_ = proportions(self.emissionprob_posterior_)


class VariationalGaussianHMM(BaseGaussianHMM, _Variational):
    """Each step is normal, with a normal-Wishart prior for each state. See `base.VariationalBaseHMM` too.

    Each prior has attributes such as `beta_prior_` and `beta_posterior_`. As in hmmlearn, the lower bound leaves out
    the constant -log(2π) / 2 of each value.

    Args:
        covariance_type: "full", "diag", "spherical" or "tied", as for `hmm.GaussianHMM`.
        means_prior: The centre of the prior of each mean. The default is the mean of the data.
        beta_prior: How many observations that centre is worth. The default is 1.
        dof_prior: The degrees of freedom of the Wishart prior. The default is the number of features.
        scale_prior: What that prior adds to the sums of squares, in the shape of the type. The default is 0.001.
        params: Also m for the means, and c for the covariances.

    Attributes:
        means_: `means_posterior_`.
        covars_: `scale_posterior_` divided by `dof_posterior_`, as a matrix for each state.
    """

    means_prior_: Any
    means_posterior_: Any
    beta_prior_: Any
    beta_posterior_: Any
    dof_prior_: Any
    dof_posterior_: Any
    scale_prior_: Any
    scale_posterior_: Any

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        startprob_prior: Any = None,
        transmat_prior: Any = None,
        means_prior: Any = None,
        beta_prior: Any = None,
        dof_prior: Any = None,
        scale_prior: Any = None,
        algorithm: str = "viterbi",
        random_state: Seed = None,
        n_iter: int = 100,
        tol: float = 1e-6,
        verbose: bool = False,
        params: str = "stmc",
        init_params: str = "stmc",
        implementation: str = "log",
    ) -> None:
        shared = (algorithm, random_state, n_iter, tol, verbose, params, init_params, implementation)
        super().__init__(n_components, startprob_prior, transmat_prior, *shared)
        self.covariance_type = covariance_type
        self.means_prior = means_prior
        self.beta_prior = beta_prior
        self.dof_prior = dof_prior
        self.scale_prior = scale_prior

    @property
    def means_(self) -> Any:
        return self.means_posterior_

    @means_.setter
    def means_(self, means: Any) -> None:
        self.means_posterior_ = means

    def _get_n_fit_scalars_per_param(self) -> dict[str, int]:
        counts = super()._get_n_fit_scalars_per_param()
        return counts | {"m": counts["m"] + self.n_components, "c": counts["c"] + math.prod(self._form.groups)}

    def _init(self, X: Array, lengths: Any = None) -> None:
        draws_moves = "t" in self.init_params or not hasattr(self, "transmat_posterior_")
        super()._init(X, lengths)
        needs_means = self._needs_any("m", "means_prior_", "means_posterior_", "beta_prior_", "beta_posterior_")
        needs_covariances = self._needs_any("c", "dof_prior_", "dof_posterior_", "scale_prior_", "scale_posterior_")
        if not needs_means and not needs_covariances:
            return
        form = self._form
        random = quick_generator(self.random_state)
        points = self._some_points(X, random)
        centres, members = cluster(points, self.n_components, random)
        # A Wishart distribution needs as many degrees of freedom as there are features.
        sizes = np.maximum(np.bincount(members, minlength=self.n_components) * len(X) / len(points), form.features)
        if needs_means:
            overall = [column.mean(dtype=np.float64) for column in self._data(X, Rows([len(X)])).columns]
            self.means_prior_ = self._prior("means_prior", np.nan_to_num(overall), centres.shape)
            self.means_posterior_ = centres
            self.beta_prior_ = self._prior("beta_prior", 1.0, sizes.shape)
            self.beta_posterior_ = sizes
        if needs_means and draws_moves:
            # Drawn moves are often so unlikely that they would pull the states away from the clusters.
            self.transmat_posterior_ += len(X) / self.n_components
        if needs_covariances:
            self._covars_ = form.all_like(pooled_covariance(points, _MIN_COVAR))
            self.dof_prior_ = self._prior("dof_prior", form.features, form.groups)
            self.dof_posterior_ = sizes.sum() if form.name == "tied" else sizes.copy()
            self.scale_prior_ = self._prior(
                "scale_prior", form.all_like(_MIN_COVAR * np.eye(form.features)), form.shape
            )
            self.scale_posterior_ = self._covars_ * _along(self.dof_posterior_, self._covars_)

    def _check(self) -> None:
        super()._check()
        self._require("means_prior_", "means_posterior_", "scale_prior_", "scale_posterior_")
        self.means_posterior_ = shaped("means_posterior_", self.means_posterior_, self.n_components, None)
        self.means_prior_ = shaped("means_prior_", self.means_prior_, *self.means_posterior_.shape)
        self.n_features = self.means_posterior_.shape[1]
        form = self._form
        self._check_counts("beta", self.n_components)
        self._check_counts("dof", *form.groups)
        for side in ("prior_", "posterior_"):
            # A tied model's degrees of freedom are a plain number.
            setattr(self, f"dof_{side}", getattr(self, f"dof_{side}")[()])
            if getattr(self, f"dof_{side}").min() <= form.features - 1:
                raise ParameterError(f"dof_{side} must be above {form.features - 1}, for {form.features} feature(s)")
            setattr(self, f"scale_{side}", shaped(f"scale_{side}", getattr(self, f"scale_{side}"), *form.shape))
            form.check(f"scale_{side}", getattr(self, f"scale_{side}"))
        if not hasattr(self, "_covars_"):
            self._covars_ = self.scale_posterior_ / _along(self.dof_posterior_, self.scale_posterior_)

    def _mean_spreads(self) -> Floats:
        """The inverses of the precisions' posterior means."""
        scales = self._form.spreads("scale_posterior_", self.scale_posterior_)
        return scales / _along(self.dof_posterior_, scales)

    def _factored_weights(self) -> tuple[dict[str, Any], Floats]:
        features = self.n_features
        # The mean of the log determinant of a precision, less the log determinant of its mean.
        shortfall = digamma(wishart_halves(self.dof_posterior_, features)).sum(axis=-1)
        shortfall -= features * np.log(self.dof_posterior_ / 2)
        factor_logs = (shortfall - features / self.beta_posterior_ + features * math.log(2 * math.pi)) / 2
        return self._form.keys(self.means_posterior_, self._mean_spreads()), factor_logs

    def _compute_subnorm_log_likelihood(self, X: Array) -> Floats:
        X = as_matrix(X)
        keys, factor_logs = self._factored_weights()
        return log_densities(self._family, keys, self.n_components, self._contiguous(X, Rows([len(X)]))) + factor_logs

    def _compute_lower_bound(self, curr_logprob: float) -> float:
        form = self._form
        covariances = form.for_each_normal(form.matrices(self._mean_spreads()))
        posterior, prior = (
            covariances / _along(beta, covariances) for beta in (self.beta_posterior_, self.beta_prior_)
        )
        means = kl_multivariate_normal_distribution(self.means_posterior_, posterior, self.means_prior_, prior)
        posterior, prior = (
            form.matrices(form.spreads("scale", scale)) for scale in (self.scale_posterior_, self.scale_prior_)
        )
        precisions = kl_wishart_distribution(self.dof_posterior_, posterior, self.dof_prior_, prior)
        return super()._compute_lower_bound(curr_logprob) - float(means.sum() + precisions.sum())

    def _do_mstep(self, stats: Statistics) -> None:
        super()._do_mstep(stats)
        normals = self._normals_of(stats, self.means_prior_, self.beta_prior_[:, np.newaxis])
        if "m" in self.params:
            self.means_posterior_ = self._estimated_means(normals)
            self.beta_posterior_ = self.beta_prior_ + stats["post"]
        if "c" in self.params:
            scales = self._form.spreads("scale_prior_", self.scale_prior_)
            prior = scales, _along(self.dof_prior_, scales)
            self._covars_ = self._estimated_covars(normals, self.means_posterior_, prior, _MIN_COVAR)
            self.dof_posterior_ = self.dof_prior_ + (
                stats["post"].sum() if self.covariance_type == "tied" else stats["post"]
            )
            self.scale_posterior_ = self._covars_ * _along(self.dof_posterior_, self._covars_)


def _along(numbers: Any, array: Floats) -> Floats:
    """A number for each of an array's leading indices, with the further indices that it needs to scale the array."""
    return floats(numbers).reshape(np.shape(numbers) + (1,) * (array.ndim - np.ndim(numbers)))
