"""Fitting a model, by scikit-learn's conventions."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import numpy as np

from markova import _native, _plots
from markova._columns import symbols_in
from markova._errors import Error, not_fitted, warn, whole
from markova._families import Names, listed
from markova._form import Emissions, Form, Survey, Wanted
from markova._layout import Data, Layout
from markova._model import Model
from markova._parameters import Estimator
from markova._plots import Figure
from markova._progress import listening
from markova._results import Fit, Progress, Sample
from markova._settings import planner, seed_of
from markova._table import Expectation, Table, tabulate
from markova._training import Labels, NewModel, Options, fixed_groups, for_extension, read_labels, states_to_try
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
            a family for each column. The default is `Gaussian` for numbers and `Categorical` for text.
        transitions_on: Covariates that act on the transitions. A row's values drive the move into that row.
        along: A column of times or positions. The model then has rates in continuous time, in place of transitions.
        exact: With `along`, the absorbing states whose time of entry is known: by their labels, or as "state3".
        durations: "poisson" or "negative_binomial", to give each state's stay, less 1, a distribution of that family.
        topology: "full", or "left-to-right".
        end: Whether to estimate the probability that a sequence ends after each state.
        stationary: Whether the start is the stationary distribution of the transitions.
        init: A model to improve by plain EM, in place of a new one.
        fix: What stays as it is in `init`: "start", "transitions", "end", "emissions", or a key such as "means".
            "means:calm" holds it in one state.
        iterations: The most of any run.
        tolerance: A run stops when less log-likelihood than this is left to gain. 0 runs every iteration.
        restarts: How many starts to try. The default is 20 to 64 for most new models, and 1 with `init`.
        pseudocount: Added to every count behind a probability. 0 is maximum likelihood with its zeros.
        smooth: Whether unseen outcomes get a little probability, as they do by default in a new model with labels.
        by: The column that says which sequence a row belongs to, for every call.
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

    def __init__(
        self,
        n_states: int | Iterable[int] | Mapping[Any, int] | None = None,
        emissions: Emissions = None,
        *,
        transitions_on: Names = (),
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
        by: str | int | None = None,
        random_state: Seed = None,
        progress: bool | Callable[[Progress], object] | None = None,
    ) -> None:
        self.n_states = n_states
        self.emissions = emissions
        self.transitions_on = transitions_on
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
        self.random_state = random_state
        self.progress = progress

    def fit(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None) -> Self:
        """Estimate the model.

        Args:
            X: The observations, and any covariates.
            y: The known label of each row, or the name of the column that has them. Missing labels may be any state.
            lengths: Of consecutive sequences.
            by: A column's name, or a value for each row. Rows with the same value are one sequence, in their order.
                Later calls on a frame with that column use it too.
        """
        by = self.by if by is None and lengths is None else by
        labels, table = read_labels(tabulate(X, lengths, by, self._expectation()), y)
        trainer, layout = self._prepare(table, labels, lambda index: symbols_in(table.column(index)))
        self._train(trainer, layout.encode(table), labels)
        self._fitted_by = by if isinstance(by, str | int) else None
        self.n_features_in_ = len(table.names)
        return self

    def _expectation(self) -> Expectation:
        if self.init is None:
            return Wanted.of(self.emissions, self.transitions_on, self.along)
        if not isinstance(self.init, Model):
            raise TypeError(f"init must be a markova.Model, not {type(self.init).__name__}; a fitted HMM has model_")
        return self.init._layout

    def _prepare(self, table: Table, labels: Labels | None, survey: Survey) -> tuple[_native.Trainer, Layout]:
        """The trainer, and the layout of its data."""
        if self.topology not in ("full", "left-to-right"):
            raise Error(f'there is no topology {self.topology!r}; use "full" or "left-to-right"')
        if not table.steps:
            raise Error("there are no observations to train on; check the input")
        if self.init is not None:
            self._refuse_a_form_beside(self.init)
            return _native.Trainer.of_model(self.init._native, self._options()), self.init._layout
        form = Form(Wanted.of(self.emissions, self.transitions_on, self.along), table, survey, labels is not None)
        counts, state_labels = states_to_try(self.n_states, labels)
        new_model = NewModel(
            counts=counts,
            state_labels=state_labels,
            parts=form.parts,
            transitions_on=form.transitions_on,
            along=None if self.along is None else str(self.along),
            exact=listed(self.exact),
            durations=self.durations,
            levels=form.levels,
            is_left_to_right=self.topology == "left-to-right",
            has_end=bool(self.end),
            covariance=form.covariance,
        )
        trainer = _native.Trainer.of_form(new_model, self._options())
        return trainer, form.layout(trainer.covariates())

    def _refuse_a_form_beside(self, init: Model) -> None:
        given = {
            "n_states": self.n_states not in (None, len(init.states)),
            "emissions": self.emissions is not None,
            "transitions_on": bool(listed(self.transitions_on)),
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
            fixed=fixed_groups(self.fix),
            iterations=whole("iterations", self.iterations),
            tolerance=self.tolerance,
            restarts=None if self.restarts is None else whole("restarts", self.restarts, least=1),
            seed=0 if self.random_state is None else seed_of(self.random_state),
            stationary=bool(self.stationary),
            pseudocount=self.pseudocount,
            smooth=bool(self.smooth),
        )

    def _train(self, trainer: _native.Trainer, data: Data, labels: Labels | None, partitions: Any = None) -> None:
        with data.rows, listening(self.progress) as listener:
            fits, best = trainer.fit(planner(), data, for_extension(labels), partitions, listener)
        self.fits_ = [Fit(**figures) for _, figures in fits]
        self.fit_ = self.fits_[best]
        self.model_ = Model._wrap(fits[best][0], self.fit_)
        vars(self).pop("classes_", None)
        if labels is not None:
            values = dict(zip(labels.names, labels.values, strict=True))
            self._sort_classes({name: values.get(name, name) for name in self.model_.labels})
        warn(self.fit_.notes)

    def _sort_classes(self, values: dict[str, Any]) -> None:
        """Sorts the labels' values, as scikit-learn's metrics assume. Numbers come before the names of other states."""
        self._class_names = sorted(values, key=lambda name: (isinstance(values[name], str), values[name]))
        classes = [values[name] for name in self._class_names]
        self.classes_ = np.array(classes, dtype=object if len(set(map(type, classes))) > 1 else None)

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
        if lengths is not None or by is not None:
            return by
        if self.by is not None or not self.__sklearn_is_fitted__():
            return self.by
        X = X.X if isinstance(X, Tree) else X
        names = X if isinstance(X, Mapping) else getattr(X, "columns", ())
        return self._fitted_by if isinstance(self._fitted_by, int) or self._fitted_by in list(names) else None

    def _table(self, X: Input, y: Any, lengths: Any, by: Any) -> Table:
        table = tabulate(X, lengths, self._by(X, lengths, by), self._require_a_fit()._layout)
        # The labels go unused, but lengths that were passed in their place must not.
        return table if y is None else table.beside("y", y)[1]

    def score(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None) -> float:
        """The log-likelihood of all the sequences, without their labels."""
        return self._require_a_fit().score(self._table(X, y, lengths, by))

    def score_samples(self, X: Input, *, lengths: Any = None, by: Any = None) -> PerRow:
        """The log density of each row given those before it: an anomaly score, low where the row was a surprise."""
        return self._require_a_fit().log_predictive(X, lengths, by=self._by(X, lengths, by))

    def predict(self, X: Input, *, lengths: Any = None, by: Any = None) -> PerRow:
        """The states of the most probable path; after a fit with labels, their labels."""
        if "classes_" not in vars(self):
            return self._require_a_fit().viterbi(X, lengths, by=self._by(X, lengths, by))
        data = self._require_a_fit()._layout.encode(self._table(X, None, lengths, by))
        return data.rows.shaped(self.classes_[self._label_indices()][self._require_a_fit()._path(data)])

    def fit_predict(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None) -> PerRow:
        """`fit`, and then `predict` on the same data."""
        return self.fit(X, y, lengths=lengths, by=by).predict(X, lengths=lengths, by=by)

    def predict_proba(self, X: Input, *, lengths: Any = None, by: Any = None) -> PerRow:
        """The probability of each state at each row, given its whole sequence; or each label's, if it had any."""
        return self._by_label(self._require_a_fit().posterior(X, lengths, by=self._by(X, lengths, by)))

    def filter(self, X: Input, *, lengths: Any = None, by: Any = None, lag: int = 0, ahead: int = 0) -> PerRow:
        """As `predict_proba`, given only the rows so far. See `Model.filter` for `lag` and `ahead`."""
        return self._by_label(
            self._require_a_fit().filter(X, lengths, by=self._by(X, lengths, by), lag=lag, ahead=ahead)
        )

    def _label_indices(self) -> Array:
        """Each state's index among `classes_`."""
        indices = {label: at for at, label in enumerate(self._class_names)}
        return np.array([indices[label] for label in self.model_.labels])

    def _by_label(self, probabilities: PerRow) -> PerRow:
        if "classes_" not in vars(self) or self._class_names == self.model_.labels:
            return probabilities
        membership = np.eye(len(self.classes_))[self._label_indices()]
        if isinstance(probabilities, dict):
            return {key: own @ membership for key, own in probabilities.items()}
        return (
            [own @ membership for own in probabilities]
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

    def estimates(self, X: Input, y: Any = None, *, lengths: Any = None, by: Any = None) -> Frame:
        """The parameters with their standard errors, given what `fit` was given; see `Model.estimates`."""
        return self._require_a_fit().estimates(X, lengths, by=self._by(X, lengths, by), labels=y, fix=self.fix)

    def residuals(self, X: Input, *, lengths: Any = None, by: Any = None, ordinary: bool = False) -> Frame:
        """The pseudo-residuals; see `Model.residuals`."""
        return self._require_a_fit().residuals(X, lengths, by=self._by(X, lengths, by), ordinary=ordinary)

    def plot(self, X: Input = None, *, lengths: Any = None, by: Any = None, **options: Any) -> Figure:
        """Draw the model, a decoded sequence, or a check of the fit; see `Model.plot`."""
        return self._require_a_fit().plot(X, lengths, by=None if X is None else self._by(X, lengths, by), **options)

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
