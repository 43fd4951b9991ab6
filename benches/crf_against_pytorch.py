"""Times a batched CRF's likelihood with its gradient, in markova and in pytorch-crf, on one thread.

Needs `torch` and `pytorch-crf`. Run it from the repository's root: `python benches/crf_against_pytorch.py`.
"""

import json
import subprocess
import time

import torch
from torchcrf import CRF

SEQUENCES = 32
STEPS = 100
REPEATS = 20


def time_pytorch(layer: CRF, scores: torch.Tensor) -> float:
    """The shortest time for the log-likelihood of a batch and its gradient."""
    tags = torch.zeros(SEQUENCES, STEPS, dtype=torch.long)
    # The default mask has a type that costs PyTorch a warning at every step.
    mask = torch.ones(SEQUENCES, STEPS, dtype=torch.bool)
    seconds = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        layer(scores, tags, mask).backward()
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def time_markova(layer: CRF, scores: torch.Tensor) -> float:
    """The same, after checking that both find the same log-partition value."""
    states = scores.detach().double().clone()
    states[:, 0] += layer.start_transitions.detach()
    states[:, -1] += layer.end_transitions.detach()
    numbers = torch.cat([layer.transitions.detach().double().flatten(), states.flatten()])
    command = ["cargo", "run", "--quiet", "--release", "--manifest-path", "benches/peers/drivers/Cargo.toml"]
    command += ["--target-dir", "target/peers", "--bin", "crf", "--", str(layer.num_tags), str(STEPS)]
    output = subprocess.run(command, input=numbers.numpy().tobytes(), stdout=subprocess.PIPE, check=True).stdout
    seconds, log_partition = json.loads(output)

    tags = torch.zeros(SEQUENCES, STEPS, dtype=torch.long)
    path_score = states[:, :, 0].sum() + SEQUENCES * (STEPS - 1) * layer.transitions[0, 0]
    expected = (path_score - layer(scores, tags)).item()
    assert abs(log_partition / expected - 1) < 1e-5, (log_partition, expected)
    return float(seconds)


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(1)
    for tags in (9, 45):
        layer = CRF(tags, batch_first=True)
        scores = torch.randn(SEQUENCES, STEPS, tags, requires_grad=True)
        ours, theirs = time_markova(layer, scores), time_pytorch(layer, scores)
        print(f"{tags} tags: markova {1e3 * ours:.2f} ms, pytorch-crf {1e3 * theirs:.1f} ms, {theirs / ours:.0f} times")


if __name__ == "__main__":
    main()
