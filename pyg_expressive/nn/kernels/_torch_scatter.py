"""Reductions by torch-scatter, where it is installed."""

import torch_geometric.typing
from torch import Tensor

from pyg_expressive.nn.kernels._backend import is_enabled


def reduce_rows(rows: Tensor, index: Tensor, num_groups: int, reduce: str) -> Tensor | None:
    is_known_device = rows.is_cpu or rows.is_cuda
    if not (torch_geometric.typing.WITH_TORCH_SCATTER and is_known_device and is_enabled()):
        return None
    import torch_scatter

    return torch_scatter.scatter(rows, index, dim=0, dim_size=num_groups, reduce=reduce)
