"""Helpers that hmmlearn keeps private, and that subclasses of its models import all the same."""

from typing import Any

import numpy as np

from markova._types import Array, Floats
from markova.hmmlearn._arrays import floats, rows_of
from markova.hmmlearn._covariances import Form


def logdet(a: Any) -> Floats:
    """The log of each matrix's determinant; NaN where that is negative."""
    sign, log = np.linalg.slogdet(a)
    return np.where(sign < 0, np.nan, log)[()]


def split_X_lengths(X: Array, lengths: Any) -> list[Array]:
    """The rows of each sequence."""
    return np.split(X, rows_of(X, lengths).starts[1:])


def _validate_covars(covars: Any, covariance_type: str, n_components: int) -> None:
    values = floats(covars)
    Form(covariance_type, (n_components,), values.shape[-1] if values.ndim > 1 else 1).check("covars_", values)


def distribute_covar_matrix_to_match_covariance_type(tied_cv: Any, covariance_type: str, n_components: int) -> Floats:
    """One matrix as the covariances of all states. A spherical one is the mean of all its entries, for each feature."""
    matrix = floats(tied_cv)
    if covariance_type == "spherical":
        return np.full((n_components, len(matrix)), matrix.mean())
    return Form(covariance_type, (n_components,), len(matrix)).all_like(matrix)
