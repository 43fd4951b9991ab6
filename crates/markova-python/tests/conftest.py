import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import markova

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture(autouse=True)
def in_the_repository(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def command():
    """Runs the command line, and reads the table that it prints."""

    def run(*arguments, **options):
        done = subprocess.run([sys.executable, "-m", "markova", *map(str, arguments)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return pd.read_csv(io.StringIO(done.stdout), sep="\t", **options) if done.stdout else None

    return run


@pytest.fixture
def levels():
    """Three Gaussian states of two columns, which have no names."""
    return markova.Model(
        ["low", "middle", "high"],
        start=[0.5, 0.3, 0.2],
        transitions=[[0.9, 0.08, 0.02], [0.05, 0.9, 0.05], [0.1, 0.1, 0.8]],
        emissions={"family": "gaussian", "means": [[0, 1], [3, 0], [6, 2]], "variances": [[1, 1], [1, 2], [2, 1]]},
    )


@pytest.fixture
def trades():
    """Three tickers, whose rows take turns."""
    model = markova.Model(
        ["calm", "busy"],
        start=[0.5, 0.5],
        transitions=[[0.95, 0.05], [0.1, 0.9]],
        emissions=[
            {"family": "gaussian", "columns": ["ret"], "means": [0, 1], "variances": [1, 4]},
            {"family": "poisson", "columns": ["trades"], "rates": [3, 12]},
        ],
    )
    frames = [model.sample(400, random_state=seed).X.assign(ticker=name) for seed, name in enumerate("ZAM")]
    frame = pd.concat(frames).sort_index(kind="stable")
    return model, frame.set_axis(np.arange(len(frame)) * 10)
