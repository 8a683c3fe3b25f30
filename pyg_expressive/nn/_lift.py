import itertools
import math

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj
from torch_geometric.utils import to_dense_adj

from pyg_expressive._graph import check_homogeneous, check_integer, check_pairs, check_tensor
from pyg_expressive.nn._inputs import as_floating, read_arcs, read_layout, read_nodes
from pyg_expressive.nn._layout import TupleLayout


class ExplainableArcs(MessagePassing):
    """Hands arc features through: PyG's explainers mask arcs only inside ``MessagePassing``."""

    def __init__(self) -> None:
        super().__init__(aggr=None)

    def forward(self, features: Tensor, edge_index: Tensor) -> Tensor:
        # propagate_type: (features: Tensor)
        return self.propagate(edge_index, features=features)

    def message(self, features: Tensor) -> Tensor:
        return features

    def aggregate(self, inputs: Tensor) -> Tensor:
        return inputs


class TupleLift(torch.nn.Module):
    r"""The lift :math:`I^k`, which gives each tuple :math:`i \in [n]^k` its isomorphism type.

    The channels are, in this order:

    1. for each position :math:`a`, the features of node :math:`i_a`;
    2. for each :math:`a < b`, whether :math:`i_a = i_b`;
    3. for each :math:`(a, b)` in row-major order, the number of arcs :math:`i_a \to i_b` and then
       the sum of their features. :math:`a = b` gives the self-loops.

    Args:
        k: The order, at least 2.

    Example:
        >>> lift = TupleLift(k=2)
        >>> h, layout = lift(torch.ones(3, 5), torch.tensor([[0, 1], [1, 2]]))
        >>> h.shape, lift.out_channels(5)
        (torch.Size([9, 15]), 15)
    """

    dtype_marker: Tensor

    def __init__(self, k: int = 2) -> None:
        super().__init__()
        self.k = check_integer("k", k, 2)
        self.arcs = ExplainableArcs()
        # Follows .to(), so that input without floating features is lifted to the model's dtype.
        self.register_buffer("dtype_marker", torch.empty(0), persistent=False)

    def out_channels(self, in_channels: int, edge_dim: int | None = 0) -> int:
        """The number of channels for so many node and arc features."""
        in_channels = check_integer("in_channels", in_channels, 0)
        edge_dim = check_integer("edge_dim", edge_dim or 0, 0)
        return self.k * in_channels + math.comb(self.k, 2) + self.k**2 * (1 + edge_dim)

    @torch.compiler.disable
    def forward(
        self,
        x: Tensor | None,
        edge_index: Adj,
        edge_attr: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        *,
        num_nodes: int | None = None,
    ) -> tuple[Tensor, TupleLayout]:
        """Returns the state ``[Σ n^k, out_channels]`` and its layout.

        Args:
            x: Node features ``[N, F]``, or ``None``.
            edge_index: Arcs ``[2, E]``, or a sparse ``adj_t``, whose scalar values say how often
                each arc counts.
            edge_attr: Arc features ``[E, D]``.
            batch: PyG's sorted batch vector. Without it all nodes are **one** graph.
            batch_size: The number of graphs; needed if the last one may have no node.
            num_nodes: The number of nodes, if neither ``x`` nor ``batch`` is given.
        """
        check_homogeneous("x", x)
        arcs = read_arcs(edge_index, edge_attr)
        dtype = next(
            t.dtype
            for t in (x, arcs.features, self.dtype_marker)
            if isinstance(t, Tensor) and t.is_floating_point()
        )
        one = arcs.pairs.new_ones((), dtype=dtype)
        x = read_nodes(x, edge_index, batch, num_nodes, like=one).to(dtype)
        layout = read_layout(x, batch, batch_size)
        check_pairs("edge_index", arcs.pairs, len(x), layout._select(1, ()))

        features = one.expand(arcs.pairs.size(1), 1)
        if arcs.features is not None:
            features = torch.cat([features, arcs.features.to(dtype)], dim=1)
        if arcs.multiplicity is not None:
            features = features * arcs.multiplicity.to(dtype).unsqueeze(1)
        self._require_memory(layout, x, features.size(1))
        adjacency = _densify(self.arcs(features, arcs.pairs), arcs.pairs, layout)
        return self._types(x, adjacency, layout), layout

    @torch.compiler.disable
    def from_dense(self, g: Tensor, mask: Tensor | None = None) -> tuple[Tensor, TupleLayout]:
        """Lifts a graph tensor ``[B, N, N, C]``, which holds node features on its diagonal.

        The ``C`` channels take the place of an arc's count and features, so the state has
        ``out_channels(0, C - 1)`` channels.

        Args:
            g: The graph tensor.
            mask: Which nodes exist: ``[B, N]``, or ``[B, N, N]`` as
                :meth:`TupleLayout.to_dense` gives it.
        """
        check_tensor("g", g)
        if g.dim() != 4 or g.size(1) != g.size(2) or g.size(3) == 0:
            raise ValueError(f"'g' must have shape [B, N, N, channels], got {list(g.shape)}")
        if mask is None:
            mask = g.new_ones(g.shape[:2], dtype=torch.bool)
        check_tensor("mask", mask)
        if mask.dtype != torch.bool or mask.shape not in (g.shape[:2], g.shape[:3]):
            raise ValueError(
                f"'mask' must be a boolean tensor of shape {list(g.shape[:2])}, "
                f"got {mask.dtype} of shape {list(mask.shape)}"
            )
        if mask.dim() == 3:
            mask = mask.diagonal(dim1=1, dim2=2)
        g = as_floating(g, self.dtype_marker.dtype)
        layout = TupleLayout(mask.sum(dim=1))
        x = g.new_zeros(layout.num_nodes, 0)
        self._require_memory(layout, x, g.size(3))
        slots = mask.nonzero()[:, 1][layout.tuples(2)]
        return self._types(x, g[layout._select(2, ()), slots[:, 0], slots[:, 1]], layout), layout

    def _require_memory(self, layout: TupleLayout, x: Tensor, pair_channels: int) -> None:
        # The parts and their concatenation exist at the same time.
        row_bytes = 2 * self.out_channels(x.size(1), pair_channels - 1) * x.element_size()
        layout._require_bytes(layout.num_rows(self.k) * row_bytes, "The lift", self.k)

    def _types(self, x: Tensor, adjacency: Tensor, layout: TupleLayout) -> Tensor:
        k, coordinates = self.k, layout._coordinates(self.k)
        parts = [x.index_select(0, layout._select(k, (a,))) for a in range(k)]
        for a, b in itertools.combinations(range(k), 2):
            parts.append((coordinates[a] == coordinates[b]).to(x.dtype).unsqueeze(1))
        for positions in itertools.product(range(k), repeat=2):
            parts.append(adjacency.index_select(0, layout._select(k, positions)))
        return torch.cat(parts, dim=1)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(k={self.k})"


def _densify(features: Tensor, pairs: Tensor, layout: TupleLayout) -> Tensor:
    """Sums arc features into a state of order 2, a size group at a time so nothing is padded."""
    groups = layout._groups
    if not groups:
        return features
    node_sizes = layout._row_sizes(1).squeeze(1)
    sizes = pairs.new_tensor([group.size for group in groups])
    # Number the nodes from zero within their size group.
    ascending, nodes = node_sizes.sort(stable=True)
    ranks = torch.arange(len(nodes), device=nodes.device) - torch.searchsorted(ascending, ascending)
    renumbered = torch.empty_like(ranks).index_copy_(0, nodes, ranks)

    arc_sizes, order = node_sizes[pairs[0]].sort(stable=True)
    cuts = torch.searchsorted(arc_sizes, sizes[1:]).tolist()
    blocks = []
    for group, group_pairs, group_features, batch in zip(
        groups,
        renumbered[pairs[:, order]].tensor_split(cuts, dim=1),
        features[order].tensor_split(cuts),
        (ranks // ascending).split([group.rows(1) for group in groups]),
        strict=True,
    ):
        dense = to_dense_adj(group_pairs, batch, group_features, batch_size=group.graphs)
        blocks.append(dense.flatten(0, 2))
    return torch.cat(blocks)
