"""Standard errors, and what follows from them, as frames."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from markova import _native
from markova._columns import library_of, spell
from markova._errors import warn
from markova._families import Names, listed
from markova._form import Additions
from markova._frames import make_frame
from markova._layout import Data
from markova._settings import planner
from markova._table import Table
from markova._training import Gap, Options, read_labels, read_weights, settle_form, shortest_gap
from markova._types import Frame

if TYPE_CHECKING:
    from markova._model import Model


@dataclass(frozen=True)
class Estimates:
    """A model's standard errors on some data, whose `source` decides the library of the frames."""

    native: _native.Estimates
    data: Data
    source: Any

    @classmethod
    def of(cls, model: "Model", table: Table, labels: Any, sample_weight: Any, fix: Names, gap: Gap) -> "Estimates":
        known, table = read_labels(table, labels)
        weights, table = read_weights(table, sample_weight)
        data = model._layout.encode(table)
        options = Options(listed(fix), gap=shortest_gap(gap))
        form = settle_form(model._native, Additions(), options, table, known, weights)
        with data.rows:
            return cls(form.estimates(planner(), model._native, data), data, table.source)

    def checked(self) -> _native.Estimates:
        """Warns if the errors do not hold."""
        note = self.native.note()
        warn([note] if note else [])
        return self.native

    def table(self, values: Mapping[Any, Any] | None, over: float | None) -> Frame:
        estimates = self.checked()
        if values is not None:
            estimates = estimates.values([(str(column), spell(value)) for column, value in dict(values).items()])
        if over is not None:
            estimates = estimates.over(over)
        return make_frame(_by_column(estimates.rows()), self.source)

    def covariance(self) -> Frame:
        names, numbers = self.checked().covariance()
        columns: dict[str, Any] = dict(zip(names, np.reshape(numbers, (len(names), len(names))), strict=True))
        is_polars = library_of(self.source) == "polars"
        return make_frame({"parameter": names, **columns} if is_polars else columns, self.source, names)

    def curves(self, against: str) -> _native.Curves:
        with self.data.rows:
            return self.native.curves(self.data, str(against))

    def curves_table(self, against: str) -> Frame:
        curves = self.curves(against)
        (levels, places, notes), rows = curves.places(), curves.rows()
        warn(notes)
        at = [levels[int(place)] if levels else place for place in places]
        return make_frame({"at": at * (len(rows) // len(at)), **_by_column(rows)}, self.source)


def _by_column(rows: list[dict[str, Any]]) -> dict[str, list[Any]]:
    return {name: [row[name] for row in rows] for name in (rows[0] if rows else ())}
