"""Fitting with markova.HMM, against the command line and inside scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import markova
from markova import HMM


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A column for every family, which all switch with one hidden state."""
    random = np.random.default_rng(0)
    state = np.repeat(np.arange(12) % 2, 25)
    frame = pd.DataFrame({"id": np.repeat(["a", "b"], 150), "state": np.where(state, "up", "down")})
    frame["x"], frame["site"] = random.normal(size=300), random.choice(["east", "north", "west"], 300)
    frame["real"] = random.standard_t(5, 300) + 4 * state + 0.5 * frame.x
    frame["other"] = random.normal(-2 * state) + 0.5 * frame.real
    frame["positive"] = random.gamma(3 + 9 * state)
    frame["rain"] = frame.positive * (random.random(300) > 0.2)
    frame["share"] = random.beta(2 + 9 * state, 5)
    frame["angle"] = random.vonmises(2 * state, 4)
    frame["tries"] = random.integers(5, 20, 300)
    frame["hits"] = random.binomial(frame.tries, random.beta(2 + 9 * state, 5))
    frame["misses"] = frame.tries - frame.hits
    frame["flag"] = (random.random(300) < 0.1 + 0.8 * state).astype(int)
    frame["word"] = np.where(random.random(300) < 0.1 + 0.8 * state, "sun", random.choice(["fog", "hail"], 300))
    path = tmp_path_factory.mktemp("table") / "table.csv"
    frame.to_csv(path, index=False)
    return frame, path


CASES = {
    "--emit categorical:word --order 1": {"emissions": {"word": markova.Categorical(order=1)}},
    "--emit gaussian:real,other --covariance full": {"emissions": {("real", "other"): markova.Gaussian("full")}},
    "--emit gaussian_mixture:real --components 2": {"emissions": {"real": markova.GaussianMixture(2)}},
    "--emit student_t:real --emit poisson:hits": {"emissions": {"real": markova.StudentT(), "hits": markova.Poisson()}},
    "--emit gamma:positive,rain": {"emissions": {("positive", "rain"): markova.Gamma()}},
    "--emit lognormal:positive --emit weibull:rain": {
        "emissions": {"positive": markova.Lognormal(), "rain": markova.Weibull()}
    },
    "--emit exponential:positive --emit beta:share": {
        "emissions": {"positive": markova.Exponential(), "share": markova.Beta()}
    },
    "--emit von_mises:angle --emit bernoulli:flag": {
        "emissions": {"angle": markova.VonMises(), "flag": markova.Bernoulli()}
    },
    "--emit wrapped_cauchy:angle --stationary": {"emissions": {"angle": markova.WrappedCauchy()}, "stationary": True},
    "--emit binomial:hits/tries": {"emissions": {"hits": markova.Binomial("tries")}},
    "--emit beta_binomial:hits/20": {"emissions": {"hits": markova.BetaBinomial(20)}},
    "--emit multinomial:hits,misses --pseudocount 2": {
        "emissions": {("hits", "misses"): markova.Multinomial()},
        "pseudocount": 2,
    },
    "--emit negative_binomial:hits~x --exposure tries": {
        "emissions": {"hits": markova.NegativeBinomial(on="x", exposure="tries")}
    },
    "--emit poisson:hits --zeros hits": {"emissions": {"hits": markova.Poisson(zeros=True)}},
    "--emit gaussian:real~x+site --share effects.site,variances --transitions-on x": {
        "emissions": {"real": markova.Gaussian(on=["x", "site"], shared=["effects.site", "variances"])},
        "transitions_on": "x",
    },
    "--emit gaussian:real --order 2 --about-means --seed 3 --restarts 4": {
        "emissions": {"real": markova.Gaussian(order=2, about_means=True)},
        "random_state": 3,
        "restarts": 4,
    },
    "--emit gaussian:real --topology left-to-right --end": {
        "emissions": {"real": markova.Gaussian()},
        "topology": "left-to-right",
        "end": True,
    },
}


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
@pytest.mark.parametrize("flags", CASES)
def test_a_fit_is_that_of_the_command(table, command, tmp_path, flags):
    frame, path = table
    figures = command("fit", path, "--by=id", "--states=2", *flags.split(), "-o", tmp_path / "model.json").iloc[0]
    hmm = HMM(2, **CASES[flags]).fit(frame, by="id")
    assert hmm.model_ == markova.Model.load(tmp_path / "model.json")
    assert (hmm.fit_.n_parameters, hmm.fit_.status) == (figures.parameters, figures.status)
    assert_allclose([hmm.score(frame), hmm.fit_.bic], [figures.log_likelihood, figures.bic], rtol=1e-6)
    assert clone(hmm).fit(pl.from_pandas(frame), by="id").model_ == hmm.model_


def test_a_range_of_states_keeps_the_best_by_bic(command, tmp_path):
    figures = command("fit", "examples/data/nile.csv", "--states=1..3", "--emit=gaussian:volume", "-o", tmp_path / "m")
    hmm = HMM(range(1, 4)).fit(pd.read_csv("examples/data/nile.csv").volume)
    assert_allclose([fit.bic for fit in hmm.fits_], figures.bic, rtol=1e-6)
    assert hmm.model_ == markova.Model.load(tmp_path / "m")
    assert "3 states" in hmm.plot_history().svg


def test_a_fit_finds_the_truth(levels):
    X, states = levels.sample(20_000, random_state=0)
    hmm = HMM(n_states=3, emissions=markova.Gaussian(), random_state=0).fit(X, lengths=[5000] * 4)
    assert_allclose(hmm.model_.emissions[0]["means"], levels.emissions[0]["means"], atol=0.1)
    assert (hmm.predict(X) == states).mean() > 0.95
    assert_array_equal(hmm.predict_proba(X), hmm.model_.posterior(X))
    assert_array_equal(hmm.filter(X), hmm.model_.filter(X))
    assert hmm.score_samples(X).sum() == pytest.approx(hmm.score(X))
    assert pickle.loads(pickle.dumps(hmm)).score(X) == hmm.score(X)


def test_the_columns_of_an_array_go_by_order_or_by_index(table):
    frame, _ = table
    expected = HMM(2, {"real": markova.Gaussian(on="x"), "hits": markova.Poisson()}).fit(frame).score(frame)
    in_order, shuffled = frame[["real", "hits", "x"]].to_numpy(), frame[["x", "flag", "hits", "real"]].to_numpy()
    for X, emissions in [
        (in_order, {"real": markova.Gaussian(on="x"), "hits": markova.Poisson()}),
        (in_order, [markova.Gaussian(on=2), markova.Poisson()]),
        (shuffled, {3: markova.Gaussian(on=0), 2: markova.Poisson()}),
    ]:
        assert HMM(2, emissions).fit(X).score(X) == pytest.approx(expected)


def test_by_is_remembered_and_is_no_observation(trades):
    _, frame = trades
    hmm = HMM(2).fit(frame, by="ticker")
    assert hmm.model_.columns == ["ret", "trades"]
    assert hmm.score(frame) == hmm.model_.score(frame, by="ticker") > hmm.model_.score(frame) + 10
    assert_array_equal(hmm.predict(frame), hmm.model_.viterbi(frame, by="ticker"))
    assert hmm.residuals(frame).position.max() == 400


def test_labels_are_counted_and_predicted(table, command, tmp_path):
    frame, path = table
    command("fit", path, "--by=id", "--labels=state", "--emit=gaussian:real", "-o", tmp_path / "model.json")
    hmm = HMM().fit(frame[["id", "state", "real"]], "state", by="id")
    assert hmm.model_ == markova.Model.load(tmp_path / "model.json")
    assert_allclose(hmm.model_.emissions[0]["means"][:, 0], frame.groupby("state").real.mean())
    assert (hmm.predict(frame) == frame.state).mean() > 0.95

    y = np.where(frame.state == "up", 10, 2)
    hmm = HMM({10: 2, 2: 1}).fit(frame[["real"]], y)
    assert (hmm.classes_[hmm.predict_proba(frame).argmax(axis=1)] == y).mean() > 0.95
    assert hmm.predict(frame).dtype == y.dtype
    assert (HMM().fit(frame.real, np.where(frame.index % 20, np.nan, y)).predict(frame) == y).mean() > 0.95


def test_a_tagger_meets_new_words():
    sentences = [["the", "dog", "runs"], ["a", "cat", "sleeps"], ["the", "cat", "runs", "off"]]
    tags = [["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB"], ["DET", "NOUN", "VERB", "PART"]]
    hmm = HMM(emissions=markova.Categorical()).fit(sentences, tags)
    assert hmm.predict([["the", "emu", "runs"]])[0].tolist() == ["DET", "NOUN", "VERB"]


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
def test_strings_are_letters_or_words_or_else_refused():
    def symbols(X, **options):
        return HMM(1, markova.Categorical(**options)).fit(X).model_.emissions[0]["symbols"]

    assert symbols(["ACCA", "GGTNAC"]) == symbols("acgtn" * 3) == list("ACGT")
    assert symbols("Hello, é") == [" ", ",", "H", "e", "l", "o", "é"]
    assert symbols(["sun", "none", "sun", "sun"]) == ["none", "sun"]
    assert symbols([10, 2, 2.0, np.nan]) == ["2", "10"]
    assert symbols(["HHT", "THT"], symbols="HT") == ["H", "T"]
    with pytest.raises(markova.Error, match="could be the words of one sequence"):
        symbols(["HHT", "THT"])


def test_a_given_model_keeps_what_is_fixed(levels):
    X = levels.sample(2000, random_state=0).X + 0.5
    fitted = levels.fit(X, fix=["transitions", "means:low"], iterations=5, tolerance=0)
    assert_array_equal(fitted.transitions, levels.transitions)
    assert (fitted.emissions[0]["means"] == levels.emissions[0]["means"]).all(axis=1).tolist() == [True, False, False]
    assert len(fitted.training.history) == 6
    with pytest.warns(markova.MarkovaWarning, match="iterations ran out"):
        levels.fit(X, iterations=2)


def test_scikit_learns_tools(levels, trades):
    X = levels.sample(1500, random_state=0).X
    pipeline = make_pipeline(StandardScaler(), HMM(emissions=markova.Gaussian(), restarts=3))
    with pytest.raises(NotFittedError):
        pipeline[-1].predict(X)
    with pytest.raises(NotFittedError):
        check_is_fitted(pipeline)
    grid = {"hmm__n_states": [1, 2, 3], "hmm__emissions__covariance": ["spherical", "diagonal"]}
    search = GridSearchCV(pipeline, grid, cv=KFold(3), error_score="raise").fit(X)
    assert search.best_params_ == {"hmm__n_states": 3, "hmm__emissions__covariance": "diagonal"}
    assert search.predict_proba(X).shape == (1500, 3)
    assert "Gaussian" in search._repr_html_()
    assert pipeline.fit_predict(X, hmm__lengths=[500, 1000]).shape == (1500,)

    search = GridSearchCV(HMM(restarts=3), {"n_states": [1, 3]}, cv=3, n_jobs=2, error_score="raise")
    assert search.fit(np.split(X, 6)).best_params_ == {"n_states": 3}
    frame = trades[1]
    hmm = HMM(emissions={"ret": markova.StudentT(), "trades": markova.Poisson()}, by="ticker", restarts=2)
    search = GridSearchCV(hmm, {"n_states": [1, 2]}, cv=GroupKFold(3), error_score="raise")
    assert search.fit(frame, groups=frame.ticker).best_params_ == {"n_states": 2}
    assert repr(clone(HMM(3, markova.Poisson(zeros=True)))) == "HMM(n_states=3, emissions=Poisson(zeros=True))"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_states": 0}, "n_states must be at least 1"),
        ({"n_states": 2.5}, "whole number"),
        ({"emissions": markova.Gaussian}, "must be a family"),
        ({"emissions": "gaussian"}, "must be a family"),
        ({"emissions": {"rael": markova.Gaussian()}}, 'did you mean "real"'),
        ({"emissions": {"real": markova.Poisson()}}, 'position 1, column "real": .* is not a count'),
        ({"emissions": {"word": markova.Gaussian()}}, "is not a number"),
        ({"emissions": {"real": markova.Gaussian("round")}}, "no covariance"),
        ({"emissions": {"real": markova.Gaussian(shared="rates")}}, "shared"),
        ({"emissions": {"real": markova.Gaussian("tied"), "x": markova.Gaussian()}}, "one form of covariance"),
        ({"emissions": {"real": markova.Gaussian(), ("real", "x"): markova.StudentT()}}, "count twice"),
        ({"emissions": None}, "is text, and others are numbers"),
        ({"topology": "ring"}, "no topology"),
        ({"tolerance": -1}, "tolerance"),
        ({"fix": "means"}, "begin from a model"),
        ({"init": markova.Model(1, start=[1], transitions=[[1]])}, "init brings its own"),
    ],
)
def test_bad_options_are_refused(table, options, message):
    with pytest.raises((markova.Error, TypeError), match=message):
        HMM(**{"emissions": {"real": markova.Gaussian()}, **options}).fit(table[0])


def test_lengths_in_the_place_of_labels_are_refused(levels):
    X = levels.sample(100, random_state=0).X
    for call in (HMM().fit, HMM().fit(X).score):
        with pytest.raises(markova.Error, match="go in lengths="):
            call(X, [40, 60])


@pytest.mark.parametrize("classes", [[0, 1], [2, 10], ["a", "b"], [False, True], [-1.5, 0.25]])
@pytest.mark.parametrize("options", [{}, {"topology": "left-to-right"}])
def test_classes_are_sorted_whatever_the_order_of_the_states(classes, options):
    second = np.repeat([1, 0], 100)
    X, y = np.random.default_rng(0).normal(-5.0 * second), np.array(classes)[second]
    hmm = pickle.loads(pickle.dumps(HMM(**options).fit(X, y)))
    assert hmm.classes_.tolist() == classes
    assert_allclose(hmm.predict_proba(X)[:, 1], second, atol=0.1)
    assert (hmm.filter(X)[:, 1].round() == second).mean() > 0.95
    assert_array_equal(hmm.predict(X), y)


def test_a_series_in_another_order_than_the_data_is_refused():
    data = pd.DataFrame({"x": [0.1, 0.3, 5.0, 5.2, 0.2, 5.1], "tag": list("aabbab")})
    with pytest.raises(markova.Error, match="in another order"):
        markova.HMM().fit(data[["x"]], data["tag"][::-1])


@pytest.mark.parametrize("weights", [[0, 0], [1, -1], [1, 1e300]])
def test_scoring_refuses_the_weights_that_fitting_does(weights):
    sequences = [np.array([0.1, 0.3, 5.0, 5.2]), np.array([0.2, 5.1, 4.9])]
    with pytest.raises(markova.Error, match="weight"):
        markova.HMM(1).fit(sequences).score(sequences, sample_weight=weights)
