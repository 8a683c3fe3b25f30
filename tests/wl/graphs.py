"""Graphs and strategies for the tests of refinement."""

from itertools import combinations, product

import networkx as nx
import torch
from hypothesis import strategies as st
from torch_geometric.data import Data

TESTS = ["1-WL", "2-WL", "3-WL", "4-WL", "2-FWL", "3-FWL", "4-FWL"]
BETWEEN = ["distance-WL", "subgraph-WL", "local-2-WL", "local-2-FWL"]
SPARSE = ["2-FWL@1", "2-FWL@2", "3-FWL@1", "3-FWL@2", "4-FWL@1"]

LABEL_VALUES = {
    torch.float32: [0.0, -0.0, 1.0, 0.1, float("nan"), float("inf")],
    torch.float64: [0.0, -0.0, 1.0, 0.1, float("nan"), -float("nan"), 2.0**53, 2.0**63],
    torch.int64: [0, 1, -1, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)],
    torch.bool: [False, True],
}


def graph(n, arcs=(), **attributes):
    edge_index = torch.tensor(list(arcs), dtype=torch.long).view(-1, 2).t()
    tensors = {name: torch.as_tensor(values) for name, values in attributes.items()}
    return Data(edge_index=edge_index, num_nodes=n, **tensors)


def from_nx(g):
    return graph(len(g), nx.convert_node_labels_to_integers(g).to_directed().edges())


def cycles(*lengths):
    return from_nx(nx.disjoint_union_all([nx.cycle_graph(length) for length in lengths]))


def circulant(n, *skips):
    return from_nx(nx.circulant_graph(n, skips))


def relabel(data, nodes, arcs):
    """The same graph, whose node i is ``nodes[i]`` and whose arc a is ``arcs[a]``."""
    nodes, arcs = torch.as_tensor(nodes, dtype=torch.long), torch.as_tensor(arcs, dtype=torch.long)
    return Data(
        x=None if data.x is None else data.x[nodes],
        edge_index=nodes.argsort()[data.edge_index[:, arcs]],
        edge_attr=None if data.edge_attr is None else data.edge_attr[arcs],
        num_nodes=data.num_nodes,
    )


def with_all_pairs(data):
    data, nodes = data.clone(), torch.arange(data.num_nodes)
    data.edge_label_index = torch.cartesian_prod(nodes, nodes).T
    return data


def cfi_pair(edges):
    """The compact CFI graphs over a base such as ``"01 02 12"``; the second has one twist."""
    base = nx.Graph(tuple(edge) for edge in edges.split())
    nodes = [
        (u, subset)
        for u in base
        for size in range(0, base.degree(u) + 1, 2)
        for subset in combinations(base[u], size)
    ]
    return [
        graph(
            len(nodes),
            [
                (i, j)
                for (i, (u, s)), (j, (v, t)) in product(enumerate(nodes), repeat=2)
                if base.has_edge(u, v) and ((v in s) == (u in t)) != ({u, v} == twisted)
            ],
        )
        for twisted in (set(), set(edges[:2]))
    ]


def shuffled(data):
    return relabel(data, torch.randperm(data.num_nodes), torch.randperm(data.edge_index.size(1)))


@st.composite
def _label_makers(draw):
    """Labels of one shape and dtype, with few values so that they repeat."""
    shape = draw(st.sampled_from([None, None, (), (1,), (2,)]))
    dtype = draw(st.sampled_from(list(LABEL_VALUES)))
    pool = draw(st.lists(st.sampled_from(LABEL_VALUES[dtype]), min_size=1, max_size=3))

    def make(draw, rows):
        if shape is None:
            return None
        count = rows * torch.Size(shape).numel()
        values = draw(st.lists(st.sampled_from(pool), min_size=count, max_size=count))
        return torch.tensor(values, dtype=dtype).view(rows, *shape)

    return make


@st.composite
def families(draw, max_nodes):
    """Digraphs with loops and parallel arcs, each with a relabelled copy and a near miss."""
    node_labels, arc_labels = draw(_label_makers()), draw(_label_makers())
    family = []
    for _ in range(draw(st.integers(1, 2))):
        n = draw(st.sampled_from([max_nodes, max_nodes, *range(max_nodes)]))
        node = st.integers(0, max(n - 1, 0))
        arcs = draw(st.lists(st.tuples(node, node), max_size=n))
        # The arcs of a permutation keep the degrees equal, which makes refinement work for it.
        arcs += list(enumerate(draw(st.permutations(range(n))))) * draw(st.integers(0, 1))
        arcs += [(v, u) for u, v in arcs] * draw(st.integers(0, 1))
        data = graph(n, arcs)
        data.x, data.edge_attr = node_labels(draw, n), arc_labels(draw, len(arcs))
        orders = draw(st.permutations(range(n))), draw(st.permutations(range(len(arcs))))
        rewired = data.clone()
        rewired.edge_index[1, :2] = data.edge_index[1, :2].flip(0)
        family += [data, relabel(data, *orders), rewired]
    return family


def families_for(test):
    return families(max_nodes={"1": 9, "2": 6, "3": 4, "4": 3}.get(test[0], 6))
