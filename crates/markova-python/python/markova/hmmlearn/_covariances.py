"""The four forms of covariance, and the shapes in which users and the engine hold them."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from markova._errors import ParameterError
from markova._types import Floats
from markova.hmmlearn._arrays import floats, shaped

COVARIANCE_TYPES = frozenset(("spherical", "diag", "full", "tied"))


@dataclass
class Form:
    """The covariances of some normal distributions. A *spread* is one of them as a matrix or as a diagonal.

    Attributes:
        name: The `covariance_type`.
        leading: The indices of the means before the feature: the state, and in a mixture the component.
        features: The length of a mean.
    """

    name: str
    leading: tuple[int, ...]
    features: int

    def __post_init__(self) -> None:
        if self.name not in COVARIANCE_TYPES:
            raise ParameterError(f"there is no covariance_type {self.name!r}; use spherical, diag, full or tied")

    @property
    def has_matrices(self) -> bool:
        return self.name in ("full", "tied")

    @property
    def groups(self) -> tuple[int, ...]:
        """The indices that tell covariances apart. Tied ones lack the last of the leading indices."""
        return self.leading[:-1] if self.name == "tied" else self.leading

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape in which users set the covariances."""
        return self.groups + (self.features,) * {"spherical": 0, "diag": 1}.get(self.name, 2)

    @property
    def free_values(self) -> int:
        each = {"spherical": 1, "diag": self.features}.get(self.name, self.features * (self.features + 1) // 2)
        return math.prod(self.groups) * each

    def spreads(self, name: str, covars: Any) -> Floats:
        """A spread for each of the groups, from the attribute of this name."""
        given = floats(covars)
        if self.name != "spherical":
            return shaped(name, given, *self.shape)
        if given.shape[: len(self.groups)] == self.groups:
            given = given.reshape(*self.groups, -1)
            given = given.repeat(self.features, axis=-1) if given.shape[-1] == 1 else given
        return shaped(name, given, *self.groups, self.features)

    def covars(self, spreads: Floats) -> Floats:
        """Spreads in the shape in which users set them."""
        return spreads[..., 0].copy() if self.name == "spherical" else spreads

    def matrices(self, spreads: Floats) -> Floats:
        """A whole matrix for each of the groups."""
        return spreads if self.has_matrices else spreads[..., np.newaxis] * np.eye(self.features)

    def for_each_normal(self, matrices: Floats) -> Floats:
        """The groups' matrices, with a tied one repeated for each distribution that has it."""
        return matrices[..., np.newaxis, :, :].repeat(self.leading[-1], axis=-3) if self.name == "tied" else matrices

    def all_like(self, matrix: Floats) -> Floats:
        """Covariances in the users' shape, which all come as near to one matrix as their form allows."""
        nearest = {"spherical": np.diag(matrix).mean(), "diag": np.diag(matrix)}.get(self.name, matrix)
        return np.full(self.shape, nearest)

    def keys(self, means: Any, spreads: Floats) -> dict[str, Any]:
        """The keys of a model file."""
        if self.has_matrices:
            return {"means": means, "covariances": _symmetric(self.for_each_normal(spreads))}
        return {"means": means, "variances": spreads}

    def check(self, name: str, covars: Any) -> None:
        """Raises an error unless the attribute of this name holds valid covariances."""
        spreads = self.spreads(name, covars)
        if self.has_matrices:
            symmetric = _symmetric(spreads)
            is_symmetric = (symmetric == symmetric.swapaxes(-1, -2)).all()
            if not (is_symmetric and np.isfinite(spreads).all() and np.linalg.eigvalsh(symmetric).min() > 0):
                raise ParameterError(f"{name} must hold matrices that are symmetric and positive definite")
        elif not spreads.min() > 0:
            raise ParameterError(f"{name} must hold variances above 0, not {spreads.min()}")


def _symmetric(matrices: Floats) -> Floats:
    """Evens out the rounding that leaves a matrix not quite symmetric. Any more is left for the model to refuse."""
    transposed = matrices.swapaxes(-1, -2)
    if (matrices == transposed).all():
        return matrices
    deviations = np.sqrt(abs(np.diagonal(matrices, axis1=-2, axis2=-1)))
    is_close = abs(matrices - transposed) <= 1e-5 * deviations[..., np.newaxis] * deviations[..., np.newaxis, :]
    return np.where(is_close, (matrices + transposed) / 2, matrices)
