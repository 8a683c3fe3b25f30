"""New tensors for the kernels to fill, and strips of rows that stay in the cache."""

import ctypes
import mmap
import sys
from typing import Any

from torch import Tensor

# glibc soon hands such a block back to the system, and its page faults rival a kernel's work.
_LARGE_BYTES = 2**21
_LIBC = ctypes.CDLL(None) if sys.platform == "linux" else None
_HUGE_PAGES = 14


def empty(like: Tensor, *shape: int) -> Tensor:
    """By default of the same shape. A large one asks for huge pages, as numpy's arrays do."""
    out = like.new_empty(shape or like.shape)
    if out.nbytes >= _LARGE_BYTES and _LIBC is not None:
        start = ctypes.c_void_p(out.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE)
        _LIBC.madvise(start, ctypes.c_size_t(out.nbytes), _HUGE_PAGES)
    return out


def strips(max_rows: int, first: Tensor, *others: Tensor | None) -> list[tuple[Any, ...]]:
    """The same rows of all tensors, in equal strips of ``max_rows`` at most."""
    count = -(-first.shape[0] // max_rows)
    if count <= 1:
        return [(first, *others)]
    parts = ([None] * count if t is None else t.tensor_split(count) for t in (first, *others))
    return list(zip(*parts, strict=True))
