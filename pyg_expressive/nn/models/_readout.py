"""What the models read from a state on tuples.

The diagonal is read apart: in a mean over all tuples it would fade as graphs grow.
"""

import torch
from torch import Tensor

from pyg_expressive.nn.ops import read_pairs_of, reduce_beside_diagonal, reduce_to_order
from pyg_expressive.nn.tuples import Layout


def read_diagonal(h: Tensor, layout: Layout, k: int) -> Tensor:
    return h.index_select(0, layout.select(1, (0,) * k))


def read_nodes(h: Tensor, layout: Layout, k: int, aggr: str) -> Tensor:
    return torch.cat(reduce_beside_diagonal(h, layout, k, aggr), dim=1)


def read_ends(nodes: Tensor, queries: Tensor, multiply: bool = False) -> Tensor:
    """The rows of each pair's two nodes side by side, and with ``multiply`` their product."""
    first, second = (nodes.index_select(0, ends) for ends in queries.unbind())
    return torch.cat([first, second, first * second] if multiply else [first, second], dim=1)


def read_pairs(
    h: Tensor, layout: Layout, k: int, aggr: str, queries: Tensor, ends: Tensor
) -> Tensor:
    """Each queried pair's own row, if it has one, beside its row of ``ends``."""
    own = read_pairs_of(reduce_to_order(h, layout, k, 2, aggr), layout, queries)
    return torch.cat([own, ends], dim=1)


def log_counts(counts: Tensor, dtype: torch.dtype) -> Tensor:
    # In float16 a count itself could overflow.
    return counts.to(torch.promote_types(dtype, torch.float32)).log1p().to(dtype)
