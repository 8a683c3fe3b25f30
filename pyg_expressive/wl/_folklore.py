"""One round of k-FWL.

The multiset over j of (c(i[1→j]), …, c(i[k→j])) is hashed as Σ_j Π_w f_w(c(i[w→j])), with an
independent hash f_w for each position: the product of an FGNN layer, on random factors.
"""

import numpy as np

from pyg_expressive.wl._hashing import Hashes, combine
from pyg_expressive.wl._jit import kernel, parallel_for


@kernel
def _hash_factors(colors: Hashes, factors: Hashes, start: int, stop: int) -> None:
    for w in range(len(factors)):
        for i in range(start, stop):
            factors[w, i] = combine(colors[i], np.uint64(w))


@kernel
def _sum_products(
    colors: Hashes, factors: Hashes, n: int, out: Hashes, start: int, stop: int
) -> None:
    k = len(factors)
    firsts, strides = np.empty(k, np.int64), np.empty(k, np.int64)
    for i in range(start, stop):
        stride = 1
        for w in range(k - 1, -1, -1):
            firsts[w], strides[w] = i - i // stride % n * stride, stride
            stride *= n
        total = np.uint64(0)
        for j in range(n):
            product = np.uint64(1)
            for w in range(k):
                product *= factors[w, firsts[w] + j * strides[w]]
            total += product
        out[i] = combine(colors[i], total)


def folklore_round(colors: Hashes, n: int, k: int) -> Hashes:
    factors, out = np.empty((k, colors.size), np.uint64), np.empty_like(colors)
    parallel_for(_hash_factors, colors.size, k, colors, factors)
    parallel_for(_sum_products, colors.size, n * k, colors, factors, n, out)
    return out
