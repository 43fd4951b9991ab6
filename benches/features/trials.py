"""What the benchmark is made of: a cell draws a trial, which is two ways to do one job."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

Array = np.ndarray
Columns = dict[str, Array]


def close(ours: Any, theirs: Any, tolerance: float = 1e-7) -> bool:
    return bool(np.allclose(ours, theirs, rtol=tolerance, atol=tolerance))


def same_path(ours: Array, theirs: Array) -> bool:
    """Ties may be broken either way."""
    return bool(np.mean(ours == theirs) > 0.98)


class Trial(NamedTuple):
    """Two ways to do one job, and whether their answers agree."""

    ours: Callable[[], Any]
    theirs: Callable[[], Any]
    agree: Callable[[Any, Any], bool] = close


class Cell(NamedTuple):
    """A named job of `size` steps, rows or calls. `draw` makes its inputs."""

    name: str
    size: int
    yardstick: str
    draw: Callable[[Generator, int], Trial]
