"""Trials on DNA and proteins: copying, profiles, phylogenies and scans."""

import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from chain_loops import forward
from chains import chain
from numpy.random import Generator
from parts import Part
from problems import Problem, assemble, sticky
from scipy import linalg
from structure_loops import copying, motif_hits, profile_bits, pruning
from trials import Array, Trial, close

import markova


def spell(codes: Array, letters: str) -> str:
    return np.frombuffer(letters.encode(), np.uint8)[codes].tobytes().decode()


def dna(rng: Generator, bases: int, n: int = 3) -> tuple[Problem, markova.Model, str]:
    problem = chain(rng, bases, "categorical:4", n, stay=0.999)
    emissions = {**problem.part.keys, "symbols": list("ACGT")}
    return problem, problem.model.replace(emissions=emissions), spell(problem.data["x"], "ACGT")


def haplotypes(n: int, rng: Generator, sites: int) -> Trial:
    panel, at = (rng.random((sites, n)) < 0.3).astype(np.int8), np.cumsum(rng.integers(1, 200, sites))
    query, names = panel[np.arange(sites), np.arange(sites) // 200 % n], [f"h{k}" for k in range(n)]
    emissions = {"family": "copy", "columns": ["query"], "mismatch": 0.01}
    model = markova.Model(names, start=np.full(n, 1 / n), jump={"rate": 1e-4}, along="at", emissions=emissions)
    frame = pd.concat([pd.DataFrame(panel, columns=names), pd.DataFrame({"query": query, "at": at})], axis=1)
    return Trial(
        partial(model.score, frame), lambda: copying(panel, query, -np.expm1(-1e-4 * np.diff(at, prepend=0)), 0.01)
    )


def profile(question: str, nodes: int, rng: Generator, residues: int) -> Trial:
    """Random proteins of 300 letters. Decoding is held against the loop's score, and only checked to give domains."""
    letters, matches = "ACDEFGHIKLMNPQRSTVWY", np.round(-np.log(rng.dirichlet(np.ones(20), nodes + 1)), 5)
    inner, last = [0.96, 0.02, 0.02, 0.55, 0.45, 0.6, 0.4], [0.98, 0.02, 0, 0.55, 0.45, 1, 0]
    to = np.array([inner[:5] + [1, 0], *[inner] * (nodes - 1), last])

    def words(row: Iterable[float]) -> str:
        return " ".join("*" if math.isinf(value) else f"{abs(value):.5f}" for value in row)

    lines = ["HMMER3/f [3.4 | Aug 2023]", "NAME  random", f"LENG  {nodes}", "ALPH  amino", "HMM  " + " ".join(letters)]
    lines.append("  m->m m->i m->d i->m i->i d->m d->d")
    for k in range(nodes + 1):
        lines += [f"  {k} {words(matches[k])} - - - - -"] * (k > 0) + [
            "  " + words([math.log(20)] * 20),
            "  " + words(-np.log(to[k])),
        ]
    Path("profile.hmm").write_text("\n".join([*lines, "//", ""]))
    model, occupancy = markova.Model.load("profile.hmm"), [0.0, 0.98]
    while len(occupancy) <= nodes:
        occupancy.append(occupancy[-1] * 0.98 + (1 - occupancy[-1]) * 0.6)
    entry = np.array(occupancy) / (occupancy @ np.arange(nodes + 1, 0, -1.0))
    odds, codes = (
        (np.exp(-matches) / model.emissions[0]["background"]).T.copy(),
        rng.integers(0, 20, (residues // 300, 300)),
    )
    proteins, moves = [spell(protein, letters) for protein in codes], to.T.copy()

    def theirs() -> Any:
        return [profile_bits(odds, moves, entry, protein) for protein in codes]

    if question == "decode":
        return Trial(partial(model.decode, proteins), theirs, lambda ours, theirs: len(ours) >= len(theirs))
    return Trial(partial(model.bits, proteins), theirs, partial(close, tolerance=1e-3))


def phylogeny(question: str, species: int, rng: Generator, columns: int) -> Trial:
    parents, lengths = species + np.arange(2 * species - 2) // 2, rng.uniform(0.02, 0.2, 2 * species - 2)
    texts, rates = [f"t{k}" for k in range(species)], (1 - np.eye(4)) / 3
    for k in range(0, len(parents), 2):
        texts.append(f"({texts[k]}:{lengths[k]},{texts[k + 1]}:{lengths[k + 1]})")
    bases = np.tile(rng.integers(0, 4, columns, np.uint8), (len(parents) + 1, 1))
    for k in reversed(range(len(parents))):
        bases[k] = np.where(rng.random(columns) < lengths[k], rng.integers(0, 4, columns), bases[parents[k]])
    keys: dict[str, Any] = {"family": "phylogeny", "symbols": list("ACGT"), "tree": texts[-1] + ";", "root": [0.25] * 4}
    keys |= {"substitution_rates": rates, "scales": [0.3, 1]}
    branches = linalg.expm(np.multiply.outer(np.outer([0.3, 1], lengths), rates - np.eye(4)))
    part = Part(keys, {}, lambda: np.log(pruning(branches, parents, bases[:species])))
    problem = assemble(part, sticky(rng, 2), emissions=keys)
    alignment = {f"t{k}": spell(bases[k], "ACGT") for k in range(species)}
    theirs = problem.score if question == "score" else lambda: problem.smoothed()[1]
    # A model remembers the columns that it has seen, so each call needs a new one.
    return Trial(lambda: getattr(problem.model.replace(), question)(alignment), theirs)


def motif_scan(count: int, rng: Generator, bases: int) -> Trial:
    codes = rng.integers(0, 4, bases, np.uint8)
    counts = [np.round(20 * rng.dirichlet(np.full(4, 0.4), rng.integers(8, 20))) for _ in range(count)]
    scores = [np.log2(4 * (matrix + 0.25) / (matrix + 0.25).sum(axis=1, keepdims=True)) for matrix in counts]
    motifs, letters = [markova.Motif(f"m{at}", matrix) for at, matrix in enumerate(counts)], spell(codes, "ACGT")

    def theirs() -> Any:
        return sum(motif_hits(side, codes, 8.001) for matrix in scores for side in (matrix, matrix[::-1, ::-1].copy()))

    return Trial(lambda: len(markova.scan(motifs, letters, threshold=8.001)), theirs)


def window_scan(rng: Generator, bases: int) -> Trial:
    """Windows of 200 every 10 bases, on one strand."""
    problem, model, letters = dna(rng, bases)
    p, moves, row = (
        problem.part.keys["probabilities"].take(problem.data["x"], axis=1) * 4,
        problem.moves(),
        np.empty((1, 3)),
    )

    def theirs() -> Any:
        return [forward(problem.start, moves, p, np.array([t, t + 200]), row) for t in range(0, bases - 199, 10)]

    return Trial(lambda: model.scan(letters, 200, step=10, strand="+")["bits"] * math.log(2), theirs)
