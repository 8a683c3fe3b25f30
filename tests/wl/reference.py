"""The tests as their definitions state them, with dictionaries and no hashing."""

import math
from collections import Counter, defaultdict
from functools import cached_property
from itertools import product
from typing import NamedTuple

import networkx as nx
import torch


class Classes(NamedTuple):
    """Classes over all graphs together, each list numbered by first appearance."""

    graphs: list[int]
    nodes: list[int]
    tuples: list[int]
    arcs: list[int]
    pairs: list[int]  # All n² of each graph, row by row.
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
        between = defaultdict(list)
        self.undirected = nx.empty_graph(data.num_nodes)
        for u, v, label in self.arcs:
            between[u, v].append(label)
            self.undirected.add_edges_from([(u, v)] * (u != v))
        self.between = {pair: multiset(labels) for pair, labels in between.items()}

    @cached_property
    def hops(self):
        lengths = dict(nx.all_pairs_shortest_path_length(self.undirected))
        return {(u, v): lengths[u].get(v, math.inf) for u, v in product(self.nodes, repeat=2)}

    def isomorphism_type(self, *nodes):
        pairs = [(u == v, self.between.get((u, v))) for u, v in product(nodes, repeat=2)]
        return tuple(self.labels[u] for u in nodes), tuple(pairs)


def _first_colors(graph, test, k, radius):
    if test == "1-WL":
        return {(u,): graph.labels[u] for u in graph.nodes}
    colors = {}
    for i in product(graph.nodes, repeat=k):
        hops = tuple(graph.hops[pair] for pair in product(i, i)) if radius else ()
        if max(hops, default=0) <= radius:
            colors[i] = graph.isomorphism_type(*i), hops
    return colors


def _signature(graph, color, i, test):
    u, v, neighbours, kind = i[0], i[-1], graph.undirected, graph.isomorphism_type
    if test == "1-WL":
        return multiset((color[s,], label) for s, t, label in graph.arcs if t == u)
    if test == "distance-WL":
        return multiset((graph.hops[u, w], kind(u, w), color[w,]) for w in graph.nodes)
    if test in ("subgraph-WL", "local-2-WL"):
        second = multiset((color[u, w], kind(v, w)) for w in neighbours[v])
        first = multiset((color[w, v], kind(u, w)) for w in neighbours[u])
        return second if test == "subgraph-WL" else (first, second)
    if test == "local-2-FWL":
        return tuple(multiset((color[u, w], color[w, v]) for w in neighbours[end]) for end in i)
    swapped = [[color.get((*i[:w], j, *i[w + 1 :])) for w in range(len(i))] for j in graph.nodes]
    if "FWL" in test:
        return multiset(tuple(row) for row in swapped if None not in row)
    return tuple(multiset(row[w] for row in swapped) for w in range(len(i)))


def _compress(colors):
    numbers = {}
    colors = [{i: numbers.setdefault(c, len(numbers)) for i, c in one.items()} for one in colors]
    return colors, len(numbers)


def _by_prefix(color, length):
    """The multiset of the colours of the tuples that start with each prefix."""
    groups = defaultdict(list)
    for i, c in color.items():
        groups[i[:length]].append(c)
    return {prefix: multiset(group) for prefix, group in groups.items()}


def _pair_classes(graph, color, test, radius):
    node, pair = _by_prefix(color, 1), _by_prefix(color, 2)
    for u, v in product(graph.nodes, repeat=2):
        if test == "1-WL":
            yield node[u,], node[v,]
        elif test == "distance-WL":
            yield node[u,], node[v,], graph.hops[u, v]
        elif radius:
            paths = [(pair.get((u, j)), pair.get((j, v))) for j in graph.nodes]
            yield pair.get((u, v)), node[u,], node[v,], multiset(p for p in paths if None not in p)
        else:
            yield pair[u, v]


def reference(datas, test, rounds=None):
    k = int(test[0]) if test[0].isdigit() else 1 if test == "distance-WL" else 2
    radius = int(test.partition("@")[2] or 0)
    graphs = [_Graph(data) for data in datas]
    colors, count = _compress(_first_colors(graph, test, k, radius) for graph in graphs)
    done = 0
    while done != rounds:
        before = count
        colors, count = _compress(
            {i: (color[i], _signature(graph, color, i, test)) for i in color}
            for graph, color in zip(graphs, colors, strict=True)
        )
        done += 1
        if rounds is None and count == before:
            break

    nodes = [list(_by_prefix(color, 1).values()) for color in colors]
    members = [color.values() for color in colors] if test[0].isdigit() else nodes
    pairs, arcs = [], []
    for graph, color in zip(graphs, colors, strict=True):
        own = list(_pair_classes(graph, color, test, radius))
        pairs += own
        arcs += [(label, own[u * len(graph.nodes) + v]) for u, v, label in graph.arcs]
    return Classes(
        graphs=number(map(multiset, members)),
        nodes=number(c for own in nodes for c in own),
        tuples=number(c for color in colors for c in color.values()),
        arcs=number(arcs),
        pairs=number(pairs),
        rounds=done,
    )
