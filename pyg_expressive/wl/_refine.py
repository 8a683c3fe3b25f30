"""Runs a test on many graphs at once."""

from collections.abc import Iterable
from dataclasses import dataclass

import networkx as nx
import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset
from tqdm import tqdm

from pyg_expressive._graph import check_integer
from pyg_expressive.wl._colors import color_graph
from pyg_expressive.wl._hashing import hash_multisets, number_by_first_appearance
from pyg_expressive.wl._input import Graphs, join, read_graph, read_graphs, split
from pyg_expressive.wl._labels import Columns, Names, choose_labels
from pyg_expressive.wl._names import WLTest, parse_test
from pyg_expressive.wl._nodes import node_colors
from pyg_expressive.wl._partition import stable_names
from pyg_expressive.wl._tuples import require_tuple_memory


@dataclass(frozen=True, eq=False)
class Coloring:
    """The classes that :func:`refine` found, numbered from 0 by first appearance.

    Attributes:
        graph_class: Each graph's class, ``[num_graphs]``, int64 on the CPU.
        node_class: Each node's class, ``[num_nodes]``, graph after graph. Classes compare across
            graphs.
        rounds: The rounds that were run, including a last one that split nothing. From
            :math:`k = 2` on, graphs are refined one at a time, each until it is stable or all its
            nodes differ, and this is the most that any took.
    """

    graph_class: Tensor
    node_class: Tensor
    rounds: int

    @property
    def num_graph_classes(self) -> int:
        """The number of different values in :attr:`graph_class`."""
        return int(self.graph_class.max()) + 1 if self.graph_class.numel() else 0

    @property
    def num_node_classes(self) -> int:
        """The number of different values in :attr:`node_class`."""
        return int(self.node_class.max()) + 1 if self.node_class.numel() else 0


def refine(
    graphs: Dataset | Data | nx.Graph | Iterable[Data | nx.Graph],
    test: str | WLTest = "1-WL",
    *,
    rounds: int | None = None,
    node_attrs: Names = None,
    edge_attrs: Names = None,
    node_columns: Columns = None,
    edge_columns: Columns = None,
    progress: bool = False,
) -> Coloring:
    r"""Sorts graphs, and their nodes, into the classes that a Weisfeiler-Leman test leaves.

    ``"1-WL"`` starts from each node's label; the other tests start from the isomorphism type of
    each tuple :math:`i \in [n]^k`. A round joins the old colour with

    - ``"1-WL"``: the multiset of (colour, arc label) over the incoming arcs;
    - ``"k-WL"``: for each position :math:`w`, the multiset over :math:`j` of :math:`c(i[w \to j])`;
    - ``"k-FWL"``: the multiset over :math:`j` of :math:`(c(i[1 \to j]), \ldots, c(i[k \to j]))`.

    A graph's class is the multiset of its colours, and a node's is the multiset of the colours of
    the tuples that start with it.

    Args:
        graphs: A dataset, a ``Batch``, one graph, or an iterable of ``Data`` or networkx graphs.
            The nodes of a networkx graph count in the order in which it lists them.
        test: ``"1-WL"``, ``"k-WL"`` or ``"k-FWL"``.
        rounds: The number of rounds; by default, until stable.
        node_attrs: The attributes that label nodes; by default ``x`` where present. ``()`` means
            none. Labels are numbers or strings, and compare by value.
        edge_attrs: The attributes that label arcs; by default ``edge_attr`` and ``edge_weight``
            where present. The values of a sparse adjacency are its ``edge_weight``.
        node_columns: The indices, or a slice, of the columns to keep of the node attributes laid
            side by side; by default all.
        edge_columns: The same for the arc attributes.
        progress: Whether to show a progress bar over the graphs. 1-WL, which takes all graphs in
            one step, shows none.

    Raises:
        MemoryError: If the largest graph's :math:`n^k` tuples cannot fit.

    Example:
        >>> hexagon = nx.cycle_graph(6)
        >>> triangles = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
        >>> refine([hexagon, triangles, nx.path_graph(6)]).graph_class
        tensor([0, 0, 1])
        >>> refine([hexagon, triangles, nx.path_graph(6)], "2-FWL").graph_class
        tensor([0, 1, 2])
        >>> refine(nx.path_graph(5)).node_class
        tensor([0, 1, 2, 1, 0])
    """
    test = parse_test(test)
    rounds = None if rounds is None else check_integer("rounds", rounds, 0)
    nodes = choose_labels("node", node_attrs, node_columns)
    edges = choose_labels("edge", edge_attrs, edge_columns)
    return _refine(read_graphs(graphs, nodes, edges), test, rounds, progress)


def distinguishes(
    g: Data | nx.Graph,
    h: Data | nx.Graph,
    test: str | WLTest = "1-WL",
    *,
    rounds: int | None = None,
    node_attrs: Names = None,
    edge_attrs: Names = None,
    node_columns: Columns = None,
    edge_columns: Columns = None,
) -> bool:
    """Whether a test separates two graphs. If it does, they are not isomorphic.

    The options are those of :func:`refine`.

    Example:
        >>> prism, bipartite = nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)
        >>> [distinguishes(prism, bipartite, test) for test in ("1-WL", "2-WL", "3-WL", "2-FWL")]
        [False, False, True, True]
    """
    test = parse_test(test)
    rounds = None if rounds is None else check_integer("rounds", rounds, 0)
    nodes = choose_labels("node", node_attrs, node_columns)
    edges = choose_labels("edge", edge_attrs, edge_columns)
    pair = [read_graph("g", g, nodes, edges), read_graph("h", h, nodes, edges)]
    for name, graph in zip("gh", pair, strict=True):
        if graph.ptr.size != 2:
            raise ValueError(f"'{name}' must be one graph, got a batch of {graph.ptr.size - 1}")
    return _refine(join(pair), test, rounds, progress=False).num_graph_classes == 2


def _refine(graphs: Graphs, test: WLTest, rounds: int | None, progress: bool) -> Coloring:
    ptr = graphs.ptr
    graph_hashes = np.empty(ptr.size - 1, np.uint64)
    if test.k > 1:
        require_tuple_memory(graphs, test)
        colors, rounds_run = np.empty(ptr[-1], np.uint64), rounds or 0
        indices: Iterable[int] = range(graph_hashes.size)
        if progress:  # Even a disabled bar starts a thread.
            indices = tqdm(indices, desc=test.name, unit="graph", leave=False)
        for g, (graph, _) in zip(indices, split(graphs), strict=True):
            # Not binding the tuples' colours frees them before the next graph starts.
            nodes, graph_hash, count = color_graph(graph, test, rounds)[1:]
            colors[ptr[g] : ptr[g + 1]], graph_hashes[g] = nodes, graph_hash[0]
            rounds_run = max(rounds_run, count)
    elif rounds is None:
        colors, rounds_run = stable_names(graphs)
        hash_multisets(colors, ptr, graph_hashes)
    else:
        (colors, graph_hashes), rounds_run = node_colors(graphs, rounds), rounds
    return Coloring(
        graph_class=torch.from_numpy(number_by_first_appearance(graph_hashes)),
        node_class=torch.from_numpy(number_by_first_appearance(colors)),
        rounds=rounds_run,
    )
