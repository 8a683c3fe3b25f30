"""Attention over triples on the CPU. Only one row's terms and scores exist at a time."""

import numpy as np

from pyg_expressive._jit import summing_kernel, uncounted_kernel
from pyg_expressive._near import seek

Array = np.ndarray
Arrays = tuple[Array, ...]


@uncounted_kernel
def _find_terms(table: Arrays, row: int, terms: Array) -> int:
    """The rows (u, j) and (j, v)."""
    start, size, first, last, reverse, keys = table
    u, v, count = first[row], last[row], 0
    turned = int(size[v] < size[u])
    fewer, more = (v, u) if turned else (u, v)
    other, stop = start[more], start[more] + size[more]
    for own in range(start[fewer], start[fewer] + size[fewer]):
        other = seek(last, other, stop - 1, last[own]) if len(keys) else start[more] + count
        terms[count, turned], terms[count, 1 - turned] = own, other
        terms[count, 1] = reverse[terms[count, 1]]
        count += last[other] == last[own]
    return count


@summing_kernel
def attend(
    table: Arrays,
    q: Array,
    k: Array,
    a: Array,
    b: Array,
    out: Array,
    logs: Array,
    start: int,
    stop: int,
) -> None:
    real, (_, heads, channels) = out.dtype.type, out.shape
    longest = table[1][start:stop].max() if stop > start else 0
    terms, scores = np.empty((longest + 1, 2), np.int64), np.empty(longest, out.dtype)
    for u in range(start, stop):
        for row in range(table[0][u], table[0][u] + table[1][u]):
            count = _find_terms(table, row, terms)
            for head in range(heads):
                peak, total = np.finfo(out.dtype).min, real(0)
                for term in range(count):
                    score, uj, jv = real(0), terms[term, 0], terms[term, 1]
                    for c in range(channels):
                        score += q[uj, head, c] * k[jv, head, c]
                    scores[term], peak = score, max(peak, score)
                for c in range(channels):
                    out[row, head, c] = 0
                for term in range(count):
                    weight, uj, jv = np.exp(scores[term] - peak), terms[term, 0], terms[term, 1]
                    total += weight
                    for c in range(channels):
                        out[row, head, c] += weight * a[uj, head, c] * b[jv, head, c]
                total = real(1) if total == 0 else total
                logs[row, head, 0], logs[row, head, 1] = peak, np.log(total)
                for c in range(channels):
                    out[row, head, c] /= total


@summing_kernel
def derive(
    table: Arrays, states: Arrays, known: Arrays, grads: Arrays, start: int, stop: int
) -> None:
    (q, k, a, b), (logs, level, grad), (of_q, of_k, of_a, of_b) = states, known, grads
    real, channels = q.dtype.type, q.shape[2]
    terms = np.empty((len(table[0]) + 1, 2), np.int64)
    for row in range(len(q)):
        count = _find_terms(table, row, terms)
        for head in range(start, stop):
            peak, share = logs[row, head, 0], np.exp(-logs[row, head, 1])
            for term in range(count):
                score, slope, uj, jv = real(0), real(0), terms[term, 0], terms[term, 1]
                for c in range(channels):
                    score += q[uj, head, c] * k[jv, head, c]
                    slope += grad[row, head, c] * a[uj, head, c] * b[jv, head, c]
                # The score may round otherwise than it did, which a large one would magnify.
                weight = share * np.exp(min(score - peak, real(0)))
                slope = weight * (slope - level[row, head, 0])
                for c in range(channels):
                    of_q[uj, head, c] += slope * k[jv, head, c]
                    of_k[jv, head, c] += slope * q[uj, head, c]
                for c in range(channels):
                    incoming = weight * grad[row, head, c]
                    of_a[uj, head, c] += incoming * b[jv, head, c]
                    of_b[jv, head, c] += incoming * a[uj, head, c]
