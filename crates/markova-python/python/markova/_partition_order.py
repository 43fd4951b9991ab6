"""The order of the rows of a Dask frame, which a shuffle loses and a column can restore."""

from collections.abc import Iterator
from typing import Any

from markova._errors import Error

# Dask has no public way to ask whether it keeps the order, so its plan is searched for these classes.
_REORDERING = {"ShuffleBase", "HashJoinP2P", "BroadcastJoin", "SortIndexBlockwise", "SortValuesBlockwise", "Sample"}


def _classes(step: Any) -> set[str]:
    return {kind.__name__ for kind in type(step).__mro__}


def _steps_with_rows(plan: Any) -> Iterator[Any]:
    """The steps of Dask's plan that the result's rows pass through."""
    waiting = [plan]
    seen = set()
    while waiting:
        step = waiting.pop()
        if step._name in seen or step.ndim == 0:
            continue
        seen.add(step._name)
        yield step
        # Looking rows up in a small table keeps their order, whatever that of the table.
        is_look_up = "BlockwiseMerge" in _classes(step) and step.how in ("left", "inner")
        waiting += [step.left] if is_look_up and step.right.npartitions == 1 else step.dependencies()


def is_shuffled(frame: Any) -> bool:
    """Whether the rows went through a step after which Dask promises no order, or none among equal keys."""
    return any(_classes(step) & _REORDERING for step in _steps_with_rows(frame.expr.lower_completely()))


def is_persisted(frame: Any) -> bool:
    """Whether the rows come from `persist`, which leaves no trace of any shuffle before it."""
    return any("FromGraph" in _classes(step) for step in _steps_with_rows(frame.expr.lower_completely()))


def sorted_by(frame: Any) -> list[Any]:
    """The keys of `sort_values`, if the frame still has them and no later step can have moved its rows."""
    step = frame.expr
    while "Blockwise" in _classes(step) and not _classes(step) & _REORDERING and step.dependencies():
        step = step.dependencies()[0]
    is_sorted = "SortValues" in _classes(step) and all(key in frame.columns for key in step.by)
    return list(step.by) if is_sorted else []


def _keys(frame: Any, names: list[Any]) -> Any:
    """Columns of a partition, or its index, under the row numbers."""
    import pandas

    columns = [frame[name] if name in frame.columns else frame.index.get_level_values(name) for name in names]
    return pandas.DataFrame({at: column.array for at, column in enumerate(columns)})


def in_order_of(frame: Any, by: list[Any], order: list[Any]) -> Any:
    """A partition with each sequence's rows sorted by the columns `order`. Ties keep their places."""
    keys = _keys(frame, by + order)
    for name, has_gaps in zip(order, keys.isna().any().iloc[len(by) :], strict=True):
        if has_gaps:
            raise Error(f"the column {name!r} has missing values, so it cannot order the rows; fill or drop them")
    return frame.iloc[keys.sort_values(list(keys.columns), kind="stable").index]


def without_ties(frame: Any, by: list[Any], order: list[Any]) -> Any:
    """A shuffled partition, once it is known that the columns `order` leave its rows only one order."""
    keys = _keys(frame, by + order)
    tied = keys[keys.duplicated()]
    if len(tied):
        place = ", ".join(
            f"{name or 'the index'} = {value}"
            for name, value in dict(zip(by + order, tied.iloc[0], strict=True)).items()
        )
        raise Error(
            f"several rows have {place}, and Dask promises no order among them; "
            "give `order` a column that tells them apart, or several columns"
        )
    return frame
