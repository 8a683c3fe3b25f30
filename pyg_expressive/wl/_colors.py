"""Colours that depend on one graph alone, and so are the same in any process."""

from typing import NamedTuple

import numpy as np

from pyg_expressive.wl._hashing import Hashes, combine_each, hash_multisets
from pyg_expressive.wl._input import Graphs
from pyg_expressive.wl._names import WLTest
from pyg_expressive.wl._nodes import advance, node_colors_by_round
from pyg_expressive.wl._partition import stable_names
from pyg_expressive.wl._tuples import colors_by_round, stable_colors


class GraphColors(NamedTuple):
    tuples: Hashes  # [n^k]
    nodes: Hashes  # [n]
    graph: Hashes  # [1]
    rounds: int


def hash_blocks(colors: Hashes, num_blocks: int) -> Hashes:
    """Hashes each of ``num_blocks`` equal stretches of ``colors`` as a multiset."""
    out = np.empty(num_blocks, np.uint64)
    ptr = np.arange(num_blocks + 1, dtype=np.int64) * (colors.size // max(num_blocks, 1))
    hash_multisets(colors, ptr, out)
    return out


def _summarize(tuples: Hashes, n: int, test: WLTest, rounds: int) -> GraphColors:
    nodes = tuples if test.k == 1 else hash_blocks(tuples, n)
    return GraphColors(tuples, nodes, hash_blocks(tuples, 1), rounds)


def color_graph(
    graph: Graphs, test: WLTest, rounds: int | None, history: Hashes | None = None
) -> GraphColors:
    """Colours one graph; ``history`` ``[n, rounds + 1]`` receives each round's node colours."""
    n = graph.node_labels.size
    if rounds is not None:
        by_round = node_colors_by_round(graph) if test.k == 1 else colors_by_round(graph, test)
        for round_ in range(rounds + 1):
            tuples = next(by_round)
            if history is not None:
                history[:, round_] = tuples if test.k == 1 else hash_blocks(tuples, n)
        return _summarize(tuples, n, test, rounds)

    if test.k == 1:
        names, rounds = stable_names(graph)
        # One plain round on top of the names records how the classes are joined.
        tuples = combine_each(names, graph.node_labels)
        advance(graph, tuples)
    else:
        tuples, rounds = stable_colors(graph, test)
    # Each graph stops at its own round, so a colour means something only with its graph's class.
    return _summarize(combine_each(tuples, hash_blocks(tuples, 1)), n, test, rounds)


def color_arcs(graph: Graphs, test: WLTest, tuples: Hashes) -> Hashes:
    """Hashes each arc's label with the colours of its ends, or of the tuples that start there."""
    n, (sources, targets) = graph.node_labels.size, graph.arcs
    if test.k == 1:
        pairs = combine_each(tuples[sources], tuples[targets])
    else:
        pairs = hash_blocks(tuples, n * n)[sources * n + targets]
    return combine_each(pairs, graph.arc_labels)
