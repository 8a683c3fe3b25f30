"""k-FWL@r on one graph. Its items are the rows: the near tuples, in lexicographic order.

A *line* is a near tuple of order k - 1. The rows that differ only at position w are one line with
each of its children put in at w, so the terms of a row are the common children of its k lines.
"""

import numpy as np

from pyg_expressive._jit import kernel
from pyg_expressive._near import NearPairs, components, extend, locate, near_pairs, seek
from pyg_expressive.wl._hashing import Hashes, Indices, combine, combine_each, hash_stretches
from pyg_expressive.wl._input import Graphs
from pyg_expressive.wl._messages import BYTES_PER_ITEM, Rule, color_of, tell
from pyg_expressive.wl._threads import pieces


def near_pair_types(graph: Graphs, near: NearPairs) -> Hashes:
    """Each near pair's hop distance, with the labels of its nodes and of the arcs among them."""
    sources, own = near.sources(), np.zeros(near.nodes.size, np.uint64)
    arc_rows = locate(near.ptr, near.nodes, *graph.arcs)
    np.add.at(own, arc_rows, combine_each(graph.arc_labels, np.full(1, 3, np.uint64)))
    diagonal = own[near.hops == 0] + combine_each(graph.node_labels, np.full(1, 4, np.uint64))
    types = combine_each(combine_each(diagonal[sources], near.hops.view(np.uint64)), own)
    types = combine_each(types, own[locate(near.ptr, near.nodes, near.nodes, sources)])
    return combine_each(types, diagonal[near.nodes])


class NearRows:
    """The rows of one graph, the test's rule on them, and the classes that their colours give."""

    def __init__(self, graph: Graphs, k: int, radius: int, name: str) -> None:
        n, bytes_per_row = graph.node_labels.size, BYTES_PER_ITEM + 16 * k + 16
        near = self._near = near_pairs(
            graph.arcs, n, radius, k=k, bytes_per_row=bytes_per_row, work=name
        )
        types = pair_types = near_pair_types(graph, near)
        levels, columns = [(near.ptr, near.nodes)], [near.sources(), near.nodes]
        # The rows that start with pair p are `_pair_ptr[p]:_pair_ptr[p + 1]`.
        self._pair_ptr = np.arange(near.nodes.size + 1)
        for _ in range(k - 2):
            ptr, last = extend(near, np.stack(columns, axis=1))
            columns = [column.repeat(np.diff(ptr)) for column in columns]
            types = types.repeat(np.diff(ptr))
            for column in columns:
                types = combine_each(types, pair_types[locate(*levels[0], column, last)])
            levels.append((ptr, last))
            columns.append(last)
            self._pair_ptr = ptr[self._pair_ptr]

        ptr, last = levels[-1]
        # `rows_at[s, w]` is the row made of the line of slot s, with that child at position w.
        lines, rows_at = np.empty((2, last.size, k), np.int64)
        for w in range(k):
            line, *others = columns[:w] + columns[w + 1 :]
            for level, column in zip(levels[:-1], others, strict=True):
                line = locate(*level, line, column)
            lines[:, w] = line
            rows_at[locate(ptr, last, line, columns[w]), w] = np.arange(last.size)
        blocks = components(graph.arcs, n)[columns[0]]
        steps = 20 * k * (1 + last.size // ptr.size)
        self.rule = Rule(types, blocks, _send, (ptr, last, lines, rows_at), steps)

    def node_colors(self, colors: Hashes) -> Hashes:
        return hash_stretches(colors, self._pair_ptr[self._near.ptr])

    def pair_colors(self, colors: Hashes, nodes: Hashes, pairs: Indices) -> Hashes:
        """Its own rows, its nodes, and one product over the nodes near both."""
        near, level = self._near, self._near[:2]
        # The last entry is for the pairs that are not near, which `locate` puts at -1.
        own = np.append(hash_stretches(colors, self._pair_ptr), np.uint64(0))
        out = combine_each(
            combine_each(nodes[pairs[0]], nodes[pairs[1]]), own[locate(*level, *pairs)]
        )
        for start, stop in pieces(out.size, 50 * int(np.diff(near.ptr).max(initial=0))):
            ptr, middle = extend(near, pairs[:, start:stop].T)
            first, second = pairs[:, start:stop].repeat(np.diff(ptr), axis=1)
            terms = own[locate(*level, first, middle)], own[locate(*level, middle, second)]
            out[start:stop] = combine_each(
                out[start:stop], hash_stretches(combine_each(*terms), ptr)
            )
        return out


@kernel
def _send(
    ptr: Indices,
    last: Indices,
    lines: Indices,
    rows_at: Indices,
    senders: Indices,
    items: Indices,
    heard: Indices,
    count: int,
) -> int:
    """Row i tells each i[w→j] its own colour and those of the other i[w′→j].

    That is the target's term for the node i_w, but for an exchange of two positions in each of the
    other rows. A row's colour determines those of its permutations, so it says as much.
    """
    k = lines.shape[1]
    slots, stops, hashes = np.empty(k, np.int64), np.empty(k, np.int64), np.empty(k, np.uint64)
    for row in senders:
        shortest = 0
        for w in range(k):
            slots[w], stops[w] = ptr[lines[row, w]], ptr[lines[row, w] + 1]
            if stops[w] - slots[w] < stops[shortest] - slots[shortest]:
                shortest = w
        color = color_of(items, row)
        for slot in range(slots[shortest], stops[shortest]):
            slots[shortest], is_common = slot, True
            for w in range(k):
                if w != shortest:
                    slots[w] = seek(last, slots[w], stops[w] - 1, last[slot])
                    is_common &= last[slots[w]] == last[slot]
            if not is_common:
                continue
            total = np.uint64(0)
            for w in range(k):
                hashes[w] = combine(color_of(items, rows_at[slots[w], w]), np.uint64(w))
                total += hashes[w]
            for w in range(k):
                message = combine(color, total - hashes[w] + np.uint64(w))
                count = tell(items, heard, count, rows_at[slots[w], w], message)
    return count
