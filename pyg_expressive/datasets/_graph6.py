import os
import re
from collections.abc import Callable

import networkx as nx
from torch_geometric.data import Data, InMemoryDataset

from pyg_expressive._text import data_lines
from pyg_expressive.datasets._convert import undirected_graph

HEADER = re.compile(r"^>>graph6<<\s*", re.IGNORECASE)
FOREIGN_CHARACTER = re.compile(r"[^?-~]")


def parse_graph6(code: str, where: str) -> Data:
    """Decodes one graph. ``where`` starts the message if ``code`` is not graph6."""
    if code.startswith((":", "&", ">>sparse6<<", ">>digraph6<<")):
        raise ValueError(f"{where}: this is sparse6 or digraph6; only graph6 is read")
    # networkx decodes characters below '?' into some graph without complaint.
    if foreign := FOREIGN_CHARACTER.search(code):
        raise ValueError(f"{where}: {foreign.group()!r} is not a graph6 character")
    try:
        graph = nx.from_graph6_bytes(code.encode())
    except (nx.NetworkXError, IndexError):
        raise ValueError(
            f"{where}: not graph6, or cut short: its length does not fit its number of nodes"
        ) from None
    return undirected_graph(graph.edges, len(graph))


def read_graph6(path: str | os.PathLike) -> list[Data]:
    codes = [
        (number, HEADER.sub("", line.split("#")[0].strip())) for number, line in data_lines(path)
    ]
    graphs = [parse_graph6(code, f"{path}: line {number}") for number, code in codes if code]
    if not graphs:
        raise ValueError(f"{path}: holds no graph")
    return graphs


class Graph6Dataset(InMemoryDataset):
    r"""The graphs of a graph6 file, one to a line, without features or labels.

    Any line ends, blank lines, ``#`` comments and ``>>graph6<<`` headers are accepted. The file is
    read into memory, and nothing is written.

    Args:
        path: The file.
        transform: Applied to each graph on access.

    Raises:
        ValueError: If a line is not graph6. The message names the file and the line.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "graphs.g6")
        ...     _ = path.write_text("Bw\nC~\n")
        ...     dataset = Graph6Dataset(path)
        >>> [(graph.num_nodes, graph.num_edges) for graph in dataset]
        [(3, 6), (4, 12)]
    """

    def __init__(self, path: str | os.PathLike, transform: Callable | None = None):
        super().__init__(transform=transform)
        self.data, self.slices = self.collate(read_graph6(path))
