"""The partitions of a Dask frame or bag, regrouped so that each holds whole sequences."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import dask
import dask.bag
import numpy as np

from markova._errors import Error
from markova._native import suggestion
from markova._partition_order import in_order_of, is_persisted, is_shuffled, sorted_by, without_ties
from markova._rows import Rows
from markova._table import Expectation, Table, of_sequences, tabulate
from markova._types import Array

Order: TypeAlias = str | list[str] | None


def whole_sequences(data: Any, by: str | None, order: Order) -> list[Any]:
    """A delayed frame or list for each partition. They are recipes, so a lost one can be made again."""
    if isinstance(data, dask.bag.Bag):
        if by is not None or order is not None:
            raise Error("each item of a bag is one sequence, in its order; leave `by` and `order` out")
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
    steps = _ordering_steps(data, [] if by is None else [by], order)
    partitions = partitions if by is None else _joined(partitions, by)
    for step in steps:
        partitions = [dask.delayed(step)(partition) for partition in partitions]
    return partitions


def _ordering_steps(frame: Any, by: list[str], order: Order) -> list[Callable[[Any], Any]]:
    """What a partition of whole sequences goes through, for its rows to be in a known order."""
    columns = [] if order is None else order if isinstance(order, list) else [order]
    for name in columns:
        if name not in frame.columns and name != frame.index.name:
            advice = suggestion(str(name), list(map(str, frame.columns)))
            raise Error(f"there is no column {name!r} to order the rows by; {advice}")
    shuffled, persisted = is_shuffled(frame), is_persisted(frame)
    if persisted and not shuffled and not columns:
        columns = [_ordering_index(frame)]
    steps: list[Callable[[Any], Any]] = [partial(in_order_of, by=by, order=columns)] if columns else []
    if not shuffled and not persisted:
        return steps
    deciding = columns or sorted_by(frame)
    if not deciding:
        raise Error(
            "the frame has been shuffled, as by set_index or merge, so Dask promises no order of its rows; "
            "give `order` the column that orders each sequence, such as its times"
        )
    return [*steps, partial(without_ties, by=by, order=deciding)]


def _ordering_index(frame: Any) -> Any:
    """The name of a persisted frame's index, if that orders its rows, as it does after `from_pandas`."""
    if not frame.known_divisions or frame.index.name in frame.columns:
        raise Error(
            "the frame has been persisted, which hides whether its rows were shuffled; pass it before persist(), "
            "or give `order` the column that orders each sequence, such as its times"
        )
    return frame.index.name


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
    ordered = [[by_source[source] for source in sorted(by_source)] for by_source in pieces]
    return [frames[0] if len(frames) == 1 else dask.delayed(pandas.concat)(frames) for frames in ordered]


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
        if not hasattr(item, "__len__") or isinstance(item, dict) and any(np.ndim(cell) == 0 for cell in item.values()):
            raise Error(f"{key} is one step; each item of a bag must be a whole sequence")
    with Rows([], keys):
        table = of_sequences(partition)
    return replace(table, rows=replace(table.rows, keys=keys))
