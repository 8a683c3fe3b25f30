"""Faster gathers and scatters that need no code of ours to be compiled."""

from typing import Any

import torch
import torch_geometric.typing
from torch import Tensor

from pyg_expressive.nn.kernels._backend import is_enabled


def reduce_rows(rows: Tensor, index: Tensor, num_groups: int, reduce: str) -> Tensor | None:
    is_known_device = rows.is_cpu or rows.is_cuda
    if not (torch_geometric.typing.WITH_TORCH_SCATTER and is_known_device and is_enabled()):
        return None
    import torch_scatter

    return torch_scatter.scatter(rows, index, dim=0, dim_size=num_groups, reduce=reduce)


def permute(rows: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
    """Knowing the inverse makes the gradient a gather instead of a scatter."""
    return _Permute.apply(rows, index, inverse) if is_enabled() else rows.index_select(0, index)


class _Permute(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, index: Tensor, inverse: Tensor) -> Tensor:
        ctx.save_for_backward(index, inverse)
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        index, inverse = ctx.saved_tensors
        return permute(grad, inverse, index), None, None
