"""Modules that take a layout, and how containers call any module on a state."""

from typing import Any

import torch
from torch import Tensor

from pyg_expressive.nn._modules import extra_arguments, reset_children, uncompiled
from pyg_expressive.nn.tuples._layout import Layout


class TupleModule(torch.nn.Module):
    """The base class of layers that are called as ``layer(h, layout)``.

    :class:`Lifted`, and the layers that hold other modules, hand such a module the state's
    :class:`Layout`. Set ``k`` to the order that it works on, or ``in_order`` and ``out_order`` if
    it changes the order; set neither if it takes any. Set ``is_local = True`` if it sums over no
    whole graph, so that a sparse :class:`Lifted` needs no ``batch`` for it.

    Example:
        >>> from pyg_expressive.nn import Lifted
        >>> class Transpose(TupleModule):
        ...     k = 2
        ...     def forward(self, h, layout):
        ...         return h[layout.select(2, (1, 0))]
        >>> Lifted(Transpose())(torch.ones(2, 1), torch.tensor([[0], [1]]), batch=None).shape
        torch.Size([2, 7])
    """

    takes_layout = True

    def reset_parameters(self) -> None:
        """Resets the modules that it holds."""
        reset_children(self)


def apply_to_state(module: torch.nn.Module, h: Tensor, layout: Layout, rows: Any) -> Tensor:
    """Calls a module with the ``layout`` or ``batch`` that it takes, so graphs stay apart.

    ``rows`` is the order of ``h``, or each row's graph.
    """
    extras, inner = extra_arguments(module), uncompiled(module)
    if not extras:
        return module(h)
    if isinstance(inner, TupleModule):
        return module(h, layout)
    if type(inner) is torch.nn.Sequential:
        for step in inner:
            h = apply_to_state(step, h, layout, rows)
        return h
    if "layout" in extras:
        return module(h, layout=layout)
    batch = rows if isinstance(rows, Tensor) else layout.select(rows, ())
    if "batch_size" in extras:
        return module(h, batch=batch, batch_size=layout.num_graphs)
    return module(h, batch=batch)
