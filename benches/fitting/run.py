"""How often a default fit reaches the optimum that EM finds from the true path, beside hmmlearn's best of 10 starts.

usage: python benches/fitting/run.py target/release/markova [--seeds 20] [--kinds tags,ratings] [--no-peer]

Needs NumPy and hmmlearn. Prints a Markdown table, and each miss on stderr.
"""

import argparse
import csv
import logging
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from hmmlearn import hmm
from scipy.optimize import linear_sum_assignment
from simulate import KINDS, Data, Integers

# A fit has reached the reference if its log-likelihood is at most this much lower.
LIKELIHOOD_MARGIN = 0.05
# With ties, it has if its path is right on at most this share of the steps fewer, and it finds as many states.
PATH_MARGIN = 0.02
PEER_STARTS = 10


@dataclass
class Result:
    log_likelihood: float
    path: Integers
    seconds: float


def agreement(path: Integers, truth: Integers) -> tuple[float, int]:
    """Once the states are paired off: the share of right steps, and the number of states that are mostly right."""
    states = truth.max() + 1
    counts = np.bincount(truth * states + path, minlength=states * states).reshape(states, states)
    right = counts[linear_sum_assignment(counts, maximize=True)]
    return right.sum() / len(truth), int((2 * right > counts.sum(axis=1)).sum())


def reaches(result: Result, reference: Result, data: Data) -> bool:
    if not data.has_ties:
        return result.log_likelihood >= reference.log_likelihood - LIKELIHOOD_MARGIN
    share, states = agreement(result.path, data.path)
    wanted_share, wanted_states = agreement(reference.path, data.path)
    return share >= wanted_share - PATH_MARGIN and states >= wanted_states


class Markova:
    """The command line, on one simulated table."""

    def __init__(self, binary: Path, folder: Path, data: Data) -> None:
        self.binary = binary
        self.folder = folder
        self.data = data
        names = [f"x{column}" for column in range(data.values.shape[1])]
        self.emit = ["--emit", f"{data.family}:{','.join(names)}"]
        self.topology = ["--topology", "left-to-right" if data.left_to_right else "full"]
        lengths = data.lengths or [len(data.path)]
        sequences = np.repeat(np.arange(len(lengths)), lengths)
        with open(folder / "data.csv", "w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["id", "truth", *names])
            for sequence, state, row in zip(sequences, data.path, data.values, strict=True):
                writer.writerow([sequence, f"s{state:02}", *(f"{value:.12g}" for value in row)])

    def table(self, *arguments: str) -> list[dict[str, str]]:
        command = [str(self.binary), *arguments, "data.csv", "--by", "id", "--threads", "1"]
        done = subprocess.run(command, cwd=self.folder, check=True, capture_output=True, text=True)
        return list(csv.DictReader(done.stdout.splitlines(), delimiter="\t"))

    def fit(self, *options: str) -> Result:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        [row] = self.table("fit", *options, "-o", "fit.json")
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        names = [step["state"] for step in self.table("decode", "fit.json")]
        return Result(float(row["log_likelihood"]), np.unique(names, return_inverse=True)[1], seconds)

    def by_default(self) -> Result:
        return self.fit("--states", str(self.data.path.max() + 1), *self.emit, *self.topology)

    def from_truth(self) -> Result:
        self.table("fit", "--labels", "truth", "--pseudocount", "0", *self.emit, *self.topology, "-o", "truth.json")
        return self.fit("--from", "truth.json")


def peer_model(data: Data, seed: int, implementation: str) -> Any:
    states = data.path.max() + 1
    options = {"n_iter": 200, "tol": 1e-3, "random_state": seed, "implementation": implementation}
    if data.family == "categorical":
        return hmm.CategoricalHMM(states, **options)
    model = hmm.GaussianHMM(states, **options)
    if data.left_to_right:
        model.init_params = "mc"
        model.startprob_ = np.eye(states)[0]
        moves = np.eye(states) + np.eye(states, k=1)
        model.transmat_ = moves / moves.sum(axis=1, keepdims=True)
    return model


def peer(data: Data) -> Result:
    """hmmlearn's best start. One that ends in an invalid model counts for nothing."""
    values = data.values.astype(np.int64) if data.family == "categorical" else data.values
    before = time.process_time()
    best = Result(-np.inf, np.zeros_like(data.path), 0)
    for seed in range(PEER_STARTS):
        # Scaling is the faster, but fails on far outliers.
        for implementation in ["scaling", "log"]:
            try:
                model = peer_model(data, seed, implementation).fit(values, data.lengths)
                score = model.score(values, data.lengths)
            except ValueError:
                continue
            if score > best.log_likelihood:
                best = Result(score, model.predict(values, data.lengths), 0)
            break
    best.seconds = time.process_time() - before
    return best


def cells(outcomes: list[tuple[bool, float]]) -> str:
    if not outcomes:
        return "- | -"
    reached, seconds = zip(*outcomes, strict=True)
    return f"{sum(reached)} of {len(reached)} | {np.median(seconds):.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--kinds", default=",".join(kind.__name__ for kind in KINDS))
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    print("| Data | markova | seconds | hmmlearn | seconds |\n|---|--:|--:|--:|--:|")
    for kind in (kind for kind in KINDS if kind.__name__ in arguments.kinds.split(",")):
        ours = []
        theirs = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            data = kind(np.random.default_rng(seed))
            with tempfile.TemporaryDirectory() as folder:
                markova = Markova(arguments.binary.resolve(), Path(folder), data)
                reference = markova.from_truth()
                result = markova.by_default()
            ours.append((reaches(result, reference, data), result.seconds))
            if not ours[-1][0]:
                gap = result.log_likelihood - reference.log_likelihood
                print(f"missed {kind.__name__} with seed {seed}, by {gap:.2f} in log-likelihood", file=sys.stderr)
            # hmmlearn has no family for several binary columns.
            if not arguments.no_peer and data.family != "bernoulli":
                result = peer(data)
                theirs.append((reaches(result, reference, data), result.seconds))
        print(f"| {kind.__name__.replace('_', ' ')} | {cells(ours)} | {cells(theirs)} |", flush=True)


if __name__ == "__main__":
    main()
