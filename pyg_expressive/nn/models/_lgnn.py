from functools import partial
from typing import Any

from pyg_expressive.nn.conv import LGNNConv
from pyg_expressive.nn.models._network import ExpressiveGNN
from pyg_expressive.nn.models._on_tuples import parts_on_tuples, readout_on_tuples
from pyg_expressive.nn.models._options import Options
from pyg_expressive.nn.tuples import TupleLift, bell


class LGNN(ExpressiveGNN):
    r"""A linear (invariant) graph network of order ``k``, which separates what ``k``-WL does.

    It stacks :class:`LGNNConv` on a :class:`TupleLift`, by default with means. The tuples
    :math:`(u, \dots, u)` are read out beside the pooled state. The other options and the call are
    those of :class:`ExpressiveGNN`.

    Args:
        k: The order, at least 2.
        degrees: Whether the tuple :math:`(u, \dots, u)` also gets, through weights of its own, the
            features of :math:`u` and the inverse hyperbolic sine of its in-degree.
        walk_length: Gives each pair its random-walk probabilities of up to so many steps, from
            the arcs of each call: see :class:`TupleLift`. With them the bound is at least 2-FWL.
        log_walks: Whether they are on a logarithmic scale.

    Example:
        >>> import torch
        >>> model = LGNN(5, 16, num_layers=2, out_channels=3, k=3)
        >>> model(torch.ones(3, 5), torch.tensor([[0, 1], [1, 2]])).shape
        torch.Size([3, 3])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int | None = None,
        *,
        k: int = 2,
        degrees: bool = True,
        walk_length: int = 0,
        log_walks: bool = False,
        **options: Any,
    ) -> None:
        shared = Options(in_channels, hidden_channels, num_layers, out_channels, **options)
        shared.aggr = "mean" if shared.aggr is None else shared.aggr
        lift, width = (
            TupleLift(k, walk_length=walk_length, log_walks=log_walks),
            shared.hidden_channels,
        )
        # Bell(30) is past any memory, and larger ones would only be slow to compute.
        shared.require_weights(f"{k}-LGNN", bell(min(2 * lift.k, 30)) + 1)
        conv = partial(LGNNConv, width, width, k, aggr=shared.aggr, act=shared.act)
        readout = readout_on_tuples(shared, lift)
        super().__init__(shared, *parts_on_tuples(shared, lift, conv, readout, degrees))
