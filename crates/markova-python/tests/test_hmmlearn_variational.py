"""The variational classes against hmmlearn's, from the same posteriors."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from hmmlearn import hmm
from hmmlearn import vhmm as theirs
from numpy.testing import assert_allclose
from sklearn.base import clone
from test_hmmlearn import FEATURES, FORMS, LENGTHS, STATES, close, covariances, data, make
from test_hmmlearn_hooks import modules

import markova
from markova.hmmlearn import vhmm as ours

KINDS = ["Categorical", *(f"Gaussian {form}" for form in FORMS)]


def new(library, kind, subclass=lambda parent: parent, states=STATES, **arguments):
    name, _, form = kind.partition(" ")
    arguments |= {"covariance_type": form} if form else {}
    return subclass(getattr(library, f"Variational{name}HMM"))(states, **{"tol": -np.inf, **arguments})


def started(library, kind, *subclass, **arguments):
    random = np.random.default_rng(3)
    model = new(library, kind, *subclass, **{"init_params": "", "n_iter": 5, **arguments})
    form = kind.partition(" ")[2]
    for side, weight in (("prior_", 1), ("posterior_", 20)):
        shapes = {"startprob": (STATES,), "transmat": (STATES, STATES)}
        shapes |= {"beta": (STATES,)} if form else {"emissionprob": (STATES, FEATURES)}
        values = {stem: weight * random.uniform(0.1, 2, shape) for stem, shape in shapes.items()}
        if form:
            values["means"] = random.normal(size=(STATES, FEATURES))
            values["dof"] = FEATURES + weight * random.uniform(0.5, 2, None if form == "tied" else STATES)
            values["scale"] = weight * covariances(random, form, (STATES,))
        for stem, value in values.items():
            setattr(model, f"{stem}_{side}", value)
    return model


def assert_same_fit(model, other, X):
    close(model.monitor_.history, other.monitor_.history)
    for name in vars(other):
        if name.endswith(("_prior_", "_posterior_", "prob_", "mat_", "covars_")):
            close(getattr(model, name), getattr(other, name))
    close(model.score(X), other.score(X))


@pytest.mark.parametrize("kind", KINDS)
def test_lower_bounds_and_posteriors_are_hmmlearns(kind):
    X = data(kind)
    model, other = (started(library, kind).fit(X, LENGTHS) for library in (ours, theirs))
    assert_same_fit(model, other, X)
    close(model.decode(X)[0], other.decode(X)[0])
    close(model.sample(20, 0)[0], other.sample(20, 0)[0])
    assert model._get_n_fit_scalars_per_param() == other._get_n_fit_scalars_per_param()
    assert pickle.loads(pickle.dumps(model)).score(X) == model.score(X)
    assert clone(model).get_params() == model.get_params()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_a_subclass_may_change_the_weights(kind, implementation):
    def tempered(parent):
        class Tempered(parent):
            def _compute_subnorm_log_likelihood(self, X):
                return 0.8 * super()._compute_subnorm_log_likelihood(X)

        return Tempered

    X = data(kind, 300)
    fits = (started(library, kind, tempered, implementation=implementation) for library in (ours, theirs))
    assert_same_fit(*(model.fit(X, [200, 1, 99]) for model in fits), X)


@pytest.mark.parametrize(("prior", "symbols"), [(None, None), (None, 40), (1e-3, None)])
def test_a_seed_gives_hmmlearns_categorical_fit_also_from_weights_that_underflow(prior, symbols):
    X = data("Categorical", 2000)
    arguments = {"random_state": 4, "n_iter": 8, "n_features": symbols, "transmat_prior": prior}
    model, other = (
        new(library, "Categorical", states=5, **arguments).fit(X, [1500, 500]) for library in (ours, theirs)
    )
    assert_same_fit(model, other, X)


def test_a_symbol_whose_weights_all_underflow_keeps_them():
    X = data("Categorical", 200)
    model, other = (started(library, "Categorical") for library in (ours, theirs))
    for each in (model, other):
        each.emissionprob_posterior_[:, 2] = [1e-3, 1.001e-3, 1e-4]
    assert_same_fit(model.fit(X), other.fit(X), X)


@pytest.mark.parametrize("form", FORMS)
def test_a_fit_from_scratch_is_as_good_as_hmmlearns_usual_one(form):
    X = data(f"Gaussian {form}", 600)
    fits = [
        [new(library, f"Gaussian {form}", random_state=seed, n_iter=400, tol=1e-4).fit(X) for seed in range(3)]
        for library in (ours, theirs)
    ]
    usual, other = (np.median([model.monitor_.history[-1] for model in models]) for models in fits)
    assert usual > other - 0.01
    assert all(np.diff(model.monitor_.history).min() > -1e-8 for model in fits[0])


def test_an_offset_costs_no_digits():
    X = np.round(data("Gaussian full", 500) * 1024) / 1024
    near, far = (started(ours, "Gaussian full") for _ in range(2))
    far.means_prior_ += 2.0**30
    far.means_posterior_ += 2.0**30
    assert_allclose(far.fit(X + 2.0**30).covars_, near.fit(X).covars_, atol=1e-5)


@pytest.mark.parametrize("params", ["c", "m", "st"])
def test_the_bound_rises_whichever_parameters_are_held(params):
    X = data("Gaussian full", 300)
    model = started(ours, "Gaussian full", params=params)
    before = copy.deepcopy(model)
    assert np.diff(model.fit(X).monitor_.history).min() > -1e-8
    for letter, stem in zip("stmc", ("startprob", "transmat", "means", "scale"), strict=True):
        assert (getattr(model, f"{stem}_posterior_") == getattr(before, f"{stem}_posterior_")).all() != (
            letter in params
        )


@pytest.mark.parametrize("kind", ["Categorical", "Gaussian diag"])
def test_bad_input_is_refused(kind):
    X = data(kind, 50).astype(float)
    model = started(ours, kind)
    model.transmat_prior_[0, 0] = 0
    with pytest.raises(markova.ParameterError, match="transmat_prior_ must hold finite numbers above 0"):
        model.fit(X)
    X[30, 0] = np.nan
    with pytest.raises(markova.ObservationError, match="sequence 2: position 11: .* no missing values"):
        new(ours, kind).fit(X, [20, 30])


def test_too_few_degrees_of_freedom_are_refused():
    with pytest.raises(markova.ParameterError, match="dof_prior_ must be above 3"):
        new(ours, "Gaussian full", dof_prior=3).fit(make(hmm, "Gaussian full").sample(50)[0])


@pytest.mark.parametrize("name", ours.__all__)
def test_the_arguments_are_hmmlearns(name):
    signatures = (inspect.signature(getattr(library, name)).parameters.values() for library in (ours, theirs))
    actual, expected = ([(entry.name, entry.kind, entry.default) for entry in entries] for entries in signatures)
    assert actual == expected


def test_the_divergences_in_one_dimension_are_hmmlearns():
    for name in ("kl_normal_distribution", "kl_gamma_distribution"):
        close(*(getattr(module, name)(0.3, 2.0, 1.5, 0.7) for module in modules("_kl_divergence")))
