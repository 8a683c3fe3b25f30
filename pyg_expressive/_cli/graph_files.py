"""Reads the files that hold graphs. Each graph's attributes say how it was read."""

from collections.abc import Sequence
from pathlib import Path

import networkx as nx
from networkx.readwrite.graph6 import data_to_n
from torch_geometric.utils import to_networkx

from pyg_expressive._cli.edge_list import read_edge_list
from pyg_expressive._cli.graphml import read_graphml
from pyg_expressive._memory import require_memory
from pyg_expressive._text import data_lines, numbered_lines
from pyg_expressive.datasets import Graph6Dataset
from pyg_expressive.datasets._graph6 import FOREIGN_CHARACTER

SUFFIXES = {
    "graph6": (".g6", ".graph6"),
    "sparse6": (".s6", ".sparse6"),
    "graphml": (".graphml", ".xml"),
    "gml": (".gml",),
}
OTHER_SUFFIXES = (
    *(".d6", ".gexf", ".dot", ".gv", ".json", ".mtx", ".adjlist", ".lgl", ".tgf"),
    *(".xlsx", ".xls", ".zip", ".bz2", ".xz", ".tar", ".tgz"),
)
BYTES_PER_NODE = 500  # Of a networkx graph and its copy.


def format_of(path: Path) -> str | None:
    """The format that a file's suffix names, if any."""
    return next((name for name, own in SUFFIXES.items() if _suffix(path) in own), None)


def read_graphs(
    path: Path,
    file_format: str | None = None,
    directed: bool = False,
    *,
    columns: Sequence[str] | None = None,
    header: bool | None = None,
) -> list[nx.Graph]:
    """All graphs of a file. The options after its format are for edge lists."""
    if file_format is None and _suffix(path) in OTHER_SUFFIXES:
        raise ValueError(
            f"{path}: only graph6, sparse6, GraphML, GML and edge lists are read, "
            f"not {_suffix(path)}"
        )
    file_format = file_format or format_of(path) or "edgelist"
    if file_format == "edgelist":
        if _suffix(path) == ".sif" and columns is None:  # Cytoscape puts the relation between.
            columns = ["1", "3"]
        graphs = [read_edge_list(path, directed, columns=columns, header=header)]
    else:
        graphs = READERS[file_format](path)
    for graph in graphs:
        graph.graph = {"format": file_format, "notes": [], **graph.graph}
    return graphs


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_graph6(path: Path) -> list[nx.Graph]:
    return [to_networkx(graph, to_undirected=True) for graph in Graph6Dataset(path)]


def _read_sparse6(path: Path) -> list[nx.Graph]:
    graphs = []
    for number, line in data_lines(path):
        if not (code := line.split("#")[0].removeprefix(">>sparse6<<").strip()):
            continue
        if not code.startswith(":") or FOREIGN_CHARACTER.search(code[1:]):
            raise ValueError(f"{path}: line {number}: not sparse6: ':', then characters ? to ~")
        try:
            # Nine characters can declare 68 billion nodes.
            n = data_to_n([ord(character) - 63 for character in code[1:9]])[0]
            require_memory(BYTES_PER_NODE * n, f"{path}: line {number}", num_nodes=n, order=1)
            graphs.append(nx.from_sparse6_bytes(code.encode()))
        except IndexError:
            raise ValueError(f"{path}: line {number}: sparse6 that is cut short") from None
    if not graphs:
        raise ValueError(f"{path}: holds no graph")
    return graphs


def _read_gml(path: Path) -> list[nx.Graph]:
    lines = dict(numbered_lines(path))
    try:
        # Labels may be missing or repeated; ids may not.
        graph = nx.parse_gml([lines.get(i + 1, " ") for i in range(max(lines, default=0))], "id")
    except (
        nx.NetworkXError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        hint = (
            "; parallel edges need 'multigraph 1'" if str(error).endswith(") is duplicated") else ""
        )
        raise ValueError(f"{path}: networkx cannot read this as GML: {error}{hint}") from None
    graph.graph = {}
    return [graph]


READERS = {
    "graph6": _read_graph6,
    "sparse6": _read_sparse6,
    "graphml": read_graphml,
    "gml": _read_gml,
}
