"""``"k-FGNN@r"`` attains ``"k-FWL@r"``, and never passes it."""

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from torch_geometric.data import Data
from torch_geometric.utils import from_networkx, to_networkx

from pyg_expressive._harness.graphs import as_graph_list
from pyg_expressive.datasets import CSL, rook_graph, shrikhande_graph
from pyg_expressive.nn import FGNN
from pyg_expressive.separation import audit, evaluate_brec, matching_test, partition, probe
from pyg_expressive.testing import assert_invariant
from pyg_expressive.transforms import AddPairFeatures
from tests.strategies import batches


def asking_for_all_pairs(graph):
    pairs = torch.ones(len(graph), len(graph)).nonzero().t()
    arcs = from_networkx(graph).edge_index
    return Data(edge_index=arcs, edge_label_index=pairs, num_nodes=len(graph))


@pytest.mark.parametrize(("radius", "nodes"), [(1, 479), (2, 481), (3, 481)])
def test_one_probe_attains_the_bound_on_all_small_graphs(small_graphs, radius, nodes):
    family = f"2-FGNN@{radius}"
    for level, count in [("graph", 208), ("node", nodes)]:
        network = partition(
            lambda level=level: probe(family, 0, level=level), small_graphs, level=level, trials=1
        )
        assert network == partition(matching_test(family), small_graphs, level=level)
        assert network.num_classes == count


@pytest.mark.parametrize("level", ["graph", "node", "edge"])
@pytest.mark.parametrize("family", ["2-FGNN@1", "2-FGNN@2", "3-FGNN@1"])
def test_a_chain_ends_at_the_bound_and_not_past_it(family, level):
    rings = [nx.cycle_graph(14), nx.disjoint_union(nx.cycle_graph(7), nx.cycle_graph(7))]
    prisms = [nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)]
    graphs = [asking_for_all_pairs(graph) for graph in [*rings, *prisms, nx.path_graph(18)]]
    expected = partition(matching_test(family), graphs, level=level)
    assert partition(family, graphs, level=level) == expected


@pytest.mark.parametrize("level", ["graph", "node", "edge"])
@pytest.mark.parametrize(("k", "radius"), [(2, None), (2, 1), (2, 2), (3, 1)])
def test_a_relay_does_not_pass_the_bound(k, radius, level):
    rings = [nx.cycle_graph(14), nx.disjoint_union(nx.cycle_graph(7), nx.cycle_graph(7))]
    prisms = [nx.circular_ladder_graph(3), nx.complete_bipartite_graph(3, 3)]
    strongly_regular = [to_networkx(graph()) for graph in (rook_graph, shrikhande_graph)]
    graphs = [asking_for_all_pairs(graph) for graph in [*rings, *prisms, *strongly_regular]]

    def model():
        return FGNN(0, 8, 4, k=k, radius=radius, relay=True, level=level).double()

    test = f"{k}-FWL@{radius}" if radius else f"{k}-FWL"
    bound = partition(test, graphs, level=level).classes.tolist()
    network = partition(model, graphs, level=level, trials=1).classes.tolist()
    assert len(set(zip(bound, network, strict=True))) == len(set(bound))
    assert len(set(network)) > 2


def test_a_chain_reaches_further_than_one_probe():
    path = nx.path_graph(40)
    single = partition(lambda: probe("2-FGNN@1", 0, level="node"), path, level="node")
    assert single.num_classes < partition("2-FGNN@1", path, level="node").num_classes == 20


@settings(max_examples=4)
@given(batches())
def test_the_family_matches_its_test_on_awkward_graphs(graphs):
    for level in ("graph", "node", "edge"):
        expected = partition("2-FWL@2", graphs, level=level).classes.tolist()
        assert partition("2-FGNN@2", graphs * 2, level=level).classes.tolist() == expected * 2


@pytest.mark.parametrize(("radius", "count"), [(1, 2), (2, 6), (3, 10)])
def test_the_radius_sets_the_classes_of_the_circular_skip_links(radius, count):
    assert audit(CSL(1), f"2-FGNN@{radius}").num_classes == count


def test_cliques_of_three_tell_the_rooks_graph_from_shrikhandes():
    pair = [rook_graph(), shrikhande_graph()]
    assert [evaluate_brec(name, pair).score for name in ("2-FGNN@2", "3-FGNN@1")] == [0, 1]


@pytest.mark.parametrize("radius", [1, 2, 3])
def test_untrained_networks_attain_the_bound_on_a_sample_of_brec(brec, radius):
    sample = brec[[2 * pair + side for pair in range(0, 320, 27) for side in (0, 1)]]
    result = evaluate_brec(f"2-FGNN@{radius}", sample, trials=1)
    assert result.separated == evaluate_brec(f"2-FWL@{radius}", sample).separated
    assert result.unreliable == []


@pytest.mark.parametrize("radius", [None, 1])
def test_listed_pairs_reach_our_models_and_are_relabelled(radius):
    def build():
        return FGNN(0, 8, 1, level="graph", radius=radius, pair_dim=4)

    graphs = [nx.cycle_graph(8), nx.disjoint_union(nx.cycle_graph(4), nx.cycle_graph(4))]
    graphs = as_graph_list([*graphs, nx.gnp_random_graph(9, 0.4, seed=0)])
    walks = AddPairFeatures(radius, walk_length=4)
    prepared = [walks(graph) for graph in graphs]
    assert_invariant(build(), prepared)
    assert partition(build, graphs * 2, transform=walks).classes.tolist() == [0, 1, 2] * 2
    assert partition(build, prepared).num_classes == 3
