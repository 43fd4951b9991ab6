"""Whatever has names is read by them, and labels, keys and dates keep their meaning."""

import collections
import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova
from markova import HMM

CHAIN = {"start": [0.6, 0.4], "transitions": [[0.9, 0.1], [0.3, 0.7]]}
PART = {"family": "gaussian", "columns": ["x", "y"], "means": [[0, 1], [9, 2]], "variances": [[1, 2], [3, 4]]}
MODEL = markova.Model(["low", "high"], **CHAIN, emissions=PART)
FRAME = pd.DataFrame({"y": [1.0, np.nan, 2.0], "x": [0.0, 8.0, 9.0]})
Row = collections.namedtuple("Row", ["y", "x"])

NAMED = {
    "Arrow": pa.Table.from_pandas(FRAME),
    "a batch of Arrow": pa.RecordBatch.from_pandas(FRAME),
    "named tuples": list(FRAME.itertuples()),
    "a named tuple of columns": Row(FRAME.y, FRAME.x),
    "dicts": FRAME.to_dict("records"),
    "rows of a frame": [row for _, row in FRAME.iterrows()],
    "masked rows": list(np.ma.masked_equal([[0.0, 1], [8, -9], [9, 2]], -9)),
    "masked records": np.ma.array(FRAME.fillna(-9).to_records(index=False), mask=[(0, 0), (1, 0), (0, 0)]),
}


@pytest.mark.parametrize("form", NAMED)
def test_named_rows_and_columns(form):
    assert MODEL.score(NAMED[form]) == MODEL.score(FRAME[["x", "y"]].to_numpy())


def test_a_stream_reads_a_named_tuple_by_name():
    assert_array_equal(MODEL.stream().push(Row(y=1.0, x=8.0)), MODEL.stream().push([8.0, 1.0]))


def test_labelled_parameters_are_put_in_order():
    states = ["high", "low"]
    part = PART | {
        "means": pd.DataFrame({"y": [2, 1], "x": [9, 0]}, states),
        "variances": pl.DataFrame({"y": [2, 4], "x": [1, 3]}),
    }
    transitions = pd.DataFrame([[0.7, 0.3], [0.1, 0.9]], states, states)
    start = pd.Series([0.4, 0.6], states)
    assert markova.Model(["low", "high"], start=start, transitions=transitions, emissions=part) == MODEL
    assert MODEL.replace(transitions=pd.DataFrame(CHAIN["transitions"])) == MODEL
    with pytest.raises(markova.ParameterError, match=r"start: the rows are labelled \['high', 'lo'\]"):
        MODEL.replace(start=start.rename({"low": "lo"}))


def test_log_likelihoods_by_name_and_under_a_mask():
    logs = pd.DataFrame({"high": [-9.0, -1.0], "low": [-1.0, -5.0]})
    assert MODEL.score(markova.LogLikelihoods(logs)) == MODEL.score(markova.LogLikelihoods(logs.to_numpy()[:, ::-1]))
    with pytest.raises(markova.Error, match="name one after each of the states"):
        MODEL.score(markova.LogLikelihoods(logs.add_prefix("p_")))
    hidden = np.ma.masked_equal([[-1.0, -2.0], [-9, -9]], -9)
    assert MODEL.score(markova.LogLikelihoods(hidden)) == MODEL.score(markova.LogLikelihoods([[-1, -2], [0, 0]]))


@pytest.fixture
def trial():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"site": np.repeat(["b", "a"], 60), "year": np.tile(np.repeat([2021, 2020], 30), 2)})
    frame["state"] = np.arange(120) // 10 % 2
    frame["y"] = random.normal(9.0 * frame.state)
    frame["arm"] = random.choice(["placebo", "low", "high"], 120)
    return frame


def test_by_takes_several_columns_and_levels_of_the_index(trial):
    expected = HMM(2, {"y": markova.Gaussian()}, restarts=2).fit(trial, lengths=[30] * 4)
    for X in (trial, trial.set_index("site"), trial.set_index(["year", "site"]), pl.from_pandas(trial)):
        hmm = HMM(2, {"y": markova.Gaussian()}, restarts=2).fit(X, by=["site", "year"])
        assert hmm.model_ == expected.model_
        assert hmm.score(X) == expected.score(trial, lengths=[30] * 4)
    assert hmm.decode(trial).sequence[0] == ("b", 2021)
    assert len(MODEL.score_sequences(FRAME, by=[7, "7.0", 7.0])) == 1
    with pytest.raises(markova.Error, match='is "NA" in row 2, which means missing'):
        MODEL.score(FRAME, by=["EU", "NA", "NA"])
    assert len(MODEL.score_sequences(FRAME, by=pd.Categorical(["EU", "NA", "NA"]))) == 2


def test_the_first_declared_level_is_the_reference(trial):
    levels = ["placebo", "low", "high"]
    declared = trial.astype({"arm": pd.CategoricalDtype(["unused", *levels])})
    for X in (declared, [declared[:50], declared[50:]], pl.from_pandas(trial).cast({"arm": pl.Enum(levels)})):
        model = HMM(1, {"y": markova.Gaussian(on="arm")}).fit(X).model_
        assert model.to_dict()["levels"] == {"arm": levels}


@pytest.mark.parametrize("kind", ["category", "Int64", "boolean", "int8[pyarrow]"])
def test_labels_come_back_in_their_own_type(trial, kind):
    labels = trial.state.astype(kind).mask(trial.index == 3)
    predicted = HMM().fit(trial.y, labels).predict(trial.y)
    assert predicted.dtype.kind == ("b" if kind == "boolean" else "i")
    assert_array_equal(predicted, trial.state)


def test_long_ids_keep_their_digits_beside_a_missing_one():
    ids = [2**60, 2**60 + 1, 2**60 + 2]
    parents = [None, *ids[:-1]]
    for given in (pd.array(parents, "Int64"), pl.Series(parents), pa.array(parents), [np.nan, *ids[:-1]]):
        assert MODEL.score(markova.Tree(FRAME, parent=given, node=ids)) == pytest.approx(MODEL.score(FRAME))


def test_dates_and_spans_are_days():
    rates = {"low": {"high": 0.2}, "high": {"low": 0.1}}
    model = markova.Model(["low", "high"], start=[1, 0], along="t", transition_rates=rates, emissions=PART)
    days = np.array([0, 1.5, 31])
    spans = pd.to_timedelta(days, "D")
    dates = pd.Timestamp("2024-02-28") + spans
    zoned = dates.tz_localize("UTC").tz_convert("Europe/Paris")
    objects = [datetime.timedelta(days=day) for day in days]
    for times in (spans, dates, zoned, dates.astype(str), list(dates.to_pydatetime()), objects, pl.Series(dates)):
        assert model.score({"x": FRAME.x, "y": FRAME.y, "t": times}) == pytest.approx(model.score(FRAME.assign(t=days)))
    with pytest.raises(markova.ObservationError, match="ISO 8601"):
        model.score(FRAME.assign(t=dates.strftime("%d/%m/%Y")))


def test_doubtful_words_are_refused_with_keywords_that_work(trial):
    trial["event"] = np.where(trial.state, "seizure", "None")
    with pytest.raises(markova.Error, match='give na="None" if it is missing, or literal="None" if it is a label'):
        HMM().fit(trial.y, trial.event)
    for hmm, y in [(HMM(literal="None"), trial.event), (HMM(), trial.event.astype("category"))]:
        assert hmm.fit(trial.y, y).classes_.tolist() == ["None", "seizure"]

    readings = trial[["y"]].astype(object).mask(trial.index.to_series() == 5, "?", axis=0)
    with pytest.raises(markova.Error, match='"y" holds numbers.*na="\\?"'):
        HMM().fit(readings)
    hmm = HMM(na="?", restarts=2).fit(readings)
    assert hmm.score(readings) == hmm.score(trial.y.mask(trial.index == 5))


def test_truth_values_get_a_bernoulli(trial):
    trial["flag"] = np.random.default_rng(1).random(120) < 0.3
    for X in (trial[["y", "flag"]], trial[["y", "flag"]].astype({"flag": "boolean"}).mask(np.eye(120, 2, dtype=bool))):
        hmm = HMM(restarts=2).fit(X)
        assert [part["family"] for part in hmm.model_.emissions] == ["gaussian", "bernoulli"]
        assert (hmm.predict(X) == trial.state).mean() > 0.95


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
def test_a_fit_cuts_dna_and_its_labels_at_gaps():
    rich, poor = "GCGCAGCCGT" * 5, "ATTAGATACA" * 5
    labels = ["rich"] * 60 + ["poor"] * 60
    whole = HMM().fit(rich + "N" * 20 + poor, labels)
    assert whole.model_ == HMM().fit([rich, poor], [labels[:50], labels[70:]]).model_
    assert HMM(gap="none").fit(rich + "N" * 20 + poor, labels).model_ != whole.model_


def test_results_as_frames(trial):
    trial.index = pd.date_range("2020-01-01", periods=120, freq="MS", name="month")
    hmm = HMM(2, {"y": markova.Gaussian()}, restarts=2).fit(trial)
    assert hmm.predict(trial, as_frame=True).state["2020-11-01"] == "state2"
    assert_array_equal(hmm.predict_proba(trial, as_frame=True)[["state1", "state2"]], hmm.predict_proba(trial))
    assert hmm.score_samples(trial, as_frame=True).index.equals(trial.index)
    assert hmm.decode(trial).loc[1, ["first", "last"]].tolist() == trial.index[[10, 19]].tolist()
    assert hmm.forecast(trial, 2).index.strftime("%Y-%m").tolist() == ["2030-01", "2030-02"]
    assert hmm.forecast(trial.set_axis(range(1900, 2140, 2)), 2).index.tolist() == [2140, 2142]


def test_the_estimator_forecasts_each_sequence(trial):
    hmm = HMM(2, {"y": markova.Gaussian()}, restarts=2).fit(trial[:115], by="site")
    forecasts = hmm.forecast(trial[:105], 2)
    assert forecasts.sequence.tolist() == ["b", "b", "a", "a"]
    assert_allclose(forecasts.y_mean[2:], hmm.model_.forecast(trial[60:105], 2).y_mean)


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
def test_rows_that_an_autoregression_cannot_score_are_nan(trial):
    trial.loc[40, "y"] = np.nan
    hmm = HMM(1, {"y": markova.Gaussian(order=2)}).fit(trial, by="site")
    scores = hmm.score_samples(trial)
    assert np.flatnonzero(np.isnan(scores)).tolist() == [0, 1, 41, 42, 60, 61]
    assert np.nansum(scores) == pytest.approx(hmm.score(trial))


def test_a_summary_tests_effects_as_least_squares_does(trial):
    trial["<b>"] = np.random.default_rng(2).normal(size=120)
    hmm = HMM(1, {"y": markova.Gaussian(on="<b>")}).fit(trial)
    table = hmm.summary().table.set_index("parameter")
    r = np.corrcoef(trial["<b>"], trial.y)[0, 1]
    assert table.z["effects"] == pytest.approx(r * np.sqrt(120 / (1 - r**2)), rel=1e-3)
    assert np.isnan(table.p["means"]) and "BIC" in str(hmm.summary()) and "<b>" not in hmm.summary()._repr_html_()
    trial["y"] += 1
    with pytest.raises(markova.Error, match="not those that were fitted"):
        hmm.summary()
