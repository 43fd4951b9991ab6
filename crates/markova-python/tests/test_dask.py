"""Training on a cluster of processes, against the same on one machine."""

import os
import signal

import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd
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
    for part, other in zip(actual.emissions, expected.emissions, strict=True):
        assert part.keys() == other.keys()
        for key in (key for key, value in part.items() if isinstance(value, np.ndarray)):
            assert_allclose(part[key], other[key], atol=tolerance)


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
        bag = dask.bag.from_sequence(sequences, npartitions=4).filter(lambda steps: not 110 <= len(steps) < 120)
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


@pytest.fixture
def one_thread():
    with dask.config.set({"scheduler": "synchronous", "dataframe.shuffle.method": "tasks"}):
        yield


def regimes(levels, stay, sequences):
    means = np.tile(np.repeat(levels, stay), sequences)
    noise = np.random.default_rng(0).normal(size=len(means))
    return pd.DataFrame({"id": np.repeat(np.arange(sequences), stay * len(levels)), "y": means + noise})


@pytest.mark.parametrize("topology", ["full", "left-to-right"])
def test_the_sample_has_regimes_that_begin_late(one_thread, topology):
    frame = regimes([0, 0, 10, 20, 30], 1000, 8)
    hmm = markova.HMM(4, topology=topology, restarts=4)
    fitted = markova.dask.fit(spread(frame, 8), hmm, by="id", sample_steps=2000)
    assert_allclose(fitted.emissions[0]["means"].ravel(), [0, 10, 20, 30], atol=0.1)


def test_the_sample_has_every_partition(one_thread):
    frame = regimes([0], 20, 70)
    frame.loc[frame.id % 2 == 1, "y"] += 10
    fitted = markova.dask.fit(spread(frame, 70), markova.HMM(2, restarts=2), by="id", sample_steps=300)
    assert_allclose(fitted.emissions[0]["means"].ravel(), [0, 10], atol=0.2)


@pytest.mark.parametrize(
    ("column", "usual", "rare", "family"),
    [
        ("site", "a", "b", markova.Gaussian(on="site")),
        ("site", 0, 1, markova.Gaussian(on="site")),
        ("site", True, False, markova.Gaussian(on="site")),
        ("y", None, 0.0, markova.Gamma()),
    ],
)
def test_the_sample_has_rare_values(one_thread, column, usual, rare, family):
    frame = regimes([10, 20] * 10, 20, 6)
    if usual is not None:
        frame[column] = usual
    frame.loc[[1963, 1966, 1983, 1986], column] = rare
    hmm = markova.HMM(2, {"y": family}, restarts=2)
    fitted = markova.dask.fit(spread(frame, 3), hmm, by="id", sample_steps=150)
    assert fitted.score(frame, by="id") == pytest.approx(hmm.fit(frame, by="id").fit_.log_likelihood, abs=0.01)


@pytest.fixture
def timed(frame):
    return frame.tail(3000).assign(time=np.arange(3000), hour=np.arange(3000) // 10).reset_index(drop=True)


NAMES = pd.DataFrame({"id": [-1, -2], "name": ["one", "two"]})
SHUFFLES = {
    "set_index": lambda data: data.set_index("id").reset_index(),
    "set_index of one partition": lambda data: data.repartition(npartitions=1).set_index("id").reset_index(),
    "time as the index": lambda data: data.set_index("time"),
    "shuffle": lambda data: data.shuffle("word").optimize(),
    "merge": lambda data: data.merge(spread(NAMES, 2), broadcast=False),
    "broadcast": lambda data: data.merge(spread(NAMES, 2), broadcast=True),
    "persisted shuffle": lambda data: data.shuffle("word").persist(),
    "drop_duplicates": lambda data: data.drop_duplicates(),
    "sample": lambda data: data.sample(frac=1.0, random_state=0),
    "sort with ties": lambda data: data.sort_values("hour"),
}


@pytest.mark.parametrize("shuffle", SHUFFLES)
def test_a_shuffled_frame_needs_an_order(one_thread, timed, shuffle):
    data = SHUFFLES[shuffle](spread(timed, 4))
    with pytest.raises(markova.Error, match="give `order`"):
        markova.dask.score(data, TRUTH, by="id")
    assert markova.dask.score(data, TRUTH, by="id", order="time") == pytest.approx(TRUTH.score(timed, by="id"))


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.sort_values(["id", "time"]).reset_index(drop=True),
        lambda data: data.set_index("time", sorted=True),
        lambda data: data.merge(NAMES),
        lambda data: data.persist(),
        lambda data: data[data.time >= 0].repartition(npartitions=3),
    ],
)
def test_a_frame_whose_order_is_promised_needs_none(one_thread, timed, change):
    assert markova.dask.score(change(spread(timed, 4)), TRUTH, by="id") == pytest.approx(TRUTH.score(timed, by="id"))


def test_further_missing_values_reach_the_workers(one_thread, timed):
    gaps = timed.time % 7 == 0
    data = spread(timed.assign(x=timed.x.mask(gaps, -999.0)), 4)
    expected = TRUTH.score(timed.assign(x=timed.x.mask(gaps)), by="id")
    assert markova.dask.score(data, TRUTH, by="id", na=-999) == pytest.approx(expected)


def test_order_serves_every_call_on_a_cluster(client, timed):
    with pytest.raises(markova.Error, match="give `order`"):
        markova.dask.score(SHUFFLES["merge"](spread(timed, 4)), TRUTH, by="id")
    data = spread(timed, 4).shuffle("word")
    options = {"by": "id", "order": ["hour", "time"]}
    fitted = markova.dask.fit(data, START, iterations=3, tolerance=0, **options)
    assert_same(fitted, START.fit(timed, by="id", iterations=3, tolerance=0))
    decoded = markova.dask.decode(data, TRUTH, **options).compute().sort_index()
    assert_array_equal(decoded.state, TRUTH.viterbi(timed, by="id"))


def test_an_order_that_decides_nothing_is_refused(one_thread, timed):
    data = spread(timed.assign(gaps=timed.time.where(timed.time != 7)), 4)
    assert markova.dask.score(data, TRUTH, by="id", order="hour") == pytest.approx(TRUTH.score(timed, by="id"))
    for order, message in [("hour", "several rows have id = -., hour = 0"), ("gaps", "missing"), ("tme", '"time"')]:
        with pytest.raises(markova.Error, match=message):
            markova.dask.score(data.shuffle("word"), TRUTH, by="id", order=order)


def test_terms_are_derived_on_the_workers(client, frame):
    timed = frame.assign(hour=np.arange(len(frame)) % 24)
    start = START.fit(timed, by="id", transitions_on="cycle(hour,24)", start_on="hour", iterations=1, tolerance=0)
    fitted = markova.dask.fit(spread(timed), start, by="id", iterations=2, tolerance=0)
    expected = start.fit(timed, by="id", iterations=2, tolerance=0)
    assert_allclose(fitted.training.history, expected.training.history, rtol=1e-11)
