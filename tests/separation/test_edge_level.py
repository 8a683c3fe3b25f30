"""``level="edge"``: the pairs of ``edge_label_index``, by default the arcs."""

import networkx as nx
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.utils import from_networkx

from pyg_expressive.separation import audit, matching_test, partition, probe


def asking(graph, pairs=None, labels=None):
    data = Data(edge_index=from_networkx(graph).edge_index, num_nodes=len(graph))
    pairs = pairs or [(u, v) for u in range(len(graph)) for v in range(len(graph))]
    data.edge_label_index = torch.tensor(pairs).t()
    data.edge_label = None if labels is None else torch.tensor(labels)
    return data


@pytest.fixture(scope="module")
def graphs():
    shapes = [nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))]
    shapes += [nx.path_graph(9), nx.bull_graph(), nx.disjoint_union(shapes[0], nx.path_graph(2))]
    return [asking(shape) for shape in shapes]


@pytest.mark.parametrize("family", ["2-LGNN", "2-FGNN", "3-LGNN"])
def test_a_family_separates_the_pairs_that_its_test_does(graphs, family):
    expected = partition(matching_test(family), graphs, level="edge")
    assert partition(family, graphs, level="edge") == expected


def test_an_mpnn_sees_only_the_classes_of_a_pairs_nodes(graphs):
    nodes = partition("2-WL", graphs, level="node")
    sources, targets = nodes.classes[Batch.from_data_list(graphs).edge_label_index]
    found = partition("MPNN", graphs, level="edge")
    assert found == type(found)(sources * nodes.num_classes + targets)


@pytest.mark.parametrize("separator", ["2-FWL", "2-FGNN", lambda: probe("2-FGNN", 0, level="edge")])
def test_without_a_list_the_pairs_are_the_arcs_in_pygs_order(separator):
    graph = nx.Graph([(2, 1), (1, 0), (0, 3)])
    for given in (graph, from_networkx(graph)):
        assert partition(separator, given, level="edge").classes.tolist() == [0, 1, 2, 2, 1, 0]


def test_link_prediction_is_audited_from_the_labels_of_a_link_split():
    data = asking(nx.cycle_graph(8), [(0, 2), (1, 3), (0, 3), (0, 4)], [1.0, 1.0, 0.0, 0.0])
    names = ["1-WL", "MPNN", "distance-WL", "2-FWL@1", "2-FWL"]
    results = [audit(data, name, level="edge") for name in names]
    assert [result.ceiling for result in results] == [0.5, 0.5, 1, 1, 1]
    assert (results[0].conflicts, results[0].unread) == ([[0, 1, 2, 3]], ())
    assert audit(data, level="edge", task="regression").min_mse == 0.25


def test_targets_of_arcs_come_from_networkx_and_must_have_a_row_each():
    graph = nx.lollipop_graph(3, 1)
    nx.set_edge_attributes(graph, {edge: int(3 in edge) for edge in graph.edges}, "bridge")
    assert audit(graph, level="edge", target="bridge").max_correct == 8
    with pytest.raises(ValueError, match="not a row for each of its 1 pairs"):
        audit(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2, y=torch.ones(2)), level="edge")
