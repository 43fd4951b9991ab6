"""Simulated panels begin each sequence anew, and come back in a shape that a fit reads."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import markova

PART = {"family": "gaussian", "columns": ["level"], "means": [0, 9], "variances": [1, 1]}
# Everyone begins in the first state, and is in the second from then on.
CHAIN = {"start": [1, 0], "transitions": [[0, 1], [0, 1]]}
ON_DOSE = PART | {"effects": {"dose": [1, 1]}}


def visits():
    return pd.DataFrame({"person": np.tile(["c", "a", "b"], 4), "dose": np.arange(12.0)})


def test_rows_that_take_turns_keep_their_places():
    X, states = markova.Model(2, **CHAIN, emissions=ON_DOSE).sample(covariates=visits(), by="person")
    assert_array_equal(states, [0] * 3 + [1] * 9)
    pd.testing.assert_frame_equal(X[["person", "dose"]], visits())
    assert np.abs(X.level - X.dose - 9 * states).max() < 6


def test_lengths_and_lists_divide_the_covariates():
    model = markova.Model(2, **CHAIN, emissions=ON_DOSE)
    assert_array_equal(model.sample(covariates=visits(), lengths=[2, 10]).states[:4], [0, 1, 0, 1])
    X, states = model.sample(covariates=[visits()[:2], visits()[2:5]])
    assert [path.tolist() for path in states] == [[0, 1], [0, 1, 1]]
    assert X[1].dose.tolist() == [2, 3, 4]


def test_sequences_that_end_early_lose_their_later_rows():
    model = markova.Model(2, start=[1, 0], transitions=[[0, 1], [0, 0]], end=[0, 1], emissions=ON_DOSE)
    assert model.sample(covariates=visits(), by="person").X.dose.tolist() == list(range(6))
    assert [X.dose.tolist() for X in model.sample(covariates=visits(), lengths=[5, 7]).X] == [[0, 1], [5, 6]]


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
def test_an_estimator_draws_panels_with_its_by():
    model = markova.Model(2, **CHAIN, emissions=PART)
    assert [path.tolist() for path in model.sample(lengths=[1, 0, 2]).states] == [[0], [], [0, 1]]
    panel = model.sample(4, n_sequences=50, by="person", random_state=1).X
    hmm = markova.HMM(2, restarts=2).fit(panel, by="person")
    for X, states in (hmm.sample(4, n_sequences=50, random_state=1), hmm.sample(covariates=panel, random_state=1)):
        assert_array_equal(X.person, panel.person)
        assert_array_equal(states, [0, 1, 1, 1] * 50)


def test_the_command_draws_the_same_panel(command, tmp_path):
    model = markova.Model.load("examples/models/casino.json")
    drawn = command("sample", "examples/models/casino.json", "--length=20", "--sequences=3", "--seed=5")
    states = np.concatenate(model.sample(20, n_sequences=3, random_state=5).states)
    assert np.array(model.states)[states].tolist() == drawn.state.tolist()
