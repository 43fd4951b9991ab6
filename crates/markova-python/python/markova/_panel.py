"""A panel of haplotypes as one matrix of bytes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from markova._columns import Column, as_array, as_column, concatenate, library_of
from markova._errors import Error
from markova._rows import Rows
from markova._types import Array

Alleles = NDArray[np.int8]


class Haplotypes:
    """Queries with the haplotypes that they copy from, for a model of the `copy` family. Each query is one sequence.

    Args:
        panel: A row for each site and a column for each state, of whole numbers from -128 to 127. An array of
            `int8` is read where it lies. A frame's columns are named after the states.
        queries: One query with an allele or NaN at each site; or a list or a dict of them; or a matrix with a column
            for each. Results for several come as a list, or as a dict.
        positions: The position of each site, if the model has `along`.
    """

    def __init__(self, panel: Any, queries: Any, positions: Any = None) -> None:
        labels = list(getattr(panel, "columns", ()))
        self.names = None if labels == list(range(len(labels))) else list(map(str, labels))
        matrix = as_array(panel)
        alleles = as_alleles(matrix) if matrix.ndim == 2 and matrix.size else None
        if alleles is None:
            raise Error(
                "a panel needs a row for each site and a column for each state, with a whole number from -128 to 127 "
                "in every cell; give other alleles as the columns of a frame"
            )
        self.panel = alleles
        self.queries = queries
        self.positions = positions

    def sequences(self) -> tuple[list[Column], Rows]:
        """The column of all queries, and that of their positions if there are any."""
        given, sites = self.queries, len(self.panel)
        if isinstance(given, Mapping) or hasattr(given, "columns"):
            keys = list(given.keys() if isinstance(given, Mapping) else given.columns)
            queries, rows = [given[key] for key in keys], Rows([sites] * len(keys), keys, nesting="dict")
        elif isinstance(given, list | tuple) and given and np.ndim(given[0]) > 0:
            queries, rows = list(given), Rows([sites] * len(given), nesting="list")
        elif np.ndim(given) == 2:
            queries = list(as_array(given).T)
            rows = Rows([sites] * len(queries), nesting="list")
        else:
            queries, rows = [given], Rows([sites])
        columns = [list(map(as_column, queries))]
        if self.positions is not None:
            columns.append([as_column(self.positions)] * len(queries))
        if not queries or any(column.shape != (sites,) for same in columns for column in same):
            raise Error(
                f"the panel has {sites} sites; give at least one query, and give each query and any positions a value "
                "at every site. A matrix of queries has a row for each site"
            )
        return list(map(concatenate, columns)), rows

    def in_order_of(self, states: Sequence[str]) -> Alleles:
        """The haplotypes, with a column for each state in turn."""
        count = self.panel.shape[1]
        if count != len(states):
            raise Error(f"the panel has {count} haplotypes; give one column for each of the {len(states)} states")
        if self.names is None or self.names == states:
            return self.panel
        places = {name: place for place, name in enumerate(self.names)}
        if places.keys() != set(states):
            raise Error(
                f"the panel has the columns {self.names[:12]}; name one after each of the states {states[:12]}, "
                "or pass .to_numpy() to read them in order"
            )
        return np.take(self.panel, [places[state] for state in states], axis=1)


def as_alleles(matrix: Array) -> Alleles | None:
    """A matrix as bytes in C or Fortran order, if its values fit."""
    if matrix.dtype.kind not in "biuf":
        return None
    if matrix.dtype not in (np.int8, np.bool_):
        fits = matrix.min() >= -128 and matrix.max() <= 127
        if not fits or matrix.dtype.kind == "f" and (matrix != np.floor(matrix)).any():
            return None
    alleles = matrix.view(np.int8) if matrix.itemsize == 1 else matrix.astype(np.int8)
    return alleles if alleles.flags.forc else np.ascontiguousarray(alleles)


def places_among(names: list[str], states: list[str]) -> range | None:
    """The places of the states' columns, if they stand side by side and in order."""
    if states[0] not in names:
        return None
    first = names.index(states[0])
    return range(first, first + len(states)) if names[first : first + len(states)] == states else None


def alleles_in_frame(frame: Any, places: range) -> Alleles | None:
    """The alleles in some columns of a frame, if pandas holds them as small whole numbers.

    Such columns are taken at once. One at a time, they would take pandas far longer than the model does.
    """
    if library_of(frame) != "pandas" or frame.ndim != 2 or not len(frame) or not frame.columns.is_unique:
        return None
    if not isinstance(frame.iat[0, places.start], np.integer | np.bool_):
        return None
    # pandas would list and index the names of the columns that it takes.
    unnamed = frame.copy(deep=False)
    unnamed.columns = range(frame.shape[1])
    return as_alleles(unnamed.iloc(axis=1)[places.start : places.stop].to_numpy())
