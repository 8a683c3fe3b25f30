import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.utils import stochastic_blockmodel_graph, to_dense_adj

from pyg_expressive.nn import MPNN
from pyg_expressive.tasks import FewLabels, fit

ALIKE, UNLIKE, RANDOM = ([[a, b], [b, a]] for a, b in [(0.08, 0.003), (0, 0.05), (0.03, 0.03)])
LOGITS, LABELS = torch.tensor([[2.0, 0], [1, 3]]), torch.tensor([0, 1])


def two_classes(chances=ALIKE, signal=0.03, every=2):
    """Of 100 nodes each, with 200 features."""
    torch.manual_seed(0)
    arcs, y = stochastic_blockmodel_graph([100, 100], chances), torch.arange(200) // 100
    x = (torch.rand(200, 200) < 0.05 + signal * one_hot(y).repeat(1, 100)).float()
    return Data(x, arcs, y=y, train_mask=torch.arange(200) % every == 0)


def run(model, graph):
    return model(graph.x, graph.edge_index, batch_size=1)


def accuracy(graph, is_wrapped=True):
    model, mask = MPNN(200, 16, 2, 2), graph.train_mask
    model = FewLabels(model, graph) if is_wrapped else model
    criterion = model.loss if is_wrapped else cross_entropy

    def loss(_):
        return criterion(run(model, graph)[mask], graph.y[mask])

    fit(model, range(80), loss, None, epochs=1, lr=0.03, progress=False)
    return (run(model, graph).argmax(1) == graph.y).float().mean()


@pytest.mark.parametrize("features", [0, 4, 100])
def test_with_enough_labels_the_network_runs_as_it_is(features):
    network, graph = MPNN(features, 4, 1), two_classes()
    graph.x = graph.x[:, :features]
    model = FewLabels(network, graph)
    assert torch.equal(run(model, graph), run(network, graph))
    assert model.loss(LOGITS, LABELS) == cross_entropy(LOGITS, LABELS)


def test_outputs_are_mixed_with_their_personalised_pagerank():
    network, graph = MPNN(200, 4, 1), two_classes(every=4)
    adjacency = to_dense_adj(graph.edge_index)[0] + torch.eye(200)
    roots = adjacency.sum(1).rsqrt()
    out = smooth = run(network, graph)
    for _ in range(10):
        smooth = 0.9 * (roots[:, None] * adjacency * roots) @ smooth + 0.1 * out
    assert_close(run(FewLabels(network, graph).eval(), graph), 0.25 * out + 0.75 * smooth)


def test_the_dropped_shares_follow_the_scarcity():
    network, seen = MPNN(200, 4, 1), []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0] != 0))
    FewLabels(network, two_classes())(torch.ones(4000, 200), LABELS[:, None], batch_size=1)
    kept = seen[0][seen[0].any(1)]
    assert (len(kept) / 4000, kept.float().mean()) == pytest.approx((0.7, 0.55), abs=0.02)


@pytest.mark.parametrize(("residual", "branches"), [(True, 3), (False, 0)])
def test_the_loss_smooths_the_labels_and_prices_weights_and_residual_branches(residual, branches):
    network = MPNN(200, 4, 3, residual=residual)
    squares = sum(weight.square().sum() for weight in network.parameters())
    fitting = cross_entropy(LOGITS, torch.tensor([[0.875, 0.125], [0.125, 0.875]]))
    expected = fitting + 0.00075 * squares + 0.24 * branches
    assert_close(FewLabels(network, two_classes()).loss(LOGITS, LABELS), expected)


def test_sparse_input_gives_what_dense_input_does_and_weights_do_not_smooth():
    model = FewLabels(MPNN(200, 4, 1, edge_dim=1), two_classes())
    x, adj_t = torch.rand(3, 200), torch.tensor([[0.0, -3, 0], [1, 0, 0], [0, 2, 0]]).to_sparse()
    torch.manual_seed(0)
    dense = model(x, adj_t.indices().flip(0), edge_weight=adj_t.values())
    torch.manual_seed(0)
    assert_close(model(x.to_sparse(), adj_t), dense)


def test_a_reset_draws_the_network_anew_and_restores_the_mixing():
    model = FewLabels(MPNN(200, 4, 1), two_classes())
    for weight in model.parameters():
        weight.data.zero_()
    model.reset_parameters()
    assert model.mixing == 0.5
    assert model.model.encoder.embedding.weight.all()


def test_weak_features_are_learnt_better_among_like_neighbours():
    graph = two_classes(every=10)
    assert accuracy(graph) > max(0.9, accuracy(graph, is_wrapped=False) + 0.05)


@pytest.mark.parametrize("chances", [UNLIKE, RANDOM])
def test_other_neighbours_do_not_drown_clear_features(chances):
    assert accuracy(two_classes(chances, 0.3, every=20)) > 0.9


@pytest.mark.parametrize("chances", [ALIKE, UNLIKE])
def test_only_training_labels_decide_on_smoothing(chances):
    graph = two_classes(chances)
    graph.y[~graph.train_mask] = -1
    assert FewLabels(MPNN(200, 4, 1), graph).smooths == (chances is ALIKE)


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("train_mask", lambda _: None, "needs a 'train_mask'"),
        ("train_mask", lambda mask: mask.nonzero()[:, 0], "vector of booleans"),
        ("train_mask", torch.zeros_like, "some of them true"),
        ("y", torch.Tensor.float, "integer class"),
        ("x", torch.Tensor.long, "real features"),
    ],
)
def test_bad_data_is_named(key, change, message):
    graph = two_classes()
    graph[key] = change(graph[key])
    with pytest.raises((ValueError, TypeError), match=message):
        FewLabels(MPNN(200, 4, 1), graph)


def test_a_model_of_whole_graphs_is_refused():
    with pytest.raises(ValueError, match="not one for each of 200 nodes"):
        run(FewLabels(MPNN(200, 4, 1, level="graph"), two_classes()), two_classes())
