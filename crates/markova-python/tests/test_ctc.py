"""The CTC loss against PyTorch's, and forced alignment in Python and in the command."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from numpy.testing import assert_allclose
from torch.nn.functional import ctc_loss as their_loss
from torch.testing import assert_close

import markova
from markova.torch import CTCLoss, ctc_loss

BOAT = ROOT / "examples/data/boat.npy"
SYMBOLS_FILE = ROOT / "examples/data/boat-symbols.txt"
SYMBOLS = SYMBOLS_FILE.read_text().split()
TEXT = "THE LITTLE BOAT WILL SAIL AT NOON"


def batch(frames=70, longest=20, symbols=6, blank=0):
    torch.manual_seed(0)
    scores = 5 * torch.randn(frames, 5, symbols, dtype=torch.float64)
    targets = (blank + torch.randint(1, symbols, (5, longest))) % symbols
    return scores, targets, [frames, frames - 9, frames, 7, 0], [longest, longest // 2, 0, 3, 0]


def with_gradient(loss_of, scores, *arguments, **options):
    scores = scores.clone().requires_grad_()
    loss = loss_of(scores.log_softmax(-1), *arguments, **options)
    weights = torch.linspace(-1, 2, loss.numel(), dtype=loss.dtype).reshape(loss.shape)
    return loss, torch.autograd.grad(loss, scores, weights)[0]


@pytest.mark.parametrize("reduction", ["none", "mean", "sum"])
@pytest.mark.parametrize(("frames", "longest", "blank"), [(70, 20, 0), (70, 20, 5), (1100, 400, 2)])
def test_losses_and_gradients_are_pytorchs(reduction, frames, longest, blank):
    given = batch(frames, longest, blank=blank)
    actual, expected = (with_gradient(loss, *given, blank, reduction) for loss in (ctc_loss, their_loss))
    assert_close(actual, expected, rtol=1e-10, atol=1e-9)


def test_every_form_of_argument_is_pytorchs():
    scores, targets, frames, lengths = batch()
    joined = torch.cat([row[:length] for row, length in zip(targets, lengths, strict=True)])
    padded = targets.masked_fill(torch.arange(20) >= torch.tensor(lengths)[:, None], -100)
    for given in [
        (scores, joined.int(), torch.tensor(frames).int(), torch.tensor(lengths).int()),
        (scores, padded, tuple(frames), tuple(lengths)),
        (scores, targets.float(), torch.tensor(frames)[:, None], torch.tensor(lengths)[:, None]),
        (scores.transpose(0, 1).contiguous().transpose(0, 1), targets, frames, lengths),
        (scores[:, 0], targets[0, :11], torch.tensor(70), torch.tensor(11)),
        (scores[:, 0], targets[0], (70,), (20,)),
        (scores, targets[:, :0], frames, [0] * 5),
    ]:
        for reduction in ("none", "mean"):
            layers = CTCLoss(reduction=reduction), torch.nn.CTCLoss(reduction=reduction)
            assert_close(*(with_gradient(pickle.loads(pickle.dumps(layer)), *given) for layer in layers))


def test_an_impossible_target_has_an_infinite_loss_and_no_gradient():
    scores, targets, frames, _ = batch()
    given = scores, targets, frames, [20, 10, 0, 9, 1]
    loss, gradient = with_gradient(ctc_loss, *given, reduction="none")
    assert loss.isinf().tolist() == [False, False, False, True, True]
    expected = with_gradient(their_loss, *given, reduction="none", zero_infinity=True)
    assert_close(gradient, expected[1])
    assert_close(with_gradient(ctc_loss, *given, reduction="none", zero_infinity=True), expected)


def test_gradcheck_holds_without_a_log_softmax():
    scores, targets, _, _ = batch(8, 3, 4)

    def loss(logs):
        return ctc_loss(logs, targets, [8, 7, 8, 6, 5], [3, 2, 0, 3, 1], reduction="none")

    assert torch.autograd.gradcheck(loss, scores.requires_grad_())
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda logs: loss(logs).sum(), scores)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_results_have_the_type_of_the_scores(dtype):
    scores, *others = batch()
    logs = scores.log_softmax(2).to(dtype).requires_grad_()
    exact = logs.detach().double().requires_grad_()
    losses = [ctc_loss(given, *others) for given in (logs, exact)]
    sum(losses).backward()
    assert_close((losses[0], logs.grad), (losses[1].to(dtype), exact.grad.to(dtype)))
    with torch.no_grad():
        assert_close(ctc_loss(logs, *others), losses[0])


def test_threads_and_backends_agree():
    given = batch()
    with markova.settings(threads=1):
        expected = with_gradient(ctc_loss, *given)
    with markova.settings(threads=3):
        assert_close(with_gradient(ctc_loss, *given), expected, rtol=0, atol=0)
    with markova.settings(backend="logspace"):
        assert_close(with_gradient(ctc_loss, *given), expected)


def test_bad_arguments_of_the_loss_are_refused_with_their_place():
    scores, targets, frames, lengths = batch()
    spoilt = scores.clone()
    spoilt[4, 1, 2] = torch.nan
    for given, message in [
        ((spoilt, targets, frames, lengths), "sequence 2: position 5: the score of symbol 2 is NaN"),
        ((scores, targets * 0, frames, lengths), "sequence 1: symbol 1 of the target is the blank"),
        ((scores, targets + 9, frames, lengths), "the frames have the symbols 0 to 5"),
        ((scores, -targets, frames, lengths), "give the index of a column"),
        ((scores, targets, [70, 71, 1, 1, 1], lengths), "sequence 2: input_lengths has 71"),
        ((scores, targets, frames, [21, 0, 0, 0, 0]), "target_lengths has 21"),
        ((scores, targets, frames[:2], lengths), "each of the 5 sequences"),
        ((scores, targets.ravel(), frames, lengths), "the sum of target_lengths"),
        ((scores, targets, frames, lengths, 6), "blank must be at most 5"),
        ((scores, targets, frames, lengths, 0, "total"), "no reduction"),
    ]:
        with pytest.raises(markova.Error, match=message):
            ctc_loss(*given)


def test_real_scores_have_pytorchs_likelihood_and_their_words():
    logs = np.load(BOAT)
    target = [SYMBOLS.index(letter) for letter in TEXT.replace(" ", "|")]
    found = markova.align(logs, target)
    expected = their_loss(torch.tensor(logs).double(), torch.tensor(target), [len(logs)], [len(target)], 0, "sum")
    assert found.log_likelihood == pytest.approx(-expected.item(), rel=1e-12)
    assert found.best_path == pytest.approx(logs.astype(float)[np.arange(len(logs)), found.path].sum(), rel=1e-12)
    assert found.spans["symbol"].tolist() == target
    words = markova.align(logs, TEXT, symbols=SYMBOLS, words=True, frame=0.02).spans
    assert words["symbol"].tolist() == TEXT.split()
    little = markova.align(logs, TEXT + " ", symbols=SYMBOLS).spans[4:10]
    posterior = np.average(little.posterior, weights=little.end - little.start)
    assert_allclose(words.iloc[1, 1:].tolist(), [0.02 * little.start.min(), 0.02 * little.end.max(), posterior])
    assert pickle.loads(pickle.dumps(found)).spans.equals(found.spans)


def test_the_last_word_ends_where_it_was_said_with_or_without_a_closing_separator():
    logs = np.load(BOAT)
    words, closed = (markova.align(logs, text, symbols=SYMBOLS, words=True).spans for text in (TEXT, TEXT + " "))
    assert words.equals(closed)
    assert words["end"].iloc[-1] == 92
    cut_short = markova.align(logs[:92], TEXT, symbols=SYMBOLS, words=True).spans
    assert cut_short["end"].tolist() == words["end"].tolist()


def test_probabilities_in_place_of_their_logs_are_refused():
    with pytest.raises(markova.Error, match="give their logarithms"):
        markova.align(np.exp(np.load(BOAT)), TEXT, symbols=SYMBOLS)


def test_a_batch_is_each_of_its_recordings():
    logs = np.load(BOAT)
    recordings, texts = [logs, torch.tensor(logs[:40], requires_grad=True), logs[:0]], [TEXT, "THE LITTLE", ""]
    for found, *given in zip(markova.align(recordings, texts, symbols=SYMBOLS), recordings, texts, strict=True):
        assert found.spans.equals(markova.align(*given, symbols=SYMBOLS).spans)
    stacked = markova.align(np.stack([logs, logs])[:, :, ::-1], [TEXT] * 2, symbols=SYMBOLS[::-1], blank_symbol="<pad>")
    assert stacked[1].spans.equals(markova.align(logs, TEXT, symbols=SYMBOLS).spans)
    with pytest.raises(markova.ImpossibleError, match="sequence 2: there are too few frames"):
        markova.align([logs, logs[:9]], [TEXT] * 2, symbols=SYMBOLS)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("THE bOAT", {"symbols": SYMBOLS}, "^letter 5 of the text, 'b', .* write it as \"B\""),
        ("THE", {}, "symbols="),
        ("THE", {"symbols": SYMBOLS[:9]}, "32 columns, but there are 9 symbols"),
        ([5, 1.5], {}, "symbol 2 of the target is 1.5"),
        ([5], {"frame": 0}, "cannot last 0 seconds"),
        ([5], {"blank": 32}, "the blank is 32"),
    ],
)
def test_bad_arguments_of_align_are_refused(target, options, message):
    with pytest.raises(markova.Error, match=message):
        markova.align(np.load(BOAT), target, **options)


def command(*words):
    given = [sys.executable, "-m", "markova", "align", *map(str, words)]
    return subprocess.run(given, capture_output=True, text=True, check=False)


def test_the_command_gives_the_same_spans_and_picture(tmp_path):
    logs = np.load(BOAT)
    np.save(tmp_path / "two.npy", np.stack([logs, logs]))
    (tmp_path / "said.txt").write_text(TEXT.replace(" WILL", "\r\nWILL") + "\r\n")
    options = ["--symbols", SYMBOLS_FILE, "--words", "--frame", 0.02, "--plot", tmp_path / "spans.svg"]
    done = command(tmp_path / "two.npy", *["--transcript", tmp_path / "said.txt"] * 2, *options)
    table = pd.read_csv(io.StringIO(done.stdout), sep="\t")
    found = markova.align(logs, TEXT, symbols=SYMBOLS, words=True, frame=0.02)
    second = table[table.pop("sequence") == "two:2"].reset_index(drop=True)
    pd.testing.assert_frame_equal(second, found.spans, check_dtype=False)
    assert (tmp_path / "spans.svg").read_text() == found.plot(logs, title=TEXT).svg
    for words, message in [
        (["--text", TEXT * 4], "too few frames"),
        (["--text", "A", "--text", "B"], "a text for each"),
    ]:
        refused = command(BOAT, *words, *options)
        assert refused.returncode != 0
        assert message in refused.stderr
