"""hmmlearn's five models."""

from markova.hmmlearn._counts import CategoricalHMM, MultinomialHMM, PoissonHMM
from markova.hmmlearn._covariances import COVARIANCE_TYPES
from markova.hmmlearn._normals import GMMHMM, GaussianHMM

# Subclasses import these from here.
from markova.hmmlearn.base import BaseHMM
from markova.hmmlearn.base import _BaseHMM as _BaseHMM
from markova.hmmlearn.base import _log as _log
from markova.hmmlearn.utils import fill_covars as fill_covars
from markova.hmmlearn.utils import normalize as normalize

__all__ = ["COVARIANCE_TYPES", "GMMHMM", "BaseHMM", "CategoricalHMM", "GaussianHMM", "MultinomialHMM", "PoissonHMM"]

# Pickles name a class by its module, so it must be one that stays.
for _class in (CategoricalHMM, GaussianHMM, GMMHMM, MultinomialHMM, PoissonHMM):
    _class.__module__ = __name__
