"""The Kullback-Leibler divergence of a posterior q from a prior p. Leading indices count several distributions."""

from typing import Any

import numpy as np

from markova import _native
from markova._types import Floats
from markova.hmmlearn._arrays import floats
from markova.hmmlearn._utils import logdet


def digamma(values: Any) -> Floats:
    return _native.digamma(floats(values))


def gammaln(values: Any) -> Floats:
    return _native.log_gamma(floats(values))


def expected_logs(counts: Floats) -> Floats:
    """The mean of log p, under a Dirichlet distribution along the last index."""
    return digamma(counts) - digamma(counts.sum(axis=-1, keepdims=True))


def wishart_halves(dof: Any, features: int) -> Floats:
    """The arguments of the multivariate gamma function's factors, along a new last index."""
    return (floats(dof)[..., np.newaxis] - np.arange(features)) / 2


def _trace_of_ratio(numerator: Any, denominator: Any) -> Floats:
    return floats(np.trace(np.linalg.solve(denominator, numerator), axis1=-2, axis2=-1))


def kl_dirichlet(q: Any, p: Any) -> Any:
    """Of Dirichlet distributions with these counts."""
    q, p = floats(q), floats(p)
    terms = (q - p) * expected_logs(q) + gammaln(p) - gammaln(q)
    return terms.sum(axis=-1) + gammaln(q.sum(axis=-1)) - gammaln(p.sum(axis=-1))


def kl_normal_distribution(mean_q: Any, variance_q: Any, mean_p: Any, variance_p: Any) -> Any:
    """Of normal distributions in one dimension."""
    ratio = variance_q / variance_p
    return (ratio - 1 - np.log(ratio) + (mean_q - mean_p) ** 2 / variance_p) / 2


def kl_multivariate_normal_distribution(mean_q: Any, covar_q: Any, mean_p: Any, covar_p: Any) -> Any:
    """Of normal distributions with covariance matrices."""
    shift = floats(mean_q) - floats(mean_p)
    second_moment = floats(covar_q) + shift[..., :, np.newaxis] * shift[..., np.newaxis, :]
    return (_trace_of_ratio(second_moment, covar_p) - shift.shape[-1] + logdet(covar_p) - logdet(covar_q)) / 2


def kl_gamma_distribution(b_q: Any, c_q: Any, b_p: Any, c_p: Any) -> Any:
    """Of gamma distributions with the shape b and the rate c."""
    of_shapes = (b_q - b_p) * digamma(b_q) + gammaln(b_p) - gammaln(b_q)
    return of_shapes + b_p * np.log(c_q / c_p) + b_q * (c_p / c_q - 1)


def kl_wishart_distribution(dof_q: Any, scale_q: Any, dof_p: Any, scale_p: Any) -> Any:
    """Of Wishart distributions of a precision, whose mean is `dof` times the inverse of `scale`."""
    features = np.shape(scale_q)[-1]
    halves_q, halves_p = wishart_halves(dof_q, features), wishart_halves(dof_p, features)
    of_degrees = (halves_q - halves_p) * digamma(halves_q) + gammaln(halves_p) - gammaln(halves_q)
    of_scales = dof_p * (logdet(scale_q) - logdet(scale_p)) + dof_q * (_trace_of_ratio(scale_p, scale_q) - features)
    return of_degrees.sum(axis=-1) + of_scales / 2
