"""Segments, labels, gaps and reports, which come from the library as the command's do."""

import subprocess
import tempfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import markova

RICH, POOR = "GCGCGGCGCCGC" * 40, "ATTATAATTTAC" * 40
RECORD = RICH + "N" * 500 + RICH + POOR


@pytest.fixture
def cpg():
    return markova.Model.example("cpg")


@pytest.mark.parametrize("gap", [None, "none", 501, 2])
def test_gaps_are_those_of_the_command(cpg, command, tmp_path, gap):
    records = {"a": "N" * 30 + RECORD + "*", "b": POOR + "NN" + RICH}
    (tmp_path / "x.fa").write_text("".join(f">{name}\n{letters}\n" for name, letters in records.items()))
    inputs = ["examples/models/cpg.json", tmp_path / "x.fa", *([f"--gap={gap}"] if gap else [])]
    assert_allclose(cpg.score_sequences(records, gap=gap), command("score", *inputs).log_likelihood, rtol=1e-13)

    rows = command("posterior", *inputs)
    posteriors = cpg.label_posterior(records, gap=gap, only="island")
    for name, expected in rows.groupby("sequence"):
        assert len(posteriors[name]) == len(records[name])
        assert_allclose(posteriors[name][expected.position - 1, 0], expected.island, atol=1e-12)

    command("decode", *inputs, "--only=island", "--min-length=50", "--mean-posterior", "-o", tmp_path / "x.bed")
    found = cpg.decode(records, gap=gap, only="island", min_length=50, mean_posterior=True)
    pd.testing.assert_frame_equal(found, pd.read_table(tmp_path / "x.bed", names=list(found)))


def test_a_result_by_row_has_a_row_for_each_letter(cpg):
    pieces, gap = [RICH, RICH + POOR], slice(len(RICH), len(RICH) + 500)
    for question in (cpg.viterbi, cpg.posterior_path, cpg.posterior, cpg.filter, cpg.log_predictive):
        assert_allclose(np.delete(question(RECORD), gap, axis=0), np.concatenate(question(pieces)), atol=1e-12)
    assert_allclose(cpg.posterior(RECORD)[gap], np.tile(cpg.stationary_distribution(), (500, 1)))
    assert {cpg.labels[state] for state in cpg.viterbi(RECORD)[gap]} == {"background"}
    with pytest.raises(markova.Error, match='gap="none"'):
        cpg.best_paths(RECORD, 2)
    assert_array_equal(cpg.best_paths(RECORD, 1, gap="none")[0].states, cpg.viterbi(RECORD, gap="none"))


def test_an_error_after_a_gap_has_its_place_in_the_record(cpg):
    for question in (cpg.score, cpg.decode, cpg.filter, cpg.compare, lambda X: cpg.plot(X, sequence="b")):
        with pytest.raises(markova.ObservationError, match="sequence 'b': position 26"):
            question({"a": RECORD, "b": "ACG" + "N" * 20 + "AC!"})


def test_no_process_is_started_and_no_file_written(monkeypatch):
    monkeypatch.delattr(subprocess, "Popen")
    monkeypatch.delattr(tempfile, "mkdtemp")
    model = markova.Model.example("promoter")
    assert "promoter" in model.plot(RECORD).svg
    table = model.compare(RECORD, strategies=["scaled", "naive"], repeats=1)
    assert list(table.strategy) == ["scaled", "naive"]
    assert table.log_likelihood[0] == pytest.approx(model.score(RECORD))
    calls = model.decode({"#1": RECORD})
    assert markova.evaluate(calls, calls, only="promoter").f1.tolist() == [1, 1]


def test_errors_name_keywords_and_rows(cpg):
    calls = cpg.decode({"a": RECORD})
    for question, words in [
        (lambda: markova.evaluate(calls, calls), "choose a label with only="),
        (lambda: markova.evaluate(calls.assign(start=-1), calls), "calls, row 1"),
        (lambda: cpg.plot(RECORD, only="iland"), 'only=, did you mean "island"'),
        (lambda: cpg.compare(RECORD, strategies="fast"), "no strategy"),
        (lambda: markova.Model.example("cpgg"), 'did you mean "cpg"'),
    ]:
        with pytest.raises(markova.Error, match=words):
            question()


def test_a_picture_saves_as_png_with_its_text(cpg, tmp_path):
    pytest.importorskip("resvg_py")
    cpg.plot(RECORD, title="One").save(tmp_path / "x.png")
    assert (tmp_path / "x.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "x.png").read_bytes() != cpg.plot(RECORD, title="Two").to_png()
