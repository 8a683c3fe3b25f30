"""The channels of the lift, but for the nodes' features."""

import itertools

import torch
from torch import Tensor

from pyg_expressive._near import Walks, all_pairs
from pyg_expressive.nn._modes import on_plain_indices
from pyg_expressive.nn.tuples._dense import TupleLayout
from pyg_expressive.nn.tuples._densify import densify
from pyg_expressive.nn.tuples._input import Graphs
from pyg_expressive.nn.tuples._layout import Layout
from pyg_expressive.nn.tuples._sparse_layout import SparseTupleLayout


def structure(graphs: Graphs, k: int, of_arcs: Tensor, walks: Walks) -> list[Tensor]:
    """Equalities, arcs, pairs and hops. ``of_arcs`` is each arc's count and features."""
    x, arcs, pairs, layout = graphs[:4]
    parts = equalities(layout, k, x) + at_all_positions(
        _sum_at(of_arcs, arcs.index, layout), layout, k
    )
    of_pairs = []
    if pairs.index is not None and pairs.features is not None:
        of_pairs.append(_sum_listed(pairs.features.to(x.dtype), pairs.index, layout))
    if walks.length:
        of_pairs.append(walks_of(walks, arcs.index, layout, x.dtype))
    if of_pairs:
        parts += at_all_positions(torch.cat(of_pairs, dim=1), layout, k)
    if isinstance(layout, SparseTupleLayout):
        hops = one_hot_hops(layout, x.dtype)
        parts += [_at(hops, layout, k, ab) for ab in itertools.combinations(range(k), 2)]
    return parts


def one_hot_hops(layout: SparseTupleLayout, dtype: torch.dtype) -> Tensor:
    classes = torch.arange(layout.nearness.num_hop_classes, device=layout.device)
    return (layout.hops.unsqueeze(1) == classes).to(dtype)


def equalities(layout: Layout, k: int, like: Tensor) -> list[Tensor]:
    nodes = [layout.select(k, (a,)) for a in range(k)]
    return [(u == v).to(like.dtype).unsqueeze(1) for u, v in itertools.combinations(nodes, 2)]


def at_all_positions(pairs: Tensor, layout: Layout, k: int) -> list[Tensor]:
    """A state of order 2 at each ordered pair of positions."""
    return [_at(pairs, layout, k, ab) for ab in itertools.product(range(k), repeat=2)]


def _at(pairs: Tensor, layout: Layout, k: int, positions: tuple[int, ...]) -> Tensor:
    if positions[0] == positions[1]:
        loops = pairs.index_select(0, layout.select(1, (0, 0)))
        return loops.index_select(0, layout.select(k, positions[:1]))
    if positions == tuple(range(k)):
        return pairs
    return pairs.index_select(0, layout.select(k, positions))


def _sum_at(features: Tensor, arcs: Tensor, layout: Layout) -> Tensor:
    if isinstance(layout, TupleLayout):
        return densify(features, arcs, layout)
    return _sum_listed(features, arcs, layout)


def _sum_listed(features: Tensor, index: Tensor, layout: Layout) -> Tensor:
    state = features.new_zeros(layout.num_rows(2), features.size(1))
    return state.index_add(0, layout._locate(index.unbind()), features)


@on_plain_indices
def walks_of(walks: Walks, arcs: Tensor, layout: Layout, dtype: torch.dtype) -> Tensor:
    if isinstance(layout, SparseTupleLayout):
        return torch.from_numpy(layout.walks(walks)).to(dtype).to(layout.device)
    pairs = all_pairs(layout.sizes.numpy(force=True))
    flat = torch.from_numpy(walks.between(arcs.numpy(force=True), pairs, None))
    return layout.from_flat(flat.to(dtype).to(layout.device), 2)
