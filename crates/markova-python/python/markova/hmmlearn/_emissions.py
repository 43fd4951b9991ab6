"""The classes between hmmlearn's bases and its ready models, under the name of their module there."""

from markova.hmmlearn._count_emissions import BaseCategoricalHMM, BaseMultinomialHMM, BasePoissonHMM
from markova.hmmlearn._normal_emissions import BaseGaussianHMM, BaseGMMHMM

__all__ = ["BaseCategoricalHMM", "BaseGMMHMM", "BaseGaussianHMM", "BaseMultinomialHMM", "BasePoissonHMM"]
