"""Normal densities, for subclasses that compute their emissions from them."""

from functools import partial
from typing import Any

from markova._rows import Rows
from markova._types import Floats
from markova.hmmlearn._arrays import as_matrix, contiguous, floats, log_densities, numeric_columns
from markova.hmmlearn._covariances import Form

__all__ = ["log_multivariate_normal_density"]


def log_multivariate_normal_density(X: Any, means: Any, covars: Any, covariance_type: str = "diag") -> Floats:
    """The log density of each row of `X` under each of some normal distributions, with `covars` in the type's shape."""
    X, means = as_matrix(X), floats(means)
    form = Form(covariance_type, means.shape[:1], X.shape[1])
    keys = form.keys(means, form.spreads("covars", covars))
    return log_densities("gaussian", keys, len(means), contiguous(numeric_columns(X), Rows([len(X)])))


_log_multivariate_normal_density_diag = partial(log_multivariate_normal_density, covariance_type="diag")
_log_multivariate_normal_density_full = partial(log_multivariate_normal_density, covariance_type="full")
_log_multivariate_normal_density_spherical = partial(log_multivariate_normal_density, covariance_type="spherical")
_log_multivariate_normal_density_tied = partial(log_multivariate_normal_density, covariance_type="tied")
