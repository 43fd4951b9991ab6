"""The stopping rule of EM."""

import math
import sys
from collections import deque


class ConvergenceMonitor:
    """Hears the log-likelihood of each iteration, and says when to stop. Override `converged` for another rule.

    Args:
        tol: EM stops when an iteration gains less than this.
        n_iter: Or after so many iterations.
        verbose: Whether to print each iteration's number, log-likelihood and gain to stderr.

    Attributes:
        history: The log-likelihood before each M-step.
        iter: The number of iterations so far.
    """

    _template = "{iter:10d} {log_prob:16.8f} {delta:+16.8f}"

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol = tol
        self.n_iter = n_iter
        self.verbose = verbose
        self.history: deque[float] = deque()
        self.iter = 0

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        """Record an iteration."""
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(self._template.format(iter=self.iter, log_prob=log_prob, delta=self._gain()), file=sys.stderr)

    def _gain(self) -> float:
        return self.history[-1] - self.history[-2] if len(self.history) > 1 else math.nan

    @property
    def converged(self) -> bool:
        """Whether EM is to stop. As in hmmlearn, that is also true when the iterations have run out."""
        return self.iter == self.n_iter or self._gain() < self.tol
