"""When the CPU's fast paths may run. Their kernels import numba, so they load at first use."""

import torch
from torch import Tensor
from torch.nn.modules import module as global_hooks


def can_compile(tensor: Tensor) -> bool:
    """Whether ``tensor`` is real memory of a type that the kernels handle."""
    return (
        type(tensor) in (Tensor, torch.nn.Parameter)
        and tensor.device.type == "cpu"
        and tensor.dtype in (torch.float32, torch.float64)
        and not torch.compiler.is_compiling()
        and not torch.jit.is_tracing()
    )


def can_fuse(tensor: Tensor) -> bool:
    """Whether, moreover, linear maps keep its dtype."""
    return can_compile(tensor) and not torch.is_autocast_enabled("cpu")


def is_unobserved(module: torch.nn.Module) -> bool:
    """Whether no hook would notice that ``module`` is not called as usual."""
    return not (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
        or "forward" in vars(module)
        or global_hooks._has_any_global_hook()
    )
