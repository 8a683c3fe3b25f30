import itertools
from itertools import product

import networkx as nx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Data, HeteroData
from torch_geometric.loader import DataLoader

from pyg_expressive.loader import TupleBatchSampler


def graphs(sizes):
    return [Data(num_nodes=n) for n in sizes]


def flat(batches):
    return sorted(itertools.chain(*batches))


sizes = st.lists(st.integers(0, 12), max_size=40)
SPREAD = graphs([3 + i % 9 for i in range(90)])


@settings(max_examples=100)
@given(sizes, st.integers(1, 400), st.integers(1, 3), st.booleans(), st.none() | st.integers(1, 5))
def test_each_epoch_holds_each_graph_once_within_the_limits(sizes, budget, k, shuffle, most):
    sampler = TupleBatchSampler(graphs(sizes), budget, k, shuffle=shuffle, max_graphs=most)
    length = len(sampler)
    for _ in range(3):
        batches = list(sampler)
        assert len(batches) == length
        assert flat(batches) == list(range(len(sizes)))
        for batch in batches:
            assert len(batch) == 1 or 0 <= sum(sizes[i] ** k for i in batch) <= budget
            assert 1 <= len(batch) <= (most or len(sizes))


def test_a_graph_over_the_budget_follows_the_chosen_rule():
    dataset = graphs([2, 9, 0, 2])
    assert list(TupleBatchSampler(dataset, 10)) == [[0], [1], [2, 3]]
    skipping = TupleBatchSampler(dataset, 10, oversize="skip")
    assert (list(skipping), skipping.oversized) == ([[0, 2, 3]], [1])
    with pytest.raises(ValueError, match="Graph 1 has 81 tuples"):
        TupleBatchSampler(dataset, 10, oversize="error")


def test_shuffles_follow_the_seed_and_the_epoch():
    def epochs(**options):
        sampler = TupleBatchSampler(SPREAD, 400, shuffle=True, **options)
        return [list(sampler) for _ in range(2)]

    assert epochs(seed=1) == epochs(seed=1) != epochs(seed=2)
    resumed = TupleBatchSampler(SPREAD, 400, shuffle=True, seed=1)
    resumed.set_epoch(1)
    assert list(resumed) == epochs(seed=1)[1]
    torch.manual_seed(5)
    first = epochs()
    assert epochs() != first
    torch.manual_seed(5)
    assert epochs() == first


def test_a_shuffle_gives_graphs_new_companions():
    sampler = TupleBatchSampler(SPREAD, 400, shuffle=True, seed=0)
    first, second = (
        {pair for batch in sampler for pair in itertools.permutations(batch, 2)} for _ in range(2)
    )
    assert len(first & second) < 0.2 * len(first)


@given(sizes, st.integers(1, 400), st.integers(2, 4), st.booleans())
def test_replicas_get_equally_many_batches_and_all_graphs(sizes, budget, replicas, shuffle):
    samplers = [
        TupleBatchSampler(graphs(sizes), budget, shuffle=shuffle, num_replicas=replicas, rank=rank)
        for rank in range(replicas)
    ]
    epochs = [list(sampler) for sampler in samplers]
    assert {len(epoch) for epoch in epochs} == {len(sampler) for sampler in samplers}
    assert len({len(epoch) for epoch in epochs}) == 1
    batches = list(itertools.chain(*epochs))
    assert set(flat(batches)) == set(range(len(sizes)))
    assert len(flat(batches)) == len(sizes) or all(len(batch) == 1 for batch in batches)


def test_replicas_get_batches_of_similar_cost():
    sizes = list(range(10, 50))
    samplers = [
        TupleBatchSampler(graphs(sizes), 1, shuffle=True, num_replicas=2, rank=r) for r in (0, 1)
    ]
    gaps = [sizes[first] - sizes[second] for (first,), (second,) in zip(*samplers, strict=True)]
    assert sorted(gaps) == [-1] * 10 + [1] * 10


def test_it_drives_a_pyg_loader():
    loader = DataLoader(SPREAD, batch_sampler=TupleBatchSampler(SPREAD, 400, shuffle=True))
    counts = [batch.num_graphs for batch in loader]
    assert (len(counts), sum(counts)) == (len(loader), len(SPREAD))


@pytest.mark.parametrize(
    ("dataset", "options", "error", "message"),
    [
        (SPREAD, {"max_tuples": 0}, ValueError, "'max_tuples' must be at least 1"),
        (SPREAD, {"max_tuples": 1.5}, TypeError, "'max_tuples' must be an integer"),
        (SPREAD, {"max_tuples": 9, "rank": 1}, ValueError, "'rank' must be under"),
        (SPREAD, {"max_tuples": 9, "oversize": "cut"}, ValueError, "'oversize' must be one of"),
        ([HeteroData()], {"max_tuples": 9}, TypeError, "to_homogeneous"),
        ([3], {"max_tuples": 9}, TypeError, "'dataset' must hold 'Data'"),
    ],
)
def test_bad_input_is_named(dataset, options, error, message):
    with pytest.raises(error, match=message):
        TupleBatchSampler(dataset, **options)


def near_tuples(data, k, radius):
    undirected = nx.empty_graph(data.num_nodes)
    undirected.add_edges_from(data.edge_index.T.tolist())
    near = {(u, v) for u in undirected for v in nx.ego_graph(undirected, u, radius)}
    if "pair_index" in data:
        near |= {pair for u, v in data.pair_index.T.tolist() for pair in ((u, v), (v, u))}
    return sum(set(product(i, i)) <= near for i in product(undirected, repeat=k))


@pytest.mark.parametrize(("k", "radius"), [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2)])
def test_a_radius_budgets_the_near_tuples_exactly(k, radius):
    for n in (2, 5, 9):
        data = Data(edge_index=torch.randint(n, (2, n)), num_nodes=n)
        if n > 2:
            data.pair_index = torch.randint(n, (2, 3))
        rows = near_tuples(data, k, radius)
        budgets = (rows - 1, rows, 2 * rows - 1, 2 * rows)
        samplers = [TupleBatchSampler([data] * 2, budget, k, radius=radius) for budget in budgets]
        assert [len(sampler) for sampler in samplers] == [2, 2, 2, 1]
        assert [sampler.oversized for sampler in samplers] == [[0, 1], [], [], []]
    assert f"radius={radius}" in repr(samplers[0])


@pytest.mark.parametrize("k", [2, 4])
def test_a_hub_is_oversize_without_its_tuples_being_listed(k):
    leaves = torch.arange(100_000)
    star = Data(edge_index=torch.stack([leaves * 0, leaves]), num_nodes=100_000)
    graphs = [Data(num_nodes=3), star]
    assert list(TupleBatchSampler(graphs, 10**7, k, radius=2, oversize="skip")) == [[0]]
    with pytest.raises(ValueError, match="Graph 1 has too many near tuples"):
        TupleBatchSampler(graphs, 10**7, k, radius=2, oversize="error")


@pytest.mark.parametrize("name", ["edge_index", "pair_index"])
def test_a_radius_needs_pairs_in_range(name):
    graphs = [Data(num_nodes=2), Data(num_nodes=2, **{name: torch.tensor([[0], [2]])})]
    with pytest.raises(ValueError, match=rf"dataset\[1\].*'{name}' is out of range"):
        TupleBatchSampler(graphs, 10, radius=1)
    with pytest.raises(ValueError, match="'radius' must be at least 1"):
        TupleBatchSampler(graphs, 10, radius=0)
