import pytest
import torch
from torch.nn import Linear, ReLU
from torch_geometric.data import HeteroData

from pyg_expressive.nn import (
    FGNN,
    LGNN,
    MPNN,
    EquivariantLinear,
    FGNNConv,
    GlobalContext,
    GraphReadout,
    LGNNConv,
    Lifted,
    MPNNConv,
    PairReadout,
    TupleLayout,
    TupleLift,
)

t = torch.tensor
GOOD = {"x": torch.ones(4, 2), "edge_index": t([[0, 2], [1, 3]]), "batch": t([0, 0, 1, 1])}
LAYOUT, H = TupleLayout([2, 2]), torch.ones(8, 2)
NO_ARCS = torch.empty(2, 0, dtype=torch.long)

GRAPH_FAULTS = [
    ({"edge_index": t([[0], [4]])}, ValueError, "'edge_index' is out of range.*node 4"),
    ({"edge_index": t([[-1], [0]])}, ValueError, "'edge_index' is out of range.*node -1"),
    ({"edge_index": t([[0, 1], [1, 0], [2, 3]])}, ValueError, r"'edge_index' must have shape \[2,"),
    ({"edge_index": torch.zeros(2, 1)}, TypeError, "'edge_index' must hold integers"),
    ({"edge_index": [[0], [1]]}, TypeError, "'edge_index' must be a tensor"),
    ({"x": torch.ones(4, 2, 2)}, ValueError, "'x' must have shape"),
    ({"x": {"paper": torch.ones(4, 2)}}, TypeError, "to_homogeneous"),
    ({"x": HeteroData()}, TypeError, "to_homogeneous"),
    ({"edge_attr": torch.ones(3, 1)}, ValueError, "'edge_attr' has 3 rows, but there are 2 edges"),
]
BATCH_FAULTS = [
    ({"edge_index": t([[0, 1], [1, 2]])}, ValueError, "between graphs: column 1 joins node 1"),
    ({"batch": t([1, 1, 0, 0])}, ValueError, "'batch' must be sorted"),
    ({"batch": t([-1, -1, 0, 0])}, ValueError, "'batch' must not be negative"),
    ({"batch": t([0, 0, 1])}, ValueError, "'batch' has 3 entries, but there are 4 nodes"),
    ({"batch": torch.zeros(4)}, TypeError, "'batch' must hold integers"),
    ({"batch_size": 1}, ValueError, "'batch_size' is 1, but 'batch' refers to graph 1"),
    ({"batch": None, "batch_size": 2}, ValueError, "'batch' is missing"),
    ({"x": None, "batch": None}, ValueError, "'num_nodes' or 'batch' must say"),
    ({"num_nodes": 5}, ValueError, "'x' has 4 rows, but there are 5 nodes"),
]


@pytest.mark.parametrize(
    "module",
    [
        TupleLift(),
        Lifted(FGNNConv(9, 2)),
        MPNN(2, 4, 1),
        LGNN(2, 4, 1),
        FGNN(2, 4, 1),
        FGNN(2, 4, 1, radius=1),
    ],
)
@pytest.mark.parametrize(("change", "error", "message"), GRAPH_FAULTS + BATCH_FAULTS)
def test_a_bad_batch_is_named(module, change, error, message):
    with pytest.raises(error, match=message):
        module(**GOOD | change)


@pytest.mark.parametrize(("change", "error", "message"), GRAPH_FAULTS)
def test_mpnn_conv_names_a_bad_graph(change, error, message):
    with pytest.raises(error, match=message):
        MPNNConv(2, 4)(**{"x": GOOD["x"], "edge_index": GOOD["edge_index"]} | change)


@pytest.mark.parametrize("family", [MPNN, LGNN, FGNN])
@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"edge_dim": 1}, {}, "'edge_dim' is 1, but no 'edge_attr'"),
        ({}, {"edge_attr": torch.ones(2, 3)}, "pass edge_dim=3"),
        ({"edge_dim": 2}, {"edge_weight": torch.ones(2)}, "pass edge_dim=1"),
        ({"edge_dim": 2}, {"edge_weight": torch.ones(2, 2)}, "'edge_weight' must have shape"),
        ({}, {"x": torch.ones(4, 3)}, "3 features in all, but 'in_channels' is 2"),
        ({}, {"graph_attr": torch.ones(3, 1)}, "'graph_attr' has 3 rows, but there are 2 graphs"),
        ({}, {"edge_label_index": t([[0], [1]])}, "needs level='edge'"),
        ({"level": "edge"}, {"edge_label_index": t([[0], [3]])}, "'edge_label_index' has a pair"),
        ({"level": "edge"}, {"edge_label_index": t([[0], [7]])}, "'edge_label_index' is out of"),
        ({"level": "link"}, {}, "'level' must be one of"),
        ({"jk": "sum"}, {}, "'jk' must be one of"),
        ({"symmetric": True}, {}, "'symmetric' needs level='edge'"),
        ({"multiply_ends": True}, {}, "'multiply_ends' needs level='edge'"),
    ],
)
def test_arguments_that_do_not_match_the_model_are_named(family, options, change, message):
    with pytest.raises(ValueError, match=message):
        family(2, 4, 1, **options)(**GOOD | change)


@pytest.mark.parametrize("radius", [None, 1])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pair_index": t([[0], [4]])}, "'pair_index' is out of range.*node 4"),
        ({"pair_index": t([[0], [2]])}, "'pair_index' has a pair between graphs"),
        ({"pair_index": None}, "'pair_attr' needs 'pair_index'"),
        ({"pair_attr": None}, "'pair_dim' is 1, but no 'pair_attr'"),
        ({"pair_attr": torch.ones(2, 1)}, "'pair_attr' has 2 rows, but there are 1 pairs"),
        ({"pair_attr": torch.ones(1, 3)}, "pass pair_dim=3"),
    ],
)
def test_bad_pairs_are_named(radius, change, message):
    pairs = {"pair_index": t([[0], [1]]), "pair_attr": torch.ones(1, 1)}
    with pytest.raises(ValueError, match=message):
        FGNN(2, 4, 1, radius=radius, pair_dim=1)(**GOOD | pairs | change)


@pytest.mark.parametrize(
    ("action", "error", "message"),
    [
        (lambda: TupleLift(radius=0), ValueError, "'radius' must be at least 1, got 0"),
        (lambda: FGNN(2, 2, 1, radius=-1), ValueError, "'radius' must be at least 1"),
        (lambda: Lifted(FGNNConv(2, 2), radius=1.5), TypeError, "'radius' must be an integer"),
        (lambda: LGNN(2, 2, 1, radius=1), TypeError, "'radius'"),
        (lambda: LAYOUT.select(2, (2,)), ValueError, "'positions' must be from 0 to 1"),
        (lambda: LAYOUT.locate(t([[0, 4]])), ValueError, "'tuples' is out of range"),
        (lambda: TupleLift(1), ValueError, "'k' must be at least 2"),
        (lambda: LGNNConv(2, 2, k=1), ValueError, "'k' must be at least 2"),
        (lambda: FGNNConv(2, 2, k=1), ValueError, "'k' must be at least 2"),
        (lambda: LGNN(2, 2, 1, k=1), ValueError, "'k' must be at least 2"),
        (lambda: FGNN(2, 2, 1, k=1), ValueError, "'k' must be at least 2"),
        (lambda: PairReadout(1), ValueError, "'k' must be at least 2"),
        (lambda: FGNN(2, 2, 1, k=2.5), TypeError, "'k' must be an integer"),
        (lambda: FGNN(2, 2, 0), ValueError, "'num_layers' must be at least 1"),
        (lambda: FGNNConv(2, 2, aggr="max"), ValueError, "'aggr' must be one of"),
        (lambda: FGNNConv(2, 2, factors=[ReLU()]), ValueError, "'factors' must hold k=2"),
        (lambda: FGNNConv(2, 2, factors=ReLU()), TypeError, "'factors' must be a list"),
        (lambda: LGNNConv(2, 2, nn=ReLU), TypeError, "'nn' must be a module"),
        (lambda: TupleLayout([2, -1]), ValueError, "'sizes' must be at least 0"),
        (lambda: TupleLayout(t([2, -1])), ValueError, "'sizes' must not be negative"),
        (lambda: Lifted(FGNNConv(2, 2))(**GOOD), ValueError, "give it in_channels=-1"),
        (lambda: MPNNConv(2, 2)(H, NO_ARCS, size=8), TypeError, "'size' must be a pair"),
        (lambda: Lifted(ReLU()), ValueError, "must hold a dense layer"),
        (lambda: Lifted(FGNNConv(2, 2), FGNNConv(2, 2, 3)), ValueError, "'layers' mix orders"),
        (lambda: FGNNConv(2, 2, 3)(H, LAYOUT), ValueError, r"'h' must have shape \[16, channels\]"),
        (lambda: LGNNConv(3, 2)(H, LAYOUT), ValueError, "'h' has 2 channels"),
        (lambda: FGNNConv(2, 2)(H, NO_ARCS), TypeError, "wrap them in Lifted"),
        (lambda: GraphReadout(2)(H, GOOD["batch"]), TypeError, "'layout' must be a TupleLayout"),
        (
            lambda: PairReadout(2)(H, LAYOUT, t([[0], [2]])),
            ValueError,
            "'index' has a pair between",
        ),
        (lambda: GlobalContext()(H, GOOD["batch"]), ValueError, "'batch' has 4 entries"),
        (lambda: LAYOUT.from_dense(torch.ones(2, 1, 1, 3), 2), ValueError, "'d' must have shape"),
        (lambda: TupleLift().from_dense(torch.ones(2, 3, 3)), ValueError, "'g' must have shape"),
        (lambda: MPNNConv(3, 2)(H, NO_ARCS), ValueError, "'x' has 2 channels"),
        (lambda: MPNNConv(0, 2)(None, NO_ARCS), ValueError, "'size' must say"),
        (lambda: MPNNConv(2, 2)(None, NO_ARCS, size=(3, 3)), ValueError, "in_channels=0"),
        (
            lambda: FGNNConv(2, 2, factors=[Linear(2, 2), Linear(2, 3)])(H, LAYOUT),
            ValueError,
            "'factors' must all map",
        ),
        (
            lambda: FGNNConv(2, 2, update_nn=Linear(2, 2))(H, LAYOUT),
            RuntimeError,
            r"'update_nn' got 2 \+ 2",
        ),
    ],
)
def test_misuse_of_a_layer_is_named(action, error, message):
    with pytest.raises(error, match=message):
        action()


@pytest.mark.parametrize(
    "action",
    [
        lambda: FGNN(0, 8, 2, k=3)(None, NO_ARCS, num_nodes=9000, batch_size=1),
        lambda: LGNN(0, 8, 2, k=3)(None, NO_ARCS, num_nodes=9000, batch_size=1),
        lambda: TupleLift(3)(None, NO_ARCS, num_nodes=9000, batch_size=1),
        lambda: TupleLayout([9000]).tuples(3),
        lambda: EquivariantLinear(1, 1, 1, 3)(torch.ones(9000, 1), TupleLayout([9000])),
    ],
)
def test_work_that_cannot_fit_is_refused_with_the_figures(action):
    message = r"9,000 nodes at order 3 needs [\d,.]+ GB.*PYG_EXPRESSIVE_MEMORY_GB"
    with pytest.raises(MemoryError, match=message):
        action()


def test_a_basis_that_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match=r"Bell\(24\)"):
        LGNNConv(4, 4, k=12)


def test_the_memory_limit_can_be_set(monkeypatch):
    model = FGNN(0, 8, 2)
    monkeypatch.setenv("PYG_EXPRESSIVE_MEMORY_GB", "0.001")
    with pytest.raises(MemoryError, match=r"the limit is 0\.001 GB"):
        model(None, NO_ARCS, num_nodes=100, batch_size=1)
    monkeypatch.setenv("PYG_EXPRESSIVE_MEMORY_GB", "1")
    assert model(None, NO_ARCS, num_nodes=100, batch_size=1).shape == (100, 8)
    monkeypatch.setenv("PYG_EXPRESSIVE_MEMORY_GB", "lots")
    with pytest.raises(ValueError, match="must be a positive number"):
        model(None, NO_ARCS, num_nodes=100, batch_size=1)
