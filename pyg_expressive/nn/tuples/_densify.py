"""Turns arcs into a dense state of order 2."""

import torch
from torch import Tensor
from torch_geometric.utils import to_dense_adj

from pyg_expressive.nn._modes import on_plain_indices
from pyg_expressive.nn.tuples._dense import TupleLayout


def densify(features: Tensor, pairs: Tensor, layout: TupleLayout) -> Tensor:
    """Sums arc features into a state of order 2, a size group at a time so nothing is padded."""
    groups = layout._groups
    if not groups:
        return features
    node_sizes = layout.num_terms(1).squeeze(1)
    sizes = pairs.new_tensor([group.size for group in groups])
    # Number the nodes from zero within their size group.
    ascending, nodes = node_sizes.sort(stable=True)
    ranks = torch.arange(len(nodes), device=nodes.device) - torch.searchsorted(ascending, ascending)
    renumbered = torch.empty_like(ranks).index_copy_(0, nodes, ranks)

    arc_sizes, order = node_sizes[pairs[0]].sort(stable=True)
    cuts = on_plain_indices(Tensor.tolist)(torch.searchsorted(arc_sizes, sizes[1:]))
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
