"""Times a search with a profile beside HMMER's, after checking that the two find the same members.

    python3 benches/profiles.py target/release/markova [PROFILE.hmm MEMBERS.fa]...

It needs pyhmmer from PyPI. Each profile's members are hidden among random proteins. Everything runs on one thread, and
each time is the least processor time of three turns. markova's times are of whole commands, and HMMER's leave out the
reading of files.
"""

import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pyhmmer import easel, plan7

EXAMPLES = Path(__file__).parent.parent / "examples/data/profile"
PROTEINS, LETTERS, TURNS = 20_000, 300, 3
# Between these E-values, the two programs' corrections for composition may put a protein on either side of 0.01.
CLEARLY_IN, CLEARLY_OUT = 1e-4, 1.0
WITHOUT_FILTERS: dict[str, Any] = {"F1": 1.0, "F2": 1.0, "F3": 1.0, "bias_filter": False}


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """The least processor time of this process and its children, and the result."""

    def clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    least, result = math.inf, None
    for _ in range(TURNS):
        began = clock()
        result = work()
        least = min(least, clock() - began)
    return least, result


def write_database(path: Path, members: Path) -> None:
    amino = easel.Alphabet.amino()
    weights = list(plan7.Background(amino).residue_frequencies)
    rng = random.Random(1)
    strangers = ("".join(rng.choices(amino.symbols[:20], weights, k=LETTERS)) for _ in range(PROTEINS))
    path.write_text(members.read_text() + "".join(f">random{at}\n{text}\n" for at, text in enumerate(strangers)))


def compare(markova: str, profile: Path, database: Path) -> str:
    """A row of the table."""
    with plan7.HMMFile(profile) as file:
        hmm = next(file)
    with easel.SequenceFile(database, digital=True, alphabet=hmm.alphabet) as sequences:
        proteins = sequences.read_block()

    def ours(*words: str) -> tuple[float, str]:
        command = [markova, *words, str(profile), str(database), "--threads", "1"]
        return timed(lambda: subprocess.run(command, check=True, capture_output=True, text=True).stdout)

    def theirs(**options: Any) -> tuple[float, Any]:
        return timed(lambda: plan7.Pipeline(hmm.alphabet, **options).search_hmm(hmm, proteins))

    decoding, bed = ours("decode")
    unfiltered, hits = theirs(**WITHOUT_FILTERS)
    found = {line.split("\t")[0] for line in bed.splitlines()}
    surely, possibly = ({hit.name for hit in hits if hit.evalue <= most} for most in (CLEARLY_IN, CLEARLY_OUT))
    if not surely <= found <= possibly:
        sys.exit(f"{profile}: markova misses {surely - found} and adds {found - possibly}")
    seconds = [ours("score", "--no-bias")[0], ours("score")[0], decoding, unfiltered, theirs()[0]]
    return f"| {profile.stem} | {hmm.M} | {len(found)} | " + " | ".join(f"{value:.2f}" for value in seconds) + " |"


def main(markova: str, *names: str) -> None:
    files = [Path(name) for name in names] or [EXAMPLES / "family.hmm", EXAMPLES / "members.fa"]
    print("| Profile | Nodes | Members | `score --no-bias` | `score` | `decode` | HMMER, `--max` | HMMER, filters |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "proteins.fa")
        for profile, members in zip(files[::2], files[1::2], strict=True):
            write_database(database, members)
            print(compare(markova, profile, database), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
