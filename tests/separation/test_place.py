import functools
import itertools

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric.nn import GIN, global_mean_pool

from pyg_expressive.separation import UnreliableModelError, matching_test, place
from pyg_expressive.separation._witnesses import LADDER
from pyg_expressive.wl import parse_test
from tests.models import OnEgoNets, OnWalks, add_ego_nets
from tests.separation.test_models import Function, pooled_gin


def test_the_pairs_show_every_difference_between_two_tests():
    placements = {name: place(name) for name in LADDER}
    for first, second in itertools.product(LADDER, repeat=2):
        has_witness = bool(placements[first][second].only_model)
        assert has_witness != parse_test(second).refines(first), (first, second)
    assert len(placements["3-FWL"].separated) < len(placements["3-FWL"].pairs)


def test_pygs_gin_stands_at_colour_refinement():
    expected = dict.fromkeys(LADDER, "weaker") | {"1-WL": "equal"}
    assert place(pooled_gin, trials=1).relations == expected


def test_a_model_itself_is_placed_and_left_as_it_was():
    model = pooled_gin(global_mean_pool)
    row = place(model, trials=1)["1-wl"]
    assert (row.relation, row.only_test) == ("weaker", ("C3 vs C6",))
    assert model.training


def test_random_walks_lift_gin_over_1_wl_and_leave_it_under_2_fwl():
    placement = place(lambda: OnWalks(GIN), transform=T.AddRandomWalkPE(8))
    relations = [placement[test].relation for test in ("1-WL", "subgraph-WL", "2-FWL")]
    assert relations == ["stronger", "incomparable", "weaker"]
    assert "C20 vs 2 C10" in placement["2-FWL"].only_test
    assert "rook vs Shrikhande" not in placement.separated


def test_an_ego_net_model_stands_under_subgraph_wl():
    placement = place(OnEgoNets, transform=functools.partial(add_ego_nets, hops=2), trials=1)
    assert (placement["1-WL"].relation, placement["subgraph-WL"].relation) == ("stronger", "weaker")


@pytest.mark.parametrize("family", ["MPNN", "2-FGNN"])
def test_a_family_stands_where_its_test_does(family):
    assert place(family, trials=1).relations == place(matching_test(family)).relations


def test_the_table_has_witnesses_and_says_what_it_is():
    lines = str(place("distance-WL")).splitlines()
    row = next(line for line in lines if line.startswith("subgraph-WL"))
    assert " ".join(row.split()) == "subgraph-WL incomparable CFI(bridged triangles) prism vs K3,3"
    assert "evidence on a finite set" in lines[-1]


def test_a_model_that_allows_no_verdict_gets_no_place():
    with pytest.raises(UnreliableModelError, match=r"On the pair 'C3 vs C6'.*not invariant"):
        place(Function(lambda data: torch.rand(data.num_graphs, 1)))
