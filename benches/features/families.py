"""Draws an emission part by its family's name. Symbols and families of several columns are defined here."""

import math

import numpy as np
import pandas as pd
from numpy.random import Generator
from parts import LOG_2PI, Part, named
from scalar_families import scalar_part
from scipy import special
from trials import Array

import markova


def normal_logs(x: Array, mean: Array, covariance: Array) -> Array:
    """`x` is columns × steps."""
    whiten = np.linalg.inv(np.linalg.cholesky(covariance))
    white = whiten @ x - (whiten @ mean)[:, None]
    return np.log(np.diag(whiten)).sum() - (np.einsum("dt,dt->t", white, white) + len(x) * LOG_2PI) / 2


def symbol_part(rng: Generator, z: Array, n: int, symbols: int) -> Part:
    table = rng.gamma(0.5, size=(n, symbols)) + 1e-3
    table /= table.sum(axis=1, keepdims=True)
    x = np.empty(len(z), np.int64)
    for k in range(n):
        x[z == k] = rng.choice(symbols, np.sum(z == k), p=table[k])
    keys = {"family": "categorical", "symbols": list(map(str, range(symbols))), "probabilities": table}
    logs = np.log(table)
    return Part(keys, {"x": x}, lambda: logs.take(x, axis=1), markova.Categorical())


def make_part(family: str, rng: Generator, z: Array, n: int) -> Part:
    """A number after the family's name is that of its columns or symbols."""
    kind, _, number = family.partition(":")
    width = int(number or 0)
    if not width:
        return scalar_part(kind, rng, z, n)
    if kind == "categorical":
        return symbol_part(rng, z, n, width)
    means, variances = rng.normal(0, 3 / math.sqrt(width), (n, width)), rng.uniform(0.7, 1.4, (n, width))
    noise = rng.normal(size=(len(z), width))
    if kind in ("diagonal", "diagonal_missing"):
        rows = means[z] + noise * np.sqrt(variances)[z]
        rows[rng.random(rows.shape) < (0.1 if kind == "diagonal_missing" else 0)] = np.nan
        x, constant = rows.T.copy(), -(np.log(variances) + LOG_2PI + means**2 / variances) / 2

        def diagonal() -> Array:
            y = x if kind == "diagonal" else np.where(np.isnan(x), 0, x)
            base = constant.sum(axis=1, keepdims=True) if kind == "diagonal" else constant @ (1.0 - np.isnan(x))
            return (means / variances) @ y - (0.5 / variances) @ (y * y) + base

        return Part(
            {"family": "gaussian", "means": means, "variances": variances}, named(rows), diagonal, markova.Gaussian()
        )
    if kind in ("full", "full_missing"):
        roots = np.eye(width) + np.tril(rng.normal(0, 0.5 / math.sqrt(width), (n, width, width)), -1)
        covariances, rows = roots @ roots.transpose(0, 2, 1), means[z]
        for k in range(n):
            rows[z == k] += noise[z == k] @ roots[k].T
        rows[:, 1:][rng.random((len(z), width - 1)) < (0.1 if kind == "full_missing" else 0)] = np.nan
        x = rows.T.copy()

        def full() -> Array:
            if kind == "full":
                return np.array([normal_logs(x, means[k], covariances[k]) for k in range(n)])
            out, patterns = np.empty((n, len(z))), 2.0 ** np.arange(width) @ np.isnan(x)
            for steps in pd.Series(patterns).groupby(patterns).indices.values():
                seen = ~np.isnan(x[:, steps[0]])
                y = rows[steps][:, seen].T
                out[:, steps] = [normal_logs(y, means[k, seen], covariances[k][seen][:, seen]) for k in range(n)]
            return out

        keys = {"family": "gaussian", "means": means, "covariances": covariances}
        return Part(keys, named(rows), full, markova.Gaussian("full"))
    if kind == "mixture":
        centres, weights = means[:, None] + rng.normal(0, 1, (n, 3, width)), np.full((n, 3), 1 / 3)
        rows = centres[z, rng.integers(0, 3, len(z))] + noise
        x, flat = rows.T.copy(), centres.reshape(-1, width)

        def mixture() -> Array:
            each = (flat @ x - (flat**2).sum(axis=1, keepdims=True) / 2).reshape(n, 3, -1)
            top = each.max(axis=1)
            return np.log(np.exp(each - top[:, None]).mean(axis=1)) + top - ((x * x).sum(axis=0) + width * LOG_2PI) / 2

        keys = {"family": "gaussian_mixture", "weights": weights, "means": centres, "variances": np.ones_like(centres)}
        return Part(keys, named(rows), mixture, markova.GaussianMixture(3))
    if kind == "bernoulli":
        p = rng.uniform(0.05, 0.95, (n, width))
        x = (rng.random((len(z), width)) < p[z]).T * 1.0
        return Part(
            {"family": kind, "probabilities": p},
            named(x.T),
            lambda: special.logit(p) @ x + np.log1p(-p).sum(axis=1, keepdims=True),
            markova.Bernoulli(),
        )
    p = rng.dirichlet(np.full(width, 4.0), n)
    counts = (rng.multinomial(30, p[z]) if kind == "multinomial" else rng.poisson(5 * width * p[z])).T.copy()
    x, factorials = counts * 1.0, special.gammaln(np.arange(1000) + 1.0)
    if kind == "multinomial":
        return Part(
            {"family": kind, "probabilities": p},
            named(x.T),
            lambda: np.log(p) @ x + (factorials[counts.sum(axis=0)] - factorials[counts].sum(axis=0)),
            markova.Multinomial(),
        )

    def logs() -> Array:
        return np.log(5 * width * p) @ x - (5 * width + factorials[counts].sum(axis=0))

    return Part({"family": "poisson", "rates": 5 * width * p}, named(x.T), logs, markova.Poisson())
