"""The one way in which rows are reduced."""

import torch
import torch_geometric.typing
import torch_geometric.utils
from torch import Tensor

from pyg_expressive.nn._layout import TupleLayout

# "sqrt" is the sum over the square root of the number of terms.
SIZE_EXPONENTS = {"sum": 0.0, "add": 0.0, "sqrt": 0.5, "mean": 1.0}
LINEAR_AGGRS = tuple(SIZE_EXPONENTS)
READOUT_AGGRS = (*LINEAR_AGGRS, "max")


def reduce_rows(rows: Tensor, index: Tensor, num_groups: int, reduce: str = "sum") -> Tensor:
    """Sums, or takes the maximum of, the rows that share an index. An empty group gives zero."""
    if torch_geometric.typing.WITH_TORCH_SCATTER:
        import torch_scatter

        return torch_scatter.scatter(rows, index, dim=0, dim_size=num_groups, reduce=reduce)
    return torch_geometric.utils.scatter(rows, index, dim=0, dim_size=num_groups, reduce=reduce)


def reduce_position(h: Tensor, layout: TupleLayout, k: int, position: int, aggr: str) -> Tensor:
    """Reduces one position of a state of order ``k``, which leaves order ``k - 1``."""
    index = layout._select(k, tuple(p for p in range(k) if p != position))
    if aggr == "max":
        return reduce_rows(h, index, layout.num_rows(k - 1), "max")
    # In half precision a running sum stops growing after a few hundred terms.
    wide = h.to(torch.promote_types(h.dtype, torch.float32)) if h.is_floating_point() else h
    total = reduce_rows(wide, index, layout.num_rows(k - 1))
    if SIZE_EXPONENTS[aggr]:
        total = total / layout._row_sizes(k - 1).clamp(min=1).to(total) ** SIZE_EXPONENTS[aggr]
    return total.to(h.dtype) if h.is_floating_point() else total


def reduce_to_order(h: Tensor, layout: TupleLayout, k: int, order: int, aggr: str) -> Tensor:
    """Reduces all but the first ``order`` positions, one by one to keep rounding errors small."""
    for current in range(k, order, -1):
        h = reduce_position(h, layout, current, current - 1, aggr)
    return h


def pool_nodes(nodes: Tensor, layout: TupleLayout, aggr: str) -> Tensor:
    """Reduces each graph's nodes. Those within rounding of a maximum share its gradient.

    Symmetric nodes tie, and rounding alone would decide which of them gets all of it.
    """
    if aggr != "max" or not nodes.requires_grad:
        return reduce_to_order(nodes, layout, 1, 0, aggr)
    values, batch = nodes.detach(), layout._select(1, ())
    largest = reduce_to_order(values, layout, 1, 0, "max")
    rounding = 100 * torch.finfo(torch.promote_types(nodes.dtype, torch.float32)).eps
    lowest_tie = largest - rounding * largest.abs().amax(1, keepdim=True)
    tied = values >= lowest_tie[batch]
    count = reduce_rows(tied.float(), batch, layout.num_graphs).clamp(min=1)
    # Zero in value, so that only the gradient changes.
    shares = (nodes - values) * (tied / count[batch]).to(nodes.dtype)
    return largest + reduce_rows(shares, batch, layout.num_graphs)
