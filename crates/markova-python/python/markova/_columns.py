"""One column of any library, as the numbers or the codes that the extension reads."""

import difflib
from collections.abc import Sequence
from typing import Any

import numpy as np

from markova import _native
from markova._types import Array, Floats

MISSING = 2**32 - 1
"""The code of a missing symbol."""
LETTERS = np.dtype("S1")
"""The type of a column that was given as a string."""
_WIDEST_TABLE = 1 << 20


class Refusal(Exception):
    """A value that cannot be read. The caller knows which sequence and column the row belongs to."""

    def __init__(self, row: int, cause: str) -> None:
        self.row = row
        self.cause = cause


def library_of(value: Any) -> str:
    """The top-level package that defines an object's class, or a base of it that is a frame or a series."""
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((package for package in packages if package in ("pandas", "polars", "dask")), packages[0])


def as_array(values: Any) -> Array:
    """A list or a series as an array, without a copy where NumPy can read it. What is missing is NaN or None."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan if values.dtype.kind in "fiub" else None, values.data)  # type: ignore[arg-type]
    if isinstance(values, np.ndarray):
        return np.asarray(values)
    if isinstance(values, str):
        return np.frombuffer(values.encode(), LETTERS) if values.isascii() else np.array(list(values))
    if isinstance(values, bytes | bytearray):
        return np.frombuffer(values, LETTERS)
    if library_of(values) == "pandas" and hasattr(values, "dtype") and not isinstance(values.dtype, np.dtype):
        return _of_extension_type(getattr(values, "array", values))
    array = np.asarray(values)
    # NumPy would spell the NaN in a list of words as "nan".
    return np.array(values, dtype=object) if array.dtype.kind == "U" and isinstance(values, list | tuple) else array


def _of_extension_type(values: Any) -> Array:
    if values.dtype.name == "category":
        # Categories are text even if they look like numbers. The code of a missing one is -1.
        words: Array = np.array([*map(spell, values.categories), None], dtype=object)[values.codes]
        return words
    if values.dtype.kind in "fiub":
        if values.isna().any():
            return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(values.to_numpy(getattr(values.dtype, "numpy_dtype", np.float64)))
    return np.asarray(values.to_numpy(object, na_value=None))


def as_doubles(values: Any) -> Floats:
    """An array of any shape as the extension reads it whole: aligned, and with its last index varying fastest."""
    return np.require(values, np.float64, ["C", "A"])


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType") or bool(value != value)


def is_text(values: Array) -> bool:
    return values.dtype.kind in "SUT" or values.dtype.kind == "O" and any(isinstance(own, str) for own in values)


def spell(value: Any) -> str:
    """The symbol that a value stands for. 3.0 and 3 are the same."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_numbers(values: Array) -> Array:
    """Floating-point numbers that run forward in memory. Those that already do are not copied."""
    if values.dtype in (np.float64, np.float32):
        stride = values.strides[0]
        is_readable = values.flags.aligned and stride > 0 and stride % values.itemsize == 0
        return values if is_readable else values.copy()
    if values.dtype.kind in "fiub":
        return values.astype(np.float64)
    if values.dtype.kind in "cmM" and len(values):
        raise Refusal(0, f"a value of type {values.dtype} is no real number; convert the column, or leave it out")
    numbers = np.empty(len(values))
    for row, value in enumerate(values.tolist()):
        try:
            numbers[row] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            raise Refusal(row, f"{value!r} is not a number; correct it, or make it NaN") from None
    return numbers


def factorise(values: Array) -> tuple[list[Any], Array]:
    """The distinct values that are not missing, and each row's index among them; -1 where it is missing."""
    if values.dtype.kind in "iu" and len(values) and values.min() >= 0 and values.max() < _WIDEST_TABLE:
        # Counting needs no sort.
        values = values.astype(np.intp, copy=False)
        is_seen = np.bincount(values) > 0
        return np.flatnonzero(is_seen).tolist(), (np.cumsum(is_seen) - 1)[values]
    if values.dtype.kind in "fiubmMS":
        found, indices = np.unique(values, return_inverse=True)
        distinct = list(found) if values.dtype.kind in "mM" or values.dtype == np.float32 else found.tolist()
    else:
        seen: dict[Any, int] = {}
        try:
            indices = np.fromiter((seen.setdefault(own, len(seen)) for own in values.tolist()), np.intp, len(values))
        except TypeError:
            raise TypeError("a column of symbols holds a list or an array; give one symbol in each row") from None
        distinct = list(seen)
    is_kept = np.array([not is_missing(value) for value in distinct], dtype=bool)
    if not is_kept.all():
        indices = np.where(is_kept, np.cumsum(is_kept) - 1, -1)[indices]
    return [value for value, kept in zip(distinct, is_kept, strict=True) if kept], indices


def in_order(words: set[str]) -> list[str]:
    """Words by their value if all are numbers, and otherwise alphabetically."""
    try:
        return sorted(words, key=lambda word: (float(word), word))
    except ValueError:
        return sorted(words)


def symbols_in(values: Array) -> list[str]:
    """The symbols of a column. Letters that a FASTA file would have as DNA or protein get that whole alphabet."""
    symbols = in_order(set(map(spell, factorise(values)[0])))
    letters = "".join(symbols)
    if values.dtype == LETTERS and letters.isascii() and letters.isalpha():
        try:
            alphabet = _native.Alphabet.of_letters(values.tobytes())
        except ValueError:
            return symbols
        # A file's letters have no case, but those of other text may.
        if alphabet is not None and (alphabet.is_dna or letters.isupper()):
            return alphabet.symbols
    return symbols


def as_codes(values: Array, alphabet: _native.Alphabet) -> Array:
    """The letters or the codes of a column of symbols.

    A number stands for the symbol that spells it. If no symbol is a number, it is an index into the symbols.
    """
    if values.dtype == LETTERS and alphabet.reads_letters:
        return np.ascontiguousarray(values).view(np.uint8)
    distinct, indices = factorise(values)
    are_numbers = not any(isinstance(value, str | bytes | bool | np.bool_) for value in distinct)
    share = alphabet.numeric_share() if are_numbers else 1.0
    symbols = len(alphabet.symbols)
    codes = []
    for index, word in enumerate(map(spell, distinct)):
        if share == 0:
            code = int(word) if word.isdecimal() and int(word) < symbols else None
        else:
            code = alphabet.code(word) if share == 1 or alphabet.is_listed(word) else None
        if code is None:
            no_index = f"{word} is no index of a symbol; give the symbols themselves, or 0 to {symbols - 1}"
            raise Refusal(int(np.argmax(indices == index)), no_index if share == 0 else alphabet.refusal(word))
        codes.append(code)
    return np.array([*codes, MISSING], dtype=np.uint32)[indices]


def as_alleles(values: Array) -> Array:
    """Numbers as they are, and text as the numbers that stand for it."""
    if not is_text(values):
        return as_numbers(values)
    distinct, indices = factorise(values)
    return np.array([*(_native.allele_code(spell(value)) for value in distinct), np.nan])[indices]


def as_indicator(values: Array, levels: Sequence[str], level: int) -> Array:
    """1 where a column of text has one of its levels, and 0 where it has another."""
    distinct, indices = factorise(values)
    words = list(map(spell, distinct))
    for index, word in enumerate(words):
        if word not in levels:
            raise Refusal(int(np.argmax(indices == index)), f"there is no level {word!r}; {suggestion(word, levels)}")
    return np.array([*(float(word == levels[level]) for word in words), np.nan])[indices]


def suggestion(unknown: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown name."""
    close = difflib.get_close_matches(unknown, known, n=1, cutoff=0.75)
    more = ", ..." if len(known) > 24 else ""
    return f"did you mean {close[0]!r}?" if close else f"use one of {', '.join(map(repr, known[:24]))}{more}"
