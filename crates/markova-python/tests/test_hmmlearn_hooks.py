"""Subclasses of hmmlearn's models, and programs that use its private names, against hmmlearn itself."""

import functools
import importlib
from unittest import mock

import numpy as np
import pytest
from hmmlearn import hmm as theirs
from numpy.testing import assert_array_equal
from test_hmmlearn import FEATURES, FORMS, KINDS, STATES, assert_same_parameters, close, covariances, data, make

import markova
from markova.hmmlearn import hmm as ours

LIBRARIES = (ours, theirs)
LENGTHS = [150, 1, 149]


def modules(name):
    return [importlib.import_module(f"{package}.{name}") for package in ("markova.hmmlearn", "hmmlearn")]


def ready(library, kind, *subclass, **arguments):
    if kind == "GMM spherical":
        arguments["covars_prior"] = -(FEATURES + 2) / 2
    model = make(library, kind, 1, *subclass, tol=-np.inf, **arguments)
    model.n_features = FEATURES
    model._check()
    return model


@pytest.mark.parametrize("kind", KINDS)
def test_statistics_are_hmmlearns_and_add_up(kind):
    X = data(kind, 300)
    model, other = (ready(library, kind) for library in LIBRARIES)
    first, second = (model._do_estep(half, None)[0] for half in (X[:100], X[100:]))
    summed = {key: first[key] + second[key] for key in first}
    expected = other._do_estep(X, [100, 200])[0]
    for key in expected:
        close(summed[key], expected[key])
    other._do_mstep({key: np.copy(value) for key, value in expected.items()})
    for stats in (summed, expected):
        model = ready(ours, kind)
        model._do_mstep(stats)
        assert_same_parameters(model, other)


@pytest.mark.parametrize("kind", ["Categorical", "Multinomial", "Poisson", "Gaussian full", "GMM diag"])
def test_the_class_above_a_ready_one_has_only_the_chain(kind):
    def chain_only(parent):
        class ChainOnly(parent):
            def _init(self, X, lengths=None):
                super(parent, self)._init(X, lengths)

            def _do_mstep(self, stats):
                super(parent, self)._do_mstep(stats)

        return ChainOnly

    X = data(kind, 300)
    fitted = ready(ours, kind, chain_only, n_iter=3, init_params="emclw").fit(X)
    assert_same_parameters(fitted, ready(theirs, kind, n_iter=3, params="st").fit(X))


def tilted(values):
    return values * np.linspace(0.999, 1.0, values.shape[-1])


def with_tilted(index):
    return lambda answer: tuple(tilted(part) if at == index else part for at, part in enumerate(answer))


CHANGES = {
    "_compute_log_likelihood": tilted,
    "_compute_log_weighted_gaussian_densities": tilted,
    "_compute_posteriors_{}": tilted,
    "_fit_{}": with_tilted(4),
    "_score": with_tilted(1),
    "_score_{}": with_tilted(1),
    "score_samples": with_tilted(1),
    "_decode_viterbi": lambda answer: (answer[0] + 1, answer[1][::-1]),
    "_decode_map": lambda answer: (answer[0], answer[1][::-1]),
    "_compute_lower_bound": lambda bound: bound - 5,
    "_get_n_fit_scalars_per_param": lambda counts: None,
    "_accumulate_sufficient_statistics_{}": lambda nothing: None,
    "_estep_begin": lambda nothing: None,
    "_check_sum_1": lambda nothing: None,
}


@pytest.mark.parametrize("implementation", ["log", "scaling"])
@pytest.mark.parametrize("hook", CHANGES)
def test_every_override_is_heard(hook, implementation):
    name = hook.format(implementation)
    heard = set()

    def overriding(parent):
        @functools.wraps(getattr(parent, name))
        def changed(self, *arguments, **keywords):
            heard.add(parent)
            return CHANGES[hook](getattr(parent, name)(self, *arguments, **keywords))

        return type("Changed", (parent,), {name: changed})

    X = data("GMM full", 300)
    answers = []
    for library in LIBRARIES:
        model = ready(library, "GMM full", overriding, n_iter=2, implementation=implementation).fit(X, LENGTHS)
        fitted = [model.monitor_.history, model.transmat_, model.means_, model.covars_]
        paths = [*model.decode(X, LENGTHS), model.predict(X, LENGTHS), model.decode(X, LENGTHS, "map")[1]]
        answers.append([*fitted, *paths, model.score(X, LENGTHS), model.predict_proba(X, LENGTHS)])
    assert heard == {ours.GMMHMM, theirs.GMMHMM}
    for actual, expected in zip(*answers, strict=True):
        close(actual, expected)


def test_a_hook_may_be_set_on_one_model():
    X = data("Gaussian diag", 100)
    model, donor = ready(ours, "Gaussian diag"), ready(ours, "Gaussian diag")
    donor.means_ = donor.means_ + 1
    with mock.patch.object(model, "_compute_log_likelihood", return_value=np.full((100, STATES), -2.0)):
        close(model.score(X), -200)
    model._compute_log_likelihood = donor._compute_log_likelihood
    close(model.score(X), donor.score(X))


def test_a_subclass_without_checks_may_have_any_weights():
    X = data("Gaussian diag", 300)
    answers = []
    for library in LIBRARIES:
        model = ready(library, "Gaussian diag", lambda parent: type("Free", (parent,), {"_check": lambda _: None}))
        model.startprob_, model.transmat_ = np.ones(STATES), 3 * tilted(model.transmat_)
        answers.append([*model.score_samples(X, LENGTHS), *model.decode(X, LENGTHS), model.fit(X, LENGTHS).means_])
    for actual, expected in zip(*answers, strict=True):
        close(actual, expected)


@pytest.mark.parametrize("form", FORMS)
def test_a_subclass_of_a_mixture_finds_the_priors_in_full(form):
    def stepping(parent):
        return type("Stepping", (parent,), {"_do_mstep": lambda self, stats: None})

    model, other = (ready(library, f"GMM {form}", stepping) for library in LIBRARIES)
    for name in ("weights_prior", "means_prior", "means_weight", "covars_prior", "covars_weight"):
        assert_array_equal(getattr(model, name), getattr(other, name), strict=True)


@pytest.mark.parametrize("implementation", ["log", "scaling"])
def test_hooks_hold_where_plain_probabilities_underflow(implementation):
    def hooked(parent):
        return type(
            "Hooked", (parent,), {"_compute_log_likelihood": lambda *given: parent._compute_log_likelihood(*given)}
        )

    X = np.repeat([[0.0], [40], [0], [40]], 5, axis=0).repeat(FEATURES, axis=1)
    X[3] = -40
    models = ready(ours, "Gaussian diag", hooked, implementation=implementation), ready(theirs, "Gaussian diag")
    for model in models:
        model.transmat_ = np.array([[0.8, 0.2, 0], [0, 0.8, 0.2], [0, 0, 1]])
        model.means_ = np.repeat([[0.0], [40], [20]], FEATURES, axis=1)
    close(*(model._do_estep(X, None)[0]["trans"] for model in models))


def test_an_impossible_sequence_has_its_place_under_hooks():
    model = ready(
        ours,
        "Categorical",
        lambda parent: type("Hooked", (parent,), {"_fit_log": lambda *given: parent._fit_log(*given)}),
    )
    model.emissionprob_ = np.full((STATES, FEATURES), 1 / 3) * [1, 1, 1, 0]
    with pytest.raises(markova.ImpossibleError) as caught:
        model.fit([[0], [1], [2], [3], [0]], [2, 3])
    assert (caught.value.sequence, caught.value.position) == (1, 2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("first", [None, 1])
def test_a_seed_gives_hmmlearns_sample(kind, first):
    for actual, expected in zip(*(ready(library, kind).sample(200, 5, first) for library in LIBRARIES), strict=True):
        close(actual, expected)


def test_the_means_overrule_a_stale_n_features():
    model = ready(ours, "Gaussian spherical")
    model.n_features = 7
    assert model.covars_.shape == (STATES, FEATURES, FEATURES)
    assert model.sample(20)[0].shape == (20, FEATURES)


def test_the_passes_are_hmmlearns_on_weights_of_any_sum():
    random = np.random.default_rng(0)
    start, moves, logs = random.uniform(size=3), np.triu(2 * random.uniform(size=(3, 3))), random.normal(size=(60, 3))
    answers = []
    for passes in modules("_hmmc"):
        score, alphas = passes.forward_log(start, moves, logs)
        betas = passes.backward_log(start, moves, logs)
        scaled_score, forward, factors = passes.forward_scaling(start, moves, np.exp(logs))
        backward = passes.backward_scaling(start, moves, np.exp(logs), factors)
        counts = passes.compute_log_xi_sum(alphas, moves, betas, logs)
        scaled_counts = passes.compute_scaling_xi_sum(forward, moves, backward, np.exp(logs))
        scaled = [scaled_score, forward, factors, backward, scaled_counts]
        answers.append([score, alphas, betas, counts, *passes.viterbi(start, moves, logs), *scaled])
    for actual, expected in zip(*answers, strict=True):
        close(actual, expected)


@pytest.mark.parametrize("form", FORMS)
def test_the_helpers_for_normal_densities_are_hmmlearns(form):
    random = np.random.default_rng(0)
    given = random.normal(size=(9, FEATURES)), random.normal(size=(2, FEATURES)), covariances(random, form, (2,)), form
    close(*(stats.log_multivariate_normal_density(*given) for stats in modules("stats")))
    matrix = covariances(random, "tied", (2,))
    close(*(utils.distribute_covar_matrix_to_match_covariance_type(matrix, form, 2) for utils in modules("_utils")))


@pytest.mark.parametrize("name", ["_emissions", "_kl_divergence", "_utils", "base", "hmm", "stats", "utils", "vhmm"])
def test_hmmlearns_names_are_there(name):
    module, other = modules(name)
    defined = {key: value for key, value in vars(other).items() if getattr(value, "__module__", "") == other.__name__}
    for key in defined.keys() - {"_make_wrapper", "_E", "_logZ"}:
        methods = {
            method
            for parent in getattr(defined[key], "__mro__", [])
            if "hmmlearn" in parent.__module__
            for method in vars(parent)
        }
        wanted = {method for method in methods if "request" not in method and not method.startswith("__")}
        assert wanted <= set(dir(getattr(module, key)))
