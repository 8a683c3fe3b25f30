"""Hands the folklore product to the compiled kernels, in a form that they can read."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyg_expressive.nn._modes import is_plain_backward
from pyg_expressive.nn.kernels._backend import can_fuse, is_cpu_memory
from pyg_expressive.nn.kernels.cpu._buffers import empty
from pyg_expressive.nn.kernels.cpu._threads import WIDEST_VECTOR
from pyg_expressive.nn.tuples import (
    ArcPlan,
    DensePlan,
    ListedPlan,
    PathPlan,
    SizeGroup,
    SparsePlan,
    remembered,
)

# Above this size a matrix product outruns the kernel at k=2, transposes included.
LARGEST_KERNEL_GRAPH = 640
# Up to so many terms are kept in a table, at 16 bytes each.
MOST_LISTED_TERMS = 2**22


def contract_dense(
    plan: DensePlan,
    exponent: float,
    target: int,
    others: Sequence[Tensor],
    by_matmul: Callable[..., Tensor],
) -> Tensor | None:
    if not all(map(is_cpu_memory, others)):
        return None
    k, groups = len(others), plan.groups
    small = [group for group in groups if suits_kernel(group, k)]
    if len(small) == len(groups):
        return contract_groups(groups, exponent, target, others)
    if not small:
        return None
    cut = sum(group.rows(k) for group in small)
    out = contract_groups(small, exponent, target, [other[:cut] for other in others])
    large = DensePlan.of(groups[len(small) :])
    return torch.cat([out, by_matmul(large, exponent, target, [other[cut:] for other in others])])


def suits_kernel(group: SizeGroup, k: int) -> bool:
    return k > 2 or group.size <= LARGEST_KERNEL_GRAPH


def contract_groups(
    groups: Sequence[SizeGroup], exponent: float, target: int, others: Sequence[Tensor]
) -> Tensor:
    """For contiguous operands that are known to be the CPU's plain memory."""
    from pyg_expressive.nn.kernels.cpu._dense_product import contract_into

    return _run(others, contract_into, groups, target, exponent)


def contract_sparse(
    plan: SparsePlan | ListedPlan | PathPlan | ArcPlan,
    scale: Tensor | None,
    target: int,
    others: Sequence[Tensor],
) -> Tensor | None:
    if isinstance(plan, ArcPlan) and all(map(is_cpu_memory, others)):
        from pyg_expressive.nn.kernels.cpu import _arc_product

        return _arc_product.contract(plan, target, others)
    if isinstance(plan, PathPlan) and all(map(is_cpu_memory, others)):
        from pyg_expressive.nn.kernels.cpu import _path_product

        if target == 3:
            return _path_product.multiply(plan, others)
        return _path_product.derive(plan, [*others[:target], others[0], *others[target:]])[target]
    if not (isinstance(plan, SparsePlan) and all(map(is_cpu_memory, others))):
        return None
    from pyg_expressive.nn.kernels.cpu import _listed_product, _sparse_product

    num_terms = remembered(plan, "total", lambda: int(plan.num_terms.sum()))
    is_listed = len(others) == 2 and num_terms <= MOST_LISTED_TERMS
    return _run(
        others,
        (_listed_product if is_listed else _sparse_product).contract_into,
        plan,
        target,
        scale,
    )


def derive_paths(plan: PathPlan, *operands: Tensor) -> list[Tensor] | None:
    """The gradients of all three factors in one walk, given them and the output's gradient."""
    if not (is_plain_backward(operands[-1]) and all(map(can_fuse, operands))):
        return None
    from pyg_expressive.nn.kernels.cpu._path_product import derive

    return derive(plan, operands)


def _run(others: Sequence[Tensor], contract_into: Callable[..., None], *settings: object) -> Tensor:
    first, channels = others[0], others[0].size(1)
    if first.dtype not in (torch.float32, torch.float64):
        return _run([other.float() for other in others], contract_into, *settings).to(first.dtype)
    if (missing := WIDEST_VECTOR // first.element_size() - channels) > 0:
        others = [torch.nn.functional.pad(other, (0, missing)) for other in others]
        return _run(others, contract_into, *settings)[:, :channels].clone()
    out = empty(first)
    if out.numel() > 0:
        contract_into(out, others, *settings)
    return out
