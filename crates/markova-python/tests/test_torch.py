"""The CRF layer against pytorch-crf, finite differences and enumeration."""

import itertools
import pickle

import numpy as np
import pytest
import torch
import torchcrf
from torch.testing import assert_close

import markova
from markova.torch import CRF


def problem(tags=7, steps=40, batch=33, batch_first=False, dtype=torch.float64):
    torch.manual_seed(0)
    ours, other = CRF(tags, batch_first).to(dtype), torchcrf.CRF(tags, batch_first).to(dtype)
    for parameter in other.parameters():
        torch.nn.init.normal_(parameter)
    ours.load_state_dict(other.state_dict())
    lengths = torch.randint(1, steps + 1, (batch,))
    lengths[0], lengths[-1] = 1, steps
    tensors = 2 * torch.randn(steps, batch, tags, dtype=dtype), torch.randint(tags, (steps, batch))
    tensors += (torch.arange(steps)[:, None] < lengths,)
    return ours, other, *(tensor.transpose(0, 1).contiguous() if batch_first else tensor for tensor in tensors)


def with_gradients(layer, emissions, *arguments, weights=None):
    emissions = emissions.clone().requires_grad_()
    value = layer(emissions, *arguments)
    return value, *torch.autograd.grad(value, [emissions, *layer.parameters()], weights)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize(("batch_first", "tags"), [(False, 7), (True, 45), (True, 1)])
@pytest.mark.parametrize("is_masked", [False, True])
def test_values_and_gradients_are_pytorch_crfs(reduction, batch_first, tags, is_masked):
    ours, other, emissions, right, mask = problem(tags, batch_first=batch_first)
    weights = torch.tensor([0, 1, 1, -2.5, *torch.randn(29)], dtype=torch.float64) if reduction == "none" else None
    actual = with_gradients(ours, emissions, right, mask if is_masked else None, reduction, weights=weights)
    mask = mask if is_masked else torch.ones_like(mask)
    expected = with_gradients(other, emissions, right, mask, reduction, weights=weights)
    assert_close(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("kind", [torch.bool, torch.uint8, torch.int64, torch.float32])
def test_decoding_is_pytorch_crfs(batch_first, kind):
    ours, other, emissions, _, mask = problem(batch_first=batch_first)
    assert ours.decode(emissions, mask.to(kind)) == other.decode(emissions, mask)
    assert ours.decode(emissions) == other.decode(emissions, torch.ones_like(mask))


@pytest.mark.parametrize("reduction", ["none", "token_mean"])
def test_gradcheck(reduction):
    layer, _, emissions, right, mask = problem(tags=3, steps=5, batch=4)
    mask[2, 3] = False
    names = [name for name, _ in layer.named_parameters()]

    def likelihood(emissions, *parameters):
        given = dict(zip(names, parameters, strict=True))
        return torch.func.functional_call(layer, given, (emissions, right, mask, reduction))

    assert torch.autograd.gradcheck(likelihood, (emissions.requires_grad_(), *layer.parameters()))


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_results_have_the_type_of_the_scores(dtype):
    ours, other, emissions, right, mask = problem(steps=10, batch=3, dtype=dtype)
    actual = with_gradients(ours, emissions, right, mask)
    expected = with_gradients(other.double(), emissions.double(), right, mask)
    assert_close(actual, tuple(tensor.to(dtype) for tensor in expected))


@pytest.mark.parametrize("mask", [[1, 1, 0, 1, 0, 0], [0, 0, 1, 0, 1, 1]])
def test_a_masked_step_is_left_out_whatever_it_holds(mask):
    ours, other, emissions, right, _ = problem(steps=6, batch=1)
    mask = torch.tensor(mask, dtype=torch.bool)
    expected = other(emissions[mask], right[mask], mask[mask, None])
    emissions[~mask], right[~mask] = torch.nan, -100
    value, gradient, *_ = with_gradients(ours, emissions, right, mask[:, None])
    assert_close(value, expected)
    assert not gradient[~mask].any()
    assert ours.decode(emissions, mask[:, None]) == other.decode(emissions[mask], mask[mask, None])


@pytest.mark.parametrize("empty", [[0], [1, 3], [0, 1, 2, 3]])
def test_a_sequence_that_is_all_masked_adds_nothing(empty):
    ours, other, emissions, right, mask = problem(steps=6, batch=4)
    weights = torch.tensor([1.0, 2, 3, 4], dtype=torch.float64)
    is_kept = ~torch.isin(torch.arange(4), torch.tensor(empty))
    value, *gradients = with_gradients(other, emissions, right, mask, "none", weights=weights * is_kept)
    actual = with_gradients(ours, emissions, right, mask & is_kept, "none", weights=weights)
    assert_close(actual, (value * is_kept, *gradients))
    paths = other.decode(emissions, mask)
    assert ours.decode(emissions, mask & is_kept) == [[] if at in empty else paths[at] for at in range(4)]
    assert ours(emissions, right, mask & is_kept, "token_mean").isfinite()


@pytest.mark.parametrize(("reduction", "steps"), [("token_mean", 1), ("mean", 512)])
def test_a_mean_in_half_precision_does_not_overflow(reduction, steps):
    layer = CRF(9).half()
    for parameter in layer.parameters():
        torch.nn.init.zeros_(parameter)
    mean = layer(torch.zeros(512, 64, 9).half(), torch.zeros(512, 64).long(), reduction=reduction)
    assert (mean.dtype, mean.item()) == (torch.float16, pytest.approx(-steps * np.log(9), rel=1e-3))


def test_a_second_derivative_is_an_error_and_not_zero():
    layer, _, emissions, right, _ = problem(tags=3, steps=4, batch=2)
    with pytest.raises(RuntimeError, match="no second derivative"):
        torch.autograd.functional.hessian(lambda scores: layer(scores, right), emissions)
    (gradient,) = torch.autograd.grad(layer(emissions, right), layer.transitions, create_graph=True)
    assert_close(gradient, with_gradients(layer, emissions, right)[-1])
    with pytest.raises(RuntimeError, match="no second derivative"):
        (gradient.square().sum() + layer.transitions.sum()).backward()


def test_forbidden_moves_and_marginals_agree_with_enumeration():
    layer, _, emissions, _, _ = problem(tags=3, steps=5, batch=1)
    layer.transitions.data[0, 1] = layer.start_transitions.data[2] = -torch.inf
    paths = torch.tensor(list(itertools.product(range(3), repeat=5)))
    scores = emissions[torch.arange(5), 0, paths].sum(1) + layer.transitions[paths[:, :-1], paths[:, 1:]].sum(1)
    scores = (scores + layer.start_transitions[paths[:, 0]] + layer.end_transitions[paths[:, -1]]).detach()
    assert_close(layer(emissions.expand(-1, len(paths), -1), paths.T, reduction="none"), scores.log_softmax(0))
    expected = torch.einsum("p,pst->st", scores.softmax(0), torch.eye(3, dtype=torch.float64)[paths])
    assert_close(layer.marginals(emissions)[:, 0], expected)
    assert layer.decode(emissions) == [paths[scores.argmax()].tolist()]
    assert all(tensor.isfinite().all() for tensor in with_gradients(layer, emissions, paths[scores.argmax(), :, None]))


def test_a_tagger_learns_and_pickles():
    torch.manual_seed(0)
    words = torch.randint(6, (20, 16))
    right = (words + torch.arange(20)[:, None] // 19) % 3
    embedding, layer = torch.nn.Embedding(6, 3), CRF(3)
    optimiser = torch.optim.Adam([*embedding.parameters(), *layer.parameters()], lr=0.2)
    for _ in range(80):
        optimiser.zero_grad()
        (-layer(embedding(words[:19]), right[:19])).backward()
        optimiser.step()
    assert pickle.loads(pickle.dumps(layer)).decode(embedding(words[:19])) == right[:19].T.tolist()


def test_bad_input_is_refused_with_its_place():
    layer, _, emissions, right, mask = problem(steps=4, batch=3)
    wrong = right.clone()
    wrong[3, 2] = 7
    for arguments, message in [
        ((emissions, wrong), "sequence 3: position 4: 7 is no tag"),
        ((emissions[..., :2], right), r"shape \(steps, batch, 7\)"),
        ((emissions, right.T), "tags must have the shape"),
        ((emissions, right, mask, "total"), "no reduction"),
        ((emissions * torch.nan, right), "sequence 1: .*position 1"),
        ((emissions.to("meta"), right), "runs on the CPU"),
    ]:
        with pytest.raises(ValueError, match=message):
            layer(*arguments)


def test_a_general_chain_may_have_a_matrix_for_each_move():
    random = np.random.default_rng(0)
    states, pairs = random.normal(size=(4, 3)), random.normal(size=(3, 3, 3))
    paths = np.array(list(itertools.product(range(3), repeat=4)))
    scores = states[np.arange(4), paths].sum(1) + pairs[np.arange(3), paths[:, :-1], paths[:, 1:]].sum(1)
    result = markova.marginals(np.asfortranarray(states), pairs)
    assert result.log_partitions == pytest.approx([np.logaddexp.reduce(scores)])
    shares = np.exp(scores - result.log_partitions)
    assert result.pairs[1, 2, 0] == pytest.approx(shares[(paths[:, 1] == 2) & (paths[:, 2] == 0)].sum())
    best = markova.best_path(states, pairs)
    assert (best.states.tolist(), best.log_probability) == (
        paths[scores.argmax()].tolist(),
        pytest.approx(scores.max()),
    )
