"""Results as data frames, of the library that the input came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    return pandas.DataFrame({name: _for_pandas(column) for name, column in columns.items()}, index=index, copy=False)


def _for_polars(column: Any) -> Any:
    import polars

    if isinstance(column, Picked):
        return polars.Series(_for_polars(column.values)).gather(column.indices)
    # A key of several columns is a tuple, and only a struct lets its parts differ in type.
    if isinstance(column, list) and column and isinstance(column[0], tuple):
        return polars.DataFrame(column, orient="row").to_struct()
    return column


def _for_pandas(column: Any) -> Any:
    if not isinstance(column, Picked):
        return column
    import pandas

    return pandas.Index(column.values, tupleize_cols=False).take(column.indices).array


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names for a frame's columns. One that is taken gets `.1`, as in pandas, so that it hides no other."""
    taken: dict[str, None] = {}
    for name in names:
        choices = (name if number == 0 else f"{name}.{number}" for number in range(len(names) + 1))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
