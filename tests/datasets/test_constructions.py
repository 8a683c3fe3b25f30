import networkx as nx
import pytest
import torch
from torch_geometric.utils import to_networkx

from pyg_expressive.datasets import CSL, cfi_pair, rook_graph, shrikhande_graph


def as_networkx(graph):
    assert graph.is_undirected()
    return to_networkx(graph, to_undirected=True)


def test_csl_classes_are_relabelled_circulant_graphs():
    dataset = CSL()
    assert dataset.y.bincount().tolist() == [15] * 10
    assert len({tuple(graph.edge_index.flatten().tolist()) for graph in dataset}) == 150
    for graph in dataset[::15]:
        assert graph.x is None
        circulant = nx.circulant_graph(41, [1, CSL.skips[int(graph.y)]])
        assert nx.vf2pp_is_isomorphic(as_networkx(graph), circulant)


def test_csl_depends_on_its_seed_alone():
    state = torch.get_rng_state()
    first = CSL(1)
    assert torch.equal(state, torch.get_rng_state())
    torch.manual_seed(1)
    assert torch.equal(first.edge_index, CSL(1).edge_index)
    assert not torch.equal(first.edge_index, CSL(1, seed=1).edge_index)


def test_rook_and_shrikhande_share_their_parameters_but_not_their_cliques():
    graphs = [as_networkx(rook_graph()), as_networkx(shrikhande_graph())]
    assert [nx.intersection_array(graph) for graph in graphs] == [([6, 3], [1, 2])] * 2
    assert [max(map(len, nx.find_cliques(graph))) for graph in graphs] == [4, 3]


@pytest.mark.parametrize(
    "base",
    [nx.path_graph(2), nx.star_graph(3), nx.complete_graph(4), nx.grid_2d_graph(2, 3)],
    ids=["edge", "star", "K4", "grid"],
)
def test_cfi_graphs_have_equal_size_and_are_not_isomorphic(base):
    plain, twisted = map(as_networkx, cfi_pair(base))
    assert len(plain) == len(twisted) == sum(2 ** (degree - 1) for _, degree in base.degree)
    assert not nx.vf2pp_is_isomorphic(plain, twisted)


def test_cfi_over_a_triangle_is_two_triangles_and_a_hexagon():
    plain, twisted = map(as_networkx, cfi_pair(nx.cycle_graph("abc")))
    assert nx.is_isomorphic(plain, nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3)))
    assert nx.is_isomorphic(twisted, nx.cycle_graph(6))


@pytest.mark.parametrize(
    ("base", "error", "cause"),
    [
        (rook_graph(), TypeError, "networkx graph"),
        (nx.DiGraph([(0, 1)]), ValueError, "undirected"),
        (nx.Graph([(0, 1), (1, 1)]), ValueError, "self-loops"),
        (nx.Graph([(0, 1), (2, 3)]), ValueError, "connected"),
        (nx.Graph(), ValueError, "at least one edge"),
        (nx.complete_graph(40), ValueError, "highest degree is 39"),
    ],
)
def test_cfi_refuses_a_bad_base(base, error, cause):
    with pytest.raises(error, match=cause):
        cfi_pair(base)
