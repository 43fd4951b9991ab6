"""Fitting a model, by scikit-learn's conventions."""

import html
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from markova import _indexed, _native, _plots
from markova._columns import Column, spellings
from markova._errors import Error, not_fitted, warn, whole
from markova._estimates import Estimates
from markova._families import Names, listed
from markova._form import NOTHING_WANTED, Additions, Emissions, NewModel, Wanted, spreads, states_to_try
from markova._layout import Data, Layout
from markova._model import Model
from markova._parameters import Estimator
from markova._plots import Figure
from markova._progress import listening
from markova._results import Fit, Progress, Sample
from markova._settings import planner, seed_of
from markova._summary import Summary, with_tests
from markova._table import Expectation, Table, index_names, tabulate
from markova._training import (
    Gap,
    Options,
    Survey,
    read_labels,
    read_weights,
    settle_form,
    shortest_gap,
    values_of_labels,
)
from markova._tree import Tree
from markova._types import Array, Frame, Input, PerRow, Seed


class HMM(Estimator):
    """A hidden Markov model to be fitted. The defaults need no tuning.

    Observations are an array with a row for each step, a data frame, a string of letters, a list of sequences, or a
    `Tree`. `lengths` or `by` divides the rows into sequences. NaN, None and `pandas.NA` are missing.

    Args:
        n_states: A number; several, of which the best by BIC is kept; or a dict with the number for each label. The
            default is one for each label, or 2 without labels.
        emissions: A family for all columns; a dict from a column, or a tuple of them, to its family; or a list with
            a family for each column. The default is `Gaussian` for numbers, `Bernoulli` for truth values and
            `Categorical` for text.
        transitions_on: Covariates that act on the transitions. A row's values drive the move into that row.
            Wherever a covariate goes, so does a term: "power(x,2)", "cycle(hour,24)", "spline(x,4)" or "a*b".
        start_on: Covariates that act on the start, by their values in a sequence's first row.
        spread_on: A dict from a column to the covariates of the log of its standard deviation, or of its concentration.
        share: Parameters to tie: a key such as "variances" in every part that has it, "variances:state1,state2" for
            those states, or "effects.x:a>b,b>c" for those moves.
        along: A column of times, dates or positions. The model then has rates in continuous time, for dates by the day.
        exact: With `along`, the absorbing states whose time of entry is known: by their labels, or as "state3".
        durations: "poisson" or "negative_binomial", to give each state's stay, less 1, a distribution of that family.
        topology: "full", or "left-to-right".
        end: Whether to estimate the probability that a sequence ends after each state.
        stationary: Whether the start is the stationary distribution of the transitions.
        init: A model to improve by one run of EM, in place of a new one. It gets any covariates and ties that it lacks.
        fix: What stays as it is in `init`: "start", "transitions", "end", "emissions", or a key such as "means".
            "means:calm" holds it in one state, and "effects.x:a>b" for one move.
        iterations: The most of any run.
        tolerance: A run stops when less log-likelihood than this is left to gain. 0 runs every iteration.
        restarts: How many starts to try. The default is 8 to 64 for most new models, and 1 with `init`.
        pseudocount: Added to every count behind a probability. 0 is maximum likelihood with its zeros.
        smooth: Whether unseen outcomes get a little probability, as they do by default in a new model with labels.
        by: The column, or the list of columns, that says which sequence a row belongs to, for every call.
        na: Further values that mean missing, such as "?" or -999, for every call.
        literal: Words such as "None" or "NA" that are symbols, levels or labels, and not missing values.
        gap: The shortest run of N that cuts a string of DNA, or "none", for every call; see `Model`.
        random_state: Decides the starts. None is 0, so that a fit can always be repeated.
        progress: Whether to show a line on stderr, or a function to call with a `Progress`. By default a fit that
            takes more than a second shows the line, in a terminal or a notebook.

    Attributes:
        model_: The fitted `Model`.
        fit_: Its figures, as a `Fit`.
        fits_: Those of each number of states that was tried.
        classes_: After a fit with labels, the sorted labels, which are the columns of `predict_proba`.
    """

    model_: Model
    fit_: Fit
    fits_: list[Fit]
    classes_: Array
    # Estimators that release 0.1 pickled lack these arguments.
    na: Any = ()
    literal: Names = ()
    gap: Gap = None
    start_on: Names = ()
    spread_on: Any = ()
    share: Names = ()
    # The name of the column of weights, or else whether the fit had any.
    _fitted_weight: str | bool = False

    def __init__(
        self,
        n_states: int | Iterable[int] | Mapping[Any, int] | None = None,
        emissions: Emissions = None,
        *,
        transitions_on: Names = (),
        start_on: Names = (),
        spread_on: Mapping[Any, Names] | Names = (),
        share: Names = (),
        along: str | int | None = None,
        exact: Names = (),
        durations: str | None = None,
        topology: str = "full",
        end: bool = False,
        stationary: bool = False,
        init: Model | None = None,
        fix: Names = (),
        iterations: int = 1000,
        tolerance: float | None = None,
        restarts: int | None = None,
        pseudocount: float | None = None,
        smooth: bool = False,
        by: Names | None = None,
        na: Any = (),
        literal: Names = (),
        gap: Gap = None,
        random_state: Seed = None,
        progress: bool | Callable[[Progress], object] | None = None,
    ) -> None:
        self.n_states = n_states
        self.emissions = emissions
        self.transitions_on = transitions_on
        self.start_on = start_on
        self.spread_on = spread_on
        self.share = share
        self.along = along
        self.exact = exact
        self.durations = durations
        self.topology = topology
        self.end = end
        self.stationary = stationary
        self.init = init
        self.fix = fix
        self.iterations = iterations
        self.tolerance = tolerance
        self.restarts = restarts
        self.pseudocount = pseudocount
        self.smooth = smooth
        self.by = by
        self.na = na
        self.literal = literal
        self.gap = gap
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None, sample_weight: Any = None) -> Self:
        """Estimate the model.

        Args:
            X: The observations, and any covariates.
            y: The known label of each row, or the name of the column that has them. Missing labels may be any state.
            lengths: Of consecutive sequences.
            by: The name of a column or of a level of the index, a list of such names, or a value for each row. Rows
                that agree are one sequence, in their order. Later calls on a frame with those names use them too.
            sample_weight: How often each sequence counts: a number for each, one for each row, or a column's name.
        """
        by = self.by if by is None and lengths is None else by
        labels, table = read_labels(tabulate(X, lengths, by, self._expectation(), self._na()), y)
        weights, table = read_weights(table, sample_weight)
        form, layout = self._prepare(table, labels, weights=weights)
        self._train(form, layout.encode(table), labels)
        are_names = isinstance(by, list | tuple) and len(by) != table.steps
        self._fitted_by = by if isinstance(by, str | int) or are_names else None
        self._fitted_to = X, y, lengths, by, sample_weight
        self._fitted_weight = sample_weight if isinstance(sample_weight, str) else weights is not None
        self.n_features_in_ = len(table.names)
        return self

    def _na(self) -> tuple[str, ...]:
        return spellings(self.na)

    def _wanted(self) -> Wanted:
        # Most fits from a given model ask for nothing, and this reading would take much of a short fit's time.
        of_chain = (self.transitions_on, self.start_on, self.spread_on, self.share)
        if self.emissions is None and self.along is None and set(map(type, of_chain)) == {tuple} and not any(of_chain):
            return NOTHING_WANTED
        additions = Additions(
            (), listed(self.transitions_on), listed(self.start_on), spreads(self.spread_on), listed(self.share)
        )
        return Wanted.of(self.emissions, additions, self.along)

    def _expectation(self) -> Expectation:
        if self.init is None:
            return self._wanted()
        if not isinstance(self.init, Model):
            raise TypeError(f"init must be a markova.Model, not {type(self.init).__name__}; a fitted HMM has model_")
        wanted = self._wanted()
        return wanted if wanted.additions.terms else self.init._layout

    def _prepare(
        self, table: Table, labels: Column | None, survey: Survey | None = None, weights: list[float] | None = None
    ) -> tuple[_native.Form, Layout]:
        """The model's form, and the layout of its data."""
        if table.logs is not None:
            raise Error("fitting needs the observations themselves, and not their log-likelihoods")
        if not table.steps:
            raise Error("there are no observations to train on; check the input")
        wanted = self._wanted()
        if self.init is not None:
            self._refuse_a_form_beside(self.init, wanted)
            form = settle_form(self.init._native, wanted.additions, self._options(), table, labels, weights)
            return form, Layout.of_form(form) if wanted.additions.terms else self.init._layout
        new_model = NewModel(
            *states_to_try(self.n_states),
            along=None if self.along is None else str(self.along),
            exact=listed(self.exact),
            durations=self.durations,
            topology=self.topology,
            has_end=bool(self.end),
            covariance=wanted.covariance(len(table.names) - len(table.reserved)),
        )
        form = settle_form(new_model, wanted.additions, self._options(), table, labels, weights, survey)
        return form, Layout.of_form(form)

    def _refuse_a_form_beside(self, init: Model, wanted: Wanted) -> None:
        adds_to_parts = any(part.on or part.spread_on or part.shared for part in wanted.additions.parts)
        given = {
            "n_states": self.n_states not in (None, len(init.states)),
            "emissions": self.emissions is not None and not adds_to_parts,
            "along": self.along is not None,
            "exact": bool(listed(self.exact)),
            "durations": self.durations is not None,
            "topology": self.topology != "full",
            "end": self.end,
        }
        for name, is_given in given.items():
            if is_given:
                raise Error(f"{name} describes a new model, and init brings its own; leave one of them out")

    def _options(self) -> Options:
        return Options(
            fixed=listed(self.fix),
            iterations=whole("iterations", self.iterations),
            tolerance=self.tolerance,
            restarts=None if self.restarts is None else whole("restarts", self.restarts, least=1),
            seed=0 if self.random_state is None else seed_of(self.random_state),
            stationary=bool(self.stationary),
            pseudocount=self.pseudocount,
            smooth=bool(self.smooth),
            literal=tuple(listed(self.literal)),
            gap=shortest_gap(self.gap),
        )

    def _train(self, form: _native.Form, data: Data, labels: Column | None, partitions: Any = None) -> None:
        with data.rows, listening(self.progress) as listener:
            fits, best = form.fit(planner(), data, partitions, listener)
        self.fits_ = [Fit(**figures) for _, figures in fits]
        self.fit_ = self.fits_[best]
        self.model_ = Model._wrap(fits[best][0], self.fit_)
        vars(self).pop("classes_", None)
        if labels is not None:
            self._sort_classes(values_of_labels(self.model_.labels, labels))
        warn(self.fit_.notes)

    def _sort_classes(self, values: dict[str, Any]) -> None:
        """Sorts the labels' values, as scikit-learn's metrics assume. Numbers come before the names of other states."""
        self._class_names = sorted(values, key=lambda name: (isinstance(values[name], str), values[name]))
        classes = [values[name] for name in self._class_names]
        self.classes_ = np.array(classes, dtype=object if len(set(map(type, classes))) > 1 else None)

    def __getstate__(self) -> dict[str, Any]:
        # The data are remembered only for `summary`.
        return {name: value for name, value in vars(self).items() if name != "_fitted_to"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "classes_" in state and "_class_names" not in state:
            # Release 0.1 kept the classes in the order of the states.
            self._class_names = list(dict.fromkeys(self.model_.labels))

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def _require_a_fit(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise not_fitted("this HMM has not been fitted; call fit, or use markova.Model for given parameters")
        return self.model_

    def _by(self, X: Input, lengths: Any, by: Any) -> Any:
        """Without `by`, the sequences of the frame that was fitted would be joined into one."""
        if lengths is not None or by is not None or isinstance(X, Table):
            return by
        if self.by is not None or not self.__sklearn_is_fitted__():
            return self.by
        X = X.X if isinstance(X, Tree) else X
        columns = X if isinstance(X, Mapping) else getattr(X, "column_names", getattr(X, "columns", ()))
        known = {*map(str, columns), *index_names(X)}
        is_there = self._fitted_by is not None and set(listed(self._fitted_by)) <= known
        return self._fitted_by if is_there or isinstance(self._fitted_by, int) else None

    def _table(self, X: Input, lengths: Any, by: Any, y: Any = None) -> Table:
        table = tabulate(X, lengths, self._by(X, lengths, by), self._require_a_fit()._layout, self._na())
        # The labels go unused, but lengths that were passed in their place must not.
        return table if y is None else table.beside("y", y)[1]

    def score(
        self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None, sample_weight: Any = None
    ) -> float:
        """The log-likelihood of all the sequences, without their labels."""
        weights, table = read_weights(self._table(X, lengths, by, y), sample_weight)
        if weights is None:
            return self.model_.score(table, gap=self.gap)
        scores = self.model_.score_sequences(table, gap=self.gap).tolist()
        with table.rows:
            return _native.weighted_total(weights, scores)

    def score_samples(self, X: Input, *, lengths: Any = None, by: Any = None, as_frame: bool = False) -> PerRow:
        """The log density of each row given those before it: an anomaly score, low where the row was a surprise.

        It is NaN where an autoregression lacks its earlier rows. See `predict` for `as_frame`.
        """
        model, table = self._require_a_fit(), self._table(X, lengths, by)
        data = model._layout.encode(table)
        with data.rows:
            scores = model._hmm(self.gap).forecast(data, 0)[1]
        # A row that another part scores keeps that score.
        scores[model._lacks_lags(data) & (np.abs(scores) < 1e-12)] = np.nan
        shaped = data.rows.shaped(scores)
        return _indexed.by_row(table, shaped, ["log_density"]) if as_frame else shaped

    def predict(self, X: Input, *, lengths: Any = None, by: Any = None, as_frame: bool = False) -> PerRow:
        """The states of the most probable path; after a fit with labels, their labels.

        With `as_frame` the result is a frame, which has the index of `X` and names in place of numbers.
        """
        model, table = self._require_a_fit(), self._table(X, lengths, by)
        path: Array = model._path(model._layout.encode(table), gap=self.gap)
        is_labelled = "classes_" in vars(self)
        if is_labelled or as_frame:
            path = (self.classes_[self._label_indices()] if is_labelled else np.array(model.states))[path]
        shaped = table.rows.shaped(path)
        return _indexed.by_row(table, shaped, ["label" if is_labelled else "state"]) if as_frame else shaped

    def fit_predict(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None) -> PerRow:
        """`fit`, and then `predict` on the same data."""
        return self.fit(X, y, lengths=lengths, by=by).predict(X, lengths=lengths, by=by)

    def predict_proba(self, X: Input, *, lengths: Any = None, by: Any = None, as_frame: bool = False) -> PerRow:
        """The probability of each state at each row, given its whole sequence; or each label's, if it had any."""
        table = self._table(X, lengths, by)
        return self._probabilities(table, self.model_.posterior(table, gap=self.gap), as_frame)

    def filter(
        self, X: Input, *, lengths: Any = None, by: Any = None, lag: int = 0, ahead: int = 0, as_frame: bool = False
    ) -> PerRow:
        """As `predict_proba`, given only the rows so far. See `Model.filter` for `lag` and `ahead`."""
        table = self._table(X, lengths, by)
        return self._probabilities(table, self.model_.filter(table, lag=lag, ahead=ahead, gap=self.gap), as_frame)

    def decode(self, X: Input, *, lengths: Any = None, by: Any = None, **options: Any) -> Frame:
        """The path as runs of labels; see `Model.decode`. An index gives each run its `first` and `last` entry."""
        table = self._table(X, lengths, by)
        return _indexed.with_first_and_last(self.model_.decode(table, **{"gap": self.gap, **options}), table)

    def forecast(
        self,
        X: Input,
        steps: int = 1,
        quantiles: Sequence[float] = (0.05, 0.5, 0.95),
        *,
        lengths: Any = None,
        by: Any = None,
    ) -> Frame:
        """The steps after each sequence; see `Model.forecast`. The evenly spaced index of one sequence goes on."""
        table = self._table(X, lengths, by)
        forecasts = self.model_.forecast(table, steps, quantiles)
        index = _indexed.later_index(table, steps)
        return forecasts if index is None else forecasts.set_axis(index)

    def _probabilities(self, table: Table, of_states: PerRow, as_frame: bool) -> PerRow:
        names = self._class_names if "classes_" in vars(self) else None
        probabilities = self._by_label(of_states)
        return _indexed.by_row(table, probabilities, names or self.model_.states) if as_frame else probabilities

    def _label_indices(self) -> Array:
        """Each state's index among `classes_`."""
        indices = {label: at for at, label in enumerate(self._class_names)}
        return np.array([indices[label] for label in self.model_.labels])

    def _by_label(self, probabilities: PerRow) -> PerRow:
        if "classes_" not in vars(self) or self._class_names == self.model_.labels:
            return probabilities
        membership = np.eye(len(self.classes_))[self._label_indices()]
        if isinstance(probabilities, dict):
            return {key: rows @ membership for key, rows in probabilities.items()}
        return (
            [rows @ membership for rows in probabilities]
            if isinstance(probabilities, list)
            else probabilities @ membership
        )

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
        """Simulate a sequence, or a panel that `fit` reads as it did the data; see `Model.sample`."""
        model = self._require_a_fit()
        if covariates is not None:
            by = self._by(covariates, lengths, by)
        elif by is None and (n_sequences is not None or lengths is not None):
            by = self._fitted_by if isinstance(self._fitted_by, str) else None
        return model.sample(
            n_steps, n_sequences=n_sequences, covariates=covariates, lengths=lengths, by=by, random_state=random_state
        )

    def estimates(
        self,
        X: Input,
        y: Any = None,
        *,
        lengths: Any = None,
        by: Any = None,
        sample_weight: Any = None,
        values: Mapping[Any, Any] | None = None,
        over: float | None = None,
    ) -> Frame:
        """The parameters with their standard errors, given what `fit` was given; see `Model.estimates`."""
        return self._estimates(self._table(X, lengths, by), y, sample_weight).table(values, over)

    def covariance(
        self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None, sample_weight: Any = None
    ) -> Frame:
        """The covariance matrix of the free parameters, given what `fit` was given; see `Model.covariance`."""
        return self._estimates(self._table(X, lengths, by), y, sample_weight).covariance()

    def curves(
        self, X: Input, against: str, y: Any = None, *, lengths: Any = None, by: Any = None, sample_weight: Any = None
    ) -> Frame:
        """The numbers that `plot` draws against a covariate, given what `fit` was given; see `Model.curves`."""
        return self._estimates(self._table(X, lengths, by), y, sample_weight).curves_table(against)

    def _estimates(self, table: Table, y: Any, sample_weight: Any) -> Estimates:
        return Estimates.of(self.model_, table, y, self._weight(sample_weight), self.fix, self.gap)

    def _weight(self, sample_weight: Any) -> Any:
        """The weights of the fit. Standard errors without them would be wrong."""
        if sample_weight is not None or self._fitted_weight is False:
            return sample_weight
        if self._fitted_weight is True:
            raise Error("the fit had weights, and the standard errors need them; give sample_weight again")
        return self._fitted_weight

    def summary(
        self, X: Input = None, y: Any = None, *, lengths: Any = None, by: Any = None, sample_weight: Any = None
    ) -> Summary:
        """The criteria and the estimates, with z and p for effects. After pickling it needs what `fit` was given."""
        self._require_a_fit()
        if X is None:
            if "_fitted_to" not in vars(self):
                raise Error("a pickled or copied estimator does not keep its data; give summary what fit was given")
            X, y, lengths, by, sample_weight = self._fitted_to
        table = self._table(X, lengths, by)
        log_likelihood = self.score(table, y, sample_weight=self._weight(sample_weight))
        if not math.isclose(log_likelihood, self.fit_.log_likelihood, rel_tol=1e-7, abs_tol=1e-7):
            raise Error("these data are not those that were fitted, or have changed since; give summary the right ones")
        return Summary(self.fit_, list(map(with_tests, self._estimates(table, y, sample_weight).checked().rows())))

    def residuals(self, X: Input, *, lengths: Any = None, by: Any = None, ordinary: bool = False) -> Frame:
        """The pseudo-residuals; see `Model.residuals`."""
        return self._require_a_fit().residuals(self._table(X, lengths, by), ordinary=ordinary)

    def plot(self, X: Input = None, *, lengths: Any = None, by: Any = None, **options: Any) -> Figure:
        """Draw the model, a decoded sequence, or a check of the fit; see `Model.plot`."""
        if options.get("against") is not None:
            options = {"fix": self.fix, **options, "sample_weight": self._weight(options.get("sample_weight"))}
        return self._require_a_fit().plot(
            None if X is None else self._table(X, lengths, by), **{"gap": self.gap, **options}
        )

    def plot_history(self, *, title: str = "", width: int = 1000) -> Figure:
        """Draw the log-likelihood after each iteration, for each number of states that was tried."""
        self._require_a_fit()
        return _plots.history(self.fits_, title, width)

    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return f"<pre>{html.escape(repr(self))}</pre>"
        figures = f"log-likelihood {self.fit_.log_likelihood:.4f}, AIC {self.fit_.aic:.2f}, BIC {self.fit_.bic:.2f}"
        text = f"{self!r}\n{figures}, {self.fit_.status}"
        return f"<pre>{html.escape(text)}</pre>{self.model_._repr_svg_()}"
