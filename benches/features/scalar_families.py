"""Draws the emission parts that have one numeric column."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from parts import LOG_2PI, Part, linear, tabled
from scipy import special, stats
from trials import Array

import markova


def count_part(law: Any, keys: dict[str, Any], x: Array, template: Any) -> Part:
    def middle(values: Array) -> Array:
        return law.cdf(values) - law.pmf(values) / 2

    x = x.astype(float)
    return Part(keys, {"x": x}, lambda: tabled(law.logpmf, x), template, lambda: tabled(middle, x))


def scalar_part(family: str, rng: Generator, z: Array, n: int) -> Part:
    """One column. State k has a level that rises with k."""
    level = np.arange(n) + rng.uniform(0, 0.2, n)
    share, spread = (level + 0.5) / (n + 0.5), rng.uniform(0.8, 1.2, n)
    mean, angle, shape = 1 + 2 * level**1.5, 5.5 * share - 3, 5 * spread
    down = np.s_[:, None]

    def part(x: Array, logs: Callable[[], Array], template: Any, cdf: Any = None, **keys: Array) -> Part:
        return Part({"family": family, **keys}, {"x": x}, logs, template, cdf)

    if family == "gaussian":
        m, v = 3 * level, spread
        x = rng.normal(m[z], np.sqrt(v)[z])
        w = [-(np.log(v) + LOG_2PI + m * m / v) / 2, m / v, -0.5 / v]
        return part(
            x,
            lambda: linear(w, x, x * x),
            markova.Gaussian(),
            lambda: special.ndtr((x - m[down]) / np.sqrt(v)[down]),
            means=m,
            variances=v,
        )
    if family == "student_t":
        m, s = 4 * level, spread
        x = m[z] + s[z] * rng.standard_t(shape[z])
        c = (stats.t.logpdf(0, shape) - np.log(s))[down]
        return part(
            x,
            lambda: c - (shape[down] + 1) / 2 * np.log1p(((x - m[down]) / (s * np.sqrt(shape))[down]) ** 2),
            markova.StudentT(),
            lambda: special.stdtr(shape[down], (x - m[down]) / s[down]),
            locations=m,
            scales=s,
            degrees_of_freedom=shape,
        )
    if family == "gamma":
        s = mean / shape
        x, w = rng.gamma(shape[z], s[z]), [-special.gammaln(shape) - shape * np.log(s), shape - 1, -1 / s]
        return part(
            x,
            lambda: linear(w, np.log(x), x),
            markova.Gamma(),
            lambda: special.gammainc(shape[down], x / s[down]),
            shapes=shape,
            scales=s,
        )
    if family == "lognormal":
        m, v = np.log(mean), spread / 8
        x, w = rng.lognormal(m[z], np.sqrt(v)[z]), [-(np.log(v) + LOG_2PI + m * m / v) / 2, m / v - 1, -0.5 / v]
        return part(x, lambda: linear(w, (y := np.log(x)), y * y), markova.Lognormal(), log_means=m, log_variances=v)
    if family == "weibull":
        k = 2.5 * spread
        x, w = mean[z] * rng.weibull(k[z]), [-k * np.log(mean), k]
        return part(
            x,
            lambda: (u := linear(w, (y := np.log(x)))) - np.exp(u) - y + np.log(k)[down],
            markova.Weibull(),
            shapes=k,
            scales=mean,
        )
    if family == "exponential":
        r = mean**-2
        x = rng.exponential(1 / r[z])
        return part(x, lambda: linear([np.log(r), -r], x), markova.Exponential(), rates=r)
    if family == "beta":
        a, b = share * 4 * shape, (1 - share) * 4 * shape
        x, w = rng.beta(a[z], b[z]), [-special.betaln(a, b), a - 1, b - 1]
        return part(
            x,
            lambda: linear(w, np.log(x), np.log1p(-x)),
            markova.Beta(),
            lambda: special.betainc(a[down], b[down], x),
            means=share,
            precisions=a + b,
        )
    if family == "von_mises":
        x = rng.vonmises(angle[z], shape[z])
        w = [-LOG_2PI - np.log(special.i0(shape)), shape * np.cos(angle), shape * np.sin(angle)]
        return part(
            x,
            lambda: linear(w, np.cos(x), np.sin(x)),
            markova.VonMises(),
            lambda: np.array(
                [
                    stats.vonmises.cdf(x, k, m) - stats.vonmises.cdf(-np.pi, k, m)
                    for k, m in zip(shape, angle, strict=True)
                ]
            ),
            means=angle,
            concentrations=shape,
        )
    if family == "wrapped_cauchy":
        r = 0.7 * spread
        x = (angle[z] - np.log(r)[z] * rng.standard_cauchy(len(z)) + np.pi) % (2 * np.pi) - np.pi
        c, w = (np.log1p(-r * r) - LOG_2PI)[down], [1 + r * r, -2 * r * np.cos(angle), -2 * r * np.sin(angle)]
        return part(
            x,
            lambda: c - np.log(linear(w, np.cos(x), np.sin(x))),
            markova.WrappedCauchy(),
            means=angle,
            concentrations=r,
        )
    if family in ("poisson", "poisson_large"):
        r = 2 * mean if family == "poisson" else 5000 + 200 * level
        return count_part(
            stats.poisson(r[down]), {"family": "poisson", "rates": r}, rng.poisson(r[z]), markova.Poisson()
        )
    if family in ("negative_binomial", "negative_binomial_large"):
        m = mean * (4 if family == "negative_binomial" else 500)
        q, keys = shape / (shape + m), {"family": "negative_binomial", "means": m, "sizes": shape}
        x = rng.negative_binomial(shape[z], q[z])
        return count_part(stats.nbinom(shape[down], q[down]), keys, x, markova.NegativeBinomial())
    if family == "zero_inflated":
        r, x = 3 * mean, rng.poisson(3 * mean[z]) * (rng.random(len(z)) > 0.2) * 1.0
        return Part(
            {"family": "poisson", "rates": r, "zeros": np.full(n, 0.2)},
            {"x": x},
            lambda: tabled(lambda c: np.log(0.8 * stats.poisson.pmf(c, r[down]) + 0.2 * (c == 0)), x),
            markova.Poisson(zeros=True),
        )
    if family in ("binomial", "beta_binomial"):
        trials, a, b = rng.integers(10, 60, len(z)), share * 4 * shape, (1 - share) * 4 * shape
        hits = rng.binomial(trials, share[z] if family == "binomial" else rng.beta(a[z], b[z]))

        def logs() -> Array:
            c = np.arange(trials.max() + 1.0)
            one, other, both = (c * np.log(share)[down], c * np.log1p(-share)[down], 0 * c * share[down])
            if family == "beta_binomial":
                one, other, both = (special.gammaln(c + s[down]) - special.gammaln(s[down]) for s in (a, b, a + b))
            one, other, both = (table - special.gammaln(c + 1) for table in (one, other, both))
            return one.take(hits, axis=1) + other.take(trials - hits, axis=1) - both.take(trials, axis=1)

        keys = {"family": family, "columns": ["x"], "probabilities": share, "trials": "trials"}
        template = (markova.Binomial if family == "binomial" else markova.BetaBinomial)("trials")
        keys |= {"precisions": a + b} if family == "beta_binomial" else {}
        return Part(keys, {"x": hits * 1.0, "trials": trials * 1.0}, logs, template)
    raise KeyError(family)
