"""Inference on a sequence that is still arriving."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from markova import _native
from markova._columns import library_of
from markova._errors import Error, whole
from markova._layout import Data
from markova._settings import planner, settings
from markova._types import Array, Floats, Input, Integers

if TYPE_CHECKING:
    from markova._model import Model

NUMBERS = frozenset({float, np.float64, int})
SYMBOLS = frozenset({int, np.int64, str})
MOST_CODES = 1 << 16
_DOUBLE = np.dtype(np.float64)


def _is_plain_column(array: Array) -> bool:
    return array.ndim == 1 and array.dtype is _DOUBLE and array.flags.carray


class Released(NamedTuple):
    """The probabilities of some consecutive steps, and the states of some on the most probable path."""

    smoothed: Floats
    decided: Integers


class Stream:
    """A sequence that is still arriving, made by `Model.stream`. Its memory is constant, and it can be pickled."""

    def __init__(self, model: "Model", lag: int = 0, decode: bool = False) -> None:
        self.model = model
        self._native = _native.Stream(self._hmm(), whole("lag", lag), bool(decode))

    def _hmm(self) -> _native.Hmm:
        # A stream keeps its plan, so it must not hold threads that a fork would leave behind.
        with settings(threads=1):
            return _native.Hmm(self.model._native, planner())

    def __getstate__(self) -> tuple["Model", bytes]:
        return self.model, self._native.save()

    def __setstate__(self, state: tuple["Model", bytes]) -> None:
        self.model = state[0]
        self._native = _native.Stream.resume(self._hmm(), state[1])

    def push(self, observations: Input) -> Floats:
        """Take in one observation or many, and return the rows of probabilities that they release.

        One observation is a number, a symbol, a row of values, or a dict with a value for each column. Each step is
        released once the stream's lag has passed, so without a lag there is a filtered row for each observation.

        After an error the stream goes on as if the rejected observation had not come. `steps` says how many it has,
        also after Ctrl-C. Threads may share a stream: pushes take turns, and each returns its own rows.
        """
        # Reading a table takes far longer than a step, so plain numbers and a symbol that has come before skip it.
        kind, rows = type(observations), None
        if kind in NUMBERS and self._reads_one_number:
            rows = self._native.push_number(observations)
        elif kind is np.ndarray and self._reads_one_number and _is_plain_column(observations):
            rows = self._native.push_numbers(observations)
        elif kind in SYMBOLS and (code := self._codes.get(observations)) is not None:
            rows = self._native.push_code(code)
        return self._push_any(observations) if rows is None else rows

    @cached_property
    def _reads_one_number(self) -> bool:
        layout = self.model._layout
        return len(layout.fields) == 1 and layout.fields[0].alphabet is None and not layout.derived

    @cached_property
    def _codes(self) -> dict[Any, int]:
        """The code of each symbol that has been pushed by itself."""
        return {}

    def _push_any(self, observations: Input) -> Floats:
        try:
            data = self.model._layout.read(self._as_rows(observations))
        except Error as error:
            if error.position is not None:
                error.cause = error.cause.replace(str(error.position), str(error.position + self.steps), 1)
                error.position += self.steps
            raise
        if len(data.lengths) != 1:
            raise Error("a stream is one sequence, and this is a list of several; push each to a stream of its own")
        is_one_code = len(data.columns) == 1 and data.columns[0].shape == (1,) and data.columns[0].dtype == np.uint32
        if is_one_code and type(observations) in SYMBOLS and len(self._codes) < MOST_CODES:
            self._codes[observations] = int(data.columns[0][0])
        return self._push(data)

    def _push(self, data: Data) -> Floats:
        return self._native.push(data)

    def _as_rows(self, given: Any) -> Input:
        layout = self.model._layout
        if type(given) is np.ndarray and given.ndim == 1 and layout.columns == 1:
            return given
        if layout.columns > 1 and library_of(given) == "pandas" and getattr(given, "ndim", 0) == 1:
            given = given.to_dict()
        if hasattr(given, "_asdict"):
            given = given._asdict()
        if isinstance(given, Mapping):
            return {name: [values] if np.ndim(values) == 0 else values for name, values in given.items()}
        if isinstance(given, str):
            return given if layout.are_letters([given]) else [given]
        if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
            return given
        if isinstance(given, list | tuple | np.ndarray) and np.ndim(given) == 1:
            return [list(given)] if layout.columns > 1 and len(given) else given
        is_scalar = (
            given is None or np.isscalar(given) and not isinstance(given, bytes) or type(given).__name__ == "NAType"
        )
        return [given] if is_scalar else given

    @property
    def steps(self) -> int:
        """The number of observations so far."""
        return self._native.totals()[0]

    @property
    def log_likelihood(self) -> float:
        """The log-likelihood of the observations so far. End probabilities are not applied."""
        return self._native.totals()[1]

    @property
    def log_predictive(self) -> float:
        """The log density of the newest observation given those before it: low where it was a surprise."""
        return self._native.totals()[2]

    @property
    def filtered(self) -> Floats:
        """The probability of each state at the newest step."""
        return self._native.forecast(0)

    @property
    def smoothed(self) -> Floats:
        """What the last push returned, on whichever thread."""
        return self._native.smoothed()

    @property
    def decided(self) -> Integers:
        """If it decodes: the next states of the most probable path, which the last push made certain."""
        return self._native.decided()

    def forecast(self, ahead: int = 1) -> Floats:
        """The probability of each state so many steps after the newest."""
        return self._native.forecast(whole("ahead", ahead, most=10**6))

    def forecast_observations(self, ahead: int = 1, quantiles: Sequence[float] = ()) -> dict[str, float]:
        """The mean and the quantiles of each column of numbers, under names such as `rate_mean` and `rate_q0.95`."""
        ahead = whole("ahead", ahead, most=10**6)
        names, values = self._forecasts(ahead, ahead, quantiles)
        return dict(zip(names, values[0, len(self.model.states) :].tolist(), strict=True))

    def _forecasts(self, first: int, last: int, quantiles: Sequence[float]) -> tuple[list[str], Floats]:
        """The names of the means and quantiles, and a row for each step ahead: the states' probabilities, then them."""
        probabilities = [float(probability) for probability in quantiles]
        if not all(0 < probability < 1 for probability in probabilities):
            raise Error(f"quantiles need probabilities above 0 and below 1, not {probabilities}")
        values = self._native.forecasts(first, last, probabilities)
        suffixes = ["mean", *(f"q{probability}" for probability in probabilities)]
        return [f"{name}_{suffix}" for name in self.model._numeric_columns().values() for suffix in suffixes], values

    def ending(self) -> Released:
        """What has not been released yet, if the sequence ends here. The stream can still go on."""
        return Released(*self._native.ending())

    def reset(self) -> None:
        """Start a new sequence."""
        self._native.reset()
