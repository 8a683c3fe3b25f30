"""When a fast path may run."""

import os

import torch
from torch import Tensor

from pyg_expressive._graph import check_choice
from pyg_expressive.nn._modes import is_eager

BACKEND_VARIABLE = "PYG_EXPRESSIVE_BACKEND"
BACKENDS = ("auto", "torch")


def backend() -> str:
    name = os.environ.get(BACKEND_VARIABLE, "").strip().lower() or "auto"
    check_choice(BACKEND_VARIABLE, name, BACKENDS)
    return name


def is_enabled() -> bool:
    """Tracers and transforms get the formulas, which they can see through."""
    return is_eager() and backend() != "torch"


def is_accelerated(tensor: Tensor) -> bool:
    """Whether to spend memory on making fewer operations. The CPU can stand in for a device."""
    return not tensor.is_cpu or backend() == "torch"


def is_cpu_memory(tensor: Tensor) -> bool:
    """Whether numba's kernels may read ``tensor``."""
    if not (is_enabled() and type(tensor) in (Tensor, torch.nn.Parameter) and tensor.is_cpu):
        return False
    import numba

    return tensor.is_floating_point() and not numba.config.DISABLE_JIT  # type: ignore[attr-defined]


def can_fuse(tensor: Tensor) -> bool:
    """Whether, moreover, it has a type of theirs and linear maps keep that."""
    return (
        is_cpu_memory(tensor)
        and tensor.dtype in (torch.float32, torch.float64)
        and not torch.is_autocast_enabled("cpu")
    )
