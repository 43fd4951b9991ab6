"""A model with its parameters, and the questions that it answers."""

import functools
import json
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from markova import _native, _plots, _profiles, _reports, _sampling, _scan
from markova._columns import library_of
from markova._errors import Error, ParameterError, warn, whole
from markova._estimates import Estimates
from markova._families import Names, listed
from markova._frames import Picked, distinct_names, make_frame
from markova._keys import plain
from markova._labelled import in_model_order
from markova._layout import Data, Field, Layout
from markova._plots import Figure
from markova._results import Counts, Fit, Path, Sample
from markova._settings import planner, seed_of
from markova._stream import Stream
from markova._table import tabulate
from markova._training import Gap, shortest_gap
from markova._types import Array, FilePath, Floats, Frame, Input, Integers, PerRow, Seed


class Model:
    """A hidden Markov model with its parameters. It is what the command line keeps in a file, and never changes.

    Its methods take observations as an array with a row for each step, a data frame, a string of letters,
    `LogLikelihoods`, a `Tree`, `Haplotypes`, or a list of sequences. `lengths` gives the lengths of consecutive
    sequences. `by` names a column, or has a value for each row: the rows with the same value are one sequence. Results
    for each row come in the order and the nesting of the input. States are numbered as in `states`.

    Strings of DNA are cut at assembly gaps, as FASTA is. `gap` is the shortest run of N that cuts, or "none". The rows
    of a gap have the long-run shares as their probabilities, and the state with the largest share as their state.

    Args:
        states: The names of the states, or their number.
        keys: The other keys of a model file, such as `start`, `transitions` and `emissions`. Arrays may be NumPy's.

    Attributes:
        training: The figures of the fit that made it, if one did.
    """

    training: Fit | None
    # For a profile from HMMER, the τ and λ of its E-values. A model file does not hold them.
    _calibration: _profiles.Calibration = None

    def __init__(self, states: int | Iterable[str], **keys: Any) -> None:
        if isinstance(states, int | np.integer):
            states = [f"state{number + 1}" for number in range(whole("states", states, 1, 1 << 20))]
        if isinstance(keys.get("emissions"), Mapping):
            keys["emissions"] = [keys["emissions"]]
        entries = in_model_order({"format": 1, "states": listed(states), **keys})
        try:
            native = _native.model_from_keys({key: plain(value, key) for key, value in entries.items()})
        except Error as error:
            raise ParameterError(error.cause) from None
        self._adopt(native, None)
        warn(self._native.notes())

    def _adopt(self, native: _native.Model, training: Fit | None) -> None:
        self._native = native
        self.training = training

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout.of(self._native)

    @functools.cached_property
    def _width(self) -> int:
        return sum(self._native.widths())

    @classmethod
    def _wrap(cls, native: _native.Model, training: Fit | None = None) -> Self:
        model = cls.__new__(cls)
        model._adopt(native, training)
        return model

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read a model file, or a profile in the format of HMMER 3."""
        first, *others = cls._read_all(path)
        if others:
            raise Error(f"{path}: it holds {len(others) + 1} profiles; read them with markova.read_profiles")
        return first

    @classmethod
    def _read_all(cls, path: FilePath) -> list[Self]:
        models = []
        for native, calibration in _native.read_models(path):
            models.append(cls._wrap(native))
            models[-1]._calibration = calibration
            warn(native.notes())
        return models

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read the text of a model file."""
        model = cls._wrap(_parse(text))
        warn(model._native.notes())
        return model

    @classmethod
    def example(cls, name: str) -> Self:
        """One of the ready models that `markova example` lists, such as "cpg" or "casino"."""
        return cls.from_json(_native.example(name))

    def save(self, path: FilePath) -> None:
        """Write the model file. A file that exists is replaced whole or not at all."""
        _native.write_file(path, self.to_json().encode())

    def to_json(self) -> str:
        """The text of the model file. It reads back bit for bit."""
        return self._native.to_json()

    def to_dict(self) -> dict[str, Any]:
        """The keys of the model file, which the constructor takes."""
        keys: dict[str, Any] = json.loads(self.to_json())
        return keys

    def replace(self, **keys: Any) -> Self:
        """A copy with other values under some keys of the model file. None removes a key."""
        return type(self)(**{key: value for key, value in (self.to_dict() | keys).items() if value is not None})

    def on_log_likelihoods(self) -> Self:
        """A copy whose emissions read a column of log-likelihoods for each state, under the state's name.

        Unlike `LogLikelihoods`, these go with covariates, times, durations and trees.
        """
        return self._wrap(self._native.on_log_likelihoods())

    def __getstate__(self) -> tuple[Any, ...]:
        return self.to_json(), self.training, self._calibration

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._adopt(_parse(state[0]), state[1])
        self._calibration = state[2] if len(state) > 2 else None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.to_json() == other.to_json()

    def __hash__(self) -> int:
        return hash(self.to_json())

    def __repr__(self) -> str:
        families = ", ".join(self._native.families()) or "no emissions"
        return f"<markova.Model of {len(self.states)} state(s): {families}>"

    def __str__(self) -> str:
        return self._native.describe()

    def _repr_svg_(self) -> str:
        return self.plot().svg

    @property
    def states(self) -> list[str]:
        """The names of the states."""
        return self._native.states()

    @property
    def silent(self) -> list[str]:
        """The names of the states that emit nothing. In `start` and `transitions` they come after the others."""
        return self._native.silent()

    @property
    def labels(self) -> list[str]:
        """The label of each state. Several states may share one."""
        return self._native.labels()

    @property
    def columns(self) -> list[str | None]:
        """The columns that it reads, in the order that an array must have: observations first, and then covariates."""
        names = [field.name for field in self._layout.fields]
        return [name for at, name in enumerate(names) if name is None or name not in names[:at]]

    @property
    def start(self) -> Floats:
        """The probability of each state at the first step."""
        return self._native.start()[: len(self.states) + len(self.silent)]

    @property
    def transitions(self) -> Floats:
        """The matrix with a row for each state that is left, with any covariates at their centres.

        Along a column, it is over a distance of 1. With durations, it says which state follows a stay.
        """
        if self.transition_rates is not None:
            return self.transitions_over(1.0)
        return self._between_own_states(self._native.transitions(None))

    def _between_own_states(self, moves: Floats) -> Floats:
        """A chain with jumps makes them through one more state, which is the last."""
        hub = len(self.states) + len(self.silent)
        return moves[:hub, :hub] + moves[:hub, hub:] @ moves[hub:, :hub]

    @property
    def transition_rates(self) -> Floats | None:
        """In continuous time, the generator Q, whose rows sum to 0. Any covariates are at their centres."""
        entries = self._native.transition_rates()
        if entries is None:
            return None
        rates = np.zeros((len(self.states), len(self.states)))
        for source, target, rate in entries:
            rates[source, target] = rate
        np.fill_diagonal(rates, -rates.sum(axis=1))
        return rates

    @property
    def mean_stays(self) -> Floats:
        """How long an unbroken stay in each state lasts on average: in steps, or as a distance along the column."""
        return np.array(self._native.mean_stays())

    @property
    def emissions(self) -> list[dict[str, Any]]:
        """Each part's keys in the model file, with their numbers as arrays whose first index is the state."""
        return [_with_arrays(part) for part in self.to_dict()["emissions"]]

    def transitions_at(self, covariates: Mapping[str, Any]) -> Floats:
        """The matrix of the moves into a row whose covariates have these values."""
        return self._between_own_states(self._native.transitions(self._covariate_row(covariates)))

    def start_at(self, covariates: Mapping[str, Any]) -> Floats:
        """The probability of each state at a first row whose covariates have these values."""
        return np.array(self._native.start_at(self._covariate_row(covariates)))

    def transitions_over(self, distance: float) -> Floats:
        """In continuous time, exp(Q × distance): the probability of each column's state that long after a row's."""
        return self._native.transitions_over(distance)

    def stationary_distribution(self, covariates: Mapping[str, Any] | None = None) -> Floats:
        """The share of time in each state in the long run, if covariates keep these values or their centres."""
        row = None if covariates is None else self._covariate_row(covariates)
        return np.array(self._native.stationary_distribution(row))

    def _covariate_row(self, values: Mapping[str, Any]) -> list[float]:
        layout = self._layout.after(self._width)
        names = [field.name for field in layout.fields]
        if not names or set(values) - set(names):
            raise Error(f"the model's covariates are {list(dict.fromkeys(names))}, not {list(values)}")
        data = layout.read({name: [values.get(name)] for name in names if name is not None})
        return [float(column[0]) for column in data.columns]

    def _hmm(self, gap: Gap = None) -> _native.Hmm:
        return _prepared(self._native, planner(), None if gap is None else shortest_gap(gap))

    def score(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> float:
        """The log-likelihood of all the sequences. It is -inf if one is impossible."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return self._hmm(gap).total_score(data)

    def score_sequences(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> Floats:
        """The log-likelihood of each sequence, in order of first appearance."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return self._hmm(gap).score(data)

    def bits(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> Floats:
        """For a profile, the log-odds of each sequence as written. `score_profiles` adds E-values and strands."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return self._hmm(gap).bits(data)

    def posterior(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> PerRow:
        """The probability of each state at each row, given its whole sequence."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return data.rows.shaped(self._hmm(gap).probabilities(data))

    def label_posterior(
        self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None, only: Names = ()
    ) -> PerRow:
        """The probability of each label at each row: of those that `only` names, or of all in order of first use."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return data.rows.shaped(self._hmm(gap).label_posterior(data, listed(only)))

    def viterbi(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> PerRow:
        """The state at each row on the most probable path."""
        data = self._layout.read(X, lengths, by)
        return data.rows.shaped(self._path(data, gap=gap))

    def posterior_path(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> PerRow:
        """The states of the possible path that has the largest expected number of right labels."""
        data = self._layout.read(X, lengths, by)
        return data.rows.shaped(self._path(data, "posterior", gap))

    def _path(self, data: Data, method: str = "viterbi", gap: Gap = None) -> Integers:
        with data.rows:
            return self._hmm(gap).path(data, method, False)[0]

    def decode(
        self,
        X: Input,
        lengths: Any = None,
        *,
        by: Any = None,
        gap: Gap = None,
        method: str = "viterbi",
        only: Names = (),
        min_length: int = 0,
        mean_posterior: bool = False,
        strand: str | None = None,
        evalue: float | None = None,
    ) -> Frame:
        """A path as runs of labels: a frame of `sequence`, `start`, `end` and `label`, 0-based and half-open.

        A gap has no segment. Of a profile's path it has the domains alone, unless `only` names other labels. If the
        profile has E-values or reads DNA, or with `strand` or `evalue`, they are those of `markova.decode_profiles`.

        Args:
            method: "viterbi", or "posterior" for `posterior_path`.
            only: Keep only the segments with these labels.
            min_length: Leave out shorter segments.
            mean_posterior: Add the mean probability of each segment's label.
        """
        if strand or evalue is not None or _native.needs_search(self._native, self._calibration, listed(only)):
            options: dict[str, Any] = {"method": method, "only": only, "min_length": min_length, "gap": gap}
            options |= {"mean_posterior": mean_posterior, "strand": strand, "evalue": evalue}
            return _profiles.decode_profiles(self, X, lengths, by=by, **options)
        table = tabulate(X, lengths, by, self._layout)
        data = self._layout.encode(table)
        return _reports.segments(self._hmm(gap), data, table.source, method, listed(only), min_length, mean_posterior)

    def filter(
        self, X: Input, lengths: Any = None, *, by: Any = None, lag: int = 0, ahead: int = 0, gap: Gap = None
    ) -> PerRow:
        """The probability of each state at each row, given only the rows so far.

        Args:
            lag: Use this many later rows too. The last rows use what there is.
            ahead: Give instead the forecast of the state this many steps after each row.
        """
        if lag and ahead:
            raise Error("lag looks back and ahead looks forward; give only one of them")
        data = self._layout.read(X, lengths, by)
        with data.rows:
            if ahead:
                return data.rows.shaped(self._hmm(gap).forecast(data, whole("ahead", ahead, most=10**6))[0])
            return data.rows.shaped(self._hmm(gap).smooth(data, whole("lag", lag)))

    def log_predictive(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> PerRow:
        """The log density of each row given those before it: an anomaly score, low where the row was a surprise."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return data.rows.shaped(self._hmm(gap).forecast(data, 0)[1])

    def _lacks_lags(self, data: Data) -> Array:
        """Whether each row comes too soon after a sequence's start or a missing value for some autoregression."""
        steps = np.arange(sum(data.lengths))
        lacks = np.zeros(len(steps), bool)
        if "gaussian" not in self._native.families() or not data.columns:
            return lacks
        ends = np.cumsum(self._native.widths())
        for part, width, end in zip(self.to_dict()["emissions"], self._native.widths(), ends, strict=True):
            if "lags" in part:
                is_missing = np.isnan(data.columns[end - width : end]).any(axis=0)
                first_usable = np.repeat(data.rows.starts, data.lengths)
                first_usable[1:] = np.maximum(first_usable[1:], np.maximum.accumulate(is_missing * (steps + 1))[:-1])
                lacks |= steps - first_usable < part["order"]
        return lacks

    def forecast(
        self,
        X: Input,
        steps: int = 1,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        *,
        lengths: Any = None,
        by: Any = None,
    ) -> Frame:
        """A frame with a row for each of the `steps` after a sequence.

        It has `ahead`, the probability of each state, and the mean and the quantiles of each column of numbers. If
        the data have named sequences or several, it opens with `sequence`.
        """
        table = tabulate(X, lengths, by, self._layout)
        data = self._layout.encode(table)
        steps = whole("steps", steps, 1, 10**6)
        if not data.lengths:
            raise Error("there is no sequence to forecast from; give some observations")
        matrices = []
        stream = self.stream()
        with data.rows:
            for index, sequence in enumerate(data.sequences()):
                stream.reset()
                try:
                    stream._push(sequence)
                except Error as error:
                    error.sequence = index
                    raise
                names, matrix = stream._forecasts(1, steps, quantiles)
                matrices.append(matrix)
        names = ["ahead", *self.states, *names]
        columns: list[Any] = [np.tile(np.arange(1, steps + 1), len(matrices)), *np.concatenate(matrices).T.copy()]
        if len(data.lengths) > 1 or data.rows.keys is not None and not data.rows.nesting:
            sequences = Picked(data.rows.names, np.repeat(np.arange(len(matrices)), steps))
            names, columns = ["sequence", *names], [sequences, *columns]
        return make_frame(dict(zip(distinct_names(names), columns, strict=True)), table.source)

    def stream(self, lag: int = 0, *, decode: bool = False) -> Stream:
        """Open a sequence that is still arriving.

        Args:
            lag: Release each step's probabilities once this many later observations have arrived.
            decode: Also release the most probable path, as it becomes certain.
        """
        return Stream(self, lag, decode)

    def best_paths(self, X: Input, count: int, *, gap: Gap = None) -> list[Path]:
        """The `count` most probable paths through one sequence, best first; all possible ones if they are fewer."""
        data = _single(self._layout.read(X))
        return [Path(*path) for path in self._hmm(gap).best_paths(data, whole("count", count, least=1))]

    def beam_search(self, X: Input, width: int, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> PerRow:
        """An approximation of `viterbi` that keeps the `width` best states at each step."""
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return data.rows.shaped(self._hmm(gap).beam_search(data, whole("width", width, least=1)))

    def sample_paths(self, X: Input, count: int, *, random_state: Seed = None, gap: Gap = None) -> Integers:
        """Draw `count` paths through one sequence from their posterior, one to a row."""
        data = _single(self._layout.read(X))
        states = self._hmm(gap).sample_paths(data, whole("count", count, least=1), seed_of(random_state))
        return states.reshape(count, sum(data.lengths))

    def score_path(self, X: Input, states: Any, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> float:
        """The log probability of the observations together with a path, given by the states' indices or names."""
        given, table = tabulate(X, lengths, by, self._layout).beside("the path", states)
        path = np.asarray(given)
        names = self.states if path.dtype.kind not in "iu" else list(map(str, range(len(self.states))))
        codes = Layout([Field(None, _native.Alphabet(names, None))]).read(path.astype(object), table.rows.lengths)
        with table.rows:
            return math.fsum(self._hmm(gap).score_path(self._layout.encode(table), codes.columns[0]))

    def expected_counts(self, X: Input, lengths: Any = None, *, by: Any = None, gap: Gap = None) -> Counts:
        """How often the chain is expected to start in each state, to make each move, and to end in each state.

        Silent states come after the others. So does one more, through which a chain with `jump` makes its jumps.
        """
        data = self._layout.read(X, lengths, by)
        with data.rows:
            return Counts(*self._hmm(gap).counts(data))

    def forward_lattice(self, X: Input, *, gap: Gap = None) -> Floats:
        """log α of one sequence: the log probability of the rows so far, and of each state."""
        return self._hmm(gap).lattice(_single(self._layout.read(X)), False)

    def backward_lattice(self, X: Input, *, gap: Gap = None) -> Floats:
        """log β of one sequence: the log probability of the later rows, given each state."""
        return self._hmm(gap).lattice(_single(self._layout.read(X)), True)

    def viterbi_lattice(self, X: Input, *, gap: Gap = None) -> tuple[Floats, Integers]:
        """log δ of one sequence, and the backpointers, which are -1 where there is none."""
        return self._hmm(gap).viterbi_lattice(_single(self._layout.read(X)))

    def sample(
        self,
        n_steps: int | None = None,
        *,
        n_sequences: int | None = None,
        covariates: Input = None,
        lengths: Any = None,
        by: Any = None,
        random_state: Seed = None,
    ) -> Sample:
        """Simulate a sequence, or several that each begin anew.

        Several come back as one frame with the column `by` where that is a name, and else as `covariates` held them.
        Where neither shows the ends of the sequences, they come back as lists.

        Args:
            n_steps: The length of a sequence. A model with end probabilities may stop sooner, and needs none.
            n_sequences: How many sequences of `n_steps` to draw.
            covariates: In place of `n_steps`, a row for each step with the model's covariates, times or haplotypes.
                With a `Tree` of them, the sample's `X` is a tree of the same shape.
            lengths: The length of each sequence, of the covariates or in place of `n_steps`.
            by: The column that tells the sequences of `covariates` apart, or a value for each row. Without
                covariates, the name of a new column that numbers the sequences.
        """
        if covariates is None:
            return _sampling.of_lengths(self, n_steps, n_sequences, lengths, by, seed_of(random_state))
        if n_steps is not None or n_sequences is not None:
            raise Error("covariates have a row for each step; leave out n_steps and n_sequences")
        return _sampling.along_covariates(self, covariates, lengths, by, seed_of(random_state))

    def fit(
        self,
        X: Input,
        lengths: Any = None,
        *,
        by: Any = None,
        labels: Any = None,
        sample_weight: Any = None,
        **options: Any,
    ) -> "Model":
        """The model that plain EM leads to from this one. `options` are `HMM`'s, such as `fix` or `transitions_on`."""
        from markova._estimator import HMM

        return HMM(init=self, **options).fit(X, labels, lengths=lengths, by=by, sample_weight=sample_weight).model_

    def estimates(
        self,
        X: Input,
        lengths: Any = None,
        *,
        by: Any = None,
        values: Mapping[Any, Any] | None = None,
        over: float | None = None,
        labels: Any = None,
        sample_weight: Any = None,
        fix: Names = (),
        gap: Gap = None,
    ) -> Frame:
        """The parameters with their standard errors and 95% intervals, given the data that it was fitted to.

        The frame has `parameter`, `state`, `to`, `column`, `covariate`, `estimate`, `se`, `lower`, `upper`, and a
        `note` that says why a value has no error. Give `labels`, `sample_weight` and `fix` as the fit had them.

        Args:
            values: Give the parameters at these values of some covariates, and at the centres of the others.
            over: Give the transitions over this time, or this number of steps.
        """
        return self._estimates(X, lengths, by, labels, sample_weight, fix, gap).table(values, over)

    def covariance(self, X: Input, lengths: Any = None, *, by: Any = None, **as_fitted: Any) -> Frame:
        """The covariance matrix of the free parameters, whose diagonal has the squares of the errors of `estimates`.

        `as_fitted` are the `labels`, `sample_weight`, `fix` and `gap` of the fit.
        """
        return self._estimates(X, lengths, by, **as_fitted).covariance()

    def curves(self, X: Input, against: str, lengths: Any = None, *, by: Any = None, **as_fitted: Any) -> Frame:
        """The numbers that `plot` draws against a covariate: its value, `at`, and then the columns of `estimates`.

        `as_fitted` are the `labels`, `sample_weight`, `fix` and `gap` of the fit.
        """
        return self._estimates(X, lengths, by, **as_fitted).curves_table(against)

    def _estimates(
        self,
        X: Input,
        lengths: Any,
        by: Any,
        labels: Any = None,
        sample_weight: Any = None,
        fix: Names = (),
        gap: Gap = None,
    ) -> Estimates:
        return Estimates.of(self, tabulate(X, lengths, by, self._layout), labels, sample_weight, fix, gap)

    def residuals(self, X: Input, lengths: Any = None, *, by: Any = None, ordinary: bool = False) -> Frame:
        """The pseudo-residuals of each column of numbers, which are standard normal if the model is right.

        The frame has a row for each row of the input, with its index, and also `sequence` and `position`, from 1.

        Args:
            ordinary: Judge each value given all other rows, and not only the earlier ones.
        """
        numeric = self._numeric_columns()
        if not numeric:
            raise Error("residuals need a column of numbers, and the model has none; see log_predictive")
        table = tabulate(X, lengths, by, self._layout)
        rows = table.rows
        with rows:
            residuals = self._hmm().residuals(self._layout.encode(table), bool(ordinary))
        sequences = np.repeat(np.arange(len(rows.lengths)), rows.lengths)
        positions = rows.ungrouped(np.arange(1, table.steps + 1) - rows.starts[sequences])
        sequences = rows.ungrouped(sequences)
        keys = sequences if rows.keys is None else Picked(rows.names, sequences)
        columns = [keys, positions, *(rows.ungrouped(residuals[at]) for at in numeric)]
        names = distinct_names(["sequence", "position", *numeric.values()])
        index = table.source.index if library_of(table.source) == "pandas" and not rows.nesting else None
        return make_frame(dict(zip(names, columns, strict=True)), table.source, index)

    def _observed_names(self) -> list[str]:
        """A name for each column that the model describes."""
        fields = self._layout.fields[: self._width]
        return [field.name or ("value" if len(fields) == 1 else f"value{at + 1}") for at, field in enumerate(fields)]

    def _numeric_columns(self) -> dict[int, str]:
        """The columns whose numbers have a distribution."""
        return dict(self._native.numeric_columns())

    def scan(self, sequences: Any, window: int, *, step: int = 1, **options: Any) -> Frame:
        """Score every window of so many letters against a background. `options` are those of `markova.scan`."""
        return _scan.scan_windows(self, sequences, whole("window", window, 1), whole("step", step, 1), **options)

    def plot(
        self,
        X: Input = None,
        lengths: Any = None,
        *,
        by: Any = None,
        gap: Gap = None,
        kind: str = "sequence",
        against: str | None = None,
        sample_weight: Any = None,
        fix: Names = (),
        sequence: Hashable = None,
        rows: slice | None = None,
        only: Names = (),
        time: Any = None,
        title: str = "",
        width: int = 1000,
    ) -> Figure:
        """Draw the model; or with `X`, a decoded sequence or a check of the fit.

        Args:
            kind: "sequence", "residuals", "ordinary residuals" or "histogram".
            against: Draw instead the start, the transitions and the emissions against this covariate, with 95% bands.
            sample_weight: For those bands, as it was given to the fit.
            fix: For those bands, as it was given to the fit.
            sequence: The index or the key of the sequence to draw. The default is the first.
            rows: The part of it to draw, such as `slice(100, 300)`.
            only: Draw the posteriors of only these labels.
            time: A column's name, or a value for each row, to label the axis with.
            title: The heading.
            width: In pixels.
        """
        plot = _plots.new_plot(title, width)
        if X is None:
            return _plots.figure(plot.model(self._native))
        table = tabulate(X, lengths, by, self._layout)
        if against is not None:
            curves = Estimates.of(self, table, None, sample_weight, fix, gap).curves(against)
            return _plots.figure(plot.curves(self._native, curves))
        if kind != "sequence":
            return _plots.check(plot, self._hmm(gap), self._layout.encode(table), kind)
        choice, table = _plots.choose(table, sequence, rows, listed(only), time)
        with table.rows:
            return _plots.figure(plot.sequence(self._hmm(gap), self._layout.encode(table), choice))

    def compare(
        self,
        X: Input,
        lengths: Any = None,
        *,
        by: Any = None,
        gap: Gap = None,
        strategies: Names = (),
        operation: str = "score",
        repeats: int = 5,
    ) -> Frame:
        """The error and the time of each numerical strategy on these data, as `markova compare` gives them.

        Args:
            strategies: Only these, in this order.
            operation: What to time: "score", "viterbi", "posterior" or "e-step".
            repeats: Samples of each time.
        """
        table = tabulate(X, lengths, by, self._layout)
        data, names = self._layout.encode(table), listed(strategies)
        return _reports.compare(self._hmm(gap), self.to_json(), data, table.source, names, operation, repeats)


@functools.lru_cache(maxsize=4)
def _prepared(model: _native.Model, planner: _native.Planner, gap: int | None) -> _native.Hmm:
    """A model with its plan and its working memory, which the models that were last used keep for their next call."""
    return _native.Hmm(model, planner, gap)


def _single(data: Data) -> Data:
    if len(data.lengths) != 1:
        raise Error(f"this takes one sequence, not {len(data.lengths)}; ask about each in turn")
    return data


def _parse(text: str) -> _native.Model:
    try:
        return _native.Model.from_json(text)
    except Error as error:
        raise ParameterError(error.cause.removeprefix("the model: ")) from None


def _with_arrays(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_arrays(inner) for key, inner in value.items()}
    return np.array(value, dtype=np.float64) if isinstance(value, list) and not isinstance(value[0], str) else value
