"""The families of emissions, as a new model is told of them. Fitting finds their parameters."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

from markova._columns import spell
from markova._errors import whole
from markova._parameters import Parameters

Names: TypeAlias = str | int | Sequence[str | int]
"""One name, or several. The columns of an array are named by their indices."""


def listed(names: Any) -> list[str]:
    """One name or several, as a list."""
    are_several = type(names) is tuple or isinstance(names, Iterable) and not isinstance(names, str)
    return list(map(str, names)) if are_several else [str(names)]


class Family(Parameters):
    """The base of all families. These arguments mean the same in each that has them.

    Args:
        on: Covariates that move each state's mean, through the family's link. Text gets an indicator for each level
            but the first.
            A covariate may be a term: "power(x,2)", "cycle(hour,24)", "spline(x,4)", or a product such as "a*b".
        spread_on: Covariates that move the log of the standard deviation, or of an angle's concentration.
        exposure: A column that multiplies the mean, such as the time at risk.
        zeros: Whether to add a point mass at 0. A family without a density there gets one unasked if it is needed.
        shared: The keys of the model file whose values all states have in common, such as "variances", "lags",
            "effects" or "effects.rain". "variances:state1,state2" ties those states alone.
    """

    name: ClassVar[str]
    """The value of `family` in a model file."""

    on: Names = ()
    spread_on: Names = ()
    zeros: bool = False
    shared: Names = ()

    def _keys(self) -> dict[str, Any]:
        """The keys of the model file that are given, and not estimated."""
        return {}

    def _amounts(self) -> list[str]:
        """The columns of exposure or trials."""
        return [
            value for key, value in self._keys().items() if key in ("exposure", "trials") and isinstance(value, str)
        ]


class Categorical(Family):
    """Symbols: letters, words or whole numbers. Each column gets a table of its own.

    Args:
        symbols: All that may occur, as a list or a string of letters. The default is those of the data.
        order: How many symbols before it a symbol depends on.
        unknown: A symbol to stand for all that are not listed. With labels, words that occur only once bring
            `<unknown>` unasked.
    """

    name = "categorical"

    def __init__(self, symbols: Iterable[Any] | None = None, *, order: int = 0, unknown: str | None = None) -> None:
        self.symbols = symbols
        self.order = order
        self.unknown = unknown

    def _keys(self) -> dict[str, Any]:
        keys: dict[str, Any] = {"order": whole("order", self.order)} if self.order else {}
        return keys if self.symbols is None else keys | {"symbols": list(map(spell, self.symbols))}


class Gaussian(Family):
    """Normal columns, with a regression or an autoregression if asked. See `Family` for the other arguments.

    Args:
        covariance: "diagonal", "full", "spherical", or "tied" for one matrix in all states.
        order: The number of lags of an autoregression.
        about_means: Hamilton's form, in which each earlier value has the mean of its own state taken off.
    """

    name = "gaussian"

    def __init__(
        self,
        covariance: str = "diagonal",
        *,
        order: int = 0,
        about_means: bool = False,
        on: Names = (),
        spread_on: Names = (),
        zeros: bool = False,
        shared: Names = (),
    ) -> None:
        self.covariance = covariance
        self.order = order
        self.about_means = about_means
        self.on = on
        self.spread_on = spread_on
        self.zeros = zeros
        self.shared = shared

    def _keys(self) -> dict[str, Any]:
        keys = {"order": whole("order", self.order), "about_means": bool(self.about_means)}
        return {key: value for key, value in keys.items() if value}


class GaussianMixture(Family):
    """A mixture of normal distributions in each state. See `Family` for `zeros` and `shared`.

    Args:
        components: How many in each state.
        covariance: As for `Gaussian`.
    """

    name = "gaussian_mixture"

    def __init__(
        self, components: int = 2, covariance: str = "diagonal", *, zeros: bool = False, shared: Names = ()
    ) -> None:
        self.components = components
        self.covariance = covariance
        self.zeros = zeros
        self.shared = shared

    def _keys(self) -> dict[str, Any]:
        return {"components": whole("components", self.components, least=1)}


class Multinomial(Family):
    """Counts in several columns that share out each row's total."""

    name = "multinomial"

    def __init__(self) -> None:
        pass


class _Regression(Family):
    def __init__(self, *, on: Names = (), zeros: bool = False, shared: Names = ()) -> None:
        self.on = on
        self.zeros = zeros
        self.shared = shared


class _WithSpread(_Regression):
    def __init__(self, *, on: Names = (), spread_on: Names = (), zeros: bool = False, shared: Names = ()) -> None:
        super().__init__(on=on, zeros=zeros, shared=shared)
        self.spread_on = spread_on


class VonMises(_WithSpread):
    """Angles in radians. See `Family` for the arguments."""

    name = "von_mises"


class WrappedCauchy(_WithSpread):
    """Angles in radians, with a sharp peak and heavy tails. See `Family` for the arguments."""

    name = "wrapped_cauchy"


class StudentT(_WithSpread):
    """Numbers with heavy tails. See `Family` for the arguments."""

    name = "student_t"


class Bernoulli(_Regression):
    """Zeros and ones. See `Family` for the arguments."""

    name = "bernoulli"


class Beta(_Regression):
    """Shares between 0 and 1. See `Family` for the arguments."""

    name = "beta"


class _LogLink(_Regression):
    def __init__(
        self, *, on: Names = (), exposure: str | int | None = None, zeros: bool = False, shared: Names = ()
    ) -> None:
        super().__init__(on=on, zeros=zeros, shared=shared)
        self.exposure = exposure

    def _keys(self) -> dict[str, Any]:
        return {} if self.exposure is None else {"exposure": str(self.exposure)}


class Poisson(_LogLink):
    """Counts. See `Family` for the arguments."""

    name = "poisson"


class NegativeBinomial(_LogLink):
    """Counts that vary more than Poisson counts do. See `Family` for the arguments."""

    name = "negative_binomial"


class _LogLinkWithSpread(_LogLink):
    def __init__(
        self,
        *,
        on: Names = (),
        spread_on: Names = (),
        exposure: str | int | None = None,
        zeros: bool = False,
        shared: Names = (),
    ) -> None:
        super().__init__(on=on, exposure=exposure, zeros=zeros, shared=shared)
        self.spread_on = spread_on


class Gamma(_LogLinkWithSpread):
    """Positive numbers. See `Family` for the arguments."""

    name = "gamma"


class Lognormal(_LogLinkWithSpread):
    """Positive numbers whose logarithm is normal. See `Family` for the arguments."""

    name = "lognormal"


class Weibull(_LogLink):
    """Positive numbers such as lifetimes. See `Family` for the arguments."""

    name = "weibull"


class Exponential(_LogLink):
    """Waiting times. See `Family` for the arguments."""

    name = "exponential"


class _Successes(_Regression):
    def __init__(self, trials: int | str, *, on: Names = (), zeros: bool = False, shared: Names = ()) -> None:
        super().__init__(on=on, zeros=zeros, shared=shared)
        self.trials = trials

    def _keys(self) -> dict[str, Any]:
        return {"trials": self.trials if isinstance(self.trials, str) else whole("trials", self.trials)}


class Binomial(_Successes):
    """Successes among `trials`, which is a number or a column's name. See `Family` for the other arguments."""

    name = "binomial"


class BetaBinomial(_Successes):
    """Successes that vary more than `Binomial` ones do."""

    name = "beta_binomial"
