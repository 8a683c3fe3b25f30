import networkx as nx
import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.data import Batch, Data, HeteroData
from torch_geometric.nn import GAT, GIN, GCNConv, GraphNorm, Sequential, global_add_pool
from torch_geometric.utils import from_networkx, scatter, to_dense_batch

from pyg_expressive.testing import assert_batch_independent, assert_equivariant, assert_invariant
from tests.models import OnEgoNets, OnMatrix, OnPaths, OnWalks, add_ego_nets, add_hops, add_paths

CHECKS = [assert_invariant, assert_equivariant, assert_batch_independent]


@pytest.fixture
def graphs():
    return [
        Data(torch.randn(n, 3), torch.randint(n, (2, m)), torch.randn(m, 2), pos=torch.randn(n, 2))
        for n, m in [(4, 7), (6, 6), (5, 9)]
    ]


def pooled_gin():
    return Sequential(
        "x, edge_index, batch",
        [(GIN(-1, 8, 2, dropout=0.5), "x, edge_index -> x"), (global_add_pool, "x, batch -> x")],
    )


def test_pyg_models_pass(graphs):
    assert_invariant(pooled_gin(), graphs)
    assert_invariant(pooled_gin(), graphs[0])
    assert_equivariant(GAT(3, 8, 2, edge_dim=2), Batch.from_data_list(graphs))
    assert_batch_independent(pooled_gin(), graphs)
    assert_batch_independent(GCNConv(3, 4), graphs)


def test_every_attribute_is_relabelled_with_its_node_or_arc(graphs):
    def arc_lengths(x, edge_index, pos, edge_attr):
        return (pos[edge_index[0]] - pos[edge_index[1]]) * edge_attr + x[edge_index[0], :2]

    assert_equivariant(arc_lengths, graphs, level="edge")
    assert_batch_independent(arc_lengths, graphs)


def test_rows_for_labelled_pairs_keep_their_order(graphs):
    for graph in graphs:
        graph.edge_label_index = torch.tensor([[0, 1, 3], [2, 3, 0]])
    assert_equivariant(lambda data: data.x[data.edge_label_index].prod(0), graphs, level="edge")


def test_dependence_on_node_order_fails(graphs):
    with pytest.raises(AssertionError, match="not invariant: relabelling graph 0"):
        assert_invariant(lambda data: data.x[:1], graphs)
    with pytest.raises(AssertionError, match="not equivariant"):
        assert_equivariant(lambda data: data.x.cumsum(0), graphs)


def test_dependence_on_arc_order_fails(graphs):
    with pytest.raises(AssertionError, match="not invariant"):
        assert_invariant(lambda data: data.edge_attr[:1], graphs)
    with pytest.raises(AssertionError, match="not equivariant"):
        assert_equivariant(lambda data: data.edge_attr.cumsum(0), graphs, level="edge")


def test_a_small_asymmetry_fails_unless_the_tolerance_allows_it(graphs):
    def nearly(data):
        return data.x.double() + 1e-6 * torch.arange(data.num_nodes)[:, None]

    with pytest.raises(AssertionError, match="not equivariant"):
        assert_equivariant(nearly, graphs)
    assert_equivariant(nearly, graphs, tolerance=1e-4)


def test_a_norm_over_the_whole_batch_fails(graphs):
    with pytest.raises(AssertionError, match="mixes graphs"):
        assert_batch_independent(lambda x, edge_index: x - x.mean(0), graphs)


def test_a_leak_through_padding_fails_although_the_bias_is_zero(graphs):
    class Padded(torch.nn.Linear):
        def forward(self, x, edge_index, batch):
            return super().forward(to_dense_batch(x, batch)[0]).sum(1)

    model = Padded(3, 4)
    torch.nn.init.zeros_(model.bias)
    with pytest.raises(AssertionError, match="mixes graphs"):
        assert_batch_independent(model, graphs)


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize(("value", "cause"), [(torch.nan, "NaN"), (1.0, "proves nothing")])
def test_an_output_that_would_pass_any_comparison_fails(graphs, check, value, cause):
    def model(data):
        rows = data.num_nodes if check is assert_equivariant else data.num_graphs
        return torch.full((rows, 2), value)

    with pytest.raises(AssertionError, match=cause):
        check(model, graphs)


def test_a_constant_model_fails_on_a_single_graph(graphs):
    with pytest.raises(AssertionError, match="proves nothing"):
        assert_invariant(lambda data: torch.ones(1, 2), graphs[0])


def test_the_model_the_graphs_and_the_random_state_are_untouched(graphs):
    model = GCNConv(3, 4)
    state, before = torch.get_rng_state(), graphs[0].clone()
    assert_equivariant(model, graphs)
    assert model.training
    assert model.bias.dtype == torch.float32
    assert not model.bias.any()
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(graphs[0].to_dict(), before.to_dict(), rtol=0, atol=0)


def test_misuse_is_an_error_and_not_a_failed_check(graphs):
    with pytest.raises(ValueError, match="add a pooling"):
        assert_invariant(GCNConv(3, 4), graphs)
    with pytest.raises(ValueError, match="at least two graphs"):
        assert_batch_independent(GCNConv(3, 4), graphs[0])
    with pytest.raises(ValueError, match="row for each graph, node or arc"):
        assert_batch_independent(lambda data: data.x.t(), graphs)
    with pytest.raises(TypeError, match="must return a tensor"):
        assert_equivariant(lambda data: data, graphs)
    with pytest.raises(TypeError, match="to_homogeneous"):
        assert_equivariant(GCNConv(3, 4), HeteroData())
    with pytest.raises(ValueError, match=r"graphs\[0\].edge_index' is out of range"):
        assert_equivariant(GCNConv(3, 4), Data(torch.ones(1, 3), torch.tensor([[0], [1]])))


def test_layers_that_take_no_arcs_are_called_as_they_are_named(graphs):
    assert_equivariant(GraphNorm(3), graphs)
    assert_batch_independent(GraphNorm(3), graphs)
    assert_invariant(global_add_pool, graphs)
    with pytest.raises(AssertionError, match="mixes graphs"):
        assert_batch_independent(lambda x: x - x.mean(0), graphs)


@pytest.fixture
def shapes():
    return [from_networkx(nx.gnp_random_graph(n, 0.5, seed=1)) for n in (8, 11)]


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize(
    ("model", "transform"),
    [(OnEgoNets, add_ego_nets), (OnMatrix, add_hops), (OnWalks, T.AddRandomWalkPE(8))],
)
def test_models_on_preprocessed_graphs_pass(shapes, model, transform, count):
    assert_invariant(model(), [transform(graph.clone()) for graph in shapes[:count]])
    assert_invariant(model(), shapes[:count], transform=transform)


def test_a_faulty_model_on_a_matrix_still_fails(shapes):
    with pytest.raises(AssertionError, match="not invariant"):
        assert_invariant(lambda data: data.hops[:1], add_hops(shapes[0].clone()))
    with pytest.raises(ValueError, match="cannot batch these graphs: the rows of 'hops'"):
        assert_batch_independent(OnMatrix(), shapes, transform=add_hops)


def test_an_attribute_that_cannot_be_relabelled_is_named(shapes):
    with pytest.raises(AssertionError, match=r"^The model reads 'paths'.*transform="):
        assert_invariant(OnPaths(), [add_paths(graph.clone()) for graph in shapes])
    assert_invariant(OnPaths(), shapes, transform=add_paths)


def test_a_transform_is_checked_with_the_model(shapes):
    assert_batch_independent(OnEgoNets(), shapes, transform=add_ego_nets)
    assert_equivariant(GCNConv(5, 4), shapes, transform=T.LocalDegreeProfile())
    with pytest.raises(AssertionError, match=r"not equivariant.*'transform'"):
        assert_equivariant(
            GCNConv(1, 4), shapes, transform=lambda g: g.update({"x": torch.rand(g.num_nodes, 1)})
        )


def test_listed_pairs_are_relabelled_and_shuffled_with_their_features(graphs):
    def gather(x, edge_index, pair_index, pair_attr):
        return scatter(x[pair_index[0]] * pair_attr, pair_index[1], dim_size=len(x))

    for graph in graphs:
        # As many as there are arcs, so that no shape tells them apart.
        graph.pair_index = torch.randint(graph.num_nodes, graph.edge_index.shape)
        graph.pair_attr = torch.randn(graph.num_edges, 1)
    assert_equivariant(gather, graphs)
    assert_batch_independent(gather, graphs)
    with pytest.raises(AssertionError, match="not invariant"):
        assert_invariant(lambda data: data.pair_attr[:1], graphs)


def test_other_indices_and_rows_for_all_pairs_are_relabelled(graphs):
    def read(data):
        table = data.table.view(data.num_nodes, data.num_nodes)
        return (data.far_weight * table[tuple(data.far_index)] * data.x[data.far_index[0], 0]).sum()

    for graph in graphs:
        graph.far_index = torch.randint(graph.num_nodes, graph.edge_index.shape)
        graph.far_weight = torch.randn(graph.num_edges).double()
        graph.table = torch.randn(graph.num_nodes**2, 1)
    assert_invariant(read, graphs)
