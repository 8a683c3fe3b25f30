"""The contraction over all tuples of a ragged batch, in one launch.

A program owns a tile of the output's last two positions and a run of channels, which lie side by
side in memory. As in the ops, operand ``r`` lacks index ``r``, and holds index ``k`` in its place.
"""

# Triton reads annotations, and its values have no types of Python's.
# mypy: disable-error-code="no-untyped-def, assignment, misc"

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_expressive.nn.tuples import DensePlan, remembered

TILE = 8
MOST_LANES = 32


@triton.jit
def _stride(n, K: tl.constexpr, ROLE: tl.constexpr, INDEX: tl.constexpr):
    """The rows between neighbours along an index of an operand that has it."""
    stride = tl.full([], 1, tl.int64)
    for _ in tl.static_range(K - 1 - (ROLE if INDEX == K else INDEX)):
        stride *= n
    return stride


@triton.jit(do_not_specialize=["num_groups"])
def kernel(
    out,
    others,
    table,
    scales,
    num_groups,
    K: tl.constexpr,
    TARGET: tl.constexpr,
    CHANNELS: tl.constexpr,
    TILE: tl.constexpr,
    LANES: tl.constexpr,
):
    runs: tl.constexpr = (CHANNELS + LANES - 1) // LANES
    program = tl.program_id(0).to(tl.int64)
    tile = program // runs
    lanes = (program % runs * LANES + tl.arange(0, LANES))[None, None, :]

    # The last group whose first tile is not past this one.
    group, end = tl.full([], 0, tl.int32), num_groups
    while end - group > 1:
        middle = (group + end) // 2
        is_past = tl.load(table + 3 * middle) > tile
        group, end = tl.where(is_past, group, middle), tl.where(is_past, middle, end)
    tile -= tl.load(table + 3 * group)
    first_row, n = tl.load(table + 3 * group + 1), tl.load(table + 3 * group + 2)

    across = (n + TILE - 1) // TILE
    b = (tile % across * TILE + tl.arange(0, TILE))[None, :, None]
    a = (tile // across % across * TILE + tl.arange(0, TILE))[:, None, None]
    # The graph and the output's other positions, as one number in base n.
    outer = tile // (across * across)
    A: tl.constexpr = K if TARGET == K - 2 else K - 2
    B: tl.constexpr = K if TARGET == K - 1 else K - 1

    pointers, masks = (), ()
    for role in tl.static_range(K + 1):
        if role != TARGET:
            rest, row = outer, first_row
            for position in tl.static_range(K - 3, -1, -1):
                if (K if position == TARGET else position) != role:
                    row += rest % n * _stride(n, K, role, K if position == TARGET else position)
                rest //= n
            row += rest * n * _stride(n, K, K, 0)
            pointer = others[role - (role > TARGET)] + row * CHANNELS + lanes
            mask = lanes < CHANNELS
            # An operand that lacks an axis of the tile is loaded once for all of it.
            if role != A:
                pointer, mask = pointer + a * _stride(n, K, role, A) * CHANNELS, mask & (a < n)
            if role != B:
                pointer, mask = pointer + b * _stride(n, K, role, B) * CHANNELS, mask & (b < n)
            pointers, masks = pointers + (pointer,), masks + (mask,)

    total = tl.zeros([TILE, TILE, LANES], tl.float32)
    for j in range(n):
        term = tl.full([1, 1, LANES], 1, tl.float32)
        for w in tl.static_range(K):
            step = j * _stride(n, K, w + (w >= TARGET), TARGET) * CHANNELS
            term = term * tl.load(pointers[w] + step, masks[w], other=0).to(tl.float32)
        total += term

    total *= tl.load(scales + group)
    offsets = (first_row + (outer * n + a) * n + b) * CHANNELS + lanes
    tl.store(out + offsets, total.to(out.dtype.element_ty), (a < n) & (b < n) & (lanes < CHANNELS))


def launch_of(
    out: Tensor, others: Sequence[Tensor], plan: DensePlan, exponent: float, target: int
) -> tuple[int, tuple[Any, ...]]:
    """The number of programs, and the kernel's arguments."""
    k, channels = len(others), out.size(1)

    def tabulate() -> tuple[Tensor, Tensor, int]:
        table, scales, tiles, rows = [], [], 0, 0
        for size, graphs in plan.groups:
            table.append((tiles, rows, size))
            scales.append(size**-exponent)
            tiles += graphs * size ** (k - 2) * triton.cdiv(size, TILE) ** 2
            rows += graphs * size**k
        scale = torch.tensor(scales, dtype=torch.float32, device=out.device)
        return torch.tensor(table, device=out.device), scale, tiles

    table, scales, tiles = remembered(plan, ("tiles", k, exponent, out.device), tabulate)
    lanes = min(MOST_LANES, triton.next_power_of_2(channels))
    arguments = out, tuple(others), table, scales, len(table), k, target, channels, TILE, lanes
    return tiles * triton.cdiv(channels, lanes), arguments
