"""Forced alignment: when each symbol of a known text was said."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from markova import _native
from markova._errors import Error, whole
from markova._frames import make_frame
from markova._plots import Figure, figure, new_plot
from markova._settings import planner
from markova._types import Array, Frame, Integers


@dataclass(frozen=True, eq=False)
class Alignment:
    """What `align` found for one recording.

    Attributes:
        log_likelihood: The log probability of the target, summed over all its alignments. Minus that is the CTC loss.
        best_path: The log probability of the best alignment.
        path: The column of each frame's symbol on the best alignment, which may be the blank.
    """

    log_likelihood: float
    best_path: float
    path: Integers
    _columns: dict[str, Any] = field(repr=False)
    _symbol_spans: list[tuple[int, int, int, float]] = field(repr=False)
    _symbols: list[str] | None = field(repr=False)

    @functools.cached_property
    def spans(self) -> Frame:
        """A row for each symbol of the target, or each word: `symbol`, `start`, `end` and `posterior`.

        Spans count from 0 and exclude their end. The posterior is the probability that a frame of the span belongs to
        that place in the target, averaged over the span.
        """
        return make_frame(self._columns)

    def plot(self, log_probs: Any, frames: slice | None = None, *, title: str = "", width: int = 1000) -> Figure:
        """Draw the spans over the scores that were aligned, or over some of their `frames`."""
        logs = _as_logs(log_probs)
        shown = range(len(logs))[frames or slice(None)]
        names = self._symbols or [str(column) for column in range(logs.shape[1])]
        return figure(new_plot(title, width).alignment(logs, self._symbol_spans, names, (shown.start, shown.stop)))


def _as_array(values: Any) -> Array:
    """An array, also from a tensor that has a gradient or a type that NumPy lacks."""
    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.element_size() < 4 else values
    return np.asarray(values)


def _as_logs(log_probs: Any) -> Array:
    logs = _as_array(log_probs)
    if logs.ndim != 2 or logs.dtype.kind not in "fiu":
        raise Error(f"give numbers with a row for each frame and a column for each symbol, not the shape {logs.shape}")
    return np.require(logs, np.float32 if logs.dtype == np.float32 else np.float64, ["C", "A"])


def as_columns(target: Array) -> Array:
    """A target's symbols as the extension reads them."""
    is_wrong = ~((target >= 0) & (target < 2**32) & (target == np.floor(target))) if target.size else np.zeros(0, bool)
    if is_wrong.any():
        place = int(is_wrong.argmax())
        raise Error(f"symbol {place + 1} of the target is {target[place]}; give the index of a column")
    return np.ascontiguousarray(target, np.uint32)


def _as_target(target: Any, vocabulary: _native.Vocabulary | None) -> Array:
    if isinstance(target, str):
        if vocabulary is None:
            raise Error("a text needs the name of each column; give them as symbols=")
        return vocabulary.encode(target)
    columns = _as_array(target)
    if columns.ndim != 1 or columns.dtype.kind not in "fiu":
        raise Error("a target is a text, or a list with the index of each symbol's column")
    return as_columns(columns)


def _is_batch(log_probs: Any) -> bool:
    if isinstance(log_probs, list | tuple):
        return not log_probs or _as_array(log_probs[0]).ndim == 2
    return getattr(log_probs, "ndim", 2) == 3


def align(
    log_probs: Any,
    target: Any,
    blank: int = 0,
    *,
    symbols: Sequence[str] | None = None,
    blank_symbol: str | None = None,
    words: bool = False,
    frame: float | None = None,
) -> Any:
    """Find the frames of each symbol of a target, in the scores of a network that was trained with CTC.

    Args:
        log_probs: A row for each frame and a column for each symbol. For a batch, a list of such matrices.
        target: The column of each symbol that was said; or with `symbols`, the text. For a batch, a list of them.
        blank: The column of the blank.
        symbols: The name of each column. In a text, a space is the symbol "|" unless a space is a symbol.
        blank_symbol: The name of the blank, in place of its column.
        words: Whether to join the spans into words.
        frame: The seconds that a frame lasts. The spans then have times in place of frames.

    Returns:
        An `Alignment`, or for a batch a list of them.
    """
    blank = whole("blank", blank, most=2**32 - 1 if symbols is None else max(len(symbols) - 1, 0))
    if symbols is None and (words or blank_symbol is not None):
        raise Error("words and blank_symbol need the name of each column; give them as symbols=")
    if isinstance(symbols, dict | set):
        raise TypeError("give the symbols as a list, in the order of their columns")
    names = None if symbols is None else list(symbols)
    vocabulary = None
    if names is not None:
        vocabulary = _native.Vocabulary(names, "".join(names[blank:][:1]) if blank_symbol is None else blank_symbol)
        blank = vocabulary.blank()
    is_batch = _is_batch(log_probs)
    if is_batch and (isinstance(target, str) or len(target) != len(log_probs)):
        raise Error(f"give a list with a target for each of the {len(log_probs)} recordings")
    try:
        recordings = _recordings(
            zip(log_probs, target, strict=True) if is_batch else [(log_probs, target)], names, vocabulary
        )
        found = _native.align(planner(), recordings, blank, vocabulary if words else None)
    except Error as error:
        error.sequence = error.sequence if is_batch else None
        raise
    alignments = [_alignment(names, frame, **each) for each in found]
    return alignments if is_batch else alignments[0]


def _recordings(
    pairs: Any, names: list[str] | None, vocabulary: _native.Vocabulary | None
) -> list[tuple[Array, Array]]:
    recordings = []
    for index, (log_probs, target) in enumerate(pairs):
        try:
            logs = _as_logs(log_probs)
            if names is not None and logs.shape[1] != len(names):
                raise Error(f"the frames have {logs.shape[1]} columns, but there are {len(names)} symbols; name each")
            recordings.append((logs, _as_target(target, vocabulary)))
        except Error as error:
            error.sequence = index
            raise
    return recordings


def _alignment(
    names: list[str] | None, frame: float | None, symbols: list[Any], words: list[Any] | None, **figures: Any
) -> Alignment:
    rows = symbols if words is None else words
    texts, starts, ends, posteriors = zip(*rows, strict=True) if rows else ((), (), (), ())
    columns: dict[str, Any] = {"symbol": np.array(texts, np.int64 if words is None else object)}
    if names is not None and words is None:
        columns["symbol"] = np.array(names, object)[columns["symbol"]]
    for name, frames in (("start", starts), ("end", ends)):
        columns[name] = np.array(frames, np.int64) if frame is None else np.array(_native.frame_times(frame, frames))
    columns["posterior"] = np.array(posteriors, np.float64)
    return Alignment(**figures, _columns=columns, _symbol_spans=symbols, _symbols=names)
