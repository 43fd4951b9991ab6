"""Standing in for hmmlearn in code that imports it."""

import importlib.metadata
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from markova._errors import warn

VERSION = "0.3.3"
"""The release of hmmlearn whose interface this is."""
_PACKAGE = "markova.hmmlearn"


class _Distribution(importlib.metadata.Distribution):
    """What `importlib.metadata` says of hmmlearn. Some programs ask there before they import it."""

    def read_text(self, filename: str) -> str | None:
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: hmmlearn\nVersion: {VERSION}\n",
            "top_level.txt": "hmmlearn\n",
        }
        return files.get(filename)

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parent.parent / path


class _Finder(importlib.metadata.DistributionFinder):
    def find_spec(self, *_: Any, **__: Any) -> None:
        return None

    def find_distributions(self, context: Any = None) -> Iterator[importlib.metadata.Distribution]:
        if getattr(context, "name", None) in (None, "hmmlearn"):
            yield _Distribution()


def install() -> None:
    """Make `import hmmlearn` give these classes, for the rest of this process. It need not be installed."""
    present = sys.modules.get("hmmlearn")
    if present is sys.modules[_PACKAGE]:
        return
    if present is not None:
        warn(["hmmlearn was imported before install(), and the modules that did so keep it; call install() first"])
    for name in [name for name in sys.modules if name.startswith("hmmlearn.")]:
        del sys.modules[name]
    for suffix in ("", ".base", ".hmm", ".utils"):
        sys.modules["hmmlearn" + suffix] = sys.modules[_PACKAGE + suffix]
    sys.meta_path.append(_Finder())
