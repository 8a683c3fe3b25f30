import math
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear
from torch_geometric.typing import Adj

from pyg_expressive._graph import check_integer, check_tensor
from pyg_expressive._near import Nearness, Walks
from pyg_expressive.nn._modes import NO_EXPORT, is_unobserved, refuse_export
from pyg_expressive.nn._modules import plain_linear, size_lazy_linear
from pyg_expressive.nn._stored import Stored
from pyg_expressive.nn.tuples._checks import as_floating
from pyg_expressive.nn.tuples._dense import TupleLayout
from pyg_expressive.nn.tuples._explain import ExplainableArcs
from pyg_expressive.nn.tuples._input import Graphs, read_graphs
from pyg_expressive.nn.tuples._layout import Layout
from pyg_expressive.nn.tuples._neighbours import Neighbours
from pyg_expressive.nn.tuples._sparse_layout import SparseTupleLayout
from pyg_expressive.nn.tuples._types import at_all_positions, equalities, structure


class Columns(NamedTuple):
    """Views of a matrix whose columns are the lift's channels."""

    nodes: Tensor  # [rows, k, F]
    structure: Tensor  # [rows, all other channels], of which the next two are parts.
    arc_features: Tensor  # [rows, k², D]
    pair_features: Tensor  # [rows, k², P]


class TupleLift(Stored):
    r"""The lift :math:`I^k`, which gives each tuple :math:`i \in [n]^k` its isomorphism type.

    The channels are, in this order:

    1. for each position :math:`a`, the features of node :math:`i_a`;
    2. for each :math:`a < b`, whether :math:`i_a = i_b`;
    3. for each :math:`(a, b)` in row-major order, the number of arcs :math:`i_a \to i_b` and then
       the sum of their features. :math:`a = b` gives the self-loops;
    4. for each :math:`(a, b)` in row-major order, the ``pair_attr`` of :math:`(i_a, i_b)`, and then
       its random walks;
    5. with a radius, for each :math:`a < b`, the hops between :math:`i_a` and :math:`i_b`, one-hot
       from 0 to the radius and with one more class for a listed pair that is further.

    Args:
        k: The order, at least 2.
        radius: If given, only the tuples whose nodes are pairwise near get a row: see
            :class:`SparseTupleLayout`.
        max_degree: With a radius, makes a node of more distinct neighbours a hub. Hops and walks
            may start or end at a hub but never pass through it, so it brings rows in proportion to
            its degree, and not to the square of that.
        walk_length: Gives each kept pair :math:`(u, v)` the chances that a random walk from
            :math:`u` is at :math:`v` after 1, 2, … so many steps, along the arcs of the call. They
            are those of :class:`~pyg_expressive.transforms.AddPairFeatures`. An entry of a sparse
            ``adj_t`` is one arc to them, whatever its value.
        log_walks: Gives each such chance :math:`p` as :math:`\log(1 + 300p)`.

    Example:
        >>> lift = TupleLift(k=2)
        >>> h, layout = lift(torch.ones(3, 5), torch.tensor([[0, 1], [1, 2]]))
        >>> h.shape, lift.out_channels(5)
        (torch.Size([9, 15]), 15)
    """

    dtype_marker: Tensor

    def __init__(
        self,
        k: int = 2,
        *,
        radius: int | None = None,
        max_degree: int | None = None,
        walk_length: int = 0,
        log_walks: bool = False,
    ) -> None:
        super().__init__()
        self.k = check_integer("k", k, 2)
        self.nearness = Nearness.of(radius, max_degree)
        self.walks = Walks.of(walk_length, log_walks)
        self.arcs = ExplainableArcs()
        # Follows .to(), so that input without floating features is lifted to the model's dtype.
        self.register_buffer("dtype_marker", torch.empty(0), persistent=False)

    @property
    def radius(self) -> int | None:
        """The radius, if the lift is sparse."""
        return None if self.nearness is None else self.nearness.radius

    @property
    def max_degree(self) -> int | None:
        """The most neighbours of a node that hops and walks pass through, if that is limited."""
        return None if self.nearness is None else self.nearness.max_degree

    def out_channels(
        self, in_channels: int, edge_dim: int | None = 0, pair_dim: int | None = 0
    ) -> int:
        """The number of channels for so many node, arc and pair features."""
        in_channels = check_integer("in_channels", in_channels, 0)
        edge_dim = check_integer("edge_dim", edge_dim or 0, 0)
        pair_dim = check_integer("pair_dim", pair_dim or 0, 0) + self.walks.length
        k, hops = self.k, 0 if self.nearness is None else self.nearness.num_hop_classes
        return k * in_channels + math.comb(k, 2) * (1 + hops) + k**2 * (1 + edge_dim + pair_dim)

    @torch.compiler.disable(reason=NO_EXPORT)
    def forward(
        self,
        x: Tensor | None,
        edge_index: Adj,
        edge_attr: Tensor | None = None,
        batch: Tensor | Layout | None = None,
        batch_size: int | None = None,
        *,
        num_nodes: int | None = None,
        pair_index: Tensor | None = None,
        pair_attr: Tensor | None = None,
    ) -> tuple[Tensor, Layout]:
        """Returns the state ``[rows, out_channels]`` and its layout.

        Args:
            x: Node features ``[N, F]``, or ``None``.
            edge_index: Arcs ``[2, E]``, or a sparse ``adj_t``, whose scalar values say how often
                each arc counts.
            edge_attr: Arc features ``[E, D]``.
            batch: PyG's sorted batch vector, or what :meth:`layout` made of it. Without it all
                nodes are **one** graph.
            batch_size: The number of graphs; needed if the last one may have no node.
            num_nodes: The number of nodes, if neither ``x`` nor ``batch`` is given.
            pair_index: Ordered pairs of nodes ``[2, P]``. They are not arcs, and add to no hop
                distance; with a radius they are near.
            pair_attr: Their features ``[P, D]``. Other pairs have zeros, and repeats are summed.
        """
        graphs = self.read(
            x, edge_index, edge_attr=edge_attr, batch=batch, batch_size=batch_size,
            num_nodes=num_nodes, pair_index=pair_index, pair_attr=pair_attr,
        )  # fmt: skip
        h = self._types(graphs)
        self.arcs.show(h, graphs.layout, self.k)
        return h, graphs.layout

    @torch.compiler.disable
    def layout(
        self,
        edge_index: Adj,
        batch: Tensor | None,
        batch_size: int | None = None,
        *,
        num_nodes: int | None = None,
        pair_index: Tensor | None = None,
    ) -> Layout:
        """The layout of :meth:`forward` alone, to be made ahead of time, as in a loader's worker.

        A lift, :class:`Lifted` or model of the same ``k``, ``radius`` and ``max_degree`` takes it
        in place of ``batch``, and checks that it was made from the same arcs and pairs. Pass
        ``batch=None`` and ``num_nodes`` for a single graph.

        Example:
            >>> lift, arcs = TupleLift(radius=1), torch.tensor([[0, 2], [1, 3]])
            >>> layout = lift.layout(arcs, torch.tensor([0, 0, 1, 1]))
            >>> lift(torch.ones(4, 1), arcs, batch=layout)[1] is layout
            True
        """
        graphs = read_graphs(
            None, edge_index, batch=batch, batch_size=batch_size, num_nodes=num_nodes,
            pair_index=pair_index, dtype=torch.float32, is_local=self.nearness is not None,
        )  # fmt: skip
        # The indices of a row, which is all that is made here.
        layout = self.lay_out(graphs, 8 * (self.k**2 + self.k), "The layout").layout
        for order in range(1, self.k):
            layout.num_terms(order)
        layout.plan(self.k)
        if self.walks.length and isinstance(layout, SparseTupleLayout):
            layout.walks(self.walks)
        return layout

    @torch.compiler.disable
    def from_dense(self, g: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Layout]:
        """Lifts a graph tensor ``[B, N, N, C]``, which holds node features on its diagonal.

        The ``C`` channels take the place of an arc's count and features, so the state has
        ``out_channels(0, C - 1)`` channels.

        Args:
            g: The graph tensor.
            mask: Which nodes exist: ``[B, N]``, or ``[B, N, N]`` as
                :meth:`Layout.to_dense` gives it.
        """
        if self.radius is not None or self.walks.length:
            raise ValueError("A lift with a 'radius' or walks needs arcs, not a graph tensor")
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
        g = as_floating("g", g, self.dtype_marker.dtype)
        layout = TupleLayout(mask.sum(dim=1))
        row_bytes = 2 * self.out_channels(0, g.size(3) - 1) * g.element_size()
        layout.require_memory(layout.num_rows(self.k) * row_bytes, "The lift", self.k)
        slots = mask.nonzero()[:, 1][layout.tuples(2)]
        pairs = g[layout.select(2, ()), slots[:, 0], slots[:, 1]]
        return torch.cat(
            equalities(layout, self.k, g) + at_all_positions(pairs, layout, self.k), 1
        ), layout

    def read(
        self, x: Any, edge_index: Adj, *, embedding: Any = None, is_local: bool = True, **named: Any
    ) -> Graphs:
        """The checked call on this lift's layout, in the dtype of its features.

        :meta private:
        """
        refuse_export()
        given = x, named["edge_attr"], named["pair_attr"], self.dtype_marker
        dtype = next(t.dtype for t in given if isinstance(t, Tensor) and t.is_floating_point())
        is_local &= self.nearness is not None
        graphs = read_graphs(x, edge_index, **named, dtype=dtype, is_local=is_local)
        # The parts and their concatenation exist at the same time.
        row_bytes = 2 * self.copied_width(graphs, embedding) * dtype.itemsize
        graphs = self.lay_out(graphs, row_bytes, "The lift")
        graphs.layout.require_memory(graphs.layout.num_rows(self.k) * row_bytes, "The lift", self.k)
        return graphs

    def lay_out(self, graphs: Graphs, bytes_per_row: int, work: str) -> Graphs:
        """The graphs on this lift's layout. Sparse rows that would not fit are refused.

        :meta private:
        """
        layout, origin = graphs.layout, (graphs.arcs.index, graphs.pairs.index, self.k)
        if isinstance(layout, SparseTupleLayout):
            layout.check_origin(*origin, self.nearness)
            return graphs
        layout = layout if isinstance(layout, TupleLayout) else TupleLayout(layout.sizes)
        if self.nearness is not None:
            limits: dict[str, Any] = {"bytes_per_row": bytes_per_row, "work": work}
            layout = SparseTupleLayout.find(layout, *origin, self.nearness, **limits)
        return graphs._replace(layout=layout)

    def with_neighbours(self, graphs: Graphs) -> Graphs:
        """The graphs with their neighbours, whose arcs count as an explainer's mask says.

        :meta private:
        """
        arcs = (graphs.with_arc_rows() if graphs.arcs.rows is None else graphs).arcs
        arcs = arcs._replace(multiplicity=self.arcs.weights(arcs, graphs.x))
        return graphs._replace(neighbours=Neighbours.of(graphs.layout, arcs))

    def embed(self, graphs: Graphs, module: Any) -> Tensor:
        """The state through ``module``, if any. A linear map takes wide features at the nodes.

        :meta private:
        """
        x, arcs, (index, features), layout = graphs[:4]
        if type(self).forward is not TupleLift.forward or not is_unobserved(self):
            pairs = {} if index is None else {"pair_index": index, "pair_attr": features}
            batch = layout.select(1, ()).clone(), layout.num_graphs
            h, _ = self(x, arcs.edge_index, arcs.features, *batch, **pairs)
        elif self.copied_width(graphs, module) == self.out_channels(*graphs.widths):
            h = self._types(graphs)
        else:
            weight = self.columns(module.weight, *graphs.widths)
            h = linear(torch.cat(self._structure(graphs), dim=1), weight.structure, module.bias)
            for a, part in enumerate(weight.nodes.unbind(1)):
                h = h + linear(x, part).index_select(0, layout.select(self.k, (a,)))
            return h
        return h if module is None else module(h)

    def copied_width(self, graphs: Graphs, module: Any) -> int:
        """The channels that :meth:`embed` gives each tuple before ``module`` runs.

        :meta private:
        """
        width, of_nodes = self.out_channels(*graphs.widths), graphs.x.size(1)
        if module is None:
            return width
        size_lazy_linear(module, width)
        fits = plain_linear(module) and module.weight.size(1) == width
        return width - self.k * of_nodes if fits and 2 * of_nodes > len(module.weight) else width

    def columns(self, weight: Tensor, in_channels: int, edge_dim: int, pair_dim: int) -> Columns:
        """Names the columns of a weight that takes the state.

        :meta private:
        """
        k, pair_dim = self.k, pair_dim + self.walks.length
        nodes, structure = weight.tensor_split([k * in_channels], dim=1)
        start = math.comb(k, 2)
        stop = start + k**2 * (1 + edge_dim)
        return Columns(
            nodes.unflatten(1, (k, in_channels)),
            structure,
            structure[:, start:stop].unflatten(1, (k**2, 1 + edge_dim))[..., 1:],
            structure[:, stop : stop + k**2 * pair_dim].unflatten(1, (k**2, pair_dim)),
        )

    def _types(self, graphs: Graphs) -> Tensor:
        nodes = [
            graphs.x.index_select(0, graphs.layout.select(self.k, (a,))) for a in range(self.k)
        ]
        return torch.cat(nodes + self._structure(graphs), dim=1)

    def _structure(self, graphs: Graphs) -> list[Tensor]:
        return structure(graphs, self.k, self.of_arcs(graphs), self.walks)

    def of_arcs(self, graphs: Graphs) -> Tensor:
        """Each arc's count and features, through an explainer's mask.

        :meta private:
        """
        arcs = graphs.arcs
        features = graphs.x.new_ones(arcs.index.size(1), 1)
        if arcs.features is not None:
            features = torch.cat([features, arcs.features], dim=1)
        weights = self.arcs.weights(arcs, features)
        return features if weights is None else features * weights

    def __repr__(self) -> str:
        nearness = "" if self.nearness is None else f", {self.nearness}"
        walks = f", walk_length={self.walks.length}" if self.walks.length else ""
        return f"{type(self).__name__}(k={self.k}{nearness}{walks})"
