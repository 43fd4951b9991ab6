"""The CTC loss for PyTorch, with the arguments of its own."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from markova import _native
from markova._alignment import as_columns
from markova._errors import Error, whole
from markova._settings import planner
from markova._tensors import as_numpy, first_order
from markova._types import Array

Lengths: TypeAlias = torch.Tensor | Sequence[int] | int


class _Losses(torch.autograd.Function):
    """The loss of each sequence, in double precision."""

    @staticmethod
    def forward(
        context: Any, log_probs: torch.Tensor, targets: Array, lengths: Any, blank: int, is_differentiated: bool
    ) -> torch.Tensor:
        logs = as_numpy(log_probs)
        logs = np.require(logs, np.float64 if logs.dtype == np.float64 else np.float32, ["C", "A"])
        gradient = np.zeros(logs.shape, logs.dtype) if is_differentiated else None
        losses = _native.ctc_losses(planner(), logs, targets, lengths, blank, gradient)
        context.saved = log_probs, gradient
        return torch.from_numpy(losses)

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        log_probs, array = context.saved
        gradient = torch.from_numpy(array)
        gradient = (gradient * upstream.detach().to(gradient.dtype)[:, None]).to(log_probs.dtype)
        return first_order(gradient, [upstream, log_probs]), None, None, None, None


def _lengths(name: str, given: Lengths, sequences: int, most: int) -> Array:
    lengths = np.ravel(as_numpy(given) if isinstance(given, torch.Tensor) else given)
    if lengths.dtype.kind not in "iu" or len(lengths) != sequences:
        raise Error(f"{name} needs a whole number for each of the {sequences} sequences")
    is_wrong = (lengths < 0) | (lengths > most)
    if is_wrong.any():
        sequence = int(is_wrong.argmax())
        raise Error(f"{name} has {lengths[sequence]}; give a length from 0 to {most}", sequence)
    return lengths.astype(np.int64)


def _joined_targets(targets: Array, lengths: Array) -> Array:
    """The targets one after another, without their padding."""
    if targets.ndim == 2 and len(targets) == len(lengths):
        return as_columns(targets[np.arange(targets.shape[1]) < lengths[:, np.newaxis]])
    if targets.shape != (lengths.sum(),):
        wanted = f"({len(lengths)}, longest target) or ({lengths.sum()},), which is the sum of target_lengths"
        raise Error(f"the targets need the shape {wanted}, not {targets.shape}")
    return as_columns(targets)


def ctc_loss(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> torch.Tensor:
    """The loss of connectionist temporal classification, as `torch.nn.functional.ctc_loss`, on the CPU.

    Its gradient is minus the posterior of each symbol. PyTorch's adds a term to that, which a log-softmax cancels.

    Args:
        log_probs: Of the shape (frames, batch, symbols), or (frames, symbols) for one sequence.
        targets: A padded row for each sequence, or all the targets one after another. They have no blanks.
        input_lengths: The frames of each sequence.
        target_lengths: The symbols of each target.
        blank: The index of the blank.
        reduction: "none", "sum", or "mean": the mean over the batch of each loss divided by its target's length.
        zero_infinity: Whether a target that no path spells has the loss 0, and not infinity. Its gradient is 0 anyway.
    """
    if reduction not in ("none", "sum", "mean"):
        raise Error(f'there is no reduction {reduction!r}; use "none", "sum" or "mean"')
    if log_probs.dim() not in (2, 3) or not log_probs.is_floating_point() or 0 in log_probs.shape[1:]:
        wanted = "floats of the shape (frames, batch, symbols) or (frames, symbols)"
        raise Error(f"log_probs must be {wanted}, not {log_probs.dtype} of {tuple(log_probs.shape)}")
    batch = log_probs if log_probs.dim() == 3 else log_probs.unsqueeze(1)
    symbols = np.atleast_1d(as_numpy(torch.as_tensor(targets)))
    symbols = symbols if log_probs.dim() == 3 else np.atleast_2d(symbols)
    frame_counts = _lengths("input_lengths", input_lengths, batch.shape[1], len(batch))
    symbol_counts = _lengths("target_lengths", target_lengths, batch.shape[1], symbols.shape[-1])
    lengths = list(zip(frame_counts.tolist(), symbol_counts.tolist(), strict=True))
    is_differentiated = log_probs.requires_grad and torch.is_grad_enabled()
    arguments = _joined_targets(symbols, symbol_counts), lengths, whole("blank", blank, most=batch.shape[2] - 1)
    losses: torch.Tensor = _Losses.apply(batch, *arguments, is_differentiated)
    if zero_infinity:
        losses = losses.masked_fill(losses.isinf(), 0)
    if reduction == "mean":
        losses = (losses / torch.from_numpy(np.maximum(symbol_counts, 1))).mean()
    elif reduction == "sum" or log_probs.dim() == 2:
        losses = losses.sum()
    return losses.to(log_probs.dtype)


class CTCLoss(torch.nn.Module):
    """`ctc_loss` as a module, in the place of `torch.nn.CTCLoss`."""

    __module__ = "markova.torch"

    def __init__(self, blank: int = 0, reduction: str = "mean", zero_infinity: bool = False) -> None:
        super().__init__()
        self.blank = blank
        self.reduction = reduction
        self.zero_infinity = zero_infinity

    def forward(
        self, log_probs: torch.Tensor, targets: torch.Tensor, input_lengths: Lengths, target_lengths: Lengths
    ) -> torch.Tensor:
        """The loss; see `ctc_loss`."""
        options = self.blank, self.reduction, self.zero_infinity
        return ctc_loss(log_probs, targets, input_lengths, target_lengths, *options)
