"""Sums of rows along an index that a layout made, and so is in range."""

import numba
import numpy as np

from pyg_expressive._jit import kernel, parallel_kernel

Array = np.ndarray


@kernel
def scatter(rows: Array, index: Array, out: Array, part: int, parts: int) -> None:
    """Each thread owns a range of ``out``, so a sum's order does not depend on their number."""
    first, stop = len(out) * part // parts, len(out) * (part + 1) // parts
    for row in range(len(rows)):
        group = index[row]
        if first <= group < stop:
            for c in range(out.shape[1]):
                out[group, c] += rows[row, c]


@kernel
def gather(
    rows: Array, index: Array, out: Array, base: Array | None, part: int, parts: int
) -> None:
    """Adds to ``base``, or to ``out`` itself."""
    for row in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        source = index[row]
        for c in range(out.shape[1]):
            if base is None:
                out[row, c] += rows[source, c]
            else:
                out[row, c] = base[row, c] + rows[source, c]


@parallel_kernel
def scatter_in_parallel(rows: Array, index: Array, out: Array, parts: int) -> None:
    for part in numba.prange(parts):
        scatter(rows, index, out, np.int64(part), parts)


@parallel_kernel
def gather_in_parallel(
    rows: Array, index: Array, out: Array, base: Array | None, parts: int
) -> None:
    for part in numba.prange(parts):
        gather(rows, index, out, base, np.int64(part), parts)


@kernel
def share_maxima(rows: Array, graph: Array, rounding: float, largest: Array, shares: Array) -> None:
    """Finds each graph's maxima, and the share in them of its rows, which are consecutive."""
    real, channels = rows.dtype.type, rows.shape[1]
    counts, start = np.empty(channels, rows.dtype), 0
    while start < len(rows):
        g, stop = graph[start], start
        for c in range(channels):
            largest[g, c], counts[c] = rows[start, c], 0
        while stop < len(rows) and graph[stop] == g:
            for c in range(channels):
                value = rows[stop, c]
                largest[g, c] = (
                    value if (value > largest[g, c]) | (value != value) else largest[g, c]
                )
            stop += 1
        slack = real(0)
        for c in range(channels):
            slack = max(slack, real(rounding) * abs(largest[g, c]))
        for row in range(start, stop):
            for c in range(channels):
                shares[row, c] = rows[row, c] >= largest[g, c] - slack
                counts[c] += shares[row, c]
        for row in range(start, stop):
            for c in range(channels):
                shares[row, c] /= max(counts[c], real(1))
        start = stop
