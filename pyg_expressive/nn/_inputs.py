"""Turns the arguments of a layer or model into checked tensors."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.utils import is_sparse

from pyg_expressive._graph import (
    as_arcs,
    as_index,
    as_rows,
    check_homogeneous,
    check_integer,
    graph_sizes,
)
from pyg_expressive.nn._layout import TupleLayout

Encoder = Callable[[Tensor], Tensor]


class Arcs(NamedTuple):
    pairs: Tensor
    features: Tensor | None
    # The values of a sparse matrix where they are not features: how often each arc counts.
    multiplicity: Tensor | None


def read_features(
    name: str, values: Any, rows: int | None, unit: str, encoder: Encoder | None = None
) -> Tensor:
    """Returns features, encoded if there is an encoder, as a matrix ``[rows, channels]``."""
    matrix = as_rows(name, values, rows, unit)
    if encoder is None:
        return matrix
    # An embedding of [N, F] integers has shape [N, F, C].
    encoded = encoder(values)
    return as_rows(name, encoded.flatten(1) if encoded.dim() > 2 else encoded, len(matrix), unit)


def as_floating(features: Tensor, dtype: torch.dtype) -> Tensor:
    return features if features.is_floating_point() else features.to(dtype)


def read_arcs(
    edge_index: Any,
    edge_attr: Tensor | None,
    edge_weight: Tensor | None = None,
    *,
    needs_features: bool = False,
    encoder: Encoder | None = None,
) -> Arcs:
    """Returns the arcs with all their features in one matrix, ``edge_weight`` last."""
    pairs, values = as_arcs(edge_index)
    if values is not None:
        # torch.compile fails on a view of a sparse tensor.
        values = values.clone()
        is_coo = isinstance(edge_index, Tensor) and edge_index.layout == torch.sparse_coo
        has_features = edge_attr is not None or edge_weight is not None
        if has_features and is_coo and not edge_index.is_coalesced():
            raise ValueError(
                "The sparse 'edge_index' is not coalesced, so its arcs have no order for "
                "'edge_attr' or 'edge_weight' to follow; coalesce it, or pass arcs [2, E]"
            )
    if values is not None and values.dim() > 1:
        if edge_attr is not None:
            raise ValueError("'edge_attr' is given twice: the sparse 'edge_index' holds one too")
        edge_attr, values = values, None
    elif values is not None and needs_features and edge_attr is None and edge_weight is None:
        edge_attr, values = values, None

    columns = []
    if edge_attr is not None:
        columns.append(read_features("edge_attr", edge_attr, pairs.size(1), "edge", encoder))
    if edge_weight is not None:
        columns.append(as_rows("edge_weight", edge_weight, pairs.size(1), "edge"))
        if columns[-1].size(1) != 1:
            raise ValueError(
                f"'edge_weight' must have shape [num_edges], got {list(edge_weight.shape)}"
            )
    if len(columns) == 2:
        columns = [torch.cat(columns, dim=1)]
    return Arcs(pairs, columns[0] if columns else None, values)


def check_edge_dim(features: Tensor | None, edge_dim: int | None) -> None:
    width = 0 if features is None else features.size(1)
    if edge_dim and features is None:
        raise ValueError(f"'edge_dim' is {edge_dim}, but no 'edge_attr' or 'edge_weight' is given")
    if edge_dim != -1 and width != (edge_dim or 0):
        raise ValueError(
            f"'edge_attr' and 'edge_weight' give each arc {width} features in all, but 'edge_dim' "
            f"is {edge_dim}; pass edge_dim={width}, or leave them out"
        )


def read_nodes(
    x: Tensor | None,
    edge_index: Any,
    batch: Tensor | None,
    num_nodes: int | None,
    *,
    like: Tensor,
    encoder: Encoder | None = None,
) -> Tensor:
    """Returns floating node features; for ``x=None`` a matrix like ``like`` with no column."""
    check_homogeneous("x", x)
    if num_nodes is not None:
        num_nodes = check_integer("num_nodes", num_nodes, 0)
    if is_sparse(edge_index):
        shape = [edge_index.size(0), edge_index.size(1)]
        num_nodes = shape[0] if num_nodes is None else num_nodes
        if shape != [num_nodes] * 2:
            raise ValueError(f"The sparse 'edge_index' must be {[num_nodes] * 2}, got {shape}")
    if x is not None:
        return as_floating(read_features("x", x, num_nodes, "node", encoder), like.dtype)
    if num_nodes is None and batch is not None:
        num_nodes = as_index("batch", batch).numel()
    if num_nodes is None and isinstance(edge_index, EdgeIndex):
        num_nodes = edge_index.num_rows
    if num_nodes is None:
        # Counting the nodes in 'edge_index' would silently drop isolated ones.
        raise ValueError("'x' is None, so 'num_nodes' or 'batch' must say how many nodes there are")
    return like.new_zeros(num_nodes, 0)


def read_layout(x: Tensor, batch: Any, batch_size: int | None) -> TupleLayout:
    """The layout of the rows of ``x``; without ``batch`` they are one graph."""
    if isinstance(batch, TupleLayout):
        batch._check_state(x, 1)
        return batch
    if batch is not None:
        return TupleLayout(graph_sizes(batch, batch_size, len(x)))
    if batch_size not in (None, 1):
        raise ValueError(f"'batch_size' is {batch_size}, but 'batch' is missing")
    return TupleLayout(torch.tensor([len(x)], device=x.device))
