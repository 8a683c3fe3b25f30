import networkx as nx
import pytest
import torch
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.transforms import ToSparseTensor

from pyg_expressive.transforms import WLColors
from pyg_expressive.wl import distinguishes, refine
from tests.wl.graphs import TESTS, cycles, graph

both_orders = pytest.mark.parametrize("test", ["1-WL", "2-FWL"])
ARCS = [(0, 1), (0, 2), (2, 2)]


def assert_same_graph(g, h, test, **options):
    first, second = refine([g, h], test, **options).node_class.chunk(2)
    assert torch.equal(first, second)


@both_orders
def test_all_collections_are_read_alike(test):
    graphs = [cycles(3), graph(0), graph(2), cycles(3), graph(0)]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    batches = [Batch.from_data_list(graphs[:2]), Batch.from_data_list(graphs[2:])]
    for form in (graphs, iter(graphs), dataset, Batch.from_data_list(graphs), batches):
        coloring = refine(form, test)
        assert coloring.graph_class.tolist() == [0, 1, 2, 0, 1]
        assert coloring.node_class.tolist() == [0, 0, 0, 1, 1, 0, 0, 0]
        assert (coloring.num_graph_classes, coloring.num_node_classes) == (3, 2)


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("rounds", [None, 2])
def test_nothing_is_ordinary(test, rounds):
    assert refine([], test, rounds=rounds).num_graph_classes == 0
    graphs = [Data(), graph(0), nx.Graph(), Data(num_nodes=1), graph(1), graph(2)]
    assert refine(graphs, test, rounds=rounds).graph_class.tolist() == [0, 0, 0, 1, 1, 2]


@both_orders
def test_networkx_graphs_equal_their_tensors(test):
    named = nx.MultiDiGraph()
    named.add_nodes_from([("b", {"x": [1, 2]}), (("a", 1), {"x": torch.tensor([0.5, 2])})])
    named.add_edges_from([("b", ("a", 1), {"edge_attr": label}) for label in (3, 4)])
    expected = graph(2, [(0, 1), (0, 1)], x=[[1, 2], [0.5, 2]], edge_attr=[4, 3])
    assert_same_graph(named, expected, test)
    undirected = nx.MultiGraph([(0, 1), (0, 1), (1, 1)])
    assert_same_graph(undirected, graph(2, [(0, 1), (1, 0)] * 2 + [(1, 1)]), test)


def test_networkx_attributes_count_only_when_named():
    g, h = (nx.Graph([(0, 1, {"bond": bond})]) for bond in ("single", "double"))
    assert not distinguishes(g, h)
    assert distinguishes(g, h, edge_attrs=["bond"])
    assert distinguishes(g, nx.empty_graph(2), edge_attrs=["bond"])


@both_orders
@pytest.mark.parametrize("convert", [EdgeIndex, torch.Tensor.int, torch.Tensor.contiguous])
def test_index_types_are_read_alike(test, convert):
    data = graph(4, ARCS)
    data.edge_index = convert(data.edge_index.contiguous())
    assert_same_graph(data, graph(4, ARCS), test)


@pytest.mark.filterwarnings("ignore:Sparse (CSR tensor support|invariant checks):UserWarning")
@both_orders
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr])
@pytest.mark.parametrize(
    "labels", [{}, {"edge_weight": [2.0, 0.0, 3.0]}, {"edge_attr": [[1.0], [2.0], [3.0]]}]
)
def test_sparse_adjacency_equals_its_arcs(test, layout, labels):
    data = graph(4, ARCS, **labels)
    assert_same_graph(ToSparseTensor(layout=layout)(data), data, test)


def test_sparse_adjacency_gives_the_number_of_nodes():
    adj_t = torch.tensor([[0.0, 0, 0], [1, 0, 0], [0, 0, 0]]).to_sparse()
    for data in (Data(adj_t=adj_t), Data(edge_index=adj_t)):
        assert_same_graph(data, graph(3, [(0, 1)]), "1-WL")


def test_progress_is_shown_only_on_request(capsys):
    refine([cycles(3)], "2-WL")
    assert not capsys.readouterr().err
    refine([cycles(3)], "2-WL", progress=True)
    assert "2-WL" in capsys.readouterr().err


def with_attributes(**attributes):
    return Data(**{"edge_index": torch.tensor([[0], [1]]), "num_nodes": 2, **attributes})


BAD_GRAPHS = [
    (graph(2, [(0, 2)]), ValueError, "'edge_index' is out of range"),
    (graph(2, [(-1, 0)]), ValueError, "'edge_index' is out of range"),
    (graph(2, [(0, 2**62)]), ValueError, "'edge_index' is out of range"),
    (graph(0, [(0, 0)]), ValueError, "'edge_index' is out of range"),
    (with_attributes(edge_index=torch.zeros(2, 1)), TypeError, "'edge_index' must hold integers"),
    (with_attributes(edge_index=torch.zeros(1, 5).long()), ValueError, "'edge_index' must have"),
    (with_attributes(edge_index=[[0], [1]]), TypeError, "'edge_index' must be a tensor"),
    (with_attributes(num_nodes=-1), ValueError, "'num_nodes'"),
    (with_attributes(num_nodes=2.5), TypeError, "'num_nodes'"),
    (with_attributes(x=torch.zeros(1, 1)), ValueError, "'x' has 1 rows"),
    (with_attributes(x=torch.zeros(3, 1)), ValueError, "'x' has 3 rows"),
    (with_attributes(x=torch.zeros(2, 1, 1)), ValueError, "'x' must have shape"),
    (with_attributes(x=torch.zeros(2, 1, dtype=torch.cfloat)), TypeError, "'x' must hold real"),
    (with_attributes(x=[None, None]), TypeError, "'x' must hold real"),
    (with_attributes(x=[[1], [1, 2]]), ValueError, "'x' must have rows of one length"),
    (with_attributes(edge_attr=torch.zeros(0, 1)), ValueError, "'edge_attr' has 0 rows"),
    (with_attributes(edge_weight=torch.zeros(2)), ValueError, "'edge_weight' has 2 rows"),
    (with_attributes(batch=torch.tensor([0, 1])), ValueError, "between graphs"),
    (with_attributes(batch=torch.tensor([1, 0])), ValueError, "'batch' must be sorted"),
    (with_attributes(batch=torch.tensor([0])), ValueError, "'batch' has 1 entries"),
    (Data(adj=torch.eye(2), num_nodes=2), ValueError, "only 'adj'"),
    (HeteroData(), TypeError, "to_homogeneous"),
    (torch.eye(2), TypeError, "must be a 'Data'"),
]


@pytest.mark.parametrize(("data", "error", "message"), BAD_GRAPHS)
def test_bad_graphs_are_explained(data, error, message):
    with pytest.raises(error, match=message) as raised:
        refine([cycles(3), data], "2-WL")
    assert "graphs[1]" in str(raised.value)
    with pytest.raises(error, match=message):
        WLColors(rounds=1)(data)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"rounds": -1}, ValueError, "'rounds'"),
        ({"rounds": 1.5}, TypeError, "'rounds'"),
        ({"node_attrs": [1]}, TypeError, "'node_attrs'"),
        ({"node_attrs": ["y"]}, ValueError, "'node_attrs' names 'y'"),
        ({"edge_attrs": "w"}, ValueError, "'edge_attrs' names 'w'"),
        ({"node_columns": [1]}, ValueError, "'node_columns' asks for column 1"),
        ({"edge_columns": [0]}, ValueError, "'edge_columns' asks for column 0"),
        ({"node_columns": [0.5]}, TypeError, "'node_columns'"),
        ({"node_columns": torch.tensor([True])}, TypeError, "'node_columns'"),
        ({"node_columns": slice(0, 1, 0)}, ValueError, "'node_columns'"),
    ],
)
def test_bad_options_are_named(options, error, message):
    data = graph(2, [(0, 1)], x=[1, 2])
    with pytest.raises(error, match=message):
        refine(data, **options)
    with pytest.raises(error, match=message):
        distinguishes(data, data, **options)
    with pytest.raises(error, match=message):
        WLColors(**options)(data)


@pytest.mark.parametrize("graphs", [None, "MUTAG", torch.eye(2), HeteroData()])
def test_other_things_are_not_graphs(graphs):
    with pytest.raises(TypeError, match="'graphs'"):
        refine(graphs)


def test_a_label_on_some_nodes_only_is_refused():
    g = nx.path_graph(2)
    g.nodes[0]["kind"] = "C"
    with pytest.raises(ValueError, match="some nodes have the attribute 'kind'"):
        refine(g, node_attrs="kind")


def test_a_batch_without_its_vector_is_not_taken_for_one_graph():
    batch = Batch.from_data_list([Data(), Data()])
    with pytest.raises(ValueError, match="set 'num_nodes'"):
        refine(batch)


def test_distinguishes_refuses_a_batch():
    with pytest.raises(ValueError, match="'h' must be one graph"):
        distinguishes(cycles(3), Batch.from_data_list([cycles(3), cycles(4)]))
