"""The columns that a model reads, and tables encoded for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from markova import _native
from markova._columns import Refusal, as_alleles, as_codes, as_indicator, as_numbers, library_of
from markova._errors import Error
from markova._rows import Rows
from markova._table import Table, tabulate
from markova._types import Array, Floats, Frame, Input, Integers


class Field(NamedTuple):
    """One column of a model's sequences.

    Attributes:
        name: The table's column, if the model names it.
        alphabet: The symbols, unless it holds numbers.
        indicator: For a covariate of text, the column's levels and the index of the one that counts as 1.
        has_alleles: Whether it may hold numbers or text, which are only compared.
    """

    name: str | None
    alphabet: _native.Alphabet | None = None
    indicator: tuple[list[str], int] | None = None
    has_alleles: bool = False

    def encode(self, values: Array) -> Array:
        if self.has_alleles:
            return as_alleles(values)
        if self.alphabet is not None:
            return as_codes(values, self.alphabet)
        return as_numbers(values) if self.indicator is None else as_indicator(values, *self.indicator)


@dataclass(frozen=True)
class Data:
    """Sequences as the extension reads them: arrays of floats, codes or letters, or else log-likelihoods."""

    columns: list[Array]
    rows: Rows
    logs: Floats | None = None
    parents: Integers | None = None

    @property
    def lengths(self) -> list[int]:
        return self.rows.lengths

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles an array where it lies in a message, which may be at any byte.
        vars(self).update(state, columns=[np.require(column, requirements=["A"]) for column in state["columns"]])

    def __sizeof__(self) -> int:
        """Dask asks, to know when a worker must spill to disk."""
        return sum(column.nbytes for column in self.columns) + 64 * len(self.lengths)


def select(table: Table, names: Sequence[str | None]) -> list[int]:
    """The index of the table's column for each name. Those that are None take the columns left over, in order.

    A table without names of its own must have the wanted columns in order, unless the names are its indices.
    """
    sources = list(dict.fromkeys(at if name is None else name for at, name in enumerate(names)))
    named = [name for name in names if name is not None]
    is_by_name = table.is_named and not table.is_series or bool(named) and all(name.isdecimal() for name in named)
    found = {name: table.index_of(name) for name in named} if is_by_name else {}
    wanted = [source for source in sources if source not in found]
    others = [at for at, name in enumerate(table.names) if name not in table.reserved and name not in found]
    if wanted and len(others) != len(wanted):
        listed = f" ({', '.join(map(str, wanted))})" if named and not is_by_name else ""
        remedy = (
            "select them" if len(others) > len(wanted) else "give a row for each step, with a value for each column"
        )
        raise Error(f"the model reads {len(wanted)} column(s){listed}, but the data have {len(others)}; {remedy}")
    indices: dict[str | int, int] = {**found, **dict(zip(wanted, others, strict=False))}  # type: ignore[dict-item]
    return [indices[at if name is None else name] for at, name in enumerate(names)]


@dataclass(frozen=True)
class Layout:
    """The observed columns of a model, and then its covariates."""

    fields: list[Field]
    model: _native.Model | None = None

    @classmethod
    def of(cls, model: _native.Model) -> "Layout":
        return cls([Field(*field) for field in model.fields()], model)

    def __reduce__(self) -> tuple[Any, ...]:
        # A model's alphabets may read more letters than their symbols say, such as the gaps of an alignment.
        return (Layout, (self.fields,)) if self.model is None else (_layout_of_file, (self.model.to_json(),))

    @property
    def is_alignment(self) -> bool:
        return any(field.alphabet is not None and field.alphabet.is_aligned for field in self.fields)

    @property
    def columns(self) -> int:
        return len({at if field.name is None else field.name for at, field in enumerate(self.fields)})

    def are_letters(self, strings: Sequence[str]) -> bool:
        alphabet = self.fields[0].alphabet if len(self.fields) == 1 else None
        return alphabet is not None and not alphabet.has_words and any(len(own) != 1 for own in strings)

    def read(self, X: Input, lengths: Any = None, by: Any = None) -> Data:
        return self.encode(tabulate(X, lengths, by, self))

    def select(self, table: Table) -> list[int]:
        return select(table, [field.name for field in self.fields])

    def encode(self, table: Table) -> Data:
        if table.logs is not None:
            return Data([], table.rows, table.rows.grouped(table.logs), table.parents)
        if not self.fields:
            raise Error("the model has no emissions; pass markova.LogLikelihoods in place of observations")
        if not table.steps and not table.is_named:
            kinds = [np.float64 if field.alphabet is None else np.uint32 for field in self.fields]
            return Data([np.empty(0, kind) for kind in kinds], table.rows)
        columns = []
        for field, index in zip(self.fields, self.select(table), strict=True):
            try:
                columns.append(field.encode(table.column(index)))
            except Refusal as refusal:
                name = table.names[index] if table.is_named or len(table.names) > 1 else None
                raise table.rows.refused(refusal, name) from None
        return Data(columns, table.rows, parents=table.parents)


def _layout_of_file(text: str) -> Layout:
    return Layout.of(_native.Model.from_json(text))


def make_frame(columns: dict[str, Any], like: Any = None, index: Any = None) -> Frame:
    """A frame of Polars if `like` is one, and otherwise of pandas."""
    if library_of(like) == "polars":
        import polars

        return polars.DataFrame(columns)
    try:
        import pandas
    except ImportError as error:
        raise ImportError("this result is a data frame, which needs pandas; run `pip install pandas`") from error
    return pandas.DataFrame(columns, index=index)


def distinct_names(names: Sequence[str]) -> list[str]:
    """Names for a frame's columns. One that is taken gets `.1`, as in pandas, so that it hides no other."""
    taken: dict[str, None] = {}
    for name in names:
        choices = (name if number == 0 else f"{name}.{number}" for number in range(len(names) + 1))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
