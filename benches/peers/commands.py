"""Times whole commands on a FASTA record, reading and writing included, beside hmmlearn's computation alone."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import hmmlearn_driver
import numpy as np
import workloads
from report import number, table
from stopwatch import shortest_time
from workloads import MILLION, Instance, Workload

SECONDS = 1.0
LINE = 80
# The states, the bases, the command, and the operation of hmmlearn's that does its computation.
JOBS = (
    (2, 100 * MILLION, "decode", None),
    (4, 10 * MILLION, "decode", "viterbi"),
    (16, 10 * MILLION, "decode", "viterbi"),
    (4, 10 * MILLION, "decode --format tsv", None),
    (4, 10 * MILLION, "decode --method posterior", "posterior"),
    (16, 2 * MILLION, "decode --method posterior", "posterior"),
    (4, 10 * MILLION, "posterior --format bedgraph --only s0", None),
    (4, 2 * MILLION, "posterior", None),
    (4, MILLION, "filter", None),
    (4, MILLION, "filter --lag 100", None),
    (4, MILLION, "filter --ahead 100", None),
    (4, MILLION, "sample --given", None),
)


def save(instance: Instance, copies: int, folder: Path) -> None:
    model = {
        "format": 1,
        "states": [f"s{state}" for state in range(len(instance.start))],
        "start": instance.start.tolist(),
        "transitions": instance.transitions.tolist(),
        "emissions": [{"family": "categorical", "symbols": list("ACGT"), "probabilities": instance.emissions.tolist()}],
    }
    (folder / "model.json").write_text(json.dumps(model), encoding="utf-8")
    lines = np.frombuffer(b"ACGT", np.uint8)[instance.data.astype(int)].reshape(-1, LINE)
    text = np.pad(lines, ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()
    (folder / "record.fa").write_bytes(b">chr1\n" + text * copies)


def seconds(binary: Path, command: str, folder: Path) -> float:
    name, *options = command.split()
    arguments = [str(binary.resolve()), name, "model.json", *options, "record.fa", "--threads", "1"]
    return shortest_time(
        lambda: None, lambda _: subprocess.run(arguments, cwd=folder, stdout=subprocess.DEVNULL, check=True), SECONDS
    )[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, nargs="+", help="builds of markova; each gets a column")
    binaries = parser.parse_args().binaries
    rows = []
    for states, bases, command, operation in JOBS:
        work = Workload(command, states, min(bases, 10 * MILLION), "sticky")
        instance = workloads.draw(work, work.steps)
        with tempfile.TemporaryDirectory() as folder:
            save(instance, bases // work.steps, Path(folder))
            own = [seconds(binary, command, Path(folder)) for binary in binaries]
        row = [f"`{command}`", str(states), str(bases // MILLION), *(number(1e9 * time / bases) for time in own)]
        peer = operation and hmmlearn_driver.measure(work, instance, "scaling", operation, SECONDS)[0]
        rows.append([*row, f"{number(1e9 * peer / bases)} = {peer / own[0]:.1f}×" if peer else ""])
    print(table(["Command", "States", "Megabases", *(binary.name for binary in binaries), "hmmlearn"], rows))


if __name__ == "__main__":
    main()
