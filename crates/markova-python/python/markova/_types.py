"""The names of types in the package's annotations."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
FilePath: TypeAlias = str | os.PathLike[str]
Seed: TypeAlias = int | np.random.RandomState | np.random.Generator | None

# The libraries of these are optional, so their classes cannot be named.
Frame: TypeAlias = Any
"""A data frame: of Polars if the input was, and otherwise of pandas."""
Input: TypeAlias = Any
"""Observations: an array, a data frame, a string, or a list of any of these."""
PerRow: TypeAlias = Any
"""An array with an entry for each row of the input; for a list of sequences, a list of such arrays."""
