"""hmmlearn's five models."""

from markova.hmmlearn._counts import CategoricalHMM, MultinomialHMM, PoissonHMM
from markova.hmmlearn._normals import COVARIANCE_TYPES, GMMHMM, GaussianHMM
from markova.hmmlearn.base import BaseHMM

__all__ = ["COVARIANCE_TYPES", "GMMHMM", "BaseHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]

# Pickles name a class by its module, so it must be one that stays.
for _class in (CategoricalHMM, GaussianHMM, GMMHMM, MultinomialHMM, PoissonHMM):
    _class.__module__ = __name__
