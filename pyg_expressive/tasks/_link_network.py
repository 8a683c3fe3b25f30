"""A link predictor's network, in two steps: states for a graph, and then scores for any pairs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleList, Sequential, Tanh
from torch.nn.functional import normalize
from torch_geometric.nn.conv.gcn_conv import gcn_norm

from pyg_expressive._near import Nearness
from pyg_expressive.nn import NodePairGNN
from pyg_expressive.nn._modules import linear, mlp
from pyg_expressive.nn.ops import apply_to_columns, multiply, pair_product, read_pairs_of
from pyg_expressive.tasks._link_graph import LinkGraph
from pyg_expressive.tasks._link_rules import rule_factors

WIDE, NARROW, LAYERS = 32, 16, 2
# The principal directions of the nodes' features that are smoothed, and that enter the network.
_SMOOTHED, _SHOWN = 256, 16


class Nodes(NamedTuple):
    """What is known of each node beside its edges."""

    raw: Tensor  # Its features, of unit length.
    reduced: Tensor
    shown: Tensor
    other_edges: Tensor  # The edges that a sampled part leaves out.

    @classmethod
    def of(cls, x: Tensor, sides: Tensor | None) -> "Nodes":
        reduced = raw = normalize(x)
        if x.size(1) > _SHOWN:
            directions = torch.svd_lowrank(raw, min(_SMOOTHED, *raw.shape))[2]
            reduced = raw @ directions
            shown = reduced[:, :_SHOWN] - reduced[:, :_SHOWN].mean(0)
            shown = shown / shown.square().mean().sqrt().clamp(min=1e-6) / 2
        else:
            shown = x
        shown = shown if sides is None else torch.cat([shown, sides.unsqueeze(1)], dim=1)
        return cls(raw, reduced, shown, torch.zeros(len(x)))


class States(NamedTuple):
    layout: Any
    nodes: Tensor
    log_degrees: Tensor
    pairs: Tensor
    factors: list[Tensor]
    directions: list[Tensor]  # Of unit length: the raw features, and the smoothed ones.


class LinkNetwork(Module):
    """A :class:`NodePairGNN`, with products along the paths of two and of three between a pair.

    Two channels of each product are the simple rules. The ``head`` tells edges from random pairs.
    The ``ranker`` orders the likely ones, from the head's score and a few plain numbers.
    """

    centre: Tensor

    def __init__(self, nodes: Nodes, graph: LinkGraph, nearness: Nearness) -> None:
        super().__init__()
        options: dict[str, Any] = {"pair_channels": NARROW, "walk_length": 0, **nearness._asdict()}
        edge_dim, self.directed = graph.weights.size(1) or None, graph.directed
        body = NodePairGNN(nodes.shown.size(1) + 1, WIDE, LAYERS, edge_dim=edge_dim, **options)
        self.encoder, self.blocks = body.encoder, body.blocks
        self.factors = ModuleList(linear(NARROW, NARROW - 2) for _ in range(5))
        self.num_plain = 6 + 3 * bool(nodes.raw.size(1))
        self.head = mlp(self.num_plain + 3 * NARROW - 4 + 3 * WIDE, 64, 1, "gelu")
        self.ranker = Sequential(Linear(1 + self.num_plain, 16), Tanh(), Linear(16, 1))
        self.register_buffer("centre", torch.zeros(1 + self.num_plain))

    def forward(self, graph: LinkGraph, nodes: Nodes) -> States:
        device, lift = self.centre.device, self.encoder.lift
        arcs, weights = (tensor.to(device) for tensor in graph.arcs())
        degrees = (graph.degrees() + nodes.other_edges).to(device)
        x = torch.cat([nodes.shown.to(device), degrees.log1p().unsqueeze(1)], dim=1)
        named = {"edge_attr": weights if weights.size(1) else None, "pair_attr": None}
        graphs = lift.read(x, arcs, **named, batch_size=1).with_arc_rows()
        h = self.encoder(graphs)
        for block in self.blocks:
            h = block(h, graphs)
        factors = [
            torch.cat([rule, apply_to_columns(own, h[1])], dim=1)
            for rule, own in zip(rule_factors(graphs.layout, degrees), self.factors, strict=True)
        ]
        directions = []
        if nodes.raw.size(1):
            directions = [nodes.raw.to(device), *_smoothed(nodes.reduced.to(device), graph.edges)]
        return States(graphs.layout, h[0], x[:, -1], h[1], factors, directions)

    def read(self, states: States, pairs: Tensor) -> Tensor:
        """What the head is given for each ordered pair. The plain numbers come first."""
        pairs, layout = pairs.to(self.centre.device), states.layout
        twos = pair_product(states.factors[0], states.factors[1], layout, pairs, "sum")[0]
        threes = multiply(states.factors[2:], layout.path_plan(pairs), 0)
        # Counts span many powers of ten, and the weighted ones are small.
        gains = twos.new_tensor([1, 10] + [1] * (NARROW - 2))
        twos, threes = (gains * twos).asinh(), (gains * threes).asinh()
        cosines = [(rows[pairs[0]] * rows[pairs[1]]).sum(1, True) for rows in states.directions]
        plain = [states.log_degrees[pairs.t()], twos[:, :2], threes[:, :2]]
        u, v = (states.nodes.index_select(0, ends) / 2 for ends in pairs)
        learnt = [twos[:, 2:], threes[:, 2:], read_pairs_of(states.pairs, layout, pairs), u, v]
        return torch.cat(
            [*(part / 2 for part in plain), *(4 * c for c in cosines), *learnt, u * v / 2], 1
        )

    def score(self, rows: Tensor) -> Tensor:
        return apply_to_columns(self.head, rows).flatten()

    def summarize(self, states: States, pairs: Tensor) -> Tensor:
        """What the ranker is given. Without directions it is the same for a pair's two orders."""
        ordered = pairs if self.directed else torch.cat([pairs, pairs.flip(0)], dim=1)
        pieces = (self.read(states, piece) for piece in in_pieces(states, ordered))
        rows = torch.cat(
            [torch.cat([self.score(p).unsqueeze(1) / 4, p[:, : self.num_plain]], 1) for p in pieces]
        )
        if self.directed:
            return rows
        rows[:, 1:3] = rows[:, 1:3].sort(1).values
        return rows.unflatten(0, (2, -1)).mean(0)

    def weigh(self, summaries: Tensor) -> Tensor:
        """What the ranker learns. Past odds of 20, the head's score tells little more."""
        capped = torch.cat([summaries[:, :1].clamp(max=0.75), summaries[:, 1:]], dim=1)
        return capped[:, 0] + self.ranker(capped - self.centre).flatten()

    def rank(self, summaries: Tensor) -> Tensor:
        """The final score. The surest pairs have few true labels, so there two rules weigh in."""
        score, rules = summaries[:, 0], summaries[:, 4] + summaries[:, 6]
        return self.weigh(summaries) + (4 * score).sigmoid() * rules + score / 20


def in_pieces(states: States, pairs: Tensor) -> Sequence[Tensor]:
    """Each is read in bounded memory."""
    sizes = states.layout.num_terms(1).flatten().cpu()[pairs].amin(0)
    costs = 100 + 10 * sizes + sum(rows.size(1) for rows in states.directions)
    return pairs.split((costs.cumsum(0) // 10_000_000).unique(return_counts=True)[1].tolist(), 1)


def _smoothed(x: Tensor, edges: Tensor) -> list[Tensor]:
    """The directions after no step of GCN's smoothing, and after two."""
    arcs = torch.cat([edges, edges.flip(0)], dim=1).to(x.device)
    arcs, weights = gcn_norm(arcs, None, len(x), dtype=x.dtype)
    matrix = torch.sparse_coo_tensor(arcs, weights, (len(x), len(x)), check_invariants=False)
    return [normalize(x), normalize(matrix @ (matrix @ x))]
