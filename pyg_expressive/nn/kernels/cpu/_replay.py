import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor


@torch.enable_grad()
def gradients_by_formula(
    formula: Callable[..., Tensor], inputs: Sequence[Any], needed: Sequence[bool], grad: Tensor
) -> list[Tensor | None]:
    """Runs a kernel's formula again under autograd, for a second derivative or a transform."""
    # Views, or an input that is given twice would get its whole gradient twice.
    inputs = [None if tensor is None else tensor.view_as(tensor) for tensor in inputs]
    wanted = list(itertools.compress(inputs, needed))
    grads = iter(wanted and torch.autograd.grad(formula(*inputs), wanted, grad, create_graph=True))
    return [next(grads) if is_needed else None for is_needed in needed]
