"""Sequence files, motifs, and scanning for them."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from markova import _native
from markova._columns import as_doubles
from markova._errors import Error, warn
from markova._frames import Picked, make_frame
from markova._rows import Rows
from markova._settings import planner
from markova._types import FilePath, Frame

if TYPE_CHECKING:
    from markova._model import Model


class Motif(NamedTuple):
    """A motif's name, the counts of A, C, G and T with a row for each position, and whether it is of RNA."""

    name: str
    counts: ArrayLike
    is_rna: bool = False


def read_fasta(path: FilePath) -> dict[str, str]:
    """The letters of each record of a FASTA or FASTQ file, by its name. Every call takes such a dict as sequences."""
    records = _native.read_records(path)
    by_name = dict(records)
    if len(by_name) < len(records):
        name = Counter(name for name, _ in records).most_common(1)[0][0]
        raise Error(f"{path}: several records are called {name!r}; give each a name of its own")
    return by_name


def read_motifs(path: FilePath) -> list[Motif]:
    """The motifs of a JASPAR, MEME or HOMER file."""
    return [Motif(name, np.array(counts), is_rna) for name, counts, is_rna in _native.read_motifs(path)]


class _Search(NamedTuple):
    """What to search and what counts as a hit, as the extension reads it."""

    sequences: list[str]
    names: list[Hashable]
    threshold: float | None
    rate: float | None
    against: _native.Model | None
    strand: str | None
    p_values: bool

    @classmethod
    def of(
        cls,
        sequences: Any,
        threshold: float | None = None,
        rate: float | None = None,
        against: "Model | None" = None,
        strand: str | None = None,
        p_values: bool = False,
    ) -> "_Search":
        if threshold is not None and rate is not None:
            raise Error("a rate sets the threshold; give only one of them")
        if not isinstance(sequences, Mapping):
            sequences = dict(enumerate([sequences] if isinstance(sequences, str) else sequences))
        if not all(isinstance(letters, str) for letters in sequences.values()):
            raise TypeError("a scan reads a string of letters, or a list or a dict of them")
        background = None if against is None else against._native
        return cls(list(sequences.values()), list(sequences), threshold, rate, background, strand, bool(p_values))

    @property
    def rows(self) -> Rows:
        is_named = self.names != list(range(len(self.names)))
        return Rows(list(map(len, self.sequences)), self.names if is_named else None)

    def frame(self, hits: dict[str, Any], motifs: list[str] | None) -> Frame:
        columns = {"sequence": Picked(self.names, hits["sequence"]), "start": hits["start"], "end": hits["end"]}
        if motifs is not None:
            columns["motif"] = Picked(motifs, hits["motif"])
        columns["bits"] = hits["bits"]
        columns["strand"] = Picked(["+", "-"], hits["strand"])
        if self.p_values:
            columns["p_value"] = hits["p_value"]
        return make_frame(columns)


def scan(
    motifs: Motif | Iterable[Motif],
    sequences: Any,
    *,
    threshold: float | None = None,
    rate: float | None = None,
    against: "Model | None" = None,
    strand: str | None = None,
    p_values: bool = False,
) -> Frame:
    """Find motifs: a frame of `sequence`, `start`, `end`, `motif`, `bits` and `strand`, 0-based and half-open.

    Args:
        motifs: As `read_motifs` gives them.
        sequences: A string of letters, or a list or a dict of them.
        threshold: The least log-odds of a hit, in bits.
        rate: Set the threshold by this false-positive rate for each position, strand and motif. The default is 1e-4.
        against: The background. The default is equal frequencies.
        strand: "+", "-" or "both". The default is both for DNA, and "+" for RNA.
        p_values: Add the column `p_value`: the share of the background's windows that score as much.
    """
    chosen = [motifs] if isinstance(motifs, Motif) else list(motifs)
    if not all(isinstance(motif, Motif) for motif in chosen):
        raise TypeError("motifs must be markova.Motif; read a file of them with markova.read_motifs")
    counts = [(motif.name, as_doubles(motif.counts), bool(motif.is_rna)) for motif in chosen]
    for name, matrix, _ in counts:
        if matrix.shape[1:] != (4,):
            raise Error(f"motif {name!r}: give a row for each position, with the counts of A, C, G and T")
    search = _Search.of(sequences, threshold, rate, against, strand, p_values)
    with search.rows:
        hits = _native.scan_motifs(planner(), search, counts)
    beyond = [chosen[motif].name for motif in hits["out_of_reach"]]
    warn([f"no word reaches the threshold of {beyond[:5]}; raise the rate or lower the threshold"] if beyond else [])
    return search.frame(hits, [motif.name for motif in chosen])


def scan_windows(model: "Model", sequences: Any, window: int, step: int, **options: Any) -> Frame:
    search = _Search.of(sequences, **options)
    with search.rows:
        return search.frame(_native.scan_windows(planner(), search, model._native, window, step), None)
