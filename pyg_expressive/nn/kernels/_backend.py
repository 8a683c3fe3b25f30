"""When a fast path may run."""

import functools
import importlib.util
import os

import torch
from torch import Tensor

from pyg_expressive._graph import check_choice
from pyg_expressive.nn._modes import is_eager

BACKEND_VARIABLE = "PYG_EXPRESSIVE_BACKEND"
BACKENDS = ("auto", "torch", "triton")


def backend() -> str:
    if not (name := os.environ.get(BACKEND_VARIABLE, "").strip().lower()):
        return "auto"
    check_choice(BACKEND_VARIABLE, name, BACKENDS)
    if name == "triton" and not _has_triton():
        raise ImportError(
            f"{BACKEND_VARIABLE} is 'triton', but Triton is not installed. It comes with CUDA "
            f"builds of torch on Linux; install it with 'pip install triton', or unset the variable"
        )
    return name


@functools.cache
def _has_triton() -> bool:
    return importlib.util.find_spec("triton") is not None


def _is_interpreting() -> bool:
    """Triton's interpreter runs its kernels on the CPU's tensors, for tests."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def is_enabled() -> bool:
    """Tracers and transforms get the formulas, which they can see through."""
    return is_eager() and backend() != "torch"


def is_accelerated(tensor: Tensor) -> bool:
    """Whether to spend memory on making fewer operations. The CPU can stand in for a device."""
    if not tensor.is_cpu or (name := backend()) == "torch":
        return True
    return name == "triton" and _is_interpreting()


def is_triton_memory(tensor: Tensor) -> bool:
    """Whether Triton's kernels are asked for, and may read ``tensor``."""
    return (
        backend() == "triton"
        and type(tensor) in (Tensor, torch.nn.Parameter)
        and (tensor.is_cuda or (tensor.is_cpu and _is_interpreting()))
    )


def is_cpu_memory(tensor: Tensor) -> bool:
    """Whether numba's kernels may read ``tensor``."""
    if not is_eager() or is_accelerated(tensor) or type(tensor) not in (Tensor, torch.nn.Parameter):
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
