from typing import Any

import torch
from torch import Tensor


class SumOfRectified(torch.autograd.Function):
    """The default messages of :class:`MPNNConv` and their sum, in one pass over checked arcs."""

    @staticmethod
    def forward(
        ctx: Any,
        at_i: Tensor,
        at_j: Tensor,
        at_arc: Tensor | None,
        receivers: Tensor,
        senders: Tensor,
    ) -> Tensor:
        from pyg_expressive.nn._message_kernel import add_messages

        ctx.save_for_backward(at_i, at_j, at_arc, receivers, senders)
        out = at_i.new_zeros(at_i.shape)
        add_messages(at_i, at_j, at_arc, receivers, senders, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from pyg_expressive.nn._message_kernel import add_gradients

        at_i, at_j, at_arc, receivers, senders = saved = ctx.saved_tensors
        grad_i, grad_j = at_i.new_zeros(at_i.shape), at_j.new_zeros(at_j.shape)
        if not torch.is_grad_enabled():
            grad_arc = None if at_arc is None else at_arc.new_empty(at_arc.shape)
            add_gradients(*saved, grad, grad_i, grad_j, grad_arc)
            return grad_i, grad_j, grad_arc, None, None
        # A second derivative is wanted, so autograd has to see the steps.
        inputs = at_i[receivers] + at_j[senders] + (0 if at_arc is None else at_arc)
        passed = grad[receivers].masked_fill(inputs <= 0, 0)
        grad_i, grad_j = (
            grad_i.index_add(0, receivers, passed),
            grad_j.index_add(0, senders, passed),
        )
        return grad_i, grad_j, None if at_arc is None else passed, None, None
