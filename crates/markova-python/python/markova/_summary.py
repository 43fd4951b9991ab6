"""A fit as a table to read."""

import html
import math
from dataclasses import dataclass
from typing import Any

from markova._frames import make_frame
from markova._results import Fit
from markova._types import Frame

_TESTED = ("effects", "lags")
"""The parameters for which 0 means no effect, and so is worth a test."""


def with_tests(row: dict[str, Any]) -> dict[str, Any]:
    """A row of estimates with Wald's z and its two-sided p, before the note."""
    z = row["estimate"] / row["se"] if row["parameter"].endswith(_TESTED) and row["se"] > 0 else math.nan
    numbers = {name: value for name, value in row.items() if name != "note"}
    return numbers | {"z": z, "p": math.erfc(abs(z) / math.sqrt(2)), "note": row["note"]}


@dataclass(frozen=True, repr=False)
class Summary:
    """The figures of a fit and its estimates. It prints, and shows in a notebook."""

    fit: Fit
    rows: list[dict[str, Any]]

    @property
    def table(self) -> Frame:
        """The frame of `Model.estimates`, with `z` and `p` for effects and lags."""
        return make_frame({name: [row[name] for row in self.rows] for name in self.rows[0]})

    def _heading(self) -> list[str]:
        fit = self.fit
        return [
            f"{fit.n_states} state(s), {fit.n_parameters} parameters, {fit.n_observations} observations: {fit.status}",
            f"log-likelihood {fit.log_likelihood:.4f}, AIC {fit.aic:.2f}, BIC {fit.bic:.2f}",
            *(f"note: {note}" for note in fit.notes),
        ]

    def _columns(self) -> list[list[str]]:
        """Each column that has any value, as text below its name."""
        columns = [[name, *(_as_text(row[name]) for row in self.rows)] for name in self.rows[0]]
        return [column for column in columns if any(column[1:])]

    def __repr__(self) -> str:
        padded = []
        for column in self._columns():
            pad = str.rjust if isinstance(self.rows[0][column[0]], float) else str.ljust
            padded.append([pad(cell, max(map(len, column))) for cell in column])
        return "\n".join([*self._heading(), "", *("  ".join(row).rstrip() for row in zip(*padded, strict=True))])

    def _repr_html_(self) -> str:
        rows = [
            "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row)
            for tag, row in zip(["th", *["td"] * len(self.rows)], zip(*self._columns(), strict=True), strict=True)
        ]
        heading = "<br>".join(map(html.escape, self._heading()))
        return f"<p>{heading}</p><table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"
    return value or ""
