"""Times a training step of `markova.torch.CRF` and of pytorch-crf's layer: the loss, its gradient and the update.

Needs the package, `torch` and `pytorch-crf`. Run it from the repository's root: `python benches/python_crf.py`.
"""

import time
from typing import Any

import torch
import torchcrf

import markova
import markova.torch

SHAPES = ((32, 100, 9), (32, 100, 45), (8, 30, 9), (64, 40, 17), (16, 512, 5), (16, 50, 200))
"""Sequences, steps and tags. The lengths of a batch run from half of the steps to all."""
REPEATS = 15


def seconds(layer: Any, scores: torch.Tensor, tags: torch.Tensor, mask: torch.Tensor) -> float:
    """The least processor time of a step."""
    optimiser = torch.optim.SGD([scores, *layer.parameters()], lr=1e-3)
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        optimiser.zero_grad()
        (-layer(scores, tags, mask, reduction="mean")).backward()
        optimiser.step()
        times.append(time.process_time() - started)
    return min(times)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    markova.configure(threads=1)
    print("| Sequences | Steps | Tags | markova, ms | pytorch-crf, ms | Times as fast |\n" + "|--:" * 6 + "|")
    for sequences, steps, count in SHAPES:
        layers = markova.torch.CRF(count, batch_first=True), torchcrf.CRF(count, batch_first=True)
        layers[0].load_state_dict(layers[1].state_dict())
        scores = torch.randn(sequences, steps, count)
        tags = torch.randint(count, (sequences, steps))
        mask = torch.arange(steps) < torch.linspace(steps // 2, steps, sequences)[:, None]
        torch.testing.assert_close(*(layer(scores, tags, mask) for layer in layers), rtol=1e-5, atol=0)
        ours, theirs = (seconds(layer, scores.clone().requires_grad_(), tags, mask) for layer in layers)
        print(f"| {sequences} | {steps} | {count} | {1e3 * ours:.2f} | {1e3 * theirs:.1f} | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
