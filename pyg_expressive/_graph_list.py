"""The one reader of what users pass as graphs: datasets, batches, ``Data`` and networkx."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import networkx as nx
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data, Dataset

from pyg_expressive._graph import as_arcs, check_homogeneous, check_integer

_NO_ARCS = torch.zeros(2, 0, dtype=torch.long, device="cpu")


def named_graphs(graphs: Any, name: str = "graphs") -> Iterator[tuple[str, Data | nx.Graph]]:
    """Yields each graph or batch, after what an error should call it."""
    check_homogeneous(name, graphs)
    if isinstance(graphs, (Data, nx.Graph)):
        yield name, graphs
        return
    if isinstance(graphs, (str, Tensor)) or not isinstance(graphs, (Iterable, Dataset)):
        raise TypeError(
            f"'{name}' must be a dataset, a 'Batch', or a sequence of 'Data' or networkx graphs, "
            f"got {type(graphs).__name__}"
        )
    for position, graph in enumerate(graphs):
        check_graph(f"{name}[{position}]", graph)
        yield f"{name}[{position}]", graph


def unbatched(graphs: Any, name: str = "graphs") -> list[Any]:
    """Returns the graphs as a list, with each batch taken apart."""
    return [
        graph
        for _, item in named_graphs(graphs, name)
        for graph in (item.to_data_list() if isinstance(item, Batch) else [item])
    ]


def check_graph(name: str, graph: Any) -> None:
    if not isinstance(graph, (Data, nx.Graph)):
        check_homogeneous(name, graph)
        raise TypeError(
            f"'{name}' must be a 'Data' or a networkx graph, got {type(graph).__name__}"
        )


@contextlib.contextmanager
def errors_in(name: str) -> Iterator[None]:
    """Makes the errors that bad input raises say which graph it was in."""
    try:
        yield
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"In '{name}': {error}") from None


def data_arcs(data: Data) -> tuple[int, Tensor, dict[str, Any]]:
    """The number of nodes, the arcs, and the attributes with a sparse matrix's values among them.

    The arcs are not yet known to be in range.
    """
    attributes = data.to_dict()
    adjacency = attributes.get("edge_index")
    if adjacency is None:
        adjacency = attributes.get("adj_t")
    if adjacency is None:
        if "adj" in attributes:
            raise ValueError(
                "there is only 'adj', but the arcs must be in 'edge_index' or 'adj_t', not in 'adj'"
            )
        adjacency = _NO_ARCS
    edge_index, values = as_arcs(adjacency)
    if values is None:
        num_nodes = data.num_nodes if attributes else 0
    else:
        attributes.setdefault("edge_weight" if values.dim() == 1 else "edge_attr", values)
        is_counted = "x" in attributes or "num_nodes" in attributes
        num_nodes = data.num_nodes if is_counted else adjacency.size(0)
    return check_integer("num_nodes", num_nodes, 0), edge_index, attributes


def networkx_arcs(graph: nx.Graph) -> tuple[list[list[int]], list[dict[str, Any]]]:
    """The sources and targets, and each arc's attributes, in the order of PyG's converter."""
    number = {node: i for i, node in enumerate(graph)}
    arcs = list(graph.to_directed(as_view=True).edges(data=True))
    return [[number[arc[end]] for arc in arcs] for end in (0, 1)], [arc[2] for arc in arcs]


def networkx_attribute(name: str, records: list[dict[str, Any]], unit: str) -> list[Any]:
    """The values of an attribute that some node or arc has."""
    if not all(name in record for record in records):
        raise ValueError(f"some {unit}s have the attribute {name!r} and some do not")
    return [record[name] for record in records]
