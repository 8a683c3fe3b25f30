"""How models and ``Lifted`` read their input and call their modules."""

import inspect
from unittest import mock

import pytest
import torch
from torch_geometric.nn import GPSConv, GraphNorm

from pyg_expressive import _graph
from pyg_expressive.nn import (
    FGNN,
    LGNN,
    MPNN,
    FGNNConv,
    LGNNConv,
    Lifted,
    TupleLayout,
    TupleLift,
    TupleModule,
)
from pyg_expressive.nn.conv import _mpnn_conv
from tests.nn.helpers import FAMILIES, call, random_batch

TWO_BLOCKS = torch.tensor([[0, 3], [1, 2]])


class Declared(TupleModule):
    def forward(self, state, rows):
        return state[rows.select(2, (1, 0))]


class Named(torch.nn.Module):
    def forward(self, h, *, layout):
        return h[layout.select(2, (1, 0))]


def test_a_layer_gets_the_layout_by_its_base_class_or_by_the_name_of_its_argument():
    batch, conv = random_batch(dtype=torch.float32), FGNNConv(-1, 4)
    declared, named = (call(Lifted(conv, layer()), batch) for layer in (Declared, Named))
    torch.testing.assert_close(declared, named)
    assert not torch.allclose(declared, call(Lifted(conv), batch))


def test_no_call_reads_a_signature(monkeypatch):
    class Fresh(GraphNorm):
        def forward(self, x, batch):
            return super().forward(x, batch)

    batch = random_batch(dtype=torch.float32)
    block = Lifted(LGNNConv(-1, 4, nn=torch.nn.Sequential(Fresh(4))), Named())
    monkeypatch.setattr(inspect, "signature", None)
    assert call(block, batch).shape == (12, 4)


def test_a_module_put_in_later_still_gets_its_graphs():
    batch, model = random_batch(), LGNN(2, 4, 1, edge_dim=2)
    model.norms[0] = GraphNorm(4)
    alone = torch.cat([call(model.double(), graph) for graph in batch.to_data_list()])
    torch.testing.assert_close(call(model, batch), alone)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_checks_its_arcs_and_builds_its_layout_once(family):
    batch, model = random_batch(dtype=torch.float32), FAMILIES[family](2, 4, 3, edge_dim=2)
    check = mock.Mock(wraps=_graph.check_in_range)
    with (
        mock.patch.object(_graph, "check_in_range", check),
        mock.patch.object(_mpnn_conv, "check_in_range", check),
        mock.patch.object(
            TupleLayout, "__init__", autospec=True, side_effect=TupleLayout.__init__
        ) as build,
    ):
        call(model, batch)
    assert (check.call_count, build.call_count) == (1, 1)


def test_gps_conv_around_a_dense_model_warns_that_graphs_mix():
    with pytest.warns(UserWarning, match="2 consecutive blocks.*batch_size=1"):
        GPSConv(4, FGNN(4, 4, 1))(torch.randn(4, 4), TWO_BLOCKS, torch.tensor([0, 0, 1, 1]))


@pytest.mark.parametrize(
    "model",
    [
        MPNN(1, 4, 1),
        LGNN(1, 4, 1, level="edge"),
        TupleLift(),
        Lifted(FGNNConv(-1, 4)),
        FGNN(1, 4, 1, radius=1, level="graph"),
        FGNN(1, 4, 1, radius=1, norm="graph_norm"),
        Lifted(LGNNConv(-1, 4), radius=1),
        Lifted(FGNNConv(-1, 4), GraphNorm(4), radius=1),
    ],
)
def test_whatever_looks_beyond_components_warns_of_a_missing_batch(model):
    x = torch.ones(4, 1)
    with pytest.warns(UserWarning, match="No 'batch' is given"):
        model(x, TWO_BLOCKS, batch=None)
    # Any other warning is an error in this suite.
    model(x, TWO_BLOCKS, batch=None, batch_size=1)
    model(x, torch.tensor([[0, 3], [2, 1]]), batch=None)
