"""A dataset as ``audit`` read it."""

from dataclasses import dataclass, field

import networkx as nx
from torch import Tensor
from torch_geometric.data import Data


@dataclass
class GraphSet:
    graphs: list[Data] | list[nx.Graph]
    file_format: str
    directed: bool = False
    targets: Tensor | None = None
    task: str | None = None
    #: What each file of a folder was read as, and why the others were not read.
    read: dict[str, str] = field(default_factory=dict)
    unread: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
