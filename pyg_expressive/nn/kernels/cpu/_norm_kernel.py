"""``h + layer_norm(branch)`` and its gradient, each in one pass over the rows."""

import numba
import numpy as np

from pyg_expressive._jit import parallel_kernel, summing_kernel

Array = np.ndarray
# The weights' gradients move to float64 after so many rows.
_BLOCK = 128


@summing_kernel
def add_normalized(
    h: Array, branch: Array, weight: Array, bias: Array, eps: float, out: Array, moments: Array,
    part: int, parts: int,
) -> None:  # fmt: skip
    real, channels = out.dtype.type, out.shape[1]
    for row in range(len(out) * part // parts, len(out) * (part + 1) // parts):
        mean = variance = real(0)
        for c in range(channels):
            mean += branch[row, c]
        mean /= real(channels)
        for c in range(channels):
            variance += (branch[row, c] - mean) * (branch[row, c] - mean)
        scale = real(1) / np.sqrt(variance / real(channels) + real(eps))
        moments[row, 0], moments[row, 1] = mean, scale
        for c in range(channels):
            out[row, c] = h[row, c] + ((branch[row, c] - mean) * scale * weight[c] + bias[c])


@summing_kernel
def derive(
    grad: Array, branch: Array, weight: Array, moments: Array, out: Array, sums: Array,
    part: int, parts: int,
) -> None:  # fmt: skip
    """``sums[part]`` gains the gradients of the weight and of the bias."""
    real, channels = out.dtype.type, out.shape[1]
    of_weight, of_bias = np.empty(channels, out.dtype), np.empty(channels, out.dtype)
    stop = len(out) * (part + 1) // parts
    for first in range(len(out) * part // parts, stop, _BLOCK):
        for c in range(channels):
            of_weight[c] = of_bias[c] = 0
        for row in range(first, min(first + _BLOCK, stop)):
            mean, scale, level, tilt = moments[row, 0], moments[row, 1], real(0), real(0)
            for c in range(channels):
                unit = (branch[row, c] - mean) * scale
                level += grad[row, c] * weight[c]
                tilt += grad[row, c] * weight[c] * unit
                of_weight[c] += grad[row, c] * unit
                of_bias[c] += grad[row, c]
            level, tilt = level / real(channels), tilt / real(channels)
            for c in range(channels):
                unit = (branch[row, c] - mean) * scale
                out[row, c] = (grad[row, c] * weight[c] - level - unit * tilt) * scale
        for c in range(channels):
            sums[part, 0, c] += of_weight[c]
            sums[part, 1, c] += of_bias[c]


@parallel_kernel
def add_normalized_in_parallel(
    h: Array, branch: Array, weight: Array, bias: Array, eps: float, out: Array, moments: Array,
    parts: int,
) -> None:  # fmt: skip
    for part in numba.prange(parts):
        add_normalized(h, branch, weight, bias, eps, out, moments, np.int64(part), parts)


@parallel_kernel
def derive_in_parallel(
    grad: Array, branch: Array, weight: Array, moments: Array, out: Array, sums: Array, parts: int
) -> None:
    for part in numba.prange(parts):
        derive(grad, branch, weight, moments, out, sums, np.int64(part), parts)
