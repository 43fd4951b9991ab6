"""What must work where NumPy is the only other package. It leaves a model in `fitted.json`."""

import numpy as np

import markova
import markova.hmmlearn

markova.hmmlearn.install()
from hmmlearn import hmm  # noqa: E402

states = np.arange(400) // 50 % 2
X = np.random.default_rng(0).normal(20.0 * states)[:, np.newaxis]
for estimator in (hmm.GaussianHMM(2, random_state=0), markova.HMM(2)):
    path = estimator.fit(X).predict(X)
    assert ((path != path[0]) == states).all(), estimator
assert estimator.plot(X).svg.startswith("<svg")
estimator.model_.save("fitted.json")
