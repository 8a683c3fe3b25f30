"""The folklore product ``Σ_j Π_w f_w(i[w→j])`` and its derivatives of every order.

Number the indices ``i_0, …, i_{k-1}`` and call ``j`` index ``k``. Factor ``w`` then depends on
every index but ``w``, and the output on every index but ``k``. In this symmetric view the
gradient of a factor is the same contraction with the roles of two operands exchanged.
"""

import functools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_expressive.nn._compiled import can_compile
from pyg_expressive.nn._layout import SizeGroup

# Above this size a matrix product outruns the kernel at k=2, transposes included.
LARGEST_KERNEL_GRAPH = 224


def folklore_product(
    factors: Sequence[Tensor], groups: Sequence[SizeGroup], exponent: float
) -> Tensor:
    """The product, over ``n ** exponent``, of ``k`` states whose rows make up ``groups``."""
    dtype = functools.reduce(torch.promote_types, [factor.dtype for factor in factors])
    factors = [factor.to(dtype).contiguous() for factor in factors]
    return _Contraction.apply(groups, exponent, len(factors), *factors)


class _Contraction(torch.autograd.Function):
    """Operand ``target`` from the ``k`` others, which come in ascending order."""

    @staticmethod
    def forward(
        ctx: Any, groups: Sequence[SizeGroup], exponent: float, target: int, *others: Tensor
    ) -> Tensor:
        ctx.setting, ctx.target = (groups, exponent), target
        ctx.save_for_backward(*others)
        return contract(groups, exponent, target, others)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        operands = list(ctx.saved_tensors)
        roles = [role for role in range(len(operands) + 1) if role != ctx.target]
        operands.insert(ctx.target, grad.contiguous())
        grads = [
            _Contraction.apply(*ctx.setting, role, *operands[:role], *operands[role + 1 :])
            if needed
            else None
            for role, needed in zip(roles, ctx.needs_input_grad[3:], strict=True)
        ]
        return None, None, None, *grads


def contract(
    groups: Sequence[SizeGroup], exponent: float, target: int, others: Sequence[Tensor]
) -> Tensor:
    k = len(others)
    out = others[0].new_empty(others[0].shape)
    operands = [*others[:target], out, *others[target:]]
    start = 0
    if can_compile(out):
        from pyg_expressive.nn._product_kernel import contract_on_cpu

        small = [group for group in groups if k > 2 or group.size <= LARGEST_KERNEL_GRAPH]
        start, groups = sum(group.rows(k) for group in small), groups[len(small) :]
        contract_on_cpu(out[:start], [other[:start] for other in others], small, target, exponent)
    for group in groups:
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
