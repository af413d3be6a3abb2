"""Loops that are compiled once and kept on disk.

A cached loop is renewed when its own file changes, so none calls a loop of another file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])


def compiled(function: F) -> F:
    """The cache is in NUMBA_CACHE_DIR, beside the source or in the user's cache folder: the first that is writable."""
    try:
        return cast(F, numba.njit(function, cache=True, nogil=True, error_model="numpy"))
    except RuntimeError:  # none is
        return cast(F, numba.njit(function, nogil=True, error_model="numpy"))


def helper(function: F) -> F:
    """For what only compiled loops call."""
    return register_jitable(error_model="numpy", forceinline=True)(function)
