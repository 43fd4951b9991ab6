"""Segments, evaluations and comparisons, as frames."""

import hashlib
import os
from typing import Any

from markova import _native
from markova._columns import as_array, is_missing, spell
from markova._errors import Error, warn, whole
from markova._frames import Picked, make_frame
from markova._layout import Data
from markova._types import Frame

IntervalRow = tuple[str, int, int, str | None, str | None]


def segments(
    hmm: _native.Hmm, data: Data, like: Any, method: str, only: list[str], min_length: int, mean_posterior: bool
) -> Frame:
    if data.parents is not None:
        raise Error("a tree has no runs of labels; use viterbi or posterior_path")
    with data.rows:
        found = _native.segments(hmm, data, method, only, whole("min_length", min_length), bool(mean_posterior))
    columns = {
        "sequence": Picked(data.rows.names, found["sequence"]),
        "start": found["start"],
        "end": found["end"],
        "label": Picked(found["labels"], found["label"]),
    }
    if mean_posterior:
        columns["mean_posterior"] = found["mean_posterior"]
    return make_frame(columns, like)


def compare(
    hmm: _native.Hmm, model_file: str, data: Data, like: Any, strategies: list[str], operation: str, repeats: int
) -> Frame:
    with data.rows:
        header, rows = _native.compare(hmm, data, strategies, operation, whole("repeats", repeats, 1))
    columns = {name: list(cells) for name, *cells in zip(header, *rows, strict=True)}
    columns["sequence"] = [data.rows.names[int(at)] if isinstance(at, str) else None for at in columns["sequence"]]
    columns["model_sha256"] = [hashlib.sha256(model_file.encode()).hexdigest()] * len(rows)
    columns["input_sha256"] = [None] * len(rows)
    for name, cells in columns.items():
        if any(isinstance(cell, float) for cell in cells) and name != "sequence":
            columns[name] = list(map(float, cells))
    return make_frame(columns, like)


def evaluate(calls: Any, truth: Any, *, only: str | None = None, min_length: int = 0, match: str = "overlap") -> Frame:
    """Hold called intervals against an annotation: their sensitivity, precision and F1, by intervals and by positions.

    Args:
        calls: The path of a BED file, or a frame as `Model.decode` and `scan` give it.
        truth: The true intervals, in either form.
        only: Count only the calls with this label.
        min_length: Pass over shorter calls.
        match: What a right call shares with a true interval: "overlap", "stop" or "exact".
    """
    intervals = _intervals("calls", calls), _intervals("truth", truth)
    label = None if only is None else spell(only)
    rows, notes = _native.evaluate(*intervals, label, whole("min_length", min_length), match)
    warn(notes)
    return make_frame({name: [row[name] for row in rows] for name in rows[0]}, calls)


def _intervals(argument: str, frame: Any) -> str | list[IntervalRow]:
    if isinstance(frame, str | os.PathLike):
        return os.path.abspath(frame)
    present = set(frame.columns)
    if not {"sequence", "start", "end"} <= present:
        raise Error(f"{argument} needs the columns sequence, start and end, not {sorted(map(str, present))}")

    def words(name: str) -> list[str | None]:
        values = as_array(frame[name]) if name in present else [None] * len(frame)
        return [None if is_missing(value) else spell(value) for value in values]

    columns = map(words, ["sequence", "start", "end", "label" if "label" in present else "motif", "strand"])
    return [_interval(f"{argument}, row {row}", *cells) for row, cells in enumerate(zip(*columns, strict=True), 1)]


def _interval(
    place: str, sequence: str | None, start: str | None, end: str | None, label: str | None, strand: str | None
) -> IntervalRow:
    if sequence is None:
        raise Error(f"{place}: the sequence is missing; name it, or drop the row")
    if not (start and end and start.isdecimal() and end.isdecimal() and int(start) <= int(end) < 2**62):
        raise Error(f"{place}: {start} to {end} is no interval; give whole numbers from 0, with start at most end")
    if strand not in ("+", "-", ".", None):
        raise Error(f"{place}: {strand!r} is no strand; give +, - or a missing value")
    return sequence, int(start), int(end), label, None if strand == "." else strand
