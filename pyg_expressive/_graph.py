"""What a valid graph is: the one place that checks input."""

import operator
from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex, Index
from torch_geometric.data import HeteroData
from torch_geometric.utils import is_sparse, is_torch_sparse_tensor, to_edge_index

INDEX_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def check_integer(name: str, value: Any, minimum: int) -> int:
    """Returns ``value`` as an ``int`` of at least ``minimum``."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"'{name}' must be an integer, got {value!r}")
    if value < minimum:
        raise ValueError(f"'{name}' must be at least {minimum}, got {value}")
    return operator.index(value)


def check_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if value not in choices:
        raise ValueError(f"'{name}' must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_homogeneous(name: str, value: Any) -> None:
    """Refuses ``HeteroData`` and the dictionaries (``x_dict``, …) that it hands out.

    ``to_hetero`` shows itself by the proxies with which it traces a model.
    """
    if isinstance(value, (HeteroData, dict, torch.fx.Proxy)):
        raise TypeError(
            f"'{name}' is heterogeneous ({type(value).__name__}); "
            f"convert the graph with 'HeteroData.to_homogeneous()' first"
        )


def check_tensor(name: str, value: Any) -> None:
    if not isinstance(value, Tensor):
        check_homogeneous(name, value)
        raise TypeError(f"'{name}' must be a tensor, got {type(value).__name__}")


def as_index(name: str, index: Any) -> Tensor:
    """Returns an integer tensor as a plain int64 one."""
    check_tensor(name, index)
    if isinstance(index, (EdgeIndex, Index)):
        index = index.as_tensor()
    if index.dtype not in INDEX_DTYPES:
        raise TypeError(f"'{name}' must hold integers, got {index.dtype}")
    return index.long()


def as_pairs(name: str, pairs: Any) -> Tensor:
    """Returns node pairs as a plain int64 tensor ``[2, E]``."""
    pairs = as_index(name, pairs)
    if pairs.dim() != 2 or pairs.size(0) != 2:
        raise ValueError(f"'{name}' must have shape [2, num_edges], got {list(pairs.shape)}")
    return pairs


def as_arcs(edge_index: Any) -> tuple[Tensor, Tensor | None]:
    """Returns the arcs ``[2, E]`` and, if ``edge_index`` is a sparse matrix, its values.

    As everywhere in PyG, a sparse matrix is the transposed adjacency ``adj_t``.
    """
    if not is_sparse(edge_index):
        return as_pairs("edge_index", edge_index), None
    if is_torch_sparse_tensor(edge_index) and edge_index.layout == torch.sparse_coo:
        # No gradient passes through PyG's conversion of this layout.
        edge_index = edge_index.coalesce()
        transposed, values = edge_index.indices(), edge_index.values()
    else:
        transposed, values = to_edge_index(edge_index)
    return transposed.flip(0).long(), values


def check_in_range(name: str, index: Tensor, num_nodes: int) -> None:
    if index.numel() == 0:
        return
    lowest, highest = torch.stack(torch.aminmax(index)).tolist()
    if lowest < 0 or highest >= num_nodes:
        raise ValueError(
            f"'{name}' is out of range: it refers to node {lowest if lowest < 0 else highest}, "
            f"but there are {num_nodes} nodes"
        )


def check_pairs(name: str, pairs: Tensor, num_nodes: int, batch: Tensor | None = None) -> None:
    """Checks that each pair joins two existing nodes of one graph."""
    check_in_range(name, pairs, num_nodes)
    if batch is None:
        return
    graphs = batch.index_select(0, pairs.reshape(-1)).view(2, -1)
    if not torch.equal(graphs[0], graphs[1]):
        column = int((graphs[0] != graphs[1]).nonzero()[0])
        (source, target), (first, second) = pairs[:, column].tolist(), graphs[:, column].tolist()
        raise ValueError(
            f"'{name}' has a pair between graphs: column {column} joins node {source} "
            f"of graph {first} to node {target} of graph {second}"
        )


def graph_sizes(batch: Any, batch_size: int | None = None, num_nodes: int | None = None) -> Tensor:
    """Checks PyG's batch vector and returns the number of nodes of each graph."""
    batch = as_index("batch", batch)
    if batch.dim() != 1:
        raise ValueError(f"'batch' must have shape [num_nodes], got {list(batch.shape)}")
    if num_nodes is not None and batch.numel() != num_nodes:
        raise ValueError(f"'batch' has {batch.numel()} entries, but there are {num_nodes} nodes")
    if (batch[1:] < batch[:-1]).any():
        raise ValueError("'batch' must be sorted, so that each graph's nodes are consecutive")
    if batch.numel() > 0 and batch[0] < 0:
        raise ValueError(f"'batch' must not be negative, got {int(batch[0])}")
    if batch_size is None:
        return torch.bincount(batch)
    sizes = torch.bincount(batch, minlength=check_integer("batch_size", batch_size, 0))
    if sizes.numel() > batch_size:
        raise ValueError(
            f"'batch_size' is {batch_size}, but 'batch' refers to graph {sizes.numel() - 1}"
        )
    return sizes


def as_rows(name: str, values: Any, num_rows: int | None, unit: str) -> Tensor:
    """Returns features as a matrix with one row for each ``unit``; a vector is one column."""
    check_tensor(name, values)
    if values.dim() not in (1, 2):
        raise ValueError(
            f"'{name}' must have shape [num_{unit}s, channels], got {list(values.shape)}"
        )
    if num_rows is not None and values.size(0) != num_rows:
        raise ValueError(f"'{name}' has {values.size(0)} rows, but there are {num_rows} {unit}s")
    return values.unsqueeze(1) if values.dim() == 1 else values


def check_simple_undirected(name: str, arcs: Tensor, num_nodes: int) -> None:
    """Checks that no arc is repeated and that each has its reverse. Self-loops pass."""
    check_in_range(name, arcs, num_nodes)
    forward = (arcs[0] * num_nodes + arcs[1]).sort().values
    if (forward[1:] == forward[:-1]).any():
        raise ValueError(f"'{name}' has parallel arcs; merge them with PyG's 'coalesce'")
    if not torch.equal(forward, (arcs[1] * num_nodes + arcs[0]).sort().values):
        raise ValueError(f"'{name}' is directed; add the reverse arcs with PyG's 'to_undirected'")


def check_attribute_name(name: str, value: Any) -> None:
    """Checks the name of an attribute that is to be stored in ``Data`` and survive collation."""
    if not isinstance(value, str):
        raise TypeError(f"'{name}' must be a string, got {value!r}")
    if not value or value.startswith("_"):
        raise ValueError(f"'{name}' must not be empty or begin with an underscore, got {value!r}")
    if "index" in value or "batch" in value or value in ("face", "ptr", "num_nodes"):
        raise ValueError(
            f"'{name}' is {value!r}, but PyG's collation changes the attributes 'face', 'ptr' and "
            f"'num_nodes', and any whose name holds 'index' or 'batch'"
        )
