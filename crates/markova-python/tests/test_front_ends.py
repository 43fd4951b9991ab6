"""On random awkward tables and options, Python and the command give the same model and answers, or the same refusal.

`tests/cli/parity.rs` holds the command against Rust in the same way. `MARKOVA_SEED` draws other cases.
"""

import io
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import markova

ROWS = 60
SEED = int(os.environ.get("MARKOVA_SEED", "0"))
VOCABULARIES = [
    ["wet", "dry", "fog"],
    ["None", "mild", "severe"],
    ["null", "set"],
    ["0", "1", "2+", "2+"],
    ["caf\u00e9", "cafe\u0301", "tea"],
    ["a, b", 'say "so"', "Z"],
    ["1", "2", "5", "10"] * 4 + ["n.d."],
    [True, False],
    [10, 9, -1],
    [0.5, 2.0, 1e-7],
]
IDS = [[3, 1, 2], ["b", "a", "c"], [2**60, 2**60 + 1, 2**60 + 2], [1.0, 2.5, 3.0]]
PARTS = {
    "gaussian:y": ("y", markova.Gaussian()),
    "gaussian:y~x": ("y", markova.Gaussian(on="x")),
    "gaussian:y~word+flag": ("y", markova.Gaussian(on=["word", "flag"])),
    "student_t:y,x": (("y", "x"), markova.StudentT()),
    "poisson:count~word": ("count", markova.Poisson(on="word")),
    "poisson:word": ("word", markova.Poisson()),
    "gamma:rain,size": (("rain", "size"), markova.Gamma()),
    "bernoulli:flag": ("flag", markova.Bernoulli()),
    "categorical:word": ("word", markova.Categorical()),
    "categorical:count,flag": (("count", "flag"), markova.Categorical()),
}
"""Each value of --emit, and the same in Python."""
CAUSES = ["missing value or", "not a number", "holds numbers", "not a count", "missing", "constant", "shared equally"]


def awkward_table(random):
    def words():
        return pd.Series(np.array(VOCABULARIES[random.integers(len(VOCABULARIES))], object)).sample(
            ROWS, replace=True, random_state=random, ignore_index=True
        )

    level = np.arange(ROWS) // 10 % 2
    frame = pd.DataFrame({"y": random.normal(4.0 * level), "x": random.normal(size=ROWS), "word": words()})
    frame["id"] = np.repeat(IDS[random.integers(len(IDS))], ROWS // 3)
    frame["count"], frame["flag"] = random.poisson(1 + 5 * level), random.random(ROWS) < 0.2 + 0.6 * level
    frame["size"] = random.gamma(2 + 5 * level)
    frame["rain"] = random.gamma(2.0, size=ROWS) * (random.random(ROWS) > random.choice([0, 0.3]))
    frame["when"] = pd.Timestamp("2023-12-20") + pd.to_timedelta(random.integers(1, 99, ROWS).cumsum(), "h")
    frame["label"] = words()
    for name in ("y", "count", "word", "label"):
        if random.random() < 0.2:
            frame[name] = frame[name].mask(random.random(ROWS) < 0.1)
    return frame[list(random.permutation(frame.columns))].infer_objects()


def random_options(random):
    emit = random.choice(list(PARTS))
    options = {"by": "id", "restarts": 1, "iterations": 3, "tolerance": 0}
    choices = {"transitions_on": ["x", "word", "flag"], "along": ["when"], "topology": ["left-to-right"]}
    choices |= {"na": ["None", "n.d.", "10"], "literal": ["None", "null"]}
    for name, values in choices.items():
        if random.random() < 0.25:
            options[name] = str(random.choice(values))
    return str(emit), options, random.random() < 0.3


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "markova", *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
@pytest.mark.parametrize("case", range(int(os.environ.get("MARKOVA_CASES", "24"))))
def test_python_and_the_command_agree(case, tmp_path):
    random = np.random.default_rng([SEED, case])
    frame = awkward_table(random)
    emit, options, is_labelled = random_options(random)
    table, file = tmp_path / "table.csv", tmp_path / "m.json"
    frame.to_csv(table, index=False)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = run("fit", table, "--emit", emit, "--labels=label" if is_labelled else "--states=1..2", *flags, "-o", file)

    hmm = markova.HMM(None if is_labelled else [1, 2], dict([PARTS[emit]]), **options)
    X = pl.from_pandas(frame) if case % 2 else frame
    try:
        hmm.fit(X, "label" if is_labelled else None)
    except markova.Error as error:
        assert done.returncode == 1, error
        cause = next((cause for cause in CAUSES if cause in str(error)), error.cause.partition(";")[0][-30:])
        # The command meets a cell that is no number before it has seen the whole column.
        assert cause in done.stderr or cause == "holds numbers" and "not a number" in done.stderr, (error, done.stderr)
        assert "--" not in str(error)
        return
    assert done.returncode == (hmm.fit_.status == "degenerate"), done.stderr
    file = file.with_suffix(".degenerate.json") if done.returncode else file
    assert hmm.model_.to_json() == file.read_text()
    scored = run("score", file, table, "--by=id", *(flag for flag in flags if flag.startswith("--na")))
    scores = pd.read_csv(io.StringIO(scored.stdout), sep="\t")["log_likelihood"]
    assert_allclose(hmm.score(X), scores.sum(), rtol=1e-12)
