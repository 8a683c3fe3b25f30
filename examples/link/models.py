"""The link predictors, all called as ``model(x, edge_index, edge_label_index=, num_nodes=)``."""

import argparse
from typing import Any

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn import Dropout, Linear, Module, Sequential

from pyg_expressive.nn import FGNN, MPNN

MODELS = ("fgnn", "mpnn", "resource-allocation")


class ResourceAllocation(Module):
    """Sums one over the degree of each neighbour that the two nodes share (Zhou et al. 2009)."""

    def forward(
        self, x: Any, edge_index: Tensor, edge_label_index: Tensor, num_nodes: int, **_: Any
    ) -> Tensor:
        arcs, (u, v) = edge_index.cpu().numpy(), edge_label_index.cpu().numpy()
        adjacency = csr_array((np.ones(arcs.shape[1]), tuple(arcs)), (num_nodes, num_nodes))
        shares = 1 / adjacency.sum(1).clip(min=1)
        return torch.from_numpy((adjacency[u] * adjacency[v]) @ shares)


def build(options: argparse.Namespace, num_features: int) -> Module:
    if options.model == "resource-allocation":
        return ResourceAllocation()
    width = options.hidden if num_features else 0
    shape = (width, options.hidden, options.layers, 1)
    shared: dict[str, Any] = {"level": "edge", "symmetric": True}
    if num_features:
        shared["node_encoder"] = Sequential(
            Dropout(options.feature_dropout), Linear(num_features, width)
        )
    if options.model == "mpnn":
        return MPNN(*shape, **shared)
    return FGNN(*shape, radius=options.radius, multiply_ends=bool(num_features), **shared)
