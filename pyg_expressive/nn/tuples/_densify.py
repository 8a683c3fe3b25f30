"""Turns arcs into a dense state of order 2."""

import itertools

import torch
from torch import Tensor
from torch_geometric.utils import to_dense_adj

from pyg_expressive.nn._modes import on_plain_indices
from pyg_expressive.nn.tuples._bands import Bands
from pyg_expressive.nn.tuples._dense import TupleLayout


def densify(features: Tensor, pairs: Tensor, layout: TupleLayout) -> Tensor:
    """Sums arc features into a state of order 2, a band of sizes at a time."""
    if not layout._groups:
        return features
    bands = Bands.of(layout._groups, 2)
    # Number the graphs that have nodes, and their nodes, in the order of the rows.
    num_graphs = sum(band.graphs for band in bands.padded)
    sizes = layout._sizes[layout._graphs_by_size[-num_graphs:]]
    batch = torch.repeat_interleave(sizes, output_size=layout.num_nodes)
    pairs = layout.num_terms(1).squeeze(1).argsort(stable=True).argsort()[pairs]
    stops = [
        sum(group.rows(1) for group in bands.groups if group.size <= band.size)
        for band in bands.padded
    ]
    cuts: list[int] = []
    if len(stops) > 1:
        sources, order = pairs[0].sort(stable=True)
        pairs, features = pairs[:, order], features.index_select(0, order)
        found = torch.searchsorted(sources, pairs.new_tensor(stops[:-1]))
        cuts = on_plain_indices(Tensor.tolist)(found)

    blocks = []
    for band, (start, stop), arcs, values in zip(
        bands.padded,
        itertools.pairwise([0, *stops]),
        pairs.tensor_split(cuts, dim=1),
        features.tensor_split(cuts),
        strict=True,
    ):
        graphs = batch[start:stop] - batch[start : start + 1]
        blocks.append(to_dense_adj(arcs - start, graphs, values, None, band.graphs).flatten(0, 2))
    padded = torch.cat(blocks) if len(blocks) > 1 else blocks[0]
    if len(bands.padded) == len(bands.groups):
        return padded
    return padded.index_select(0, bands.slots(2, layout.device))
