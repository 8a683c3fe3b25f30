from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import SumAggregation

from pyg_expressive.nn._modes import is_eager, is_unobserved
from pyg_expressive.nn.kernels._backend import can_fuse
from pyg_expressive.nn.tuples import Arcs

_PROPAGATION_HOOKS = [
    f"_{stage}_forward{when}_hooks"
    for stage in ("propagate", "message", "aggregate")
    for when in ("_pre", "")
]


def sum_messages(
    conv: Any, at_i: Tensor, at_j: Tensor, at_arc: Tensor | None, arcs: Arcs
) -> Tensor | None:
    """Applies where nothing but the speed would tell it from ``conv.propagate``."""
    if not (
        can_fuse(at_i)
        and arcs.multiplicity is None
        and conv.has_default_messages
        and type(conv.act) is torch.nn.ReLU
        and type(conv.aggr_module) is SumAggregation
        and not conv.explain
        and is_unobserved(conv.act)
        and is_unobserved(conv.aggr_module)
        and not any(getattr(conv, hooks) for hooks in _PROPAGATION_HOOKS)
    ):
        return None
    return _SumOfRectified.apply(at_i, at_j, at_arc, *conv.receivers_and_senders(arcs.index))


class _SumOfRectified(torch.autograd.Function):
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
        from pyg_expressive.nn.kernels.cpu._message_kernel import add_messages

        ctx.save_for_backward(at_i, at_j, at_arc, receivers, senders)
        out = at_i.new_zeros(at_i.shape)
        add_messages(at_i, at_j, at_arc, receivers, senders, out)
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        from pyg_expressive.nn.kernels.cpu._message_kernel import add_gradients

        at_i, at_j, at_arc, receivers, senders = saved = ctx.saved_tensors
        grad_i, grad_j = at_i.new_zeros(at_i.shape), at_j.new_zeros(at_j.shape)
        if is_eager() and not torch.is_grad_enabled():
            grad_arc = None if at_arc is None else at_arc.new_empty(at_arc.shape)
            add_gradients(*saved, grad, grad_i, grad_j, grad_arc)
            return grad_i, grad_j, grad_arc, None, None
        # A second derivative or a transform has to see the steps.
        inputs = at_i[receivers] + at_j[senders] + (0 if at_arc is None else at_arc)
        passed = grad[receivers].masked_fill(inputs <= 0, 0)
        grad_i, grad_j = (
            grad_i.index_add(0, receivers, passed),
            grad_j.index_add(0, senders, passed),
        )
        return grad_i, grad_j, None if at_arc is None else passed, None, None
