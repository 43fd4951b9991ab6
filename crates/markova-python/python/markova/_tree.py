"""Rows as the nodes of hidden Markov trees."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from markova._columns import Refusal, as_numbers, factorise, spell
from markova._rows import Rows
from markova._types import Array, Input, Integers


@dataclass(frozen=True, eq=False)
class Tree:
    """Observations whose rows are the nodes of a tree, in any order. It goes wherever observations do.

    A model's `start` is then the root's, and its transitions lead from parent to child. There may be several roots,
    and `by` or `lengths` tells trees apart whose nodes have the same names.

    Args:
        X: The observations, in any form.
        parent: The name of the column that has each row's parent, or a value for each row. A root's is missing.
        node: The same for each row's own name. Without it a parent is the index of a row of its tree, or -1 for none.
    """

    X: Input
    parent: Any
    node: Any = None


def parents_by_index(parents: Array, rows: Rows) -> Integers:
    """Checks parents that are given as rows."""
    numbers = as_numbers(parents)
    indices = np.where(np.isnan(numbers), -1, numbers)
    is_wrong = (indices != np.floor(indices)) | (indices < -1) | (indices >= np.repeat(rows.lengths, rows.lengths))
    if is_wrong.any():
        row = int(np.argmax(is_wrong))
        raise Refusal(row, f"the parent {spell(parents[row])} is no index of a row; correct it, or give `node` too")
    return indices.astype(np.int64)


def parents_by_name(nodes: Array, parents: Array, rows: Rows) -> Integers:
    """The row of each row's parent within its tree, or -1."""
    node_names, node_codes = factorise(nodes)
    parent_names, parent_codes = factorise(parents)
    if (node_codes < 0).any():
        raise Refusal(int(np.argmax(node_codes < 0)), "the node is missing; give every row a name of its own")
    codes = {spell(name): code for code, name in enumerate(node_names)}
    unknown = len(node_names)
    as_nodes = [codes.get(word, unknown if word else -1) for word in map(spell, parent_names)]
    parent_codes = np.array([*as_nodes, -1])[parent_codes]

    # A key tells apart the nodes of different trees that have the same name.
    offsets = np.repeat(np.arange(len(rows.lengths)) * (unknown + 1), rows.lengths)
    keys, firsts = np.unique(offsets + node_codes, return_index=True)
    if len(keys) < len(nodes):
        row = int(np.setdiff1d(np.arange(len(nodes)), firsts)[0])
        raise Refusal(row, f"the node {spell(nodes[row])!r} comes twice; rename one, or tell trees apart with `by`")
    wanted = offsets + parent_codes
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    is_lost = (parent_codes >= 0) & (keys[places] != wanted)
    if is_lost.any():
        row = int(np.argmax(is_lost))
        cause = f"the parent {spell(parents[row])!r} is no row's node; add its row, or make a root's parent missing"
        raise Refusal(row, cause)
    indices = firsts[places] - np.repeat(rows.starts, rows.lengths)
    return np.where(parent_codes < 0, -1, indices).astype(np.int64)
