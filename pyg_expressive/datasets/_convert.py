"""Turns edge lists into PyG graphs."""

from collections.abc import Iterable

import torch
from torch_geometric.data import Data


def undirected_graph(edges: Iterable[tuple[int, int]], num_nodes: int) -> Data:
    """A featureless graph with both arcs of each edge, in sorted order."""
    arcs = sorted({arc for u, v in edges for arc in ((u, v), (v, u))})
    edge_index = torch.tensor(arcs, dtype=torch.long).view(-1, 2).t().contiguous()
    return Data(edge_index=edge_index, num_nodes=num_nodes)
