"""Reads the files that ``compare`` takes."""

from pathlib import Path
from xml.etree.ElementTree import ParseError

import networkx as nx
from torch_geometric.utils import to_networkx

from pyg_expressive._cli.edge_list import read_edge_list
from pyg_expressive.datasets import Graph6Dataset

SUFFIXES = {".g6": "graph6", ".graph6": "graph6", ".graphml": "graphml", ".xml": "graphml"}
OTHER_SUFFIXES = (".s6", ".d6", ".gml", ".gexf", ".dot", ".json", ".mtx", ".adjlist", ".xlsx")


def read_graphs(path: Path, file_format: str | None, directed: bool) -> list[nx.Graph]:
    """All graphs of a file, whose format by default follows from its suffix."""
    if file_format is None and path.suffix.lower() in OTHER_SUFFIXES:
        raise ValueError(f"{path}: only graph6, GraphML and edge lists are read, not {path.suffix}")
    file_format = file_format or SUFFIXES.get(path.suffix.lower(), "edgelist")
    if file_format == "graph6":
        return [to_networkx(graph, to_undirected=True) for graph in Graph6Dataset(path)]
    return _read_graphml(path) if file_format == "graphml" else [read_edge_list(path, directed)]


def _read_graphml(path: Path) -> list[nx.Graph]:
    try:
        graphs = list(nx.GraphMLReader()(string=path.read_bytes().lstrip()))
        # networkx's own entry point adds a missing namespace, but reads only the first graph.
        graphs = graphs or [nx.read_graphml(path)]
    except (ParseError, nx.NetworkXError, ValueError, LookupError, TypeError) as error:
        raise ValueError(f"{path}: not valid GraphML: {error}") from None
    for graph in graphs:
        # networkx keeps the declared defaults apart from the nodes and edges that they apply to.
        for unit, records in [("node", graph.nodes.values()), ("edge", graph.edges.values())]:
            for record in records:
                record.update({**graph.graph.get(f"{unit}_default", {}), **record})
    return graphs
