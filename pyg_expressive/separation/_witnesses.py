"""Small pairs of graphs that show every difference between two tests of the ladder."""

import networkx as nx
from torch_geometric.data import Data

from pyg_expressive._harness.graphs import as_graph_list
from pyg_expressive.datasets import cfi_pair, rook_graph, shrikhande_graph

#: None comes after a test that is stronger.
LADDER = (
    "1-WL",
    "distance-WL",
    "subgraph-WL",
    "local-2-WL",
    "local-2-FWL",
    "2-FWL@1",
    "2-FWL@2",
    "2-FWL@3",
    "2-FWL",
    "3-FWL",
)

# The bases of CFI pairs. Each edge is two digits.
_BASES = {
    "house": "01 03 04 12 23 34",
    "bridged triangles": "01 02 03 12 34 35 45",
    "diamond and triangle": "04 05 12 13 14 23 24 45",
    "3-sun": "01 02 04 05 12 13 14 34 45",
    "ring of squares": "04 06 07 08 13 14 15 17 23 25 26 28",
}


def witness_pairs() -> dict[str, tuple[Data, Data]]:
    """Non-isomorphic simple graphs without features, by name, the plainest first.

    1-WL separates the first three within two rounds, so that a shallow network can equal it.
    """
    pairs = {
        "C3 vs C6": (nx.cycle_graph(3), nx.cycle_graph(6)),
        "path vs star": (nx.path_graph(4), nx.star_graph(3)),
        "two forks": (_graph("01 12 23 34 15"), _graph("01 12 23 34 25")),
        "C6 vs 2 C3": _cycles(3),
        "prism vs K3,3": (nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)),
        "C8 vs 2 C4": _cycles(4),
        "decalin vs bicyclopentyl": (
            _graph("01 12 23 34 45 50 56 67 78 89 90"),
            _graph("01 12 23 34 40 05 56 67 78 89 95"),
        ),
        "C14 vs 2 C7": _cycles(7),
        "C20 vs 2 C10": _cycles(10),
        **{f"CFI({name})": cfi_pair(_graph(edges)) for name, edges in _BASES.items()},
        "rook vs Shrikhande": (rook_graph(), shrikhande_graph()),
        "CFI(K5)": cfi_pair(nx.complete_graph(5)),
    }
    return {name: (as_graph_list(g)[0], as_graph_list(h)[0]) for name, (g, h) in pairs.items()}


def _graph(edges: str) -> nx.Graph:
    return nx.Graph((int(u), int(v)) for u, v in edges.split())  # type: ignore[str-unpack]


def _cycles(n: int) -> tuple[nx.Graph, nx.Graph]:
    return nx.cycle_graph(2 * n), nx.disjoint_union(nx.cycle_graph(n), nx.cycle_graph(n))
