"""The contraction over the tuples of near nodes, with no list of terms and no atomic sum.

A program owns some rows of the output and a run of channels. A row's ``j`` must extend each of its
``k`` parents: the one with the fewest children offers them, and the others are searched.
"""

# Triton reads annotations, and its values have no types of Python's.
# mypy: disable-error-code="no-untyped-def, assignment, misc"

from collections.abc import Sequence
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pyg_expressive.nn.tuples import SparsePlan, remembered

ROWS = 16
MOST_LANES = 64


@triton.jit
def _swapped(swaps, num_rows, rows, mask, A: tl.constexpr, B: tl.constexpr):
    if A != B:
        pair: tl.constexpr = B * (B - 1) // 2 + A if A < B else A * (A - 1) // 2 + B
        rows = tl.load(swaps + num_rows.to(tl.int64) * pair + rows, mask, other=0)
    return rows


@triton.jit
def _search(last, start, count, longest, node, mask):
    """The row of ``node`` among ``count`` children from ``start``, and whether it is one."""
    while longest > 1:
        half = count // 2
        start = tl.where(tl.load(last + start + half, mask, other=0) <= node, start + half, start)
        count -= half
        longest -= longest // 2
    return start, mask & (tl.load(last + start, mask, other=-1) == node)


@triton.jit(do_not_specialize=["num_rows"])
def kernel(
    out,
    others,
    ptr,
    last,
    parents,
    swaps,
    scales,
    num_rows,
    K: tl.constexpr,
    TARGET: tl.constexpr,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    LANES: tl.constexpr,
):
    runs: tl.constexpr = (CHANNELS + LANES - 1) // LANES
    program = tl.program_id(0).to(tl.int64)
    rows = program // runs * ROWS + tl.arange(0, ROWS)
    lanes = (program % runs * LANES + tl.arange(0, LANES))[None, :]
    is_row = rows < num_rows

    starts, counts, longest = (), (), ()
    for w in tl.static_range(K):
        parent = tl.load(parents + num_rows.to(tl.int64) * w + rows, is_row, other=0)
        start = tl.load(ptr + parent, is_row, other=0)
        count = tl.load(ptr + parent + 1, is_row, other=0) - start
        starts, counts, longest = starts + (start,), counts + (count,), longest + (tl.max(count),)
    offered, fewest = starts[0], counts[0]
    for w in tl.static_range(1, K):
        offered = tl.where(counts[w] < fewest, starts[w], offered)
        fewest = tl.minimum(counts[w], fewest)

    total = tl.zeros([ROWS, LANES], tl.float32)
    for candidate in range(tl.max(fewest)):
        exists = candidate < fewest
        j = tl.load(last + offered + candidate, exists, other=0)
        slots = ()
        for w in tl.static_range(K):
            slot, exists = _search(last, starts[w], counts[w], longest[w], j, exists)
            slots = slots + (slot,)
        mask = exists[:, None] & (lanes < CHANNELS)
        term = tl.full([ROWS, LANES], 1, tl.float32)
        for w in tl.static_range(K):
            # The row with j in position w. A gradient reads it of the last operand where w is its
            # own position, and else of factor w with those two positions exchanged.
            source = _swapped(swaps, num_rows, slots[w], exists, w, K - 1)
            if TARGET < K:
                source = _swapped(swaps, num_rows, source, exists, w, TARGET)
            operand = others[K - 1 if w == TARGET else w - (w > TARGET)]
            term *= tl.load(operand + source[:, None] * CHANNELS + lanes, mask, other=0).to(
                tl.float32
            )
            if w == TARGET:
                term *= tl.load(scales + source, exists, other=0)[:, None]
        total += term

    if TARGET == K:
        total *= tl.load(scales + rows, is_row, other=0)[:, None]
    mask = is_row[:, None] & (lanes < CHANNELS)
    tl.store(out + rows[:, None] * CHANNELS + lanes, total.to(out.dtype.element_ty), mask)


def launch_of(
    out: Tensor, others: Sequence[Tensor], plan: SparsePlan, exponent: float, target: int
) -> tuple[int, tuple[Any, ...]]:
    """The number of programs, and the kernel's arguments."""
    k, (rows, channels) = len(others), out.shape
    parents = remembered(plan, "parents", lambda: plan.parents(k))
    scales = remembered(
        plan, ("scales", exponent), lambda: plan.num_terms.to(torch.float32) ** -exponent
    )
    lanes = min(MOST_LANES, triton.next_power_of_2(channels))
    indices = plan.ptr, plan.last, parents, plan.swaps
    arguments = out, tuple(others), *indices, scales, rows, k, target, channels, ROWS, lanes
    return triton.cdiv(rows, ROWS) * triton.cdiv(channels, lanes), arguments
