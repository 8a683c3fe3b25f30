import itertools
import json
import shutil

import networkx as nx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.utils import to_undirected

from pyg_expressive.datasets import CycleCounting, _cycles, count_cycles, rook_graph
from tests.strategies import digraphs


def networkx_counts(data):
    arcs = [tuple(arc) for arc in data.edge_index.t().tolist()]
    graph, node, edge = (
        torch.zeros(n, 4, dtype=torch.long) for n in (1, data.num_nodes, len(arcs))
    )
    for cycle in nx.simple_cycles(nx.Graph(arcs), length_bound=6):
        if len(cycle) >= 3:
            graph[0, len(cycle) - 3] += 1
            node[cycle, len(cycle) - 3] += 1
            for u, v in itertools.pairwise([*cycle, cycle[0]]):
                edge[[arcs.index((u, v)), arcs.index((v, u))], len(cycle) - 3] += 1
    return graph, node, edge


@given(st.lists(digraphs(max_nodes=9), min_size=1, max_size=3))
def test_counts_agree_with_networkx_at_every_level(drawn):
    graphs = []
    for graph in drawn:
        arcs = to_undirected(graph.edge_index, num_nodes=graph.num_nodes)
        graphs.append(Data(graph.x, arcs[:, torch.randperm(arcs.size(1))]))
    expected = [torch.cat(level) for level in zip(*map(networkx_counts, graphs), strict=True)]
    torch.testing.assert_close(list(count_cycles(Batch.from_data_list(graphs))), expected)


def test_counts_do_not_depend_on_the_chunk_size(monkeypatch):
    monkeypatch.setattr(_cycles, "PATHS_PER_STEP", 100)
    torch.testing.assert_close(tuple(count_cycles(rook_graph())), networkx_counts(rook_graph()))


@pytest.mark.parametrize(
    ("arcs", "cause"),
    [([[0], [1]], "directed"), ([[0, 0], [0, 0]], "parallel"), ([[0, 5], [5, 0]], "out of range")],
)
def test_only_simple_undirected_graphs_are_counted(arcs, cause):
    with pytest.raises(ValueError, match=cause):
        count_cycles(Data(edge_index=torch.tensor(arcs), num_nodes=2))


@pytest.fixture
def few_graphs(monkeypatch):
    monkeypatch.setattr(CycleCounting, "splits", {"train": 4, "val": 2, "test": 3})


def test_every_level_is_scaled_by_the_spread_of_the_graph_counts(few_graphs, tmp_path):
    splits = [CycleCounting(tmp_path, split, generated=True) for split in CycleCounting.splits]
    spread = torch.cat([split.cycles for split in splits]).float().std(dim=0)
    assert [len(split) for split in splits] == [4, 2, 3]
    for position, level in enumerate(["graph", "node", "edge"]):
        for graph in CycleCounting(tmp_path, "val", level, generated=True):
            assert (graph.num_nodes, graph.num_edges) in [(10, 40), (15, 60), (20, 60), (30, 90)]
            assert torch.equal(graph.cycles, networkx_counts(graph)[position])
            torch.testing.assert_close(graph.y, graph.cycles / spread)


def test_missing_published_graphs_are_never_replaced_silently(tmp_path):
    with pytest.raises(FileNotFoundError, match="generated=True"):
        CycleCounting(tmp_path)


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ({"train": [0]}, "'val' and 'test'"),
        ({"train": [0], "val": [0], "test": []}, "exactly once"),
    ],
)
def test_a_bad_split_is_refused(few_graphs, tmp_path, split, cause):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw" / "random5000.g6").write_text("Bw\n" * 9)
    (tmp_path / "raw" / "split.json").write_text(json.dumps(split))
    with pytest.raises(ValueError, match=f"split.json: .*{cause}"):
        CycleCounting(tmp_path)


def test_the_published_graphs_follow_their_split(data_dir, tmp_path):
    (tmp_path / "raw").mkdir()
    for source in (data_dir / "counting").iterdir():
        shutil.copyfile(source, tmp_path / "raw" / source.name)
    dataset = CycleCounting(tmp_path, "val", "edge")
    first = json.loads((tmp_path / "raw" / "split.json").read_text())["val"][0]
    expected = nx.from_graph6_bytes(
        (tmp_path / "raw" / "random5000.g6").read_bytes().split()[first]
    )
    assert len(dataset) == 1000
    assert set(map(tuple, dataset[0].edge_index.t().tolist())) == set(expected.to_directed().edges)
    assert torch.equal(dataset[0].cycles, networkx_counts(dataset[0])[2])
