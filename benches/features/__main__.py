"""Times markova's features against yardsticks, on inputs that are drawn from a seed.

    python benches/features [PATTERN] [--seed N] [--scale X] [--budget SECONDS] [--list] > times.tsv

PATTERN is a regular expression for the cells' names. Times are the least processor time of several turns, on one
thread. The gain is the yardstick's time over markova's, so below 1 markova is the slower. The command is $MARKOVA, or
else the one beside the interpreter. The exit status is 1 if any pair of answers differs. A summary of the cells that
have a rival, which leaves out `plain` and start-up, goes to stderr. It needs NumPy, SciPy, pandas, numba and hmmlearn.

The yardsticks:

    loop      densities by NumPy, and a textbook recursion in numba: what a competent user writes in ten minutes
    hmmlearn  its classes, with scaling
    pandas    its reader, writer or grouping, with markova's call on the arrays
    plain     markova itself on the plainest job of the same size, so the gain is what the feature leaves of the speed

The loops have no guard against underflow, and use the textbook form of each density. An `em` cell is five iterations
and a last score; its loop does the E-steps and their weighted sums, but no M-step.
"""

import os

# BLAS reads these when NumPy is first imported.
os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import argparse
import logging
import re
import sys
import tempfile
import warnings
import zlib

import numpy as np
from cells import cells
from timing import measure

import markova


def scaled_size(size: int, scale: float) -> int:
    """Multiplies a size, and keeps a multiple of 400 one, so that it holds whole sequences of 25 or 80 steps."""
    unit = 400 if size % 400 == 0 else 1
    return unit * max(1, round(size * scale / unit))


def summary(gains: dict[str, float]) -> str:
    values = np.array(list(gains.values()))
    worst = ", ".join(f"{name} {gains[name]:.2g}" for name in sorted(gains, key=gains.__getitem__)[:3])
    counts = f"{np.sum(values < 1)} below 1, {np.sum(values < 0.5)} below 0.5"
    return f"{len(values)} cells: geometric mean {np.exp(np.log(values).mean()):.2f}, {counts}; worst {worst}"


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python benches/features", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", help="run the cells whose name matches")
    parser.add_argument("--seed", type=int, default=0, help="decides every input")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of repeats for each cell")
    parser.add_argument("--list", action="store_true", help="name the cells, and run none")
    options = parser.parse_args()
    markova.configure(threads=1)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    failures, gains = 0, {}
    print("cell\tsize\tyardstick\tmarkova_ms\tyardstick_ms\tgain\tagree")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for cell in (cell for cell in cells() if re.search(options.pattern, cell.name)):
            figures, size = "", scaled_size(cell.size, options.scale)
            if not options.list:
                rng = np.random.default_rng([options.seed, zlib.crc32(cell.name.encode())])
                try:
                    ours, theirs, agrees = measure(cell.draw(rng, size), options.budget)
                    figures = f"{ours * 1e3:.3f}\t{theirs * 1e3:.3f}\t{theirs / ours:.3g}\t{'yes' if agrees else 'NO'}"
                    if cell.yardstick != "plain" and not cell.name.startswith("start/"):
                        gains[f"{cell.name}@{size}"] = theirs / ours
                except Exception as error:  # One broken cell must not cost the others.
                    figures, agrees = f"NA\tNA\tNA\t{error!r:.200}", False
                failures += not agrees
            print(cell.name, size, cell.yardstick, figures, sep="\t", flush=True)
    if gains:
        print(summary(gains), file=sys.stderr)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
