"""Times hmmlearn through its public methods."""

import logging
from typing import Any

from hmmlearn import hmm
from stopwatch import shortest_time
from workloads import Instance, Workload

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def build(work: Workload, instance: Instance, implementation: str) -> Any:
    common = {"n_components": work.states, "implementation": implementation, "n_iter": 1, "init_params": ""}
    if work.columns:
        model = hmm.GaussianHMM(covariance_type="full" if work.full else "diag", covars_prior=0, **common)
        model.means_ = instance.emissions
        model.covars_ = instance.covariances if work.full else instance.covariances.diagonal(axis1=1, axis2=2)
    else:
        model = hmm.CategoricalHMM(**common)
        model.emissionprob_ = instance.emissions
    model.startprob_, model.transmat_ = instance.start, instance.transitions
    return model


def measure(
    work: Workload, instance: Instance, implementation: str, operation: str, budget: float
) -> tuple[float, float]:
    """The shortest time in seconds, and the answer that the other drivers print too."""
    data, lengths = instance.data if work.columns else instance.data.astype(int), instance.lengths
    call = {"score": "score", "viterbi": "decode", "posterior": "predict_proba", "em": "fit"}[operation]
    shortest, result = shortest_time(
        lambda: build(work, instance, implementation), lambda model: getattr(model, call)(data, lengths), budget
    )
    if operation == "viterbi":
        return shortest, float(result[0])
    if operation == "posterior":
        return shortest, float(result[:, 0].sum())
    return shortest, float(result.transmat_[0, :2] @ [1, 2] if operation == "em" else result)
