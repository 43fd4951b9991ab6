"""Times hmmlearn through its public methods."""

import copy
import logging
import time
from typing import Any

from hmmlearn import hmm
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
    original, shortest, spent = build(work, instance, implementation), float("inf"), 0.0
    call = {"score": "score", "viterbi": "decode", "posterior": "predict_proba", "em": "fit"}[operation]
    runs = 0
    while spent < budget or (runs < 3 and shortest < 1.5):
        runs += 1
        model = copy.deepcopy(original)
        started = time.perf_counter()
        result = getattr(model, call)(data, lengths)
        seconds = time.perf_counter() - started
        shortest, spent = min(shortest, seconds), spent + seconds
    if operation == "viterbi":
        return shortest, float(result[0])
    if operation == "posterior":
        return shortest, float(result[:, 0].sum())
    return shortest, float(result.transmat_[0, :2] @ [1, 2] if operation == "em" else result)
