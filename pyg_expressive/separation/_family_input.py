"""Writes labels as the features that a probe reads best."""

import copy
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_expressive._graph import as_pairs
from pyg_expressive._harness.graphs import as_graph_list
from pyg_expressive._near import near_pairs
from pyg_expressive.separation._labels import Labels, ranks
from pyg_expressive.wl._input import read_graph

CODE_WIDTH = 4


def recode(graphs: list[Any], labels: Labels, level: str) -> list[Data]:
    """Reads labels as the tests do, and replaces each by a random vector of moderate size.

    The probe then meets no label that is huge, NaN or within rounding of another, and the sum over
    parallel arcs tells which labels went into it.
    """
    if not any(isinstance(graph, nx.Graph) for graph in graphs):
        graphs = as_graph_list(graphs, needed=labels.names)
    nodes, arcs = labels.nodes, labels.arcs
    read = [read_graph(f"graphs[{i}]", graph, nodes, arcs) for i, graph in enumerate(graphs)]
    sizes = [part.node_labels.size for part in read]
    # The models append a graph's own features to those of each node.
    owners = labels.of_graphs(graphs).repeat_interleave(torch.tensor(sizes, dtype=torch.long))
    node_labels = ranks([part.node_labels for part in read]) * len(graphs) + owners
    arc_labels = ranks([part.arc_labels for part in read])
    node_codes = _label_codes(node_labels, sizes)
    arc_codes = _label_codes(arc_labels, [part.arc_labels.size for part in read])

    recoded = []
    for graph, part, x, edge_attr in zip(graphs, read, node_codes, arc_codes, strict=True):
        data = Data(x, torch.from_numpy(part.arcs), edge_attr, num_nodes=part.node_labels.size)
        if level == "edge":
            pairs = graph.get("edge_label_index") if isinstance(graph, Data) else None
            pairs = data.edge_index if pairs is None else as_pairs("edge_label_index", pairs)
            data.edge_label_index = pairs.cpu()
        recoded.append(data)
    return recoded


def with_node_classes(graphs: list[Data], classes: Tensor) -> list[Data]:
    """The graphs with each node labelled by its class."""
    codes = _codes(classes, [graph.num_nodes for graph in graphs])
    return [updated(graph, x=x) for graph, x in zip(graphs, codes, strict=True)]


def with_pair_classes(graphs: list[Data], classes: Tensor) -> list[Data]:
    """Complete graphs on the same nodes, with each arc labelled by its pair's class."""
    codes = _codes(classes, [graph.num_nodes**2 for graph in graphs])
    return [
        Data(None, all_pairs(graph), edge_attr, num_nodes=graph.num_nodes)
        for graph, edge_attr in zip(graphs, codes, strict=True)
    ]


def with_near_pair_classes(graphs: list[Data], classes: Tensor) -> list[Data]:
    """The graphs with the pairs of ``edge_label_index`` listed, each with its class.

    The arcs stay, since they say what is near; and listing a near pair changes nothing of that.
    """
    codes = _codes(classes, [graph.edge_label_index.size(1) for graph in graphs])
    return [
        updated(graph, pair_index=graph.edge_label_index, pair_attr=pair_attr)
        for graph, pair_attr in zip(graphs, codes, strict=True)
    ]


def pairs_within(graph: Data, radius: int) -> Tensor:
    near = near_pairs(graph.edge_index.numpy(), graph.num_nodes, radius)
    return torch.from_numpy(np.stack([near.sources(), near.nodes]))


def all_pairs(graph: Data) -> Tensor:
    return torch.ones(graph.num_nodes, graph.num_nodes, dtype=torch.bool).nonzero().t()


def updated(graph: Data, **attributes: Tensor | None) -> Data:
    return copy.copy(graph).update(attributes)


def _label_codes(labels: Tensor, sizes: list[int]) -> tuple[Tensor | None, ...]:
    distinct, classes = labels.unique(return_inverse=True)
    return _codes(classes, sizes) if len(distinct) > 1 else (None,) * len(sizes)


def _codes(classes: Tensor, sizes: list[int]) -> tuple[Tensor, ...]:
    codes = torch.rand(int(classes.max()) + 1, CODE_WIDTH, dtype=torch.float64) * 2 - 1
    return codes[classes].split(sizes)
