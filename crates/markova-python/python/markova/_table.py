"""Whatever users pass as observations, as columns of sequences."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from markova import _native
from markova._columns import (
    Column,
    are_strings,
    as_array,
    as_column,
    as_doubles,
    concatenate,
    for_extension,
    library_of,
)
from markova._errors import Error
from markova._panel import Haplotypes
from markova._rows import Rows
from markova._tree import Tree
from markova._types import Floats, Input, Integers

_MOST_JOINED_COLUMNS = 32
"""Of wider frames, only the columns that a model reads are copied."""


def _column_labels(X: Any) -> list[Any] | None:
    """The labels of the columns, if this is a frame of any library."""
    labels = X.column_names if hasattr(X, "column_names") else getattr(X, "columns", None)
    if labels is None:
        return None
    # Iterating over a pandas index takes twenty times as long.
    return list(labels.tolist() if hasattr(labels, "tolist") else labels)


class LogLikelihoods:
    """Log-likelihoods of your own, from a neural network say. They take the place of a model's emissions.

    Args:
        values: A row for each step and a column for each state. -inf rules a state out. A frame's columns are
            named after the states. A row that is wholly masked says nothing.
    """

    names: list[str] | None = None

    def __init__(self, values: ArrayLike) -> None:
        labels = _column_labels(values)
        self.names = None if labels in (None, list(range(len(labels or ())))) else list(map(str, labels or ()))
        if isinstance(values, np.ma.MaskedArray) and values.ndim == 2:
            is_hidden = np.ma.getmaskarray(values).all(axis=1, keepdims=True)
            values = np.where(is_hidden, 0.0, as_array(values))
        self.values: Floats = as_doubles(as_array(values))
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
        parents: If the sequences are trees, each row's parent within its item. A root has -1.
        panel: The haplotypes that follow the columns of each sequence.
        na: Further spellings of a missing value.
    """

    names: list[str]
    read: Callable[[int], Column]
    rows: Rows
    is_named: bool = False
    is_series: bool = False
    reserved: frozenset[str] = frozenset()
    logs: Floats | None = None
    source: Any = None
    parents: Integers | None = None
    panel: Haplotypes | None = None
    na: tuple[str, ...] = ()
    _read_already: dict[int, Column] = field(default_factory=dict, init=False)

    @property
    def steps(self) -> int:
        return sum(self.rows.lengths)

    def column(self, index: int) -> Column:
        """A column, sequence by sequence."""
        if index not in self._read_already:
            self._read_already[index] = self.rows.grouped(self.read(index))
        return self._read_already[index]

    def for_extension(self, index: int) -> Any:
        return for_extension(self.column(index))

    def index_of(self, name: Any) -> int:
        return _native.find_column(self.names, str(name))

    def of_columns(self, columns: dict[str, Column]) -> "Table":
        """Other columns, which stand sequence by sequence, with this table's sequences."""
        rows = replace(self.rows, order=None)
        return Table(list(columns), list(columns.values()).__getitem__, rows, is_named=True, na=self.na)

    def beside(self, what: str, values: Any) -> tuple[Column, "Table"]:
        """A value for each row, given as such or by name; and the table, with a column of that name reserved."""
        if isinstance(values, str) and values not in self.names and values in index_names(self.source):
            return self.rows.grouped(as_column(self.source.index.get_level_values(values))), self
        is_path_of_letters = isinstance(values, str) and not self.is_named and len(values) == self.steps
        if isinstance(values, str | int) and not is_path_of_letters:
            return self.column(self.index_of(values)), replace(self, reserved=self.reserved | {str(values)})
        if self.rows.nesting == "dict" and isinstance(values, Mapping):
            values = [values.get(key, ()) for key in self.rows.names]
        if self.rows.nesting and len(values) == len(self.rows.lengths) and all(map(_is_collection, values)):
            if list(map(len, values)) != self.rows.lengths:
                raise Error(f"{what} and the sequences differ in their lengths; give a value for each row")
            values = concatenate(list(map(as_column, values)))
        if _is_reordered(values, self.source):
            raise Error(
                f"{what} has the index of the observations in another order; "
                "match the rows with .loc[X.index], or pass .to_numpy() to read it in order"
            )
        array = as_column(values)
        if array.shape not in ((self.steps,), (self.steps, 1)):
            remedy = "; the lengths of sequences go in lengths=" if array.dtype.kind in "iu" else ""
            raise Error(f"{what} needs one value for each of the {self.steps} rows, not {array.shape}{remedy}")
        return self.rows.grouped(array[:, 0] if len(array.shape) == 2 else array), self


def _is_reordered(values: Any, source: Any) -> bool:
    """Whether both come from pandas, and have the same rows by their index but not by their places."""
    if library_of(values) != "pandas" or library_of(source) != "pandas" or not hasattr(values, "index"):
        return False
    ours, theirs = values.index, source.index
    return len(ours) == len(theirs) and not ours.equals(theirs) and ours.isin(theirs).all() and theirs.isin(ours).all()


def index_names(X: Any) -> list[Any]:
    """The names of the levels of a pandas index."""
    return list(getattr(getattr(X, "index", None), "names", ()))


def tabulate(X: Input, lengths: Any, by: Any, expected: Expectation, na: tuple[str, ...] = ()) -> Table:
    """Observations in any form, divided into sequences by `lengths`, by `by`, or as they were nested."""
    if isinstance(X, Tree):
        return _on_trees(tabulate(X.X, lengths, by, expected, na), X)
    table = X if isinstance(X, Table) else _of_anything(X, expected)
    if na:
        table = replace(table, na=na)
    if lengths is None and by is None:
        return table
    if lengths is not None and by is not None or table.rows.nesting:
        raise Error("say in one way where sequences end: by lengths, by `by`, or by passing a list of them")
    if lengths is not None:
        return replace(table, rows=Rows.of_lengths(lengths, table.steps))
    keys = []
    for given in by if _are_names(by, table) else [by]:
        column, table = table.beside("by", given)
        keys.append(column)
    return replace(table, rows=Rows.of_keys(keys, table.na))


def _are_names(by: Any, table: Table) -> bool:
    """Whether a list names columns, and has not a value for each row."""
    if not isinstance(by, list | tuple) or not by or not all(isinstance(name, str) for name in by):
        return False
    known = {*table.names, *index_names(table.source)}
    return len(set(by)) == len(by) and set(by) <= known or len(by) != table.steps and by[0] in known


def _on_trees(table: Table, tree: Tree) -> Table:
    columns = {}
    columns["parent"], table = table.beside("parent", tree.parent)
    if tree.node is not None:
        columns["node"], table = table.beside("node", tree.node)
    with table.rows:
        return replace(table, parents=_native.find_parents(table.of_columns(columns)))


def _is_collection(value: Any) -> bool:
    return isinstance(value, LogLikelihoods) or hasattr(value, "__len__") and getattr(value, "ndim", 1) > 0


def _is_cell(value: Any) -> bool:
    return isinstance(value, str) or not _is_collection(value)


def _of_anything(X: Input, expected: Expectation) -> Table:
    if isinstance(X, np.ndarray):
        return _of_array(X)
    if isinstance(X, Haplotypes):
        columns, rows = X.sequences()
        return Table(list(map(str, range(len(columns)))), columns.__getitem__, rows, panel=X)
    if isinstance(X, list | tuple) and X and isinstance(X[0], Tree):
        raise TypeError("give one Tree, with a list of tables in it, or with `by` to tell the trees apart")
    if isinstance(X, Mapping) and X and not expected.is_alignment and all(isinstance(text, str) for text in X.values()):
        table = of_sequences(list(X.values()))
        return replace(table, rows=replace(table.rows, keys=list(X), nesting="dict"))
    if isinstance(X, list | tuple) and X and not hasattr(X, "_fields"):
        is_record = _named_values(X[0]) is not None and (expected.columns != 1 or library_of(X[0]) != "pandas")
        if not is_record and _are_sequences(X, expected):
            return of_sequences(X)
    return _of_sequence(X)


def _named_values(row: Any) -> Mapping[Any, Any] | None:
    """One row's values by name, if it is a named tuple, a dict or a row of a pandas frame."""
    if hasattr(row, "_asdict"):
        row = row._asdict()
    elif library_of(row) == "pandas" and row.ndim == 1 and len(row) and row.index.inferred_type == "string":
        row = row.to_dict()
    is_row = isinstance(row, Mapping) and all(map(_is_cell, row.values()))
    return row if is_row else None


def _of_records(records: Sequence[Any]) -> Table:
    rows = [_named_values(record) or {} for record in records]
    for number, row in enumerate(rows, 1):
        if row.keys() != rows[0].keys():
            raise Error(f"row {number} has the names {list(row)}, and the first has {list(rows[0])}; give all the same")
    return _of_columns({name: [row[name] for row in rows] for name in rows[0]})


def _are_sequences(items: Sequence[Any], expected: Expectation) -> bool:
    """Whether the items of a list are sequences, and not the steps of one."""
    if isinstance(items[0], str | bytes):
        return (
            isinstance(items[0], bytes) or all(isinstance(item, str) for item in items) and expected.are_letters(items)
        )
    if not _is_collection(items[0]):
        return False
    first = items[0]
    is_plain = isinstance(first, list | tuple)
    is_flat = is_plain and _named_values(first[0] if first else None) is None and all(map(_is_cell, first))
    if not is_flat and getattr(first, "ndim", 2) != 1:
        return True
    if expected.columns is None:
        # As NumPy reads it, a rectangle of plain lists is a matrix.
        return not is_plain or any(not _is_collection(item) or len(item) != len(first) for item in items)
    # Rows of one value could be sequences of one step, but scikit-learn's convention is that they are rows.
    return expected.columns == 1 and any(_is_collection(item) and len(item) != 1 for item in items)


def of_sequences(items: Sequence[Any]) -> Table:
    """Sequences that are held apart. Their columns are joined when they are read."""
    if all(isinstance(item, str) for item in items):
        joined = _of_sequence("".join(items))
        return replace(joined, rows=Rows([len(item) for item in items], nesting="list"))
    if all(type(item) is np.ndarray and item.ndim in (1, 2) and item.shape[1:] == items[0].shape[1:] for item in items):
        return replace(_of_array(concatenate(items)), rows=Rows([len(item) for item in items], nesting="list"))
    if (of_floats := _of_frames_of_floats(items)) is not None:
        return of_floats
    tables = [_of_sequence(item) for item in items]
    rows = Rows([table.steps for table in tables], nesting="list")
    filled = [(at, table) for at, table in enumerate(tables) if table.steps] or [(0, tables[0])]
    first = filled[0][1]
    for at, table in filled:
        is_alike = table.names == first.names or len(table.names) == len(first.names) == 1 and table.is_series
        if not is_alike or table.rows.nesting or np.shape(table.logs)[1:] != np.shape(first.logs)[1:]:  # type: ignore[arg-type]
            raise Error(f"its columns are not those of the sequences before, {first.names}; give all the same", at)
    if first.logs is not None:
        logs = np.concatenate([table.logs for _, table in filled if table.logs is not None])
        return replace(first, rows=rows, logs=logs)
    return replace(first, read=lambda index: concatenate([table.read(index) for _, table in filled]), rows=rows)


def _of_frames_of_floats(items: Sequence[Any]) -> Table | None:
    """Frames of pandas with the same columns, all of doubles. Taking each whole is faster than taking one column."""
    first = items[0]
    if library_of(first) != "pandas" or first.ndim != 2 or set(map(type, items)) != {type(first)}:
        return None
    is_narrow = first.columns.nlevels == 1 and len(first.columns) <= _MOST_JOINED_COLUMNS
    if not is_narrow or any(kind != np.float64 for kind in first.dtypes.tolist()):
        return None
    # Comparing the arrays of two indices takes half the time of listing one.
    labels = first.columns.array
    if not all(item.columns.nlevels == 1 and item.columns.array.equals(labels) for item in items):
        return None
    matrices = [item.values for item in items]
    if {matrix.dtype for matrix in matrices} != {np.dtype(np.float64)}:
        return None
    joined = np.ascontiguousarray(np.concatenate(matrices).T)
    return replace(_of_sequence(first), read=joined.__getitem__, rows=Rows(list(map(len, matrices)), nesting="list"))


def _of_sequence(X: Input) -> Table:
    if isinstance(X, np.ndarray):
        return _of_array(X)
    if isinstance(X, LogLikelihoods):
        rows = Rows([len(X.values)])
        return Table(X.names or [], lambda index: X.values[:, index], rows, X.names is not None, logs=X.values)
    if isinstance(X, Mapping):
        return _of_columns(X)
    if hasattr(X, "_asdict"):
        return _of_columns(X._asdict()) if _named_values(X) is None else _of_records([X])
    library = library_of(X)
    if library == "dask" or isinstance(X, os.PathLike) or hasattr(X, "collect"):
        remedy = "use markova.dask" if library == "dask" else "read it first, with pandas, Polars or markova.read_fasta"
        raise TypeError(f"a {type(X).__name__} does not hold its observations in memory; {remedy}")
    if library in ("pandas", "polars") and X.shape == (len(X),):
        name = getattr(X, "name", None)
        is_named = isinstance(name, str) and name != ""
        return Table([str(name) if is_named else "0"], lambda _: as_column(X), Rows([len(X)]), is_named, True, source=X)
    if library == "pandas" and hasattr(X, "columns"):
        return _of_frame(X, _header_of(X.columns), not X.columns.is_unique)
    if (labels := _column_labels(X)) is not None:
        return _of_frame(X, _Header.of(labels), False)
    X = list(X) if isinstance(X, Iterable) and not _is_collection(X) else X
    if isinstance(X, list | tuple) and X and _named_values(X[0]) is not None:
        return _of_records(X)
    try:
        return _of_array(as_column(X))
    except ValueError as error:
        if isinstance(error, Error):
            raise
        raise Error("the rows differ in length; give each a value for every column") from None


class _Header(NamedTuple):
    """The labels of a frame's columns, as they are and as text."""

    labels: list[Any]
    names: list[str]
    is_named: bool

    @classmethod
    def of(cls, labels: list[Any]) -> "_Header":
        is_named = any(label != at for at, label in enumerate(labels))
        return cls(labels, labels if are_strings(labels) else list(map(str, labels)), is_named)


_latest_header: tuple[Any, _Header] | None = None
"""The columns of the latest frame of pandas, which never change. Listing a panel's takes as long as scoring it."""


def _header_of(columns: Any) -> _Header:
    global _latest_header
    latest = _latest_header
    if latest is None or not columns.is_(latest[0]):
        latest = _latest_header = columns, _Header.of(columns.tolist())
    return latest[1]


def _of_frame(X: Any, header: _Header, is_ambiguous: bool) -> Table:
    def column(at: int) -> Any:
        # A label finds a column several times as fast as its number does.
        return as_column(X.iloc[:, at] if is_ambiguous else X[header.labels[at]])

    return Table(header.names, column, Rows([len(X)]), header.is_named, source=X)


def _of_columns(columns: Mapping[Any, Any]) -> Table:
    arrays = list(map(as_column, columns.values()))
    if len({array.shape for array in arrays}) != 1 or len(arrays[0].shape) != 1:
        raise Error("a dict must hold aligned records or columns of one length, or a string for each named sequence")
    return Table(list(map(str, columns)), arrays.__getitem__, Rows([len(arrays[0])]), is_named=True)


def _of_array(given: Column) -> Table:
    if given.dtype.names and len(given.shape) == 1:
        return _of_columns({name: given[name] for name in given.dtype.names})
    array = as_column(given)
    if not isinstance(array, np.ndarray):
        return Table(["0"], lambda _: array, Rows([len(array)]))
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
