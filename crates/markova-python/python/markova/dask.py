"""Training, scoring and decoding on a Dask frame or bag. It needs the extra `dask`.

The sequences of a frame are its rows with the same value of `by`, in their order or that of the column `order`.
Sequences that span partitions are joined. Each item of a bag is a sequence.

`na` lists further values that mean missing, as for `HMM`. A `Model` does not keep those of its fit.

Work runs on the current client, or else on Dask's default scheduler.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import dask
import dask.bag
import numpy as np

from markova import _native
from markova._columns import factorise, spell, spellings
from markova._errors import Error, whole
from markova._estimator import HMM
from markova._frames import distinct_names, make_frame
from markova._layout import Data, Layout
from markova._model import Model
from markova._partition_sample import Census, Excerpt, choose_windows, window_length
from markova._partitions import Order, as_table, whole_sequences
from markova._settings import planner, settings
from markova._table import Expectation, Table

__all__ = ["decode", "fit", "posterior", "score", "score_sequences"]

_FAN_IN = 16
"""How many answers one task merges."""
_Question: TypeAlias = Callable[[Model, Table, str | None], Any]
_OnTable: TypeAlias = Callable[[Callable[[Table], Any], int], Any]
"""Makes the task that does some work on the partition with a given index."""


def fit(
    data: Any,
    model: Model | HMM,
    *,
    by: str | None = None,
    order: Order = None,
    sample_steps: int = 200_000,
    **options: Any,
) -> Model:
    """Fit a model by Baum-Welch, to data that need not fit on one machine.

    Each iteration sends the model to the workers, and gets back only sums. They are added in a fixed order, so neither
    the number of workers nor the loss of one changes the result.

    Args:
        data: A Dask frame or bag.
        model: A `Model` to improve by plain EM; or an `HMM`, whose search for a new model runs on a sample.
        by: The column that says which sequence a row belongs to.
        order: The column, or the list of columns, that orders a sequence's rows. A shuffled frame needs it.
        sample_steps: About how many steps the sample has.
        options: Arguments of `HMM`, such as `iterations`, `tolerance` or `fix`.

    Returns:
        The model. Its attribute `training` has the figures of the fit.
    """
    if not isinstance(model, Model | HMM):
        raise TypeError(f"give a markova.Model or a markova.HMM, not a {type(model).__name__}")
    hmm = HMM(**({"init": model} if isinstance(model, Model) else model.get_params(deep=False)) | options)
    if by is None and isinstance(hmm.by, list | tuple):
        raise Error("on Dask, `by` is one column; join the columns into one first")
    by = by if by is not None or hmm.by is None else str(hmm.by)
    expected = hmm._expectation()
    partitions = whole_sequences(data, by, order)

    def on_table(work: Callable[[Table], Any], number: int) -> Any:
        task = dask.delayed(functools.partial(_on_table, work, by, expected), name="markova-read", pure=False)
        return task(partitions[number], number)

    def on_tables(work: Callable[[Table], Any]) -> list[Any]:
        return [on_table(work, number) for number in range(len(partitions))]

    def survey(column: int) -> list[str]:
        found = dask.compute(*on_tables(functools.partial(_symbols, column)))
        return list({symbol for symbols in found for symbol in symbols})

    excerpt = _sample(on_table, len(partitions), whole("sample_steps", sample_steps, least=1), _may_be_cut(hmm))
    sample = excerpt.as_table([] if by is None else [by])
    refusals: dict[str, ValueError] = {}
    try:
        form, layout = hmm._prepare(replace(sample, na=hmm._na()), None, survey)
        encode = functools.partial(_encode, layout, hmm._na())
        hmm._train(form, encode(sample), None, _Dataset(dask.persist(*on_tables(encode)), refusals))
    except Error as error:
        raise refusals.get(error.cause) or excerpt.in_whole_sequence(error) from None
    return hmm.model_


def _may_be_cut(hmm: HMM) -> bool:
    """Whether a stretch from the middle of a sequence is itself a sequence that the model could give."""
    if hmm.init is not None:
        return bool(hmm.init.start.all()) and "end" not in hmm.init.to_dict()
    return hmm.topology == "full" and not hmm.end and not hmm.exact


def _sample(on_table: _OnTable, partitions: int, steps: int, may_be_cut: bool) -> Excerpt:
    length = window_length(steps) if may_be_cut else None
    counting = [on_table(functools.partial(Census.of, partition=at, length=length), at) for at in range(partitions)]
    chosen = choose_windows(dask.compute(*counting), steps, length)
    cutting = [on_table(functools.partial(Excerpt.of, chosen=chosen[at], length=length), at) for at in chosen]
    return Excerpt.joined(dask.compute(*cutting))


def _on_table(work: Callable[[Table], Any], by: str | None, expected: Expectation, partition: Any, number: int) -> Any:
    return work(as_table(partition, number, by, expected))


def _encode(layout: Layout, na: tuple[str, ...], table: Table) -> Data:
    return layout.encode(replace(table, na=na))


def _symbols(column: int, table: Table) -> list[str]:
    return list(map(spell, factorise(table.column(column))[0])) if table.steps else []


class _Dataset:
    """What training asks of its data. The partitions stay on the workers, encoded once.

    Attributes:
        refusals: The errors that workers raised, by their text, which is all that the extension keeps of them.
    """

    def __init__(self, partitions: Sequence[Any], refusals: dict[str, ValueError]) -> None:
        self.partitions = partitions
        self.refusals = refusals

    def statistics(self, model: _native.Model) -> Any:
        return self._ask(model, _statistics, _merge_statistics)

    def summary(self, model: _native.Model) -> Any:
        return self._ask(model, _summary, _merge_summaries)

    def log_likelihood(self, model: _native.Model) -> Any:
        return self._ask(model, _log_likelihood, math.fsum)

    def _ask(self, model: _native.Model, question: Callable[[str, Data], Any], merge: Callable[[Any], Any]) -> Any:
        text = dask.delayed(model.to_json(), traverse=False)
        answers = [dask.delayed(question)(text, partition) for partition in self.partitions]
        while len(answers) > 1:
            answers = [dask.delayed(merge)(answers[at : at + _FAN_IN]) for at in range(0, len(answers), _FAN_IN)]
        try:
            return answers[0].compute()
        except ValueError as error:
            self.refusals[str(error)] = error
            raise


@functools.lru_cache(maxsize=2)
def _parsed(text: str) -> _native.Model:
    return _native.Model.from_json(text)


@contextmanager
def _running(text: str, data: Data) -> Iterator[_native.Hmm]:
    """A model for one task. Dask runs a task on each of its threads, so the task uses no others."""
    with settings(threads=1), data.rows:
        yield _native.Hmm(_parsed(text), planner())


def _statistics(text: str, data: Data) -> bytes:
    with _running(text, data) as hmm:
        return _native.count(hmm, data)


def _summary(text: str, data: Data) -> bytes:
    with _running(text, data) as hmm:
        return _native.summarise(hmm, data)


def _log_likelihood(text: str, data: Data) -> float:
    with _running(text, data) as hmm:
        return math.fsum(hmm.score(data).tolist())


def _merge_statistics(answers: list[bytes]) -> bytes:
    return _native.merge_statistics(*answers)


def _merge_summaries(answers: list[bytes]) -> bytes:
    return _native.merge_summaries(*answers)


def score(data: Any, model: Model, *, by: str | None = None, order: Order = None, na: Any = ()) -> float:
    """The log-likelihood of all the sequences."""
    return math.fsum(dask.compute(*_by_partition(_total, data, model, by, order, na)))


def score_sequences(data: Any, model: Model, *, by: str | None = None, order: Order = None, na: Any = ()) -> Any:
    """Each sequence's log-likelihood, lazily: a bag of numbers, or a frame of `by` and `log_likelihood`."""
    return _collection(_scores, data, model, by, order, na)


def decode(data: Any, model: Model, *, by: str | None = None, order: Order = None, na: Any = ()) -> Any:
    """The states of the most probable paths, lazily: a bag of arrays, or the frame with the column `state`.

    The rows keep their index. A sequence that spanned partitions comes together in one, sorted by any `order`.
    """
    return _collection(_states, data, model, by, order, na)


def posterior(data: Any, model: Model, *, by: str | None = None, order: Order = None, na: Any = ()) -> Any:
    """The probability of each state, lazily: a bag of arrays, or the frame with a column named after each state."""
    return _collection(_posteriors, data, model, by, order, na)


def _by_partition(question: _Question, data: Any, model: Model, by: str | None, order: Order, na: Any) -> list[Any]:
    if not isinstance(model, Model):
        raise TypeError(f"give a markova.Model, not a {type(model).__name__}; a fitted HMM has model_")
    task = dask.delayed(
        functools.partial(_answer, question, model, by, spellings(na)), name="markova-answer", pure=False
    )
    return [task(partition, number) for number, partition in enumerate(whole_sequences(data, by, order))]


def _answer(question: _Question, model: Model, by: str | None, na: tuple[str, ...], partition: Any, number: int) -> Any:
    with settings(threads=1):
        return question(model, replace(as_table(partition, number, by, model._layout), na=na), by)


def _collection(question: _Question, data: Any, model: Model, by: str | None, order: Order, na: Any) -> Any:
    answers = _by_partition(question, data, model, by, order, na)
    if isinstance(data, dask.bag.Bag):
        return dask.bag.from_delayed(answers)
    from dask.dataframe import from_delayed

    return from_delayed(answers, meta=_answer(question, model, by, (), data._meta, 0).iloc[:0], verify_meta=False)


def _total(model: Model, table: Table, by: str | None) -> float:
    return model.score(table)


def _scores(model: Model, table: Table, by: str | None) -> Any:
    scores = model.score_sequences(table)
    if table.rows.nesting:
        return scores.tolist()
    firsts = table.rows.grouped(np.arange(table.steps))[table.rows.starts] if by is not None else None
    sequences = make_frame({}, index=[0]) if firsts is None else table.source[[by]].iloc[firsts].reset_index(drop=True)
    return _with_columns(sequences, ["log_likelihood"], [scores])


def _states(model: Model, table: Table, by: str | None) -> Any:
    states = model.viterbi(table)
    return states if table.rows.nesting else _with_columns(table.source, ["state"], [states])


def _posteriors(model: Model, table: Table, by: str | None) -> Any:
    probabilities = model.posterior(table)
    return probabilities if table.rows.nesting else _with_columns(table.source, model.states, probabilities.T)


def _with_columns(frame: Any, names: list[str], columns: Any) -> Any:
    free = distinct_names([*map(str, frame.columns), *names])[-len(names) :]
    return frame.assign(**dict(zip(free, columns, strict=True)))
