"""Hypothesis strategies and helpers for awkward graphs."""

import torch
from hypothesis import strategies as st
from torch_geometric.data import Data


@st.composite
def digraphs(draw, max_nodes=4, node_dim=2, edge_dim=2):
    """Digraphs with loops, parallel arcs, zero features, isolated nodes, or no node at all."""
    n = draw(st.integers(0, max_nodes))
    node = st.integers(0, max(n - 1, 0))
    arcs = draw(st.lists(st.tuples(node, node), max_size=2 * n))

    def features(rows, columns):
        values = st.sampled_from([0.0, 1.0, -0.5])
        flat = draw(st.lists(values, min_size=rows * columns, max_size=rows * columns))
        return torch.tensor(flat, dtype=torch.float64).view(rows, columns)

    return Data(
        x=features(n, node_dim),
        edge_index=torch.tensor(arcs, dtype=torch.long).view(-1, 2).t(),
        edge_attr=features(len(arcs), edge_dim),
    )


def batches(max_graphs=4, **options):
    return st.lists(digraphs(**options), min_size=1, max_size=max_graphs)
