"""The partitions of a Dask frame or bag, regrouped so that each holds whole sequences."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dask
import dask.bag
import numpy as np

from markova._errors import Error
from markova._rows import Rows
from markova._table import Expectation, Table, concatenate, of_sequences, tabulate
from markova._types import Array


def whole_sequences(data: Any, by: str | None) -> list[Any]:
    """A delayed frame or list for each partition. They are recipes, so a lost one can be made again."""
    if isinstance(data, dask.bag.Bag):
        if by is not None:
            raise Error("each item of a bag is one sequence; leave `by` out")
        return [dask.delayed(list)(partition) for partition in data.to_delayed()]
    if not (dask.is_dask_collection(data) and hasattr(data, "columns")):
        raise TypeError(f"give a Dask frame or bag, not a {type(data).__name__}")
    partitions = list(data.to_delayed())
    if by is None and len(partitions) > 1:
        raise Error(
            f"without `by` the frame is one sequence, which its {len(partitions)} partitions would cut; "
            "name the column that tells the sequences apart, or repartition it into one"
        )
    if by is not None and by not in data.columns:
        raise Error(f"there is no column {by!r}; if it is the index, call reset_index() first")
    return partitions if by is None else _joined(partitions, by)


def _joined(partitions: list[Any], by: str) -> list[Any]:
    """Moves all the rows of a sequence that spans partitions into one of those, and keeps their order."""
    import pandas

    keys = dask.compute(*(dask.delayed(_keys_of)(partition, by) for partition in partitions))
    sources = np.repeat(np.arange(len(partitions)), list(map(len, keys)))
    places = pandas.DataFrame({"key": np.concatenate(keys), "source": sources})
    places = places[places["key"].duplicated(keep=False)]
    # Taking turns spreads the sequences out even if every partition has some rows of each.
    sequences = places.groupby("key", sort=False)["source"]
    is_target = sequences.cumcount() == sequences.ngroup() % sequences.transform("size")
    places = places.assign(target=places["key"].map(places[is_target].set_index("key")["source"]))
    moves = places[places["source"] != places["target"]]

    pieces: list[dict[int, Any]] = [{index: partition} for index, partition in enumerate(partitions)]
    for source, leaving in moves.groupby("source")["key"]:
        pieces[source][source] = dask.delayed(_rows_of)(partitions[source], by, leaving.to_numpy(), False)
    for (source, target), moving in moves.groupby(["source", "target"])["key"]:
        pieces[target][source] = dask.delayed(_rows_of)(partitions[source], by, moving.to_numpy(), True)
    ordered = [[own[source] for source in sorted(own)] for own in pieces]
    return [own[0] if len(own) == 1 else dask.delayed(pandas.concat)(own) for own in ordered]


def _keys_of(frame: Any, by: str) -> Array:
    if frame[by].isna().any():
        raise Error(f"the column {by!r} has missing values; give every row a sequence, or drop it")
    return np.asarray(frame[by].unique(), dtype=object)


def _rows_of(frame: Any, by: str, keys: Array, is_wanted: bool) -> Any:
    return frame[frame[by].isin(keys) == is_wanted]


def as_table(partition: Any, number: int, by: str | None, expected: Expectation) -> Table:
    """The sequences of the partition with this index."""
    if not isinstance(partition, list):
        return tabulate(partition, None, by, expected)
    keys: list[Hashable] = [f"item {item + 1} of partition {number + 1}" for item in range(len(partition))]
    for key, item in zip(keys, partition, strict=True):
        if not hasattr(item, "__len__") or isinstance(item, dict) and any(np.ndim(own) == 0 for own in item.values()):
            raise Error(f"{key} is one step; each item of a bag must be a whole sequence")
    with Rows([], keys):
        table = of_sequences(partition)
    return replace(table, rows=replace(table.rows, keys=keys))


@dataclass(frozen=True)
class Excerpt:
    """Some sequences of one partition, to be sent to the client."""

    names: list[str]
    is_named: bool
    columns: list[Array]
    lengths: list[int]
    keys: list[Hashable]

    @classmethod
    def of(cls, table: Table, steps: int) -> "Excerpt":
        """Evenly spread sequences with about so many steps in all. A longer one gives only its beginning."""
        sequences = len(table.rows.lengths)
        count = min(sequences, math.ceil(steps * sequences / max(table.steps, 1)))
        chosen = np.arange(count) * sequences // max(count, 1)
        lengths = np.minimum(np.array(table.rows.lengths, dtype=np.int64)[chosen], steps)
        rows = np.repeat(table.rows.starts[chosen] - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())
        columns = [table.column(at)[rows] for at in range(len(table.names))]
        keys = table.rows.names
        return cls(table.names, table.is_named, columns, lengths.tolist(), [keys[at] for at in chosen])


def join_excerpts(excerpts: Sequence[Excerpt], by: str | None) -> Table:
    filled = [own for own in excerpts if sum(own.lengths)] or excerpts[:1]
    first = filled[0]
    if any(own.names != first.names for own in filled):
        raise Error("the partitions differ in their columns; give every sequence the same")
    columns = [concatenate(pieces) for pieces in zip(*(own.columns for own in filled), strict=True)]
    rows = Rows([length for own in filled for length in own.lengths], [key for own in filled for key in own.keys])
    return Table(first.names, columns.__getitem__, rows, first.is_named, reserved=frozenset([] if by is None else [by]))
