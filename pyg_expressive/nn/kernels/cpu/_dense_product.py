"""The folklore product on the CPU, for any order, with channels as the lanes of a vector.

A matrix product for each channel needs the channels first, and on small graphs the transposes
cost more than the arithmetic. Here states stay as they are: a tile of output rows is summed in
vector registers. numba cannot be told to do that, so the tile is written in LLVM's own terms.
"""

import itertools
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from torch import Tensor

from pyg_expressive._jit import kernel, parallel_kernel
from pyg_expressive.nn.kernels.cpu._threads import run_in_parts
from pyg_expressive.nn.tuples import SizeGroup

# What the tiles share of each operand: within the second cache, and within the last.
_BAND_BYTES, _BLOCK_BYTES = 400_000, 4_000_000
# The sums of a tile must fit the registers: 32 with AVX-512, else often 16.
_VECTOR, _SIDE = (64, 5) if torch.backends.cpu.get_cpu_capability() == "AVX512" else (32, 3)


def contract_into(
    out: Tensor, others: Sequence[Tensor], groups: Sequence[SizeGroup], target: int, exponent: float
) -> None:
    """All tensors are contiguous, and their rows at least one vector wide."""
    arrays = tuple(other.detach().numpy() for other in others)
    arguments = (out.numpy(), arrays, np.array(groups, np.int64), target, exponent)
    steps = out.numel() * groups[-1].size
    run_in_parts(_contract_part, _contract_in_parallel, steps, *arguments)


def _tile_shape(k: int) -> tuple[int, ...]:
    return (_SIDE, _SIDE) if k == 2 else (*[1] * (k - 3), 2, 2, _SIDE)


def _prefetch(builder: Any, address: Any) -> None:
    """Asks for data to read, in the second-level cache. A wrong address does no harm."""
    integer, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
    kind = ir.FunctionType(ir.VoidType(), [pointer, integer, integer, integer])
    prefetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(prefetch, [builder.bitcast(address, pointer), *map(integer, (0, 2, 1))])


@intrinsic
def _sum_tile(  # type: ignore[no-untyped-def]
    typing_context, out, others, strides, corner, n, start, scale
):
    """Writes one vector of channels, from element ``start`` on, for the tile at ``corner``.

    ``strides[r, d]`` is operand ``r``'s step along index ``d``. Operand ``r < k`` does not depend
    on index ``r``; operand ``k`` is the output, and index ``k`` is summed.
    """
    k, item_bytes = len(others), out.dtype.bitwidth // 8
    shape = _tile_shape(k)
    points = list(itertools.product(*map(range, shape)))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def data(array_type: Any, array: Any) -> Any:
            return context.make_array(array_type)(context, builder, array).data

        def read(pointer: Any, position: int) -> Any:
            return builder.load(builder.gep(pointer, [size.type(position)]))

        size, first, factor = values[4:]
        bases = [
            *map(data, others, cgutils.unpack_tuple(builder, values[1])),
            data(out, values[0]),
        ]
        steps = [
            [read(data(strides, values[2]), r * (k + 1) + d) for d in range(k + 1)]
            for r in range(k + 1)
        ]
        # Past the graph's edge a tile repeats its last row, and so writes the same values again.
        last = builder.sub(size, size.type(1))
        indices = []
        for d, side in enumerate(shape):
            wanted = [
                builder.add(read(data(corner, values[3]), d), size.type(t)) for t in range(side)
            ]
            indices.append(
                [builder.select(builder.icmp_signed("<", i, last), i, last) for i in wanted]
            )

        scalar = context.get_value_type(out.dtype)
        vector = ir.VectorType(scalar, _VECTOR // item_bytes)

        def address(r: int, point: tuple[int, ...], offset: Any) -> Any:
            for d in range(k):
                if d != r:
                    offset = builder.add(offset, builder.mul(indices[d][point[d]], steps[r][d]))
            return builder.bitcast(builder.gep(bases[r], [offset]), vector.as_pointer())

        sums = {point: cgutils.alloca_once_value(builder, vector(None)) for point in points}
        with cgutils.for_range(builder, size) as loop:
            offsets = [builder.add(first, builder.mul(loop.index, step[k])) for step in steps[:k]]
            if k == 2:
                # The hardware does not foresee the next line of tiles on a large graph.
                ahead = builder.add(offsets[1], builder.mul(steps[1][0], size.type(_SIDE)))
                for row in range(_SIDE):
                    _prefetch(builder, address(1, (row, 0), ahead))
            for point in points:
                # LLVM merges the loads that several points share.
                term, *rest = (
                    builder.load(address(r, point, offsets[r]), align=item_bytes) for r in range(k)
                )
                for value in rest:
                    term = builder.fmul(term, value, flags=("contract",))
                total = builder.fadd(builder.load(sums[point]), term, flags=("contract",))
                builder.store(total, sums[point])

        factors = vector(None)
        for lane in range(vector.count):
            factors = builder.insert_element(factors, factor, ir.IntType(32)(lane))
        for point in points:
            result = builder.fmul(builder.load(sums[point]), factors)
            builder.store(result, address(k, point, first), align=item_bytes)

    return types.void(out, others, strides, corner, types.int64, types.int64, out.dtype), generate


@kernel
def _contract_part(
    out: np.ndarray,
    others: tuple[np.ndarray, ...],
    groups: np.ndarray,
    target: int,
    exponent: float,
    part: int,
    parts: int,
) -> None:
    """One of ``parts`` even shares of the contraction; ``groups`` holds (size, graphs) rows."""
    k, channels, lanes = len(others), out.shape[1], _VECTOR // out.itemsize
    sides = np.ones(k, np.int64)
    sides[-3:] = _SIDE if k == 2 else 2
    sides[-1] = _SIDE
    strides = np.zeros((k + 1, k + 1), np.int64)
    corner = np.zeros(k, np.int64)
    # Each part takes a run of consecutive rows, as torch's threads do, so they are in its cache.
    total = done = 0.0
    for group in range(len(groups)):
        total += groups[group, 1] * float(groups[group, 0]) ** (k + 1)
    begin, end = total * part / parts, total * (part + 1) / parts
    first = 0
    for group in range(len(groups)):
        n = groups[group, 0]
        _fill_strides(strides, target, n, channels)
        scale = float(n) ** -exponent
        # A band of the last index at a time, so that what the tiles share stays in the cache.
        band = _SIDE * max(1, _BAND_BYTES // (n * _SIDE * channels * out.itemsize))
        block = max(1, _BLOCK_BYTES // (n * _SIDE * channels * out.itemsize))
        lines = 1
        for d in range(k - 1):
            lines *= (n + sides[d] - 1) // sides[d]
        for _ in range(groups[group, 1]):
            cost = float(n) ** (k + 1)
            first_line = round(lines * min(max((begin - done) / cost, 0.0), 1.0))
            stop_line = round(lines * min(max((end - done) / cost, 0.0), 1.0))
            done += cost
            bands = (n + band - 1) // band
            for turn in range((stop_line - first_line + block - 1) // block * bands):
                block_start, band_start = first_line + turn // bands * block, turn % bands * band
                for line in range(block_start, min(stop_line, block_start + block)):
                    rest = line
                    for d in range(k - 2, -1, -1):
                        count = (n + sides[d] - 1) // sides[d]
                        corner[d] = rest % count * sides[d]
                        rest //= count
                    for column in range(band_start, min(n, band_start + band), _SIDE):
                        corner[k - 1] = column
                        for lane in range(0, channels, lanes):
                            start = first + min(lane, channels - lanes)
                            _sum_tile(out, others, strides, corner, n, start, scale)  # type: ignore[call-arg]
            first += n**k * channels


@kernel
def _fill_strides(strides: np.ndarray, target: int, n: int, channels: int) -> None:
    """Renumbers operands and indices so that ``target`` comes last."""
    k = len(strides) - 1
    for r in range(k + 1):
        role = target if r == k else r + (r >= target)
        for d in range(k + 1):
            index = target if d == k else d + (d >= target)
            # The summed index j of the definition stands in position `role`.
            position = role if index == k else index
            strides[r, d] = 0 if d == r else channels * n ** (k - 1 - position)


@parallel_kernel
def _contract_in_parallel(
    out: np.ndarray,
    others: tuple[np.ndarray, ...],
    groups: np.ndarray,
    target: int,
    exponent: float,
    parts: int,
) -> None:
    for part in numba.prange(parts):
        _contract_part(out, others, groups, target, exponent, np.int64(part), parts)
