"""The contraction over all tuples, in plain torch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from pyg_expressive.nn import kernels
from pyg_expressive.nn.tuples import Bands, DensePlan, SizeGroup, remembered

# From k=3 on, an accelerator multiplies so many values at a time, or one term of every row.
PIECE_VALUES = 2**24


def contract_dense(
    plan: DensePlan, exponent: float, target: int, others: Sequence[Tensor]
) -> Tensor:
    if not kernels.is_accelerated(others[0]):
        return _by_sizes(plan.groups, exponent, target, others, 0)
    if len(groups := plan.groups) < 2:
        return _by_sizes(groups, exponent, target, others, PIECE_VALUES)
    k, device = len(others), others[0].device
    padding = remembered(plan, ("padding", k, device), lambda: _Padding.of(groups, k, device))
    out = _by_bands(padding, target, others)
    if exponent:
        wide = torch.promote_types(out.dtype, torch.float32)
        key = "scale", k, device, wide, exponent
        out *= remembered(plan, key, lambda: padding.sizes.to(wide) ** -exponent)
    return out.to(others[0].dtype)


class _Padding(NamedTuple):
    bands: Sequence[SizeGroup]
    sources: Sequence[Tensor]  # For each band's rows; the padding reads one past the last row.
    slots: Tensor
    sizes: Tensor  # [rows, 1]

    @classmethod
    def of(cls, groups: Sequence[SizeGroup], k: int, device: torch.device) -> "_Padding":
        bands = Bands.of(groups, k)
        slots, lengths = bands.slots(k, device), [band.rows(k) for band in bands.padded]
        sources = slots.new_full([sum(lengths)], len(slots))
        sources.index_copy_(0, slots, torch.arange(len(slots), device=device))
        sizes, rows = slots.new_tensor([(group.size, group.rows(k)) for group in groups]).unbind(1)
        sizes = sizes.repeat_interleave(rows, output_size=len(slots)).unsqueeze(1)
        return cls(bands.padded, sources.split(lengths), slots, sizes)


def _by_bands(padding: _Padding, target: int, others: Sequence[Tensor]) -> Tensor:
    """A graph's padding is zeros of its own, and all factors of a term that is padding are zero."""
    k, channels = len(others), others[0].size(1)
    roles = [role for role in range(k + 1) if role != target]
    # Channels go first, so that a gather lays out the matrices of a band.
    columns = [torch.nn.functional.pad(other.t(), (0, 1)) for other in others]
    results = []
    for band, sources in zip(padding.bands, padding.sources, strict=True):
        shape = channels * band.graphs, *[band.size] * k
        blocks = [column.index_select(1, sources).view(shape) for column in columns]
        if k > 2:
            views = [
                b.unsqueeze(-1).transpose(1 + r, -1) for b, r in zip(blocks, roles, strict=True)
            ]
            result = _by_terms(views, target, PIECE_VALUES).unsqueeze(1 + target)
            result = result.transpose(1 + target, -1)
        elif target == 0:
            result = torch.bmm(blocks[0].mT, blocks[1])
        else:
            result = torch.bmm(blocks[1], blocks[0].mT if target == 1 else blocks[0])
        results.append(result.reshape(channels, band.rows(k)))
    del columns, blocks
    padded = torch.cat(results, dim=1) if len(results) > 1 else results[0]
    return padded.t().index_select(0, padding.slots)


def _by_sizes(
    groups: Sequence[SizeGroup], exponent: float, target: int, others: Sequence[Tensor], piece: int
) -> Tensor:
    k = len(others)
    out = others[0].new_empty(others[0].shape)
    operands = [*others[:target], out, *others[target:]]
    start = 0
    for group in groups:
        blocks = [operand[start : start + group.rows(k)] for operand in operands]
        views = [_over_all_indices(block, group, role, k) for role, block in enumerate(blocks)]
        result = views.pop(target).squeeze(1 + target)
        result.copy_(_by_matmul(views, target) if k == 2 else _by_terms(views, target, piece))
        if exponent:
            result *= group.size**-exponent
        start += group.rows(k)
    return out


def _over_all_indices(block: Tensor, group: SizeGroup, role: int, k: int) -> Tensor:
    """Views an operand as ``[graphs, i_0, …, i_{k-1}, j, C]``, of size one along its own index."""
    view = block.unflatten(0, (group.graphs, *[group.size] * k)).unsqueeze(1 + k)
    return view.transpose(1 + role, 1 + k)


def _by_matmul(views: list[Tensor], target: int) -> Tensor:
    # With the summed index last these are [graphs, 1, column, sum, C] and [graphs, row, 1, sum, C].
    right, left = (view.movedim(1 + target, 3) for view in views)
    return (_matrices(left[:, :, 0]) @ _matrices(right[:, 0]).mT).permute(0, 2, 3, 1)


def _matrices(block: Tensor) -> Tensor:
    """``[graphs, n, n, C]`` as ``[graphs, C, n, n]``, by a transpose that stays in the cache."""
    if block.stride(1) < block.stride(2):
        return _matrices(block.transpose(1, 2)).mT
    return block.transpose(2, 3).contiguous().transpose(1, 2)


def _by_terms(views: list[Tensor], target: int, piece: int) -> Tensor:
    """Adds as many terms at a time as fit in ``piece`` values, and at least one."""
    axis = 1 + target
    shape = [max(sizes) for sizes in zip(*(view.shape for view in views), strict=True)]
    size, shape[axis] = shape[axis], 1
    shape[axis] = length = min(size, max(1, piece // max(1, math.prod(shape))))
    total = views[0].new_zeros(shape, dtype=torch.promote_types(views[0].dtype, torch.float32))
    for first, second, *middle, last in zip(*(v.split(length, axis) for v in views), strict=True):
        term = first * second
        for factor in middle:
            term *= factor
        taken = term.size(axis)
        (total if taken == length else total.narrow(axis, 0, taken)).addcmul_(term, last)
    return total.sum(axis) if length > 1 else total.squeeze(axis)
