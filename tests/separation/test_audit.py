import itertools
import statistics

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.loader import DataLoader
from torch_geometric.utils import from_networkx

from pyg_expressive.separation import Audit, Partition, audit

labelled_items = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1, max_size=9)


@given(labelled_items)
def test_the_floors_are_those_of_the_best_function_of_the_class(items):
    classes, labels = zip(*items, strict=True)
    misses = [
        [abs(guess[c] - label) for c, label in items]
        for guess in itertools.product(range(3), repeat=3)
    ]
    groups = [[label for c, label in items if c == group] for group in set(classes)]
    discrete = Audit(Partition(classes), torch.tensor(labels))
    real = Audit(Partition(classes), torch.tensor(labels, dtype=torch.float))
    assert discrete.max_correct == max(errors.count(0) for errors in misses)
    assert discrete.ceiling == discrete.max_correct / len(items)
    assert real.min_mae == pytest.approx(min(map(statistics.mean, misses)))
    squares = sum(len(group) * statistics.pvariance(group) for group in groups)
    assert real.min_mse == pytest.approx(squares / len(items))
    assert len(real.conflicts) == sum(len(set(group)) > 1 for group in groups)


def test_missing_targets_neither_conflict_nor_count():
    classes, nan = Partition([0, 0, 0, 1]), torch.nan
    real = Audit(classes, torch.tensor([[1, nan], [1, nan], [nan, nan], [4, nan]]))
    assert (real.conflicts, real.min_mse, real.min_mae) == ([], 0, 0)
    discrete = Audit(classes, torch.tensor([1, 0, nan, 1]), "classification")
    assert (discrete.max_correct, discrete.ceiling) == (2, 2 / 3)


def test_a_row_of_labels_is_right_only_as_a_whole():
    result = Audit(Partition([0, 0, 0]), torch.tensor([[0, 1], [1, 0], [1, 1]]))
    assert result.max_correct == 1


def test_overlap_lists_the_test_items_whose_class_was_trained_on():
    result = Audit(Partition([0, 1, 0, 2, 1]), None)
    assert result.overlap([0, 3], [4, 2]).tolist() == [2]
    mask = torch.tensor([True, True, False, False, False])
    assert result.overlap(mask, ~mask).tolist() == [2, 4]
    assert result.overlap([], range(5)).tolist() == []
    with pytest.raises(ValueError, match="'test' is out of range"):
        result.overlap([0], [5])


@pytest.fixture
def triangles():
    """A hexagon and two triangles, with each node's and each graph's number of triangles."""
    graphs = [nx.cycle_graph(6), nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))]
    for graph, count in zip(graphs, [0, 2], strict=True):
        nx.set_node_attributes(graph, nx.triangles(graph), "through")
        graph.graph["y"] = count
    return graphs


@pytest.mark.parametrize(
    "convert",
    [
        list,
        lambda gs: map(from_networkx, gs),
        lambda gs: Batch.from_data_list([*map(from_networkx, gs)]),
    ],
    ids=["networkx", "iterator", "batch"],
)
def test_graph_and_node_targets_are_read_from_every_kind_of_dataset(triangles, convert):
    assert audit(convert(triangles)).conflicts == [[0, 1]]
    assert audit(convert(triangles), "2-FWL").ceiling == 1
    assert audit(convert(triangles), level="node", target="through").max_correct == 6


def test_options_reach_the_test():
    graphs = [Data(torch.tensor([[value]]), y=torch.tensor([value])) for value in (0, 1)]
    assert (audit(graphs).ceiling, audit(graphs, node_attrs=()).ceiling) == (1, 0.5)


def test_misuse_names_its_cause(triangles):
    graphs = [from_networkx(graph) for graph in triangles]
    with pytest.raises(ValueError, match="pass level='node'"):
        audit(graphs, target="through")
    with pytest.raises(ValueError, match="pass level='graph'"):
        audit(graphs, level="node")
    with pytest.raises(ValueError, match="no graph target 'label'"):
        audit(graphs, target="label")
    with pytest.raises(ValueError, match="3 rows, but there are 2"):
        audit(graphs, target=torch.zeros(3))
    with pytest.raises(ValueError, match="pass task='classification'"):
        _ = audit(graphs, target=torch.zeros(2)).ceiling
    with pytest.raises(ValueError, match="needs targets"):
        _ = audit([nx.path_graph(2)]).max_correct


@pytest.mark.parametrize(
    ("name", "classes", "correct"),
    [("PTC_MR", 337, 342), ("PROTEINS", 1069, 1110), ("IMDB-MULTI", 387, 949)],
)
def test_the_known_ceilings_of_tu_datasets_come_out(load_tu, name, classes, correct):
    result = audit(load_tu(name))
    assert (result.num_classes, result.max_correct) == (classes, correct)


def test_a_graph_may_have_as_many_nodes_as_targets():
    graphs = [Data(num_nodes=n, y=torch.tensor([y, 0.0])) for n, y in [(2, 1), (2, 3), (3, 5)]]
    assert audit(graphs).min_mse == pytest.approx(2 / 6)


def test_an_empty_graph_leaves_node_labels_a_classification():
    path = nx.path_graph(3)
    nx.set_node_attributes(path, {0: 0, 1: 0, 2: 1}, "y")
    assert audit([nx.Graph(), path], level="node").max_correct == 2


def test_targets_from_networkx_keep_their_precision():
    assert audit([nx.Graph(y=1e9), nx.Graph(y=1e9 + 2)]).min_mse == 1


def test_a_shuffling_loader_keeps_each_graph_with_its_target():
    graphs = [Data(num_nodes=n, y=torch.tensor([n])) for n in (1, 2, 3) * 4]
    assert audit(DataLoader(graphs, 5, shuffle=True)).max_correct == 12


def test_a_split_of_the_wrong_type_is_named():
    with pytest.raises(TypeError, match="'test' must be indices or a mask"):
        audit([nx.Graph()]).overlap([0], slice(1))
