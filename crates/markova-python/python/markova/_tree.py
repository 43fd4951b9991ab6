"""Rows as the nodes of hidden Markov trees."""

from dataclasses import dataclass
from typing import Any

from markova._types import Input


@dataclass(frozen=True, eq=False)
class Tree:
    """Observations whose rows are the nodes of a tree, in any order. It goes wherever observations do.

    A model's `start` is then the root's, and its transitions lead from parent to child. There may be several roots,
    and `by` or `lengths` tells trees apart whose nodes have the same names.

    Args:
        X: The observations, in any form.
        parent: The name of the column that has each row's parent, or a value for each row. A root's is missing.
        node: Each row's name, given as `parent` is. Without it a parent is the index of a row of its tree, or -1.
    """

    X: Input
    parent: Any
    node: Any = None
