"""Compilation of the few hot loops."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile at the first call, and keep the result on disk for later processes."""
    # Here, because idle workers load this package and must stay small.
    import numba

    from unifilar._core.compiled_cache import DependencyCache

    dispatcher = numba.njit(nogil=True, **options)(function)
    dispatcher._cache = DependencyCache(dispatcher)
    return cast(Function, dispatcher)


def vectorised(function: Function) -> Function:
    """As ``compiled``, but sums may be taken in any order, which is several times faster."""
    return compiled(function, fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")


def inlined(function: Function) -> Function:
    """For a small part of a compiled loop. A call would cost more than its work."""
    return compiled(function, forceinline=True)
