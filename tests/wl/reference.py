"""The tests as their definitions state them, with dictionaries and no hashing."""

from collections import Counter
from itertools import product
from typing import NamedTuple

import torch


class Classes(NamedTuple):
    """Classes over all graphs together, each list numbered by first appearance."""

    graphs: list[int]
    nodes: list[int]
    tuples: list[int]
    arcs: list[int]
    rounds: int


def number(keys):
    numbers = {}
    keys = keys.flatten().tolist() if isinstance(keys, torch.Tensor) else keys
    return [numbers.setdefault(key, len(numbers)) for key in keys]


def multiset(items):
    return frozenset(Counter(items).items())


def _labels(values, count):
    """Python compares numbers by value already, except NaN."""
    if values is None:
        return [()] * count
    rows = (values.unsqueeze(1) if values.dim() == 1 else values).tolist()
    return [tuple(value if value == value else "nan" for value in row) for row in rows]


class _Graph:
    def __init__(self, data):
        self.nodes = range(data.num_nodes)
        self.labels = _labels(data.x, data.num_nodes)
        arc_labels = _labels(data.edge_attr, data.edge_index.size(1))
        self.arcs = list(zip(*data.edge_index.tolist(), arc_labels, strict=True))

    def isomorphism_type(self, nodes):
        pairs = [
            (u == v, multiset(label for s, t, label in self.arcs if (s, t) == (u, v)))
            for u, v in product(nodes, repeat=2)
        ]
        return tuple(self.labels[u] for u in nodes), tuple(pairs)


def _signature(graph, color, i, folklore):
    k = len(i)
    if k == 1:
        return multiset((color[u,], label) for u, v, label in graph.arcs if (v,) == i)
    swapped = [[color[(*i[:w], j, *i[w + 1 :])] for w in range(k)] for j in graph.nodes]
    if folklore:
        return multiset(map(tuple, swapped))
    return tuple(multiset(row[w] for row in swapped) for w in range(k))


def _compress(colors):
    numbers = {}
    colors = [{i: numbers.setdefault(c, len(numbers)) for i, c in one.items()} for one in colors]
    return colors, len(numbers)


def reference(datas, test, rounds=None):
    k, folklore = int(test.split("-")[0]), test.endswith("FWL")
    graphs = [_Graph(data) for data in datas]
    colors, count = _compress(
        {
            i: graph.labels[i[0]] if k == 1 else graph.isomorphism_type(i)
            for i in product(graph.nodes, repeat=k)
        }
        for graph in graphs
    )
    done = 0
    while done != rounds:
        before = count
        colors, count = _compress(
            {i: (color[i], _signature(graph, color, i, folklore)) for i in color}
            for graph, color in zip(graphs, colors, strict=True)
        )
        done += 1
        if rounds is None and count == before:
            break

    def starting_with(color, *prefix):
        return multiset(c for i, c in color.items() if i[: len(prefix)] == prefix)

    pairs = list(zip(graphs, colors, strict=True))
    return Classes(
        graphs=number(starting_with(color) for color in colors),
        nodes=number(starting_with(color, v) for graph, color in pairs for v in graph.nodes),
        tuples=number(c for color in colors for c in color.values()),
        arcs=number(
            (label, (color[u,], color[v,]) if k == 1 else starting_with(color, u, v))
            for graph, color in pairs
            for u, v, label in graph.arcs
        ),
        rounds=done,
    )
