"""The contraction over all tuples, in plain torch."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pyg_expressive.nn.tuples import DensePlan, SizeGroup


def contract_dense(
    plan: DensePlan, exponent: float, target: int, others: Sequence[Tensor]
) -> Tensor:
    k = len(others)
    out = others[0].new_empty(others[0].shape)
    operands = [*others[:target], out, *others[target:]]
    start = 0
    for group in plan.groups:
        blocks = [operand[start : start + group.rows(k)] for operand in operands]
        views = [_over_all_indices(block, group, role, k) for role, block in enumerate(blocks)]
        result = views.pop(target).squeeze(1 + target)
        result.copy_(_by_matmul(views, target) if k == 2 else _by_terms(views, target))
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


def _by_terms(views: list[Tensor], target: int) -> Tensor:
    """Adds one term at a time, so that no tensor has ``k + 1`` node axes."""
    shape = torch.broadcast_shapes(*(view.select(1 + target, 0).shape for view in views))
    total = views[0].new_zeros(shape, dtype=torch.promote_types(views[0].dtype, torch.float32))
    for first, second, *middle, last in zip(*(v.unbind(1 + target) for v in views), strict=True):
        term = first * second
        for factor in middle:
            term *= factor
        total.addcmul_(term, last)
    return total
