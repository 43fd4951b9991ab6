"""A sample that stands for data in partitions, for the search that runs on the client.

Sequences are cut into windows. The sample takes windows evenly from all the data, so that it meets every regime. It
also takes some with each column's least value, its greatest value and each of its levels, so that it has whatever
decides the form of a model: a rare zero, or a covariate that is nearly constant.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from markova._columns import Coded, Column, concatenate, factorise, spell
from markova._errors import Error
from markova._rows import Rows
from markova._table import Table
from markova._types import Array

_WINDOWS = 400
_SHORTEST_WINDOW = 25
_MOST_LEVELS = 64
_WINDOWS_OF_A_VALUE = 3
"""With only one, two rare covariates could look collinear."""


def window_length(sample_steps: int) -> int:
    return max(sample_steps // _WINDOWS, _SHORTEST_WINDOW)


class _Windows(NamedTuple):
    """The windows of one partition: each one's sequence, its first step within that, its first row and its length."""

    sequences: Array
    offsets: Array
    rows: Array
    lengths: Array

    @classmethod
    def of(cls, table: Table, length: int | None) -> "_Windows":
        """Windows of up to `length` steps, or else whole sequences."""
        length = length or max(table.steps, 1)
        lengths = np.array(table.rows.lengths, dtype=np.int64)
        counts = -(-lengths // length)
        sequences = np.repeat(np.arange(len(lengths)), counts)
        offsets = _counting_up(counts) * length
        rows = table.rows.starts[sequences] + offsets
        return cls(sequences, offsets, rows, np.minimum(lengths[sequences] - offsets, length))


def _counting_up(counts: Array) -> Array:
    """The numbers from 0 to below each count, one run after another."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))


class _Sighting(NamedTuple):
    """A window that has some value. A covariate may have no say in an idle row: one with a gap, or a window's first."""

    is_idle: bool
    partition: int
    window: int


@dataclass(frozen=True)
class Census:
    """What one partition holds.

    Attributes:
        sightings: By column and value, for the extremes of numbers and the levels of text.
    """

    steps: int
    windows: int
    sightings: dict[int, dict[float | str, list[_Sighting]]]

    @classmethod
    def of(cls, table: Table, partition: int, length: int | None) -> "Census":
        if not table.steps:
            return cls(0, 0, {})
        windows = _Windows.of(table, length)
        window_of_row = np.repeat(np.arange(len(windows.rows)), windows.lengths)
        columns = {at: table.column(at) for at, name in enumerate(table.names) if name not in table.reserved}
        is_idle = np.zeros(table.steps, bool)
        is_idle[windows.rows] = True
        for column in columns.values():
            is_idle |= np.isnan(column) if column.dtype.kind == "f" else False

        def sightings(has_value: Array) -> list[_Sighting]:
            found = []
            for idle in (False, True):
                having = window_of_row[has_value & (is_idle == idle)]
                firsts = having[np.diff(having, prepend=-1) > 0][:_WINDOWS_OF_A_VALUE]
                found += [_Sighting(idle, partition, window) for window in firsts.tolist()]
            return found

        found = {}
        for at, column in columns.items():
            codes, values = _notable_values(column)
            found[at] = {value: sightings(codes == code) for value, code in values.items()}
        return cls(table.steps, len(windows.rows), found)


def _notable_values(column: Column) -> tuple[Array, dict[float | str, float]]:
    """A column as numbers, and the number of each value that the sample must have."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "fiub":
        present = column[column == column]
        return column, {float(value): value for value in ([present.min(), present.max()] if len(present) else [])}
    if isinstance(column, Coded) and not column.is_declared and column.values.dtype.kind in "fiu":
        return _notable_values(np.asarray(column, dtype=np.float64))
    # A column of lists has no levels. If the model reads it, the error comes then.
    with contextlib.suppress(TypeError, Error):
        levels, codes = factorise(column)
        # Words of a large vocabulary stay possible though the sample lacks them.
        kept = levels if len(levels) <= _MOST_LEVELS else levels[:1]
        return codes, {spell(level): code for code, level in enumerate(kept)}
    return np.zeros(0), {}


def choose_windows(censuses: Sequence[Census], sample_steps: int, length: int | None) -> dict[int, list[int]]:
    """The windows of the sample, by partition."""
    ends = np.cumsum([census.windows for census in censuses])
    total = int(ends[-1])
    count = min(total, math.ceil(total * sample_steps / max(sum(census.steps for census in censuses), 1)))
    # One window is drawn from each stretch, so that no period in the data can hide from the choice.
    stretches = np.arange(count + 1) * total // max(count, 1)
    drawn = np.random.default_rng(0).integers(stretches[:-1], stretches[1:])
    chosen: dict[int, set[int]] = defaultdict(set)
    for window, partition in zip(drawn.tolist(), np.searchsorted(ends, drawn, side="right").tolist(), strict=True):
        chosen[partition].add(window - int(ends[partition]) + censuses[partition].windows)
    for sightings in _sightings_to_follow(censuses):
        # A whole sequence may be large.
        for sighting in sorted(sightings)[: _WINDOWS_OF_A_VALUE if length else 1]:
            chosen[sighting.partition].add(sighting.window)
    return {partition: sorted(chosen[partition]) for partition in sorted(chosen)}


def _sightings_to_follow(censuses: Sequence[Census]) -> list[list[_Sighting]]:
    """Where the extremes and the levels of all the data are."""
    columns: dict[int, dict[float | str, list[_Sighting]]] = defaultdict(lambda: defaultdict(list))
    for census in censuses:
        for column, values in census.sightings.items():
            for value, sightings in values.items():
                columns[column][value] += sightings
    followed = []
    for values in columns.values():
        numbers = [value for value in values if isinstance(value, float)]
        levels = [value for value in values if isinstance(value, str)]
        extremes: list[float | str] = [min(numbers), max(numbers)] if numbers else []
        followed += [values[value] for value in [*extremes, *levels[:_MOST_LEVELS]]]
    return followed


@dataclass(frozen=True)
class Excerpt:
    """Stretches of sequences, each with its sequence's key and the number of steps before it there."""

    names: list[str]
    is_named: bool
    columns: list[Column]
    lengths: list[int]
    keys: list[Hashable]
    offsets: list[int]

    @classmethod
    def of(cls, table: Table, chosen: list[int], length: int | None) -> "Excerpt":
        """Some windows of a partition. Neighbours in one sequence are joined."""
        windows = _Windows(*(values[chosen] for values in _Windows.of(table, length)))
        rows = np.repeat(windows.rows, windows.lengths) + _counting_up(windows.lengths)
        firsts = np.flatnonzero((np.diff(chosen, prepend=-2) > 1) | (windows.offsets == 0))
        keys = table.rows.names
        return cls(
            table.names,
            table.is_named,
            [table.column(at)[rows] for at in range(len(table.names))],
            np.add.reduceat(windows.lengths, firsts).tolist(),
            [keys[sequence] for sequence in windows.sequences[firsts]],
            windows.offsets[firsts].tolist(),
        )

    @classmethod
    def joined(cls, excerpts: Sequence["Excerpt"]) -> "Excerpt":
        if not excerpts:
            raise Error("there are no observations to train on; check the input")
        first = excerpts[0]
        if any(excerpt.names != first.names for excerpt in excerpts):
            raise Error("the partitions differ in their columns; give every sequence the same")
        return cls(
            first.names,
            first.is_named,
            [concatenate(pieces) for pieces in zip(*(excerpt.columns for excerpt in excerpts), strict=True)],
            [length for excerpt in excerpts for length in excerpt.lengths],
            [key for excerpt in excerpts for key in excerpt.keys],
            [offset for excerpt in excerpts for offset in excerpt.offsets],
        )

    def as_table(self, reserved: list[str]) -> Table:
        rows = Rows(self.lengths, self.keys)
        return Table(self.names, self.columns.__getitem__, rows, self.is_named, reserved=frozenset(reserved))

    def in_whole_sequence(self, error: Error) -> Error:
        """An error about the excerpt, with its position counted from the start of the sequence."""
        if error.sequence is None or error.position is None:
            return error
        position = error.position + self.offsets[error.sequence]
        cause = error.cause.replace(f"position {error.position}", f"position {position}", 1)
        moved = type(error)(cause, error.sequence, position)
        moved.key = self.keys[error.sequence]
        return moved
