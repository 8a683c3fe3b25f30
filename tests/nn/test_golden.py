"""Pins what users store. If a test here fails, their files need a migration, not these values.

``python -m tests.nn.test_golden`` adds the weights of the current version to ``stored/``.
"""

import functools
import hashlib
from pathlib import Path

import pytest
import torch
from torch_geometric.data import Data

import pyg_expressive
from pyg_expressive.nn import (
    EquivariantLinear,
    FGNNConv,
    LGNNConv,
    Lifted,
    MPNNConv,
    TupleLift,
)
from tests.nn.helpers import FAMILIES, LEVELS, RELEASED_FAMILIES, call, random_batch, randomized

STORED = Path(__file__).parent / "stored"
MODULES = {
    f"{name}, {level}": functools.partial(family, 2, 3, 2, 2, level=level, edge_dim=2)
    for name, family in FAMILIES.items()
    if name in RELEASED_FAMILIES
    for level in (["graph"] if name.startswith("3") else LEVELS)
}
MODULES["MPNNConv"] = lambda: MPNNConv(2, 3, edge_dim=2)
MODULES["Lifted"] = lambda: Lifted(FGNNConv(-1, 3), LGNNConv(3, 3), EquivariantLinear(3, 2))
STORED_MODULES = [
    (path.name, name)
    for path in sorted(STORED.glob("*.pt"))
    for name in torch.load(path)["modules"]
]


def output(module, graphs):
    if isinstance(module, MPNNConv):
        return module(graphs.x, graphs.edge_index, graphs.edge_attr)
    return call(module.eval(), graphs)


def test_the_order_of_the_basis_from_pairs_to_pairs():
    layer = EquivariantLinear(1, 1)
    names = ["|".join("".join(map(str, block)) for block in blocks) for blocks in layer.basis]
    assert names == [
        *["01|23", "01|2|3", "0|1|23", "0|1|2|3"],
        *["0123", "012|3", "013|2", "023|1", "02|1|3", "03|1|2", "0|123", "0|12|3", "0|13|2"],
        *["02|13", "03|12"],
    ]
    assert layer.bias_basis == [((0, 1),), ((0,), (1,))]


def test_the_order_of_every_basis_up_to_order_four():
    layers = [EquivariantLinear(1, 1, k, order) for k in range(5) for order in range(5)]
    text = repr([(layer.basis, layer.bias_basis) for layer in layers])
    assert hashlib.sha256(text.encode()).hexdigest()[:16] == "90544049f903d2c8"


@pytest.mark.parametrize(
    ("nodes", "features", "equalities", "arcs"),
    [
        ((0, 1), [1, 2, 3, 4], [0], [0, 0, 2, 30, 1, 40, 1, 50]),
        ((1, 1), [3, 4, 3, 4], [1], [1, 50] * 4),
        (
            (0, 1, 0),
            [1, 2, 3, 4, 1, 2],
            [0, 1, 0],
            [0, 0, 2, 30, 0, 0, 1, 40, 1, 50, 1, 40, 0, 0, 2, 30, 0, 0],
        ),
        (
            (0, 0, 1),
            [1, 2, 1, 2, 3, 4],
            [1, 0, 0],
            [0, 0, 0, 0, 2, 30, 0, 0, 0, 0, 2, 30, 1, 40, 1, 40, 1, 50],
        ),
    ],
)
def test_the_order_of_the_lifts_channels(nodes, features, equalities, arcs):
    x, edge_index = torch.tensor([[1.0, 2], [3, 4]]), torch.tensor([[0, 0, 1, 1], [1, 1, 0, 1]])
    h, layout = TupleLift(len(nodes))(x, edge_index, torch.tensor([[10.0], [20], [40], [50]]))
    assert layout.to_dense(h, len(nodes))[0][0][nodes].tolist() == features + equalities + arcs


def test_every_module_has_stored_weights():
    assert {name for _, name in STORED_MODULES} == set(MODULES)


@pytest.mark.parametrize(("file", "name"), STORED_MODULES)
def test_stored_weights_give_their_stored_outputs(file, name):
    stored = torch.load(STORED / file)
    state_dict, expected = stored["modules"][name]
    module = MODULES[name]().double()
    module.load_state_dict(state_dict)
    graphs = Data(**stored["graphs"])
    torch.testing.assert_close(output(module, graphs), expected, rtol=1e-9, atol=1e-9)
    assert (expected.std(0) > 1e-4).all()


if __name__ == "__main__":
    torch.manual_seed(0)
    batch, modules = random_batch(), {}
    for name, build in MODULES.items():
        module = build().double()
        output(module, batch)  # Sizes the lazy weights.
        modules[name] = (randomized(module).state_dict(), output(module, batch).detach())
    graphs = {key: batch[key] for key in ("x", "edge_index", "edge_attr", "batch")}
    with (STORED / f"{pyg_expressive.__version__}.pt").open("xb") as file:
        torch.save({"graphs": graphs, "modules": modules}, file)
