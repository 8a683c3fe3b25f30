"""The parts of a network whose state is two tensors: one for the nodes, one for the pairs."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch_geometric.nn import Linear

from pyg_expressive.nn._modules import linear
from pyg_expressive.nn.models._options import Options
from pyg_expressive.nn.models._readouts import NearStates, Readout
from pyg_expressive.nn.ops import read_pairs_of
from pyg_expressive.nn.tuples import Footprint, Graphs, Load, TupleLift, one_hot_hops, walks_of

State = tuple[Tensor, Tensor]


class _Embedding(Linear):
    """Gives a few one-hot columns about unit size, so that the first branch does not drown them."""

    @torch.inference_mode(False)
    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, weight_initializer="glorot")

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if not is_lazy(self.weight):
            self.weight.data *= 3


class NodePairEncoder(Module):
    """Linear maps of each node's features, and of what joins each pair.

    The lift only finds the pairs: its channels would repeat each node's loops in all of its pairs.
    """

    def __init__(self, lift: TupleLift, options: Options, pair_channels: int) -> None:
        super().__init__()
        assert lift.nearness is not None
        self.lift, self.embedding = (
            lift,
            _Embedding(options.in_channels or 1, options.hidden_channels),
        )
        self.of_distances = linear(lift.nearness.num_hop_classes + lift.walks.length, pair_channels)
        # Half of the outputs go to the row of an arc or a listed pair, and half to its reverse.
        arcs, listed = options.edge_dim or 0, options.pair_dim or 0
        self.of_arcs = linear(-1 if arcs == -1 else 1 + arcs, 2 * pair_channels, bias=False)
        self.of_listed = linear(listed, 2 * pair_channels, bias=False) if listed else None

    def forward(self, graphs: Graphs) -> State:
        x, arcs, pairs = graphs[:3]
        layout: Any = graphs.layout
        distances = [one_hot_hops(layout, x.dtype)]
        if self.lift.walks.length:
            distances.append(walks_of(self.lift.walks, arcs.index, layout, x.dtype))
        p = self.of_distances(torch.cat(distances, dim=1))
        p = _add_both_ways(p, self.of_arcs(self.lift.of_arcs(graphs)), arcs.rows, layout)
        if self.of_listed is not None and pairs.index is not None and pairs.features is not None:
            rows = layout.locate(pairs.index.t(), check=False)
            p = _add_both_ways(p, self.of_listed(pairs.features.to(x.dtype)), rows, layout)
        return self.embedding(x if x.size(1) else x.new_ones(len(x), 1)), p

    def show(self, h: State, graphs: Graphs) -> None:
        """Hands the last state to an explainer that is watching."""
        self.lift.arcs(h[0])

    def footprint(self, load: Load, graphs: Graphs) -> Footprint:
        distances = load.rows[-1] * self.of_distances.in_channels * load.like.element_size()
        return Footprint(distances, 2 * distances)


def _add_both_ways(p: Tensor, terms: Tensor, rows: Tensor, layout: Any) -> Tensor:
    both = torch.stack([rows, layout.select(2, (1, 0)).index_select(0, rows)], dim=1)
    return p.index_add(0, both.flatten(), terms.reshape(-1, p.size(1)).to(p.dtype))


class NodePairBlock(Module):
    def __init__(self, conv: Any) -> None:
        super().__init__()
        self.conv = conv

    def forward(self, h: State, graphs: Graphs) -> State:
        return self.conv(*h, graphs.arcs, graphs.layout)

    def footprint(self, load: Load) -> Footprint:
        return self.conv.footprint(load)


class WideStates(NearStates):
    """Reads the nodes' state and, for a queried pair, what a sparse FGNN would of the pairs'."""

    def __init__(
        self, channels: int, level: str, multiply_ends: bool, narrow: int, aggr: str, factors: Any
    ) -> None:
        super().__init__(narrow, level, multiply_ends, 2, "sum", aggr, factors)
        self.is_local = level != "graph"
        self.width = narrow + (2 + multiply_ends) * channels if level == "edge" else channels

    def forward(self, h: Any, graphs: Graphs) -> Tensor:
        (x, p), queries = h, graphs.queries
        if queries is None:
            return x
        return torch.cat([read_pairs_of(p, graphs.layout, queries), self.at_ends(x, queries)], 1)

    def read_last(self, h: Any, graphs: Graphs) -> list[Tensor]:
        return super().read_last(h[1], graphs)

    def counts(self, graphs: Graphs, batch: Tensor) -> Tensor:
        return (NearStates if self.is_local else Readout).counts(self, graphs, batch)
