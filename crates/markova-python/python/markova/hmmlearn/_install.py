"""Standing in for hmmlearn in code that imports it."""

import sys
from pathlib import Path

from markova._errors import warn

VERSION = "0.3.3"
"""The release of hmmlearn whose interface this is."""
_PACKAGE = "markova.hmmlearn"
_MODULES = ("_emissions", "_hmmc", "_kl_divergence", "_utils", "base", "hmm", "stats", "utils", "vhmm")
_STAND_IN = str(Path(__file__).with_name("_stand_in"))


def install() -> None:
    """Make `import hmmlearn` give these classes. It need not be installed.

    This holds for the rest of this process, and in the workers that multiprocessing and joblib start afterwards.
    """
    present = sys.modules.get("hmmlearn")
    if present is sys.modules[_PACKAGE]:
        return
    if present is not None:
        warn(["hmmlearn was imported before install(), and the modules that did so keep it; call install() first"])
    for name in [name for name in sys.modules if name.startswith("hmmlearn.")]:
        del sys.modules[name]
    for suffix in ("", *(f".{module}" for module in _MODULES)):
        sys.modules["hmmlearn" + suffix] = sys.modules[_PACKAGE + suffix]
    if _STAND_IN not in sys.path:
        sys.path.insert(0, _STAND_IN)
