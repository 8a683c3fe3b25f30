"""Reads every accepted form of graph into checked arrays, which the kernels trust."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from torch_geometric.data import Batch, Data

from pyg_expressive._graph import as_index, as_pairs, check_in_range, check_pairs, graph_sizes
from pyg_expressive._graph_list import (
    check_graph,
    data_arcs,
    errors_in,
    named_graphs,
    networkx_arcs,
    networkx_attribute,
)
from pyg_expressive._jit import kernel
from pyg_expressive._memory import require_memory
from pyg_expressive.wl._hashing import Hashes, Indices
from pyg_expressive.wl._labels import LabelChoice, hash_labels


class Graphs(NamedTuple):
    """One or more graphs, with their nodes numbered consecutively."""

    ptr: Indices  # Graph g has the nodes ptr[g] … ptr[g + 1] - 1.
    arcs: Indices  # [2, E], sources above targets.
    node_labels: Hashes
    arc_labels: Hashes


def read_graphs(graphs: Any, nodes: LabelChoice, edges: LabelChoice) -> Graphs:
    """Reads a graph, a batch, or an iterable of them."""
    parts = [read_graph(name, graph, nodes, edges) for name, graph in named_graphs(graphs)]
    return parts[0] if len(parts) == 1 else join(parts)


def read_graphs_with_pairs(
    graphs: Any, nodes: LabelChoice, edges: LabelChoice
) -> tuple[Graphs, Indices]:
    """Also returns the pairs ``[2, P]`` of each ``edge_label_index``, by default the arcs."""
    parts, pairs, offset = [], [np.zeros((2, 0), np.int64)], 0
    for name, graph in named_graphs(graphs):
        part = read_graph(name, graph, nodes, edges)
        num_nodes, queried = part.node_labels.size, part.arcs
        if isinstance(graph, Data) and "edge_label_index" in graph:
            with errors_in(name):
                index = as_pairs("edge_label_index", graph.edge_label_index)
                check_pairs("edge_label_index", index, num_nodes, graph.batch)
            queried = index.numpy(force=True)
        parts.append(part)
        pairs.append(queried + offset)
        offset += num_nodes
    return join(parts), np.concatenate(pairs, axis=1)


def read_graph(name: str, graph: Any, nodes: LabelChoice, edges: LabelChoice) -> Graphs:
    """Reads a ``Data``, a ``Batch`` or a networkx graph; errors begin with ``name``."""
    check_graph(name, graph)
    with errors_in(name):
        if isinstance(graph, Data):
            return _read_data(graph, nodes, edges)
        return _read_networkx(graph, nodes, edges)


@kernel
def in_range(arcs: Indices, num_nodes: int) -> bool:
    outside = 0
    for arc in range(arcs.shape[1]):
        outside += not (0 <= arcs[0, arc] < num_nodes and 0 <= arcs[1, arc] < num_nodes)
    return outside == 0


def _require_linear_memory(num_nodes: int, num_arcs: int) -> None:
    require_memory(200 * num_nodes + 48 * num_arcs, "Refinement", num_nodes=num_nodes, order=1)


def _read_data(data: Data, nodes: LabelChoice, edges: LabelChoice) -> Graphs:
    if isinstance(data, Batch) and "batch" not in data:
        raise ValueError("the batch has no 'batch' vector; set 'num_nodes' on each of its graphs")
    num_nodes, edge_index, attributes = data_arcs(data)
    arcs = np.ascontiguousarray(edge_index.numpy(force=True))
    _require_linear_memory(num_nodes, arcs.shape[1])
    if not in_range(arcs, num_nodes):  # Several times quicker than torch on a small graph.
        check_in_range("edge_index", edge_index, num_nodes)

    if "batch" in attributes:
        batch = as_index("batch", attributes["batch"])
        num_graphs = data.num_graphs if isinstance(data, Batch) else None
        sizes = graph_sizes(batch, num_graphs, num_nodes)
        check_pairs("edge_index", edge_index, num_nodes, batch)
        ptr = _pointers(sizes.numpy(force=True))
    else:
        ptr = np.array((0, num_nodes), np.int64)
    return Graphs(
        ptr,
        arcs,
        hash_labels(nodes, attributes, num_nodes),
        hash_labels(edges, attributes, arcs.shape[1]),
    )


def _read_networkx(graph: nx.Graph, nodes: LabelChoice, edges: LabelChoice) -> Graphs:
    arcs, on_arcs = networkx_arcs(graph)
    return Graphs(
        np.array((0, len(graph)), np.int64),
        np.array(arcs, np.int64),
        _hash_records(nodes, list(graph.nodes.values())),
        _hash_records(edges, on_arcs),
    )


def _hash_records(choice: LabelChoice, records: list[dict[str, Any]]) -> Hashes:
    present = {name for record in records for name in record}
    attributes: dict[str, Any] = dict.fromkeys(present)
    for name in present.intersection(choice.names):
        attributes[name] = networkx_attribute(name, records, choice.unit)
    return hash_labels(choice, attributes, len(records))


def _pointers(sizes: Indices) -> Indices:
    return np.concatenate((np.zeros(1, np.int64), sizes)).cumsum()


def join(parts: Sequence[Graphs]) -> Graphs:
    """The disjoint union."""
    if not parts:
        no_labels = np.zeros(0, np.uint64)
        return Graphs(np.zeros(1, np.int64), np.zeros((2, 0), np.int64), no_labels, no_labels)
    ptr = _pointers(np.concatenate([part.ptr[1:] - part.ptr[:-1] for part in parts]))
    arc_counts = [part.arc_labels.size for part in parts]
    _require_linear_memory(int(ptr[-1]), sum(arc_counts))
    offsets = _pointers(np.array([part.node_labels.size for part in parts], np.int64))
    arcs = np.concatenate([part.arcs for part in parts], axis=1)
    arcs += np.repeat(offsets[:-1], arc_counts)
    return Graphs(
        ptr,
        np.ascontiguousarray(arcs),
        np.concatenate([part.node_labels for part in parts]),
        np.concatenate([part.arc_labels for part in parts]),
    )


def positions_by_graph(ptr: Indices, pairs: Indices) -> Iterator[Indices]:
    """Yields, for each graph, the columns of ``pairs`` that lie in it."""
    owners = np.searchsorted(ptr, pairs[0], side="right") - 1
    order = np.argsort(owners, kind="stable")
    pair_ptr = _pointers(np.bincount(owners, minlength=ptr.size - 1))
    for g in range(ptr.size - 1):
        yield order[pair_ptr[g] : pair_ptr[g + 1]]


def split(graphs: Graphs) -> Iterator[tuple[Graphs, Indices | slice]]:
    """Yields each graph alone, with the positions that its arcs have among all arcs."""
    ptr = graphs.ptr
    if ptr.size == 2:
        yield graphs, slice(None)
        return
    for g, positions in enumerate(positions_by_graph(ptr, graphs.arcs)):
        graph = Graphs(
            ptr[g : g + 2] - ptr[g],
            graphs.arcs.take(positions, axis=1) - ptr[g],
            graphs.node_labels[ptr[g] : ptr[g + 1]],
            graphs.arc_labels[positions],
        )
        yield graph, positions
