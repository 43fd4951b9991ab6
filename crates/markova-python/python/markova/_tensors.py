"""What the layers for PyTorch share: tensors as arrays, and gradients that were computed outside its graph."""

from collections.abc import Sequence
from typing import Any

import torch

from markova._errors import Error
from markova._types import Array


def as_numpy(tensor: torch.Tensor) -> Array:
    if tensor.device.type != "cpu":
        raise Error(f"this layer runs on the CPU, but a tensor is on {tensor.device}; move it with .cpu()")
    # NumPy has no bfloat16.
    array: Array = (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).detach().numpy()
    return array


class _NoDerivative(torch.autograd.Function):
    """Passes a gradient on, as a function of some tensors that refuses to be differentiated."""

    @staticmethod
    def forward(context: Any, gradient: torch.Tensor, *arguments: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(context: Any, upstream: torch.Tensor) -> None:
        raise NotImplementedError("markova's layers have no second derivative; take differences of the gradient")


def first_order(gradient: torch.Tensor, arguments: Sequence[torch.Tensor]) -> torch.Tensor:
    """A gradient that depends on these tensors. PyTorch would take it for a constant, whose derivative is 0."""
    marked: torch.Tensor = _NoDerivative.apply(gradient, *arguments) if torch.is_grad_enabled() else gradient
    return marked
