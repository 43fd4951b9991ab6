"""Streams that threads share, and long calls that Ctrl-C must stop."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import markova


def test_each_thread_gets_the_rows_of_its_push(levels):
    stream = levels.stream()

    def push_often(size):
        return {len(stream.push(np.zeros((size, 2)))) for _ in range(300)}

    sizes = [1, 30, 200, 1000]
    with ThreadPoolExecutor(len(sizes)) as pool:
        assert list(pool.map(push_often, sizes)) == [{size} for size in sizes]
    assert stream.steps == 300 * sum(sizes)


def test_a_stream_decodes_more_steps_than_a_stay_has_ages():
    stays = {"family": "negative_binomial", "means": [6, 4, 8, 5], "sizes": [2, 1, 5, 0.8]}
    emissions = {"family": "gaussian", "means": [0, 2, 4, 6], "variances": [1] * 4}
    model = markova.Model(4, start=[0.25] * 4, transitions=(1 - np.eye(4)) / 3, durations=stays, emissions=emissions)
    X = model.sample(1500, random_state=1).X
    stream = model.stream(decode=True)
    stream.push(X)
    assert len(stream.decided) > 0
    assert np.array_equal(np.r_[stream.decided, stream.ending().decided], model.viterbi(X))


# Each of these calls would take minutes.
LONG_CALLS = """if True:
    import os, signal, threading, numpy as np, markova
    signal.signal(signal.SIGINT, signal.default_int_handler)
    rng = np.random.default_rng(0)

    def model(states, **chain):
        emissions = {"family": "gaussian", "columns": ["y"], "means": np.arange(states), "variances": np.ones(states)}
        return markova.Model(states, start=np.ones(states) / states, emissions=emissions, **chain)

    def rows(steps):
        return {"y": rng.normal(size=steps), "time": rng.exponential(size=steps).cumsum(), "x": rng.normal(size=steps)}

    dense = model(600, transitions=rng.dirichlet(np.ones(600), 600))
    stays = model(2, transitions=[[0, 1], [1, 0]], durations={"family": "poisson", "means": [9000, 7000]})
    off_diagonal = 1 - np.eye(120)
    rates = model(120, transition_rates=off_diagonal * 9, along="time", effects={"x": off_diagonal * 0.1})
    calls = {
        "push": lambda: dense.stream(lag=500).push(rows(20_000)),
        "forecast": lambda: dense.stream().forecast(10**6),
        "filter": lambda: dense.filter(rows(20_000), lag=500),
        "stays": lambda: stays.forecast(rows(2_000_000)),
        "rates": lambda: rates.score(rows(200_000)),
        "rates' posterior": lambda: rates.posterior(rows(20_000)),
        "rates' sample": lambda: rates.sample(covariates=rows(20_000)),
        "residuals": lambda: dense.residuals(rows(2_000_000)),
    }
    for name, call in calls.items():
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            call()
        except KeyboardInterrupt:
            print(name)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send itself SIGINT")
def test_ctrl_c_stops_long_calls():
    done = subprocess.run([sys.executable, "-c", LONG_CALLS], capture_output=True, text=True, timeout=120)
    heard = ["push", "forecast", "filter", "stays", "rates", "rates' posterior", "rates' sample", "residuals"]
    assert done.stdout.splitlines() == heard, done.stderr
