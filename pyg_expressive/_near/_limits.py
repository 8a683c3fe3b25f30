"""Finds the near pairs, after counting or estimating whether the work on them would fit."""

import math
from typing import NamedTuple

import numpy as np
import torch

from pyg_expressive._memory import LIMIT_VARIABLE, memory_limit, require_memory
from pyg_expressive._near._rule import HUGE, Nearness
from pyg_expressive._near._search import both_ways, count_pairs, cover, fill_pairs, sample_sizes
from pyg_expressive._near._trie import Indices, Lists, NearPairs, count_rows, plain

# Terms cost time and no memory. Tying their limit to that on memory leaves users one setting.
TERMS_PER_BYTE = 1
_SAMPLES = 512


def near_pairs(
    arcs: Indices,
    num_nodes: int,
    nearness: Nearness,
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
        nearness: The rule. A radius past the diameter costs no more than the diameter.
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
    radius = min(nearness.radius, HUGE)
    require_memory(96 * num_nodes, work, num_nodes=num_nodes, order=k)
    limit = memory_limit(device)
    max_terms = limit * TERMS_PER_BYTE if product else math.inf
    search = _Search(
        arcs, num_nodes, listed, nearness.cap, max(k, 2), limit / bytes_per_row, max_terms
    )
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
    cap = "" if not fitting else f"a {'lower ' * bool(nearness.max_degree)}'max_degree', "
    raise MemoryError(
        f"{work} at radius {radius} and order {k} needs {found.qualifier} {count} {need}. "
        f"{cause}. "
        f"{advice or 'No radius fits. Use a lower order,'} {cap}or fewer or smaller graphs at a "
        f"time, or raise the limit with the environment variable {LIMIT_VARIABLE}"
    )


def count_rows_up_to(
    limit: int, arcs: Indices, num_nodes: int, nearness: Nearness, listed: Indices | None, k: int
) -> int:
    """The number of rows of order ``k`` ≥ 2; if that is over ``limit``, some number that is."""
    search = _Search(arcs, num_nodes, listed, nearness.cap, k, limit, math.inf)
    found = search.find(min(nearness.radius, HUGE))
    if isinstance(found, NearPairs):
        return int(count_rows(found, k).sum())
    return max(limit + 1, int(min(found.number, HUGE)))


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
        cap: int,
        k: int,
        max_rows: float,
        max_terms: float,
    ) -> None:
        self.n, self.k, self.max_rows, self.max_terms = num_nodes, k, max_rows, max_terms
        self.neighbours = both_ways(plain(arcs), num_nodes)
        self.listed = both_ways(plain(arcs[:, :0] if listed is None else listed), num_nodes)
        self.cap = cap
        self.component_sizes = self._ball_sizes(np.arange(num_nodes), num_nodes, num_nodes)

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
        at_least = self._ball_sizes(np.argsort(-degrees, kind="stable"), radius // 2, self.cap)
        if excess := self._excess("at least", *_sum_powers(at_least, self.k)):
            return excess
        # Counting the terms would take as long as the product that is to be spared.
        rng = np.random.default_rng(0)
        sources = rng.choice(self.n, min(self.n, _SAMPLES), replace=False)
        sources = sources.repeat(_SAMPLES // sources.size)
        choices = rng.random((sources.size, self.k - 1))
        samples = sample_sizes(*self._graph, radius, sources, choices)
        samples.sort(axis=0)
        if self.n > _SAMPLES:
            samples[-1] = samples[-2]  # One hub that happens to be drawn stands for no others.
        rows, terms = samples.mean(axis=0) * self.n
        return self._excess("about", rows if rows > row_slack * self.max_rows else 0, terms)

    def run(self, radius: int) -> NearPairs | _Excess:
        """Counts the rows exactly and, if they fit, finds the pairs."""
        ptr = np.zeros(self.n + 1, np.int64)
        num_pairs = count_pairs(*self._graph, radius, float(self.max_rows), ptr)
        if excess := self._excess("at least", num_pairs, 0):
            return excess
        near = NearPairs(ptr, np.empty(num_pairs, np.int64), np.empty(num_pairs, np.int64))
        fill_pairs(*self._graph, radius, *near)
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
    def _graph(self) -> tuple[Lists, Lists, Indices, int]:
        return self.neighbours, self.listed, self.component_sizes, self.cap

    def _ball_sizes(self, centres: Indices, radius: int, cap: int) -> Indices:
        owners = cover(self.neighbours, centres, radius, cap)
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
