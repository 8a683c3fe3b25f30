from collections.abc import Callable

import torch
from torch import Tensor
from torch_geometric.typing import Adj

from pyg_expressive.nn._lift import TupleLift
from pyg_expressive.nn._modules import apply_to_state, as_module, reset_children
from pyg_expressive.nn._readout import NodeReadout


class Lifted(torch.nn.Module):
    r"""Lets dense layers stand where a ``GINConv`` stood: :math:`S^k_1 \circ` layers
    :math:`\circ\, I^k`, from node features to node features.

    Args:
        *layers: Dense layers, which set :math:`k`, and row-wise modules between them. Give the
            first ``in_channels=-1`` to save counting the lift's channels. A module that takes
            ``batch``, as PyG's per-graph norms do, gets each row's graph.
        aggr: The readout: ``"sum"``, ``"mean"``, ``"sqrt"`` or ``"max"``.

    Example:
        >>> from pyg_expressive.nn import FGNNConv
        >>> block = Lifted(FGNNConv(-1, 16), torch.nn.ReLU(), FGNNConv(16, 8))
        >>> block(torch.ones(3, 5), torch.tensor([[0, 1], [1, 2]]), batch=None).shape
        torch.Size([3, 8])
    """

    def __init__(self, *layers: Callable[..., Tensor], aggr: str = "sum") -> None:
        super().__init__()
        modules = [as_module("layers", layer) for layer in layers]
        orders = [getattr(m, "in_order", getattr(m, "k", None)) for m in modules]
        first = next((order for order in orders if order is not None), None)
        if first is None:
            raise ValueError("'layers' must hold a dense layer, such as FGNNConv or LGNNConv")
        self.k = order = first
        self._orders = []
        for module, needed in zip(modules, orders, strict=True):
            if needed not in (None, order):
                raise ValueError(f"'layers' mix orders: {module} follows a state of order {order}")
            self._orders.append(order)
            order = getattr(module, "out_order", order)
        if order == 0:
            raise ValueError("'layers' end at order 0, which has no row for each node")
        self.lift = TupleLift(self.k)
        self.layers = torch.nn.ModuleList(modules)
        self.readout = NodeReadout(order, aggr)

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(
        self,
        x: Tensor | None,
        edge_index: Adj,
        batch: Tensor | None,
        edge_attr: Tensor | None = None,
        batch_size: int | None = None,
        *,
        num_nodes: int | None = None,
    ) -> Tensor:
        """Maps ``[N, F]`` to ``[N, C]``, with the arguments of :class:`TupleLift`.

        ``batch`` has no default because forgetting it would merge a batch into one graph; pass
        ``None`` for a single graph.
        """
        h, layout = self.lift(x, edge_index, edge_attr, batch, batch_size, num_nodes=num_nodes)
        if (expected := getattr(self.layers[0], "in_channels", -1)) not in (-1, h.size(1)):
            raise ValueError(
                f"The lift gives {h.size(1)} channels, but the first layer has "
                f"in_channels={expected}; give it in_channels=-1"
            )
        for layer, order in zip(self.layers, self._orders, strict=True):
            h = apply_to_state(layer, h, layout, order)
        return self.readout(h, layout)
