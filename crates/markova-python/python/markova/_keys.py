"""The keys of a model file, as the extension reads them."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from markova import _native
from markova._columns import are_strings, as_array, as_doubles
from markova._errors import ParameterError

_FEWEST_WORDS = 256
_latest_vocabulary: tuple[list[str], _native.Names] | None = None
"""An optimiser builds model after model with the same symbols, and copying those would take most of its time."""


def plain(value: Any, place: str) -> Any:
    """A value of the model file as dicts, lists, strings, numbers and arrays of finite doubles."""
    if isinstance(value, Mapping):
        return {str(key): plain(entry, f"{place}.{key}") for key, entry in value.items()}
    if isinstance(value, str):
        return str(value)
    if (vocabulary := _vocabulary(value)) is not None:
        return vocabulary
    if are_strings(value):
        return value
    if isinstance(value, list | tuple):
        return [plain(item, place) for item in value]
    if hasattr(value, "__array__") or isinstance(value, range):
        array = as_array(value)
        if array.dtype.kind in "fiu" and np.isfinite(array).all():
            return as_doubles(array)
        return plain(array.tolist(), place)
    if isinstance(value, float) and not math.isfinite(value):
        raise ParameterError(f"{place}: {value} is not a finite number")
    return value


def _vocabulary(value: Any) -> _native.Names | None:
    """A long list of strings, as the extension holds it."""
    global _latest_vocabulary
    if type(value) is not list or len(value) < _FEWEST_WORDS or type(value[0]) is not str:
        return None
    latest = _latest_vocabulary
    if latest is None or not _are_equal(latest[0], value):
        if not are_strings(value):
            return None
        latest = _latest_vocabulary = value.copy(), _native.Names(value)
    return latest[1]


def _are_equal(words: list[str], values: list[Any]) -> bool:
    try:
        return words == values
    except (TypeError, ValueError):
        # An array or pandas' NA among the values is neither equal nor unequal.
        return False
