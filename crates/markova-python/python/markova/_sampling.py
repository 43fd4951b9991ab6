"""Simulated sequences, in the shape that a fit reads."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from markova import _native
from markova._errors import Error, whole
from markova._frames import make_frame
from markova._layout import Data, Field
from markova._results import Sample
from markova._rows import Rows
from markova._settings import planner
from markova._table import Table, index_names, tabulate
from markova._tree import Tree
from markova._types import Array, Input, Integers

if TYPE_CHECKING:
    from markova._model import Model

_MOST_SEQUENCES = 10**8


def of_lengths(model: "Model", n_steps: Any, n_sequences: Any, lengths: Any, by: Any, seed: int) -> Sample:
    """Sequences of a model that has no covariates."""
    if covariates := model.columns[model._width :]:
        raise Error(f"give covariates with the columns {', '.join(map(str, covariates[:8]))}, and no n_steps")
    if by is not None and not isinstance(by, str):
        raise Error("without covariates, `by` is the name of a new column; give the sequences' lengths in lengths=")
    steps: list[int | None]
    if lengths is not None:
        if n_steps is not None or n_sequences is not None:
            raise Error("lengths has the steps of each sequence; leave out n_steps and n_sequences")
        steps = [whole("lengths", length) for length in lengths]
    elif n_steps is None and "end" not in model.to_dict():
        raise Error("the model has no end probabilities, so it never stops; give n_steps")
    else:
        count = 1 if n_sequences is None else whole("n_sequences", n_sequences, most=_MOST_SEQUENCES)
        steps = [None if n_steps is None else whole("n_steps", n_steps)] * count
    states, values, drawn = model._native.sample_sequences(planner(), steps, None, seed)
    columns = list(map(_symbols_or_numbers, model._layout.fields, values))
    if by is not None:
        return _joined(model, columns, states, None, {by: np.repeat(np.arange(len(drawn)), drawn)})
    if lengths is None and n_sequences is None:
        return _joined(model, columns, states, None, {})
    return _apart(model, columns, states, None, Rows(drawn, nesting="list"))


def along_covariates(model: "Model", covariates: Input, lengths: Any, by: Any, seed: int) -> Sample:
    """A step for each row of the covariates, unless the model ends a sequence sooner."""
    given = model._layout.after(model._width)
    table = tabulate(covariates, lengths, by, given)
    rows = table.rows
    if not given.fields and table.parents is None and lengths is None and by is None:
        raise Error("the model has no covariates; give n_steps alone")
    data = given.encode(table) if given.fields else Data([], rows, parents=table.parents)
    has_rows = bool(given.fields) or table.parents is not None
    with rows:
        states, values, drawn = model._native.sample_sequences(
            planner(), list(rows.lengths), data if has_rows else None, seed
        )
    kept = np.flatnonzero(np.arange(table.steps) < np.repeat(rows.starts + np.array(drawn, int), rows.lengths))
    columns = list(map(_symbols_or_numbers, model._layout.fields[: model._width], values))
    if given.fields:
        read, drawn_with = given.without_derived(data.columns), given.without_derived(values[model._width :])
        sources = dict(zip(given.select(table), zip(given.fields, read, drawn_with, strict=True), strict=True))
        for index, (field, as_read, numbers) in sources.items():
            column = np.asarray(table.column(index)[kept])
            # A step into an exact state is moved back to the time of entry.
            is_moved = field.has_times and not np.array_equal(numbers, as_read[kept])
            columns.append(numbers if is_moved else column)

    key_names = [name for name in (by if isinstance(by, list | tuple) else [by]) if _is_name(name, table)]
    has_key = bool(key_names) and None not in model.columns
    is_cut_short = len(kept) < table.steps and len(drawn) > 1
    if table.parents is None and (rows.nesting or is_cut_short and not has_key):
        return _apart(model, columns, states, table.source, replace(rows, lengths=drawn, order=None))
    order = slice(None) if rows.order is None else np.argsort(rows.order[kept])
    keys = {name: np.asarray(table.beside("by", name)[0][kept])[order] for name in key_names if has_key}
    X, states = _joined(model, [column[order] for column in columns], states[order], table.source, keys)
    return Sample(X if table.parents is None else Tree(X, table.parents[order]), states)


def _is_name(name: Any, table: Table) -> bool:
    return isinstance(name, str) and (name in table.reserved or name in index_names(table.source))


def _apart(model: "Model", columns: list[Array], states: Integers, like: Any, rows: Rows) -> Sample:
    """A list with each sequence's observations, and one with its states."""
    spans = [slice(start, start + length) for start, length in zip(rows.starts, rows.lengths, strict=True)]
    samples = [_joined(model, [column[span] for column in columns], states[span], like, {}) for span in spans]
    return Sample([sample.X for sample in samples], [sample.states for sample in samples])


def _joined(model: "Model", columns: list[Array], states: Integers, like: Any, keys: dict[str, Array]) -> Sample:
    """A frame if the model names its columns or there is a column of keys, and otherwise an array."""
    names = model.columns
    if columns and None not in names or keys:
        named = [*model._observed_names(), *map(str, names[model._width :])]
        return Sample(make_frame(keys | dict(zip(named, columns, strict=True)), like), states)
    if len(columns) == 1 and model._layout.fields[0].alphabet is not None:
        return Sample(columns[0], states)
    kind = np.float64 if all(column.dtype.kind in "fiu" for column in columns) else object
    return Sample(np.array(columns, dtype=kind).reshape(len(columns), len(states)).T, states)


def _symbols_or_numbers(field: Field, values: Array) -> Array:
    """A simulated column. Symbols that spell whole numbers become those."""
    if field.has_alleles:
        codes, indices = np.unique(values, return_inverse=True)
        alleles = [_native.allele_text(code) or code for code in codes.tolist()]
        has_text = any(isinstance(allele, str) for allele in alleles)
        return np.array(alleles, dtype=object)[indices] if has_text else values
    if field.alphabet is None:
        return values
    symbols = field.alphabet.symbols
    are_whole = all(symbol.isdecimal() and symbol == str(int(symbol)) and len(symbol) < 16 for symbol in symbols)
    return np.array(list(map(int, symbols)) if are_whole else symbols)[values]
