import itertools

import pytest
import torch
from hypothesis import given
from torch_geometric.utils import to_dense_adj

from pyg_expressive.nn import GraphReadout, TupleLayout, TupleLift
from pyg_expressive.nn.tuples import _densify
from tests.nn import definitions
from tests.nn.helpers import layouts, random_batch, state


@pytest.mark.parametrize("k", range(5))
@given(layout=layouts())
def test_each_tuple_of_each_graph_has_one_row(k, layout):
    expected = [
        (graph, nodes)
        for graph in range(layout.num_graphs)
        for nodes in itertools.product(definitions.nodes_of(layout, graph), repeat=k)
    ]
    rows = definitions.all_tuples(layout, k)
    assert (rows if k < 2 else sorted(rows)) == expected
    assert layout.num_rows(k) == len(expected)


@pytest.mark.parametrize("k", range(4))
@given(layout=layouts())
def test_padding_puts_each_row_at_its_tuple_and_can_be_undone(k, layout):
    h = state(layout, k, 2)
    dense, mask = layout.to_dense(h, k)
    assert dense.shape == (*mask.shape, 2) == (layout.num_graphs, *[max(layout.sizes)] * k, 2)
    for row, (graph, nodes) in enumerate(definitions.all_tuples(layout, k)):
        start = definitions.nodes_of(layout, graph).start
        assert torch.equal(dense[(graph, *(node - start for node in nodes))], h[row])
    assert mask.sum() == len(h)
    assert not dense[~mask].any()
    assert torch.equal(layout.from_dense(dense.masked_fill(~mask[..., None], torch.nan), k), h)


def test_a_layout_cannot_be_changed_through_its_tensors():
    sizes = torch.tensor([2, 3])
    layout = TupleLayout(sizes)
    for tensor in (sizes, layout.sizes, layout.batch(2), layout.tuples(2)):
        tensor.zero_()
    assert layout == TupleLayout([2, 3]) != TupleLayout([3, 2])
    assert definitions.all_tuples(layout, 2) == definitions.all_tuples(TupleLayout([2, 3]), 2)


def test_trailing_empty_graphs_need_the_batch_size():
    batch = torch.tensor([1, 1, 3])
    assert TupleLayout.from_batch(batch).sizes.tolist() == [0, 2, 0, 1]
    assert TupleLayout.from_batch(batch, 5).sizes.tolist() == [0, 2, 0, 1, 0]
    assert GraphReadout(1)(torch.ones(3, 1), batch, 5).flatten().tolist() == [0, 2, 0, 1, 0]


def test_a_layout_first_used_for_inference_can_be_trained_on():
    with torch.inference_mode():
        layout = TupleLayout([2, 3])
        GraphReadout(2)(torch.ones(13, 1), layout)
    h = state(layout, 2, 1)
    GraphReadout(2)(h, layout).sum().backward()
    assert (h.grad == 1).all()


def test_the_lift_densifies_a_few_bands_of_sizes(monkeypatch):
    shapes = []

    def recording(*args, **options):
        dense = to_dense_adj(*args, **options)
        shapes.append(tuple(dense.shape[:3]))
        return dense

    monkeypatch.setattr(_densify, "to_dense_adj", recording)
    batch = random_batch([5, 2, 5, 9, 4, 3])
    TupleLift()(batch.x, batch.edge_index, batch=batch.batch)
    assert shapes == [(5, 5, 5), (1, 9, 9)]


@pytest.mark.parametrize("k", [2, 3])
def test_lifting_a_graph_tensor_equals_lifting_its_arcs(k):
    batch, lift = random_batch(), TupleLift(k)
    h, layout = lift(None, batch.edge_index, batch.edge_attr, batch.batch)
    counted = torch.cat([torch.ones(batch.num_edges, 1), batch.edge_attr], dim=1)
    g = to_dense_adj(batch.edge_index, batch.batch, counted)
    masks = [layout.to_dense(state(layout, order, 1), order)[1] for order in (1, 2)]
    # The padding may be anywhere.
    shifted = g.roll((2, 2), (1, 2)), masks[0].roll(2, 1)
    for tensor, mask in [(g, masks[0]), (g, masks[1])]:
        dense_h, dense_layout = lift.from_dense(tensor, mask)
        assert dense_layout == layout
        torch.testing.assert_close(dense_h, h)
    readout = GraphReadout(k)
    torch.testing.assert_close(readout(*lift.from_dense(*shifted)), readout(h, layout))


def test_the_lift_tells_apart_what_a_dense_adjacency_confuses():
    def lifted(x, arcs, features):
        edge_index = torch.tensor(arcs, dtype=torch.long).view(-1, 2).t()
        return TupleLift()(torch.tensor(x), edge_index, torch.tensor(features), batch_size=1)[0]

    assert not torch.equal(lifted([0.0, 0], [(0, 1)], [0.0]), lifted([0.0, 0], [], []))
    assert not torch.equal(lifted([0.0], [(0, 0)], [1.0]), lifted([1.0], [], []))
    twice = lifted([0.0, 0], [(0, 1), (0, 1)], [1.0, 1.0])
    assert not torch.equal(twice, lifted([0.0, 0], [(0, 1)], [2.0]))
