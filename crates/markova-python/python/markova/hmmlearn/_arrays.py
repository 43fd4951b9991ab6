"""Checking and converting the arrays that hmmlearn's classes are given."""

import functools
import math
from typing import Any

import numpy as np

from markova import _native
from markova._columns import as_array, as_numbers, library_of
from markova._errors import Error, ParameterError
from markova._layout import Data
from markova._rows import Rows
from markova._settings import planner, seed_of
from markova._types import Array, Floats, Seed

_SUM_TOLERANCE = 1.001e-5
_MOST_CACHED_BYTES = 1 << 24


def as_matrix(X: Any) -> Array:
    """Observations with a row for each step. A flat list is one column."""
    if library_of(X) == "pandas" and X.ndim == 2 and not all(isinstance(kind, np.dtype) for kind in X.dtypes):
        X = np.column_stack([as_array(X.iloc[:, at]) for at in range(X.shape[1])])
    matrix = as_array(X)
    if matrix.ndim not in (1, 2) or not len(matrix):
        raise Error(f"X needs a row for each step and a column for each feature, not the shape {matrix.shape}")
    return matrix[:, np.newaxis] if matrix.ndim == 1 else matrix


def rows_of(X: Array, lengths: Any) -> Rows:
    if lengths is None or isinstance(lengths, np.ndarray) and lengths.tolist() == [len(X)]:
        return Rows([len(X)])
    return Rows.of_lengths(np.atleast_1d(lengths), len(X))


def numeric_columns(X: Array) -> list[Array]:
    return [as_numbers(column) for column in X.T]


def contiguous(columns: list[Array], rows: Rows) -> Data:
    """Data for a family, which reads only codes and doubles that lie together."""
    return Data([part if part.dtype == np.uint32 else np.ascontiguousarray(part, np.float64) for part in columns], rows)


def floats(values: Any) -> Floats:
    return np.asarray(values, dtype=np.float64)


def shaped(name: str, values: Any, *shape: int | None) -> Floats:
    """A parameter that must have this shape, in which None is any length but 0."""
    array = floats(values)
    if array.shape == shape and array.size:
        return array
    fits = (length in (None, given) for length, given in zip(shape, array.shape, strict=False))
    if array.ndim != len(shape) or not array.size or not all(fits):
        wanted = ", ".join("n_features" if length is None else str(length) for length in shape)
        raise ParameterError(f"{name} needs the shape ({wanted}), not {array.shape}")
    return array


def positive(name: str, values: Any, *shape: int | None) -> Floats:
    """A parameter of this shape, whose values must be finite and above 0."""
    array = shaped(name, values, *shape)
    if not 0 < array.min() <= array.max() < math.inf:
        raise ParameterError(f"{name} must hold finite numbers above 0, not {values!r}")
    return array


def sums_to_one(values: Any) -> bool:
    """Whether these are probabilities that sum to 1 along the last index."""
    array = floats(values)
    return bool(abs(np.add.reduce(array, axis=-1) - 1).max() <= _SUM_TOLERANCE and array.min() >= 0)


def proportions(counts: Floats) -> Floats:
    return floats(counts / counts.sum(axis=-1, keepdims=True))


def broadcast(name: str, prior: Any, shape: tuple[int, ...]) -> Floats:
    """A prior in the shape of its parameter. One that does not fit the last indices is taken to be by state."""
    if isinstance(prior, int | float) and math.isfinite(prior):
        return np.full(shape, float(prior))
    array = floats(prior)
    if not np.isfinite(array).all():
        raise ParameterError(f"{name} must hold finite numbers, not {prior!r}")
    for aligned in (array, array.reshape(array.shape + (1,) * (len(shape) - array.ndim))):
        try:
            return np.broadcast_to(aligned, shape)
        except ValueError:
            continue
    raise ParameterError(f"{name} needs one number or the shape {shape}, not {array.shape}")


def dirichlet_mode(name: str, prior: Any, counts: Any, present: Any, keeps_zeros: bool) -> Floats:
    """The M-step of rows of probabilities, under the prior of this name."""
    shape = np.shape(present)
    arrays = (shaped("the counts", counts, *shape), broadcast(name, prior, shape), floats(present))
    rows, priors, old = (array.reshape(-1, shape[-1]) for array in arrays)
    return _native.dirichlet_mode(rows, priors, old, keeps_zeros).reshape(shape)


def generator(random_state: Seed) -> np.random.RandomState:
    """A generator as scikit-learn would make it. With None, `numpy.random.seed` decides it."""
    if isinstance(random_state, np.random.RandomState):
        return random_state
    if isinstance(random_state, np.random.Generator):
        return np.random.RandomState(random_state.bit_generator)
    return np.random.mtrand._rand if random_state is None else np.random.RandomState(random_state)


def quick_generator(random_state: Seed) -> np.random.Generator:
    """A generator for starting values. Seeding a RandomState takes longer than a short fit."""
    return np.random.default_rng(seed_of(random_state))


def native_model(start: Any, transitions: Any, family: str | None, keys: dict[str, Any]) -> _native.Model:
    """The model with these numbers. Users may change an attribute in place, so it is found again by its bytes."""
    arrays = [floats(values) for values in (start, transitions, *keys.values())]
    build = _build if sum(array.nbytes for array in arrays) < _MOST_CACHED_BYTES else _build.__wrapped__
    return build(family, tuple(keys), *((array.shape, array.tobytes()) for array in arrays))


def emissions_alone(family: str, keys: dict[str, Any], states: int) -> _native.Hmm:
    """A model for work that needs no chain, or that brings one."""
    even = np.full((states, states), 1 / states)
    return _native.Hmm(native_model(even[0], even, family, keys), planner())


def log_densities(family: str, keys: dict[str, Any], states: int, data: Data) -> Floats:
    """A row for each step of one sequence, and a column for each state."""
    return _native.log_densities(emissions_alone(family, keys, states), data).reshape(states, -1).T


@functools.lru_cache(maxsize=16)
def _build(family: str | None, keys: tuple[str, ...], *arrays: tuple[tuple[int, ...], bytes]) -> _native.Model:
    start, transitions, *values = (np.frombuffer(data).reshape(shape) for shape, data in arrays)
    return _native.Model.from_arrays(
        start, transitions, None if family is None else (family, list(zip(keys, values, strict=True)))
    )
