"""The threads and the backend that calls run on. Neither changes a result beyond rounding."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np

from markova import _native
from markova._errors import whole
from markova._types import Seed


class _Settings(NamedTuple):
    threads: int | None
    backend: str


_global = _Settings(None, "auto")
_local: ContextVar[_Settings | None] = ContextVar("markova.settings", default=None)


def configure(*, threads: int | None = None, backend: str | None = None) -> None:
    """Choose the threads or the backend for the rest of the program.

    Args:
        threads: How many to use. The default is `OMP_NUM_THREADS`, which joblib sets in its workers, or else one for
            each core. 0 goes back to the default.
        backend: "auto", "logspace", "scaled" or "simd".
    """
    global _global
    _global = _changed(_global, threads, backend)


@contextmanager
def settings(*, threads: int | None = None, backend: str | None = None) -> Iterator[None]:
    """As `configure`, within a `with` block and for its thread alone."""
    token = _local.set(_changed(_local.get() or _global, threads, backend))
    try:
        yield
    finally:
        _local.reset(token)


def _changed(present: _Settings, threads: int | None, backend: str | None) -> _Settings:
    if threads is not None:
        present = present._replace(threads=whole("threads", threads) or None)
    if backend is not None:
        present = present._replace(backend=backend)
    _planner_of(present)
    return present


def planner() -> _native.Planner:
    """What the next call runs on."""
    return _planner_of(_local.get() or _global)


@functools.cache
def _planner_of(chosen: _Settings) -> _native.Planner:
    return _native.Planner(chosen.backend, chosen.threads or _default_threads())


if hasattr(os, "register_at_fork"):
    # A forked child has none of its parent's threads, so it needs a pool of its own.
    os.register_at_fork(after_in_child=_planner_of.cache_clear)


def _default_threads() -> int:
    limit = os.environ.get("OMP_NUM_THREADS", "")
    cores = _native.cores()
    return min(int(limit), cores) if limit.isdecimal() and int(limit) > 0 else cores


def seed_of(random_state: Seed) -> int:
    """The library's seed. None draws it from NumPy's global generator, which `numpy.random.seed` decides."""
    if random_state is None:
        return int.from_bytes(np.random.bytes(8))
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(8))
    return whole("random_state", random_state, most=2**64 - 1)
