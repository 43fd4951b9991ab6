"""The columns that a model reads, and tables encoded for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from markova import _native
from markova._errors import Error
from markova._panel import Alleles, Haplotypes, alleles_in_frame, places_among
from markova._rows import Rows
from markova._table import Table, tabulate
from markova._types import Array, Floats, Input, Integers


class Field(NamedTuple):
    """One column of a model's sequences.

    Attributes:
        name: The table's column, if the model names it.
        alphabet: The symbols, unless it holds numbers.
        indicator: For a covariate of text, the column's levels and the index of the one that counts as 1.
        has_alleles: Whether it may hold numbers or text, which are only compared.
        has_times: Whether it may hold dates and spans of time, which are read as days.
    """

    name: str | None
    alphabet: _native.Alphabet | None = None
    indicator: tuple[list[str], int] | None = None
    has_alleles: bool = False
    has_times: bool = False


@dataclass
class Data:
    """Sequences as the extension reads them: arrays of floats, codes or letters, or else log-likelihoods."""

    columns: list[Array]
    rows: Rows
    logs: Floats | None = None
    parents: Integers | None = None
    panel: Alleles | None = None

    @property
    def lengths(self) -> list[int]:
        return self.rows.lengths

    def sequences(self) -> Iterator["Data"]:
        """Each sequence by itself."""
        for start, length in zip(self.rows.starts, self.lengths, strict=True):
            span = slice(start, start + length)
            logs, parents = (None if values is None else values[span] for values in (self.logs, self.parents))
            panel = self.panel if self.panel is None or len(self.panel) == length else np.array(self.panel[span])
            yield Data([column[span] for column in self.columns], Rows([length]), logs, parents, panel)  # type: ignore[arg-type]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Dask unpickles an array where it lies in a message, which may be at any byte.
        vars(self).update(state, columns=[np.require(column, requirements=["A"]) for column in state["columns"]])

    def __sizeof__(self) -> int:
        """Dask asks, to know when a worker must spill to disk."""
        return sum(column.nbytes for column in self.columns) + 64 * len(self.lengths)


@dataclass(frozen=True)
class Layout:
    """The observed columns of a model, and then its covariates.

    Attributes:
        derived: The covariates that terms derive, which have no column but stand among the others in `Data`. Each has
            the number of covariates after it, from the last to the first.
    """

    fields: list[Field]
    model: _native.Model | None = None
    derived: Sequence[tuple[int, bytes]] = ()

    @classmethod
    def of(cls, model: _native.Model) -> "Layout":
        fields, derived = _native.fields_of(model)
        return cls([Field(*field) for field in fields], model, derived)

    @classmethod
    def of_form(cls, form: _native.Form) -> "Layout":
        fields, derived = form.fields()
        return cls([Field(*field) for field in fields], None, derived)

    def after(self, width: int) -> "Layout":
        """The covariates alone, which come after so many observed columns."""
        return Layout(self.fields[width:], None, self.derived)

    def without_derived(self, columns: list[Array]) -> list[Array]:
        """Of the columns of some `Data`, those of the `fields`."""
        derived = {len(columns) - 1 - after for after, _ in self.derived}
        return [column for at, column in enumerate(columns) if at not in derived]

    def __reduce__(self) -> tuple[Any, ...]:
        # A model's alphabets may read more letters than their symbols say, such as the gaps of an alignment.
        if self.model is None:
            return Layout, (self.fields, None, self.derived)
        return _layout_of_file, (self.model.to_json(),)

    @cached_property
    def _reader(self) -> _native.Reader:
        return _native.Reader(self.fields, self.derived)

    @cached_property
    def is_alignment(self) -> bool:
        return any(field.alphabet is not None and field.alphabet.is_aligned for field in self.fields)

    @cached_property
    def columns(self) -> int:
        return len({at if field.name is None else field.name for at, field in enumerate(self.fields)})

    @cached_property
    def _haplotypes(self) -> list[str]:
        """The names of the last columns, if those are a panel of haplotypes."""
        count = len(list(takewhile(attrgetter("has_alleles"), reversed(self.fields))))
        # The query holds alleles too, and may stand right before them.
        count -= not any(field.has_alleles for field in self.fields[: len(self.fields) - count])
        return [field.name or "" for field in self.fields[-count:]] if count > 0 and not self.derived else []

    @cached_property
    def _before_haplotypes(self) -> "Layout":
        return Layout(self.fields[: -len(self._haplotypes)])

    def _panel_places(self, names: list[str]) -> range | None:
        """Where the haplotypes stand side by side among some columns. The same list is not searched twice running."""
        latest: tuple[list[str], range | None] | None = vars(self).get("_latest_places")
        if latest is None or latest[0] is not names:
            latest = vars(self)["_latest_places"] = names, places_among(names, self._haplotypes)
        return latest[1]

    def are_letters(self, strings: Sequence[str]) -> bool:
        alphabet = self.fields[0].alphabet if len(self.fields) == 1 else None
        return alphabet is not None and not alphabet.has_words and any(len(text) != 1 for text in strings)

    def read(self, X: Input, lengths: Any = None, by: Any = None) -> Data:
        # Making a table takes longer than scoring a short series, and plain arrays need none.
        columns = self._reader.read_arrays(X) if by is None else None
        if columns is None:
            return self.encode(tabulate(X, lengths, by, self))
        steps = len(columns[0])
        return Data(columns, Rows([steps]) if lengths is None else Rows.of_lengths(lengths, steps))

    def select(self, table: Table) -> list[int]:
        """The index of the table's column for each field."""
        return self._reader.select(table)

    def encode(self, table: Table) -> Data:
        if table.logs is not None:
            logs = table.logs
            if table.is_named and self.model is not None:
                logs = np.ascontiguousarray(logs[:, _columns_of_states(table, self.model.states())])
            return Data([], table.rows, table.rows.grouped(logs), table.parents)
        if not self.fields:
            raise Error("the model has no emissions; pass markova.LogLikelihoods in place of observations")
        if table.panel is not None:
            return self._encode_queries(table, table.panel)
        if self._haplotypes and (found := _panel_of_frame(table, self._panel_places(table.names))):
            return replace(self._before_haplotypes.encode(found[0]), panel=found[1])
        if not table.steps and not table.is_named:
            kinds = [np.float64 if field.alphabet is None else np.uint32 for field in self.fields]
            kinds += [np.float64] * len(self.derived)
            return Data([np.empty(0, kind) for kind in kinds], table.rows)
        with table.rows:
            return Data(self._reader.read(table), table.rows, parents=table.parents)

    def _encode_queries(self, table: Table, panel: Haplotypes) -> Data:
        if not self._haplotypes:
            raise Error("`Haplotypes` are for a model whose last part copies from its states; give this one a table")
        others = self._before_haplotypes
        if len(others.fields) != len(table.names):
            raise Error(
                f"beside the haplotypes, the model reads {[field.name for field in others.fields]}; "
                "give positions if and only if the model has `along`, and give any other columns in a frame"
            )
        unnamed = Layout([field._replace(name=None) for field in others.fields])
        return replace(unnamed.encode(replace(table, panel=None)), panel=panel.in_order_of(self._haplotypes))


def _panel_of_frame(table: Table, places: range | None) -> tuple[Table, Alleles] | None:
    """The other columns of a table, and the haplotypes at these places, if those can be taken as one matrix."""
    is_as_given = table.is_named and table.rows.order is None and not table.rows.nesting and not table.na
    if places is None or not is_as_given or table.parents is not None:
        return None
    if table.reserved and not table.reserved.isdisjoint(table.names[places.start : places.stop]):
        return None
    if (alleles := alleles_in_frame(table.source, places)) is None:
        return None
    kept = [*range(places.start), *range(places.stop, len(table.names))]
    return replace(table, names=[table.names[at] for at in kept], read=lambda at: table.read(kept[at])), alleles


def _columns_of_states(table: Table, states: list[str]) -> list[int]:
    """Where a frame of log-likelihoods has each state."""
    places = {name: index for index, name in enumerate(table.names)}
    if len(table.names) != len(states) or places.keys() != set(states):
        raise Error(
            f"the log-likelihoods have the columns {table.names[:12]}; name one after each of the states "
            f"{states[:12]}, or pass .to_numpy() to read them in order"
        )
    return [places[state] for state in states]


def _layout_of_file(text: str) -> Layout:
    return Layout.of(_native.Model.from_json(text))
