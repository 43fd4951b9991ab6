"""The quick ways into and out of pandas give what its own constructors and `factorize` do."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import markova
from markova._frames import Picked, make_frame

COLUMNS = {
    "floats": [0.5, np.nan, 2.0],
    "integers": [1, -2, 3],
    "huge": [1, 2**63, 3],
    "mixed numbers": [1, 2.5, 3],
    "truths": [True, False, True],
    "text": ["a", "", "é"],
    "text with gaps": ["a", None, "b"],
    "gaps": [None, None, None],
    "numbers with gaps": [1.5, None, 2],
    "tuples": [(1, "a"), (2, "b"), (1, "a")],
    "dates": [datetime.datetime(2020, 1, day) for day in (1, 2, 3)],
    "zoned dates": [pd.Timestamp(2020, 1, day, tz="UTC") for day in (1, 2, 3)],
    "bytes": np.arange(3, dtype=np.uint8),
    "strided": np.arange(6.0)[::2],
    "objects": np.array(["a", 1, None], object),
    "unicode": np.array(["a", "bc", "d"]),
}


@pytest.mark.parametrize("index", [None, pd.Index(["x", "y", "x"], name="key"), pd.date_range("2020", periods=3)])
def test_a_result_is_the_frame_that_pandas_makes(index):
    assert_frame_equal(make_frame(COLUMNS, index=index), pd.DataFrame(COLUMNS, index=index))


@pytest.mark.parametrize("name", [name for name, column in COLUMNS.items() if isinstance(column, list)])
def test_picked_values_have_the_type_of_the_listed_ones(name):
    values, indices = COLUMNS[name], np.array([2, 0, 0, 1])
    assert_frame_equal(
        make_frame({name: Picked(values, indices)}), pd.DataFrame({name: [values[at] for at in indices]})
    )


def test_changing_a_result_leaves_the_next_alone():
    first = make_frame({"a": np.zeros(2), "b": ["x", "y"]})
    first.columns.name = "changed"
    first.loc[0, ["a", "b"]] = [1.0, "z"]
    first["d"] = 1
    assert_frame_equal(make_frame({"a": np.zeros(2), "b": ["x", "y"]}), pd.DataFrame({"a": [0.0, 0], "b": ["x", "y"]}))


# Words that differ only in their length, in one byte, or beyond their first eight bytes.
WORDS = [
    "a",
    "aa",
    "aaa",
    "aaaa",
    "a" * 7,
    "a" * 8,
    "a" * 9,
    "aba",
    "abaa",
    "aaab",
    "aaabaaa",
    "a" * 8 + "b",
    "é",
    "日本語",
]


def tagger(symbols):
    table = np.random.default_rng(1).dirichlet(np.ones(len(symbols)), 2)
    emissions = {"family": "categorical", "columns": ["word"], "symbols": symbols, "probabilities": table}
    return markova.Model(["a", "b"], start=[0.5, 0.5], transitions=[[0.9, 0.1], [0.2, 0.8]], emissions=emissions)


@pytest.mark.parametrize("dtype", ["string[pyarrow]", "str", "category", pd.ArrowDtype(pa.large_string())])
@pytest.mark.parametrize("has_gaps", [False, True])
def test_text_in_arrow_has_the_scores_of_a_list(dtype, has_gaps):
    random, model = np.random.default_rng(2), tagger(WORDS)
    words = [WORDS[at] for at in random.integers(len(WORDS), size=600)]
    words[7] = None if has_gaps else words[7]
    names = [WORDS[at] for at in np.r_[np.arange(500) // 50, random.integers(len(WORDS), size=100)]]
    whole = pd.DataFrame({"word": pd.Series(words, dtype=dtype), "name": pd.Series(names, dtype=dtype)})
    for frame in (whole, whole.iloc[5:450], whole.iloc[::3], pd.concat([whole.iloc[300:], whole.iloc[:200]])):
        rows = {name: [words[at] for at in frame.index if names[at] == name] for name in frame["name"]}
        expected = [model.score({"word": np.array(own, object)}) for own in rows.values()]
        assert model.score_sequences(frame, by="name") == pytest.approx(expected, rel=1e-12)
        assert list(model.decode(frame, by="name")["sequence"].unique()) == list(rows)


@pytest.mark.parametrize("dtype", ["category", object])
def test_keys_that_are_spelled_alike_name_one_sequence(dtype):
    model, frame = tagger(WORDS), pd.DataFrame({"word": WORDS[:4], "name": pd.Series([1, 1, "1", "1"], dtype=dtype)})
    assert list(model.score_sequences(frame, by="name")) == [model.score({"word": WORDS[:4]})]


def test_a_renamed_frame_is_read_by_its_new_names():
    model, frame = tagger(WORDS), pd.DataFrame({"word": WORDS[:4], "other": WORDS[4:8]})
    first, second = model.score(frame), model.score({"word": WORDS[4:8]})
    assert first != second
    assert model.score(frame) == first
    frame.columns = ["other", "word"]
    assert model.score(frame) == second


def test_a_changed_list_of_symbols_makes_another_model():
    symbols = [f"w{at}" for at in range(1000)]
    first = tagger(symbols)
    before = first.score({"word": ["w1"]})
    symbols[1], symbols[2] = "new", "w1"
    second = tagger(symbols)
    assert second.emissions[0]["symbols"] == symbols
    assert second.score({"word": ["new"]}) == before == first.score({"word": ["w1"]})
    symbols[3] = "new"
    with pytest.raises(markova.ParameterError, match="new"):
        tagger(symbols)
