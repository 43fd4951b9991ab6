"""A model's operations, against enumeration, SciPy and the command line."""

import copy
import itertools
import pickle
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import markova

GROWTH = ("examples/models/us-growth.json", "examples/data/us-growth.csv")


@pytest.fixture
def growth():
    return markova.Model.load(GROWTH[0]), pd.read_csv(GROWTH[1])


def densities(model, X):
    (part,) = model.emissions
    return stats.norm.logpdf(X[:, np.newaxis], part["means"], np.sqrt(part["variances"])).sum(axis=2)


def enumerate_paths(model, X):
    """Every path, with its log probability together with the observations."""
    paths = np.array(list(itertools.product(range(3), repeat=len(X))))
    logs = np.log(model.start)[paths[:, 0]] + np.log(model.transitions)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, logs + densities(model, X)[np.arange(len(X)), paths].sum(axis=1)


def enumerate_posteriors(model, X):
    paths, logs = enumerate_paths(model, X)
    return np.einsum("p,pts->ts", np.exp(logs - np.logaddexp.reduce(logs)), np.eye(3)[paths])


SHORT = np.array([[1.0, 0], [2, 1], [4.5, 1], [4, 1], [1.5, 0], [2, 2]])


@pytest.mark.parametrize("backend", ["logspace", "scaled", "simd"])
@pytest.mark.parametrize("is_given", [False, True])
def test_the_questions_agree_with_enumeration(levels, backend, is_given):
    paths, logs = enumerate_paths(levels, SHORT)
    total, best = np.logaddexp.reduce(logs), np.argsort(-logs)[:4]
    posteriors = enumerate_posteriors(levels, SHORT)
    X = markova.LogLikelihoods(densities(levels, SHORT)) if is_given else SHORT
    with markova.settings(backend=backend):
        assert levels.score(X) == pytest.approx(total, rel=1e-12)
        assert_allclose(levels.posterior(X), posteriors, atol=1e-12)
        assert_array_equal([levels.viterbi(X), levels.beam_search(X, 3)], [paths[best[0]]] * 2)
        assert_array_equal(levels.posterior_path(X), posteriors.argmax(axis=1))
        assert_array_equal([path.states for path in levels.best_paths(X, 4)], paths[best])
        assert_allclose([path.log_probability for path in levels.best_paths(X, 4)], logs[best])
        assert levels.score_path(X, paths[77]) == pytest.approx(logs[77])
        assert levels.score_path(X, [levels.states[state] for state in paths[77]]) == pytest.approx(logs[77])
        assert_allclose(np.exp(levels.forward_lattice(X) + levels.backward_lattice(X) - total), posteriors, atol=1e-12)
        deltas, pointers = levels.viterbi_lattice(X)
        assert deltas[-1].max() == pytest.approx(logs.max())
        assert (pointers[0, 0], pointers[5, paths[best[0], 5]]) == (-1, paths[best[0], 4])
        moves = np.einsum("p,pti,ptj->ij", np.exp(logs - total), np.eye(3)[paths[:, :-1]], np.eye(3)[paths[:, 1:]])
        for actual, expected in zip(levels.expected_counts(X), (posteriors[0], moves, posteriors[-1]), strict=True):
            assert_allclose(actual, expected, atol=1e-12)
        assert_allclose(np.eye(3)[levels.sample_paths(X, 20_000, random_state=0)].mean(axis=0), posteriors, atol=0.015)


@pytest.mark.parametrize("lag", [0, 2])
def test_filtering_uses_only_the_rows_so_far(levels, lag):
    expected = [enumerate_posteriors(levels, SHORT[: step + lag + 1])[step] for step in range(6)]
    assert_allclose(levels.filter(np.vstack([SHORT, SHORT]), [6, 6], lag=lag), expected * 2, atol=1e-12)
    stream = levels.stream(lag=lag, decode=True)
    rows, path = [], []
    for row in SHORT:
        stream = pickle.loads(pickle.dumps(stream))
        rows.extend(stream.push(row))
        path.extend(stream.decided)
    assert_allclose([*rows, *stream.ending().smoothed], expected, atol=1e-12)
    assert [*path, *stream.ending().decided] == levels.viterbi(SHORT).tolist()
    assert (stream.steps, stream.log_likelihood) == (6, pytest.approx(levels.score(SHORT)))


def test_forecasts_and_predictive_densities(levels):
    filtered = levels.filter(SHORT)
    ahead = filtered @ np.linalg.matrix_power(levels.transitions, 2)
    assert_allclose(levels.filter(SHORT, ahead=2), ahead)
    assert_allclose(np.cumsum(levels.log_predictive(SHORT)), [levels.score(SHORT[: step + 1]) for step in range(6)])
    forecast = levels.forecast(SHORT, 2, [0.9]).iloc[1]
    assert_allclose(forecast[levels.states], ahead[-1])
    assert forecast["value1_mean"] == pytest.approx(ahead[-1] @ [0, 3, 6])
    assert ahead[-1] @ stats.norm.cdf(forecast["value1_q0.9"], [0, 3, 6], np.sqrt([1, 1, 2])) == pytest.approx(0.9)


def test_a_stream_takes_one_observation_in_any_form(trades):
    model, frame = trades
    stream = model.stream()
    for observations in (frame.iloc[0], frame.iloc[1].to_dict(), frame.iloc[2, :2].tolist(), frame.iloc[3:9]):
        stream.push(observations)
    assert_allclose(stream.filtered, model.filter(frame)[8])
    for bad in (-1, "many"):
        with pytest.raises(markova.ObservationError, match="position 10,") as caught:
            stream.push({"ret": 0, "trades": bad})
        assert (caught.value.position, stream.steps) == (10, 9)
    umbrella = markova.Model.load("examples/models/umbrella.json")
    stream = umbrella.stream()
    rows = [stream.push(word)[0] for word in ("umbrella", None, "none")]
    assert_allclose(rows, umbrella.filter(["umbrella", None, "none"]))
    stream.reset()
    assert stream.steps == 0


@pytest.fixture
def one_column(levels):
    return levels.replace(emissions={"family": "gaussian", "means": [0, 3, 6], "variances": [1, 1, 1]})


def test_a_stream_takes_an_array_of_numbers_as_it_takes_a_list(one_column):
    X = np.array([0.1, np.nan, 3.2, 5.9, 6.3, 0.4])
    for parts in ([X[:2], X[2:2], X[2:]], [X[::-1].copy()[::-1]], [X.tolist()]):
        stream = one_column.stream()
        assert_allclose(np.concatenate([stream.push(part) for part in parts]), one_column.filter(X))
    for bad in ([0.0, np.inf], np.array([0.0, np.inf])):
        with pytest.raises(markova.ObservationError, match="position 8") as caught:
            stream.push(bad)
        assert (caught.value.position, stream.steps) == (8, 6)


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize("keys", [[7, 3], ["b", "a"], [2.5, 1.5]])
def test_segments_keep_the_keys_of_their_sequences(one_column, library, keys):
    frame = library.DataFrame({"key": [keys[0]] * 3 + [keys[1]] * 2, "value": [0.0, 0.0, 6.0, 6.0, 6.0]})
    segments = one_column.decode(frame, by="key")
    assert isinstance(segments, library.DataFrame)
    assert list(segments["sequence"]) == [keys[0], keys[0], keys[1]]
    assert list(segments["label"]) == [one_column.states[0], one_column.states[2], one_column.states[2]]
    assert segments["sequence"].dtype == frame["key"].dtype
    assert one_column.decode(frame, by="key", min_length=9).shape == (0, 4)


def test_a_key_of_several_columns_keeps_their_types_in_polars(one_column):
    frame = pl.DataFrame({"site": [1, 1, 2], "animal": ["x", "x", "y"], "value": [0.0, 0.0, 6.0]})
    segments = one_column.decode(frame, by=["site", "animal"])
    assert segments["sequence"].struct.unnest().rows() == [(1, "x"), (2, "y")]


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "examples/models").glob("*.json")), ids=str)
def test_a_model_survives_a_file_a_dict_and_a_pickle(path, tmp_path):
    model = markova.Model.load(path)
    model.save(tmp_path / "copy.json.gz")
    copies = [markova.Model.load(tmp_path / "copy.json.gz"), markova.Model(**model.to_dict()), copy.deepcopy(model)]
    assert {*copies, pickle.loads(pickle.dumps(model)), model.replace(emissions=model.emissions)} == {model}


def test_bad_models_and_files_are_refused(levels, tmp_path):
    for keys, message in [
        ({"start": [0.5, 0.3, 0.1]}, "^start: the probabilities sum to 0.9"),
        ({"transitions": np.full((3, 3), np.nan)}, "^transitions: nan is not a finite number"),
        ({"transition": 1}, 'did you mean "transitions"'),
    ]:
        with pytest.raises(markova.ParameterError, match=message):
            levels.replace(**keys)
    with pytest.warns(markova.MarkovaWarning, match="rescaled") as caught:
        levels.replace(start=[0.33, 0.33, 0.33])
    assert caught[0].filename == __file__
    with pytest.raises(FileNotFoundError, match="absent.json"):
        markova.Model.load(tmp_path / "absent.json")
    with pytest.raises(FileNotFoundError, match="cannot write"):
        levels.save(tmp_path / "absent" / "model.json")
    with pytest.raises(markova.Error, match="not a model file"):
        markova.Model.load("README.md")


def test_requests_beyond_the_memory_are_errors(levels):
    for call in (
        lambda: levels.sample(10**15),
        lambda: levels.sample_paths(SHORT, 10**15),
        lambda: levels.best_paths(SHORT, 10**15),
        lambda: levels.stream(lag=10**15),
        lambda: markova.HMM(10**9).fit(SHORT),
    ):
        with pytest.raises(markova.Error):
            call()


def test_tables_are_those_of_the_command(growth, command):
    model, frame = growth
    expected = command("estimates", *GROWTH)
    actual = model.estimates(frame)
    assert list(actual) == list(expected)
    assert_allclose(actual[["estimate", "se", "lower", "upper"]], expected[["estimate", "se", "lower", "upper"]], 1e-5)
    assert actual.parameter.tolist() == expected.parameter.tolist()
    assert actual.state.isna().tolist() == expected.state.isna().tolist()
    assert_allclose(model.residuals(frame).growth, command("residuals", *GROWTH).growth, atol=1e-5)
    ordinary = model.residuals(pl.from_pandas(frame), ordinary=True)
    assert isinstance(ordinary, pl.DataFrame)
    assert_allclose(ordinary["growth"], command("residuals", *GROWTH, "--ordinary").growth, atol=1e-5)
    assert set(model.estimates(frame, fix="means").query("parameter == 'means'").note) == {"fixed"}


def test_residuals_keep_the_frames_index(trades):
    model, frame = trades
    residuals = model.residuals(frame, by="ticker")
    assert residuals.sequence.equals(frame.ticker.rename("sequence"))
    alone = model.residuals(frame[frame.ticker == "M"])
    pd.testing.assert_frame_equal(residuals.loc[alone.index].drop(columns="sequence"), alone.drop(columns="sequence"))


def test_covariates_act_on_the_chain_and_on_samples(growth):
    model, frame = growth
    keys = model.to_dict()
    weights = model.transitions * np.exp(np.array(keys["effects"]["rate"]) * (9 - keys["centres"]["rate"]))
    matrix = weights / weights.sum(axis=1, keepdims=True)
    assert_allclose(model.transitions_at({"rate": 9}), matrix)
    shares = model.stationary_distribution({"rate": 9})
    assert_allclose(shares @ matrix, shares)
    X, states = model.sample(covariates={"rate": np.full(100_000, 9.0)}, random_state=0)
    assert list(X) == ["growth", "rate"]
    assert states.mean() == pytest.approx(shares[1], abs=0.02)
    with pytest.raises(markova.Error, match="give covariates with the columns rate"):
        model.sample(10)


def test_a_model_with_an_end_stops_its_samples():
    model = markova.Model(1, start=[1], transitions=[[0.9]], end=[0.1], emissions={"family": "poisson", "rates": [2]})
    random = np.random.default_rng(0)
    assert np.mean([len(model.sample(random_state=random).X) for _ in range(2000)]) == pytest.approx(10, rel=0.07)


def test_decoding_and_scanning_a_genome(command):
    genome, model = markova.read_fasta("examples/data/Z69719.fa"), markova.Model.example("cpg")
    bed = ["sequence", "start", "end", "label"]
    segments = model.decode(genome)
    expected = command("decode", "examples/models/cpg.json", "examples/data/Z69719.fa", names=bed)
    assert segments.to_dict("list") == expected.to_dict("list")
    truth = pd.DataFrame({"sequence": "Z69719.1", "start": [15_800, 30_000], "end": [16_000, 30_100]})
    agreement = markova.evaluate(segments, truth, only="island").iloc[0]
    assert (agreement.truth, agreement.calls, agreement.f1) == (2, 2, 0.5)

    hits = markova.scan(markova.read_motifs("examples/data/motifs.jaspar"), genome, p_values=True)
    expected = command("scan", "examples/data/motifs.jaspar", "examples/data/Z69719.fa", "--p-value", names=list(hits))
    assert len(hits) > 0
    pd.testing.assert_frame_equal(hits, expected, rtol=1e-3)
    (letters,) = genome.values()
    windows = model.scan(letters, 200, step=5000, strand="+")
    scores = [model.score(letters[start : start + 200]) / np.log(2) + 400 for start in windows.start]
    assert_allclose(windows.bits, scores, atol=1e-6)


def texts(figure):
    return {element.text.strip() for element in ElementTree.fromstring(figure._repr_svg_()).iter() if element.text}


def test_plots_are_those_of_the_command(growth, command, tmp_path):
    model, frame = growth
    for options, flags in [
        ({"kind": "residuals"}, ["--residuals"]),
        ({"kind": "histogram"}, ["--histogram"]),
        ({"against": "rate"}, ["--against=rate"]),
        (
            {"time": "quarter", "only": "recession", "rows": slice(10, 99)},
            ["--time=quarter", "--only=recession", "--region=11-99"],
        ),
    ]:
        command("plot", *GROWTH, *flags, "--title=Growth", "-o", tmp_path / "expected.svg")
        model.plot(frame, title="Growth", **options).save(tmp_path / "actual.svg")
        assert (tmp_path / "actual.svg").read_text() == (tmp_path / "expected.svg").read_text()
    with pytest.raises(markova.Error, match="no label"):
        model.plot(frame, only="boom")


def test_every_kind_of_input_is_drawn(levels, trades):
    X = levels.sample(300, random_state=0).X
    X[5] = np.nan
    assert {"value1", "value2", "Posterior of low"} <= texts(levels.plot(X))
    assert "Posterior of low" in texts(levels.plot(markova.LogLikelihoods(densities(levels, X[6:]))))
    assert "position in M" in texts(trades[0].plot(trades[1], by="ticker", sequence="M"))
    assert "G+C (%)" in texts(markova.Model.example("cpg").plot(markova.read_fasta("examples/data/Z69719.fa")))
    comparison = levels.compare(X)
    assert {"logspace", "scaled"} <= set(comparison.strategy)


def test_a_users_text_stays_text_in_a_notebook():
    name = '</text><script>alert("a,b")</script>'
    frame = pd.DataFrame({name: [0.0, 0.1, 0.3, 5, 5.2, 5.5] * 5, "label": ["<b>", "<b>", "<b>", "&", "&", "&"] * 5})
    hmm = markova.HMM(emissions={name: markova.Gaussian()}).fit(frame, "label")
    assert {"<b>", "&"} <= texts(hmm.model_)
    assert {name, "<i>"} <= texts(hmm.plot(frame, title="<i>"))
    page = ElementTree.fromstring(f"<div>{hmm._repr_html_()}</div>")
    assert [element.tag.rpartition("}")[2] for element in page] == ["pre", "svg"]
    assert not [element for element in page.iter() if element.tag.endswith("script")]
