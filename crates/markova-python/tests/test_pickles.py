"""Pickles that releases have written. Those in `saved` are never made again; beside each is what it answered then."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import markova

PICKLES = sorted(Path(__file__).with_name("saved").glob("*.pickle"))
STEPS = np.arange(120)
TABLE = {"y": 5.0 * (STEPS // 10 % 2) + np.sin(STEPS**2), "count": STEPS // 10 % 2 * 6 + STEPS % 3, "x": np.cos(STEPS)}
TABLE |= {"time": STEPS + np.sin(STEPS) / 3, "arm": np.array(["a", "b", "c"])[STEPS % 3], "id": STEPS // 40}
TABLE |= {"label": np.array(["calm", "storm"])[STEPS // 10 % 2]}


def answers(saved):
    match saved:
        case markova.Stream():
            rows = saved.push("ATATGCGC" if saved.model.emissions[0]["family"] == "categorical" else TABLE)
            return [saved.steps, saved.log_likelihood, rows[:, 0].sum()]
        case markova.HMM():
            return [saved.score(TABLE), saved.fit_.log_likelihood, saved.predict_proba(TABLE)[:, 0].sum()]
        case markova.Model():
            return [saved.score(TABLE)]
    return [saved.score(TABLE["y"][:, None])]


@pytest.mark.parametrize("path", PICKLES, ids=lambda path: path.stem)
def test_a_pickle_opens_and_can_be_pickled_again(path):
    expected = pytest.approx(json.loads(path.with_suffix(".json").read_text()), rel=1e-10)
    opened = pickle.loads(path.read_bytes())
    again = pickle.loads(pickle.dumps(opened))
    assert answers(opened) == expected
    assert answers(again) == expected
