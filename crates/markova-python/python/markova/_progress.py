"""Showing how far a fit has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

from markova._results import Progress

Listener: TypeAlias = Callable[[float, str, int, float], object]

_DELAY = 1.0
"""Quicker fits show nothing unasked."""
_INTERVAL = 0.25
_WIDTH = 79


class _Line:
    """One line on stderr, which is written over."""

    def __init__(self, delay: float) -> None:
        self.due = time.monotonic() + delay
        self.is_shown = False

    def __call__(self, fraction: float, stage: str, iteration: int, log_likelihood: float) -> None:
        if time.monotonic() < self.due:
            return
        self.due = time.monotonic() + _INTERVAL
        self.is_shown = True
        detail = f"iteration {iteration}, log-likelihood {log_likelihood:.3f}" if stage == "final run" else stage
        self.write(f"[{'=' * round(20 * fraction):20}] {fraction:4.0%} {detail}")

    def write(self, text: str) -> None:
        print(f"\r{text[:_WIDTH]:{_WIDTH}}", end="" if text else "\r", file=sys.stderr, flush=True)


@contextmanager
def listening(progress: bool | Callable[[Progress], object] | None) -> Iterator[Listener | None]:
    """What the extension calls during a fit, for each value of `HMM`'s argument `progress`."""
    if callable(progress):
        yield lambda *report: progress(Progress(*report))
        return
    is_watched = "ipykernel" in sys.modules or sys.stderr is not None and sys.stderr.isatty()
    if not (is_watched if progress is None else progress):
        yield None
        return
    line = _Line(_DELAY if progress is None else 0.0)
    try:
        yield line
    finally:
        if line.is_shown:
            line.write("")
