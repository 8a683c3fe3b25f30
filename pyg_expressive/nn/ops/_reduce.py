"""The one way in which rows are reduced."""

import torch
import torch_geometric.utils
from torch import Tensor

from pyg_expressive._graph import check_choice
from pyg_expressive.nn import kernels
from pyg_expressive.nn._modes import is_differentiated
from pyg_expressive.nn.tuples import Layout

# "sqrt" is the sum over the square root of the number of terms.
SIZE_EXPONENTS = {"sum": 0.0, "add": 0.0, "sqrt": 0.5, "mean": 1.0}
LINEAR_AGGRS = tuple(SIZE_EXPONENTS)
READOUT_AGGRS = (*LINEAR_AGGRS, "max")


def reduce_rows(rows: Tensor, index: Tensor, num_groups: int, reduce: str = "sum") -> Tensor:
    """Sums, or takes the maximum of, the rows that share an index. The maximum of none is open."""
    if (fast := kernels.reduce_rows(rows, index, num_groups, reduce)) is not None:
        return fast
    if reduce == "sum":
        return torch_geometric.utils.scatter(rows, index, dim=0, dim_size=num_groups)
    # From zeros, torch would give them a share of the gradient of a maximum that is zero.
    lowest = -torch.inf if rows.is_floating_point() else torch.iinfo(rows.dtype).min
    start = rows.new_full((num_groups, rows.size(1)), lowest)
    return start.scatter_reduce(0, index.unsqueeze(1).expand_as(rows), rows, "amax")


def sum_position(h: Tensor, layout: Layout, k: int, position: int) -> Tensor:
    """Sums one position of a state of order ``k``, in at least float32.

    In half precision a running sum stops growing after a few hundred terms.
    """
    wide = h.to(torch.promote_types(h.dtype, torch.float32)) if h.is_floating_point() else h
    index = layout.select(k, [p for p in range(k) if p != position])
    return reduce_rows(wide, index, layout.num_rows(k - 1))


def scale_sum(total: Tensor, layout: Layout, k: int, summed: int, aggr: str) -> Tensor:
    """Makes a mean, as ``aggr`` says, of a sum over ``summed`` positions that left order ``k``."""
    if not (SIZE_EXPONENTS[aggr] and summed):
        return total
    return total / layout.num_terms(k, summed).clamp(min=1).to(total.dtype) ** SIZE_EXPONENTS[aggr]


def reduce_to_order(h: Tensor, layout: Layout, k: int, order: int, aggr: str = "sum") -> Tensor:
    """For each tuple of ``order``, reduces the rows of order ``k`` that start with it.

    Args:
        h: A state of order ``k``.
        layout: Its layout.
        k: Its order.
        order: The order of the result.
        aggr: ``"sum"``, ``"mean"``, ``"max"``, or ``"sqrt"`` for the sum over the square root of
            the number of terms. No terms give zero.
    """
    check_choice("aggr", aggr, READOUT_AGGRS)
    out = h
    # Position by position, which keeps rounding errors small.
    for current in range(k, order, -1):
        if aggr == "max":
            parents = layout.select(current, range(current - 1))
            out = reduce_rows(out, parents, layout.num_rows(current - 1), "max")
        else:
            out = sum_position(out, layout, current, current - 1)
    if aggr == "max":
        return out.masked_fill(layout.num_terms(0) == 0, 0) if order == 0 < k else out
    out = scale_sum(out, layout, order, k - order, aggr)
    return out.to(h.dtype) if h.is_floating_point() else out


def pool_nodes(nodes: Tensor, layout: Layout, aggr: str) -> Tensor:
    """Reduces each graph's nodes. Those within rounding of a maximum share its gradient.

    Symmetric nodes tie, and rounding alone would decide which of them gets all of it.
    """
    if aggr != "max" or not is_differentiated(nodes):
        return reduce_to_order(nodes, layout, 1, 0, aggr)
    values, batch = nodes.detach(), layout.select(1, ())
    largest = reduce_to_order(values, layout, 1, 0, "max")
    rounding = 100 * torch.finfo(torch.promote_types(nodes.dtype, torch.float32)).eps
    lowest_tie = largest - rounding * largest.abs().amax(1, keepdim=True)
    tied = values >= lowest_tie.index_select(0, batch)
    count = reduce_rows(tied.float(), batch, layout.num_graphs).clamp(min=1)
    # Zero in value, so that only the gradient changes.
    shares = (nodes - values) * (tied / count.index_select(0, batch)).to(nodes.dtype)
    return largest + reduce_rows(shares, batch, layout.num_graphs)
