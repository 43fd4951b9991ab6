"""Small helpers that subclasses of hmmlearn's models use."""

import numpy as np
from numpy.typing import ArrayLike

from markova._errors import Error
from markova._types import Array

__all__ = ["fill_covars", "log_normalize", "normalize"]


def normalize(a: Array, axis: int | None = None) -> None:
    """Divide an array in place, so that it sums to 1 along an axis. What sums to 0 stays as it is."""
    totals = a.sum(axis, keepdims=True)
    a /= np.where(totals == 0, 1, totals)


def log_normalize(a: Array, axis: int | None = None) -> None:
    """The same for an array of logarithms."""
    with np.errstate(under="ignore"):
        totals = np.logaddexp.reduce(a, axis, keepdims=True)
    a -= np.where(totals == -np.inf, 0, totals)


def fill_covars(covars: ArrayLike, covariance_type: str = "full", n_components: int = 1, n_features: int = 1) -> Array:
    """A whole matrix for each state, from covariances in the shape of their type."""
    values = np.asarray(covars)
    if covariance_type == "full":
        return values
    if covariance_type == "tied":
        return np.repeat(values[np.newaxis], n_components, axis=0)
    if covariance_type not in ("diag", "spherical"):
        raise Error(f"there is no covariance_type {covariance_type!r}; use spherical, diag, full or tied")
    diagonals = values.reshape(len(values), -1, 1)
    matrices: Array = diagonals * np.eye(n_features if covariance_type == "spherical" else diagonals.shape[1])
    return matrices
