"""Training on a cluster of processes, against the same on one machine."""

import os
import signal

import dask.bag
import dask.dataframe
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import markova
import markova.dask

TRUTH = markova.Model(
    ["calm", "busy"],
    start=[0.5, 0.5],
    transitions=[[0.95, 0.05], [0.1, 0.9]],
    emissions=[
        {"family": "gaussian", "columns": ["x"], "means": [0, 2], "variances": [1, 4]},
        {
            "family": "categorical",
            "columns": ["word"],
            "symbols": ["a", "b"],
            "probabilities": [[0.8, 0.2], [0.3, 0.7]],
        },
    ],
)
START = TRUTH.replace(transitions=[[0.6, 0.4], [0.4, 0.6]])


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    """Sequences that end anywhere in a partition. One spans several, and two take turns."""
    lengths = [9000, 1, *range(200, 500, 7)]
    frame = TRUTH.sample(sum(lengths) + 3000, random_state=0).X
    return frame.assign(id=[*np.repeat(np.arange(len(lengths)), lengths), *[-1, -2] * 1500])


def spread(frame, partitions=18):
    return dask.dataframe.from_pandas(frame, npartitions=partitions)


def assert_same(actual, expected, tolerance=1e-10):
    assert_allclose(actual.start, expected.start, atol=tolerance)
    assert_allclose(actual.transitions, expected.transitions, atol=tolerance)
    for own, other in zip(actual.emissions, expected.emissions, strict=True):
        assert own.keys() == other.keys()
        for key in (key for key, value in own.items() if isinstance(value, np.ndarray)):
            assert_allclose(own[key], other[key], atol=tolerance)


def test_the_fit_is_that_of_one_machine(client, frame):
    fitted = markova.dask.fit(spread(frame), START, by="id", iterations=6, tolerance=0)
    expected = START.fit(frame, by="id", iterations=6, tolerance=0)
    assert_same(fitted, expected)
    assert_allclose(fitted.training.history, expected.training.history, rtol=1e-12)
    assert fitted.training.bic == pytest.approx(expected.training.bic, rel=1e-12)
    # Cutting the sequences at the partitions would have shown.
    cut = START.fit(frame, by=frame.id * 100 + np.arange(len(frame)) // 1500, iterations=6, tolerance=0)
    assert abs(cut.transitions - fitted.transitions).max() > 1e-6


def test_killing_a_worker_changes_no_bit(client, frame, tmp_path):
    spread(frame).to_parquet(tmp_path)
    data = dask.dataframe.read_parquet(tmp_path)
    killed = []

    def kill_one(progress):
        if progress.iteration >= 2 and not killed:
            held = client.has_what()
            worker = max(held, key=lambda address: len(held[address]))
            assert held[worker]
            killed.append(client.run(os.getpid, workers=[worker])[worker])
            os.kill(killed[0], signal.SIGKILL)

    calm = markova.dask.fit(data, START, by="id", iterations=6, tolerance=0)
    troubled = markova.dask.fit(data, START, by="id", iterations=6, tolerance=0, progress=kill_one)
    assert killed
    assert troubled == calm
    assert troubled.training.history == calm.training.history
    client.wait_for_workers(2)
    assert killed[0] not in client.run(os.getpid).values()


def test_the_search_runs_on_a_sample_and_finishes_on_all(client, frame):
    frame = frame.assign(site=np.where(np.arange(len(frame)) % 3, "north", "south"))
    frame.loc[8000, "word"] = "rare"
    hmm = markova.HMM(2, {"x": markova.Gaussian(on="site"), "word": markova.Categorical()})
    fitted = markova.dask.fit(spread(frame, 4), hmm, by="id", sample_steps=3000)
    expected = hmm.fit(frame, by="id").model_
    assert fitted.emissions[1]["symbols"] == ["a", "b", "rare"]
    assert fitted.training.n_observations == len(frame)
    assert fitted.score(frame, by="id") == pytest.approx(expected.training.log_likelihood, abs=0.01)


def test_scoring_and_decoding_by_partition(client, frame):
    data = spread(frame)
    assert markova.dask.score(data, TRUTH, by="id") == pytest.approx(TRUTH.score(frame, by="id"), rel=1e-12)
    scores = markova.dask.score_sequences(data, TRUTH, by="id").compute().set_index("id")["log_likelihood"]
    assert_allclose(scores[frame.id.unique()], TRUTH.score_sequences(frame, by="id"), rtol=1e-12)
    assert_array_equal(
        markova.dask.decode(data, TRUTH, by="id").compute().sort_index().state, TRUTH.viterbi(frame, by="id")
    )
    posteriors = markova.dask.posterior(data, TRUTH, by="id").compute().sort_index()
    assert_allclose(posteriors[TRUTH.states], TRUTH.posterior(frame, by="id"), atol=1e-10)


def test_a_bag_of_strings_or_arrays_with_an_empty_partition(client, levels):
    promoter = markova.Model.load("examples/models/promoter.json")
    reads = ["".join(promoter.sample(100 + seed, random_state=seed).X) for seed in range(40)]
    arrays = [levels.sample(100 + seed, random_state=seed).X for seed in range(40)]
    for model, sequences in ((promoter, reads), (levels, arrays)):
        bag = dask.bag.from_sequence(sequences, npartitions=4).filter(lambda own: not 110 <= len(own) < 120)
        kept = sequences[:10] + sequences[20:]
        assert_same(markova.dask.fit(bag, model, iterations=3, tolerance=0), model.fit(kept, iterations=3, tolerance=0))
        assert_allclose(markova.dask.score_sequences(bag, model).compute(), model.score_sequences(kept))
        assert_array_equal(
            np.concatenate(markova.dask.decode(bag, model).compute()), np.concatenate(model.viterbi(kept))
        )


def test_a_sequence_is_never_cut(client, frame):
    for call in (markova.dask.fit, markova.dask.score, markova.dask.decode):
        with pytest.raises(ValueError, match="its 18 partitions would cut"):
            call(spread(frame), TRUTH)
    with pytest.raises(ValueError, match="item 1 of partition . is one step"):
        markova.dask.score(dask.bag.from_sequence(frame.head(9).to_dict("records"), npartitions=2), TRUTH)
    assert markova.dask.score(spread(frame, 1), TRUTH) == pytest.approx(TRUTH.score(frame))


@pytest.mark.parametrize(("column", "value"), [("x", np.inf), ("word", "c")])
def test_a_workers_error_has_the_sequence_and_the_position(client, frame, column, value):
    frame = frame.copy()
    frame.loc[8000, column] = value
    with pytest.raises(markova.ObservationError, match="sequence 0: position 8001") as caught:
        markova.dask.fit(spread(frame, 4), START, by="id", sample_steps=100)
    assert (caught.value.key, caught.value.position) == (0, 8001)


def test_an_exception_in_the_client_stops_the_fit(client, frame):
    def stop(progress):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        markova.dask.fit(spread(frame, 2), START, by="id", iterations=10**6, tolerance=0, progress=stop)
