"""Calls any PyG model on a list of graphs, and relabels graphs."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.nn import Sequential

from pyg_expressive._graph import check_pairs
from pyg_expressive._graph_list import (
    data_arcs,
    errors_in,
    networkx_arcs,
    networkx_attribute,
    unbatched,
)

UNITS = {"graph": "graph", "node": "node", "edge": "arc"}


def as_graph_list(graphs: Any) -> list[Data]:
    """:func:`unbatched`, with each graph checked and in the form that a model takes."""
    checked = []
    for position, graph in enumerate(unbatched(graphs)):
        with errors_in(f"graphs[{position}]"):
            checked.append(_checked(graph))
    _align_attributes(checked)
    return checked


def _align_attributes(graphs: list[Data]) -> None:
    """Gives all graphs the same attributes. A graph with no node or arc may lack their features."""
    examples = {key: value for graph in graphs for key, value in graph.items()}
    for position, graph in enumerate(graphs):
        empty = {"x": graph.num_nodes == 0}
        empty["edge_attr"] = empty["edge_weight"] = graph.edge_index.size(1) == 0
        for key in examples.keys() - graph.keys():
            if not empty.get(key):
                raise ValueError(f"'graphs[{position}]' has no {key!r}, but other graphs do")
            graph[key] = examples[key][:0]


def _checked(graph: Data | nx.Graph) -> Data:
    if isinstance(graph, nx.Graph):
        return _from_networkx(graph)
    if "batch" in graph:
        raise ValueError("it has a 'batch' vector; pass a 'Batch' or its graphs")
    num_nodes, edge_index, attributes = data_arcs(graph)
    check_pairs("edge_index", edge_index, num_nodes)
    read = {"num_nodes": num_nodes, "edge_index": edge_index, "adj_t": None}
    return copy.copy(graph).update(attributes | read)


def _from_networkx(graph: nx.Graph) -> Data:
    """Keeps the attributes that the tests read by default; PyG's converter would keep all."""
    arcs, on_arcs = networkx_arcs(graph)
    data = Data(edge_index=torch.tensor(arcs, dtype=torch.long), num_nodes=len(graph))
    on_nodes = list(graph.nodes.values())
    for name, records in [("x", on_nodes), ("edge_attr", on_arcs), ("edge_weight", on_arcs)]:
        if any(name in record for record in records):
            try:
                values = networkx_attribute(name, records, "item")
                data[name] = torch.from_numpy(np.array(values))
            except (TypeError, ValueError):
                raise ValueError(
                    f"a network needs the networkx attribute {name!r} to be numbers of one shape, "
                    f"and present everywhere"
                ) from None
    return data


def relabel(graph: Data, generator: torch.Generator) -> tuple[Data, dict[str, Tensor]]:
    """Shuffles the nodes and the arcs.

    Also returns, for each level, the rows of an output on the copy in the original's order.
    """
    nodes = torch.randperm(graph.num_nodes, generator=generator)
    arcs = torch.randperm(graph.edge_index.size(1), generator=generator)
    new_name = nodes.argsort()
    shuffled = copy.copy(graph)
    for key, value in graph.items():
        if not isinstance(value, Tensor):
            continue
        if key == "edge_index":
            shuffled[key] = new_name.to(value.device)[value[:, arcs]]
        elif key == "edge_label_index":
            shuffled[key] = new_name.to(value.device)[value]
        elif key == "graph_attr":
            continue
        elif key in ("edge_attr", "edge_weight") or (key != "x" and graph.is_edge_attr(key)):
            shuffled[key] = value[arcs]
        elif key == "x" or graph.is_node_attr(key):
            shuffled[key] = value[nodes]
    # Rows for the pairs of `edge_label_index` stay where they are.
    pairs = (
        torch.arange(count_rows(graph, "edge")) if "edge_label_index" in graph else arcs.argsort()
    )
    return shuffled, {"graph": torch.zeros(1, dtype=torch.long), "node": new_name, "edge": pairs}


def count_rows(graph: Data, level: str) -> int:
    if level == "edge":
        return graph.get("edge_label_index", graph.edge_index).size(1)
    return graph.num_nodes if level == "node" else 1


class Caller:
    """Calls ``model(x, edge_index)`` with the further arguments that it names, or ``model(data)``.

    A norm or a pooling, which takes ``x`` alone or then ``batch``, gets no ``edge_index``.

    Args:
        model: A module or a function.
        dtype: What real features are cast to, if anything.
    """

    def __init__(self, model: Callable, dtype: torch.dtype | None):
        self.model, self.dtype = model, dtype
        self.names, self.required, self.takes_any = _parameters(model)
        self.takes_arcs = "edge_index" in self.names or self.names[:2] not in (
            ["x"],
            ["x", "batch"],
        )
        self.takes_data = (
            self.takes_arcs and len(self.required) == 1 and "edge_index" not in self.names
        )
        #: Whether it can tell the graphs of a batch apart. If not, it may merge them.
        self.takes_batch = self.takes_data or "batch" in self.names
        weights = model.parameters() if isinstance(model, torch.nn.Module) else ()
        self.device = next((weight.device for weight in weights), None)

    def __call__(self, graphs: Sequence[Data]) -> Tensor:
        batch = Batch.from_data_list(list(graphs)).apply(self._convert)
        if batch.x is None and getattr(self.model, "in_channels", None) != 0:
            batch.x = batch.edge_index.new_ones(batch.num_nodes, 1, dtype=self.dtype or torch.float)
        if self.takes_data:
            out = self.model(batch)
        else:
            known = {**batch.to_dict(), "batch_size": len(graphs)}
            inputs = (batch.x, batch.edge_index) if self.takes_arcs else (batch.x,)
            names = self.names[len(inputs) :]
            if self.takes_any:
                names += [name for name in ("batch", "edge_attr") if name not in self.names]
            extras = {n: known.get(n) for n in names if n in known or n in self.required}
            out = self.model(*inputs, **extras)
        if not isinstance(out, Tensor):
            raise TypeError(f"The model must return a tensor, got {type(out).__name__}")
        return out

    def rows(self, graphs: Sequence[Data], level: str) -> Tensor:
        """The output as a matrix, with a row for each graph, node or arc."""
        out = self(graphs)
        expected = sum(count_rows(graph, level) for graph in graphs)
        if level == "graph" and len(graphs) == 1 and out.dim() == 0:
            out = out.unsqueeze(0)
        if out.dim() == 0 or out.size(0) != expected:
            per_node = level == "graph" and out.shape[:1] == (sum(g.num_nodes for g in graphs),)
            advice = ""
            if level == "graph" and graphs[-1].num_nodes == 0:
                advice = ". The last graph has no node: give the pooling 'batch_size'"
            elif per_node:
                advice = ". That is a row for each node: add a pooling, or work at node level"
            raise ValueError(
                f"The model must return a row for each {UNITS[level]}, {expected} here, "
                f"but its output has shape {list(out.shape)}{advice}"
            )
        return out.unsqueeze(1) if out.dim() == 1 else out.flatten(1)

    def _convert(self, value: Tensor) -> Tensor:
        return value.to(self.device, self.dtype if value.is_floating_point() else None)


def _parameters(model: Callable) -> tuple[list[str], list[str], bool]:
    """The names of all parameters, those without a default, and whether it has ``**kwargs``."""
    if isinstance(model, Sequential):
        names = list(model.signature.param_dict)
        return names, names, False
    signature = inspect.signature(model.forward if isinstance(model, torch.nn.Module) else model)
    named = [
        parameter
        for parameter in signature.parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]
    takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
    return [p.name for p in named], [p.name for p in named if p.default is p.empty], takes_any
