"""Searching sequences with profiles."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markova import _native
from markova._errors import Error, whole
from markova._families import Names, listed
from markova._frames import Picked, make_frame
from markova._table import tabulate
from markova._training import Gap
from markova._types import FilePath, Frame, Input

if TYPE_CHECKING:
    from markova._model import Model

Calibration = tuple[float, float] | None

SCORE_COLUMNS = {"length": np.int64, "log_likelihood": float, "bits": float, "profile": None, "strand": None}
SCORE_COLUMNS |= {"bias": float, "evalue": float}
DOMAIN_COLUMNS = {"start": np.int64, "end": np.int64, "label": None, "bits": float, "strand": None}
DOMAIN_COLUMNS |= {"first_node": None, "last_node": None, "cigar": None}


class _Request(NamedTuple):
    """The profiles and the options of a search, as the extension reads them."""

    profiles: list[tuple[_native.Model, Calibration]]
    strand: str | None
    no_bias: bool
    evalue: float | None = None
    method: str = "viterbi"
    only: Sequence[str] = ()
    min_length: int = 0
    mean_posterior: bool = False


def read_profiles(path: FilePath) -> list["Model"]:
    """Every profile of a file in the format of HMMER 3."""
    from markova._model import Model

    return Model._read_all(path)


def score_profiles(
    profiles: "Model | Iterable[Model]",
    X: Input,
    lengths: Any = None,
    *,
    by: Any = None,
    gap: Gap = None,
    strand: str | None = None,
    no_bias: bool = False,
) -> Frame:
    """A frame with a row for each sequence, profile and strand.

    Its columns are `sequence`, `length`, `log_likelihood`, `bits`, `profile`, `strand`, `bias` and `evalue`. Rank by
    `evalue`, which is NaN for a profile whose file has no statistics, or else by `bits - bias`.

    Args:
        strand: "+", "-" or "both". The default is both for DNA, and "+" for anything else.
        no_bias: Take every bias to be 0, which is faster.
    """
    models = _models(profiles)
    request = _Request([(model._native, model._calibration) for model in models], strand, bool(no_bias))
    return _search(_native.score_profiles, SCORE_COLUMNS, models[0], request, X, lengths, by, gap)


def decode_profiles(
    profiles: "Model | Iterable[Model]",
    X: Input,
    lengths: Any = None,
    *,
    by: Any = None,
    gap: Gap = None,
    strand: str | None = None,
    no_bias: bool = False,
    evalue: float | None = None,
    method: str = "viterbi",
    only: Names = (),
    min_length: int = 0,
    mean_posterior: bool = False,
) -> Frame:
    """The domains of the rows of `score_profiles` that pass, in the order of the sequences and then of their starts.

    The columns are `sequence`, `start`, `end`, `label`, `bits`, `strand`, `first_node`, `last_node` and `cigar`.

    Args:
        evalue: The largest E-value that passes, by default 0.01. Without E-values, `bits` must be above `bias`.
        method: "viterbi", or "posterior", whose domains have no nodes and no CIGAR string.
        only: Search only with the profiles of these names.
        min_length: Leave out shorter domains.
        mean_posterior: Add the mean probability that a domain's letters lie in a domain.
    """
    models = _models(profiles)
    options = evalue, method, listed(only), whole("min_length", min_length), bool(mean_posterior)
    request = _Request([(model._native, model._calibration) for model in models], strand, bool(no_bias), *options)
    columns = DOMAIN_COLUMNS | ({"mean_posterior": float} if mean_posterior else {})
    return _search(_native.decode_profiles, columns, models[0], request, X, lengths, by, gap)


def _models(profiles: "Model | Iterable[Model]") -> list["Model"]:
    from markova._model import Model

    models = [profiles] if isinstance(profiles, Model) else list(profiles)
    if not all(isinstance(model, Model) for model in models):
        raise TypeError("profiles must be markova.Model; read a file of them with markova.read_profiles")
    if not models:
        raise Error("a search needs at least one profile")
    return models


def _search(
    run: Any, types: dict[str, Any], first: "Model", request: _Request, X: Input, lengths: Any, by: Any, gap: Gap
) -> Frame:
    """Runs a search, whose rows have the index of a sequence and then the columns of `types`."""
    table = tabulate(X, lengths, by, first._layout)
    data = first._layout.encode(table)
    with data.rows:
        rows = run(first._hmm(gap), data, request)
    columns: dict[str, Any] = {"sequence": Picked(data.rows.names, np.array([row[0] for row in rows], np.int64))}
    for at, (name, dtype) in enumerate(types.items(), 1):
        cells = [row[at] for row in rows]
        columns[name] = cells if dtype is None else np.array(cells, dtype=dtype)
    return make_frame(columns, table.source)
