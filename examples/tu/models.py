"""The classifiers, all called as ``model(x, edge_index, edge_attr=, batch=, batch_size=)``."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import GIN, MLP, global_add_pool

from pyg_expressive.nn import FGNN, LGNN, MPNN
from pyg_expressive.separation import audit

MODELS = ("mpnn", "lgnn", "fgnn", "gin")
DENSE = {"lgnn": LGNN, "fgnn": FGNN}


class GINClassifier(torch.nn.Module):
    """PyG's GIN as its authors set it up: batch norms, and a sum read out after every layer."""

    def __init__(self, in_channels: int, width: int, depth: int, classes: int, dropout: float):
        super().__init__()
        self.gnn = GIN(in_channels, width, depth, norm="batch_norm", jk="cat")
        self.head = MLP([width, width, classes], norm=None, dropout=dropout)

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, batch_size: int, **_: Any
    ) -> Tensor:
        return self.head(global_add_pool(self.gnn(x, edge_index), batch, batch_size))


def build(settings: Any, example: Data, classes: int) -> torch.nn.Module:
    shape = (example.num_node_features, settings.hidden, settings.layers, classes)
    if settings.model == "gin":
        return GINClassifier(*shape, settings.dropout)
    options = {"level": "graph", "edge_dim": example.num_edge_features, "dropout": settings.dropout}
    if settings.model == "mpnn":
        return MPNN(*shape, **options)
    return DENSE[settings.model](*shape, k=settings.k, **options)


def ceiling(graphs: list[Data], model: str, k: int) -> tuple[str, float]:
    """The test that bounds the model, and the best accuracy that its colours allow."""
    test = {"lgnn": f"{k}-WL", "fgnn": f"{k}-FWL"}.get(model, "1-WL")
    # GIN does not read arc labels.
    return test, audit(graphs, test, edge_attrs=() if model == "gin" else None).ceiling
