"""Known numbers of classes on public data."""

import functools
from collections import Counter

import networkx as nx
import numpy as np
import pytest
import torch

from pyg_expressive.transforms import WLColors
from pyg_expressive.wl import refine
from tests.wl.graphs import graph
from tests.wl.reference import number


def separated_pairs(graphs, test):
    classes = refine(graphs, test).graph_class.view(-1, 2)
    return (classes[:, 0] != classes[:, 1]).tolist()


@functools.cache
def read_brec(data_dir, part):
    codes = np.load(data_dir / "brec" / "raw" / f"{part}.npy").ravel()
    return [from_graph6(code.encode() if isinstance(code, str) else code) for code in codes]


def from_graph6(code):
    """Reading networkx graphs for each test would take longer than refining them."""
    g = nx.from_graph6_bytes(code)
    return graph(len(g), [*g.edges, *((v, u) for u, v in g.edges)])


@pytest.mark.parametrize(
    ("test", "counts"),
    [
        ("1-WL", (204, 471)),
        ("2-WL", (204, 657)),
        ("3-WL", (208, 663)),
        ("2-FWL", (208, 663)),
        ("2-FWL@1", (208, 479)),
        ("2-FWL@2", (208, 481)),
        ("2-FWL@4", (208, 481)),
        ("distance-WL", (206, 660)),
        ("subgraph-WL", (208, 663)),
        ("local-2-WL", (208, 663)),
        ("local-2-FWL", (208, 663)),
    ],
)
def test_small_graphs(test, counts):
    coloring = refine([g for g in nx.graph_atlas_g() if 1 <= len(g) <= 6], test)
    assert (coloring.num_graph_classes, coloring.num_node_classes) == counts


def test_the_hierarchy_is_strict_on_rook_and_shrikhande():
    cells = [(a, b) for a in range(4) for b in range(4)]
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.Graph(
        ((a, b), ((a + s) % 4, (b + t) % 4)) for a, b in cells for s, t in [(0, 1), (1, 0), (1, 1)]
    )
    verdicts = [separated_pairs([rook, shrikhande], t) for t in ("2-FWL", "3-WL", "3-FWL", "4-WL")]
    assert verdicts == [[False], [False], [True], [True]]
    assert separated_pairs([rook, shrikhande], "3-FWL@1") == [True]


def test_graph8c(data_dir):
    graphs = nx.read_graph6(data_dir / "graph8c" / "graph8c.g6")
    edges = np.array([(8 * i + u, 8 * i + v) for i, g in enumerate(graphs) for u, v in g.edges])
    nodes = np.arange(8 * len(graphs))
    graphs = graph(nodes.size, [*edges.tolist(), *edges[:, ::-1].tolist()], batch=nodes // 8)
    sizes = refine(graphs).graph_class.bincount()
    assert (len(sizes), (sizes * (sizes - 1) // 2).sum()) == (10_897, 312)
    assert refine(graphs, "2-FWL").num_graph_classes == 11_117


@pytest.mark.parametrize(
    ("name", "num_classes", "most_correct"),
    [
        ("MUTAG", 188, 188),
        ("PTC_MR", 337, 342),
        ("ENZYMES", 595, 600),
        ("PROTEINS", 1069, 1110),
        ("NCI1", 4039, 4103),
        ("IMDB-BINARY", 537, 886),
        ("IMDB-MULTI", 387, 949),
    ],
)
def test_tu_sets(load_tu, name, num_classes, most_correct):
    dataset, transform = load_tu(name), WLColors()
    graphs = list(dataset)
    classes = refine(graphs).graph_class.tolist()
    counts = Counter(zip(classes, dataset.y.tolist(), strict=True))
    best = {cls: count for (cls, _), count in reversed(counts.most_common())}
    assert (len(best), sum(best.values())) == (num_classes, most_correct)
    assert number(torch.cat([transform(data).wl_hash for data in graphs])) == classes
    assert refine(graphs, "2-FWL").graph_class.tolist() == classes


def test_exp(data_dir):
    lines = iter((data_dir / "exp" / "GRAPHSAT.txt").read_text().splitlines())
    graphs = []
    for _ in range(int(next(lines))):
        rows = [list(map(int, next(lines).split())) for _ in range(int(next(lines).split()[0]))]
        arcs = [(u, v) for u, row in enumerate(rows) for v in row[2:]]
        graphs.append(graph(len(rows), arcs, x=[row[0] for row in rows]))
    assert separated_pairs(graphs, "1-WL") == [False] * 600
    assert separated_pairs(graphs, "2-FWL") == [True] * 600


@pytest.mark.parametrize("family", ["sr16622", "sr251256", "sr261034", "sr281264"])
def test_strongly_regular_families(data_dir, family):
    graphs = nx.read_graph6(data_dir / "sr" / f"{family}.g6")
    counts = [refine(graphs, test).num_graph_classes for test in ("1-WL", "2-FWL", "3-FWL")]
    assert counts == [1, 1, len(graphs)]


@pytest.mark.parametrize(
    ("part", "num_pairs", "two_fwl"),
    [
        ("basic", 60, True),
        ("regular", 50, True),
        ("str", 50, False),
        ("extension", 100, True),
        ("4vtx", 20, False),
        ("dr", 20, False),
    ],
)
def test_brec(data_dir, part, num_pairs, two_fwl):
    graphs = read_brec(data_dir, part)
    assert separated_pairs(graphs, "1-WL") == [False] * num_pairs
    assert separated_pairs(graphs, "2-FWL") == [two_fwl] * num_pairs
    assert separated_pairs(graphs, "3-FWL") == [True] * num_pairs


def test_brec_cfi(data_dir):
    graphs = read_brec(data_dir, "cfi")
    assert separated_pairs(graphs, "1-WL") == [False] * 100
    assert separated_pairs(graphs, "2-FWL") == [True] * 60 + [False] * 40
    # The smallest pairs of each kind; the benchmark checks all.
    some = [graphs[2 * pair + side] for pair in (5, 73, 76, 83) for side in (0, 1)]
    assert separated_pairs(some, "3-FWL") == [True, True, True, False]


@pytest.mark.parametrize(
    ("test", "counts"),
    [
        ("2-FWL@1", [59, 49, 60, 0]),
        ("2-FWL@2", [60, 50, 100, 0]),
        ("2-FWL@3", [60, 50, 100, 24]),
        ("distance-WL", [16, 14, 41, 12]),
        ("subgraph-WL", [60, 50, 100, 41]),
        ("local-2-WL", [60, 50, 100, 57]),
        ("local-2-FWL", [60, 50, 100, 57]),
    ],
)
def test_brec_under_two_fwl(data_dir, test, counts):
    """The pairs that 2-FWL separates; the benchmark has the others, and 2-FWL@4."""
    parts = [read_brec(data_dir, part) for part in ("basic", "regular", "extension")]
    parts.append(read_brec(data_dir, "cfi")[:120])
    assert [sum(separated_pairs(graphs, test)) for graphs in parts] == counts
