"""One column of any library, in a form that the extension reads. What its values mean is the library's to decide."""

import datetime
import decimal
import functools
import numbers
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from markova import _native
from markova._errors import Error
from markova._types import Array, Floats

MISSING = 2**32 - 1
"""The code of a missing symbol."""
LETTERS = np.dtype("S1")
"""The type of a column that was given as a string."""
_EXACT = 2**53
"""A float holds every whole number below this."""


class Refusal(Exception):
    """A value that cannot be read. The caller knows which sequence and column the row belongs to."""

    def __init__(self, row: int, cause: str) -> None:
        self.row = row
        self.cause = cause


@dataclass(frozen=True, eq=False)
class Coded:
    """A column that NumPy cannot hold as it is: a categorical, or whole numbers with some missing.

    Attributes:
        levels: What the codes stand for: an array of NumPy, or of pandas.
        codes: For each row, an index into the values, or -1 where it is missing.
        is_declared: Whether the values are the levels of a categorical, in the user's order.
    """

    levels: Any
    codes: Array
    is_declared: bool = False
    dtype = np.dtype(object)

    @classmethod
    def with_gaps(cls, values: Array, is_missing: Array) -> "Coded":
        return cls(values, np.where(is_missing, -1, np.arange(len(values))))

    @functools.cached_property
    def values(self) -> Array:
        """The levels in their own type. Making an object of each takes long, and the extension has no use for them."""
        return self.levels if isinstance(self.levels, np.ndarray) else np.asarray(self.levels, dtype=object)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.codes.shape

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Any:
        codes = self.codes[rows]
        if np.ndim(codes):
            return replace(self, levels=vars(self).get("values", self.levels), codes=codes)
        return None if codes < 0 else self.values[codes]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.tolist())

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """The values of the rows. With any missing they are floats and NaN, or else objects and None."""
        if (self.codes >= 0).all():
            return np.asarray(self.values[self.codes], dtype)
        are_floats = self.values.dtype.kind in "fiu" and _are_exact(self.values)
        values = np.append(self.values, np.nan) if are_floats else np.append(self.values.astype(object), [None])
        return np.asarray(values[self.codes], dtype)

    def tolist(self) -> list[Any]:
        values: list[Any] = np.append(self.values.astype(object), [None])[self.codes].tolist()
        return values


Column: TypeAlias = Array | Coded


def library_of(value: Any) -> str:
    """The top-level package that defines an object's class, or a base of it that is a frame or a series."""
    return _library_of_class(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=64)
def _library_of_class(kind: type) -> str:
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((package for package in packages if package in ("pandas", "polars", "dask")), packages[0])


def as_column(values: Any) -> Column:
    """A list or a series, without a copy where NumPy can read it. What is missing or masked is NaN or None."""
    if type(values) is np.ndarray or isinstance(values, Coded):
        return values
    if isinstance(values, np.ma.MaskedArray):
        return _unmasked(values)
    if isinstance(values, str):
        return np.frombuffer(values.encode(), LETTERS) if values.isascii() else np.array(list(values))
    if isinstance(values, bytes | bytearray):
        return np.frombuffer(values, LETTERS)
    if isinstance(values, list | tuple):
        return _of_list(values)
    library = library_of(values)
    if isinstance(getattr(values, "dtype", None), np.dtype):
        # NumPy would first ask a series for several attributes that it lacks, which takes pandas long.
        return np.asarray(values.values if library == "pandas" and hasattr(values, "index") else values)
    if library == "pandas" and hasattr(values, "dtype"):
        return _of_pandas(getattr(values, "array", values))
    if library == "polars" and hasattr(values, "dtype"):
        return _of_polars(values)
    return _of_arrow(values) if library == "pyarrow" and hasattr(values, "null_count") else np.asarray(values)


def as_array(values: Any) -> Array:
    """As `as_column`, for a caller that needs NumPy's own array."""
    return np.asarray(as_column(values))


def _unmasked(values: "np.ma.MaskedArray[Any, Any]") -> Column:
    is_missing = np.ma.getmaskarray(values)
    if not is_missing.any():
        return np.asarray(values.data)
    if values.ndim == 1 and values.dtype.kind in "iub":
        return Coded.with_gaps(values.data, is_missing)
    filler: Any = (
        np.nan if values.dtype.kind in "fiub" else np.array("NaT", values.dtype) if _are_times(values) else None
    )
    return np.where(is_missing, filler, values.data)


def _of_list(values: Sequence[Any]) -> Array:
    kinds = set(map(type, values))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
        values = [None if value is np.ma.masked else as_array(value) if np.ndim(value) else value for value in values]
    if str in kinds:
        return np.fromiter(values, object, len(values))
    array = np.asarray(values)
    # NumPy would spell the NaN among words as "nan", and round long ids beside one.
    is_changed = array.dtype.kind == "U" or int in kinds and array.dtype.kind == "f" and not _are_exact(array)
    return np.array(values, dtype=object) if is_changed else array


def _of_pandas(values: Any) -> Column:
    """An array of one of pandas' extension types."""
    kind = values.dtype.kind
    if values.dtype.name == "category":
        levels = values.categories
        return Coded(levels.array if levels.dtype.kind == "O" else as_array(levels), values.codes, is_declared=True)
    if kind == "f":
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))
    if kind in "iub":
        is_missing = np.asarray(values.isna())
        filled = values.to_numpy(getattr(values.dtype, "numpy_dtype", np.int64), na_value=kind != "b" and 0)
        return Coded.with_gaps(filled, is_missing) if is_missing.any() else np.asarray(filled)
    if (buffers := _arrow_buffers(values)) is not None:
        firsts, codes = _native.number_strings(buffers)
        return Coded(values.take(firsts), codes)
    codes, distinct = values.factorize()
    return Coded(distinct, codes)


def _of_polars(series: Any) -> Column:
    kind = type(series.dtype).__name__
    if kind in ("Enum", "Categorical"):
        # Only an Enum has an order of its own.
        levels = series.dtype.categories if kind == "Enum" else series.drop_nulls().unique().cast(str).sort()
        indices = series.cast(str).replace_strict(levels, range(len(levels)), default=-1, return_dtype=int)
        return Coded(np.asarray(levels, dtype=object), indices.to_numpy(), is_declared=True)
    if series.null_count() and series.dtype.is_integer():
        return Coded.with_gaps(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return np.asarray(series)


def _of_arrow(values: Any) -> Column:
    values = values.combine_chunks() if hasattr(values, "combine_chunks") else values
    if hasattr(values, "dictionary"):
        codes = values.indices.fill_null(-1).to_numpy()
        return Coded(as_array(values.dictionary), codes, is_declared=True)
    if values.null_count and str(values.type).startswith(("int", "uint")):
        return Coded.with_gaps(values.fill_null(0).to_numpy(), np.asarray(values.is_null()))
    return np.asarray(values)


def concatenate(columns: Sequence[Column]) -> Column:
    """The rows of several columns. Categoricals stay so if they have the same levels."""
    filled = [column for column in columns if len(column)] or columns[:1]
    coded = [column for column in filled if isinstance(column, Coded)]
    if len(coded) == len(filled) and all(np.array_equal(column.values, coded[0].values) for column in coded):
        return replace(coded[0], codes=np.concatenate([column.codes for column in coded]))
    arrays = [np.asarray(column) for column in filled]
    are_numbers = {array.dtype.kind in "fiub" for array in arrays}
    # Words beside numbers must not turn NaN into a word.
    return np.concatenate(arrays, dtype=object if len(are_numbers) > 1 else None)


def as_doubles(values: Any) -> Floats:
    """An array of any shape as the extension reads it whole: aligned, and with its last index varying fastest."""
    array = np.asarray(values, np.float64, order="C")
    return array if array.flags.aligned else array.copy()


def are_strings(values: Any) -> bool:
    """Whether a value is a list of plain strings. It looks at a long one faster than a loop would."""
    return type(values) is list and set(map(type, values)) == {str}


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant") or bool(value != value)


def spellings(values: Any) -> tuple[str, ...]:
    """One value or several, as words."""
    return tuple(map(spell, values if isinstance(values, list | tuple | set) else [values]))


def spell(value: Any) -> str:
    """The symbol that a value stands for. 3.0 and 3 are the same."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_cell(value: Any) -> float | str | None:
    """An object that is no float and no string, as one of those or None. The extension calls this."""
    if type(value) is int:
        return float(value) if abs(value) < _EXACT else str(value)
    if isinstance(value, list | np.ndarray) and value is not np.ma.masked:
        raise TypeError("a column holds a list or an array; give one value in each row")
    if is_missing(value):
        return None
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return float(value / np.timedelta64(1, "D"))
    is_number = isinstance(value, numbers.Real | decimal.Decimal) and not isinstance(value, bool)
    return float(spell(value)) if is_number and abs(value) < _EXACT else spell(value)


def for_extension(column: Column) -> Any:
    """A column as one of the forms of `Column` in `src/frame.rs`. Floats that run forward in memory are not copied."""
    if isinstance(column, Coded):
        return _coded_for_extension(column)
    kind = column.dtype.kind
    if kind == "f" or kind in "iu" and column.itemsize < 8:
        return _floats(column)
    if kind == "i" or kind == "u" and _are_exact(column):
        return np.require(column, np.int64, ["C", "A"])
    if kind == "b":
        return ["False", "True"], column.astype(np.uint32), False
    if _are_times(column):
        unit, count = np.datetime_data(column.dtype)
        # Months and years differ in length, and the extension has no use for less than a nanosecond.
        if count != 1 or unit not in ("D", "h", "m", "s", "ms", "us", "ns"):
            unit = "ns" if unit in ("ps", "fs", "as") else "s"
        ticks = np.ascontiguousarray(column, f"{kind}8[{unit}]").view(np.int64)
        return np.require(ticks, requirements=["A"]), int(np.timedelta64(1, unit) / np.timedelta64(1, "ns"))  # type: ignore[call-overload]
    if kind == "c" and len(column):
        raise Error(f"a value of type {column.dtype} is no real number; convert the column, or leave it out")
    return np.ascontiguousarray(column).view(np.uint8) if column.dtype == LETTERS else column.tolist()


def _arrow_buffers(strings: Any) -> tuple[Array, Array] | None:
    """Where each string begins and the last ends, and their bytes, if pandas holds them in Arrow and has no gap."""
    if getattr(strings.dtype, "storage", None) != "pyarrow" or strings.dtype.type is not str or not len(strings):
        return None
    chunks = strings.__arrow_array__()
    array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    if str(array.type) != "large_string" or array.null_count:
        return None
    _, offsets, text = array.buffers()
    return np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset), np.frombuffer(text or b"", np.uint8)


def _coded_for_extension(column: Coded) -> Any:
    # The code -1 becomes the largest, which is past every word.
    codes = np.require(column.codes, np.int32, ["C", "A"]).view(np.uint32)
    if (buffers := _arrow_buffers(column.levels)) is not None:
        return buffers, codes, column.is_declared
    if not column.is_declared and column.values.dtype.kind != "O":
        if column.values.dtype.kind != "b":
            return for_extension(np.asarray(column))
        truths = np.where(column.codes < 0, -1, column.values[column.codes])
        return _coded_for_extension(Coded(np.array(["False", "True"], object), truths))
    words = column.values.tolist()
    if set(map(type, words)) != {str}:
        cells = list(map(as_cell, words))
        if not column.is_declared and not any(isinstance(cell, str) for cell in cells):
            return np.array([*cells, None], dtype=np.float64)[column.codes]
        words = list(map(spell, column.values))
    return words, codes, column.is_declared


def _floats(column: Array) -> Array:
    if column.dtype not in (np.float64, np.float32):
        # Single precision holds a small integer exactly, and a panel of alleles is large.
        return column.astype(np.float32 if column.itemsize <= 2 and column.dtype.kind != "f" else np.float64)
    stride = column.strides[0]
    return column if column.flags.aligned and stride > 0 and stride % column.itemsize == 0 else column.copy()


def _are_times(values: Array) -> bool:
    return values.dtype.kind in "mM"


def _are_exact(numbers: Array) -> bool:
    """Whether floats can tell all these whole numbers apart."""
    return not ((numbers >= _EXACT) | (numbers.dtype.kind != "u" and numbers <= -_EXACT)).any()


def as_numbers(values: Array) -> Array:
    """Floating-point numbers that run forward in memory. Those that already do are not copied."""
    if values.dtype.kind in "fiub":
        return _floats(values if values.dtype.kind == "f" else values.astype(np.float64))
    if values.dtype.kind in "cmM" and len(values):
        raise Refusal(0, f"a value of type {values.dtype} is no real number; convert the column, or leave it out")
    floats = np.empty(len(values))
    for row, value in enumerate(values.tolist()):
        try:
            floats[row] = np.nan if is_missing(value) else float(value)
        except (TypeError, ValueError, OverflowError):
            raise Refusal(row, f"{value!r} is not a number; correct it, or make it NaN") from None
    return floats


def values_at(column: Column, rows: Array) -> list[Any]:
    """Some rows' values in their own type, as Python's objects where those hold them exactly."""
    values = np.asarray(column[rows])
    return list(values) if _are_times(values) or values.dtype == np.float32 else values.tolist()


def factorise(column: Column) -> tuple[list[Any], Array]:
    """The distinct values that are not missing, and each row's index among them; -1 where it is missing."""
    firsts, indices = _native.factorise(for_extension(column))
    return values_at(column, firsts), indices
