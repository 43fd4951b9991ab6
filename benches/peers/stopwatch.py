"""Times a call of a Python library as the other drivers time theirs."""

import time
from collections.abc import Callable
from typing import Any

# Anything quicker than this is run at least three times, and the rest twice: a first run may wait for fresh pages.
SLOW_SECONDS = 1.5


def shortest_time(prepare: Callable[[], Any], run: Callable[[Any], Any], budget: float) -> tuple[float, Any]:
    """Repeats `run` on a fresh model from `prepare` until the time is spent. Gives the least seconds and the result."""
    shortest, spent, runs = float("inf"), 0.0, 0
    while spent < budget or runs < (3 if shortest < SLOW_SECONDS else 2):
        runs += 1
        model = prepare()
        started = time.perf_counter()
        result = run(model)
        seconds = time.perf_counter() - started
        shortest, spent = min(shortest, seconds), spent + seconds
    return shortest, result
