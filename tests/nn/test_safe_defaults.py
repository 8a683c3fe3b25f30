"""What a new user gets with no option: values of a sane size, or a refusal with its cause."""

import copy

import networkx as nx
import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, PGExplainer
from torch_geometric.nn import GINEConv, GPSConv, Sequential, global_add_pool
from torch_geometric.utils import from_networkx

from pyg_expressive.nn import (
    FGNN,
    MPNN,
    EquivariantLinear,
    FGNNConv,
    GraphReadout,
    LGNNConv,
    Lifted,
    MPNNConv,
    TupleLayout,
    TupleLift,
)
from pyg_expressive.nn.ops import folklore_product
from pyg_expressive.transforms import AddPairFeatures, WLColors
from tests.nn.helpers import FAMILIES, call, random_batch
from tests.nn.test_sparse import layout_of
from tests.transforms.test_add_pair_features import star

# Ibuprofen's bonds, and for each atom its element, degree and hydrogens.
BONDS = [(0, 1), (1, 2), (1, 3), (3, 4), (4, 5), (4, 9), (5, 6), (6, 7), (7, 8), (7, 10), (8, 9)]
BONDS += [(10, 11), (10, 12), (12, 13), (12, 14)]
ATOMS = [[6] * 13 + [8] * 2, [4] * 4 + [3] * 6 + [4, 4, 3, 1, 2], [3, 1, 3, 2, 0, *[1] * 10]]


def readme_block(width=16, **options):
    return Lifted(FGNNConv(-1, 32), torch.nn.GELU(), FGNNConv(32, width), **options)


@pytest.mark.parametrize("radius", [None, 2])
@pytest.mark.parametrize("kind", ["folklore", "linear"])
def test_a_stack_of_default_blocks_keeps_its_size(kind, radius):
    x, arcs = torch.tensor(ATOMS).t(), from_networkx(nx.Graph(BONDS)).edge_index
    for _ in range(3):
        linear = Lifted(LGNNConv(-1, 32), EquivariantLinear(32, 16), radius=radius)
        x = (readme_block(radius=radius) if kind == "folklore" else linear)(x, arcs, batch=None)
        assert 0.03 < x.std() < 3


def test_in_gps_conv_a_default_block_errs_on_new_graphs_as_gine_does():
    def molecules(sizes, degree):
        graphs = [from_networkx(nx.full_rary_tree(degree, n)) for n in sizes]
        batch = Batch.from_data_list(graphs)
        batch.x, batch.edge_attr = torch.randn(batch.num_nodes, 8), torch.ones(batch.num_edges, 8)
        return batch.update({"y": global_add_pool(batch.x[:, :1], batch.batch) / 4})

    def held_out_error(make_conv):
        layers = torch.nn.ModuleList(GPSConv(8, make_conv()) for _ in range(3))
        head = torch.nn.Linear(8, 1)

        def error(batch):
            x = batch.x
            for layer in layers:
                x = layer(x, batch.edge_index, batch.batch, edge_attr=batch.edge_attr)
            return (head(global_add_pool(x, batch.batch)) / 4 - batch.y).abs().mean()

        optimizer = torch.optim.Adam([*layers.parameters(), *head.parameters()], 1e-2)
        for _ in range(30):
            optimizer.zero_grad()
            error(train).backward()
            optimizer.step()
        layers.eval()
        return error(test).item()

    train, test = molecules([*range(3, 9)] * 5, 2), molecules(range(10, 30), 4)
    gine = held_out_error(lambda: GINEConv(torch.nn.Linear(8, 8)))
    assert held_out_error(lambda: readme_block(8, radius=2)) < 3 * gine


def test_loaded_weights_choose_only_a_scale_that_was_left_to_the_default():
    weights = FGNNConv(2, 2, aggr="sqrt").state_dict()
    default, chosen = FGNNConv(2, 2), FGNNConv(2, 2, aggr="sum")
    default.load_state_dict({}, strict=False)
    assert default.aggr == "mean"
    for conv in (default, chosen):
        conv.load_state_dict({key: value.half() for key, value in weights.items()})
    assert (default.aggr, chosen.aggr) == ("sqrt", "sum")


@pytest.mark.usefixtures("product_path")
@pytest.mark.parametrize("autocast", [False, True])
@pytest.mark.parametrize(
    ("k", "layout", "value"),
    [
        (2, lambda: TupleLayout([200]), 20),
        (2, lambda: TupleLayout([3, 230]), 20),
        (3, lambda: TupleLayout([2, 10]), 20),
        (2, lambda: layout_of(nx.complete_graph(20), 1), 100),
    ],
)
def test_a_mean_in_float16_does_not_overflow_on_its_way(k, layout, value, autocast, monkeypatch):
    monkeypatch.setattr("pyg_expressive.nn.kernels.cpu._products.LARGEST_KERNEL_GRAPH", 224)
    layout = layout()
    factor = torch.full((layout.num_rows(k), 1), float(value), requires_grad=True)
    with torch.autocast("cpu", torch.float16, enabled=autocast):
        out = folklore_product([factor.half()] * k, layout, "mean")
        assert (out == value**k).all()
        assert_close(folklore_product([factor] * k, layout, "mean"), out.float())
    out.backward(torch.full_like(out, 3))
    assert_close(factor.grad, torch.full_like(factor, 3 * k * value ** (k - 1)), rtol=2e-3, atol=0)


@pytest.mark.parametrize("precision", ["autocast", torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize(
    "build",
    [
        lambda: MPNN(1, 4, 2),
        lambda: MPNN(1, 4, 1, level="graph", norm="batch_norm"),
        lambda: MPNNConv(1, 4, aggr="mean"),
        lambda: FGNN(1, 4, 1, radius=1, relay=True),
        lambda: FGNN(1, 4, 1, radius=1, level="edge"),
        lambda: Lifted(FGNNConv(-1, 4), radius=1),
    ],
)
def test_half_precision_is_near_single_at_a_hub(build, precision):
    model, x, arcs = build(), torch.full((70_001, 1), 4.0), star(70_000).edge_index
    with torch.no_grad():
        expected = model(x, arcs)
        if precision != "autocast":
            model, x = copy.deepcopy(model).to(precision), x.to(precision)
        with torch.autocast("cpu", torch.float16, enabled=precision == "autocast"):
            out = model(x, arcs)
    assert (out - expected).abs().max() < 0.1 * expected.abs().max()


@pytest.mark.parametrize("model", [*FAMILIES, "Lifted", "MPNNConv"])
@pytest.mark.parametrize("name", ["x", "edge_attr"])
def test_colours_are_refused_as_features(model, name):
    data = WLColors(edge_color_name="arc_color")(from_networkx(nx.path_graph(3)))
    inputs = {"x": torch.tensor([0, 7, 2**24]), "edge_attr": torch.ones(4, dtype=torch.long)}
    if model == "Lifted":
        model, inputs["batch"] = readme_block(), None
    else:
        model = (
            FAMILIES[model](1, 2, 1, edge_dim=1)
            if model in FAMILIES
            else MPNNConv(1, 2, edge_dim=1)
        )
    assert model(edge_index=data.edge_index, **inputs).size(0) == 3
    inputs[name] = data.wl_color if name == "x" else data.arc_color
    with pytest.raises(ValueError, match=f"'{name}' holds the integer.*needs an encoder"):
        model(edge_index=data.edge_index, **inputs)


class Bare(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.lift, self.conv, self.readout = TupleLift(), FGNNConv(-1, 1), GraphReadout(2, "mean")

    def forward(self, x, edge_index, batch):
        h, layout = self.lift(x, edge_index, batch=batch)
        return self.readout(self.conv(h, layout), layout)


@pytest.mark.parametrize(
    "build",
    [
        lambda: FAMILIES["2-LGNN"](2, 4, 2, 1, level="graph"),
        lambda: FGNN(2, 4, 2, 1, level="graph", radius=1),
        lambda: Sequential(
            "x, edge_index, batch",
            [(readme_block(1), "x, edge_index, batch -> x"), (global_add_pool, "x, batch -> x")],
        ),
        Bare,
    ],
)
@pytest.mark.filterwarnings("ignore:Converting a tensor with requires_grad")  # PyG does.
def test_pg_explainer_gives_each_arc_the_mask_of_its_own_nodes(build):
    model, x = build(), torch.randn(7, 2)
    arcs, batch = from_networkx(nx.lollipop_graph(4, 3)).edge_index, torch.zeros(7).long()
    target = model(x, arcs, batch=batch).detach() + 1
    task = {"mode": "regression", "task_level": "graph", "return_type": "raw"}
    explainer = Explainer(model, PGExplainer(2), "phenomenon", task, edge_mask_type="object")
    for epoch in range(2):
        explainer.algorithm.train(epoch, model, x, arcs, target=target, batch=batch)
    mask = explainer(x, arcs, target=target, batch=batch).edge_mask
    assert mask.unique().numel() > len(mask) / 2
    nodes, order = torch.randperm(7), torch.randperm(len(mask))
    moved = explainer(x[nodes], nodes.argsort()[arcs][:, order], target=target, batch=batch)
    assert_close(moved.edge_mask, mask[order])


@pytest.mark.parametrize(
    "family", [name for name in FAMILIES if name not in ("MPNN", "NodePairGNN")]
)
@pytest.mark.parametrize("log_walks", [False, True])
def test_a_models_walks_are_those_of_the_transform(family, log_walks):
    batch, walks = random_batch([6, 3, 5]), {"walk_length": 3, "log_walks": log_walks}
    model = FAMILIES[family](2, 3, 1, edge_dim=2, **walks).double()
    told = FAMILIES[family](2, 3, 1, edge_dim=2, pair_dim=3).double()
    told.load_state_dict(model.state_dict())
    expected = call(told, AddPairFeatures(model.radius, **walks)(batch))
    assert_close(call(model, batch), expected, rtol=1e-5, atol=1e-5)
    batch.batch = model.lift.layout(batch.edge_index, batch.batch)
    assert_close(call(model, batch), expected, rtol=1e-5, atol=1e-5)


def test_a_listed_pair_past_the_radius_gets_its_walks_beside_its_features():
    arcs, far = from_networkx(nx.path_graph(4)).edge_index, torch.tensor([[0], [3]])
    lift = TupleLift(radius=1, walk_length=3)
    h, layout = lift(None, arcs, num_nodes=4, pair_index=far, pair_attr=torch.tensor([7.0]))
    own_pair = h[layout.locate(far.t()), 9:13]  # After the equality, the arcs and position (0, 0).
    assert own_pair.tolist() == [[7, 0, 0, 0.25]]


def test_the_documented_energy_is_smooth_additive_and_sees_a_torsion():
    add_pairs = AddPairFeatures(3, pos=True)
    model = FGNN(0, 8, 2, 1, radius=3, level="node", jk="last", pair_dim=16).double()

    def energy(pos, bonds):
        data = add_pairs(Data(edge_index=from_networkx(bonds).edge_index, pos=pos))
        pairs = {"pair_index": data.pair_index, "pair_attr": data.pair_attr}
        return model(None, data.edge_index, num_nodes=len(pos), **pairs).sum()

    def butane(angle):
        end = torch.stack([torch.ones_like(angle) * 1.5, angle.cos(), angle.sin()])
        return torch.cat([end.new_tensor([[-0.5, 1, 0], [0, 0, 0], [1, 0, 0]]), end[None]])

    chain = nx.path_graph(4)
    angles = torch.linspace(-0.1, 3.3, 35, dtype=torch.float64, requires_grad=True)
    energies = torch.stack([energy(butane(angle), chain) for angle in angles])
    (torques,) = torch.autograd.grad(energies.sum(), angles)
    assert energies.std() > 1e-3
    # A jump in the force would leave the trapezoid rule an error of the step's own order.
    work = (torques[1:] + torques[:-1]) / 2 * angles.diff()
    assert (work - energies.diff()).abs().max() < 0.03 * work.abs().max()
    both = torch.cat([butane(angles[0]), butane(angles[9]) + 0.1])
    assert_close(energy(both, nx.disjoint_union(chain, chain)), energies[0] + energies[9])


def test_bare_parameters_are_not_taken_for_the_weights_of_an_earlier_release():
    source, block = (Lifted(FGNNConv(11, 4)) for _ in range(2))
    with pytest.raises(RuntimeError, match="Missing key"):
        block.load_state_dict(dict(source.named_parameters()))
    block.load_state_dict({"layers.0.update_nn.0.bias": torch.ones(4)}, strict=False)
    assert (block.aggr, block.layers[0].aggr) == ("mean", "mean")


@pytest.mark.parametrize(
    "build",
    [lambda: MPNNConv(-1, 4), lambda: MPNN(-1, 4, 2), lambda: MPNN(2, 4, 1, aggr=["mean", "max"])],
)
def test_message_passing_in_float16_takes_lazy_sizes_and_compiles(build):
    model, x, arcs = build().half(), torch.randn(4, 2).half(), star(3).edge_index
    out = model(x, arcs)
    out.sum().backward()
    assert {weight.grad.dtype for weight in model.parameters()} == {torch.float16}
    torch.compiler.reset()
    assert_close(torch.compile(model, backend="eager", fullgraph=True)(x, arcs), out)


def test_pg_explainer_is_refused_where_it_would_cut_the_mask_short():
    model, x, arcs = FGNN(2, 4, 2, 1, radius=2), torch.randn(4, 2), star(3).edge_index
    task = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, PGExplainer(1), "phenomenon", task, edge_mask_type="object")
    with pytest.raises(NotImplementedError, match="Use GNNExplainer"):
        explainer.algorithm.train(0, model, x, arcs, target=torch.ones(4, 1), index=0)
