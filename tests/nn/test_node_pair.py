"""Wide nodes and narrow pairs: the layer against its definition, and what the model promises."""

import copy

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Batch
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GPSConv
from torch_geometric.utils import from_networkx

from pyg_expressive.loader import TupleBatchSampler
from pyg_expressive.nn import FGNN, NodePairConv, NodePairGNN, TupleLift
from pyg_expressive.nn.kernels.cpu import _buffers, _matmul, _perceptron, _products
from pyg_expressive.nn.ops import folklore_product
from pyg_expressive.separation import partition
from pyg_expressive.transforms import AddPairFeatures
from tests.nn import definitions
from tests.nn.helpers import assert_same_values_and_gradients, call, random_batch, randomized, state
from tests.strategies import batches

STAR = from_networkx(nx.star_graph(30))


@pytest.mark.usefixtures("product_path")
@given(batches(3), st.sampled_from([None, 1, 2]), st.sampled_from(["sum", "sqrt", "mean"]))
def test_the_layer_is_its_definition(graphs, radius, aggr):
    batch = Batch.from_data_list(graphs)
    layout = TupleLift(radius=radius).layout(batch.edge_index, batch.batch, len(graphs))
    conv = randomized(NodePairConv(5, 3, aggr=aggr, act="relu"))
    inputs = state(layout, 1, 5), state(layout, 2, 3), batch.edge_index, layout
    fast, slow = conv(*inputs), definitions.node_pair_conv(conv, *inputs)
    for ours, theirs in zip(fast, slow, strict=True):
        assert_same_values_and_gradients(ours, theirs, [*inputs[:2], *conv.parameters()])


def test_arcs_that_the_layout_lacks_are_refused():
    layout = TupleLift(radius=1).layout(torch.tensor([[0], [1]]), None, num_nodes=3)
    with pytest.raises(ValueError, match="not near in 'layout'"):
        NodePairConv(2, 2)(torch.ones(3, 2), torch.ones(5, 2), torch.tensor([[0], [2]]), layout)


@pytest.mark.usefixtures("threads")
def test_the_default_model_in_float32_agrees_with_its_formulas(monkeypatch):
    monkeypatch.setattr(_matmul, "HAS_WIDE_REGISTERS", True)
    monkeypatch.setattr(_matmul, "FEWEST_STEPS", 1)
    monkeypatch.setattr(_perceptron, "STRIP_VALUES", 48 * 25)
    monkeypatch.setattr(_buffers, "_LARGE_BYTES", 5000)
    batch, exact = random_batch([30, 9, 21]), randomized(NodePairGNN(2, 48, 2, 1, edge_dim=2))
    model = copy.deepcopy(exact).float()
    found = call(model, batch)
    gradients = torch.autograd.grad(found.sum(), list(model.parameters()))
    monkeypatch.setenv("PYG_EXPRESSIVE_BACKEND", "torch")
    expected = call(exact, batch)
    wanted = expected, *torch.autograd.grad(expected.sum(), list(exact.parameters()))
    for ours, theirs in zip([found, *gradients], wanted, strict=True):
        assert (ours - theirs).norm() <= 1e-4 * theirs.norm()


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize(("rows", "depth", "width"), [(31, 1, 16), (24, 300, 48), (203, 17, 32)])
@torch.no_grad()
def test_the_matrix_kernel_is_a_matrix_product(monkeypatch, rows, depth, width):
    monkeypatch.setattr(_matmul, "HAS_WIDE_REGISTERS", True)
    monkeypatch.setattr(_matmul, "FEWEST_STEPS", 1)
    right, bias = torch.randn(width, depth).t(), torch.randn(width)
    for left in (torch.randn(rows, depth), torch.randn(depth, rows).t()):
        frame = torch.ones(rows + 2, width + 2)
        inside, expected = frame[1:-1, 1:-1], torch.nn.functional.pad(left @ right, [1] * 4) + 1
        _matmul.matmul(left, right, inside, inside)
        assert_close(frame, expected, rtol=1e-4, atol=1e-4)
        assert_close(_matmul.matmul(left, right, bias), left @ right + bias, rtol=1e-4, atol=1e-4)


@torch.no_grad()
def test_the_matrix_kernel_is_given_nothing_that_does_not_fit(monkeypatch):
    monkeypatch.setattr(_matmul, "HAS_WIDE_REGISTERS", True)
    left, right, short = torch.ones(2000, 32), torch.ones(32, 32), torch.ones(1000, 32)
    assert _matmul._suits_kernel(left, right, right[0], left)
    for operands in [
        (right[:16], None, None),
        (right.to("meta"), None, None),
        (right, right[0, :16], None),
        (right, short, short),
    ]:
        assert not _matmul._suits_kernel(left, *operands)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("most", [0, 2**21], ids=["found for each row", "listed"])
def test_both_kernels_of_the_product_search_a_hub(monkeypatch, most):
    monkeypatch.setattr(_products, "MOST_LISTED_TERMS", most)
    arcs = torch.cat([STAR.edge_index, torch.tensor([[3, 7], [4, 30]])], dim=1)
    layout = TupleLift(radius=1).layout(arcs, None, num_nodes=31)
    factors = [state(layout, 2, 19) for _ in range(2)]
    right, left = (layout.to_dense(factor, 2)[0] for factor in factors)
    slow = layout.from_dense(torch.einsum("bujc,bjvc->buvc", left, right), 2) / layout.num_terms(2)
    assert_same_values_and_gradients(folklore_product(factors, layout, "mean"), slow, factors)


@pytest.mark.parametrize("level", ["graph", "node"])
@pytest.mark.parametrize("radius", [1, 3])
def test_without_walks_and_a_cap_it_attains_the_test_of_its_radius(radius, level):
    def build():
        plain = {"walk_length": 0, "max_degree": None, "radius": radius, "level": level}
        return NodePairGNN(0, 32, 6, **plain)

    graphs = nx.graph_atlas_g()[1:209]
    assert partition(build, graphs, level=level) == partition(
        f"2-FWL@{radius}", graphs, level=level
    )


def test_the_cap_holds_in_the_model_the_transform_and_the_sampler():
    rule, rows = {"radius": 3, "max_degree": 6}, 3 * 30 + 1
    for model in (NodePairGNN(0, 4, 1), FGNN(0, 4, 1, **rule)):
        assert model.lift.layout(STAR.edge_index, None, num_nodes=31).num_rows(2) == rows
    assert AddPairFeatures(**rule, walk_length=3)(STAR).pair_index.size(1) == rows
    assert TupleBatchSampler([STAR], rows, **rule).oversized == []
    assert TupleBatchSampler([STAR], rows - 1, **rule).oversized == [0]


@pytest.mark.parametrize("level", ["graph", "node"])
@pytest.mark.parametrize("autocast", [False, True])
def test_a_hub_of_70000_is_finite_in_float16(level, autocast):
    leaves = torch.arange(1, 70_001)
    arcs = torch.stack([leaves, torch.zeros_like(leaves)])
    model = NodePairGNN(0, 4, 1, pair_channels=2, level=level)
    with torch.no_grad(), torch.autocast("cpu", torch.float16, enabled=autocast):
        out = (model if autocast else model.half())(None, arcs, num_nodes=70_001)
    assert out.isfinite().all()


def test_it_keeps_graphs_apart_in_gps_conv():
    batch = random_batch(dtype=torch.float32)
    conv = GPSConv(2, NodePairGNN(2, 8, 2, 2, edge_dim=2), norm=None).eval()
    alone = [conv(g.x, g.edge_index, edge_attr=g.edge_attr) for g in batch.to_data_list()]
    together = conv(batch.x, batch.edge_index, batch.batch, edge_attr=batch.edge_attr)
    assert_close(together, torch.cat(alone), rtol=1e-4, atol=1e-4)


def test_an_explainer_reaches_every_arc():
    batch = random_batch([5], torch.float32)
    task = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    model = NodePairGNN(2, 8, 2, 1, level="graph")
    explainer = Explainer(model, GNNExplainer(3), "phenomenon", task, edge_mask_type="object")
    found = explainer(batch.x, batch.edge_index, target=torch.ones(1, 1), batch=batch.batch)
    assert (found.edge_mask > 0).all()


def test_the_head_starts_from_the_sum_and_learns_to_use_the_rest():
    batch, model, seen = (
        random_batch(),
        NodePairGNN(2, 4, 1, edge_dim=2, level="graph").double(),
        [],
    )
    model.head.readout.register_forward_hook(lambda *call: seen.append(call[2]))
    model.head.mlp.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    call(model, batch).sum().backward()
    nodes, pooled = seen
    assert_close(pooled[:, :4], torch.stack([part.sum(0) for part in nodes.split([4, 3, 5])]) / 25)
    assert not pooled[:, 4:12].any()
    assert model.head.gates.grad.all()


@given(batches(), st.data())
def test_a_part_of_a_layout_is_the_layout_of_that_part(graphs, data):
    chosen = data.draw(st.lists(st.integers(0, len(graphs) - 1), min_size=1, max_size=4))
    model = NodePairGNN(2, 4, 1, edge_dim=2, max_degree=2).double()
    whole, part = Batch.from_data_list(graphs), Batch.from_data_list([graphs[i] for i in chosen])
    expected = call(model, part)
    layout = model.lift.layout(whole.edge_index, whole.batch, len(graphs))
    part.batch = layout.of_graphs(torch.tensor(chosen))
    assert_close(call(model, part), expected, rtol=0, atol=0)
