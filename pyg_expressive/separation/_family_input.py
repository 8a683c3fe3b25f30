"""Writes labels as the features that a probe reads best."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_expressive._graph import as_rows

CODE_WIDTH = 4


def recode(graphs: list[Data]) -> list[Data]:
    """Replaces each distinct label by a random vector of moderate size.

    The probe then meets no label that is huge, NaN or within rounding of another, and the sum over
    parallel arcs tells which labels went into it.
    """
    node_codes = _label_codes(graphs, ("x",), "node")
    arc_codes = _label_codes(graphs, ("edge_attr", "edge_weight"), "arc")
    return [
        Data(x, graph.edge_index.cpu(), edge_attr, num_nodes=graph.num_nodes)
        for graph, x, edge_attr in zip(graphs, node_codes, arc_codes, strict=True)
    ]


def with_node_classes(graphs: list[Data], classes: Tensor) -> list[Data]:
    """The graphs with each node labelled by its class."""
    codes = _codes(classes, [graph.num_nodes for graph in graphs])
    return [
        Data(x, graph.edge_index, graph.edge_attr, num_nodes=graph.num_nodes)
        for graph, x in zip(graphs, codes, strict=True)
    ]


def with_pair_classes(graphs: list[Data], classes: Tensor) -> list[Data]:
    """Complete graphs on the same nodes, with each arc labelled by its pair's class."""
    codes = _codes(classes, [graph.num_nodes**2 for graph in graphs])
    return [
        Data(None, all_pairs(graph), edge_attr, num_nodes=graph.num_nodes)
        for graph, edge_attr in zip(graphs, codes, strict=True)
    ]


def all_pairs(graph: Data) -> Tensor:
    return torch.ones(graph.num_nodes, graph.num_nodes, dtype=torch.bool).nonzero().t()


def _label_codes(graphs: list[Data], names: tuple[str, ...], unit: str) -> list[Tensor | None]:
    sizes = [graph.num_nodes if unit == "node" else graph.num_edges for graph in graphs]
    columns = []
    for name in names:
        if name in graphs[0]:
            rows = [as_rows(name, g[name], n, unit) for g, n in zip(graphs, sizes, strict=True)]
            if len({values.size(1) for values in rows}) > 1:
                raise ValueError(f"'{name}' must have the same number of columns in all graphs")
            values = torch.cat([values.to_dense() for values in rows]).cpu()
            columns += [values.nan_to_num(0, torch.inf, -torch.inf), values.isnan()]
    if not any(values.numel() for values in columns):
        return [None] * len(graphs)
    ranks = [values.unique(return_inverse=True)[1] for values in columns]
    return list(_codes(torch.cat(ranks, dim=1).unique(dim=0, return_inverse=True)[1], sizes))


def _codes(classes: Tensor, sizes: list[int]) -> tuple[Tensor, ...]:
    codes = torch.rand(int(classes.max()) + 1, CODE_WIDTH, dtype=torch.float64) * 2 - 1
    return codes[classes].split(sizes)
