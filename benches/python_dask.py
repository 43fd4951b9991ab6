"""Times an iteration of `markova.dask.fit` on local clusters, and what the scheduler adds for each partition.

Needs the package with its extra `dask`. Run it from the repository's root: `python benches/python_dask.py`.
"""

import os
import time
from typing import Any

import dask.bag
import numpy as np
from distributed import Client, LocalCluster

import markova
import markova.dask

STATES = 8
ITERATIONS = 7
SEQUENCES = 1000
SEQUENCE_STEPS = 10_000
MODEL = markova.Model(
    STATES,
    start=np.full(STATES, 1 / STATES),
    transitions=0.1 / STATES + 0.9 * np.eye(STATES),
    emissions=[{"family": "gaussian", "means": np.arange(STATES), "variances": np.ones(STATES)}],
)


def sequence(seed: int, steps: int) -> Any:
    return MODEL.sample(steps, random_state=seed).X


def iteration_seconds(fit: Any, client: Client | None = None) -> str:
    """The median times between the reports of two iterations. This process holds the client and the scheduler."""
    seen: dict[int, list[float]] = {}

    def note(progress: markova.Progress) -> None:
        if progress.iteration not in seen:
            workers = client.run(time.process_time).values() if client else [0.0]
            seen[progress.iteration] = [time.perf_counter(), time.process_time(), *workers]

    fit(iterations=ITERATIONS, tolerance=0, progress=note)
    spans = [np.subtract(seen[at], seen[at - 1]) for at in seen if at > 1 and at - 1 in seen]
    clock, own, *workers = np.median(spans, axis=0)
    return (
        f"{clock:.3f} s on the clock; processor time {own:.3f} s here, and {max(workers):.3f} s in the busiest worker"
    )


def on_cluster(client: Client, sequences: int, steps: int, partitions: int) -> str:
    bag = dask.bag.range(sequences, npartitions=partitions).map(sequence, steps)
    return iteration_seconds(lambda **options: markova.dask.fit(bag, MODEL, **options), client)


def main() -> None:
    markova.configure(threads=1)
    data = [sequence(seed, SEQUENCE_STEPS) for seed in range(SEQUENCES)]
    print("Without Dask:", iteration_seconds(lambda **options: MODEL.fit(data, **options)))
    for workers in (count for count in (1, 2, 4, 8) if count <= (os.cpu_count() or 1)):
        options = {"n_workers": workers, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**options) as cluster, Client(cluster) as client:
            print(f"{workers} worker(s), 8 partitions:", on_cluster(client, SEQUENCES, SEQUENCE_STEPS, 8))
            print(f"{workers} worker(s), 100 partitions of 10 steps:", on_cluster(client, 100, 10, 100))


if __name__ == "__main__":
    main()
