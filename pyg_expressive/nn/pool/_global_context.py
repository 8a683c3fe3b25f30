import torch
from torch import Tensor

from pyg_expressive._graph import as_rows, check_choice
from pyg_expressive.nn.ops import READOUT_AGGRS, reduce_to_order
from pyg_expressive.nn.tuples import Layout, read_layout


class GlobalContext(torch.nn.Module):
    r"""Shows each node its whole graph: :math:`\mathrm{Id} + \lambda S^1`.

    .. math:: h'_i = h_i + \lambda \sum_j h_j

    With it an MPNN separates nodes as 2-WL does, also those whose graphs differ only in
    components that no message reaches. The learnable :math:`\lambda` is ``weight``.

    Args:
        aggr: As for :class:`GraphReadout`.
    """

    def __init__(self, aggr: str = "sum") -> None:
        super().__init__()
        check_choice("aggr", aggr, READOUT_AGGRS)
        self.aggr = aggr
        self.weight = torch.nn.Parameter(torch.empty(1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        # At zero an untrained model would not see the graph at all.
        torch.nn.init.constant_(self.weight, 0.25)

    def forward(
        self, x: Tensor, batch: Tensor | Layout | None = None, batch_size: int | None = None
    ) -> Tensor:
        """Maps ``[N, C]`` to ``[N, C]``. Without ``batch`` all nodes are one graph."""
        x = as_rows("x", x, None, "node")
        layout = read_layout(x, batch, batch_size)
        pooled = reduce_to_order(x, layout, 1, 0, self.aggr)
        return x + (self.weight * pooled).index_select(0, layout.select(1, ()))

    def extra_repr(self) -> str:
        return f"aggr={self.aggr!r}"
