"""Compiles CPU kernels. Importing this module imports numba.

numba renews a cached kernel only when the kernel's own file changes. After editing one that other
files call, delete the ``__pycache__`` beside them.
"""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import intrinsic


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compiles ``function`` at its first call. It runs without the GIL and checks no bounds."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder is writable.
        return numba.njit(**options)(function)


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
