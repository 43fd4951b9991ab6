"""Times markova beside lshmm, phastCons and bcftools, after checking that each pair agrees.

    python3 benches/genomics.py target/release/markova

It needs markova's Python package, lshmm from PyPI, and Debian's phast and bcftools. The data are simulated. Everything
runs on one thread, and each time is the best of five. Copying is timed in Python, on arrays; the others are the CPU
seconds of whole commands.
"""

import csv
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import lshmm
import numpy as np

from markova import Haplotypes, Model, configure

EXAMPLES = Path(__file__).parent.parent / "examples"
REPEATS = 5
HAPLOTYPES, SITES = 1004, 10_000
MARKERS = 1_000_000
# The species and the columns of each alignment.
ALIGNMENTS = [(4, 1_000_000), (12, 500_000), (30, 200_000), (100, 100_000)]

Row = tuple[str, str, float, float]


def timed(*command: str | Path, repeats: int = REPEATS) -> tuple[float, str]:
    """The least CPU seconds of a command, and what it prints."""

    def once() -> tuple[float, str]:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        text = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, text

    return min(once() for _ in range(repeats))


def least_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.process_time()
        work()
        return time.process_time() - began

    return min(once() for _ in range(REPEATS))


def table(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def require_close(job: str, ours: float, theirs: float, tolerance: float) -> None:
    if not abs(ours - theirs) <= tolerance:
        sys.exit(f"{job}: markova has {ours}, and its peer {theirs}")


def copying() -> list[Row]:
    random = np.random.default_rng(1)
    panel = (random.random((SITES, HAPLOTYPES)) < random.beta(0.3, 1.5, (SITES, 1))).astype(np.int8)
    panel[:, :2] = [0, 1]
    query = panel[np.arange(SITES), random.integers(HAPLOTYPES, size=SITES // 500).repeat(500)][None, :]
    emission = {"family": "copy", "mismatch": 0.001}
    start = np.full(HAPLOTYPES, 1 / HAPLOTYPES)
    model = Model(HAPLOTYPES, start=start, jump={"probability": 0.001}, emissions=emission)
    data = Haplotypes(panel, query[0])

    jumps = np.concatenate([[0.0], np.full(SITES - 1, 0.001)])
    given = lshmm.check_inputs(panel, query, 1, jumps, prob_mutation=0.001, scale_mutation_rate=False)

    def forward() -> float:
        return float(lshmm.api.forwards_ls_hap(*given, jumps, norm=True)[2])

    def viterbi() -> float:
        scores, pointers, best = lshmm.api.forwards_viterbi_hap_lower_mem_rescaling(*given, jumps)
        lshmm.api.backwards_viterbi_hap(SITES, scores, pointers)
        return float(best)

    require_close("score", model.score(data), forward() * math.log(10), 1e-6)
    require_close("viterbi", model.score_path(data, model.viterbi(data)), viterbi() * math.log(10), 1e-6)
    return [
        ("Copying, score", "lshmm", least_seconds(lambda: model.score(data)), least_seconds(forward)),
        ("Copying, Viterbi", "lshmm", least_seconds(lambda: model.viterbi(data)), least_seconds(viterbi)),
    ]


def random_tree(species: list[str]) -> str:
    """A Newick tree that joins random pairs, with branches of 0.01 to 0.1 substitutions per site."""
    random = np.random.default_rng(1)
    clades = list(species)
    while len(clades) > 1:
        pair = [f"{clades.pop(random.integers(len(clades)))}:{random.uniform(0.01, 0.1):.3f}" for _ in range(2)]
        clades.append(f"({','.join(pair)})")
    return clades[0] + ";"


def conservation(markova: str, folder: Path, leaves: int, length: int) -> Row:
    model, data, tree = folder / "conservation.json", folder / "alignment.fa", folder / "neutral.mod"
    species = [f"species{leaf}" for leaf in range(leaves)]
    keys = json.loads((EXAMPLES / "models/conservation.json").read_text())
    part = keys["emissions"][0]
    part["tree"] = random_tree(species)
    model.write_text(json.dumps(keys))
    columns = table(timed(markova, "sample", model, "--length", str(length), repeats=1)[1])
    data.write_text("".join(f">{name}\n{''.join(column[name] for column in columns)}\n" for name in species))
    rates = np.array(part["substitution_rates"])
    matrix = "\n".join(" ".join(map(str, row)) for row in rates - np.diag(rates.sum(axis=1)))
    heading = "ALPHABET: A C G T\nORDER: 0\nSUBST_MOD: REV\nBACKGROUND: 0.25 0.25 0.25 0.25"
    tree.write_text(f"{heading}\nRATE_MAT:\n{matrix}\nTREE: {part['tree']}\n")
    ours, elements = timed(markova, "decode", model, data, "--only", "conserved", "--threads", "1")
    options = ["--transitions", "0.015,0.005", "--rho", "0.2", "--no-post-probs"]
    theirs, _ = timed("phastCons", *options, "--most-conserved", folder / "elements.bed", data, tree)
    require_close("elements", elements.count("\n"), (folder / "elements.bed").read_text().count("\n"), 0)
    return f"Conserved elements, {leaves} species × {length:,} columns", "phastCons", ours, theirs


def homozygosity(markova: str, folder: Path) -> list[Row]:
    random = np.random.default_rng(1)
    positions = random.integers(1, 400, MARKERS).cumsum()
    # Every fifth stretch is homozygous. Each marker's two alleles are equally common.
    is_mixed = (random.random(MARKERS) < 0.5) & (np.arange(MARKERS) // 20_000 % 5 != 2)
    model, data, calls = folder / "runs.json", folder / "markers.csv", folder / "markers.vcf"
    rates = {"HW": {"AZ": 6.7e-8}, "AZ": {"HW": 5e-9}}
    chain = {"states": ["HW", "AZ"], "start": [0.5, 0.5], "along": "pos", "transition_rates": rates}
    model.write_text(json.dumps({"format": 1, **chain}))
    genotypes = np.where(is_mixed[:, None], [0.001, 1, 0.001], [1, 0.001, 0.001])
    logs = np.log(genotypes @ np.array([[0.25, 0.5], [0.5, 0], [0.25, 0.5]]))
    np.savetxt(data, np.column_stack([positions, logs]), "%d,%.5f,%.5f", header="pos,HW,AZ", comments="")
    heading = '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=PL,Number=G,Type=Integer,Description="">\n'
    heading += "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\tone\n"
    scores = np.where(is_mixed, "30,0,30", "0,30,30")
    lines = (f"1\t{place}\t.\tA\tC\t.\t.\t.\tPL\t{own}\n" for place, own in zip(positions, scores, strict=True))
    calls.write_text(heading + "".join(lines))
    options = ["--log-likelihoods", "--at", "pos", "--format", "bed", "--only", "AZ", "--mean-posterior"]
    ours, runs = timed(markova, "decode", model, data, *options, "--threads", "1")
    theirs, regions = timed("bcftools", "roh", "--AF-dflt", "0.5", "-O", "r", calls)
    require_close("runs", runs.count("\n"), regions.count("\nRG\t"), 0)
    return [(f"Runs of homozygosity, {MARKERS:,} markers", "bcftools", ours, theirs)]


def main(markova: str) -> None:
    configure(threads=1)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = copying()
        rows += [conservation(markova, folder, *size) for size in ALIGNMENTS]
        rows += homozygosity(markova, folder)
    print("| Job | Peer | markova, seconds | Peer, seconds | Times as fast |\n|---|---|--:|--:|--:|")
    for job, peer, ours, theirs in rows:
        print(f"| {job} | {peer} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
