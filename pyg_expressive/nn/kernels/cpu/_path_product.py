"""``Σ f(u, a) g(a, b) h(b, v)`` for queried pairs on the CPU, with no row for a path.

A query is walked from one end, its anchor, after the nodes near its other end have been marked.
Where many queries share an anchor, its row is pushed through two factors once for all of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from torch import Tensor

from pyg_expressive._jit import kernel, prefer_wide_vectors, uncounted_kernel
from pyg_expressive._near import seek
from pyg_expressive._threads import MAX_PIECE_STEPS, parallel_for
from pyg_expressive.nn.kernels.cpu._threads import as_arrays
from pyg_expressive.nn.tuples import PathPlan, remembered

Array = np.ndarray
# An anchor of so many queries is pushed.
MANY = 8


def multiply(plan: PathPlan, factors: Sequence[Tensor]) -> Tensor:
    out = factors[0].new_zeros(plan.queries.size(1), factors[0].size(1))
    steps = int(plan.num_candidates) // max(len(out), 1) + 1
    # A piece sets up scratch for all nodes, and so must not be short.
    steps = min(steps, MAX_PIECE_STEPS // len(plan.ptr))
    parallel_for(_multiply, len(out), steps, *_tables(plan), *as_arrays(*factors, out))
    return out


def derive(plan: PathPlan, operands: Sequence[Tensor]) -> list[Tensor]:
    grads = [operand.new_zeros(operand.shape) for operand in operands[:3]]
    _derive(*_tables(plan), *as_arrays(*operands, *grads))
    return grads


def _tables(plan: PathPlan) -> tuple[tuple[Array, ...], Array]:
    """The pairs; and for each query, by anchors: its number, ends, flip, and if it is pushed."""

    def arrange() -> Array:
        ptr, reach, ends = plan.ptr.numpy(), plan.reach.numpy(), plan.queries.numpy()
        shared = np.stack([np.bincount(end)[end] for end in ends])
        costs = (reach[ptr[ends + 1]] - reach[ptr[ends]]) / np.where(shared >= MANY, shared, 1)
        costs += (ptr[ends + 1] - ptr[ends])[::-1]
        flipped = costs[1] < costs[0]
        anchor, other = np.where(flipped, ends[::-1], ends)
        groups = 2 * anchor + flipped
        is_pushed = np.bincount(groups)[groups] >= MANY
        table = np.stack([np.arange(len(anchor)), anchor, other, flipped, is_pushed], axis=1)
        return table[groups.argsort(kind="stable")]

    return tuple(table.numpy() for table in plan[:3]), remembered(plan, "anchors", arrange)


@kernel
def _mark(near: Any, other: int, slot: Array) -> None:
    """Older marks need no clearing, since they lie outside this node's rows."""
    ptr, last, _ = near
    for row in range(ptr[other], ptr[other + 1]):
        slot[last[row]] = row


@uncounted_kernel
def _find_ends(
    ptr: Array,
    last: Array,
    reverse: Array,
    a: int,
    other: int,
    flipped: int,
    slot: Array,
    found: Array,
) -> int:
    """Lists, for each b near ``a`` and ``other``, the rows of the middle and of the far factor."""
    first, stop, begin, end, count = ptr[other], ptr[other + 1], ptr[a], ptr[a + 1], 0
    if end - begin <= 16 * (stop - first):
        for row in range(begin, end):
            mark = slot[last[row]]
            found[count, 0], found[count, 1] = row, mark
            count += (mark >= first) & (mark < stop)
    else:  # A hub's partners are searched, and not walked.
        for mark in range(first, stop):
            begin = seek(last, begin, end - 1, last[mark])
            found[count, 0], found[count, 1] = begin, mark
            count += last[begin] == last[mark]
    for i in range(count):
        found[i, 1 - flipped] = reverse[found[i, 1 - flipped]]
    return count


@kernel
def _multiply(
    near: Any, queries: Array, f: Array, g: Array, h: Array, out: Array, start: int, stop: int
) -> None:
    prefer_wide_vectors()
    (ptr, last, reverse), channels = near, out.shape[1]
    slot, found = np.full(len(ptr), -1, np.int64), np.empty((len(ptr), 2), np.int64)
    inner, pushed = np.empty(channels, out.dtype), np.empty((len(ptr), channels), out.dtype)
    owner, group = np.full(len(ptr), -1, np.int64), -1
    for i in range(start, stop):
        query, anchor, other, flipped, is_pushed = queries[i]
        close, far = (h, f) if flipped else (f, h)
        if is_pushed:
            if group != 2 * anchor + flipped:
                group = 2 * anchor + flipped
                _push(near, anchor, flipped, close, g, pushed, owner)
            for row in range(ptr[other], ptr[other + 1]):
                if owner[last[row]] == group:
                    b, end = last[row], row if flipped else reverse[row]
                    for c in range(channels):
                        out[query, c] += pushed[b, c] * far[end, c]
            continue
        _mark(near, other, slot)
        for row in range(ptr[anchor], ptr[anchor + 1]):
            count = _find_ends(ptr, last, reverse, last[row], other, flipped, slot, found)
            if count > 0:
                own = reverse[row] if flipped else row
                for c in range(channels):
                    inner[c] = 0
                for term in range(count):
                    middle, end = found[term, 0], found[term, 1]
                    for c in range(channels):
                        inner[c] += g[middle, c] * far[end, c]
                for c in range(channels):
                    out[query, c] += close[own, c] * inner[c]


@kernel
def _push(
    near: Any, anchor: int, flipped: int, close: Array, g: Array, pushed: Array, owner: Array
) -> None:
    prefer_wide_vectors()
    (ptr, last, reverse), group = near, 2 * anchor + flipped
    for row in range(ptr[anchor], ptr[anchor + 1]):
        own = reverse[row] if flipped else row
        for step in range(ptr[last[row]], ptr[last[row] + 1]):
            b, middle = last[step], reverse[step] if flipped else step
            if owner[b] != group:
                owner[b] = group
                for c in range(g.shape[1]):
                    pushed[b, c] = 0
            for c in range(g.shape[1]):
                pushed[b, c] += close[own, c] * g[middle, c]


@kernel
def _derive(
    near: Any, queries: Array, f: Array, g: Array, h: Array, grad: Array, of_f: Array, of_g: Array,
    of_h: Array,
) -> None:  # fmt: skip
    prefer_wide_vectors()
    (ptr, last, reverse), channels = near, grad.shape[1]
    slot, found = np.full(len(ptr), -1, np.int64), np.empty((len(ptr), 2), np.int64)
    inner, outer = np.empty(channels, grad.dtype), np.empty(channels, grad.dtype)
    for i in range(len(queries)):
        query, anchor, other, flipped, _ = queries[i]
        close, far, of_close, of_far = (h, f, of_h, of_f) if flipped else (f, h, of_f, of_h)
        _mark(near, other, slot)
        for row in range(ptr[anchor], ptr[anchor + 1]):
            count = _find_ends(ptr, last, reverse, last[row], other, flipped, slot, found)
            if count > 0:
                own = reverse[row] if flipped else row
                for c in range(channels):
                    inner[c], outer[c] = 0, close[own, c] * grad[query, c]
                for term in range(count):
                    middle, end = found[term, 0], found[term, 1]
                    for c in range(channels):
                        inner[c] += g[middle, c] * far[end, c]
                        of_g[middle, c] += outer[c] * far[end, c]
                        of_far[end, c] += outer[c] * g[middle, c]
                for c in range(channels):
                    of_close[own, c] += inner[c] * grad[query, c]
