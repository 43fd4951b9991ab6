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
    own, other = CRF(tags, batch_first).to(dtype), torchcrf.CRF(tags, batch_first).to(dtype)
    for parameter in other.parameters():
        torch.nn.init.normal_(parameter)
    own.load_state_dict(other.state_dict())
    lengths = torch.randint(1, steps + 1, (batch,))
    lengths[0], lengths[-1] = 1, steps
    tensors = 2 * torch.randn(steps, batch, tags, dtype=dtype), torch.randint(tags, (steps, batch))
    tensors += (torch.arange(steps)[:, None] < lengths,)
    return own, other, *(tensor.transpose(0, 1).contiguous() if batch_first else tensor for tensor in tensors)


def with_gradients(layer, emissions, *arguments, weights=None):
    emissions = emissions.clone().requires_grad_()
    value = layer(emissions, *arguments)
    return value, *torch.autograd.grad(value, [emissions, *layer.parameters()], weights)


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize(("batch_first", "tags"), [(False, 7), (True, 45), (True, 1)])
@pytest.mark.parametrize("is_masked", [False, True])
def test_values_and_gradients_are_pytorch_crfs(reduction, batch_first, tags, is_masked):
    own, other, emissions, right, mask = problem(tags, batch_first=batch_first)
    weights = torch.tensor([0, 1, 1, -2.5, *torch.randn(29)], dtype=torch.float64) if reduction == "none" else None
    actual = with_gradients(own, emissions, right, mask if is_masked else None, reduction, weights=weights)
    mask = mask if is_masked else torch.ones_like(mask)
    expected = with_gradients(other, emissions, right, mask, reduction, weights=weights)
    assert_close(actual, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("kind", [torch.bool, torch.uint8, torch.int64, torch.float32])
def test_decoding_is_pytorch_crfs(batch_first, kind):
    own, other, emissions, _, mask = problem(batch_first=batch_first)
    assert own.decode(emissions, mask.to(kind)) == other.decode(emissions, mask)
    assert own.decode(emissions) == other.decode(emissions, torch.ones_like(mask))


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
    own, other, emissions, right, mask = problem(steps=10, batch=3, dtype=dtype)
    actual = with_gradients(own, emissions, right, mask)
    expected = with_gradients(other.double(), emissions.double(), right, mask)
    assert_close(actual, tuple(tensor.to(dtype) for tensor in expected))


def test_a_masked_step_is_left_out_whatever_it_holds():
    own, other, emissions, right, _ = problem(steps=6, batch=1)
    mask = torch.tensor([1, 1, 0, 1, 0, 0], dtype=torch.bool)
    expected = other(emissions[mask], right[mask], mask[mask, None])
    emissions[~mask], right[~mask] = torch.nan, -100
    value, gradient, *_ = with_gradients(own, emissions, right, mask[:, None])
    assert_close(value, expected)
    assert not gradient[~mask].any()
    assert own.decode(emissions, mask[:, None]) == other.decode(emissions[mask], mask[mask, None])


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
    assert all(own.isfinite().all() for own in with_gradients(layer, emissions, paths[scores.argmax(), :, None]))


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
        ((emissions, right, ~mask), "sequence 1: its first step is masked"),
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
