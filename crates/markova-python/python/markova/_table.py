"""Whatever users pass as observations, as columns of sequences."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from markova._columns import Refusal, as_array, as_doubles, library_of, suggestion
from markova._errors import Error
from markova._rows import Rows
from markova._tree import Tree, parents_by_index, parents_by_name
from markova._types import Array, Floats, Input, Integers


class LogLikelihoods:
    """Log-likelihoods of your own, from a neural network say. They take the place of a model's emissions.

    Args:
        values: A row for each step and a column for each state. -inf rules a state out.
    """

    def __init__(self, values: ArrayLike) -> None:
        self.values: Floats = as_doubles(values)
        if self.values.ndim != 2:
            raise Error(
                f"log-likelihoods need a row for each step and a column for each state, not {self.values.shape}"
            )


class Expectation(Protocol):
    """What decides between the two readings of a list of lists, and of several strings."""

    @property
    def columns(self) -> int | None:
        """How many columns are wanted, if that is known."""

    @property
    def is_alignment(self) -> bool:
        """Whether a dict of strings has the rows of one alignment, and not several sequences."""

    def are_letters(self, strings: Sequence[str]) -> bool:
        """Whether each string is a sequence of letters, and not one word."""


@dataclass(frozen=True)
class Table:
    """Columns that are converted only when they are asked for.

    Attributes:
        names: Of the columns; "0", "1" and so on where the input has none.
        read: Gives a column by its index, in the input's order.
        rows: The sequences.
        is_named: Whether the names are the input's own.
        is_series: Whether it is one column, whose name need not be the model's.
        reserved: The columns that name sequences or hold labels.
        logs: Log-likelihoods in place of columns.
        source: The frame or the series, which results take their library and index from.
        parents: If the sequences are trees, each row's parent within its own. A root has -1.
    """

    names: list[str]
    read: Callable[[int], Array]
    rows: Rows
    is_named: bool = False
    is_series: bool = False
    reserved: frozenset[str] = frozenset()
    logs: Floats | None = None
    source: Any = None
    parents: Integers | None = None
    _read_already: dict[int, Array] = field(default_factory=dict, init=False)

    @property
    def steps(self) -> int:
        return sum(self.rows.lengths)

    def column(self, index: int) -> Array:
        """A column, sequence by sequence."""
        if index not in self._read_already:
            self._read_already[index] = self.rows.grouped(self.read(index))
        return self._read_already[index]

    def index_of(self, name: Any) -> int:
        name = str(name)
        if name not in self.names:
            raise Error(f"there is no column {name!r}; {suggestion(name, self.names)}")
        if self.names.count(name) > 1:
            raise Error(f"several columns are called {name!r}; rename or drop all but one")
        return self.names.index(name)

    def beside(self, what: str, values: Any) -> tuple[Array, "Table"]:
        """A value for each row, given as such or as a column's name; and the table with that column reserved."""
        is_path_of_letters = isinstance(values, str) and not self.is_named and len(values) == self.steps
        if isinstance(values, str | int) and not is_path_of_letters:
            return self.column(self.index_of(values)), replace(self, reserved=self.reserved | {str(values)})
        if self.rows.nesting == "dict" and isinstance(values, Mapping):
            values = [values.get(key, ()) for key in self.rows.names]
        if self.rows.nesting and len(values) == len(self.rows.lengths) and all(map(_is_collection, values)):
            if [len(own) for own in values] != self.rows.lengths:
                raise Error(f"{what} and the sequences differ in their lengths; give a value for each row")
            values = concatenate([as_array(own) for own in values])
        array = as_array(values)
        if array.shape not in ((self.steps,), (self.steps, 1)):
            remedy = "; the lengths of sequences go in lengths=" if array.dtype.kind in "iu" else ""
            raise Error(f"{what} needs one value for each of the {self.steps} rows, not {array.shape}{remedy}")
        return self.rows.grouped(array.reshape(-1)), self


def tabulate(X: Input, lengths: Any, by: Any, expected: Expectation) -> Table:
    """Observations in any form, divided into sequences by `lengths`, by `by`, or as they were nested."""
    if isinstance(X, Tree):
        return _on_trees(tabulate(X.X, lengths, by, expected), X)
    table = X if isinstance(X, Table) else _of_anything(X, expected)
    if lengths is None and by is None:
        return table
    if lengths is not None and by is not None or table.rows.nesting:
        raise Error("say in one way where sequences end: by lengths, by `by`, or by passing a list of them")
    if lengths is not None:
        return replace(table, rows=Rows.of_lengths(lengths, table.steps))
    keys, table = table.beside("by", by)
    return replace(table, rows=Rows.of_keys(keys))


def _on_trees(table: Table, tree: Tree) -> Table:
    parents, table = table.beside("parent", tree.parent)
    nodes, table = (None, table) if tree.node is None else table.beside("node", tree.node)
    try:
        indices = (
            parents_by_index(parents, table.rows) if nodes is None else parents_by_name(nodes, parents, table.rows)
        )
    except Refusal as refusal:
        raise table.rows.refused(refusal, None) from None
    return replace(table, parents=indices)


def _is_collection(value: Any) -> bool:
    return isinstance(value, LogLikelihoods) or hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _of_anything(X: Input, expected: Expectation) -> Table:
    if isinstance(X, list | tuple) and X and isinstance(X[0], Tree):
        raise TypeError("give one Tree, with a list of tables in it, or with `by` to tell the trees apart")
    if isinstance(X, Mapping) and X and not expected.is_alignment and all(isinstance(own, str) for own in X.values()):
        table = of_sequences(list(X.values()))
        return replace(table, rows=replace(table.rows, keys=list(X), nesting="dict"))
    if isinstance(X, list | tuple) and X and _are_sequences(X, expected):
        return of_sequences(X)
    return _of_sequence(X)


def _are_sequences(items: Sequence[Any], expected: Expectation) -> bool:
    """Whether the items of a list are sequences, and not the steps of one."""
    if isinstance(items[0], str | bytes):
        return isinstance(items[0], bytes) or all(isinstance(own, str) for own in items) and expected.are_letters(items)
    if not _is_collection(items[0]):
        return False
    first = items[0]
    is_plain = isinstance(first, list | tuple)
    is_flat = all(isinstance(own, str) or not _is_collection(own) for own in first) if is_plain else False
    if not is_flat and getattr(first, "ndim", 2) != 1:
        return True
    if expected.columns is None:
        # As NumPy reads it, a rectangle of plain lists is a matrix.
        return not is_plain or any(not _is_collection(own) or len(own) != len(first) for own in items)
    # Rows of one value could be sequences of one step, but scikit-learn's convention is that they are rows.
    return expected.columns == 1 and any(_is_collection(own) and len(own) != 1 for own in items)


def of_sequences(items: Sequence[Any]) -> Table:
    """Sequences that are held apart. Their columns are joined when they are read."""
    if all(isinstance(own, str) for own in items):
        joined = _of_sequence("".join(items))
        return replace(joined, rows=Rows([len(own) for own in items], nesting="list"))
    if all(type(own) is np.ndarray and own.ndim in (1, 2) and own.shape[1:] == items[0].shape[1:] for own in items):
        return replace(_of_array(concatenate(items)), rows=Rows([len(own) for own in items], nesting="list"))
    tables = [_of_sequence(own) for own in items]
    rows = Rows([table.steps for table in tables], nesting="list")
    filled = [(at, table) for at, table in enumerate(tables) if table.steps] or [(0, tables[0])]
    first = filled[0][1]
    for at, table in filled:
        is_alike = table.names == first.names or len(table.names) == len(first.names) == 1 and table.is_series
        if not is_alike or table.rows.nesting or np.shape(table.logs)[1:] != np.shape(first.logs)[1:]:  # type: ignore[arg-type]
            raise Error(f"its columns are not those of the sequences before, {first.names}; give all the same", at)
    if first.logs is not None:
        return Table([], first.read, rows, logs=np.concatenate([own.logs for _, own in filled if own.logs is not None]))
    return replace(first, read=lambda index: concatenate([own.read(index) for _, own in filled]), rows=rows)


def concatenate(arrays: Sequence[Array]) -> Array:
    filled = [array for array in arrays if len(array)] or arrays[:1]
    kinds = {array.dtype.kind in "fiub" for array in filled}
    # Words beside numbers must not turn NaN into a word.
    return np.concatenate(filled, dtype=object if len(kinds) > 1 else None)


def _of_sequence(X: Input) -> Table:
    if isinstance(X, np.ndarray):
        return _of_array(as_array(X))
    if isinstance(X, LogLikelihoods):
        return Table([], lambda index: X.values[:, index], Rows([len(X.values)]), logs=X.values)
    if isinstance(X, Mapping):
        return _of_columns(X)
    library = library_of(X)
    if library == "dask" or isinstance(X, os.PathLike) or hasattr(X, "collect"):
        remedy = "use markova.dask" if library == "dask" else "read it first, with pandas, Polars or markova.read_fasta"
        raise TypeError(f"a {type(X).__name__} does not hold its observations in memory; {remedy}")
    if library in ("pandas", "polars") and hasattr(X, "columns"):
        labels = list(X.columns)
        series = (lambda index: X.iloc[:, index]) if library == "pandas" else X.to_series
        is_named = labels != list(range(len(labels)))
        return Table(list(map(str, labels)), lambda at: as_array(series(at)), Rows([len(X)]), is_named, source=X)
    if library in ("pandas", "polars") and hasattr(X, "name"):
        is_named = isinstance(X.name, str) and X.name != ""
        name = X.name if is_named else "0"
        return Table([name], lambda _: as_array(X), Rows([len(X)]), is_named, is_series=True, source=X)
    try:
        array = as_array(list(X) if isinstance(X, Iterable) and not _is_collection(X) else X)
    except ValueError:
        raise Error("the rows differ in length; give each a value for every column") from None
    return _of_array(array)


def _of_columns(columns: Mapping[Any, Any]) -> Table:
    arrays = [as_array(values) for values in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise Error("a dict must hold aligned records or columns of one length, or a string for each named sequence")
    return Table(list(map(str, columns)), arrays.__getitem__, Rows([len(arrays[0])]), is_named=True)


def _of_array(array: Array) -> Table:
    if array.dtype.names and array.ndim == 1:
        return _of_columns({name: array[name] for name in array.dtype.names})
    if not 1 <= array.ndim <= 3:
        raise Error(f"observations need 1 to 3 dimensions, with a row for each step, not {array.ndim}")
    rows = Rows([len(array)])
    if array.ndim == 3:
        rows = Rows([array.shape[1]] * len(array), nesting="array")
        array = array.reshape(len(array) * array.shape[1], array.shape[2])
    if array.ndim == 1 and array.dtype == object and len(array) and isinstance(array[0], np.ndarray | list):
        return of_sequences(array.tolist())
    matrix = array[:, np.newaxis] if array.ndim == 1 else array
    return Table(list(map(str, range(matrix.shape[1]))), lambda index: matrix[:, index], rows)
