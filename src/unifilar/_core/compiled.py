"""Compilation of the few hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile at the first call, and keep the result on disk for later processes."""
    # Here, because idle workers load this package and must stay small.
    import numba

    return cast(Function, numba.njit(cache=True, nogil=True)(function))
