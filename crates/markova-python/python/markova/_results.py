"""Results with named fields."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from markova._types import Floats, Integers, PerRow


class Path(NamedTuple):
    """A path of states, and its log probability together with the observations."""

    states: Integers
    log_probability: float


class Sample(NamedTuple):
    """Simulated rows and their states. `X` is a data frame if the model names its columns, and otherwise an array."""

    X: Any
    states: PerRow


class Counts(NamedTuple):
    """How often the chain is expected to start in each state, to move from a row's to a column's, and to end."""

    start: Floats
    transitions: Floats
    end: Floats


class Marginals(NamedTuple):
    """log Z of each sequence of a general chain, and the gradient of their sum in the state and the pair scores."""

    log_partitions: Floats
    states: Floats
    pairs: Floats


class Progress(NamedTuple):
    """How far a fit has come: from 0 to 1, what it is busy with, and the iteration and log-likelihood of that run."""

    fraction: float
    stage: str
    iteration: int
    log_likelihood: float


@dataclass(frozen=True)
class Fit:
    """The figures of a fit.

    Attributes:
        n_states: Of the model.
        log_likelihood: Of all the sequences under the fitted model.
        n_parameters: The free ones. Fixed values and the zeros of a starting model do not count.
        n_observations: The steps at which something was observed.
        aic: Akaike's criterion; lower is better.
        bic: The Bayesian criterion; lower is better.
        status: "converged", "iteration_limit" or "degenerate".
        history: The winning run's log-likelihood at its start, and after each iteration.
        starts_tried: How many starts were made.
        starts_agreed: How many of them reached the best likelihood among them.
        notes: What deserves a look. Those of the model that is kept are also given as warnings.
    """

    n_states: int
    log_likelihood: float
    n_parameters: int
    n_observations: int
    aic: float
    bic: float
    status: str
    history: list[float] = field(repr=False)
    starts_tried: int
    starts_agreed: int
    notes: list[str]
