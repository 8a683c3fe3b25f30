"""The classifiers, all called as ``model(x, edge_index, edge_attr=, batch=, batch_size=)``."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import GIN, MLP, global_add_pool

from pyg_expressive.nn import FGNN, LGNN, MPNN
from pyg_expressive.separation import audit

KERNEL = "wl-kernel"
MODELS = ("mpnn", "lgnn", "fgnn", "gin", "no-edges", KERNEL)
DENSE = {"lgnn": LGNN, "fgnn": FGNN}


class Baseline(torch.nn.Module):
    """Sums what PyG's GIN, or a perceptron that ignores the edges, makes of each node."""

    def __init__(
        self, in_channels: int, width: int, depth: int, classes: int, dropout: float, edges: bool
    ) -> None:
        super().__init__()
        self.edges = edges
        self.nodes = (
            GIN(in_channels, width, depth, norm="batch_norm", jk="cat")
            if edges
            else MLP([in_channels, *[width] * depth], norm=None, plain_last=False)
        )
        self.head = MLP([width, width, classes], norm=None, dropout=dropout)

    def forward(
        self, x: Tensor, edge_index: Tensor, batch: Tensor, batch_size: int, **_: Any
    ) -> Tensor:
        h = self.nodes(x, edge_index) if self.edges else self.nodes(x)
        return self.head(global_add_pool(h, batch, batch_size))


def build(settings: Any, example: Data, classes: int) -> torch.nn.Module:
    shape = (example.num_node_features, settings.hidden, settings.layers, classes)
    if settings.model in ("gin", "no-edges"):
        return Baseline(*shape, settings.dropout, edges=settings.model == "gin")
    options = {"level": "graph", "edge_dim": example.num_edge_features, "dropout": settings.dropout}
    if settings.model == "mpnn":
        return MPNN(*shape, **options)
    if settings.radius:
        options["radius"] = settings.radius
    return DENSE[settings.model](*shape, k=settings.k, **options)


def _sparse(radius: int | None) -> str:
    return f"@{radius}" if radius else ""


def display_name(settings: dict[str, Any]) -> str:
    model = settings["model"]
    if model in DENSE:
        return f"{settings['k']}-{model.upper()}{_sparse(settings.get('radius'))}"
    return {"no-edges": "No edges", KERNEL: "WL kernel"}.get(model, model.upper())


def ceiling(graphs: list[Data], model: str, k: int, radius: int | None = None) -> tuple[str, float]:
    """The test that bounds the model, and the best accuracy that its colours allow."""
    test = {"lgnn": f"{k}-WL", "fgnn": f"{k}-FWL{_sparse(radius)}"}.get(model, "1-WL")
    reads_arc_labels = model not in ("gin", "no-edges")
    return test, audit(graphs, test, edge_attrs=None if reads_arc_labels else ()).ceiling
