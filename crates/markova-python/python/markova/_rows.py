"""How the rows of an input are divided into sequences, and the way back for results."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import TracebackType
from typing import Any, Literal, TypeVar

import numpy as np

from markova import _native
from markova._columns import Column, Refusal, as_array, for_extension, values_at
from markova._errors import Error, ObservationError
from markova._types import Array, PerRow

_Values = TypeVar("_Values", bound=Column)


class _Keys(Sequence[Hashable]):
    """The values of some columns at the first row of each sequence. Most calls never read them."""

    def __init__(self, columns: Sequence[Column], firsts: Array) -> None:
        self._columns = columns
        self._firsts = firsts

    @cached_property
    def _listed(self) -> list[Hashable]:
        keys = [values_at(column, self._firsts) for column in self._columns]
        return keys[0] if len(keys) == 1 else list(zip(*keys, strict=True))

    def __len__(self) -> int:
        return len(self._firsts)

    def __getitem__(self, index: Any) -> Any:
        return self._listed[index]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._listed)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._listed,)


@dataclass
class Rows:
    """The sequences of an input. As a context, it gives an error the key of its sequence.

    Attributes:
        lengths: Of each sequence.
        keys: Each sequence's value of `by`, or its name.
        order: The input's rows, sequence by sequence, unless they are in that order already.
        nesting: How the sequences were held, if they were held apart.
    """

    lengths: list[int]
    keys: Sequence[Hashable] | None = None
    order: Array | None = None
    nesting: Literal["list", "dict", "array"] | None = None

    @classmethod
    def of_lengths(cls, lengths: Any, rows: int) -> "Rows":
        """Consecutive sequences."""
        given = as_array(lengths)
        if given.ndim != 1 or given.size and given.dtype.kind not in "iu" or (given < 0).any():
            raise Error("lengths must be a list of whole numbers from 0, one for each sequence")
        counts: list[int] = given.tolist()
        if sum(counts) != rows:
            raise Error(
                f"the lengths add up to {sum(counts)}, but there are {rows} rows; give a length to each sequence"
            )
        return cls(counts)

    @classmethod
    def of_keys(cls, columns: Sequence[Column], na: Sequence[str] = ()) -> "Rows":
        """A sequence for each distinct key, in order of first appearance. Its rows need not be next to each other.

        The keys of several columns are tuples.
        """
        lengths, firsts, order = _native.group(list(map(for_extension, columns)), na)
        return cls(lengths, _Keys(columns, firsts), order)

    @property
    def names(self) -> list[Hashable]:
        """The keys, or else the indices."""
        return list(range(len(self.lengths))) if self.keys is None else list(self.keys)

    @property
    def starts(self) -> Array:
        """The first row of each sequence, once they are grouped."""
        return np.cumsum([0, *self.lengths], dtype=np.int64)[:-1]

    def grouped(self, values: _Values) -> _Values:
        """Values in the input's order, sequence by sequence."""
        return values if self.order is None else values[self.order]  # type: ignore[return-value]

    def ungrouped(self, values: Array) -> Array:
        """Values that stand sequence by sequence, in the input's order."""
        if self.order is None:
            return values
        restored = np.empty_like(values)
        restored[self.order] = values
        return restored

    def shaped(self, values: Array) -> PerRow:
        """Results for the grouped rows, in the order and the nesting of the input."""
        if self.nesting is None:
            return self.ungrouped(values)
        if self.nesting == "array":
            return values.reshape(len(self.lengths), max(self.lengths, default=0), *values.shape[1:])
        pieces = [values[start : start + length] for start, length in zip(self.starts, self.lengths, strict=True)]
        return pieces if self.nesting == "list" else dict(zip(self.names, pieces, strict=True))

    def refused(self, refusal: Refusal, column: str | None) -> ObservationError:
        """The error for a value among the grouped rows."""
        sequence = int(np.searchsorted(self.starts, refusal.row, side="right")) - 1
        position = refusal.row - int(self.starts[sequence]) + 1
        place = f"position {position}" if column is None else f'position {position}, column "{column}"'
        error = ObservationError(f"{place}: {refusal.cause}", sequence, position)
        error.key = self.keys[sequence] if self.keys else None
        return error

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, Error) and error.sequence is not None and self.keys:
            error.key = self.keys[error.sequence]
