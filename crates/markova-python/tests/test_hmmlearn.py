"""markova.hmmlearn against hmmlearn itself, from the same parameters."""

import copy
import inspect
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hmmlearn import base as their_base
from hmmlearn import hmm as theirs
from hmmlearn import utils as their_utils
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold

import markova
from markova.hmmlearn import base as our_base
from markova.hmmlearn import hmm as ours
from markova.hmmlearn import utils as our_utils

STATES, MIX, FEATURES = 3, 2, 4
FORMS = ["spherical", "diag", "full", "tied"]
KINDS = ["Categorical", "Multinomial", "Poisson", *(f"{kind} {form}" for kind in ("Gaussian", "GMM") for form in FORMS)]
# One sequence is long enough to be cut into lanes, and the short ones run side by side.
LENGTHS = [12_000, 1, 2, *range(20, 60)]
PARAMETERS = ["startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_", "covars_"]


def close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-7, atol=1e-10)


def covariances(random, form, leading):
    if form in ("spherical", "diag"):
        return random.uniform(0.5, 2, leading + (FEATURES,) * (form == "diag"))
    factors = random.normal(0, 0.5, (*leading[: len(leading) - (form == "tied")], FEATURES, FEATURES))
    return factors @ factors.swapaxes(-1, -2) + np.eye(FEATURES)


def make(library, kind, seed=0, subclass=lambda parent: parent, **arguments):
    random = np.random.default_rng(seed)
    name, _, form = kind.partition(" ")
    leading = (STATES, MIX) if name == "GMM" else (STATES,)
    arguments |= {"covariance_type": form} if form else {}
    arguments |= {"GMM": {"n_mix": MIX}, "Multinomial": {"n_trials": 7}}.get(name, {})
    model = subclass(getattr(library, name + "HMM"))(STATES, **{"init_params": "", **arguments})
    model.startprob_ = random.dirichlet([3] * STATES)
    model.transmat_ = 0.3 * random.dirichlet([3] * STATES, STATES) + 0.7 * np.eye(STATES)
    if form:
        model.means_ = random.normal(0, 1.5, (*leading, FEATURES))
        model.covars_ = covariances(random, form, leading)
    elif name == "Poisson":
        model.lambdas_ = random.uniform(0.5, 9, (STATES, FEATURES))
    else:
        model.emissionprob_ = random.dirichlet([2] * FEATURES, STATES)
    if name == "GMM":
        model.weights_ = random.dirichlet([5] * MIX, STATES)
    return model


def data(kind, steps=sum(LENGTHS)):  # noqa: B008
    return make(ours, kind).sample(steps, random_state=1)[0]


def assert_same_parameters(ported, other):
    for name in PARAMETERS:
        if name == "covars_" and type(other).__name__ == "GaussianHMM" and other.covariance_type == "spherical":
            # hmmlearn gives a fitted spherical model a matrix for each state and feature.
            close(ported.covars_, other.covars_[:: len(other.covars_) // STATES])
        elif hasattr(other, name):
            close(getattr(ported, name), getattr(other, name))


def fit_both(kind, lengths=LENGTHS, **arguments):
    X = data(kind, sum(lengths))
    ported, other = (make(lib, kind, 1, n_iter=4, tol=-np.inf, **arguments).fit(X, lengths) for lib in (ours, theirs))
    close(ported.monitor_.history, other.monitor_.history)
    assert_same_parameters(ported, other)


@pytest.mark.parametrize("kind", KINDS)
def test_scores_paths_and_posteriors_are_hmmlearns(kind):
    ported, other, X = make(ours, kind), make(theirs, kind), data(kind)
    close(ported.score(X, LENGTHS), other.score(X, LENGTHS))
    close(ported.score(X), other.score(X))
    for mine, expected in zip(ported.score_samples(X, LENGTHS), other.score_samples(X, LENGTHS), strict=True):
        close(mine, expected)
    log_probability, path = other.decode(X, LENGTHS)
    close(ported.decode(X, LENGTHS)[0], log_probability)
    assert_array_equal(ported.decode(X, LENGTHS)[1], path)
    assert_array_equal(ported.predict(X, LENGTHS), path)
    assert_array_equal(ported.decode(X, LENGTHS, "map")[1], other.decode(X, LENGTHS, "map")[1])
    close(ported._compute_log_likelihood(X), other._compute_log_likelihood(X))
    close(ported.get_stationary_distribution(), other.get_stationary_distribution())
    if not kind.startswith("GMM"):
        close([ported.aic(X), ported.bic(X, LENGTHS)], [other.aic(X), other.bic(X, LENGTHS)])


@pytest.mark.parametrize("kind", KINDS)
def test_iterations_are_hmmlearns(kind):
    # This is the prior that stands for maximum likelihood; see the test of its default below.
    fit_both(kind, **({"covars_prior": -(FEATURES + 2) / 2} if kind == "GMM spherical" else {}))


@pytest.mark.parametrize("kind", KINDS)
def test_iterations_under_priors_are_hmmlearns(kind):
    random = np.random.default_rng(5)
    name, _, form = kind.partition(" ")
    priors = {"startprob_prior": random.uniform(1, 4, STATES), "transmat_prior": random.uniform(0.5, 9, (STATES,) * 2)}
    if name == "Categorical":
        priors["emissionprob_prior"] = random.uniform(0.5, 20, (STATES, FEATURES))
    if name == "Gaussian":
        scale = 9 * covariances(random, "diag" if form == "spherical" else form, (STATES,))
        priors |= {"means_prior": random.normal(size=(STATES, FEATURES)), "means_weight": 6.0}
        priors |= {"covars_prior": scale, "covars_weight": 11.0}
    if name == "GMM":
        spreads = 9 * covariances(random, form, (STATES, MIX))
        priors |= {"weights_prior": random.uniform(1, 9, MIX), "means_weight": random.uniform(1, 9, MIX)}
        priors |= {"means_prior": random.normal(size=(STATES, MIX, FEATURES)), "covars_prior": spreads}
        priors["covars_weight"] = 7.0
    fit_both(kind, [300, 200], **priors)


@pytest.mark.parametrize(
    ("kind", "params"),
    [("Categorical", "e"), ("Poisson", "st"), ("Gaussian full", "sm"), ("Gaussian diag", "tm"), ("GMM tied", "wc")],
)
def test_only_the_named_parameters_change(kind, params):
    fit_both(kind, [500], params=params)


def test_the_monitor_stops_at_the_same_iteration(capsys):
    X = data("Gaussian diag", 600)
    ported, other = (make(lib, "Gaussian diag", 1, n_iter=200, tol=0.05, verbose=True).fit(X) for lib in (ours, theirs))
    assert 2 < ported.monitor_.iter == other.monitor_.iter < 200
    assert ported.monitor_.converged
    lines = np.loadtxt(capsys.readouterr().err.splitlines())
    assert_allclose(lines[: len(lines) // 2], lines[len(lines) // 2 :], atol=1e-7)


@pytest.mark.parametrize("name", ["BaseHMM", "CategoricalHMM", "MultinomialHMM", "GaussianHMM", "GMMHMM", "PoissonHMM"])
def test_the_arguments_are_hmmlearns(name):
    def signature(function):
        return [(entry.name, entry.kind, entry.default) for entry in inspect.signature(function).parameters.values()]

    ported, other = getattr(ours, name), getattr(their_base if name == "BaseHMM" else theirs, name)
    for method in [
        "__init__",
        "fit",
        "score",
        "score_samples",
        "decode",
        "predict",
        "predict_proba",
        "sample",
        "aic",
        "bic",
    ]:
        assert signature(getattr(ported, method)) == signature(getattr(other, method))


@pytest.mark.parametrize("kind", KINDS)
def test_a_fit_from_scratch_is_as_good_as_hmmlearns_usual_one(kind):
    X = data(kind, 1500)

    def median_score(library):
        name, _, form = kind.partition(" ")
        arguments = ({"covariance_type": form} if form else {}) | ({"n_mix": MIX} if name == "GMM" else {})
        models = (getattr(library, name + "HMM")(STATES, n_iter=20, random_state=at, **arguments) for at in range(5))
        return np.median([model.fit(X).score(X) for model in models])

    assert median_score(ours) > median_score(theirs) - 0.01 * len(X)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model(kind):
    """hmmlearn's next iteration, from the true parameters, stays close to them."""
    truth = make(theirs, kind)
    X, states = make(ours, kind).sample(60_000, random_state=3)
    assert X.dtype.kind == truth.sample(2)[0].dtype.kind
    moves = np.zeros((STATES, STATES))
    np.add.at(moves, (states[:-1], states[1:]), 1)
    assert_allclose(moves / moves.sum(axis=1, keepdims=True), truth.transmat_, atol=0.02)
    fitted = make(theirs, kind, n_iter=1).fit(X)
    for name in ("emissionprob_", "lambdas_", "weights_", "means_", "_covars_" if "Gaussian" in kind else "covars_"):
        if hasattr(truth, name):
            actual, expected = getattr(fitted, name), getattr(truth, name)
            assert_allclose(actual[:, 0] if actual.ndim > expected.ndim else actual, expected, atol=0.15, rtol=0.05)


def test_a_seed_repeats_a_sample_and_a_fit():
    model = make(ours, "Gaussian full")
    assert_array_equal(model.sample(50, 4)[0], model.sample(50, np.random.RandomState(4))[0])
    assert model.sample(5, currstate=2)[1][0] == 2
    X = data("Gaussian full", 9000)
    first, second = (ours.GaussianHMM(3, random_state=7).fit(X) for _ in range(2))
    assert_array_equal(first.means_, second.means_)


def exponential(base, seen):
    class ExponentialHMM(base.BaseHMM):
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.rates_ = np.array([0.5, 3.0])

        def _get_n_fit_scalars_per_param(self):
            return {"s": 1, "t": 2, "r": 2}

        def _compute_log_likelihood(self, X):
            return np.log(self.rates_) - X * self.rates_

        def _generate_sample_from_state(self, state, random_state):
            return [random_state.exponential(1 / self.rates_[state])]

        def _initialize_sufficient_statistics(self):
            return super()._initialize_sufficient_statistics() | {"weight": 0, "sum": 0}

        def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, fwdlattice, bwdlattice):
            super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors, fwdlattice, bwdlattice)
            seen.extend([lattice, posteriors, fwdlattice, bwdlattice, stats["nobs"]])
            stats["weight"] += posteriors.sum(axis=0)
            stats["sum"] += X[:, 0] @ posteriors

        def _do_mstep(self, stats):
            super()._do_mstep(stats)
            self.rates_ = stats["weight"] / stats["sum"]

    return ExponentialHMM


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_a_subclass_gets_what_hmmlearn_gives_its_hooks(implementation):
    X = np.random.default_rng(0).exponential(np.repeat([2, 0.2, 2, 0.2], 100))[:, np.newaxis]
    models, seen = [], ([], [])
    for base, heard in zip((our_base, their_base), seen, strict=True):
        model = exponential(base, heard)(2, n_iter=5, params="str", init_params="", implementation=implementation)
        model.startprob_, model.transmat_ = [0.4, 0.6], [[0.8, 0.2], [0.3, 0.7]]
        models.append(model.fit(X, [250, 1, 149]))
    for actual, expected in zip(*seen, strict=True):
        close(actual, expected)
    close(models[0].rates_, models[1].rates_)
    assert_same_parameters(*models)
    close(models[0].bic(X), models[1].bic(X))
    assert_array_equal(models[0].predict(X), models[1].predict(X))
    drawn, states = models[0].sample(4000, random_state=0)
    assert_allclose([drawn[states == state].mean() for state in (0, 1)], 1 / models[0].rates_, rtol=0.1)


@pytest.mark.parametrize("kind", ["Gaussian diag", "Gaussian full", "Poisson", "Categorical"])
@pytest.mark.parametrize("hook", ["density", "statistics", "step"])
def test_a_ready_model_calls_the_hooks_that_a_subclass_overrides(kind, hook):
    def subclass(parent):
        class Tempered(parent):
            def _compute_log_likelihood(self, X):
                return 0.5 * make_plain(self)._compute_log_likelihood(X)

        class Weighted(parent):
            def _accumulate_sufficient_statistics(self, stats, X, lattice, posteriors, forward, backward):
                weights = np.linspace(0.5, 2, len(X))[:, np.newaxis]
                super()._accumulate_sufficient_statistics(stats, X, lattice, posteriors * weights, forward, backward)

        class Shrunk(parent):
            def _do_mstep(self, stats):
                stats["obs"] = 0.9 * stats["obs"] + 0.5
                super()._do_mstep(stats)

        def make_plain(model):
            plain = copy.copy(model)
            plain.__class__ = parent
            return plain

        return {"density": Tempered, "statistics": Weighted, "step": Shrunk}[hook]

    X = data(kind, 500)
    ported, other = (make(lib, kind, 1, subclass, n_iter=3, tol=-np.inf).fit(X, [200, 300]) for lib in (ours, theirs))
    assert_same_parameters(ported, other)
    close(ported.score(X), other.score(X))
    assert ported.score(X) != pytest.approx(make(ours, kind, 1, n_iter=3, tol=-np.inf).fit(X, [200, 300]).score(X))


def test_the_helpers_are_hmmlearns():
    for name, axis in (("normalize", None), ("normalize", 1), ("log_normalize", 1), ("log_normalize", None)):
        arrays = [np.array([[1.0, 3, 4], [0, 0, 0]]) for _ in range(2)]
        for module, array in zip((our_utils, their_utils), arrays, strict=True):
            getattr(module, name)(array, axis)
        close(*arrays)


class TestWhereTheAnswersDiffer:
    def test_map_gives_the_log_probability_of_its_path(self):
        model, X = make(ours, "Categorical"), data("Categorical", 300)
        log_probability, path = model.decode(X, algorithm="map")
        factors = [
            model.startprob_[path[0]],
            *model.transmat_[path[:-1], path[1:]],
            *model.emissionprob_[path, X[:, 0]],
        ]
        close(log_probability, np.log(factors).sum())
        assert make(theirs, "Categorical").decode(X, algorithm="map")[0] > 0

    def test_every_state_of_a_mixture_has_weights_to_count(self):
        ported, other, X = make(ours, "GMM diag"), make(theirs, "GMM diag"), data("GMM diag", 100)
        free = STATES - 1 + STATES * (STATES - 1) + STATES * (MIX - 1) + 2 * STATES * MIX * FEATURES
        close(ported.aic(X), -2 * other.score(X) + 2 * free)
        close(ported.aic(X) - other.aic(X), 2 * (STATES - 1) * (MIX - 1))

    def test_a_spherical_mixture_has_no_prior_by_default(self):
        X = data("GMM spherical", 300)
        ported, other = (make(lib, "GMM spherical", n_iter=1).fit(X) for lib in (ours, theirs))
        close(ported.covars_, make(theirs, "GMM spherical", n_iter=1, covars_prior=-(FEATURES + 2) / 2).fit(X).covars_)
        assert (other.covars_ < 0.999 * ported.covars_).all()

    def test_covariances_can_be_fitted_about_fixed_means(self):
        X = data("Gaussian full", 300)
        other = make(theirs, "Gaussian full", n_iter=1, params="c", covars_prior=0)
        posteriors, distances = other.predict_proba(X), X[:, np.newaxis] - other.means_
        expected = np.einsum("ts,tsi,tsj->sij", posteriors / posteriors.sum(axis=0), distances, distances)
        close(make(ours, "Gaussian full", n_iter=1, params="c", covars_prior=0).fit(X).covars_, expected)
        with np.errstate(all="ignore"):
            assert not np.isfinite(other.fit(X).covars_).any()

    def test_a_prior_on_rates_is_weighed_against_the_states_own_steps(self):
        X = data("Poisson", 200)
        posteriors = make(theirs, "Poisson").predict_proba(X)
        expected = (30 + posteriors.T @ X) / (10 + posteriors.sum(axis=0))[:, np.newaxis]
        ported, other = (make(lib, "Poisson", n_iter=1, lambdas_prior=30, lambdas_weight=10) for lib in (ours, theirs))
        close(ported.fit(X).lambdas_, expected)
        assert abs(other.fit(X).lambdas_ - expected).max() > 0.1

    def test_a_state_without_data_keeps_its_parameters(self):
        X = data("Gaussian diag", 200)
        ported, other = (make(lib, "Gaussian diag", n_iter=1) for lib in (ours, theirs))
        for model in (ported, other):
            model.means_[2] = 1e4
            row = model.transmat_[2].copy()
            with np.errstate(invalid="ignore"):
                model.fit(X)
        assert np.isnan(other.means_[2]).all()
        assert_array_equal(ported.means_[2], 1e4)
        assert_array_equal(ported.transmat_[2], row)
        assert np.isfinite(ported.score(X))

    @pytest.mark.parametrize("form", FORMS)
    def test_an_offset_costs_no_digits(self, form):
        X = np.round(data(f"Gaussian {form}", 500) * 1024) / 1024
        near, far = (make(ours, f"Gaussian {form}", n_iter=3) for _ in range(2))
        far.means_ += 2.0**30
        assert_allclose(far.fit(X + 2.0**30).covars_, near.fit(X).covars_, atol=1e-5)

    @pytest.mark.parametrize("form", FORMS)
    @pytest.mark.parametrize("name", ["GaussianHMM", "GMMHMM"])
    def test_a_singular_covariance_is_lifted(self, name, form):
        X = data("Gaussian diag", 300)
        X[:, 1], X[:, 2] = 7.0, 2 * X[:, 0]
        X[:100] = X[0]
        model = getattr(ours, name)(3, covariance_type=form, covars_prior=0 if name == "GaussianHMM" else None)
        assert np.isfinite(model.set_params(n_iter=30, random_state=0).fit(X).score(X))

    def test_scaling_does_not_underflow(self):
        X = data("Gaussian diag", 200)
        X[50] = 1e4
        scaled = make(ours, "Gaussian diag", implementation="scaling")
        close(scaled.score(X), make(theirs, "Gaussian diag").score(X))

    def test_set_params_reaches_the_stopping_rule(self):
        X = data("Gaussian diag", 500)
        ported, other = (make(lib, "Gaussian diag", 1).set_params(n_iter=25, tol=-np.inf) for lib in (ours, theirs))
        assert (ported.fit(X).monitor_.iter, other.fit(X).monitor_.iter <= 10) == (25, True)

    def test_an_impossible_sequence_is_an_error_with_its_place(self):
        model = make(ours, "Categorical")
        model.emissionprob_ = np.full((STATES, FEATURES), 1 / 3) * [1, 1, 1, 0]
        X = [[0], [1], [2], [3], [0]]
        assert model.score(X) == -np.inf
        with pytest.raises(markova.ImpossibleError) as caught:
            model.predict(X, [2, 3])
        assert (caught.value.sequence, caught.value.position) == (1, 2)

    @pytest.mark.parametrize("kind", ["Gaussian diag", "Poisson"])
    def test_nan_is_missing(self, kind):
        X = data(kind, 400).astype(float)
        X[::3, 0] = X[1::5, 2] = np.nan
        model = make(ours, kind, n_iter=1, **({"covars_prior": 0} if kind != "Poisson" else {}))
        if kind == "Poisson":
            logs = stats.poisson.logpmf(X[:, np.newaxis], model.lambdas_)
        else:
            logs = stats.norm.logpdf(X[:, np.newaxis], model.means_, np.sqrt(model._covars_))
        other = make(theirs, kind)
        other._compute_log_likelihood = lambda _: np.nansum(logs, axis=2)
        score, posteriors = other.score_samples(np.nan_to_num(X))
        close(model.score(pd.DataFrame(X).astype("Float64")), score)
        means = posteriors.T @ np.nan_to_num(X) / (posteriors.T @ ~np.isnan(X))
        close(getattr(model.fit(X), "lambdas_" if kind == "Poisson" else "means_"), means)


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("Categorical", lambda X: X - 1, "position .*: -1 is no symbol"),
        ("Categorical", lambda X: X + 0.5, "position 1: .* is no symbol"),
        ("Categorical", lambda X: X + 2**32, "is no symbol"),
        ("Categorical", lambda X: np.hstack([X, X]), "one column"),
        ("Poisson", lambda X: X - 100, "position 1, column 1: .* is not a count"),
        ("Multinomial", lambda X: X[:, :2], "2 column"),
        ("Gaussian full", lambda X: X * np.inf, "position 1, column 1: .*inf is not a finite number"),
        ("GMM diag", lambda X: X[:0], "a row for each step"),
        ("GMM diag", lambda X: X.astype(str).astype(object) + "x", "is not a number"),
    ],
)
def test_bad_observations_are_refused(kind, change, message):
    X = change(data(kind, 50))
    model = make(ours, kind)
    for method in (model.score, model.predict, model.fit):
        with pytest.raises(ValueError, match=message):
            method(X)


def test_bad_parameters_and_lengths_are_refused():
    X = data("Gaussian full", 50)
    with pytest.raises(ValueError, match="add up to 40"):
        make(ours, "Gaussian full").score(X, [10, 30])
    with pytest.raises(ValueError, match="positive definite"):
        make(ours, "Gaussian full").covars_ = np.ones((STATES, FEATURES, FEATURES))
    with pytest.raises(ValueError, match="means_prior needs"):
        make(ours, "Gaussian full", means_prior=np.zeros(7)).fit(X)
    with pytest.raises(ValueError, match="call fit"):
        ours.GaussianHMM(3).predict(X)
    model = make(ours, "Gaussian full")
    before = model.score(X)
    model.means_[0] += 1
    assert model.score(X) != before
    model.transmat_[1, 1] = 0.1
    with pytest.raises(ValueError, match="transmat_ must hold probabilities"):
        model.score(X)


@pytest.mark.parametrize("kind", KINDS)
def test_models_pickle_and_clone(kind):
    X = data(kind, 200)
    model = make(ours, kind).fit(X)
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    assert clone(model).get_params() == model.get_params()
    assert not hasattr(clone(model), "startprob_")


def test_a_grid_search_finds_the_number_of_states():
    search = GridSearchCV(ours.GaussianHMM(random_state=0, n_iter=30), {"n_components": [1, 2, 3]}, cv=KFold(3))
    assert search.fit(data("Gaussian diag", 1500)).best_params_ == {"n_components": 3}


def test_install_stands_in_for_hmmlearn_and_opens_its_pickles():
    X = data("Gaussian spherical", 100)
    fitted = make(theirs, "Gaussian spherical").fit(X)
    program = """if True:
        import importlib.metadata, pickle, sys
        import markova.hmmlearn
        markova.hmmlearn.install()
        import hmmlearn.base
        from hmmlearn.hmm import GaussianHMM
        assert GaussianHMM is markova.hmmlearn.hmm.GaussianHMM and issubclass(GaussianHMM, hmmlearn.base.BaseHMM)
        assert importlib.metadata.version("hmmlearn") == hmmlearn.__version__
        model, X = pickle.load(sys.stdin.buffer)
        assert type(model) is GaussianHMM
        print(model.score(X), model.fit(X).score(X))
    """
    done = subprocess.run([sys.executable, "-c", program], input=pickle.dumps((fitted, X)), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    close(list(map(float, done.stdout.split())), [fitted.score(X), fitted.fit(X).score(X)])


def test_install_holds_in_the_workers_of_joblib():
    program = """if True:
        import joblib, markova.hmmlearn
        markova.hmmlearn.install()

        def origin():
            import hmmlearn.hmm
            from hmmlearn.base import BaseHMM
            return hmmlearn.hmm.GaussianHMM.__module__, BaseHMM.__module__

        print(*set(joblib.Parallel(2)(joblib.delayed(origin)() for _ in range(2))))
    """
    printed = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True).stdout
    assert printed == "('markova.hmmlearn.hmm', 'markova.hmmlearn.base')\n"
