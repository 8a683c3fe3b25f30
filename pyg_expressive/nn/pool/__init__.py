"""From a state to a row for each graph, node or pair."""

from pyg_expressive.nn.pool._global_context import GlobalContext
from pyg_expressive.nn.pool._readout import GraphReadout, NodeReadout, PairReadout

__all__ = ["GlobalContext", "GraphReadout", "NodeReadout", "PairReadout"]
