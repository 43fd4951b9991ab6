"""Simulated data of the kinds on which EM often ends at a poor optimum."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]


@dataclass
class Data:
    """Observations with a row for each step, and the states that gave them."""

    values: Floats
    path: Integers
    family: str = "gaussian"
    left_to_right: bool = False
    # The length of each sequence, if there are several.
    lengths: list[int] | None = None
    # Tied values have no maximum likelihood, so such a fit is judged by its path.
    has_ties: bool = False


def walk(random: Generator, transitions: Floats, steps: int) -> Integers:
    """A path that visits every state at least five times."""
    cumulative = transitions.cumsum(axis=1)
    while True:
        path = np.zeros(steps, dtype=np.int64)
        for step, draw in enumerate(random.random(steps - 1), 1):
            path[step] = np.searchsorted(cumulative[path[step - 1]], draw)
        if np.bincount(path, minlength=len(transitions)).min() >= 5:
            return path


def sticky(random: Generator, states: int, stay: float, steps: int, evenness: float = 5.0) -> Integers:
    moves = random.gamma(evenness, size=(states, states)) + 1e-3
    np.fill_diagonal(moves, 0)
    return walk(random, stay * np.eye(states) + (1 - stay) * moves / moves.sum(axis=1, keepdims=True), steps)


def normal(random: Generator, means: Floats, deviations: Floats | float, digits: int = 4) -> Floats:
    values: Floats = np.round(random.normal(means, deviations), digits)
    return values.reshape(len(means), -1)


def five_levels(random: Generator) -> Data:
    """Power levels over three orders of magnitude, each with noise of its own."""
    levels = np.cumprod(random.uniform(2.5, 15, 5)) / 5
    deviations = levels * random.uniform(0.02, 0.2, 5)
    path = sticky(random, 5, 0.94, 3000, evenness=0.4)
    return Data(normal(random, levels[path], deviations[path], 3), path)


def rare_states(random: Generator) -> Data:
    """A copy-number track in which four states take from 5 to 200 of 5,000 steps."""
    path = np.zeros(5000, dtype=np.int64)
    places = random.permutation(16)[:4] * 300 + 50
    for state, (place, length) in enumerate(zip(places, [5, 60, 200, 12], strict=True), 1):
        path[place : place + length] = state
    means = np.array([0, -random.uniform(3, 30), -1, 0.58, 1.1])
    return Data(normal(random, means[path], 0.25), path)


def twenty_states(random: Generator) -> Data:
    path = sticky(random, 20, 0.9, 2000)
    return Data(normal(random, random.uniform(0, 40, (20, 2))[path], 1.0, 2), path)


def sixty_bits(random: Generator) -> Data:
    """Ten states in 400 rows of sixty binary columns, most of them nearly always 0."""
    path = sticky(random, 10, 0.85, 400)
    chances = random.beta(0.25, 2.0, (10, 60))
    return Data((random.random((400, 60)) < chances[path]).astype(np.float64), path, "bernoulli")


def tags(random: Generator) -> Data:
    """Six tags that follow each other by a sparse grammar. Each has 25 words, and neighbouring tags share some."""
    path = walk(random, 0.98 * random.dirichlet(np.full(6, 0.3), 6) + 0.02 / 6, 3000)
    zipf = 1 / np.arange(1, 26)
    words = np.array([(20 * tag + random.permutation(25)) % 120 for tag in range(6)])
    drawn = words[path, random.choice(25, 3000, p=zipf / zipf.sum())]
    return Data(np.unique(drawn, return_inverse=True)[1].reshape(-1, 1).astype(np.float64), path, "categorical")


def change_points(random: Generator) -> Data:
    """One series of six segments of very different lengths, whose levels may come back."""
    lengths = 10 + random.multinomial(540, random.dirichlet(np.ones(6)))
    path = np.repeat(np.arange(6), lengths)
    levels = np.cumsum(random.choice([-1, 1], 6) * random.uniform(2, 3, 6), dtype=np.float64)
    return Data(normal(random, levels[path], 1.0), path, left_to_right=True)


def left_to_right(random: Generator) -> Data:
    """Twenty utterances of a word with six sounds, short and long, in four columns."""
    stays = np.exp(random.uniform(np.log(1.5), np.log(15), 6))
    paths = [np.repeat(np.arange(6), random.geometric(1 / stays)) for _ in range(20)]
    path = np.concatenate(paths)
    values = normal(random, random.normal(0, 2, (6, 4))[path], 1.0)
    return Data(values, path, left_to_right=True, lengths=[len(one) for one in paths])


def volatility(random: Generator) -> Data:
    """Returns in three regimes that differ only in spread."""
    path = sticky(random, 3, 0.985, 2500)
    return Data(normal(random, np.zeros(2500), np.array([0.5, 1.0, 2.4])[path]), path)


def machine_off(random: Generator) -> Data:
    path = sticky(random, 3, 0.95, 1500, evenness=0.7)
    values = normal(random, np.array([0, 110, 1800.0])[path], np.array([0, 6, 60.0])[path], 1)
    return Data(values, path, has_ties=True)


def stuck_sensor(random: Generator) -> Data:
    """Two levels, and a run of 10 to 80 steps that repeat the last value."""
    path = sticky(random, 2, 0.93, 500)
    values = normal(random, np.array([0.0, 4.0])[path], 1.0, 6)
    first = random.integers(1, 400)
    run = slice(first, first + random.integers(10, 81))
    values[run] = values[first]
    path[run] = 2
    return Data(values, path, has_ties=True)


def floor_value(random: Generator) -> Data:
    """A copy-number track in which five bins share the floor of a log ratio."""
    data = rare_states(random)
    data.values[data.path == 1] = -20
    data.has_ties = True
    return data


def ratings(random: Generator) -> Data:
    """Ratings from 1 to 5, which in one regime are nearly all 5."""
    path = sticky(random, 2, 0.96, 600)
    high = 5 - (random.random(600) < random.uniform(0.02, 0.2))
    mixed = np.clip(np.round(random.normal(3, 1, 600)), 1, 5)
    return Data(np.where(path == 0, high, mixed).reshape(-1, 1), path, has_ties=True)


def scattered_zeros(random: Generator) -> Data:
    """Returns in two regimes, with no trade on 5 to 20% of the days."""
    path = sticky(random, 2, 0.99, 2000)
    values = normal(random, np.zeros(2000), np.array([0.6, 2.0])[path], 6)
    values[random.random(2000) < random.uniform(0.05, 0.2)] = 0
    return Data(values, path, has_ties=True)


KINDS: list[Callable[[Generator], Data]] = [
    five_levels,
    rare_states,
    twenty_states,
    sixty_bits,
    tags,
    change_points,
    left_to_right,
    volatility,
    machine_off,
    stuck_sensor,
    floor_value,
    ratings,
    scattered_zeros,
]
