"""Moves rows without reducing them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pyg_expressive.nn import kernels
from pyg_expressive.nn._modes import is_eager
from pyg_expressive.nn.tuples import Layout


def permute(h: Tensor, layout: Layout, positions: Sequence[int]) -> Tensor:
    """Gives each tuple ``i`` the row of ``(i[p] for p in positions)``; ``(1, 0)`` transposes."""
    k = len(positions)
    index = layout.select(k, positions)
    if not kernels.is_enabled():
        return h.index_select(0, index)
    return kernels.permute(h, index, layout.select(k, [positions.index(p) for p in range(k)]))


def add_into(fresh: Tensor, other: Tensor) -> Tensor:
    """``fresh + other``, in place unless ``vmap`` may have stacked ``other`` alone."""
    return fresh.add_(other) if is_eager() else fresh + other


def read_pairs_of(pairs: Tensor, layout: Layout, index: Tensor) -> Tensor:
    """The rows of a state of order 2 at ``index`` ``[2, P]``, and zeros where it has none."""
    rows = layout.locate(index.t())
    return torch.where((rows >= 0).unsqueeze(1), pairs.index_select(0, rows.clamp(min=0)), 0)
