import pytest
import torch
from torch.nn.functional import cross_entropy, one_hot
from torch.testing import assert_close
from torch_geometric.utils import stochastic_blockmodel_graph, to_dense_adj

from pyg_expressive.nn import MPNN
from pyg_expressive.tasks import FewLabels, fit

PATH = torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]])


@pytest.mark.parametrize("features", [0, 4, 10])
def test_with_enough_labels_the_network_runs_as_it_is(features):
    network, x = MPNN(features, 4, 1), torch.rand(3, features)
    model = FewLabels(network, features, 10)
    assert torch.equal(model(x, PATH), network(x, PATH))
    assert model.penalty() == 0


def test_outputs_are_mixed_with_their_personalised_pagerank():
    network, x = MPNN(8, 4, 1), torch.rand(3, 8)
    adjacency = to_dense_adj(PATH)[0] + torch.eye(3)
    roots = adjacency.sum(1).rsqrt()
    out = smooth = network(x, PATH)
    for _ in range(10):
        smooth = 0.9 * (roots[:, None] * adjacency * roots) @ smooth + 0.1 * out
    assert_close(FewLabels(network, 8, 2).eval()(x, PATH), 0.25 * out + 0.75 * smooth)


def test_the_dropped_shares_and_the_penalty_follow_the_scarcity():
    torch.manual_seed(0)
    network, seen = MPNN(100, 4, 1), []
    network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0] != 0))
    model = FewLabels(network, 100, 50)
    model(torch.ones(4000, 100), PATH, batch_size=1)
    kept = seen[0][seen[0].any(1)]
    assert (len(kept) / 4000, kept.float().mean()) == pytest.approx((0.7, 0.55), abs=0.02)
    squares = sum(weight.square().sum() for weight in network.parameters())
    assert_close(model.penalty(), 0.00075 * squares)


def test_sparse_input_gives_what_dense_input_does_and_weights_do_not_smooth():
    x, adj_t = torch.rand(3, 8), torch.tensor([[0.0, -3, 0], [1, 0, 0], [0, 2, 0]]).to_sparse()
    arcs, model = adj_t.indices().flip(0), FewLabels(MPNN(8, 4, 1, edge_dim=1), 8, 2)
    torch.manual_seed(0)
    dense = model(x, arcs, edge_weight=adj_t.values())
    torch.manual_seed(0)
    assert_close(model(x.to_sparse(), adj_t), dense)


def test_a_reset_draws_the_network_anew_and_restores_the_mixing():
    model = FewLabels(MPNN(8, 4, 1), 8, 2)
    for weight in model.parameters():
        weight.data.zero_()
    model.reset_parameters()
    assert model.mixing == 0.75
    assert model.penalty() > 0


def accuracy(chances, signal, num_labels=10):
    """Of two classes, from ten labels and 200 features."""
    torch.manual_seed(0)
    arcs, y = stochastic_blockmodel_graph([100, 100], chances), torch.arange(200) // 100
    x = (torch.rand(200, 200) < 0.05 + signal * one_hot(y).repeat(1, 100)).float()
    model = FewLabels(MPNN(200, 16, 2, 2), 200, num_labels)

    def loss(_):
        return cross_entropy(model(x, arcs, batch_size=1)[::20], y[::20]) + model.penalty()

    fit(model, range(80), loss, None, epochs=1, lr=0.03, progress=False)
    return (model(x, arcs, batch_size=1).argmax(1) == y).float().mean()


def test_weak_features_are_learnt_better_among_like_neighbours():
    alike = [[0.05, 0.003], [0.003, 0.05]]
    assert accuracy(alike, 0.02) > max(0.9, accuracy(alike, 0.02, num_labels=200) + 0.05)


def test_unlike_neighbours_do_not_drown_clear_features():
    assert accuracy([[0.0, 0.05], [0.05, 0.0]], 0.3) > 0.9


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="num_labels"):
        FewLabels(MPNN(8, 4, 1), 8, 0)
    for x in (None, torch.ones(3, 8)):
        with pytest.raises(ValueError, match="features, but 'num_features' is 2"):
            FewLabels(MPNN(8, 4, 1), 2, 8)(x, PATH)
    with pytest.raises(TypeError, match="real features"):
        FewLabels(MPNN(8, 4, 1), 8, 2)(torch.ones(3, 8, dtype=torch.long), PATH)
    with pytest.raises(ValueError, match="not one for each of 3 nodes"):
        FewLabels(MPNN(8, 4, 1, level="graph"), 8, 2)(torch.ones(3, 8), PATH)
