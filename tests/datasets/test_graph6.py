import networkx as nx
import pytest

from pyg_expressive.datasets import Graph6Dataset


def read(tmp_path, content):
    path = tmp_path / "graphs.g6"
    path.write_bytes(content)
    return [
        (graph.num_nodes, {tuple(arc) for arc in graph.edge_index.t().tolist()})
        for graph in Graph6Dataset(path)
    ]


def test_graphs_of_every_size_read_back(tmp_path):
    graphs = [nx.gnp_random_graph(n, 0.3, seed=n) for n in (0, 1, 2, 7, 62, 63, 70)]
    content = b"".join(nx.to_graph6_bytes(graph) for graph in graphs)
    assert read(tmp_path, content) == [(len(g), set(g.to_directed().edges)) for g in graphs]


@pytest.mark.parametrize(
    "content",
    [
        b"Bg\nCK",
        b"Bg\r\nCK\r\n",
        b"Bg\rCK\r",
        b"\xef\xbb\xbfBg\nCK\n",
        b"\n  Bg \t\n\n\nCK\n\n",
        b">>graph6<<Bg\nCK\n",
        b">>GRAPH6<<\nBg\nCK\n",
        b"# two graphs\nBg  # a path\nCK\n",
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(tmp_path, content):
    path, matching = {(0, 1), (1, 0), (1, 2), (2, 1)}, {(0, 3), (3, 0), (1, 2), (2, 1)}
    assert read(tmp_path, content) == [(3, path), (4, matching)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "holds no graph"),
        (b"Bg\n\nD?\n", "line 3: not graph6, or cut short"),
        (b"~\n", "line 1: not graph6"),
        (b"~~~~~~~~\n", "line 1: not graph6"),
        (b"B1\n", "line 1: '1' is not a graph6 character"),
        (b":Fa@x^\n", "sparse6"),
        ("Bg\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, content, cause):
    with pytest.raises(ValueError, match=f"graphs.g6: .*{cause}"):
        read(tmp_path, content)
