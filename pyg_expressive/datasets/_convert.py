"""Turns edge lists into PyG graphs."""

from collections.abc import Iterable

import torch
from torch_geometric.data import Data
from torch_geometric.utils import to_undirected


def undirected_graph(edges: Iterable[tuple[int, int]], num_nodes: int) -> Data:
    """A featureless graph with both arcs of each edge, in sorted order."""
    pairs = torch.tensor(list(edges), dtype=torch.long).view(-1, 2).t()
    return Data(edge_index=to_undirected(pairs, num_nodes=num_nodes), num_nodes=num_nodes)
