"""Finds the tuples whose nodes are pairwise near. Importing this module imports numba.

Two nodes are near if they are at most ``radius`` hops apart, arcs read both ways, or if they are
listed as a pair, either way round. The *rows* of order k are the k-tuples of pairwise near nodes.
The *terms* of a product of order k are the rows of order k + 1.

Arrays are int64, and the caller has checked that their nodes exist.
"""

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from pyg_expressive._graph import check_integer
from pyg_expressive._jit import kernel
from pyg_expressive._memory import LIMIT_VARIABLE, memory_limit, require_memory

Indices = NDArray[np.int64]
Lists = tuple[Indices, Indices]  # Node v has the entries [1][[0][v]:[0][v + 1]].

# Terms cost time and no memory. Tying their limit to that on memory leaves users one setting.
TERMS_PER_BYTE = 1
_SAMPLES = 512
_HUGE = 2**62
_ASTRONOMICAL = 1e30


# A call between kernels counts references to its arrays, which costs more than a short search.
inlined_kernel = functools.partial(kernel, inline="always")


class NearPairs(NamedTuple):
    """Node u is near ``nodes[ptr[u]:ptr[u + 1]]``, which ascend and include u."""

    ptr: Indices
    nodes: Indices
    hops: Indices  # 0 … radius, and radius + 1 for a listed pair that is further.

    def sources(self) -> Indices:
        """The first node of each pair."""
        return np.repeat(np.arange(self.ptr.size - 1), np.diff(self.ptr))


def near_pairs(
    arcs: Indices,
    num_nodes: int,
    radius: int,
    listed: Indices | None = None,
    *,
    k: int = 2,
    bytes_per_row: int = 32,
    product: bool = True,
    work: str = "Finding the near tuples",
    device: torch.device | None = None,
) -> NearPairs:
    """The near pairs, unless the caller's work on the rows of order ``k`` would be too large.

    Args:
        arcs: ``[2, E]``.
        num_nodes: The number of nodes.
        radius: At least 1. One past the diameter costs no more than the diameter.
        listed: ``[2, P]``, pairs that are near but add to no hop distance.
        k: The order of the rows that the caller will make.
        bytes_per_row: What the caller needs for each of them.
        product: Whether the caller will sum over the terms, so that they are limited too.
        work: The subject of the error message.
        device: Where the rows will lie.

    Raises:
        MemoryError: Naming the hub, and the largest radius that fits.
    """
    if torch.jit.is_tracing():
        raise NotImplementedError(
            "torch.jit.trace would keep this graph's near pairs for all others; use torch.compile"
        )
    radius = min(check_integer("radius", radius, 1), _HUGE)
    require_memory(96 * num_nodes, work, num_nodes=num_nodes, order=k)
    limit = memory_limit(device)
    max_terms = limit * TERMS_PER_BYTE if product else math.inf
    search = _Search(arcs, num_nodes, listed, max(k, 2), limit / bytes_per_row, max_terms)
    found = search.find(radius)
    if isinstance(found, NearPairs):
        return found

    degrees = np.diff(search.neighbours[0])
    hub, fitting = int(degrees.argmax()), search.largest_radius_under(radius)
    count = f"{found.number:,.0f}" if found.number < 1e21 else "a sextillion"
    if found.unit == "rows":
        need = f"rows of {bytes_per_row:,} bytes, and the limit is {limit / 1e9:,.3f} GB"
    else:
        need = f"terms, and the limit is {max_terms:,.0f} (one for each byte of memory)"
    cause = f"The largest hub is node {hub}, of degree {degrees[hub]:,}"
    if listed is not None and listed.size:
        cause += f", and the {listed.shape[1]:,} pairs of 'pair_index' are near at any radius"
    advice = f"The largest radius that fits is {fitting}. Use that," if fitting else ""
    raise MemoryError(
        f"{work} at radius {radius} and order {k} needs {found.qualifier} {count} {need}. "
        f"{cause}. "
        f"{advice or 'No radius fits. Use a lower order,'} or fewer or smaller graphs at a time, "
        f"or raise the limit with the environment variable {LIMIT_VARIABLE}"
    )


def count_rows_up_to(
    limit: int, arcs: Indices, num_nodes: int, radius: int, listed: Indices | None, k: int
) -> int:
    """The number of rows of order ``k`` ≥ 2; if that is over ``limit``, some number that is."""
    search = _Search(arcs, num_nodes, listed, k, limit, math.inf)
    found = search.find(min(radius, _HUGE))
    if isinstance(found, NearPairs):
        return int(count_rows(found, k).sum())
    return max(limit + 1, int(min(found.number, _HUGE)))


def extend(near: NearPairs, tuples: Indices) -> tuple[Indices, Indices]:
    """One level of the trie of rows, for ``tuples`` ``[rows, m]``.

    Returns ``ptr`` and ``last``: the nodes near all of row r are ``last[ptr[r]:ptr[r + 1]]``,
    ascending. The nodes of a row need not be near each other.
    """
    ptr = np.zeros(len(tuples) + 1, np.int64)
    np.cumsum(count_children(near, tuples), out=ptr[1:])
    last = np.empty(ptr[-1], np.int64)
    _children((near.ptr, near.nodes), _plain(tuples), np.empty(len(tuples), np.int64), last)
    return ptr, last


def count_children(near: NearPairs, tuples: Indices) -> Indices:
    """For each of ``tuples`` ``[rows, m]``, the number of nodes near all of it: its terms."""
    counts = np.empty(len(tuples), np.int64)
    _children((near.ptr, near.nodes), _plain(tuples), counts, np.empty(0, np.int64))
    return counts


def count_rows(near: NearPairs, k: int) -> Indices:
    """For each node, the number of rows of order ``k`` that start with it. None is stored."""
    sizes = np.diff(near.ptr)
    if k <= 2:
        return sizes ** (k - 1)
    scratch = np.empty((k - 1, sizes.max(initial=0)), np.int64)
    _count_rows((near.ptr, near.nodes), scratch, sizes)
    return sizes


def locate(ptr: Indices, last: Indices, parents: Indices, nodes: Indices) -> Indices:
    """In a level of the trie, the row of each of ``parents`` followed by its node; -1 if none."""
    return _locate(ptr, last, _plain(parents), _plain(nodes))


def components(arcs: Indices, num_nodes: int) -> Indices:
    """For each node, the first node of its component, arcs read both ways."""
    return _cover(both_ways(_plain(arcs), num_nodes), np.arange(num_nodes), num_nodes)


def all_hops(arcs: Indices, num_nodes: int) -> Indices:
    """The hop distances ``[n, n]``, arcs read both ways; -1 between components."""
    neighbours = both_ways(_plain(arcs), num_nodes)
    hops = np.full((num_nodes, num_nodes), -1, np.int64)
    for start in range(0, num_nodes, 256):  # Python sees Ctrl-C only between kernel calls.
        _fill_hops(neighbours, hops, start, min(start + 256, num_nodes))
    return hops


def _plain(array: Indices) -> Indices:
    """numba compiles a kernel again for each layout of its arrays."""
    return np.require(array, np.int64, ["C", "W"])


class _Excess(NamedTuple):
    qualifier: str
    number: float
    unit: str


class _Search:
    """One graph and the limits on it, at any radius."""

    def __init__(
        self,
        arcs: Indices,
        num_nodes: int,
        listed: Indices | None,
        k: int,
        max_rows: float,
        max_terms: float,
    ) -> None:
        self.n, self.k, self.max_rows, self.max_terms = num_nodes, k, max_rows, max_terms
        self.neighbours = both_ways(_plain(arcs), num_nodes)
        self.listed = both_ways(_plain(arcs[:, :0] if listed is None else listed), num_nodes)
        self.component_sizes = self._ball_sizes(np.arange(num_nodes), num_nodes)

    def find(self, radius: int) -> NearPairs | _Excess:
        # Rows that are near their limit are counted exactly.
        return self.estimate_excess(radius, row_slack=2) or self.run(radius)

    def estimate_excess(self, radius: int, row_slack: float = 1) -> _Excess | None:
        """What is over its limit, judged in about linear time."""
        degrees = np.diff(self.neighbours[0])
        degree = int(degrees.max(initial=0))
        reach = 1 + degree * radius if degree <= 2 else 1 + degree ** min(radius, 40)
        at_most = np.minimum(self.component_sizes, min(reach, self.n)) + np.diff(self.listed[0])
        if not self._excess("", *_sum_powers(at_most, self.k)):
            return None
        # Nodes within half the radius of one centre are all near each other.
        at_least = self._ball_sizes(np.argsort(-degrees, kind="stable"), radius // 2)
        if excess := self._excess("at least", *_sum_powers(at_least, self.k)):
            return excess
        # Counting the terms would take as long as the product that is to be spared.
        rng = np.random.default_rng(0)
        sources = rng.choice(self.n, min(self.n, _SAMPLES), replace=False)
        sources = sources.repeat(_SAMPLES // sources.size)
        choices = rng.random((sources.size, self.k - 1))
        samples = _sample(*self._graph, radius, sources, choices)
        samples.sort(axis=0)
        if self.n > _SAMPLES:
            samples[-1] = samples[-2]  # One hub that happens to be drawn stands for no others.
        rows, terms = samples.mean(axis=0) * self.n
        return self._excess("about", rows if rows > row_slack * self.max_rows else 0, terms)

    def run(self, radius: int) -> NearPairs | _Excess:
        """Counts the rows exactly and, if they fit, finds the pairs."""
        ptr = np.zeros(self.n + 1, np.int64)
        num_pairs = _count_pairs(*self._graph, radius, float(self.max_rows), ptr)
        if excess := self._excess("at least", num_pairs, 0):
            return excess
        near = NearPairs(ptr, np.empty(num_pairs, np.int64), np.empty(num_pairs, np.int64))
        _fill_pairs(*self._graph, radius, *near)
        if self.k > 2 and _sum_powers(np.diff(ptr), self.k)[0] > self.max_rows:
            return self._excess("exactly", count_rows(near, self.k).sum(), 0) or near
        return near

    def largest_radius_under(self, radius: int) -> int:
        """0 if none fits."""
        fits, fails = 0, min(radius, self.n + 1)
        while fails - fits > 1:
            trial = min(2 * fits + 1, (fits + fails) // 2)
            fits, fails = (fits, trial) if self.estimate_excess(trial) else (trial, fails)
        while fits and isinstance(self.run(fits), _Excess):
            fits -= 1
        return fits

    @property
    def _graph(self) -> tuple[Lists, Lists, Indices]:
        return self.neighbours, self.listed, self.component_sizes

    def _ball_sizes(self, centres: Indices, radius: int) -> Indices:
        owners = _cover(self.neighbours, centres, radius)
        return np.bincount(owners)[owners]

    def _excess(self, qualifier: str, rows: float, terms: float) -> _Excess | None:
        if rows > self.max_rows:
            return _Excess(qualifier, rows, "rows")
        return _Excess(qualifier, terms, "terms") if terms > self.max_terms else None


def _sum_powers(sizes: Indices, k: int) -> tuple[float, float]:
    """The rows and terms, if each node lay in a clique of its size and were near no other."""
    with np.errstate(over="ignore"):
        rows = sizes.astype(np.float64) ** (k - 1)
        return rows.sum(), (rows * sizes).sum()


@kernel
def both_ways(pairs: Indices, n: int) -> Lists:
    """Each node's partners, without itself and without repeats."""
    ptr = np.zeros(n + 2, np.int64)
    for pair in range(pairs.shape[1]):
        for side in range(2):
            ptr[pairs[side, pair] + 2] += 1
    for node in range(n):
        ptr[node + 2] += ptr[node + 1]
    partners = np.empty(2 * pairs.shape[1], np.int64)
    for pair in range(pairs.shape[1]):
        for side in range(2):
            partners[ptr[pairs[side, pair] + 1]] = pairs[1 - side, pair]
            ptr[pairs[side, pair] + 1] += 1
    seen_by, count, start = np.zeros(n, np.int64), 0, 0
    for node in range(n):
        seen_by[node] = node + 1
        for slot in range(start, ptr[node + 1]):
            if seen_by[partners[slot]] != node + 1:
                seen_by[partners[slot]] = node + 1
                partners[count] = partners[slot]
                count += 1
        start, ptr[node + 1] = ptr[node + 1], count
    return ptr[: n + 1], partners[:count]


@inlined_kernel
def spread(
    neighbours: Lists, source: int, radius: int, at_most: int, hops: Indices, found: Indices
) -> int:
    """Breadth-first search through the nodes whose ``hops`` is -1. Returns how many it found."""
    ptr, partners = neighbours
    found[0], hops[source] = source, 0
    head, count = 0, 1
    while head < count < at_most and hops[found[head]] < radius:
        node = found[head]
        head += 1
        for slot in range(ptr[node], ptr[node + 1]):
            if hops[partners[slot]] < 0:
                hops[partners[slot]] = hops[node] + 1
                found[count] = partners[slot]
                count += 1
    return count


@kernel
def _workspace(n: int) -> tuple[Indices, Indices]:
    hops = np.empty(n, np.int64)
    for node in range(n):
        hops[node] = -1
    return hops, np.empty(n, np.int64)


@kernel
def _cover(neighbours: Lists, centres: Indices, radius: int) -> Indices:
    """Covers the graph with disjoint balls, in the order of ``centres``; gives each node's own."""
    hops, found = _workspace(centres.size)
    owners = np.empty(centres.size, np.int64)
    for centre in centres:
        if hops[centre] < 0:
            count = spread(neighbours, centre, radius, centres.size, hops, found)
            for i in range(count):
                owners[found[i]] = centre
    return owners


@inlined_kernel
def _find_near(
    neighbours: Lists,
    listed: Lists,
    component_sizes: Indices,
    radius: int,
    source: int,
    hops: Indices,
    found: Indices,
) -> int:
    """The caller sets ``hops`` back to -1 at ``found``, so that a search costs what it finds."""
    count = spread(neighbours, source, radius, component_sizes[source], hops, found)
    ptr, partners = listed
    for slot in range(ptr[source], ptr[source + 1]):
        if hops[partners[slot]] < 0:
            hops[partners[slot]] = radius + 1
            found[count] = partners[slot]
            count += 1
    return count


@kernel
def _count_pairs(
    neighbours: Lists, listed: Lists, sizes: Indices, radius: int, limit: float, ptr: Indices
) -> int:
    hops, found = _workspace(sizes.size)
    for source in range(sizes.size):
        count = _find_near(neighbours, listed, sizes, radius, source, hops, found)
        for i in range(count):
            hops[found[i]] = -1
        ptr[source + 1] = ptr[source] + count
        if ptr[source + 1] > limit:
            return ptr[source + 1]
    return ptr[sizes.size]


@kernel
def _fill_pairs(
    neighbours: Lists,
    listed: Lists,
    sizes: Indices,
    radius: int,
    ptr: Indices,
    nodes: Indices,
    pair_hops: Indices,
) -> None:
    """Nearness is symmetric, so each source joins the lists of those it finds, which sorts them."""
    hops, found = _workspace(sizes.size)
    filled = np.zeros(sizes.size, np.int64)
    for source in range(sizes.size):
        for i in range(_find_near(neighbours, listed, sizes, radius, source, hops, found)):
            node = found[i]
            slot = ptr[node] + filled[node]
            nodes[slot], pair_hops[slot] = source, hops[node]
            filled[node] += 1
            hops[node] = -1


@kernel
def _fill_hops(neighbours: Lists, out: Indices, start: int, stop: int) -> None:
    found = np.empty(len(out), np.int64)
    for source in range(start, stop):
        spread(neighbours, source, len(out), len(out), out[source], found)


@kernel
def _sample(
    neighbours: Lists,
    listed: Lists,
    sizes: Indices,
    radius: int,
    sources: Indices,
    choices: NDArray[np.float64],
) -> NDArray[np.float64]:
    """Unbiased estimates of the rows and terms that start with each source.

    Each descends the trie by random children, and multiplies the numbers of children on its way.
    """
    hops, found = _workspace(sizes.size)
    children, out = np.empty(sizes.size, np.int64), np.empty((sources.size, 2), np.float64)
    for sample in range(sources.size):
        node, num_children, rows, terms = sources[sample], 0, 1.0, 1.0
        for depth in range(choices.shape[1] + 1):
            count = _find_near(neighbours, listed, sizes, radius, node, hops, found)
            candidates = found[:count] if depth == 0 else children[:num_children]
            num_children = 0
            for candidate in candidates:
                if hops[candidate] >= 0:
                    children[num_children] = candidate
                    num_children += 1
            for i in range(count):
                hops[found[i]] = -1
            rows, terms = terms, terms * num_children
            if depth == choices.shape[1] or rows > _ASTRONOMICAL:
                break
            node = children[int(choices[sample, depth] * num_children)]
        out[sample, 0], out[sample, 1] = rows, terms
    return out


@kernel
def seek(values: Indices, start: int, stop: int, wanted: int) -> int:
    """The first place in the ascending ``values[start:stop]`` that is not under ``wanted``."""
    step = 1
    while start + step <= stop and values[start + step - 1] < wanted:
        start, step = start + step, 2 * step
    stop = min(stop, start + step - 1)
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if values[middle] < wanted else (start, middle)
    return start


@kernel
def _locate(ptr: Indices, last: Indices, parents: Indices, nodes: Indices) -> Indices:
    rows = np.empty(parents.size, np.int64)
    for i in range(parents.size):
        stop = ptr[parents[i] + 1]
        row = seek(last, ptr[parents[i]], stop, nodes[i])
        rows[i] = row if row < stop and last[row] == nodes[i] else -1
    return rows


@kernel
def _intersect(first: Indices, second: Indices, out: Indices) -> int:
    """Of two ascending lists, in time set by the shorter. ``out`` may be ``first``."""
    short, long = (first, second) if first.size <= second.size else (second, first)
    count = i = j = 0
    skips = long.size > 16 * short.size
    while i < short.size and j < long.size:
        value = short[i]
        if skips:
            j = seek(long, j, long.size - 1, value)
        other = long[j]
        if value == other:
            out[count] = value
            count += 1
        i += value <= other
        j += other <= value
    return count


@kernel
def _children(near: Lists, tuples: Indices, counts: Indices, last: Indices) -> None:
    """Fills ``counts`` and, unless it is empty, ``last``."""
    ptr, nodes = near
    scratch, total = np.empty(ptr.size, np.int64), 0
    for row in range(len(tuples)):
        fewest = tuples[row, 0]
        for w in range(1, tuples.shape[1]):
            node = tuples[row, w]
            if ptr[node + 1] - ptr[node] < ptr[fewest + 1] - ptr[fewest]:
                fewest = node
        common = nodes[ptr[fewest] : ptr[fewest + 1]]
        for w in range(tuples.shape[1]):
            node = tuples[row, w]
            if node != fewest:
                common = scratch[: _intersect(common, nodes[ptr[node] : ptr[node + 1]], scratch)]
        counts[row] = common.size
        if last.size:
            for i in range(common.size):
                last[total + i] = common[i]
            total += common.size


@kernel
def _count_rows(near: Lists, children: Indices, out: Indices) -> None:
    """Walks the trie depth first; ``children[d]`` holds those of the tuple of d + 1 nodes."""
    ptr, nodes = near
    deepest = len(children) - 1
    left, sizes = np.empty(deepest + 1, np.int64), np.empty(deepest + 1, np.int64)
    for source in range(out.size):
        left[0] = sizes[0] = ptr[source + 1] - ptr[source]
        for i in range(sizes[0]):
            children[0, i] = nodes[ptr[source] + i]
        depth = total = 0
        while depth >= 0:
            if depth == deepest:
                total += sizes[depth]
                depth -= 1
            elif left[depth] == 0:
                depth -= 1
            else:
                left[depth] -= 1
                node = children[depth, left[depth]]
                own = nodes[ptr[node] : ptr[node + 1]]
                count = _intersect(children[depth][: sizes[depth]], own, children[depth + 1])
                depth += 1
                left[depth] = sizes[depth] = count
        out[source] = total
