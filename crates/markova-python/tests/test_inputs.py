"""Every form of input gives the answer of the plainest one."""

import functools
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova


def unaligned(X):
    copy = np.frombuffer(bytearray(X.nbytes + 1), X.dtype, offset=1).reshape(X.shape)
    copy[:] = X
    return copy


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "Fortran": np.asfortranarray,
    "single": lambda X: X.astype(np.float32),
    "half": lambda X: X.astype(np.float16),
    "big-endian": lambda X: X.astype(">f8"),
    "int8": lambda X: X.astype(np.int8),
    "int64": lambda X: X.astype(np.int64),
    "objects": lambda X: X.astype(object),
    "every other row": lambda X: X.repeat(2, axis=0)[::2],
    "some columns": lambda X: np.hstack([X + 1, X, X + 2])[:, 2:4],
    "backward": lambda X: X[::-1].copy()[::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "records": lambda X: np.rec.fromarrays([X[:, 0].astype("f4"), X[:, 1]]),
    "lists": np.ndarray.tolist,
    "rows as arrays": list,
    "tuples": lambda X: tuple(map(tuple, X)),
    "dict": lambda X: {"a": X[:, 0], "b": X[:, 1].tolist()},
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).astype("Int32"),
    "Arrow": lambda X: pd.DataFrame(X).astype("double[pyarrow]"),
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_layout_and_type(levels, form):
    X = levels.sample(5000, random_state=0).X.round().copy()
    assert levels.score(FORMS[form](X)) == levels.score(X)
    assert_array_equal(levels.viterbi(FORMS[form](X)), levels.viterbi(X))


def test_a_broadcast_array(levels):
    assert levels.score(np.broadcast_to([1.0, 2.0], (700, 2))) == levels.score([[1, 2]] * 700)


@pytest.mark.parametrize("form", ["Fortran", "single", "some columns", "every other row", "pandas", "Polars"])
def test_floats_are_not_copied(levels, form):
    X = FORMS[form](levels.sample(200_000, random_state=0).X)
    hmm = markova.HMM(init=levels, iterations=1, tolerance=0)
    hmm.fit(X).score(X)
    # NumPy reports its allocations to tracemalloc.
    tracemalloc.start()
    hmm.fit(X).score(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000


def test_missing_values_in_every_spelling(levels):
    expected = levels.score(np.array([[1, np.nan], [np.nan, np.nan], [6, 2]]))
    rows = [[1, None], [None, None], [6, 2]]
    for X in (
        rows,
        pd.DataFrame(rows, dtype="Int64"),
        pd.DataFrame(rows, dtype="Float64"),
        pd.DataFrame([[1, pd.NA], [pd.NA, None], [6, 2]], dtype=object),
        pl.DataFrame(rows, orient="row"),
        np.ma.masked_equal([[1, -9], [-9, -9], [6, 2]], -9),
    ):
        assert levels.score(X) == expected
    assert levels.score([[np.nan, np.nan]]) == pytest.approx(0, abs=1e-15)


def test_symbols_in_every_spelling():
    umbrella = markova.Model.load("examples/models/umbrella.json")
    words = ["umbrella", "umbrella", "none", "umbrella", "umbrella"]
    # Russell and Norvig's example.
    assert umbrella.score(words) == pytest.approx(-3.3725, abs=5e-5)
    assert umbrella.score([0, 0, 1, 0, 0]) == umbrella.score(np.array(words)) == umbrella.score(words)
    words[1] = None
    expected = umbrella.score(words)
    for X in (
        pd.Series(words),
        pd.Series(words, dtype="category"),
        pd.Series(words, dtype="string"),
        pl.Series(words),
        pl.Series(words, dtype=pl.Categorical),
        ["umbrella", np.nan, "none", "umbrella", "umbrella"],
        [0, np.nan, 1, 0, 0],
    ):
        assert umbrella.score(X) == expected


def test_numbers_are_the_symbols_that_spell_them():
    casino = markova.Model.load("examples/models/casino.json")
    expected = casino.score(["6", "6", "1"])
    assert [casino.score(X) for X in ("661", [6, 6, 1], np.array([[6.0], [6], [1]]))] == [expected] * 3
    with pytest.raises(markova.ObservationError, match='position 2: "0" is not one of'):
        casino.score([6, 0])


def test_strings_are_sequences_of_letters():
    model = markova.Model.load("examples/models/promoter.json")
    scores = [model.score("ACGTN"), model.score("GGC")]
    assert model.score(b"acgtn") == model.score(list("ACgTN")) == model.score([0, 1, 2, 3, None]) == scores[0]
    assert model.score_sequences(["ACGTN", "", "GGC"]).tolist() == [scores[0], 0, scores[1]]
    assert model.score_sequences("ACGTNGGC", [5, 3]).tolist() == scores
    assert {name: len(path) for name, path in model.viterbi({"a": "ACGTN", "b": "GGC"}).items()} == {"a": 5, "b": 3}


def test_sequences_may_be_held_apart(levels):
    X = levels.sample(900, random_state=0).X
    expected = levels.posterior(X, [300, 0, 600])
    pieces = [X[:300], X[:0], X[300:]]
    for given in (pieces, [own.tolist() for own in pieces], [pd.DataFrame(own) for own in pieces]):
        results = levels.posterior(given)
        assert list(map(len, results)) == [300, 0, 600]
        assert_array_equal(np.concatenate(results), expected)
    assert_array_equal(levels.viterbi(X.reshape(3, 300, 2)), levels.viterbi(X, [300] * 3).reshape(3, 300))
    assert (levels.score([]), levels.posterior(X[:0]).shape) == (0, (0, 3))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas])
def test_by_gathers_rows_that_take_turns(trades, convert):
    model, frame = trades
    groups = [frame[frame.ticker == name] for name in "ZAM"]
    assert_allclose(model.score_sequences(convert(frame), by="ticker"), [model.score(own) for own in groups])
    posteriors = model.posterior(convert(frame), by=frame.ticker.to_numpy())
    assert_allclose(posteriors[frame.ticker == "A"], model.posterior(groups[1]), atol=1e-12)


def test_columns_are_found_by_name_or_else_by_order(trades):
    model, frame = trades
    assert model.score(frame[["ticker", "trades", "ret"]]) == model.score(frame[model.columns].to_numpy())
    with pytest.raises(ValueError, match='no column "trades"; did you mean "trade"'):
        model.score(frame.rename(columns={"trades": "trade"}))
    with pytest.raises(ValueError, match=r"reads 2 column\(s\) \(ret, trades\), but the data have 1"):
        model.score(frame.ret)
    with pytest.raises(ValueError, match='several columns are called "ret"'):
        model.score(pd.concat([frame, frame.ret], axis=1))


@pytest.mark.parametrize("value", [-1, "many"])
def test_an_error_has_its_sequence_and_position(trades, value):
    model, frame = trades
    frame = frame.astype({"trades": object})
    frame.loc[70, "trades"] = value
    plot = functools.partial(model.plot, sequence="A")
    for call in (model.score, model.viterbi, model.filter, model.residuals, model.fit, model.estimates, plot):
        with pytest.raises(markova.ObservationError, match="^sequence 'A': position 3, column \"trades\": ") as caught:
            call(frame, by="ticker")
        error = pickle.loads(pickle.dumps(caught.value))
        assert (error.sequence, error.position, error.key, str(error)) == (1, 3, "A", str(caught.value))


X = np.zeros((6, 2))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((X, [2, 2]), {}, "add up to 4"),
        ((X, [7, -1]), {}, "whole numbers from 0"),
        ((X, [1.5, 4.5]), {}, "whole numbers"),
        ((X, [6]), {"by": [0] * 6}, "in one way"),
        (([X, X], [6, 6]), {}, "in one way"),
        ((X,), {"by": [0, 0, None, 1, 1, 1]}, "missing in row 3"),
        ((X,), {"by": [0, 1]}, "one value for each of the 6 rows"),
        ((X.T,), {}, "reads 2 column"),
        (([X, X[:, :1]],), {}, "sequence 2: its columns"),
        (([[1, 2], [3]],), {}, "rows differ in length"),
        ((X.astype(complex),), {}, "no real number"),
        ((X.astype("datetime64[s]"),), {}, "no real number"),
        ((np.zeros((2, 2, 2, 2)),), {}, "1 to 3 dimensions"),
        ((None,), {}, "1 to 3 dimensions"),
        (({"a": [1, 2], "b": [1]},), {}, "columns of one length"),
        ((markova.LogLikelihoods(X),), {}, "states"),
        ((markova.LogLikelihoods(np.full((2, 3), np.nan)),), {}, "position 1"),
    ],
)
def test_bad_input_is_refused(levels, arguments, options, message):
    with pytest.raises(markova.Error, match=message):
        levels.score(*arguments, **options)


def test_lazy_frames_are_refused(levels):
    with pytest.raises(TypeError, match="read it first"):
        levels.score(pl.DataFrame(X).lazy())
