from torch import Tensor

from pyg_expressive._graph import as_rows, check_choice, check_integer
from pyg_expressive.nn.ops import READOUT_AGGRS, read_pairs_of, reduce_to_order
from pyg_expressive.nn.tuples import Layout, TupleModule, check_state, read_layout, read_queries


class _Readout(TupleModule):
    _lowest_order = 1

    def __init__(self, k: int = 2, aggr: str = "sum") -> None:
        super().__init__()
        check_choice("aggr", aggr, READOUT_AGGRS)
        self.k = check_integer("k", k, self._lowest_order)
        self.aggr = aggr

    def extra_repr(self) -> str:
        return f"k={self.k}, aggr={self.aggr!r}"


class GraphReadout(_Readout):
    r"""The invariant readout :math:`S^k(h) = \sum_{i \in [n]^k} h_i`: one row for each graph.

    Args:
        k: The order of the state.
        aggr: ``"sum"``, ``"mean"``, ``"max"``, or ``"sqrt"`` for the sum over the square root of
            the number of terms. A graph with no node reads as zero.

    Example:
        >>> import torch
        >>> from pyg_expressive.nn import TupleLayout
        >>> GraphReadout(2)(torch.ones(13, 1), TupleLayout([3, 2])).tolist()
        [[9.0], [4.0]]
    """

    def forward(
        self, h: Tensor, layout: Layout | Tensor | None, batch_size: int | None = None
    ) -> Tensor:
        """Maps ``[rows, C]`` to ``[B, C]``.

        At ``k=1``, ``layout`` may be PyG's batch vector, with ``batch_size``, or ``None`` for
        one graph.
        """
        if self.k == 1:
            layout = read_layout(as_rows("h", h, None, "node"), layout, batch_size)
        check_state(h, layout, self.k)  # type: ignore[arg-type]
        return reduce_to_order(h, layout, self.k, 0, self.aggr)  # type: ignore[arg-type]


class NodeReadout(_Readout):
    r"""The equivariant readout :math:`S^k_1(h)_u = \sum_{i : i_1 = u} h_i`: one row for each node.

    Args:
        k: The order of the state.
        aggr: As for :class:`GraphReadout`.
    """

    def forward(self, h: Tensor, layout: Layout) -> Tensor:
        """Maps ``[rows, C]`` to ``[N, C]``, in PyG's node order."""
        check_state(h, layout, self.k)
        return reduce_to_order(h, layout, self.k, 1, self.aggr)


class PairReadout(_Readout):
    r"""The readout :math:`\sum_{i : i_1 = u, i_2 = v} h_i` for chosen node pairs :math:`(u, v)`.

    On a sparse layout, a pair that is not near reads as zero.

    Args:
        k: The order of the state, at least 2.
        aggr: As for :class:`GraphReadout`.
    """

    _lowest_order = 2

    def forward(self, h: Tensor, layout: Layout, index: Tensor) -> Tensor:
        """Maps ``[rows, C]`` to ``[P, C]``; ``index`` ``[2, P]`` pairs any nodes of one graph."""
        check_state(h, layout, self.k)
        index = read_queries("index", index, layout)
        return read_pairs_of(reduce_to_order(h, layout, self.k, 2, self.aggr), layout, index)
