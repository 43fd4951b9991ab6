"""Times markova beside its peers, checks that the answers agree, and writes the results into the manual."""

import argparse
import json
import math
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import hmmlearn_driver
import libhmm_driver
import report
import workloads
from report import Results, Timing
from workloads import OPERATIONS, Instance, Workload

# How far an answer may be from hmmlearn's, relatively. rust-bio approximates the exponential, and libhmm's logs
# round more as they grow.
TOLERANCES = {"rust-bio": 1e-3, "libhmm": 1e-3, "markova single": 1e-4, "GHMM": 1e-7}
TOLERANCE = 1e-8
# Steps times states squared, for slow contestants: log space, and peers on large chains.
SAMPLE_CELLS = 4_000_000
LARGE_SAMPLE_CELLS = 100_000_000
# Sequences of up to this many steps are only held against the peers.
SHORT_STEPS = 2000
# These are far slower than the other peers in most cells. So they first run on a sample of this many cells, and then
# at full length only where they took less than twice the time of the fastest.
SCREENED = ("hmmlearn-rs scaling", "libhmm")
SCREENING_CELLS = 2_000_000
INFERENCE = OPERATIONS[:3]
LADDER = ("scalar", "lazy", "vectors", "chunks-eager")
HAS_AVX512 = "avx512bw" in Path("/proc/cpuinfo").read_text(encoding="utf-8").split()


@dataclass
class Trial:
    """One workload's data on disk, ready for any driver."""

    build: Path
    budget: float
    work: Workload
    instance: Instance
    path: Path

    def measure(self, contestant: str, operation: str) -> Timing:
        library, _, variant = contestant.partition(" ")
        if library == "hmmlearn":
            try:
                seconds, answer = hmmlearn_driver.measure(self.work, self.instance, variant, operation, self.budget)
            except ValueError:
                return Timing(math.nan, math.nan)
        elif library == "libhmm":
            seconds, answer = libhmm_driver.measure(self.work, self.instance, operation, self.budget)
        else:
            program = self.build / ("ghmm" if library == "GHMM" else f"release/{library}")
            command = [str(program), str(self.path), operation, str(self.budget), *variant.split()]
            done = subprocess.run(command, capture_output=True, text=True, check=library == "markova")
            seconds, answer = map(float, done.stdout.split()[-2:]) if done.returncode == 0 else (math.nan, math.nan)
        return Timing(1e9 * seconds / float(self.instance.lengths.sum()), answer)

    def contest(self, operation: str, contestants: list[str], judge: str) -> dict[str, Timing]:
        """Times each contestant, and marks those whose answer is not the judge's."""
        timings = {name: self.measure(name, operation) for name in dict.fromkeys([judge, *contestants])}
        for name, timing in timings.items():
            timing.right = math.isclose(timing.answer, timings[judge].answer, rel_tol=TOLERANCES.get(name, TOLERANCE))
            if name.startswith("markova") and not timing.right:
                sys.exit(f"{self.work.name}, {operation}: {name} gives {timing.answer}, not {timings[judge].answer}")
        return timings


def prepare(build: Path, budget: float, work: Workload, steps: int) -> Trial:
    trial = Trial(build, budget, work, workloads.draw(work, steps), build / "work.bin")
    workloads.save(work, trial.instance, trial.path)
    return trial


def limit(build: Path, work: Workload) -> Timing:
    rate = float(subprocess.run([build / "release/peak"], capture_output=True, check=True).stdout)
    return Timing(1e9 * work.states**2 / rate, math.nan)


def screen(build: Path, work: Workload, steps: int) -> dict[str, list[str]]:
    """For each operation, those of `SCREENED` that may be the fastest peer."""
    sample = replace(work, sequences=min(work.sequences, 100))
    trial = prepare(build, 0.01, sample, min(steps, SCREENING_CELLS // max(8, work.states) ** 2))

    def contenders(operation: str) -> list[str]:
        times = {name: trial.measure(name, operation).nanoseconds for name in ("hmmlearn scaling", "GHMM", *SCREENED)}
        return [name for name in SCREENED if not any(2 * other <= times[name] for other in times.values())]

    return {operation: contenders(operation) for operation in (*INFERENCE, "em")}


def run(build: Path, budget: float, work: Workload, scale: float) -> dict[str, dict[str, Timing]]:
    steps = max(100, int(work.steps * scale))
    contenders = screen(build, work, steps) if work.against != "nothing" else {}
    trial, cells = prepare(build, budget, work, steps), dict[str, dict[str, Timing]]()
    plain = work.chain == "quick" and work.sequences == 1 and not work.columns and work.steps > SHORT_STEPS
    # Scaling may lose a state where chains never mix, so there the judge is log space.
    judge = "hmmlearn log" if work.chain in ("periodic", "left-to-right") else "hmmlearn scaling"
    for operation in (*INFERENCE, "em"):
        if work.against == "nothing":
            cells[operation] = trial.contest(
                operation, ["markova"], "markova logspace" if operation == "score" else "markova"
            )
            continue
        contestants = ["markova"]
        if work.against == "peer":
            contestants += ["hmmlearn scaling", "GHMM", *contenders[operation]]
        if work.steps > SHORT_STEPS and work.sequences == 1 and work.chain in ("quick", "sticky") and not work.columns:
            contestants += ["markova two-threads"]
        if plain and operation in INFERENCE:
            contestants += ["markova portable", "markova double"]
        if plain and operation in INFERENCE and HAS_AVX512:
            contestants += ["markova avx2"]
        if plain and operation in ("score", "posterior") and work.states >= 8:
            contestants += ["markova single"]
        if plain and operation == "score":
            contestants += [f"markova {variant}" for variant in LADDER if work.states <= 64 or variant == "vectors"]
        cells[operation] = trial.contest(operation, contestants, "markova" if work.against == "limit" else judge)
        if work.against == "limit":
            cells[operation]["limit"] = limit(build, work)
    own = {name: trial.measure(name, "estep") for name in cells["em"] if name.startswith("markova")}
    if work.against == "limit":
        own["limit"] = limit(build, work)
        trial = prepare(build, budget, work, min(steps, LARGE_SAMPLE_CELLS // work.states**2))
        for operation, cell in cells.items():
            cell |= trial.contest(operation, ["GHMM", *contenders[operation], "markova"], judge) | cell
    cells["estep"] = cells["em"] | own
    if plain and work.states <= 64:
        trial = prepare(build, budget, work, min(steps, SAMPLE_CELLS // max(4, work.states) ** 2))
        others = ["markova scaled", "hmmlearn log", "markova logspace", "rust-bio"]
        for operation in INFERENCE:
            cells[f"scalar {operation}"] = trial.contest(operation, others, "hmmlearn scaling")
        if work.states == 4:
            cells["push"] = {"markova": trial.measure("markova", "push"), "GHMM": trial.measure("GHMM", "score")}
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="where the drivers were built")
    parser.add_argument("--only", default="", help="a pattern for the names of workloads; the manual is left alone")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on lengths; the manual is left alone")
    parser.add_argument("--seconds", type=float, default=0.5, help="how long to repeat each measurement")
    options = parser.parse_args()
    results: Results = {}
    for work in workloads.catalogue():
        if re.search(options.only, work.name):
            print(work.name, file=sys.stderr, flush=True)
            results[work] = run(options.build, options.seconds, work, options.scale)
            raw = {work.name: cells for work, cells in results.items()}
            (options.build / "results.json").write_text(json.dumps(raw, default=vars, indent=1))
    print("\n\n".join(report.tables(results).values()))
    if not options.only and options.scale == 1.0:
        report.publish(results, Path(__file__).resolve().parents[2] / "docs")


if __name__ == "__main__":
    main()
