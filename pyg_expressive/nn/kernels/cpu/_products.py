"""Hands the folklore product to the compiled kernels, in a form that they can read."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyg_expressive.nn.kernels._backend import is_cpu_memory
from pyg_expressive.nn.tuples import DensePlan, ListedPlan, SparsePlan

# Above this size a matrix product outruns the kernel at k=2, transposes included.
LARGEST_KERNEL_GRAPH = 224
# In bytes. Narrower rows are padded; in wider ones the last vector overlaps the one before.
WIDEST_VECTOR = 64


def contract_dense(
    plan: DensePlan,
    exponent: float,
    target: int,
    others: Sequence[Tensor],
    by_matmul: Callable[..., Tensor],
) -> Tensor | None:
    if not all(map(is_cpu_memory, others)):
        return None
    from pyg_expressive.nn.kernels.cpu._dense_product import contract_into

    k, groups = len(others), plan.groups
    small = [group for group in groups if k > 2 or group.size <= LARGEST_KERNEL_GRAPH]
    if not small:
        return None
    cut = sum(group.rows(k) for group in small)
    out = _run([other[:cut] for other in others], contract_into, small, target, exponent)
    if len(small) == len(groups):
        return out
    large = DensePlan.of(groups[len(small) :])
    return torch.cat([out, by_matmul(large, exponent, target, [other[cut:] for other in others])])


def contract_sparse(
    plan: SparsePlan | ListedPlan, scale: Tensor | None, target: int, others: Sequence[Tensor]
) -> Tensor | None:
    if not (isinstance(plan, SparsePlan) and all(map(is_cpu_memory, others))):
        return None
    from pyg_expressive.nn.kernels.cpu._sparse_product import contract_into

    return _run(others, contract_into, plan, target, scale)


def _run(others: Sequence[Tensor], contract_into: Callable[..., None], *settings: object) -> Tensor:
    dtype, channels = others[0].dtype, others[0].size(1)
    others = [other.to(torch.promote_types(dtype, torch.float32)) for other in others]
    if (missing := WIDEST_VECTOR // others[0].element_size() - channels) > 0:
        others = [torch.nn.functional.pad(other, (0, missing)) for other in others]
    out = others[0].new_empty(others[0].shape)
    if out.numel() > 0:
        contract_into(out, others, *settings)
    return (out[:, :channels].clone() if missing > 0 else out).to(dtype)
