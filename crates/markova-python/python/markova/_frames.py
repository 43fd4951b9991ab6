"""Results as data frames, of the library that the input came from."""

import functools
import importlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from markova._columns import library_of
from markova._types import Frame, Integers


class Picked(NamedTuple):
    """A column of a result that repeats a few values, with each row's index among them."""

    values: list[Any]
    indices: Integers


def make_frame(columns: dict[str, Any], like: Any = None, index: Any = None) -> Frame:
    """A frame of Polars if `like` is one, and otherwise of pandas. It takes over the arrays."""
    if library_of(like) == "polars":
        import polars

        return polars.DataFrame({name: _for_polars(column) for name, column in columns.items()})
    try:
        import pandas
    except ImportError as error:
        raise ImportError("this result is a data frame, which needs pandas; run `pip install pandas`") from error
    arrays = {name: _for_pandas(column) for name, column in columns.items()}
    of_blocks = _frame_from_blocks()
    if of_blocks is None or not arrays:
        return pandas.DataFrame(arrays, index=index, copy=False)
    # The constructor would take longer than a short call does.
    places = np.arange(len(arrays))[:, np.newaxis]
    blocks = [array[np.newaxis] if isinstance(array, np.ndarray) else array for array in arrays.values()]
    if index is None:
        index = pandas.RangeIndex(blocks[0].shape[-1])
    rows = index.view() if isinstance(index, pandas.Index) else pandas.Index(index)
    return of_blocks(list(zip(blocks, places, strict=True)), rows, _index_of(tuple(arrays)).view())


@functools.cache
def _frame_from_blocks() -> Any:
    """The function that makes a frame of arrays as they are. pandas has it from version 3 on."""
    try:
        return importlib.import_module("pandas.api.internals").create_dataframe_from_blocks
    except ImportError:
        return None


@functools.lru_cache(maxsize=32)
def _index_of(names: tuple[str, ...]) -> Any:
    import pandas

    return pandas.Index(names)


def _for_polars(column: Any) -> Any:
    import polars

    if isinstance(column, Picked):
        return polars.Series(_for_polars(column.values)).gather(column.indices)
    # A key of several columns is a tuple, and only a struct lets its parts differ in type.
    if isinstance(column, list) and column and isinstance(column[0], tuple):
        return polars.DataFrame(column, orient="row").to_struct()
    return column


def _for_pandas(column: Any) -> Any:
    """A column as the array that pandas would hold: NumPy's for numbers and objects, and else one of its own."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        return column
    import pandas

    if isinstance(column, Picked):
        return _for_pandas(column.values).take(column.indices)
    kinds = set(map(type, column)) if isinstance(column, list) else None
    if kinds == {float}:
        return np.array(column)
    if kinds == {int} and max(map(abs, column)) < 2**63:
        return np.array(column, np.int64)
    if kinds in ({str}, {str, type(None)}) and not isinstance(of_text := _index_of(("",)).dtype, np.dtype):
        return pandas.array(column, of_text)
    if kinds == {type(None)}:
        return np.array(column, object)
    series = pandas.Series(column, copy=False)
    is_of_numpy = isinstance(series.dtype, np.dtype) and series.dtype.kind not in "mM"
    return np.array(series.values) if is_of_numpy else series.array


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names for a frame's columns. One that is taken gets `.1`, as in pandas, so that it hides no other."""
    taken: dict[str, None] = {}
    for name in names:
        choices = (name if number == 0 else f"{name}.{number}" for number in range(len(names) + 1))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
