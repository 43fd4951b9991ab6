"""A linear-chain CRF with the calls of pytorch-crf, and the CTC loss, for PyTorch. It needs the extra `torch`.

In the CRF, a path of tags scores the sum of its emission scores, transitions, start and end. The log-likelihood of the
right tags is their score less log Z, and its gradient is their indicators less the marginals.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from markova._ctc_loss import CTCLoss, ctc_loss
from markova._errors import Error, whole
from markova._potentials import best_path, marginals
from markova._tensors import as_numpy, first_order
from markova._types import Array, Floats

__all__ = ["CRF", "CTCLoss", "ctc_loss"]


@dataclass(frozen=True)
class _Batch:
    """The unmasked steps of all sequences, one after another.

    Attributes:
        scores: Of each tag at each step, with those of starting and ending added in.
        transitions: From a row's tag to a column's.
        lengths: Of each sequence.
        firsts: The first step of each sequence that has any.
        lasts: The last step of each.
    """

    scores: Floats
    transitions: Floats
    lengths: Array
    firsts: Array
    lasts: Array

    @classmethod
    def of(cls, mask: Array, *tensors: torch.Tensor) -> "_Batch":
        emissions, start, transitions, end = map(as_numpy, tensors)
        lengths = mask.sum(axis=1)
        ends = np.cumsum(lengths)
        firsts = (ends - lengths)[lengths > 0]
        lasts = ends[lengths > 0] - 1
        scores = emissions[mask].astype(np.float64, copy=False)
        scores[firsts] += start
        scores[lasts] += end
        return cls(scores, transitions.astype(np.float64), lengths, firsts, lasts)

    def moves(self, tags: Array) -> tuple[Array, Array]:
        """The steps that a move leads into, and each move's place in the flattened matrix."""
        steps = np.delete(np.arange(len(tags)), self.firsts)
        return steps, tags[steps - 1] * len(self.transitions) + tags[steps]

    def weighted_pairs(self, weights: Floats) -> Floats:
        """The sum of each sequence's expected moves times its weight. Sequences of one weight are run together."""
        total = np.zeros_like(self.transitions)
        for weight in np.unique(weights[weights != 0]):
            is_chosen = np.isnan(weights) if np.isnan(weight) else weights == weight
            scores = self.scores[np.repeat(is_chosen, self.lengths)]
            total += weight * marginals(scores, self.transitions, self.lengths[is_chosen]).pairs
        return total


class _LogLikelihood(torch.autograd.Function):
    """The log-likelihood of each sequence's tags, in double precision. Its tensors have the batch first."""

    @staticmethod
    def forward(context: Any, tags: Array, mask: Array, *tensors: torch.Tensor) -> torch.Tensor:
        batch = _Batch.of(mask, *tensors)
        expected = marginals(batch.scores, batch.transitions, batch.lengths)
        terms = batch.scores[np.arange(len(tags)), tags]
        steps, moves = batch.moves(tags)
        terms[steps] += batch.transitions.reshape(-1)[moves]
        context.saved = (batch, expected, tags, mask, tensors)
        path_scores = np.zeros(len(mask))
        path_scores[batch.lengths > 0] = np.add.reduceat(terms, batch.firsts)
        return torch.from_numpy(path_scores - expected.log_partitions)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        batch, expected, tags, mask, tensors = context.saved
        weights = as_numpy(upstream)
        of_steps = np.repeat(weights, batch.lengths)
        in_scores = expected.states * -of_steps[:, np.newaxis]
        in_scores[np.arange(len(tags)), tags] += of_steps
        in_emissions = np.zeros(
            (*mask.shape, in_scores.shape[1]), np.float64 if tensors[0].dtype == torch.float64 else np.float32
        )
        in_emissions[mask] = in_scores

        steps, moves = batch.moves(tags)
        taken = np.bincount(moves, of_steps[steps], batch.transitions.size).reshape(batch.transitions.shape)
        # The first pass summed the expected moves over the batch, which serves if all sequences count the same.
        pairs = weights[0] * expected.pairs if (weights == weights[0]).all() else batch.weighted_pairs(weights)
        gradients = (
            in_emissions,
            in_scores[batch.firsts].sum(axis=0),
            taken - pairs,
            in_scores[batch.lasts].sum(axis=0),
        )
        typed = [torch.from_numpy(array).to(tensor.dtype) for array, tensor in zip(gradients, tensors, strict=True)]
        return None, None, *(first_order(gradient, [upstream, *tensors]) for gradient in typed)


class CRF(torch.nn.Module):
    """The output layer of a tagger. Its parameters have pytorch-crf's names, so either loads the other's weights.

    Emission scores have the shape (steps, batch, tags), and tags and masks (steps, batch). A step whose mask is 0 is
    left out, whatever its scores and its tag. Sums are taken in double precision, on the CPU.

    Args:
        num_tags: How many tags there are.
        batch_first: Whether the batch is the first dimension, and the steps the second.

    Attributes:
        start_transitions: The score of starting with each tag.
        end_transitions: The score of ending with each.
        transitions: The score of moving from a row's tag to a column's. -inf forbids the move.
    """

    def __init__(self, num_tags: int, batch_first: bool = False) -> None:
        super().__init__()
        self.num_tags = whole("num_tags", num_tags, least=1)
        self.batch_first = batch_first
        self.start_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.end_transitions = torch.nn.Parameter(torch.empty(num_tags))
        self.transitions = torch.nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every parameter anew, evenly from -0.1 to 0.1."""
        for parameter in (self.start_transitions, self.end_transitions, self.transitions):
            torch.nn.init.uniform_(parameter, -0.1, 0.1)

    def extra_repr(self) -> str:
        return f"num_tags={self.num_tags}"

    def forward(
        self, emissions: torch.Tensor, tags: torch.Tensor, mask: torch.Tensor | None = None, reduction: str = "sum"
    ) -> torch.Tensor:
        """The log-likelihood of the tags. The loss is its negative.

        Args:
            reduction: "none" for each sequence's, "sum", "mean" over the sequences, or "token_mean" over the steps.
        """
        if reduction not in ("none", "sum", "mean", "token_mean"):
            raise Error(f'there is no reduction {reduction!r}; use "none", "sum", "mean" or "token_mean"')
        is_kept, tensors = self._prepare(emissions, mask)
        right = self._per_step("tags", tags, emissions)
        if right.dtype.kind not in "iu":
            raise TypeError(f"tags must be integers, not {tags.dtype}")
        is_wrong = is_kept & ((right < 0) | (right >= self.num_tags))
        if is_wrong.any():
            sequence, step = map(int, np.argwhere(is_wrong)[0])
            cause = f"{right[sequence, step]} is no tag; use 0 to {self.num_tags - 1}, or mask the step"
            raise Error(f"position {step + 1}: {cause}", sequence, step + 1)
        values: torch.Tensor = _LogLikelihood.apply(right[is_kept].astype(np.int64), is_kept, *tensors)
        if reduction != "none":
            count = {"sum": 1, "mean": len(values), "token_mean": max(int(is_kept.sum()), 1)}[reduction]
            values = values.sum() / count
        # The sum may be too large for half precision where the mean is not.
        return values.to(torch.promote_types(emissions.dtype, self.transitions.dtype))

    def decode(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> list[list[int]]:
        """The best tags of each sequence, one for each step that is not masked."""
        is_kept, tensors = self._prepare(emissions, mask)
        batch = _Batch.of(is_kept, *tensors)
        tags = best_path(batch.scores, batch.transitions, batch.lengths).states.tolist()
        return [tags[end - length : end] for end, length in zip(np.cumsum(batch.lengths), batch.lengths, strict=True)]

    def marginals(self, emissions: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        """The probability of each tag at each step, in the shape of `emissions`; 0 where masked. No gradient."""
        is_kept, tensors = self._prepare(emissions, mask)
        batch = _Batch.of(is_kept, *tensors)
        probabilities = np.zeros(tensors[0].shape)
        probabilities[is_kept] = marginals(batch.scores, batch.transitions, batch.lengths).states
        tensor = torch.from_numpy(probabilities).to(emissions.dtype)
        return tensor if self.batch_first else tensor.transpose(0, 1)

    def _prepare(self, emissions: torch.Tensor, mask: torch.Tensor | None) -> tuple[Array, tuple[torch.Tensor, ...]]:
        """The mask and the emissions with the batch first, and the parameters."""
        if emissions.dim() != 3 or emissions.shape[2] != self.num_tags or emissions.numel() == 0:
            wanted = f"({'batch, steps' if self.batch_first else 'steps, batch'}, {self.num_tags})"
            raise Error(f"the emissions need the shape {wanted} and at least one step, not {tuple(emissions.shape)}")
        scores = emissions if self.batch_first else emissions.transpose(0, 1)
        is_kept = np.ones(scores.shape[:2], bool) if mask is None else self._per_step("mask", mask, emissions) != 0
        return is_kept, (scores, self.start_transitions, self.transitions, self.end_transitions)

    def _per_step(self, name: str, tensor: torch.Tensor, emissions: torch.Tensor) -> Array:
        if tensor.shape != emissions.shape[:2]:
            raise Error(f"the {name} must have the shape {tuple(emissions.shape[:2])}, not {tuple(tensor.shape)}")
        return as_numpy(tensor) if self.batch_first else as_numpy(tensor).T
