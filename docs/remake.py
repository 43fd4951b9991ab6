#!/usr/bin/env python3
"""Measures every table of docs/numerics.md again, and draws the pictures in docs/images.

Fails if a strategy's error passes the bound that the page gives for it.
"""

import argparse
import csv
import io
import math
import os
import platform
import re
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MODELS, DATA, SMALL, IMAGES = "examples/models", "examples/data", "examples/numerics", "docs/images"
DOUBLE, SINGLE = 2.0**-53, 2.0**-24
Row = dict[str, str]

FAILURES = {
    "lost-state": ("left-to-right.json", "relapse.fa", "naive,scaled-unguarded,scaled,scaled-f32,simd,logspace"),
    "no-zeros": ("rare-switch.json", "spike.csv", "naive,scaled-unguarded,scaled,simd,logspace"),
    "outlier": ("two-levels.json", "outlier.csv", "naive,logspace-textbook,logspace,scaled"),
    "near-tie": ("near-tie.json", "relapse.fa", "logspace-f32,scaled-f32,scaled"),
}
STRUCTURES = {
    "Continuous time": f"{MODELS}/disease.json {DATA}/visits.csv --by patient",
    "Durations": f"{MODELS}/sleep.json {DATA}/sleep.csv",
    "Jumps": f"{MODELS}/copying.json {DATA}/haplotypes.csv",
    "A profile": f"{DATA}/profile/family.hmm {DATA}/profile/members.fa",
    "A phylogeny": f"{MODELS}/conservation.json {DATA}/alignment.fa",
    "A tree": f"{MODELS}/lineage.json {DATA}/lineage.csv --tree cell,mother",
}


def run(binary: str, arguments: str, *more: str | Path) -> list[Row]:
    command = [binary, *arguments.split(), *more]
    done = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True)
    return list(csv.DictReader(io.StringIO(done.stdout), delimiter="\t"))


def table(rows: list[Row]) -> str:
    heads = list(rows[0])
    lines = [heads, [":--", *["--:"] * (len(heads) - 1)], *(list(row.values()) for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def brief(number: float) -> str:
    return f"{number:.1e}" if 0 < number < math.inf else "0" if number == 0 else "failed"


def nanoseconds(row: Row) -> str:
    time = float(row["cpu_seconds"]) * 1e9 / int(row["length"])
    return "failed" if math.isnan(time) else f"{time:,.0f}" if time >= 100 else f"{time:.1f}"


def errors(row: Row) -> Row:
    return {
        "Strategy": f"`{row['strategy']}`",
        "Error": brief(float(row["error"])),
        "Posterior error": brief(float(row["posterior_error"])),
        "Path differs at": row["path_differences"],
        "Status": row["status"] + ("" if row["position"] == "NA" else f" at {row['position']}"),
    }


def bound(row: Row) -> float:
    """The page's bound on the error of the log-likelihood, for symbols, with nothing allowed for seams."""
    name, steps, states = row["strategy"], int(row["length"]), int(row["states"])
    size, unit = abs(float(row["log_likelihood"])), SINGLE if name.endswith("f32") else DOUBLE
    # The casino has no probability below 0.05, so no log that counts is larger than 6.
    spread = 6.0
    step = states + 4 + 6 * spread if name.startswith("logspace") else states + 3
    drift = 3 * size if name == "logspace-textbook" else 0
    return steps * (step + drift) * unit + 3 * size * DOUBLE


def bounds(rows: list[Row]) -> str:
    finite = [row for row in rows if row["status"] == "ok"]
    lines = []
    for name in dict.fromkeys(row["strategy"] for row in finite):
        own = [row for row in finite if row["strategy"] == name]
        worst = max(float(row["error"]) / bound(row) for row in own)
        last = max(own, key=lambda row: int(row["length"]))
        if worst > 1:
            raise SystemExit(f"{name} passes its error bound by a factor of {worst}")
        lines.append(
            {
                "Strategy": f"`{name}`",
                "Longest run": f"{int(last['length']):,}",
                "Error": brief(float(last["error"])),
                "Bound": brief(bound(last)),
                "Largest share of the bound, at any length": f"{worst:.3f}",
            }
        )
    return table(lines)


def costs(binary: str) -> str:
    compare = f"compare {MODELS}/cpg.json {DATA}/Z69719.fa --operation"
    runs = [run(binary, compare, operation) for operation in ("score", "viterbi", "posterior", "e-step")]
    lines = []
    for score, viterbi, posterior, expect in zip(*runs, strict=True):
        times = {"Score": score, "Viterbi": viterbi, "Posterior": posterior, "E-step": expect}
        memory = "failed" if posterior["bytes"] == "NA" else f"{int(posterior['bytes']) / 1024:,.0f}"
        lines.append(errors(score) | {name: nanoseconds(row) for name, row in times.items()} | {"KiB": memory})
    return table(lines)


def structures(binary: str) -> str:
    lines = []
    for name, arguments in STRUCTURES.items():
        rows = run(binary, f"compare {arguments} --strategies simd,scaled,logspace,logspace-textbook,simd-f32")
        if any(float(row["error"]) > 1e-11 * abs(float(row["log_likelihood"])) for row in rows[:3]):
            raise SystemExit(f"a backend passes the tolerance of the tests on {name}")
        cells = {f"`{row['strategy']}`": f"{brief(float(row['error']))} in {nanoseconds(row)}" for row in rows}
        lines.append({"Model": name} | cells)
    return table(lines)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    rust = subprocess.run(["rustc", "-V"], check=True, capture_output=True, text=True).stdout.split()[1]
    return f"Measured on one thread of: {name[1] if name else platform.machine()}, with Rust {rust}.\n"


def pictures(binary: str, scratch: Path) -> None:
    islands = f"plot {MODELS}/cpg.json {DATA}/Z69719.fa --only island -o {IMAGES}/islands.svg --title"
    run(binary, islands, "CpG islands in 34 kb of human chromosome 16")
    run(binary, f"plot {MODELS}/casino.json {DATA}/rolls.csv --only loaded -o {IMAGES}/rolls.svg")
    run(binary, f"plot {MODELS}/casino.json --width 700 -o {IMAGES}/model.svg")
    growth = f"plot {MODELS}/us-growth.json {DATA}/us-growth.csv"
    run(binary, f"{growth} --against rate -o {IMAGES}/against.svg")
    run(binary, f"{growth} --residuals -o {IMAGES}/residuals.svg")
    run(binary, f"{growth} --histogram --width 700 -o {IMAGES}/histogram.svg")
    run(binary, f"{growth} --time quarter --only recession -o {IMAGES}/dates.svg")
    levels, history = scratch / "levels.tsv", scratch / "history.tsv"
    run(binary, f"sample {SMALL}/two-levels.json --length 300 --seed 1 -o", levels)
    run(binary, f"plot {SMALL}/two-levels.json --column value --only high -o {IMAGES}/levels.svg", levels)
    run(binary, "fit --states 2..4 --emit gaussian:value", levels, "-o", scratch / "fit.json", "--history", history)
    run(binary, f"plot -o {IMAGES}/history.svg --history", history)


def measure(binary: str, scratch: Path) -> dict[str, str]:
    sections = {"machine": machine(), "costs": costs(binary), "structures": structures(binary)}
    for name, (model, data, strategies) in FAILURES.items():
        rows = run(binary, f"compare {SMALL}/{model} {SMALL}/{data} --repeats 1 --strategies {strategies}")
        sections[name] = table([errors(row) for row in rows])
    rolls = scratch / "rolls.tsv"
    run(binary, f"sample {MODELS}/casino.json --length 1000000 --seed 1 -o", rolls)
    rows = run(binary, f"compare {MODELS}/casino.json --sweep length,states --plot {IMAGES}/strategies.svg", rolls)
    sections["bounds"] = bounds([row for row in rows if row["states"] == "2"])
    return sections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", help="use this markova, and do not build one")
    binary = parser.parse_args().binary
    if binary is None:
        subprocess.run(["cargo", "build", "--release", "-p", "markova-cli"], cwd=ROOT, check=True)
    binary = os.path.abspath(binary or ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/markova")
    with tempfile.TemporaryDirectory() as scratch:
        pictures(binary, Path(scratch))
        sections = measure(binary, Path(scratch))
    page = ROOT / "docs/numerics.md"
    marked = re.compile(r"(<!-- measured: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    text = marked.sub(lambda found: f"{found[1]}\n{sections[found[2]]}\n{found[3]}", page.read_text("utf-8"))
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    main()
