"""Trials of start-up, files and whole commands. They write into the current directory."""

import gzip
import json
import os
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from biology import dna, spell
from chains import chain
from diagnostics import quantiles_of
from fits import default_fit
from numpy.random import Generator
from problems import Maker
from trials import Array, Trial, close, same_path

import markova

COMMAND = os.path.abspath(os.environ.get("MARKOVA", Path(sys.executable).with_name("markova")))


def run(*words: str) -> bytes:
    return subprocess.run(words, check=True, capture_output=True).stdout


def command(*words: str) -> None:
    """The result goes to out.tsv."""
    with open("out.tsv", "wb") as out:
        subprocess.run([COMMAND, *words, "--threads", "1"], check=True, stdout=out, stderr=subprocess.DEVNULL)


def written() -> pd.DataFrame:
    return pd.read_csv("out.tsv", sep="\t")


def scores_agree(_: None, score: float) -> bool:
    return close(written()["log_likelihood"].sum(), score, 1e-5)


def importing(_: Generator, __: int) -> Trial:
    return Trial(
        partial(run, sys.executable, "-c", "import markova"),
        partial(run, sys.executable, "-c", "import numpy"),
        bytes.__eq__,
    )


def starting(rng: Generator, steps: int) -> Trial:
    """Against starting `cat` on the same files."""
    problem = chain(rng, steps)
    problem.model.save("model.json")
    pd.DataFrame(problem.data).to_csv("in.csv", index=False)
    ours = partial(command, "score", "model.json", "in.csv")
    return Trial(ours, partial(run, "cat", "model.json", "in.csv"), lambda *_: scores_agree(None, problem.score()))


def reading(kind: str, rng: Generator, steps: int) -> Trial:
    problem = chain(
        rng, steps, {"wide": "diagonal:20", "words": "categorical:5000", "counts": "poisson"}.get(kind, "gaussian")
    )
    frame, name, by = pd.DataFrame(problem.data).round(6), "in.csv.gz" if kind == "gzip" else "in.csv", []
    if kind == "unused":
        frame = frame.assign(**{f"u{k}": frame["x"] for k in range(10)}, note="some, quoted text")
    if kind == "by":
        frame, by = frame.assign(id=[f"p{k // 10}" for k in range(steps)]), ["--by", "id"]
    frame.astype({"x": int} if kind == "counts" else {}).to_csv(name, index=False)
    problem.model.save("model.json")

    def theirs() -> float:
        table = pd.read_csv(name, usecols=[*problem.data, *by[1:]])
        return problem.model.score(table, np.bincount(pd.factorize(table["id"])[0]) if by else None)

    return Trial(partial(command, "score", "model.json", name, *by), theirs, scores_agree)


def reads(zipped: bool, rng: Generator, bases: int) -> Trial:
    """FASTQ of 100 bases a read. The yardstick splits its lines in Python."""
    _, model, letters = dna(rng, bases)
    qualities = spell(rng.integers(0, 4, bases), "F:,I")
    text = "".join(
        f"@r{t}\n{letters[t : t + 100]}\n+\n{qualities[t : t + 100]}\n" for t in range(0, bases, 100)
    ).encode()
    path = Path("in.fq.gz" if zipped else "in.fq")
    path.write_bytes(gzip.compress(text, 1) if zipped else text)
    model.save("model.json")

    def theirs() -> float:
        lines = (gzip.decompress(path.read_bytes()) if zipped else path.read_bytes()).split(b"\n")[1::4]
        return model.score(b"".join(lines), list(map(len, lines)))

    return Trial(partial(command, "score", "model.json", str(path)), theirs, scores_agree)


def writing(question: str, make: Maker, rng: Generator, steps: int) -> Trial:
    """A whole command, against pandas' reader, the loop and pandas' writer."""
    problem = make(rng, steps)
    problem.model.save("model.json")
    pd.DataFrame(problem.data).to_csv("in.csv", index=False)
    jobs: dict[str, tuple[list[str], Callable[[], Array]]] = {
        "posterior": (["posterior"], lambda: problem.smoothed()[1]),
        "posterior_gzip": (["posterior", "-o", "out.tsv.gz"], lambda: problem.smoothed()[1]),
        "decode": (["decode"], problem.path),
        "filter": (["filter"], problem.filtered),
        "quantiles": (
            ["filter", "--ahead", "1", "--quantiles", "0.05,0.5,0.95"],
            lambda: quantiles_of(problem, problem.filtered() @ problem.moves()[0]),
        ),
    }
    words, answer = jobs[question]

    def theirs() -> Array:
        pd.read_csv("in.csv")
        text = pd.DataFrame(values := answer()).to_csv(sep="\t").encode()
        Path("theirs.tsv").write_bytes(gzip.compress(text, 6) if "-o" in words else text)
        return values

    def agree(_: None, values: Array) -> bool:
        table = pd.read_csv("out.tsv.gz", sep="\t") if "-o" in words else written()
        if question == "decode":
            return same_path(table["state"].str[5:].astype(int) - 1, values)
        return close(table.iloc[:, -values.shape[1] :], values, 1e-5)

    return Trial(partial(command, words[0], "model.json", "in.csv", *words[1:]), theirs, agree)


def overhead(question: str, rng: Generator, steps: int) -> Trial:
    """A whole command on a table, against the same call in Python on arrays."""
    problem = chain(rng, steps)
    model, data = problem.model, problem.data
    model.save("model.json")
    pd.DataFrame(data).to_csv("in.csv", index=False)
    jobs: dict[str, tuple[str, Callable[[], Any]]] = {
        "fit": ("fit in.csv --states 3 --emit gaussian:x -o fitted.json", partial(default_fit, problem)),
        "estimates": ("estimates model.json in.csv", partial(model.estimates, data)),
        "residuals": ("residuals model.json in.csv", partial(model.residuals, data)),
        "plot": ("plot model.json in.csv", lambda: (model.posterior(data), model.viterbi(data))),
        "sample": (f"sample model.json --length {steps}", partial(model.sample, steps)),
        "sample_given": ("sample model.json --given in.csv --paths 5", partial(model.sample_paths, data, 5)),
        "top": ("decode model.json in.csv --top 5", partial(model.best_paths, data, 5)),
    }
    words, theirs = jobs[question]
    return Trial(partial(command, *words.split()), theirs, lambda *_: Path("out.tsv").stat().st_size > 0)


def loading(rng: Generator, symbols: int) -> Trial:
    """A model file of 20 states, against Python's JSON parser."""
    chain(rng, 10, f"categorical:{symbols}", 20).model.save("model.json")

    def theirs() -> Any:
        return json.loads(Path("model.json").read_bytes())["states"]

    return Trial(lambda: markova.Model.load("model.json").states, theirs, list.__eq__)
