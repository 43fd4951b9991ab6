"""Results as frames, with the index of the data."""

from typing import Any

import numpy as np

from markova._columns import library_of
from markova._errors import Error
from markova._frames import distinct_names, make_frame
from markova._table import Table
from markova._types import Frame, PerRow


def _index_of(table: Table) -> Any:
    return table.source.index if library_of(table.source) == "pandas" and not table.rows.nesting else None


def by_row(table: Table, values: PerRow, names: list[Any]) -> Frame:
    """A frame with a row for each row of the table, from a vector or a matrix with a column for each name."""
    if table.rows.nesting:
        raise Error("as_frame needs the sequences in one table; tell them apart by `by` or by lengths")
    columns = np.reshape(values, (table.steps, len(names))).T
    return make_frame(
        dict(zip(distinct_names(list(map(str, names))), columns, strict=True)), table.source, _index_of(table)
    )


def with_first_and_last(segments: Frame, table: Table) -> Frame:
    """Segments with the index of their `first` and `last` rows, if the table has one of its own."""
    index = _index_of(table)
    if index is None or type(index).__name__ == "RangeIndex" and index.start == 0 and index.step == 1:
        return segments
    starts = dict(zip(table.rows.names, table.rows.starts, strict=True))
    offsets = np.array([starts[key] for key in segments["sequence"]], dtype=np.int64)
    index = index[table.rows.grouped(np.arange(table.steps))].to_flat_index()
    return segments.assign(first=index[offsets + segments["start"]], last=index[offsets + segments["end"] - 1])


def later_index(table: Table, steps: int) -> Any:
    """The dates or the numbers that would follow those of one sequence, if its index is evenly spaced."""
    index = _index_of(table)
    if index is None or len(table.rows.lengths) != 1 or len(index) < 3:
        return None
    import pandas

    if frequency := getattr(index, "freq", None) or getattr(index, "inferred_freq", None):
        spacing = pandas.tseries.frequencies.to_offset(frequency)
    elif index.dtype.kind in "iu" and len(spacings := set(np.diff(index).tolist())) == 1:
        spacing = spacings.pop()
    else:
        return None
    return pandas.Index([index[-1] + spacing * ahead for ahead in range(1, steps + 1)], name=index.name)
