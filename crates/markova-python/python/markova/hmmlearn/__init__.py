"""hmmlearn's classes, on markova's engine.

Write `from markova.hmmlearn import hmm`, or call `install` before importing code that uses hmmlearn.
"""

from markova.hmmlearn import _emissions as _emissions
from markova.hmmlearn import base, hmm, stats, utils, vhmm
from markova.hmmlearn._install import VERSION as __version__
from markova.hmmlearn._install import install

__all__ = ["__version__", "base", "hmm", "install", "stats", "utils", "vhmm"]
