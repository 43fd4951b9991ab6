"""Trials of data frames that go in or come out."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from chain_loops import walk
from chains import chain, ragged
from numpy.random import Generator
from parts import with_columns
from problems import sticky
from trials import Array, Trial, close, same_path

import markova


def segments(rng: Generator, steps: int) -> Trial:
    """Runs of labels as a frame."""
    problem = chain(rng, steps, stay=0.8)

    def theirs() -> int:
        starts = np.flatnonzero(np.diff(path := problem.path(), prepend=-1))
        labels = np.array(problem.model.labels, object)[path[starts]]
        return len(pd.DataFrame({"start": starts, "end": np.r_[starts[1:], steps], "label": labels}))

    return Trial(lambda: len(problem.model.decode(problem.data)), theirs)


def grouped(kind: str, rng: Generator, steps: int) -> Trial:
    """Sequences of ten rows, named by a column."""
    problem, keys = chain(rng, steps), np.arange(steps) // 10
    keys = rng.permutation(keys) if kind == "interleaved" else keys
    names = pd.Series(keys if kind in ("numbers", "interleaved") else [f"patient{key}" for key in keys])
    frame = pd.DataFrame({**problem.data, "id": names.astype("category") if kind == "category" else names})

    def theirs() -> float:
        codes, x = pd.factorize(frame["id"])[0], frame["x"].to_numpy()
        return problem.model.score(x[np.argsort(codes, kind="stable")], np.bincount(codes))

    return Trial(partial(problem.model.score, frame, by="id"), theirs)


def listed(rng: Generator, steps: int) -> Trial:
    """A list of small frames, against joining them first."""
    problem = chain(rng, steps)
    frames = [pd.DataFrame({"x": piece}) for piece in problem.data["x"].reshape(-1, 20)]

    def theirs() -> Any:
        return problem.model.score(np.concatenate([frame.to_numpy() for frame in frames]), [20] * len(frames))

    return Trial(partial(problem.model.score, frames), theirs)


def words(symbols: int, kind: str, rng: Generator, steps: int) -> Trial:
    """A column of text, in sentences of about 20 words, with 12 states."""
    problem = ragged(rng, steps, 12, f"categorical:{symbols}", 12)
    vocabulary, table = pd.Index([f"w{k}" for k in range(symbols)]), np.log(problem.part.keys["probabilities"])
    model = problem.model.replace(emissions={**with_columns(problem.part), "symbols": list(vocabulary)})
    column = pd.Series(vocabulary[problem.data["x"]]).astype(kind)

    def logs() -> Array:
        codes, seen = pd.factorize(column)
        return table.take(vocabulary.get_indexer(seen)[codes], axis=1)

    problem.part = problem.part._replace(logs=logs)
    return Trial(partial(model.viterbi, column.to_frame("x"), problem.lengths), problem.path, same_path)


def labelled(rng: Generator, steps: int) -> Trial:
    """A tagger by counting, against pandas' codes and `bincount`."""
    z = walk(sticky(rng, 12, 0.1), rng.random(steps))
    frame = pd.DataFrame({"word": [f"w{k}" for k in rng.zipf(1.3, steps) % 20_000], "tag": [f"t{k:02}" for k in z]})

    def theirs() -> Array:
        (x, seen), y = pd.factorize(frame["word"]), pd.factorize(frame["tag"], sort=True)[0]
        np.bincount(y * len(seen) + x)
        counts = np.bincount(y[:-1] * 12 + y[1:], minlength=144).reshape(12, 12)
        return counts / counts.sum(axis=1, keepdims=True)

    def ours() -> Any:
        return markova.HMM(emissions={"word": markova.Categorical()}).fit(frame, "tag").model_.transitions

    return Trial(ours, theirs, lambda ours, theirs: close(np.sort(ours, None), np.sort(theirs, None), 1e-2))
