"""A short way from a node to its tuples, where the folklore product alone takes two layers."""

from torch import Tensor
from torch.nn import LayerNorm, Module

from pyg_expressive.nn._modules import mlp, reset_children
from pyg_expressive.nn.models._readout import read_nodes
from pyg_expressive.nn.ops import spread
from pyg_expressive.nn.tuples import Layout, Link


class NodeRelay(Module):
    """Pools each node's tuples, and gives each tuple one term from the node at each position."""

    def __init__(self, channels: int, k: int, aggr: str, act: Module) -> None:
        super().__init__()
        self.k, self.aggr = k, aggr
        self.nn = mlp(2 * channels, channels, k * channels, act)
        self.norm = LayerNorm(k * channels)

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(self, h: Tensor, layout: Layout, dropout: Module) -> Tensor:
        k = self.k
        terms = dropout(self.norm(self.nn(read_nodes(h, layout, k, self.aggr))))
        links = [
            Link(layout.num_rows(k), layout.num_rows(1), layout.select(k, (position,)), None)
            for position in range(k)
        ]
        return spread(h, terms.to(h.dtype).chunk(k, dim=1), links)
