"""Records scipy's densities and distribution functions, and hmmlearn's EM steps for the models in format1/.

Run it from anywhere to renew recorded.json.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from hmmlearn import hmm
from scipy import integrate, special, stats

Part = dict[str, Any]
HERE = Path(__file__).parent
STEPS = 40
ITERATIONS = 3
# The number of steps in each of two sequences.
LENGTHS = [25, STEPS - 25]


class WrappedCauchy:
    """scipy's, which lies between 0 and 2π, about any mean."""

    def __init__(self, mean: float, concentration: float) -> None:
        self.mean = mean
        self.about_zero = stats.wrapcauchy(concentration)

    def logpdf(self, angle: float) -> float:
        return float(self.about_zero.logpdf((angle - self.mean) % (2 * np.pi)))

    def rvs(self, random_state: np.random.Generator) -> float:
        return float((self.about_zero.rvs(random_state=random_state) + self.mean + np.pi) % (2 * np.pi) - np.pi)


def distribution(part: Part, state: int, column: int) -> Any:
    def value(key: str) -> float:
        return float(part[key][state][column])

    match part["family"]:
        case "poisson":
            return stats.poisson(value("rates"))
        case "negative_binomial":
            return stats.nbinom(value("sizes"), value("sizes") / (value("sizes") + value("means")))
        case "bernoulli":
            return stats.bernoulli(value("probabilities"))
        case "gamma":
            return stats.gamma(value("shapes"), scale=value("scales"))
        case "von_mises":
            return stats.vonmises(value("concentrations"), loc=value("means"))
        case "lognormal":
            return stats.lognorm(np.sqrt(value("log_variances")), scale=np.exp(value("log_means")))
        case "weibull":
            return stats.weibull_min(value("shapes"), scale=value("scales"))
        case "exponential":
            return stats.expon(scale=1 / value("rates"))
        case "beta":
            return stats.beta(value("means") * value("precisions"), (1 - value("means")) * value("precisions"))
        case "binomial":
            return stats.binom(part["trials"], value("probabilities"))
        case "beta_binomial":
            share, precision = value("probabilities"), value("precisions")
            return stats.betabinom(part["trials"], share * precision, (1 - share) * precision)
        case "wrapped_cauchy":
            return WrappedCauchy(value("means"), value("concentrations"))
    return stats.t(value("degrees_of_freedom"), value("locations"), value("scales"))


def normals(part: Part, state: int) -> list[tuple[float, Any, Any]]:
    """Each component's weight, mean and covariance."""
    means = np.array(part["means"][state], dtype=float).reshape(-1, len(part["columns"]))
    width = means.shape[1]
    if "covariances" in part:
        spreads = list(np.reshape(part["covariances"][state], (-1, width, width)))
    else:
        spreads = [np.diag(row) for row in np.reshape(part["variances"][state], (-1, width))]
    return list(zip(part["weights"][state] if "weights" in part else [1.0], means, spreads, strict=True))


def draw(part: Part, state: int, random: np.random.Generator) -> list[float]:
    if part["family"] == "categorical":
        return [float(random.integers(len(part["symbols"])))]
    if part["family"] == "multinomial":
        return [float(count) for count in random.multinomial(random.choice([3, 9, 700]), part["probabilities"][state])]
    if part["family"].startswith("gaussian"):
        components = normals(part, state)
        _, mean, spread = components[random.integers(len(components))]
        return [round(value, 3) for value in random.multivariate_normal(mean, spread)]
    columns = range(len(part["columns"]))
    return [float(f"{distribution(part, state, at).rvs(random_state=random):.4g}") for at in columns]


def log_density(part: Part, state: int, row: Any, before: Any) -> float:
    seen = np.flatnonzero(~np.isnan(row))
    if len(seen) == 0:
        return 0.0
    if part["family"] == "categorical":
        table = np.array(part["probabilities"][state])
        if "order" in part:
            table = table.mean(axis=0) if np.isnan(before[0]) else table[int(before[0])]
        return float(np.log(table[int(row[0])]))
    if part["family"] == "multinomial":
        shares = np.array(part["probabilities"][state])[seen]
        return float(stats.multinomial.logpmf(row[seen], row[seen].sum(), shares / shares.sum()))
    if part["family"].startswith("gaussian"):
        terms = [
            np.log(weight) + stats.multivariate_normal.logpdf(row[seen], mean[seen], spread[np.ix_(seen, seen)])
            for weight, mean, spread in normals(part, state)
        ]
        return float(special.logsumexp(terms))
    columns = [(distribution(part, state, int(at)), row[at]) for at in seen]
    return float(sum(one.logpmf(value) if hasattr(one, "pmf") else one.logpdf(value) for one, value in columns))


def cdf(part: Part, state: int, value: float) -> float | None:
    """That of the part's first column. Angles are measured from −π."""
    if np.isnan(value) or part["family"] in ("categorical", "multinomial"):
        return None
    if part["family"].startswith("gaussian"):
        components = normals(part, state)
        return float(sum(w * stats.norm.cdf(value, mean[0], np.sqrt(spread[0, 0])) for w, mean, spread in components))
    one = distribution(part, state, 0)
    if part["family"] in ("von_mises", "wrapped_cauchy"):
        end = (value + np.pi) % (2 * np.pi) - np.pi
        return float(integrate.quad(lambda angle: np.exp(one.logpdf(angle)), -np.pi, end, epsabs=1e-13)[0])
    return float(one.cdf(value))


def peer(name: str, part: Part) -> tuple[Any, dict[str, str]] | None:
    """The same model in hmmlearn without priors, and which attribute holds each of our keys."""
    options: Part = {"n_components": 2, "n_iter": ITERATIONS, "tol": -np.inf, "init_params": ""}
    if name.startswith("gaussian"):
        kind = name.removeprefix("gaussian_").replace("diagonal", "diag")
        model = hmm.GaussianHMM(covariance_type=kind, covars_prior=0, covars_weight=0, min_covar=0, **options)
        key = "covariances" if "covariances" in part else "variances"
        spreads = np.array(part[key], dtype=float)
        model.covars_ = {"tied": spreads[0], "spherical": spreads[:, 0]}.get(kind, spreads)
        model.means_ = np.array(part["means"], dtype=float)
        return model, {"means": "means_", key: "_covars_"}
    if name == "mixture_diagonal":
        # hmmlearn takes a mixture's variances about the old means, so they are held fixed here.
        model = hmm.GMMHMM(n_mix=2, params="stmw", **options)
        model.weights_, model.means_ = np.array(part["weights"]), np.array(part["means"], dtype=float)
        model.covars_ = np.array(part["variances"], dtype=float)
        return model, {"weights": "weights_", "means": "means_"}
    if name == "poisson":
        model = hmm.PoissonHMM(**options)
        model.lambdas_ = np.array(part["rates"], dtype=float)
        return model, {"rates": "lambdas_"}
    if name in ("categorical", "multinomial"):
        model = (hmm.CategoricalHMM if name == "categorical" else hmm.MultinomialHMM)(**options)
        model.emissionprob_ = np.array(part["probabilities"])
        return model, {"probabilities": "emissionprob_"}
    return None


def em_steps(name: str, given: Part, rows: Any) -> Part | None:
    part = given["emissions"][0]
    if (found := peer(name, part)) is None:
        return None
    model, keys = found
    model.startprob_, model.transmat_ = np.array(given["start"]), np.array(given["transitions"])
    if name == "multinomial":
        # hmmlearn needs the same total in every row of separate sequences.
        rows = np.random.default_rng(1).multinomial(part["trials"], [0.4, 0.3, 0.3], STEPS)
    model.fit(rows if name.startswith(("gaussian", "mixture")) else rows.astype(int), LENGTHS)
    parameters = {}
    for key, attribute in keys.items():
        values = getattr(model, attribute)
        if values.size < np.size(part[key]):
            values = np.broadcast_to(values if values.ndim > 1 else values[:, None], np.shape(part[key]))
        parameters[key] = values.ravel().tolist()
    return {
        "columns": rows.T.tolist(),
        "history": list(model.monitor_.history),
        "start": model.startprob_.tolist(),
        "transitions": model.transmat_.ravel().tolist(),
        "parameters": parameters,
    }


def record(path: Path) -> Part:
    given, random = json.loads(path.read_text()), np.random.default_rng(1)
    states = [step // 7 % 2 for step in range(STEPS)]
    blocks = [np.array([draw(part, state, random) for state in states]) for part in given["emissions"]]
    steps = em_steps(path.stem, given, blocks[0])
    logs = np.zeros((2, 21))
    blocks = [np.where(random.random(block.shape) < 0.15, np.nan, block)[: logs.shape[1]] for block in blocks]
    for part, block in zip(given["emissions"], blocks, strict=True):
        for state, step in np.ndindex(logs.shape):
            logs[state, step] += log_density(part, state, block[step], block[step - 1] if step else [np.nan])
    columns = [[None if np.isnan(value) else value for value in column] for column in np.hstack(blocks).T]
    below = [cdf(given["emissions"][0], state, value) for state in range(2) for value in blocks[0][:, 0]]
    return {"columns": columns, "log_densities": logs.ravel().tolist(), "cdf": below, "hmmlearn": steps}


if __name__ == "__main__":
    lines = [f'"{path.stem}": {json.dumps(record(path))}' for path in sorted(HERE.glob("format1/*.json"))]
    (HERE / "recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
