"""Times libhmm through pylibhmm, its authors' Python package."""

from typing import Any

import numpy as np
import pylibhmm
from stopwatch import shortest_time
from workloads import SYMBOLS, Floats, Instance, Workload


def distribution(work: Workload, instance: Instance, state: int) -> Any:
    emissions = instance.emissions[state]
    made: Any
    if not work.columns:
        made = pylibhmm.Discrete(SYMBOLS)
        for symbol, probability in enumerate(emissions):
            made.set_probability(symbol, probability)
        return made
    covariance = instance.covariances[state]
    if work.columns == 1:
        return pylibhmm.Gaussian(emissions[0], np.sqrt(covariance[0, 0]))
    made = (pylibhmm.FullCovGaussian if work.full else pylibhmm.DiagonalGaussian)(work.columns)
    made.set_parameters(emissions, covariance if work.full else covariance.diagonal().copy())
    return made


def build(work: Workload, instance: Instance) -> Any:
    model = (pylibhmm.HmmMV if work.columns > 1 else pylibhmm.Hmm)(work.states)
    model.set_pi(instance.start)
    model.set_trans(instance.transitions)
    for state in range(work.states):
        model.set_distribution(state, distribution(work, instance, state))
    return model


def measure(work: Workload, instance: Instance, operation: str, budget: float) -> tuple[float, float]:
    """The shortest time in seconds, and the answer that the other drivers print too."""
    prefix = "MV" if work.columns > 1 else ""
    sequences = np.split(instance.data if prefix else instance.data[:, 0], np.cumsum(instance.lengths)[:-1])
    smoother, decoder, trainer = (
        getattr(pylibhmm, prefix + name)
        for name in ("ForwardBackwardCalculator", "ViterbiCalculator", "BaumWelchTrainer")
    )

    def first_state(model: Any, sequence: Floats) -> float:
        both = smoother(model, sequence)
        logs = both.get_log_forward_variables()[:, 0] + both.get_log_backward_variables()[:, 0]
        return float(np.exp(logs - both.log_probability).sum())

    def run(model: Any) -> float:
        if operation == "em":
            trainer(model, sequences).train()
            return float(model.get_trans()[0, :2] @ [1, 2])
        if operation == "posterior":
            return sum(first_state(model, sequence) for sequence in sequences)
        calculator = smoother if operation == "score" else decoder
        return float(sum(calculator(model, sequence).log_probability for sequence in sequences))

    return shortest_time(lambda: build(work, instance), run, budget)
