"""Times an iteration of `markova.dask.fit` on local clusters, and what the scheduler adds for each partition.

Needs the package with its extra `dask`. Run it from the repository's root: `python benches/python_dask.py`.
"""

import os
import statistics
import time
from typing import Any

import dask.bag
import numpy as np
from distributed import Client, LocalCluster

import markova
import markova.dask

STATES = 8
ITERATIONS = 7
SEQUENCE_STEPS = 10_000
MODEL = markova.Model(
    STATES,
    start=np.full(STATES, 1 / STATES),
    transitions=0.1 / STATES + 0.9 * np.eye(STATES),
    emissions=[{"family": "gaussian", "means": np.arange(STATES), "variances": np.ones(STATES)}],
)


def sequence(seed: int, steps: int) -> Any:
    return MODEL.sample(steps, random_state=seed).X


def iteration_seconds(fit: Any) -> float:
    """The median time on the clock between the reports of two iterations."""
    seen: dict[int, float] = {}

    def note(progress: markova.Progress) -> None:
        seen.setdefault(progress.iteration, time.perf_counter())

    fit(iterations=ITERATIONS, tolerance=0, progress=note)
    return statistics.median(seen[at] - seen[at - 1] for at in seen if at > 1 and at - 1 in seen)


def on_cluster(sequences: int, steps: int, partitions: int) -> float:
    bag = dask.bag.range(sequences, npartitions=partitions).map(sequence, steps)
    return iteration_seconds(lambda **options: markova.dask.fit(bag, MODEL, **options))


def main() -> None:
    markova.configure(threads=1)
    sequences = 1600
    data = [sequence(seed, SEQUENCE_STEPS) for seed in range(sequences)]
    alone = iteration_seconds(lambda **options: MODEL.fit(data, **options))
    data.clear()
    print(f"{sequences * SEQUENCE_STEPS} steps, without Dask, on one thread: {alone:.3f} s")
    for workers in (count for count in (1, 2, 4, 8, 16) if count <= (os.cpu_count() or 1)):
        options = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as cluster, Client(cluster):
            print(f"{workers} workers, 8 partitions: {on_cluster(sequences, SEQUENCE_STEPS, 8):.3f} s")
            for partitions in (2, 100, 300):
                print(f"  {partitions} partitions of 10 steps: {on_cluster(partitions, 10, partitions):.3f} s")


if __name__ == "__main__":
    main()
