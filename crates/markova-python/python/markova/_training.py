"""The arguments of a fit, as the extension reads them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from markova._columns import MISSING, factorise, spell
from markova._errors import Error, whole
from markova._families import listed
from markova._form import Part
from markova._table import Table
from markova._types import Array


class Options(NamedTuple):
    """How EM runs."""

    fixed: list[tuple[str, str | None]]
    iterations: int = 1000
    tolerance: float | None = None
    restarts: int | None = None
    seed: int = 0
    stationary: bool = False
    pseudocount: float | None = None
    smooth: bool = False


class NewModel(NamedTuple):
    """What a new model is made of."""

    counts: list[int]
    state_labels: list[str]
    parts: list[Part]
    transitions_on: list[str]
    along: str | None
    exact: list[str]
    durations: str | None
    levels: list[tuple[str, list[str]]]
    is_left_to_right: bool
    has_end: bool
    covariance: str | None


class Labels(NamedTuple):
    """The known labels of the rows: each distinct value, and each row's index among them."""

    values: list[Any]
    codes: Array

    @property
    def names(self) -> list[str]:
        return list(map(spell, self.values))


def read_labels(table: Table, y: Any) -> tuple[Labels | None, Table]:
    """The labels, if there are any; and the table, whose column of labels is no observation."""
    if y is None:
        return None, table
    column, table = table.beside("y", y)
    values, indices = factorise(column)
    if not values:
        raise Error("every label is missing; check y, or fit without it")
    values = [spell(value) if isinstance(value, bytes) else value for value in values]
    return Labels(values, np.where(indices < 0, MISSING, indices).astype(np.uint32)), table


def for_extension(labels: Labels | None) -> tuple[list[str], Array] | None:
    return None if labels is None else (labels.names, labels.codes)


def fixed_groups(fix: Any) -> list[tuple[str, str | None]]:
    """`GROUP` or `GROUP:STATE`, as the command line has them."""
    return [(group, state or None) for group, _, state in (entry.partition(":") for entry in listed(fix))]


def states_to_try(n_states: Any, labels: Labels | None) -> tuple[list[int], list[str]]:
    """The numbers of states, or else the label of each state."""
    if n_states is None:
        return [2 if labels is None else len(set(labels.names))], []
    if isinstance(n_states, Mapping):
        return [], [
            spell(label) for label, count in n_states.items() for _ in range(whole("n_states", count, 1, 1 << 20))
        ]
    counts = [whole("n_states", count, 1) for count in (n_states if isinstance(n_states, Iterable) else [n_states])]
    if not counts:
        raise Error("n_states is empty; give a number, or a range such as range(2, 6)")
    return sorted(set(counts)), []
