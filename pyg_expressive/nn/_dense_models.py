from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from pyg_expressive._graph import check_integer
from pyg_expressive.nn._fgnn_conv import FGNNConv
from pyg_expressive.nn._lgnn_conv import LGNNConv
from pyg_expressive.nn._lift import TupleLift
from pyg_expressive.nn._model import ExpressiveGNN, Graphs
from pyg_expressive.nn._reduce import reduce_to_order


class _DenseGNN(ExpressiveGNN):
    # At least so many tensors of the state's size stay alive for each layer until backward.
    _states_kept = 4

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        k: int = 2,
        **options: Any,
    ) -> None:
        self.k = check_integer("k", k, 2)
        super().__init__(in_channels, hidden_channels, num_layers, out_channels, **options)

    def _init_ends(self) -> tuple[int, int]:
        self.lift = TupleLift(self.k)
        lazy = -1 in (self.in_channels, self.edge_dim)
        lifted = -1 if lazy else self.lift.out_channels(self.in_channels, self.edge_dim)
        return lifted, self.hidden_channels * (3 if self.level == "edge" else 2)

    @torch.compiler.disable
    def _initial_state(self, graphs: Graphs) -> Tensor:
        layout, states = graphs.layout, self._states_kept
        if torch.is_grad_enabled():
            states += (self.num_layers - 1) * (1 if self.checkpoint else states)
        state_bytes = layout.num_rows(self.k) * self.hidden_channels * graphs.x.element_size()
        layout._require_bytes(states * state_bytes, f"A {self.k}-{type(self).__name__}", self.k)
        batch = layout._select(1, ())
        return self.lift(graphs.x, graphs.edge_index, graphs.edge_attr, batch, layout.num_graphs)[0]

    def _convolve(self, conv: Module, h: Tensor, graphs: Graphs) -> Tensor:
        return conv(h, graphs.layout)

    @torch.compiler.disable
    def _read_out(self, h: Tensor, graphs: Graphs) -> Tensor:
        # The diagonal is read apart: in a mean over all tuples it would fade as graphs grow.
        layout, k = graphs.layout, self.k
        diagonal = h.index_select(0, layout._select(1, (0,) * k))
        if self.level == "edge":
            pairs = reduce_to_order(h, layout, k, 2, self.readout)
            pairs = pairs.index_select(0, layout._locate_pairs(graphs.queries))
            return torch.cat([pairs, *(diagonal[nodes] for nodes in graphs.queries)], dim=1)
        nodes = torch.cat([reduce_to_order(h, layout, k, 1, self.readout), diagonal], dim=1)
        return reduce_to_order(nodes, layout, 1, int(self.level == "node"), self.readout)


class LGNN(_DenseGNN):
    r"""A linear (invariant) graph network of order ``k``, which separates what ``k``-WL does.

    It stacks :class:`LGNNConv` on a :class:`TupleLift`, by default with means. The tuples
    :math:`(u, \dots, u)` are read out beside the pooled state. The other options and the call are
    those of :class:`ExpressiveGNN`.

    Example:
        >>> model = LGNN(5, 16, num_layers=2, out_channels=3, k=3)
        >>> model(torch.ones(4, 5), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([4, 3])
    """

    _default_aggr = "mean"

    def _init_conv(self, act: Module) -> Module:
        return LGNNConv(self.hidden_channels, self.hidden_channels, self.k, aggr=self.aggr, act=act)


class FGNN(_DenseGNN):
    r"""A folklore graph network of order ``k``, which separates what ``(k + 1)``-WL does.

    It stacks :class:`FGNNConv` on a :class:`TupleLift`, by default with the product divided by
    :math:`\sqrt{n}`. The tuples :math:`(u, \dots, u)` are read out beside the pooled state. The
    other options and the call are those of :class:`ExpressiveGNN`.

    Example:
        >>> model = FGNN(0, 16, num_layers=2, out_channels=3, level="graph")
        >>> model(None, torch.tensor([[0, 2], [1, 3]]), batch=torch.tensor([0, 0, 1, 1])).shape
        torch.Size([2, 3])
    """

    _default_aggr = "sqrt"

    def _init_conv(self, act: Module) -> Module:
        return FGNNConv(self.hidden_channels, self.hidden_channels, self.k, aggr=self.aggr, act=act)
