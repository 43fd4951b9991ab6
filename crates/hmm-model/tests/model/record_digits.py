"""Records log-densities and their derivatives in 300-digit arithmetic, out to the ends of each family's range.

The formulas are the textbook's, which cancel in floats. Run it from anywhere to renew digits.jsonl.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from mpmath import besseli, cos, exp, log, loggamma, mp, mpf, pi

mp.dps = 300
Numbers = dict[str, Any]
# The linear predictor in the cases with a covariate.
ETA = 0.375
ROUNDING = mpf(2) ** -51


def log_beta(a: Any, b: Any) -> Any:
    return loggamma(a) + loggamma(b) - loggamma(a + b)


def log_ways(n: Any, k: Any) -> Any:
    return loggamma(n + 1) - loggamma(k + 1) - loggamma(n - k + 1)


def beta(x: Any, mean: Any, precision: Any) -> Any:
    a, b = mean * precision, (1 - mean) * precision
    return (a - 1) * log(x) + (b - 1) * log(1 - x) - log_beta(a, b)


def beta_binomial(k: Any, p: Any, precision: Any, n: Any) -> Any:
    a, b = p * precision, (1 - p) * precision
    return log_ways(n, k) + log_beta(a + k, b + n - k) - log_beta(a, b)


def negative_binomial(k: Any, mean: Any, size: Any) -> Any:
    return log_ways(size + k - 1, k) + size * log(size / (size + mean)) + k * log(mean / (size + mean))


def student_t(x: Any, location: Any, scale: Any, df: Any) -> Any:
    return -log_beta(df / 2, 0.5) - log(df * scale**2) / 2 - (df + 1) / 2 * log(1 + ((x - location) / scale) ** 2 / df)


DENSITIES: dict[str, Callable[..., Any]] = {
    "bernoulli": lambda x, p: log(p if x else 1 - p),
    "beta": beta,
    "beta_binomial": beta_binomial,
    "binomial": lambda k, p, n: log_ways(n, k) + k * log(p) + (n - k) * log(1 - p),
    "exponential": lambda x, rate: log(rate) - rate * x,
    "gamma": lambda x, shape, scale: shape * log(x / scale) - x / scale - log(x) - loggamma(shape),
    "lognormal": lambda x, mean, variance: -((log(x) - mean) ** 2 / variance + log(2 * pi * variance)) / 2 - log(x),
    "negative_binomial": negative_binomial,
    "poisson": lambda k, rate: k * log(rate) - rate - loggamma(k + 1),
    "student_t": student_t,
    "von_mises": lambda x, mean, kappa: kappa * cos(x - mean) - log(2 * pi * besseli(0, kappa)),
    "weibull": lambda x, shape, scale: log(shape / x) + shape * log(x / scale) - (x / scale) ** shape,
    "wrapped_cauchy": lambda x, mean, rho: log((1 - rho**2) / (1 + rho**2 - 2 * rho * cos(x - mean)) / (2 * pi)),
}


def moved(family: str, parameters: Numbers, eta: Any) -> Numbers:
    """The parameters under a linear predictor."""
    key = "scales" if family in ("gamma", "weibull") else next(iter(parameters))
    value = parameters[key]
    if family in ("bernoulli", "beta", "beta_binomial", "binomial"):
        value = 1 / (1 + (1 - value) / value * exp(-eta))
    elif family in ("lognormal", "student_t", "von_mises", "wrapped_cauchy"):
        value += eta
    else:
        value *= exp(-eta if family == "exponential" else eta)
    return parameters | {key: value}


# Each family's keys, and then its parameters with some values.
CASES: dict[str, tuple[str, list[tuple[list[float], list[float]]]]] = {
    "bernoulli": ("probabilities", [([1e-200], [0, 1]), ([0.3], [0, 1]), ([1 - 2**-50], [0, 1])]),
    "beta": (
        "means precisions",
        [
            ([0.3, 4], [1e-300, 0.2, 1 - 2**-53]),
            ([0.3, 500], [0.01, 0.31]),
            ([0.7, 600], [1e-9, 0.69]),
            ([0.25, 1e14], [0.25, 0.25 + 1e-7, 0.9]),
            ([1 - 2**-30, 1e13], [1 - 2**-30 - 2**-37]),
            ([1e-90, 1e-5], [1e-200, 0.5]),
        ],
    ),
    "beta_binomial": (
        "probabilities precisions trials",
        [
            ([0.3, 5, 20], [0, 7, 20]),
            ([0.3, 1e14, 20], [0, 6, 15]),
            ([0.6, 1e-4, 3], [0, 1, 3]),
            ([0.25, 30, 4e9], [0, 1e9, 4e9 - 1]),
            ([0.25, 1e12, 4e9], [1e9 + 3e4]),
            ([1e-80, 2, 10], [0, 3]),
            ([1 - 2**-45, 200, 10], [9, 10]),
        ],
    ),
    "binomial": (
        "probabilities trials",
        [([0.3, 20], [0, 7, 20]), ([0.25, 4e9], [0, 1e9 + 3e4]), ([1e-200, 5], [0, 2]), ([1 - 2**-50, 5], [4, 5])],
    ),
    "exponential": ("rates", [([2], [0, 3]), ([1e-240], [1, 1e240]), ([1e240], [1e-239])]),
    "gamma": (
        "shapes scales",
        [
            ([2.5, 3], [1e-300, 4, 1e5]),
            ([1e-10, 1], [1e-200, 2]),
            ([500, 2**-700], [510 * 2**-700]),
            ([520, 2], [1, 1000]),
            ([2**50, 1], [2**50, 2**50 + 2**25]),
        ],
    ),
    "lognormal": ("log_means log_variances", [([1, 0.5], [1e-300, 2, 1e300]), ([0, 1e-20], [1, 1 + 2**-33])]),
    "negative_binomial": (
        "means sizes",
        [
            ([4, 2.5], [0, 1, 9, 10, 700]),
            ([4, 1e-6], [0, 3, 1e7]),
            ([4, 1e12], [0, 4, 30]),
            ([4, 1e29], [0, 4, 30]),
            ([1e12, 2.5], [0, 3e12]),
            ([1e9, 1e12], [1e9 + 5e4]),
            ([1e-200, 3], [0, 2]),
        ],
    ),
    "poisson": ("rates", [([3.5], [0, 1, 9, 10, 600]), ([1e-300], [0, 1, 1e6]), ([1e14 + 1e7], [0, 1e14])]),
    "student_t": (
        "locations scales degrees_of_freedom",
        [([1, 2, 4], [1, -3, 1e100]), ([0, 1e-100, 0.5], [1e-99, 1e-20]), ([0, 1, 1e14], [0, 1.5, 30])],
    ),
    "von_mises": (
        "means concentrations",
        [([1, 3], [-6.2, 1, 4]), ([-3, 24.9], [3]), ([0, 25.1], [2]), ([2, 1e13], [2, 2 + 2**-21]), ([0, 1e-9], [1])],
    ),
    "weibull": (
        "shapes scales",
        [([1.5, 2], [1e-300, 3, 1e100]), ([0.01, 1e200], [1e-200, 1e300]), ([1e11, 1], [1, 1 + 2**-36])],
    ),
    "wrapped_cauchy": ("means concentrations", [([1, 0.6], [-6.2, 1, 4]), ([2, 1 - 2**-40], [2, 2 + 2**-40, -1])]),
}


def record(family: str, given: Numbers, value: float, eta: float) -> Numbers:
    """Each number comes with its change when rounding moves the mean, which no formula in floats can undo."""

    def log_density(at: Any, key: str = "", change: Any = 0) -> Any:
        parameters = {name: mpf(number) + change * (name == key) for name, number in given.items()}
        parameters = moved(family, parameters, at + change * (key == "effects.x"))
        return DENSITIES[family](mpf(value), *parameters.values())

    def slope(at: Any, key: str) -> Any:
        step = mpf(10) ** -130 * (given.get(key) or 1)
        return (log_density(at, key, step) - log_density(at, key, -step)) / (2 * step)

    def with_rounding(function: Callable[..., Any], *key: str) -> list[float]:
        exact = function(mpf(eta), *key)
        # Without η the mean is exact. Only the slopes of these families subtract numbers of its size.
        is_rounded = eta or (key and family in ("beta", "gamma", "poisson"))
        change = abs(function(eta + ROUNDING, *key) - exact) if is_rounded else 0
        return [float(exact), float(f"{float(change):.1e}")]

    keys = [key for key in given if key != "trials"] + ["effects.x"] * (eta != 0)
    case = {"family": family, "parameters": given, "eta": eta, "value": value}
    return case | {"log_density": with_rounding(log_density), "slopes": [with_rounding(slope, key) for key in keys]}


if __name__ == "__main__":
    lines = [
        json.dumps(record(family, dict(zip(keys.split(), map(float, numbers), strict=True)), float(value), eta)) + "\n"
        for family, (keys, cases) in CASES.items()
        for numbers, values in cases
        for value in values
        for eta in (0, ETA)
    ]
    (Path(__file__).parent / "digits.jsonl").write_text("".join(lines))
