"""When the compiled CPU kernels run. They import numba, so layers load them at first use."""

import torch
from torch import Tensor


def can_compile(tensor: Tensor) -> bool:
    """Whether ``tensor`` is real memory of a type that the kernels handle."""
    return (
        type(tensor) is Tensor
        and tensor.device.type == "cpu"
        and tensor.dtype in (torch.float32, torch.float64)
        and not torch.compiler.is_compiling()
        and not torch.jit.is_tracing()
    )
