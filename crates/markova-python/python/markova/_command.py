"""Pictures and reports that the command line makes. It runs in a process of its own, on temporary files."""

import csv
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from markova import _native
from markova._columns import as_array, is_missing, spell, suggestion
from markova._errors import Error, warn, whole
from markova._layout import distinct_names, make_frame
from markova._results import Fit
from markova._table import Table, is_letters
from markova._types import Array, FilePath, Frame

if TYPE_CHECKING:
    from markova._model import Model

_PLAIN_TABLE = ["--header", "--no-row-names", "--totals=keep", "--delimiter=,", "--decimal=point"]
"""The tables here are written by a program, so nothing about them need be guessed."""
_CHECKS = {
    "residuals": ["--residuals"],
    "ordinary residuals": ["--residuals", "--ordinary"],
    "histogram": ["--histogram"],
}


@dataclass(frozen=True)
class Figure:
    """A picture, which shows in a notebook."""

    svg: str

    def save(self, path: FilePath) -> None:
        """Write it as SVG."""
        if Path(path).suffix.lower() not in (".svg", ".svgz"):
            raise Error(f"{path}: pictures are written as SVG; end the name in .svg")
        _native.write_file(path, self.svg)

    def _repr_svg_(self) -> str:
        return self.svg

    def __repr__(self) -> str:
        return "<markova.Figure; save it, or show it in a notebook>"


def run(arguments: Sequence[str], files: Mapping[str, str] | None = None) -> str:
    """What the command prints, in a folder with these files. Its notes become warnings, and its error an exception."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in (files or {}).items():
            Path(folder, name).write_text(text, encoding="utf-8", newline="")
        # The child must find this package, wherever the program found it.
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        command = [sys.executable, "-m", "markova", *arguments]
        done = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8"
        )
    if done.returncode != 0:
        message = done.stderr.partition("error: ")[2].partition("\n\nFor more")[0]
        raise Error(" ".join((message or done.stderr).split()))
    warn(line.removeprefix("note: ") for line in done.stderr.splitlines() if line.startswith("note: "))
    return done.stdout


def _as_csv(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue()


def _as_frame(tsv: str, like: Any = None) -> Frame:
    def typed(cells: Sequence[str]) -> list[Any]:
        try:
            return [np.nan if cell == "NA" else int(cell) if cell.isdecimal() else float(cell) for cell in cells]
        except ValueError:
            return list(cells)

    lines = [line.split("\t") for line in tsv.splitlines()]
    return make_frame({name: np.array(typed(cells)) for name, *cells in zip(*lines, strict=True)}, like)


def _words(values: Array) -> Array:
    return np.array(["" if is_missing(value) else spell(value) for value in values], dtype=object)


def _inputs(model: "Model", table: Table, chosen: int | None, time: Any = None) -> tuple[list[str], dict[str, str]]:
    """The arguments and the files for a model with one sequence of a table, or with all."""
    times = None
    if time is not None:
        times, table = table.beside("time", time)
    data = model._layout.encode(table)
    with data.rows:
        # This reports what cannot be read in the caller's terms, and not in those of a temporary file.
        model._hmm().path(data, "viterbi", False)
    sequences = np.repeat(np.arange(len(data.lengths)), data.lengths)
    rows = slice(None) if chosen is None else sequences == chosen
    title = "sequence" if chosen is None or table.rows.keys is None else "_".join(str(table.rows.keys[chosen]).split())
    if is_letters(table) and times is None and table.parents is None and data.columns[0].dtype == np.uint8:
        pieces = np.split(data.columns[0], table.rows.starts[1:])
        records = [piece.tobytes().decode() for at, piece in enumerate(pieces) if chosen in (None, at)]
        if all(letters.isalnum() for letters in records):
            fasta = "".join(f">{title}\n{letters}\n" for letters in records)
            return ["model.json", "data.fa", "--gap=none"], {"model.json": model.to_json(), "data.fa": fasta}

    keys = model.to_dict()
    columns: dict[str, Array] = {}
    options = list(_PLAIN_TABLE)
    if data.logs is not None:
        columns = dict(zip(model.states, data.logs.T, strict=True))
        options.append("--log-likelihoods")
    else:
        observed = iter(model._observed_names())
        for part, width in zip(keys["emissions"], model._native.widths(), strict=True):
            part["columns"] = [next(observed) for _ in range(width)]
        names = model._observed_names() + [str(field.name) for field in model._layout.fields[model._width :]]
        for name, field, index, values in zip(
            names, model._layout.fields, model._layout.select(table), data.columns, strict=True
        ):
            if field.alphabet is not None and values.dtype == np.uint32:
                symbols = np.array([*field.alphabet.symbols, ""], dtype=object)
                columns[name] = symbols[np.minimum(values, len(symbols) - 1)]
            else:
                is_numeric = field.alphabet is None and field.indicator is None
                columns[name] = values if is_numeric else _words(table.column(index))
    by, axis = distinct_names([*columns, "sequence", time if isinstance(time, str) else "time"])[-2:]
    columns[by] = sequences if chosen is None else np.full(len(sequences), title, dtype=object)
    options.append(f"--by={by}")
    if table.parents is not None:
        node, parent = distinct_names([*columns, axis, "node", "parent"])[-2:]
        columns[node] = np.arange(table.steps) - table.rows.starts[sequences]
        columns[parent] = _words(np.where(table.parents < 0, np.nan, table.parents))
        options.append(f"--tree={node},{parent}")
    if times is not None:
        columns[axis] = _words(np.datetime_as_string(times, "s") if times.dtype.kind == "M" else times)
        options.append(f"--time={axis}")
    text = _as_csv(list(columns), zip(*(values[rows].tolist() for values in columns.values()), strict=True))
    return ["model.json", "data.csv", *options], {"model.json": json.dumps(keys), "data.csv": text}


def plot_sequence(
    model: "Model",
    table: Table,
    sequence: Hashable,
    rows: slice | None,
    only: list[str],
    time: Any,
    title: str,
    width: int,
) -> Figure:
    keys = table.rows.names
    if sequence is not None and sequence not in keys:
        raise Error(f"there is no sequence {sequence!r}; {suggestion(str(sequence), list(map(str, keys)))}")
    chosen = 0 if sequence is None else keys.index(sequence)
    shown = range(table.rows.lengths[chosen] if keys else 0)[rows or slice(None)]
    if not shown or shown.step != 1:
        raise Error("there is nothing to draw; give a sequence with observations, and consecutive rows of it")
    arguments, files = _inputs(model, table, chosen, time)
    options = [f"--region={shown.start + 1}-{shown.stop}", *(f"--only={label}" for label in only)]
    return _plot([*arguments, *options], files, title, width)


def plot_check(model: "Model", table: Table, kind: str, against: str | None, title: str, width: int) -> Figure:
    if against is None and kind not in _CHECKS:
        raise Error(f"there is no kind {kind!r}; {suggestion(kind, ['sequence', *_CHECKS])}")
    arguments, files = _inputs(model, table, None)
    return _plot([*arguments, *(_CHECKS[kind] if against is None else [f"--against={against}"])], files, title, width)


def plot_history(fits: Sequence[Fit], title: str, width: int) -> Figure:
    rows = [(fit.n_states, iteration, value) for fit in fits for iteration, value in enumerate(fit.history)]
    files = {"history.csv": _as_csv(["states", "iteration", "log_likelihood"], rows)}
    return _plot(["--history=history.csv"], files, title, whole("width", width, 600, 10_000))


def _plot(arguments: list[str], files: dict[str, str], title: str, width: int) -> Figure:
    return Figure(run(["plot", *arguments, f"--title={title}", f"--width={width}"], files))


def compare(model: "Model", table: Table) -> Frame:
    arguments, files = _inputs(model, table, None)
    return _as_frame(run(["compare", *arguments], files), table.source)


def evaluate(calls: Any, truth: Any, *, only: str | None = None, min_length: int = 0, match: str = "overlap") -> Frame:
    """Hold called intervals against an annotation: their sensitivity, precision and F1, by intervals and by positions.

    Args:
        calls: The path of a BED file, or a frame as `Model.decode` and `scan` give it.
        truth: The same for the true intervals.
        only: Count only the calls with this label.
        min_length: Pass over shorter calls.
        match: What a right call shares with a true interval: "overlap", "stop" or "exact".
    """
    files = {}
    paths = []
    for name, intervals in (("calls.bed", calls), ("truth.bed", truth)):
        if isinstance(intervals, str | os.PathLike):
            paths.append(os.path.abspath(intervals))
        else:
            paths.append(name)
            files[name] = _as_bed(intervals)
    options = [f"--min-length={whole('min_length', min_length)}", f"--match={match}"]
    return _as_frame(run(["evaluate", *paths, *options, *([] if only is None else [f"--only={only}"])], files), calls)


def _as_bed(frame: Any) -> str:
    present = set(frame.columns)
    if not {"sequence", "start", "end"} <= present:
        raise Error(f"a frame of intervals needs the columns sequence, start and end, not {sorted(map(str, present))}")
    names = ["sequence", "start", "end", "label" if "label" in present else "motif", "bits", "strand"]
    columns = [_words(as_array(frame[name])) if name in present else ["."] * len(frame) for name in names]
    cells = ([" ".join(cell.split()) for cell in row] for row in zip(*columns, strict=True))
    return "".join("\t".join(row) + "\n" for row in cells)
