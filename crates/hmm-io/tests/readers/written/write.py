"""Writes python.txt and the .npy files: tables as pandas and NumPy save them under each common option.

Run it in this folder. Each file follows a line "=== what it shows | the call that wrote it".
"""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

X = [110.5, np.nan, 1e5, -3]
NOTES = ['5" disk', "a, b;\tc", "two\nlines, or\nthree", 'say "hi"']
LOGS = np.array([[-1, -2], [-np.inf, 0.5]])
LEVELS = pd.MultiIndex.from_tuples([("v", "x")])
FRAMES = {
    "single": pd.DataFrame({"x": X}),
    "numbers": pd.DataFrame({"x": X, "y": [2, np.nan, 1, 3]}),
    "text": pd.DataFrame({"note": NOTES, "x": X}),
    "text_last": pd.DataFrame({"x": X, "note": NOTES}),
    "dated": pd.DataFrame({"x": X}, index=pd.date_range("2024-01-01", periods=4, name="day")),
    "levels": pd.DataFrame(np.array([X]).T, columns=LEVELS, index=pd.RangeIndex(4, name="g")),
}
OPTIONS: list[dict[str, Any]] = [
    {},
    {"sep": "\t"},
    {"sep": " "},
    {"sep": ";", "decimal": ","},
    {"decimal": ","},
    {"na_rep": "NULL"},
    {"float_format": "%.3f"},
    {"float_format": "%e"},
    {"index_label": False},
    {"quoting": csv.QUOTE_ALL},
    {"quoting": csv.QUOTE_NONNUMERIC},
]


def savetxt(kind: str, array: Any, **options: Any) -> str:
    text = io.StringIO()
    np.savetxt(text, array, **options)
    return f"=== {kind} | savetxt({options})\n{text.getvalue()}"


def to_csv(kind: str, frame: Any, **options: Any) -> str:
    return f"=== {kind} | to_csv({options})\n{frame.to_csv(**options)}"


def main() -> None:
    files = [
        to_csv(kind, frame, index=index, **options)
        for kind, frame in FRAMES.items()
        for index in (True, False)
        for options in OPTIONS
        # With spaces, nothing shows where the levels of a header end.
        if not (kind == "levels" and options.get("sep") == " ")
    ]
    files += [
        to_csv("series", pd.Series(X)),
        to_csv("series", pd.Series(X), index=False),
        to_csv("series", pd.Series(X), index=False, header=False),
        savetxt("single", X),
        savetxt("single", X, fmt="%g", header="x", footer="the end"),
        savetxt("single", X, fmt="%10.1f", header="x", comments=""),
        to_csv("logs", pd.DataFrame(LOGS)),
        to_csv("logs", pd.DataFrame(LOGS[:, ::-1], columns=["b", "a"]), sep="\t"),
        to_csv("logs", pd.DataFrame(LOGS, columns=["logp_a", "logp_b"]), index=False),
    ]
    for delimiter in " ,\t":
        numbers = FRAMES["numbers"].to_numpy()
        files += [
            savetxt("numbers", numbers, delimiter=delimiter, fmt="%g", header="x y"),
            savetxt("numbers", numbers, delimiter=delimiter, fmt="%9.1f", header=f"x{delimiter}y", comments=""),
            savetxt("logs", LOGS, delimiter=delimiter),
            savetxt("logs", LOGS, delimiter=delimiter, fmt="%8.2f", header="log likelihoods", footer="done"),
            savetxt("logs", LOGS[:, ::-1], delimiter=delimiter, fmt="%g", header="b a\nfrom a network"),
        ]
    Path("python.txt").write_text("".join(files), encoding="utf-8")

    np.save("float64.npy", LOGS)
    np.save("big-endian-fortran-float32.npy", np.asfortranarray(LOGS, dtype=">f4"))
    np.save("sequences.npy", np.asfortranarray([LOGS, LOGS - 1, LOGS - 2]))
    with Path("version-2.npy").open("wb") as file:
        np.lib.format.write_array(file, LOGS, version=(2, 0))
    np.savez("archive.npz", LOGS)


if __name__ == "__main__":
    main()
