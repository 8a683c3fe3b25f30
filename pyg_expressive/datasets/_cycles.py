"""Counts short cycles exactly."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import cumsum

from pyg_expressive._graph import (
    as_pairs,
    check_homogeneous,
    check_integer,
    check_simple_undirected,
)

# Paths are extended about this many at a time, which bounds the memory on dense graphs.
PATHS_PER_STEP = 2**18


class CycleCounts(NamedTuple):
    """Numbers of cycles, as int64, with a column for each length from 3 up."""

    #: In each graph, ``[num_graphs, lengths]``.
    graph: Tensor
    #: Through each node, ``[num_nodes, lengths]``.
    node: Tensor
    #: Through the edge of each column of ``edge_index``, ``[num_edges, lengths]``.
    edge: Tensor


def count_cycles(data: Data, max_length: int = 6) -> CycleCounts:
    r"""Counts the cycles of length 3 to ``max_length`` in each graph, node and edge.

    Cycles count as subgraphs, so one with a chord counts too. They are enumerated: the time grows
    as :math:`n d^{L-1}` for :math:`n` nodes of degree :math:`d` and length :math:`L`.

    Args:
        data: A graph or a batch, undirected and without parallel arcs. Self-loops lie on no cycle.
        max_length: The longest cycles to count.

    Example:
        >>> from pyg_expressive.datasets import rook_graph
        >>> counts = count_cycles(rook_graph(), max_length=4)
        >>> counts.graph, counts.node[0], counts.edge[0]
        (tensor([[32, 60]]), tensor([ 6, 15]), tensor([2, 5]))
    """
    check_homogeneous("data", data)
    if not isinstance(data, Data):
        raise TypeError(f"'data' must be a Data or a Batch, got {type(data).__name__}")
    lengths = torch.arange(3, check_integer("max_length", max_length, 3) + 1)
    arcs, num_nodes = as_pairs("edge_index", data.edge_index).cpu(), data.num_nodes
    check_simple_undirected("edge_index", arcs, num_nodes)

    order = (arcs[0] * num_nodes + arcs[1]).argsort()
    edge = torch.empty(arcs.size(1), len(lengths), dtype=torch.long)
    edge[order] = _cycles_through_arcs(arcs[:, order], num_nodes, max_length)
    node = edge.new_zeros(num_nodes, len(lengths)).index_add_(0, arcs[0], edge) // 2
    if isinstance(data, Batch):
        total = node.new_zeros(data.num_graphs, len(lengths)).index_add_(0, data.batch.cpu(), node)
    else:
        total = node.sum(0, keepdim=True)
    return CycleCounts(total // lengths, node, edge)


def _cycles_through_arcs(arcs: Tensor, num_nodes: int, max_length: int) -> Tensor:
    """Walks each cycle from its lowest node, once in each direction. ``arcs`` is sorted."""
    source, target = arcs
    degree = source.bincount(minlength=num_nodes)
    first_arc = cumsum(degree)
    counts = torch.zeros(max_length - 2, len(source), dtype=torch.long)
    chunk = max(PATHS_PER_STEP // int(degree.max()), 1) if len(source) else 1

    pending = list((source < target).nonzero().split(chunk))  # A path is a row of arcs.
    while pending:
        paths = pending.pop()
        tips = target[paths[:, -1]]
        parent = torch.repeat_interleave(degree[tips])
        step = torch.arange(len(parent)) + (first_arc[tips] - cumsum(degree[tips])[:-1])[parent]
        paths = torch.cat([paths[parent], step[:, None]], dim=1)
        start, end, length = source[paths[:, 0]], target[step], paths.size(1)
        if length >= 3:
            closed = paths[end == start].flatten()
            counts[length - 3].index_add_(0, closed, torch.ones_like(closed))
        if length < max_length:
            unvisited = (source[paths] != end[:, None]).all(dim=1)
            pending += paths[unvisited & (end > start)].split(chunk)
    return counts.t()
