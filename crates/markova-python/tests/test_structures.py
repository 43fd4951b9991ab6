"""Models beyond the plain chain, against sums over all paths and against the command."""

import itertools
import pickle
from pathlib import Path

import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, stats
from sklearn.base import clone

import markova
import markova.dask

MEANS = np.array([0.0, 3.0])
NORMAL = {"family": "gaussian", "columns": ["x"], "means": MEANS, "variances": [1, 1]}
X = np.array([0.1, 2.5, 3.3, -0.4, 1.4, 2.9, 0.2])
DENSITIES = stats.norm.pdf(X[:, np.newaxis], MEANS)
START = np.array([0.7, 0.3])
MOVES = np.array([[0.8, 0.2], [0.35, 0.65]])
RATES = np.array([[-0.3, 0.3], [0.6, -0.6]])
PLAIN = markova.Model(["a", "b"], start=START, transitions=MOVES, emissions=NORMAL)
TIMED = markova.Model(["a", "b"], start=START, transition_rates=RATES, along="t", emissions=NORMAL)
STAYING = PLAIN.replace(transitions=[[0, 1], [1, 0]], durations={"family": "poisson", "means": [3, 6]})


def assert_enumerates(model, data, prior, densities=DENSITIES):
    """`prior` gives the probability of a path."""
    steps, states = densities.shape
    paths = np.array(list(itertools.product(range(states), repeat=steps)))
    joint = np.array([prior(path) for path in paths]) * densities[np.arange(steps), paths].prod(axis=1)
    posteriors = np.einsum("p,pts->ts", joint / joint.sum(), np.eye(states)[paths])
    for own in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(own.score(data), np.log(joint.sum()), rtol=1e-11)
        assert_allclose(own.posterior(data), posteriors, atol=1e-11)
        assert_array_equal(own.viterbi(data), paths[joint.argmax()])
    assert model.plot().svg.startswith("<svg") and model.plot(data).svg.startswith("<svg")
    return paths, joint / joint.sum()


def chain(start, matrices):
    return lambda path: (
        start[path[0]] * np.prod([own[i, j] for own, i, j in zip(matrices, path, path[1:], strict=False)])
    )


@pytest.mark.parametrize("states", [2, 3, 5, 16, 17])
@pytest.mark.filterwarnings("ignore:no data fell in state")
def test_each_row_has_its_own_rates(states):
    """The last state is exact, and the last row enters it. Distances range from none to thousands of stays."""
    random, steps, last = np.random.default_rng(states), 27, states - 1
    is_move = (1 - np.eye(states)) * (np.arange(states) < last)[:, np.newaxis]
    rates, effects = random.random((states, states)) * is_move, random.normal(0, 0.5, (states, states)) * is_move
    rates[:, last] *= 1e-3
    distances = random.choice([0, 1e-6, 0.1, 1, 30, 2000], steps)
    frame = pd.DataFrame({"t": np.cumsum(distances), "u": random.normal(size=steps), "x": random.normal(size=steps)})
    frame.loc[steps - 1, "x"] = 100
    means = np.r_[np.linspace(-1, 1, last), 100]
    start = np.r_[np.full(last, 1 / last), 0]

    def model(unused=0):
        size = states + unused
        normal = {"family": "gaussian", "columns": ["x"], "means": np.pad(means, (0, unused)), "variances": [1] * size}
        names = [f"s{state}" for state in range(size)]
        keys = {"transition_rates": np.pad(rates, (0, unused)), "effects": {"u": np.pad(effects, (0, unused))}}
        return markova.Model(
            names, start=np.pad(start, (0, unused)), emissions=normal, along="t", exact=[names[last]], **keys
        )

    densities = stats.norm.pdf(frame[["x"]], means)
    row = start * densities[0]
    for distance, u, density in zip(np.diff(frame["t"]), frame["u"][1:], densities[1:], strict=True):
        own = rates * np.exp(effects * u)
        row = row @ linalg.expm((own - np.diag(own.sum(axis=1))) * distance)
        row = np.r_[row[:last], row @ own[:, last]] * density
    assert_allclose(model().score(frame), np.log(row.sum()), rtol=1e-10)
    stream = model().stream()
    for step in range(steps):
        stream.push(frame.iloc[[step]])
    assert_allclose(stream.log_likelihood, np.log(row.sum()), rtol=1e-10)

    # With many states, each row is worked out alone.
    few, many = (model(unused).fit(frame, fix="emissions", iterations=1, tolerance=0) for unused in (0, 20))
    assert few.score(frame) > model().score(frame)
    assert_allclose(few.transition_rates, many.transition_rates[:states, :states], rtol=1e-8)
    assert_allclose(few.score(frame), many.score(frame), rtol=1e-9)


def test_continuous_time():
    times = np.array([0, 0.5, 0.5, 2, 2.1, 7, 8])
    frame = pd.DataFrame({"t": times, "x": X})
    matrices = [linalg.expm(RATES * distance) for distance in np.diff(times)]
    paths, weights = assert_enumerates(TIMED, frame, chain(START, matrices))
    moves = np.einsum("p,pti,ptj->ij", weights, np.eye(2)[paths[:, :-1]], np.eye(2)[paths[:, 1:]])
    assert_allclose(TIMED.expected_counts(frame).transitions, moves)
    assert_allclose(TIMED.transition_rates, RATES)
    assert_allclose(TIMED.transitions, linalg.expm(RATES))
    assert_allclose(TIMED.transitions_over(2.5), linalg.expm(2.5 * RATES))
    assert_allclose(TIMED.mean_stays, [1 / 0.3, 1 / 0.6])
    assert_allclose(TIMED.log_predictive(frame).sum(), TIMED.score(frame))
    logs = pd.DataFrame(np.log(DENSITIES), columns=["a", "b"]).assign(t=times)
    assert_enumerates(TIMED.on_log_likelihoods(), logs, chain(START, matrices))
    with pytest.raises(markova.ObservationError, match="sort") as caught:
        TIMED.score(frame.assign(t=[0, 1, 2, 3, 2, 5, 6]))
    assert caught.value.position == 5


@pytest.fixture(scope="module")
def visits():
    """Patients who fall ill and die, and whose day of death is known."""
    results = {"symbols": ["no", "yes", "died"], "probabilities": [[0.95, 0.05, 0], [0.1, 0.9, 0], [0, 0, 1]]}
    model = markova.Model(
        ["well", "ill", "dead"],
        start=[1, 0, 0],
        along="years",
        transition_rates={"well": {"ill": 0.2, "dead": 0.03}, "ill": {"dead": 0.25}},
        exact=["dead"],
        emissions={"family": "categorical", "columns": ["result"], **results},
    )
    planned = {"years": np.arange(12.0)}
    patients = [model.sample(covariates=planned, random_state=seed).X.assign(id=seed) for seed in range(300)]
    return model, pd.concat(patients, ignore_index=True)


def test_a_simulated_death_falls_between_visits_and_its_rates_are_found(visits):
    model, frame = visits
    assert_array_equal(frame["years"] % 1 > 0, frame["result"] == "died")
    fitted = model.fit(frame, by="id")
    assert_allclose(fitted.transition_rates, model.transition_rates, atol=0.04)
    table = fitted.estimates(frame, by="id").query("parameter == 'transition_rates'")
    assert len(table) == 3 and (table["se"] < 0.03).all()


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
@pytest.mark.parametrize(
    ("truth", "options"),
    [(TIMED, {"along": "t"}), (TIMED, {"along": "t", "exact": "state3"}), (STAYING, {"durations": "poisson"})],
)
def test_a_new_model_is_the_commands(truth, options, command, tmp_path):
    times = np.random.default_rng(0).exponential(size=300).cumsum()
    frame = truth.sample(**({"covariates": {"t": times}} if truth is TIMED else {"n_steps": 300}), random_state=1).X
    frame["id"], states = np.arange(300) // 30, 2
    if "exact" in options:
        frame.loc[29::30, "x"] += 20
        states = 3
    frame.to_csv(tmp_path / "data.csv", index=False)
    flags = [f"--{name}={value}" for name, value in (options | {"states": states, "restarts": 2, "by": "id"}).items()]
    command("fit", tmp_path / "data.csv", "--emit", "gaussian:x", *flags, "-o", tmp_path / "m.json")
    hmm = clone(markova.HMM(states, {"x": markova.Gaussian()}, restarts=2, **options)).fit(frame, by="id")
    assert hmm.model_ == markova.Model.load(tmp_path / "m.json")
    assert set(options) <= set(hmm.model_.to_dict())


def test_durations():
    def prior(path):
        stays = [(state, len(list(run))) for state, run in itertools.groupby(path)]
        extra = [stats.poisson([2, 5][state]) for state, _ in stays]
        ended = [own.pmf(length - 1) for own, (_, length) in zip(extra[:-1], stays, strict=False)]
        return START[path[0]] * np.prod(ended) * extra[-1].sf(stays[-1][1] - 2)

    paths, weights = assert_enumerates(STAYING, X, prior)
    switches = weights @ (np.diff(paths) == 1).sum(axis=1), weights @ (np.diff(paths) == -1).sum(axis=1)
    assert_allclose(STAYING.expected_counts(X).transitions, [[0, switches[0]], [switches[1], 0]])
    assert_allclose(STAYING.filter(X)[-1], STAYING.posterior(X)[-1])
    stream = STAYING.stream(decode=True)
    stream.push(X)
    assert_array_equal([*stream.decided, *stream.ending().decided], STAYING.viterbi(X))


def test_silent_states():
    edges = {"a": {"a": 0.5, "hub": 0.5}, "b": {"a": 0.4, "hub": 0.6}, "hub": {"b": 1}}
    model = PLAIN.replace(silent=["hub"], start={"a": 0.7, "hub": 0.3}, transitions=edges)
    paths, weights = assert_enumerates(model, X, chain(START, [np.array([[0.5, 0.5], [0.4, 0.6]])] * 6))
    assert model.silent == ["hub"]
    assert_array_equal(model.start, [0.7, 0, 0.3])
    assert_array_equal(model.transitions, [[0.5, 0, 0.5], [0.4, 0, 0.6], [0, 1, 0]])
    counts = model.expected_counts(X)
    assert_allclose(counts.transitions[2, 1], weights @ paths.sum(axis=1))
    assert_allclose(counts.transitions[1, 0], weights @ (np.diff(paths) == -1).sum(axis=1))


@pytest.mark.parametrize("form", ["text", "integers", "matrix"])
def test_copying(form):
    letters = pd.DataFrame({"query": [*"ACCA", None], "h1": [*"ACACA"], "h2": [*"CCCAA"], "h3": [*"AACCC"]})
    numbers = letters.map({"A": 0, "C": 1}.get, na_action="ignore").astype("Int8")
    data = {"text": letters, "integers": numbers, "matrix": numbers.to_numpy(float, na_value=np.nan).copy("C")}[form]
    emissions = {"family": "copy", "columns": ["query"], "mismatch": 0.1}
    model = markova.Model(["h1", "h2", "h3"], start=[0.5, 0.3, 0.2], jump={"probability": 0.3}, emissions=emissions)
    densities = np.where(letters[model.states].eq(letters["query"], axis=0), 0.9, 0.1)
    densities[4] = 1
    moves = 0.7 * np.eye(3) + 0.1
    assert_enumerates(model, data, chain(model.start, [moves] * 4), densities)
    assert_allclose(model.transitions, moves)
    assert_allclose(model.expected_counts(data).transitions[:3].sum(), 4)
    sample = model.replace(emissions=emissions | {"mismatch": 0}).sample(covariates=letters, random_state=0)
    assert_array_equal(sample.X["query"], letters[model.states].to_numpy()[np.arange(5), sample.states])


PARENTS = np.array([3, 0, 0, -1, 3, 4, 4])
FAMILY = pd.DataFrame({"cell": [*"ABCDEFG"], "mother": [*"DAA", None, *"DEE"], "x": X})


@pytest.mark.parametrize(
    "tree",
    [
        markova.Tree(X, PARENTS),
        markova.Tree(FAMILY, "mother", "cell"),
        markova.Tree(X, np.where(PARENTS < 0, np.nan, PARENTS + 10), np.arange(10, 17)),
    ],
)
def test_a_tree(tree):
    assert_enumerates(PLAIN, tree, lambda path: START[path[3]] * MOVES[path[PARENTS], path][PARENTS >= 0].prod())
    for call in (PLAIN.filter, PLAIN.log_predictive, PLAIN.decode):
        with pytest.raises(markova.Error, match="tree"):
            call(tree)


def test_trees_whose_rows_take_turns_and_share_their_names():
    other = FAMILY.assign(x=-X, mother=[None, *"ABCDEF"])
    both = pd.concat([FAMILY.assign(id="p"), other.assign(id="q")]).sort_index(kind="stable")
    posteriors = PLAIN.posterior(markova.Tree(both, "mother", "cell"), by="id")
    assert_allclose(posteriors[::2], PLAIN.posterior(markova.Tree(X, PARENTS)))
    assert_allclose(posteriors[1::2], PLAIN.posterior(-X))


def test_a_simulated_tree_gives_its_model_back():
    parents = (np.arange(100_000) - 1) // 2
    sample = PLAIN.sample(covariates=markova.Tree(np.empty((len(parents), 0)), parents), random_state=0)
    hmm = markova.HMM(2, restarts=2).fit(sample.X)
    assert_allclose(hmm.model_.transitions, MOVES, atol=0.01)
    assert (hmm.predict(sample.X) == sample.states).mean() > 0.93


@pytest.mark.parametrize(
    ("tree", "position", "message"),
    [
        (markova.Tree(FAMILY.assign(mother=[*"DAAFDEE"]), "mother", "cell"), 4, "own ancestor"),
        (markova.Tree(FAMILY.assign(mother=[*"DAZ", None, *"DEE"]), "mother", "cell"), 3, '"Z" is no row\'s node'),
        (markova.Tree(FAMILY.assign(cell=[*"ABCDEFB"]), "mother", "cell"), 7, "comes twice"),
        (markova.Tree(X, [-1, 0, 0, 0, 7, 0, 0]), 5, "no index"),
    ],
)
def test_a_bad_tree_is_refused_with_its_place(tree, position, message):
    with pytest.raises(markova.ObservationError, match=message) as caught:
        PLAIN.score(tree)
    assert (caught.value.sequence, caught.value.position) == (0, position)


SUBSTITUTIONS = (1 - 4 * np.eye(4)) / 3
CONSERVATION = PLAIN.replace(
    emissions={
        "family": "phylogeny",
        "symbols": [*"ACGT"],
        "tree": "(human:0.2,mouse:0.5);",
        "root": [0.25] * 4,
        "substitution_rates": SUBSTITUTIONS,
        "scales": [0.3, 1],
    }
)
ALIGNMENT = {"mouse": "ACGTT-a", "human": "ACGACGA"}


@pytest.mark.parametrize("data", [ALIGNMENT, pd.DataFrame({name: [*row] for name, row in ALIGNMENT.items()})])
def test_an_alignment(data):
    pairs = np.array([0.25 * linalg.expm(SUBSTITUTIONS * 0.7 * scale) for scale in (0.3, 1)])
    columns = zip(ALIGNMENT["human"], ALIGNMENT["mouse"].upper(), strict=True)
    densities = [[0.25] * 2 if b == "-" else pairs[:, "ACGT".index(a), "ACGT".index(b)] for a, b in columns]
    assert_enumerates(CONSERVATION, data, chain(START, [MOVES] * 6), np.array(densities))


def test_a_profile_has_the_commands_bits_and_domains(command, tmp_path):
    def row(*probabilities):
        return " ".join(f"{-np.log(own):.5f}" if own else "*" for own in probabilities)

    word, even = "GATTACAGGC", row(*[0.25] * 4)
    lines = ["HMMER3/f [3.3]", "NAME word", f"LENG {len(word)}", "ALPH DNA", "HMM A C G T"]
    lines += ["m->m m->i m->d i->m i->i d->m d->d", even, row(0.9, 0.05, 0.05, 0.5, 0.5, 1, 0)]
    for node, letter in enumerate(word, 1):
        moves = (0.9, 0.05, 0.05, 0.5, 0.5, 0.5, 0.5) if node < len(word) else (0.95, 0.05, 0, 0.5, 0.5, 1, 0)
        lines += [f"{node} {row(*(0.97 if own == letter else 0.01 for own in 'ACGT'))} - - - - -", even, row(*moves)]
    (tmp_path / "word.hmm").write_text("\n".join([*lines, "//\n"]))
    records = {"twice": f"CC{word}{word}TT", "once": f"TTTTT{word}"}
    (tmp_path / "targets.fa").write_text("".join(f">{name}\n{own}\n" for name, own in records.items()))
    files = tmp_path / "word.hmm", tmp_path / "targets.fa"

    model = pickle.loads(pickle.dumps(markova.Model.load(files[0])))
    assert_allclose(model.bits(records), command("score", *files, "--strand", "+")["bits"], atol=1e-4)
    pd.testing.assert_frame_equal(markova.score_profiles(model, records), command("score", *files), check_dtype=False)
    domains = model.decode(records).to_numpy().tolist()
    assert domains == [pytest.approx(row) for row in command("decode", *files, header=None).to_numpy().tolist()]
    assert [row[:3] for row in domains] == [["twice", 2, 12], ["twice", 12, 22], ["once", 5, 15]]
    reverse = model.decode("TTGCCTGTAATCA").drop(columns="bits")
    assert reverse.to_numpy().tolist() == [[0, 2, 12, "word", "-", 1, 10, "10M"]]


def test_a_search_keeps_to_members_also_after_pickling(tmp_path):
    text = Path("examples/data/profile/family.hmm").read_text()
    (tmp_path / "two.hmm").write_text(text + text.replace("NAME  family", "NAME  twin"))
    profiles = pickle.loads(pickle.dumps(markova.read_profiles(tmp_path / "two.hmm")))
    member = markova.read_fasta("examples/data/profile/members.fa")["member12"]
    proteins = {"alanines": "A" * 80, "member": member}
    scores = markova.score_profiles(profiles, proteins)
    assert scores["profile"].tolist() == ["family", "twin"] * 2
    assert (scores["evalue"] < 0.01).tolist() == [False, False, True, True]
    assert markova.decode_profiles(profiles, proteins)["label"].tolist() == ["family", "twin"]
    assert profiles[0].decode(proteins)["sequence"].tolist() == ["member"]
    assert profiles[0].decode(proteins, evalue=np.inf)["sequence"].tolist() == ["alanines", "member"]
    with pytest.raises(markova.Error, match="read_profiles"):
        markova.Model.load(tmp_path / "two.hmm")


@pytest.mark.filterwarnings("ignore::markova.MarkovaWarning")
@pytest.mark.parametrize("kind", ["rates", "durations", "alignment"])
def test_dask_gives_the_same_fit(kind, visits):
    if kind == "rates":
        model, frame = visits
    else:
        model = STAYING if kind == "durations" else CONSERVATION
        frame = model.sample(900, random_state=0).X.assign(id=np.arange(900) // 200)
    if kind == "alignment":
        frame.loc[::7, "mouse"] = "-"
    options = {"by": "id", "iterations": 3, "tolerance": 0}
    assert pickle.loads(pickle.dumps(model._layout)).is_alignment == (kind == "alignment")
    spread = markova.dask.fit(dask.dataframe.from_pandas(frame, npartitions=3), model, **options)
    assert_allclose(spread.training.history, model.fit(frame, **options).training.history, rtol=1e-10)
