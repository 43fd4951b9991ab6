"""Copying from a panel, in every form that it may have, against a textbook recursion."""

import pickle

import numpy as np
import pandas as pd
import pytest

import markova

RATE, MISMATCH = 1e-3, 0.02


def problem(count, sites=700):
    random = np.random.default_rng(count)
    panel = random.integers(-1, 3, (sites, count)).astype(np.int8)
    queries = panel[np.arange(sites)[:, None], random.integers(count, size=(sites // 50, 3)).repeat(50, 0)] * 1.0
    queries[random.random(queries.shape) < 0.03] = np.nan
    queries[5] = [0.5, 256, 2]
    names = [f"h{at}" for at in range(count)]
    emissions = {"family": "copy", "columns": ["query"], "mismatch": MISMATCH}
    model = markova.Model(names, start=np.full(count, 1 / count), jump={"rate": RATE}, along="at", emissions=emissions)
    return model, panel, queries, np.cumsum(random.integers(0, 40, sites))


def textbook(panel, query, positions):
    row, total = np.full(panel.shape[1], 1 / panel.shape[1]), 0.0
    for alleles, allele, distance in zip(panel, query, np.diff(positions, prepend=positions[0]), strict=True):
        jump = -np.expm1(-RATE * distance)
        row = row * (1 - jump) + jump / len(row)
        row *= 1 if np.isnan(allele) else np.where(alleles == allele, 1 - MISMATCH, MISMATCH)
        total += np.log(row.sum())
        row /= row.sum()
    return total


@pytest.mark.parametrize("count", [3, 9, 64, 203])
def test_every_form_has_the_textbook_score(count):
    model, panel, queries, at = problem(count)
    expected = [textbook(panel, query, at) for query in queries.T]
    named = pd.DataFrame(panel, columns=model.states)
    for given in (panel, np.asfortranarray(panel), panel.repeat(2, 1)[:, ::2], panel * 1.0, named.iloc[:, ::-1]):
        assert model.score_sequences(markova.Haplotypes(given, queries, at)) == pytest.approx(expected, rel=1e-12)
    for columns in (named, named.astype(int), named.astype(float), named.iloc[:, ::-1]):
        frame = pd.concat([pd.DataFrame({"at": at}), columns, pd.DataFrame({"query": queries[:, 0]})], axis=1)
        assert model.score(frame) == pytest.approx(expected[0], rel=1e-12)
        halves = [textbook(panel[rows], queries[rows, 0], at[rows]) for rows in (slice(300), slice(300, None))]
        assert model.score_sequences(frame, [300, 400]) == pytest.approx(halves, rel=1e-12)


@pytest.mark.parametrize(("count", "sites"), [(33, 50), (72, 550), (300, 1050), (1001, 2000)])
def test_panels_of_any_shape_have_the_textbook_score(count, sites):
    model, panel, queries, at = problem(count, sites)
    for order in "CF":
        given = markova.Haplotypes(np.asarray(panel, order=order), queries[:, 0], at)
        assert model.score(given) == pytest.approx(textbook(panel, queries[:, 0], at), rel=1e-12)


@pytest.mark.parametrize("count", [5, 70])
def test_other_questions_have_the_answers_of_log_likelihoods(count):
    model, panel, queries, at = problem(count)
    given = markova.Haplotypes(panel, {"one": queries[:, 0], "two": queries[:, 1]}, at)
    logs = np.log(np.where(panel == queries[:, [1]], 1 - MISMATCH, MISMATCH)) * ~np.isnan(queries[:, [1]])
    other, frame = model.on_log_likelihoods(), pd.DataFrame(logs, columns=model.states).assign(at=at)
    assert model.posterior(given)["two"] == pytest.approx(other.posterior(frame), abs=1e-12)
    assert model.filter(given)["two"] == pytest.approx(other.filter(frame), abs=1e-12)
    best = other.score_path(frame, other.viterbi(frame))
    assert other.score_path(frame, model.viterbi(given)["two"]) == pytest.approx(best, rel=1e-12)
    assert set(model.decode(pickle.loads(pickle.dumps(given)))["sequence"]) == {"one", "two"}

    frames = [pd.DataFrame(panel * 1.0, columns=model.states).assign(query=query, at=at) for query in queries.T[:2]]
    fitted = [model.fit(data, iterations=2, tolerance=0).emissions[0]["mismatch"] for data in (given, frames)]
    assert fitted[0] == pytest.approx(fitted[1], rel=1e-10)


def test_faults_are_named():
    model, panel, queries, at = problem(9)
    for make, message in [
        (lambda: markova.Haplotypes(panel * 100.0, queries, at), "from -128 to 127"),
        (lambda: markova.Haplotypes(panel * np.nan, queries, at), "from -128 to 127"),
        (lambda: markova.Haplotypes(panel, queries.T, at), "700 sites"),
        (lambda: markova.Haplotypes(panel[:, 1:], queries, at), "8 haplotypes"),
        (lambda: markova.Haplotypes(panel, queries), "give positions"),
        (lambda: markova.Haplotypes(panel, queries, at[::-1]), "sort the rows"),
        (lambda: markova.Haplotypes(panel, np.full(700, 7), at), "shares no allele"),
        (lambda: markova.Haplotypes(pd.DataFrame(panel).add_prefix("x"), queries, at), "name one after each"),
    ]:
        with pytest.raises(markova.Error, match=message):
            model.score(make())
    with pytest.raises(markova.Error, match="copies from its states"):
        markova.Model.example("casino").score(markova.Haplotypes(panel, queries))
