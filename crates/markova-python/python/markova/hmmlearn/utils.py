"""Small helpers that subclasses of hmmlearn's models use."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from markova._errors import Error
from markova._types import Array, Floats
from markova.hmmlearn._arrays import floats, rows_of

__all__ = ["fill_covars", "iter_from_X_lengths", "log_mask_zero", "log_normalize", "normalize"]


def normalize(a: Array, axis: int | None = None) -> None:
    """Divide an array in place, so that it sums to 1 along an axis. What sums to 0 stays as it is."""
    totals = a.sum(axis, keepdims=True)
    a /= np.where(totals == 0, 1, totals)


def log_normalize(a: Array, axis: int | None = None) -> None:
    """Subtract from an array of logarithms in place, so that their exponentials sum to 1 along an axis."""
    with np.errstate(under="ignore"):
        totals = np.logaddexp.reduce(a, axis, keepdims=True)
    a -= np.where(totals == -np.inf, 0, totals)


def log_mask_zero(a: ArrayLike) -> Floats:
    """Logarithms, with -inf for 0 and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(floats(a))


def iter_from_X_lengths(X: Array, lengths: Any) -> Iterator[tuple[int, int]]:
    """Where each sequence starts and ends."""
    rows = rows_of(X, lengths)
    return zip(rows.starts.tolist(), (rows.starts + rows.lengths).tolist(), strict=True)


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
