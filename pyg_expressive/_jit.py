"""Compiles CPU kernels. Importing this module imports numba.

numba renews a cached kernel only when the kernel's own file changes. After editing one that other
files call, delete the ``__pycache__`` beside them.
"""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.extending import intrinsic


class _OptionalCache(FunctionCache):
    """On a full disk the kernel runs uncached."""

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except OSError:
            # The index is written first, and could now name the code of an older source.
            with contextlib.suppress(OSError):
                self.flush()


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compiles ``function`` at its first call. It runs without the GIL and checks no bounds."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(**options)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable.
        compiled._cache = _OptionalCache(function)
    return compiled


def inlined_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A call between kernels counts references to its arrays, which costs more than a short one."""
    return kernel(function, inline="always")


def uncounted_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """For code that allocates nothing, where counting references would cost more than the work."""
    return kernel(function, _nrt=False)


def summing_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Its sums may be reordered, so that they fill the lanes of a vector."""
    return kernel(function, fastmath={"contract", "reassoc"})


def parallel_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    return kernel(function, parallel=True)


def _set_vector_width(_: Any) -> Any:
    """Lets the calling kernel use 512-bit vectors, which LLVM avoids on Intel's processors."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        # llvmlite's own `add` accepts only the attributes that it lists.
        if isinstance(builder.function.attributes, set):
            set.add(builder.function.attributes, '"prefer-vector-width"="512"')

    return numba.void(), generate


prefer_wide_vectors: Any = intrinsic(_set_vector_width)
