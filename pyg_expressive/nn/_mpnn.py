import torch
from torch import Tensor
from torch.nn import Module

from pyg_expressive.nn._global_context import GlobalContext
from pyg_expressive.nn._model import ExpressiveGNN, Graphs
from pyg_expressive.nn._modules import mlp
from pyg_expressive.nn._mpnn_conv import MPNNConv, keeps_width


class MPNN(ExpressiveGNN):
    r"""A message passing network, which separates graphs and nodes as 2-WL does.

    It stacks :class:`MPNNConv`, by default with sums. A graph is read out by pooling its nodes,
    a node after :class:`GlobalContext`, and a pair as its two nodes side by side. The options and
    the call are those of :class:`ExpressiveGNN`.

    Example:
        >>> model = MPNN(5, 16, num_layers=2, out_channels=3, level="edge")
        >>> model(torch.ones(3, 5), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([2, 3])
    """

    _default_aggr = "sum"

    def _init_ends(self) -> tuple[int, int]:
        self.context = None if self.level == "graph" else GlobalContext(self.readout[0])
        return self.in_channels or 1, self.hidden_channels * (2 if self.level == "edge" else 1)

    def _init_conv(self, act: Module) -> Module:
        width = self.hidden_channels
        update_nn = mlp(2 * width if keeps_width(self.aggr) else -1, width, width, act)
        return MPNNConv(
            width, width, edge_dim=self.edge_dim, update_nn=update_nn, aggr=self.aggr, act=act
        )

    def _embed(self, graphs: Graphs) -> Tensor:
        return self.embedding(graphs.x if graphs.x.size(1) else graphs.x.new_ones(len(graphs.x), 1))

    def _convolve(self, conv: Module, h: Tensor, graphs: Graphs) -> Tensor:
        return conv(h, graphs.edge_index, graphs.edge_attr)

    def _read_out(self, h: Tensor, graphs: Graphs) -> Tensor:
        h = h if self.context is None else self.context(h, graphs.layout)
        if self.level == "edge":
            return torch.cat([h.index_select(0, nodes) for nodes in graphs.queries], dim=1)
        return h
