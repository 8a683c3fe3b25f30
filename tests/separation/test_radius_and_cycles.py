import itertools

import networkx as nx
from torch_geometric.data import Batch
from torch_geometric.utils import from_networkx

from pyg_expressive.datasets import count_cycles
from pyg_expressive.separation import Partition, partition


def test_radius_two_determines_each_nodes_cycles_up_to_length_six_and_no_further():
    # In symmetric graphs many nodes share a class, so that a class could hide a difference.
    graphs = [nx.cycle_graph(n) for n in range(3, 9)]
    graphs += [nx.circulant_graph(n, [1, s]) for n in range(7, 26) for s in range(2, n // 2)]
    graphs += [nx.LCF_graph(n, [s, -s], n // 2) for n, s in itertools.product([16, 26], [3, 5, 7])]
    graphs += [nx.random_regular_graph(3, 10, seed) for seed in range(30)]
    counts = count_cycles(Batch.from_data_list([from_networkx(g) for g in graphs]), 7).node
    up_to = {
        n: Partition(counts[:, : n - 2].unique(dim=0, return_inverse=True)[1]) for n in (4, 6, 7)
    }
    one, two = (partition(f"2-FWL@{radius}", graphs, level="node") for radius in (1, 2))
    assert two.refines(up_to[6])
    assert not two.refines(up_to[7])
    assert not one.refines(up_to[4])
