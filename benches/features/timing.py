"""Times the two sides of a trial."""

import resource
import time
from collections.abc import Callable
from typing import Any

from trials import Trial


def clock() -> float:
    """The processor time of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(call: Callable[[], Any]) -> tuple[float, Any]:
    began = clock()
    answer = call()
    return clock() - began, answer


def measure(trial: Trial, budget: float) -> tuple[float, float, bool]:
    """The least time of each side, taken in turns until the budget is spent: twice at least, unless a call is long."""
    (ours, our_answer), (theirs, their_answer) = timed(trial.ours), timed(trial.theirs)
    agrees, spent, turns = trial.agree(our_answer, their_answer), 0.0, 0
    while turns < 2 or spent < budget:
        one, other = timed(trial.ours)[0] if ours < 1 else ours, timed(trial.theirs)[0]
        ours, theirs, spent, turns = min(ours, one), min(theirs, other), spent + one + other, turns + 1
    return ours, theirs, agrees
