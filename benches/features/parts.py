"""An emission part with its simulated data, and the NumPy idioms that the families' densities share."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from trials import Array, Columns

LOG_2PI = math.log(2 * math.pi)


class Part(NamedTuple):
    """Simulated columns, their keys in a model file, and their log densities (states × steps) by NumPy."""

    keys: dict[str, Any]
    columns: Columns
    logs: Callable[[], Array]
    template: Any = None
    cdf: Callable[[], Array] | None = None


def linear(weights: list[Any], *features: Array) -> Array:
    """The first weight is the constant, and the others multiply the features."""
    first, *others = np.broadcast_arrays(*weights)
    return np.column_stack(others) @ np.array(features) + first[:, None]


def tabled(log_mass: Callable[[Array], Array], counts: Array) -> Array:
    """Counts are looked up in a table, unless that would be longer than the data."""
    top = int(counts.max())
    return (
        log_mass(np.arange(top + 1.0)).take(counts.astype(np.intp), axis=1) if top < len(counts) else log_mass(counts)
    )


def named(matrix: Array) -> Columns:
    return {f"x{at}": column for at, column in enumerate(np.ascontiguousarray(matrix.T, float))}


def with_columns(part: Part) -> dict[str, Any]:
    return {"columns": [name for name in part.columns if name.startswith("x")], **part.keys}
